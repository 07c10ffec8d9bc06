//! Runs that end well.

use super::{Cluster, HOLD, STATE, Scheduler, on_both};
use crate::project::{NOTHING, tree, until};
use rustix::process::Signal;

on_both!(
    a_pipeline_gives_the_bytes_of_a_local_run,
    the_same_command_reattaches_after_kill_9,
    an_evicted_training_resumes,
    an_outage_is_sat_out,
    ctrl_c_keeps_a_checkpoint_with_a_link_in_it,
    a_job_outlives_term_but_not_force,
    a_full_queue_takes_smaller_batches,
);

const MIXED: &str = r#"
  data: {uses: load, with: {path: "data/*.txt", signals_in: rows}}
  train:
    uses: train
    inputs: {signals: data}
    matrix: {seed: [0, 1]}
    with: {seed: $seed, schedule: {steps: 3}}
  size:
    inputs: {model: train}
    files: [scripts]
    tools: [bash --version]
    cores: 2
    memory: 300MiB
    run: scripts/size.sh "$model/losses.csv" > "$out/metrics.json"; mkdir "$out/empty"; echo "on $cores cores"
  list:
    inputs: {all: size}
    gather: all
    run: cd "$all"; cat index.csv */metrics.json > "$out/list"
  here: {local: true, inputs: {list: list}, run: 'cp "$list/list" "$out"'}
  report: {uses: report, gather: all, inputs: {train: train, size: size}}
"#;

fn mixed(cluster: Cluster) {
    cluster.write("data/a b.txt", "0.5 1 -1 0.25\n1 0.5 0.25 -0.5\n");
    cluster.write("scripts/size.sh", "#!/bin/sh\necho \"{\\\"lines\\\": $(wc -l < \"$1\")}\"\n");
    cluster.sh("chmod +x scripts/size.sh").exits(0);
    let remote = cluster.submit("").finish().exits(0);
    assert_eq!(remote.ran().len(), 8);
    assert_eq!(cluster.locally("").ran(), NOTHING);
    let local = cluster.locally("--cache other");
    for job in local.jobs().keys() {
        assert_eq!(remote.field(job, "key"), local.field(job, "key"), "{job}");
        assert!(tree(&remote.path(job, "")) == tree(&local.path(job, "")), "{job}");
    }
    assert!(cluster.as_user("pipe log p.yaml size").finish().stdout.contains("on 2 cores"));
    let executors = cluster.sh("cat cache/v1/keys/*/* | grep -c '\"executor\":\"local\"'");
    assert_eq!((executors.stdout.trim(), &*cluster.sh("ls cache/v1/tickets").stdout), ("1", ""));
}

fn a_pipeline_gives_the_bytes_of_a_local_run(scheduler: Scheduler) {
    mixed(Cluster::new(scheduler, MIXED));
}

#[test]
#[ignore = "needs HTCondor in PIPE_CLUSTERS"]
fn htcondor_also_uses_a_shared_file_system() {
    let cluster = Cluster::within(Scheduler::Htcondor, STATE.clone(), MIXED);
    cluster.write("site.yaml", "shared_file_system: true\naccounting_group: ligo.dev\n");
    mixed(cluster);
}

#[test]
#[ignore = "needs HTCondor in PIPE_CLUSTERS"]
fn htcondors_jobs_cannot_read_the_cache_and_get_no_secret_unasked() {
    let cluster = Cluster::new(
        Scheduler::Htcondor,
        "\n  a: {env: [SECRET], run: 'echo $SECRET > \"$out/x\"; ! ls ROOT'}",
    );
    cluster.edit("ROOT", &format!("{:?}", cluster.root.join("cache")));
    cluster.submit("").finish().exits(2).says("whose values HTCondor would show to every user");
    cluster.write("site.yaml", "pass_env: true");
    assert_eq!(cluster.submit("").finish().exits(0).read("a", "x"), "hush\n");
}

fn the_same_command_reattaches_after_kill_9(scheduler: Scheduler) {
    let stages = format!(
        "\n  data: {{local: true, run: 'echo kept > \"$out/x\"'}}\
         \n  a: {{inputs: {{data: data}}, matrix: {{n: [1, 2, 3]}}, run: '{HOLD}; cp \"$data/x\" \"$out\"'}}"
    );
    let cluster = Cluster::new(scheduler, &stages);
    let first = cluster.submit("");
    until(|| cluster.count("started") > 0);
    first.kill();
    cluster.as_user("pipe cache gc --max-size 0").finish().exits(0);

    let second = cluster.submit("");
    second.await_stderr("reattached to 3 jobs");
    cluster.release();
    let output = second.finish().exits(0);
    assert_eq!((output.ran().len(), output.read("a[n=3]", "x")), (3, "kept\n".into()));
    assert_eq!(
        (cluster.count("started"), &output.json()["scheduler_calls"]["submit"]),
        (3, &0.into())
    );
}

fn an_evicted_training_resumes(scheduler: Scheduler) {
    let cluster = Cluster::new(
        scheduler,
        "
  data: {uses: simulate, local: true, with: {waveform: pulse, count: 64, length: 256}}
  train: {uses: train, inputs: {signals: data}, with: {schedule: {steps: 4000}}}",
    );
    // The set-up runs where the job does, so it can tell when the training is under way.
    let marks = cluster.marks.path().display();
    let watch =
        format!("(until grep -qs ^step work/log; do sleep 0.1; done; echo >> {marks}/training) &");
    cluster.write("site.yaml", &format!("poll: 1s\nsetup: {watch}"));
    let (run, batch) = (cluster.submit(""), cluster.batch());
    until(|| cluster.count("training") > 0);
    cluster.order(&batch, "scontrol requeue", "condor_vacate_job");
    // Slurm keeps a requeued job back for two minutes.
    until(|| {
        let hurry = format!(
            "bash -c 'scontrol update StartTime=now JobId=$(squeue -h -o %i -n {batch}); sleep 1'"
        );
        cluster.as_user(cluster.pick(&hurry, "sleep 1")).finish();
        cluster.count("training") > 1
    });
    let remote = run.finish().exits(0);
    let log = cluster.as_user("pipe log p.yaml train").finish().stdout;
    assert!(log.contains("resuming after step"), "{log}");
    assert!(
        tree(&remote.path("train", ""))
            == tree(&cluster.locally("--cache other").path("train", ""))
    );
}

fn an_outage_is_sat_out(scheduler: Scheduler) {
    let cluster = Cluster::new(scheduler, "\n  a: {run: 'echo >> \"$marks/started\"'}");
    // The submission gets through, but its answer is lost, and so are the first polls.
    let lost = "echo 'Socket timed out on send/recv operation' >&2; exit 1";
    let real = "PATH=${PATH#*:} ${0##*/} \"$@\"";
    cluster.write(
        cluster.pick("bin/sbatch", "bin/condor_submit"),
        &format!("#!/bin/bash\n{real}; {lost}"),
    );
    let poll = format!("#!/bin/bash\nif mkdir one 2>&- || mkdir two 2>&-; then {lost}; fi\n{real}");
    cluster.write(cluster.pick("bin/squeue", "bin/condor_q"), &poll);
    cluster.sh("chmod +x bin/*").exits(0);
    let output =
        cluster.submit("").finish().exits(0).says("is not available, and is tried for 10 min");
    assert_eq!(
        (cluster.count("started"), &output.json()["scheduler_calls"]["submit"]),
        (1, &1.into())
    );
}

fn ctrl_c_keeps_a_checkpoint_with_a_link_in_it(scheduler: Scheduler) {
    // It waits for the file system's clock, so that its look for `go` is seen to follow the saving.
    let save = r#"mkdir -p "$checkpoint/a"; ln -sfn a "$checkpoint/last"; echo x >> "$checkpoint/last/n"; until touch now; [ now -nt "$checkpoint/a/n" ]; do true; done"#;
    let stage =
        format!("\n  a: {{files: [f], run: '{save}; {HOLD}; cp \"$checkpoint/a/n\" \"$out\"'}}");
    let cluster = Cluster::new(scheduler, &stage);
    cluster.write("f", "");
    let run = cluster.submit("");
    until(|| cluster.count("started") > 0);
    cluster.sh("touch f").exits(0);
    run.signal(Signal::INT);
    run.finish().exits(130);
    cluster.release();
    assert_eq!(cluster.submit("").finish().exits(0).read("a", "n"), "x\nx\n");
}

fn a_job_outlives_term_but_not_force(scheduler: Scheduler) {
    let cluster =
        Cluster::new(scheduler, &format!("\n  a: {{run: '{HOLD}'}}\n  b: {{run: 'true'}}"));
    let (first, batch) = (cluster.submit("a"), cluster.batch());
    until(|| cluster.count("started") > 0);
    first.signal(Signal::TERM);
    until(|| cluster.locally("b").stderr.contains("may still be running, with 1 job"));
    let other = format!("pipe run p.yaml a --executor {}", cluster.pick("htcondor", "slurm"));
    cluster.as_user(&other).finish().exits(1).says("it was sent to").says(&batch);
    assert_eq!(cluster.queued(&batch), 1);

    let forced = cluster.submit("a --force a");
    until(|| cluster.count("started") > 1 && cluster.queued(&batch) == 0);
    cluster.release();
    assert_eq!(forced.finish().exits(0).ran(), ["a"]);
}

fn a_full_queue_takes_smaller_batches(scheduler: Scheduler) {
    let cluster = Cluster::new(scheduler, "\n  a: {matrix: {n: [1, 2, 3, 4, 5]}, run: 'true'}");
    let limited = r#"#!/bin/bash
text=$(cat)
[ "$(grep -o /tickets/ <<< "$text" | wc -l)" -le 2 ] || { echo QOSMaxSubmitJobPerUserLimit >&2; exit 1; }
PATH=${PATH#*:} ${0##*/} "$@" <<< "$text"
"#;
    cluster.write(cluster.pick("bin/sbatch", "bin/condor_submit"), limited);
    cluster.sh("chmod +x bin/*").exits(0);
    assert_eq!(cluster.submit("--cache My%20cache").finish().exits(0).ran().len(), 5);
}
