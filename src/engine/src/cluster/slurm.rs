//! Slurm. A batch is a job array, whose name and indices are the tickets' names.

use super::{
    Site,
    call::{Caller, Calls, Refusal, quote},
    queue::{Needs, Queue, Seen, State},
    reasons,
    ticket::{SCRIPT, Ticket},
};
use std::{cell::RefCell, collections::HashMap, path::PathBuf, process::Command, time::Instant};

/// Slurm's default `MaxArraySize` allows so many.
const ARRAY: usize = 1000;
/// A fatal reason is believed once it has stood for this many times the site's `poll`. By default
/// that is two minutes, or two rounds of Slurm's main scheduler, which renews the reasons.
const LASTING_POLLS: u32 = 4;

pub struct Slurm<'a> {
    site: &'a Site,
    caller: Caller,
    /// The jobs that had a fatal reason at the last poll, with that reason and its first sighting.
    blocked: RefCell<HashMap<String, (String, Instant)>>,
}

impl<'a> Slurm<'a> {
    pub fn new(site: &'a Site) -> Self {
        Self { site, caller: Caller::default(), blocked: RefCell::default() }
    }

    /// Reads what `squeue` listed at the time `now`. A job is waiting until its fatal reason has lasted.
    pub(super) fn read(&self, listed: &str, now: Instant) -> HashMap<String, Seen> {
        let mut jobs: HashMap<_, _> = listed.lines().filter_map(parse).collect();
        let mut before = self.blocked.take();
        for (name, seen) in &mut jobs {
            let State::Held(reason) = seen.state.clone() else { continue };
            let since =
                before.remove(name).filter(|(was, _)| *was == reason).map_or(now, |it| it.1);
            if now - since < LASTING_POLLS * self.site.poll {
                seen.state = State::Waiting;
            }
            self.blocked.borrow_mut().insert(name.clone(), (reason, since));
        }
        jobs
    }
}

/// Without the variables by which a user filters or reshapes the command's work.
fn command(program: &str, prefix: &str) -> Command {
    let mut command = Command::new(program);
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with(prefix))
    {
        command.env_remove(name);
    }
    command
}

impl Queue for Slurm<'_> {
    fn programs(&self) -> &'static [&'static str] {
        &["sbatch", "squeue", "scancel"]
    }

    fn batch(&self) -> (usize, bool) {
        (ARRAY, true)
    }

    fn submit(&self, batch: &str, tickets: &[(&Ticket, &Needs)]) -> Result<(), Refusal> {
        let (site, (first, needs)) = (self.site, tickets[0]);
        // The worker keeps the time itself. The spare minute is for its start and its checkpoint.
        let minutes = needs.time.map(|time| time.as_secs().div_ceil(60) + 1);
        let area = first.area().to_string_lossy();
        if area.contains('\\') {
            return Err(Refusal {
                message: "the cache's path has a backslash".into(),
                passing: false,
            });
        }
        let log = format!("{}/%x.%a.log", area.replace('%', "%%"));
        let options = [
            ("job-name", Some(batch.into())),
            ("array", Some(format!("0-{}", tickets.len() - 1))),
            ("chdir", Some(area.into())),
            ("output", Some(log.clone())),
            ("error", Some(log)),
            ("open-mode", Some("append".into())),
            ("export", Some("ALL".into())),
            ("ntasks", Some("1".into())),
            ("cpus-per-task", Some(needs.cores.to_string())),
            ("mem", needs.memory.map(|memory| format!("{memory}M"))),
            ("gres", (needs.gpus > 0).then(|| format!("gpu:{}", needs.gpus))),
            ("time", minutes.map(|minutes| minutes.to_string())),
            ("partition", site.partition.clone()),
            ("account", site.account.clone()),
        ];
        let options =
            options.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
        let is_overruled = |it: &&String| needs.memory.is_some() && it.starts_with("--mem-per-");
        let directives: String = site
            .directives
            .iter()
            .filter(|it| !is_overruled(it))
            .map(|it| format!("#SBATCH {it}\n"))
            .collect();
        let folders: Vec<String> =
            tickets.iter().map(|it| quote(&it.0.folder.to_string_lossy())).collect();
        let script = format!(
            "#!/bin/bash\n#SBATCH --requeue\n{directives}tickets=({})\n\
             ticket=${{tickets[$SLURM_ARRAY_TASK_ID]}}\n\
             until [ -e \"$ticket/{SCRIPT}\" ] || [ $SECONDS -ge {} ]; do sleep 1; done\n\
             cd \"$ticket\" && exec bash {SCRIPT}\n",
            folders.join(" "),
            site.file_wait.as_secs()
        );
        self.caller
            .call(|it| &mut it.submit, Command::new("sbatch").args(options), &script)
            .map(drop)
    }

    fn poll(&self) -> Result<HashMap<String, Seen>, Refusal> {
        let mut squeue = command("squeue", "SQUEUE_");
        let user = format!("--user={}", rustix::process::getuid().as_raw());
        squeue.args([
            &user,
            "--all",
            "--states=all",
            "--array",
            "--noheader",
            "--format=%j|%K|%F|%T|%P|%r",
        ]);
        let listed = self.caller.call(|it| &mut it.poll, &mut squeue, "")?;
        Ok(self.read(&listed, Instant::now()))
    }

    fn cancel(&self, ids: &[&str]) -> Result<(), Refusal> {
        let mut scancel = command("scancel", "SCANCEL_");
        self.caller.call(|it| &mut it.cancel, scancel.arg("--quiet").args(ids), "").map(drop)
    }

    fn log(&self, ticket: &Ticket) -> PathBuf {
        ticket.area().join(format!("{}.log", ticket.name()))
    }

    fn calls(&self) -> Calls {
        self.caller.calls()
    }
}

pub(super) fn parse(line: &str) -> Option<(String, Seen)> {
    let [batch, index, array, state, partitions, reason] =
        line.splitn(6, '|').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let ended = |words: &str| State::Ended(Some(format!("{words} ({state})")));
    let state = match state {
        "PENDING" | "REQUEUE_HOLD" if reasons::is_failed_launch(reason) => {
            State::Stranded(reason.into())
        }
        "PENDING" if reasons::is_fatal(reason, partitions) => State::Held(reason.into()),
        "REQUEUE_HOLD" | "RESV_DEL_HOLD" | "SPECIAL_EXIT" => State::Held(state.into()),
        "PENDING" | "REQUEUED" => State::Waiting,
        "PREEMPTED" | "NODE_FAIL" | "BOOT_FAIL" => State::Lost(state.into()),
        "COMPLETED" => State::Ended(None),
        "FAILED" => ended("it failed outside the job's own work"),
        "CANCELLED" => ended("it was cancelled"),
        "TIMEOUT" | "DEADLINE" => ended("it reached its time limit"),
        "OUT_OF_MEMORY" => ended("it ran out of memory"),
        _ => State::Running,
    };
    let reason = (reason != "None").then(|| reason.into());
    Some((format!("{batch}.{index}"), Seen { id: format!("{array}_{index}"), state, reason }))
}
