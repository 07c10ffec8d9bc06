//! Whole runs against scripts that reply as Slurm's commands do.

use crate::project::{Output, Project};

/// Refuses with the file `refusal` while there is one. Otherwise it queues the job.
const SBATCH: &str = r#"#!/usr/bin/env bash
if refusal=$(cat refusal); then echo "$refusal" >&2; exit 1; fi
cat > job.sh
echo "${1#--job-name=}" > queued
echo >> submitted
"#;

/// Shows the job as pending while the file `reason` gives one, and then runs it.
const SQUEUE: &str = r#"#!/usr/bin/env bash
[ -e queued ] || exit 0
if reason=$(cat reason); then
  echo "$(cat queued)|0|7|PENDING|$reason"
else
  SLURM_ARRAY_TASK_ID=0 bash job.sh >&2
  echo "$(cat queued)|0|7|COMPLETED|main|None"
fi
"#;

const SCANCEL: &str = "#!/usr/bin/env bash\necho \"$2\" >> cancelled; rm queued reason\n";
const RUN: &str = "PATH=$PWD/slurm:$PATH exec pipe run p.yaml --json --executor slurm";

/// A project of one job. No outage is sat out, so that no wait can pass for one.
fn project(file: &str, reply: &str) -> Project {
    let project = Project::new("stages: {a: {run: 'true'}}")
        .with("site.yaml", "poll: 50ms\noutage: 1ms\n")
        .with("slurm/sbatch", SBATCH)
        .with("slurm/squeue", SQUEUE)
        .with("slurm/scancel", SCANCEL)
        .with(file, reply);
    project.sh("chmod +x slurm/*").exits(0);
    project
}

/// Runs until the wait is explained with these `words`, and then removes the `file` that caused it.
fn wait_out(project: &Project, words: &str, file: &str) -> Output {
    let run = project.start(RUN);
    run.await_stderr(words);
    std::fs::remove_file(project.root.join(file)).unwrap();
    let output = run.finish().exits(0);
    assert_eq!((&*project.read("submitted"), project.has("cancelled")), ("\n", false));
    output
}

#[test]
fn a_long_wait_shows_its_reason_once_and_the_job_still_runs() {
    for (partitions, reason) in [("main", "InvalidAccount"), ("a,b", "PartitionTimeLimit")] {
        let project = project("reason", &format!("{partitions}|{reason}"));
        let output = wait_out(&project, &format!("for Slurm: {reason}"), "reason");
        assert_eq!(output.stderr.matches(reason).count(), 1);
    }
}

#[test]
fn a_lasting_limit_fails_the_job_and_takes_it_out_of_the_queue() {
    for reason in ["QOSMinGRES", "MaxMemPerLimit"] {
        let project = project("reason", &format!("main|{reason}"));
        assert_eq!(project.sh(RUN).exits(1).reason("a"), format!("Slurm holds it: {reason}"));
        assert_eq!(project.read("cancelled"), "7_0\n");
    }
}

#[test]
fn a_job_whose_launch_failed_is_cancelled_and_sent_again() {
    let project = project("reason", "main|launch failed requeued held");
    project.sh(RUN).exits(0);
    assert_eq!([project.read("cancelled"), project.read("submitted")], ["7_0\n", "\n\n"]);
}

#[test]
fn a_full_queue_is_waited_for_until_max_wait() {
    let failed = "sbatch: error: Batch job submission failed:";
    let policy =
        "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)";
    let limit = |name| format!("sbatch: error: {name}\n{failed} {policy}");
    for refusal in [
        limit("AssocGrpSubmitJobsLimit"),
        limit("QOSGrpSubmitJobsLimit"),
        format!("{failed} MaxJobCount limit reached"),
        format!("{failed} Resource temporarily unavailable"),
    ] {
        wait_out(&project("refusal", &refusal), "waiting for room in Slurm's queue", "refusal");
    }
    project("refusal", &limit("QOSMinGRES")).sh(RUN).exits(1).says("Slurm rejected it");
    project("refusal", &limit("QOSGrpSubmitJobsLimit"))
        .with("site.yaml", "poll: 50ms\nmax_wait: 100ms\n")
        .sh(RUN)
        .exits(1)
        .says("Slurm rejected it");
}
