//! Runs on a real Slurm and a real HTCondor. The scripts beside this file start them, in the folders
//! `slurm` and `htcondor` of `PIPE_CLUSTERS`. The tests need root, and do all their work as `daemon`.

mod faults;
#[cfg(target_os = "linux")]
mod file_systems;
mod keeping;
#[cfg(target_os = "linux")]
pub mod libraries;
mod runs;
mod scripted;
mod studies;
mod submit_file;
mod surroundings;
mod watching;

use crate::project::{Output, PIPE, Project, Running, until};
use std::{fs, ops::Deref, path::PathBuf, sync::LazyLock};
use tempfile::TempDir;

#[derive(Clone, Copy, PartialEq)]
enum Scheduler {
    Slurm,
    Htcondor,
}

/// Makes an ignored test of each function for each scheduler.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            #[ignore = "needs Slurm in PIPE_CLUSTERS"]
            fn slurm() {
                super::$test(super::Scheduler::Slurm)
            }

            #[test]
            #[ignore = "needs HTCondor in PIPE_CLUSTERS"]
            fn htcondor() {
                super::$test(super::Scheduler::Htcondor)
            }
        }
    )*};
}
use on_both;

static STATE: LazyLock<PathBuf> = LazyLock::new(|| {
    let state = PathBuf::from(std::env::var("PIPE_CLUSTERS").unwrap());
    // The checkout may be out of that user's reach.
    fs::create_dir_all(state.join("bin")).unwrap();
    fs::remove_file(state.join("bin/pipe")).ok();
    fs::copy(PIPE, state.join("bin/pipe")).unwrap();
    state
});

/// A project on a cluster. HTCondor's jobs cannot see it, but all can write to `$marks`.
struct Cluster {
    scheduler: Scheduler,
    project: Project,
    marks: TempDir,
}

impl Deref for Cluster {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Cluster {
    fn new(scheduler: Scheduler, stages: &str) -> Self {
        let parent = if scheduler == Scheduler::Slurm {
            STATE.clone()
        } else {
            STATE.join("htcondor/hidden")
        };
        Self::within(scheduler, parent, stages)
    }

    fn within(scheduler: Scheduler, parent: PathBuf, stages: &str) -> Self {
        let marks = tempfile::tempdir_in(&*STATE).unwrap();
        let yaml = format!("params: {{marks: {:?}}}\nstages:{stages}", marks.path());
        let project = Project::within(&parent, &yaml).with("site.yaml", "poll: 1s\n");
        project.sh(&format!("chown -R daemon: .. {:?}", marks.path())).exits(0);
        Self { scheduler, project, marks }
    }

    fn pick<'a>(&self, slurm: &'a str, htcondor: &'a str) -> &'a str {
        if self.scheduler == Scheduler::Slurm { slurm } else { htcondor }
    }

    /// Starts a command as the cluster's user, in the process that the test can signal.
    fn as_user(&self, command: &str) -> Running {
        let state = STATE.display();
        self.start(&format!(
            "exec setpriv --reuid daemon --regid daemon --clear-groups env -i SECRET=hush \
             PATH=\"$PWD/bin:{state}/bin:{state}/htcondor/bin:/usr/bin:/bin\" \
             SLURM_CONF={state}/slurm/slurm.conf {command}"
        ))
    }

    fn submit(&self, options: &str) -> Running {
        self.as_user(&format!(
            "pipe run p.yaml --json --executor {} {options}",
            self.pick("slurm", "htcondor")
        ))
    }

    fn locally(&self, options: &str) -> Output {
        self.as_user(&format!("pipe run p.yaml --json {options}")).finish().exits(0)
    }

    /// The name of the only batch in the cache.
    fn batch(&self) -> String {
        let find = || self.sh("ls -d cache/v1/tickets/*/*.0").stdout;
        until(|| !find().is_empty());
        find().trim().rsplit('/').next().unwrap().trim_end_matches(".0").into()
    }

    /// Runs a command of the scheduler on the jobs of a batch.
    fn order(&self, batch: &str, slurm: &str, htcondor: &str) -> String {
        let slurm = format!("bash -c '{slurm} $(squeue --noheader --format %i --name {batch})'");
        let htcondor = format!("{htcondor} -constraint 'JobBatchName == \"{batch}\"'");
        self.as_user(self.pick(&slurm, &htcondor)).finish().exits(0).stdout
    }

    fn queued(&self, batch: &str) -> usize {
        self.order(batch, "echo", "condor_q -af ClusterId").split_whitespace().count()
    }

    fn count(&self, mark: &str) -> usize {
        fs::read_to_string(self.marks.path().join(mark)).map_or(0, |text| text.lines().count())
    }

    fn release(&self) {
        fs::write(self.marks.path().join("go"), "").unwrap();
    }
}

/// A command that leaves a mark, and waits to be released.
const HOLD: &str = r#"echo >> "$marks/started"; until [ -e "$marks/go" ] || [ ! -d "$marks" ]; do sleep 0.1; done"#;

#[test]
fn a_missing_scheduler_is_named_before_any_job_starts() {
    let project = Project::new("stages: {a: {local: true, run: mark a}}");
    for (executor, program) in [("slurm", "sbatch"), ("htcondor", "condor_submit")] {
        let output = project.sh(&format!("PATH=/nowhere {PIPE} run p.yaml --executor {executor}"));
        output.exits(2).says(&format!("needs `{program}`, which is not on PATH"));
    }
    assert!(project.marks("a").is_empty());
}
