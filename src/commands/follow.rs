//! `pipe log -f`, which prints what the jobs of another process write, until they have ended.

use super::{Exit, chosen::Chosen};
use crate::{
    cli::Jobs,
    terminal::{self, plain, say},
};
use anyhow::{Result, anyhow};
use indexmap::IndexMap;
use pipe_engine::{
    Digest, Outcome,
    store::{Live, Store},
};
use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::MetadataExt,
    path::Path,
    time::{Duration, Instant},
};

/// How often the logs are read.
const TICK: Duration = Duration::from_millis(100);
/// The least time between two plans, which tell the keys of the jobs that waited for an input.
const REPLAN: Duration = Duration::from_millis(500);

enum State {
    Queued,
    /// The log of an attempt. It stays open when the run moves it to its place.
    Following(Digest, File),
    Succeeded,
    /// With what to say of it.
    Failed(&'static str),
}

/// Prints the parts of several logs, with a line that names the job wherever it changes.
struct Printer<'a> {
    out: &'a mut dyn Write,
    names_jobs: bool,
    last_job: Option<String>,
    is_mid_line: bool,
}

impl Printer<'_> {
    /// Prints what `log` has gained.
    fn print(&mut self, job: &str, log: &mut File) -> io::Result<()> {
        let mut buffer = [0; 1 << 14];
        while let count @ 1.. = log.read(&mut buffer)? {
            if self.names_jobs && self.last_job.as_deref() != Some(job) {
                let gap = if self.is_mid_line { "\n" } else { "" };
                writeln!(self.out, "{gap}==> {} <==", plain(job))?;
                self.last_job = Some(job.into());
            }
            self.out.write_all(&buffer[..count])?;
            self.is_mid_line = buffer[count - 1] != b'\n';
        }
        self.out.flush()
    }

    /// A job that printed nothing has no log.
    fn print_whole(&mut self, job: &str, log: &Path) -> io::Result<()> {
        File::open(log).map_or(Ok(()), |mut log| self.print(job, &mut log))
    }
}

pub fn follow(jobs: &Jobs, out: &mut dyn Write) -> Result<Exit> {
    let store = Chosen::find(jobs)?.project.store().clone();
    let mut printer = Printer { out, names_jobs: false, last_job: None, is_mid_line: false };
    let (mut states, mut has_said_so) = (IndexMap::new(), false);
    let unknown = loop {
        // This comes before the plan, so that a job that ends in between is in one of the two.
        let (live, started) = (store.live(), Instant::now());
        let chosen = Chosen::find(jobs)?.fetched()?;
        let unknown = chosen.unknown();
        printer.names_jobs |= chosen.jobs.len() > 1 || unknown.is_some();
        // After an edit of the pipeline, a job that was queued may be no more.
        states.retain(|_, state| !matches!(state, State::Queued));
        for (job, outcome) in chosen.outcomes() {
            let name = chosen.ledger.pipeline.name(job);
            if !states.contains_key(&name) {
                let state = meet(&name, outcome, &store, &live, &mut printer)?;
                states.insert(name, state);
            }
        }
        let is_queued = |state: &State| matches!(state, State::Queued);
        let expects_more = states.values().any(is_queued) || unknown.is_some() && live.has_runs();
        let is_following = |state: &State| matches!(state, State::Following(..));
        if expects_more && !has_said_so && !states.values().any(is_following) {
            say(format_args!("waiting for a live run to start `{}`", jobs.stage));
            has_said_so = true;
        }

        // A large pipeline is planned less often, so that this takes little from its run.
        let next_plan = Instant::now() + REPLAN.max(started.elapsed() * 10);
        while states.values().any(is_following) || expects_more {
            std::thread::sleep(TICK);
            let live = store.live();
            for (name, state) in &mut states {
                advance(name, state, &store, &live, &mut printer)?;
            }
            if expects_more && Instant::now() >= next_plan {
                break;
            }
        }
        if !expects_more {
            break unknown;
        }
    };

    let failure = |(name, state): (&String, &State)| match state {
        State::Failed(problem) => Some(format!("{name} {problem}")),
        _ => None,
    };
    let problems = Vec::from_iter(states.iter().filter_map(failure).chain(unknown));
    let Some(first) = problems.first() else { return Ok(Exit::Success) };
    let more = if problems.len() > 1 {
        format!(", and {} more", problems.len() - 1)
    } else {
        String::new()
    };
    terminal::error(&anyhow!(plain(&format!("{first}{more}"))));
    Ok(Exit::Failure)
}

/// The state of a job of which nothing has been printed. If it is over, this prints its log.
fn meet(
    name: &str,
    outcome: &Outcome,
    store: &Store,
    live: &Live,
    printer: &mut Printer,
) -> io::Result<State> {
    const NOT_STARTED: State = State::Failed("has no log, and no run is live that could start it");
    let Some(key) = outcome.key else {
        return Ok(if live.has_runs() { State::Queued } else { NOT_STARTED });
    };
    let failure_log = store.failure_log(key);
    Ok(if let Some(log) = live.running(key).and_then(|it| File::open(it.log).ok()) {
        State::Following(key, log)
    } else if live.is_claimed(key) {
        State::Queued
    } else if let Some(entry) = &outcome.entry {
        printer.print_whole(name, &store.log(entry))?;
        State::Succeeded
    } else if live.has_runs() && !live.has_just_failed(key) {
        State::Queued
    } else if failure_log.exists() {
        printer.print_whole(name, &failure_log)?;
        FAILED
    } else {
        NOT_STARTED
    })
}

const FAILED: State = State::Failed("failed or was stopped");

/// Prints what a running job has written, and notices its next attempt or its end.
fn advance(
    name: &str,
    state: &mut State,
    store: &Store,
    live: &Live,
    printer: &mut Printer,
) -> io::Result<()> {
    let State::Following(key, log) = state else { return Ok(()) };
    // These come before the read, so that it misses nothing of a job that has ended.
    let (running, is_claimed) = (live.running(*key), live.is_claimed(*key));
    printer.print(name, log)?;
    if let Some(running) = running {
        if let Ok(newest) = File::open(running.log)
            && !is_same_file(&newest.metadata()?, &log.metadata()?)
        {
            printer.print(name, log)?;
            *log = newest;
        }
    } else if !is_claimed {
        let (own, failure_log) = (log.metadata()?, store.failure_log(*key));
        let is_failure = fs::metadata(&failure_log).is_ok_and(|it| is_same_file(&it, &own));
        *state = match store.lookup(*key, |_| true).entry().filter(|_| !is_failure) {
            Some(entry) => {
                print_last_retry(name, &store.log(&entry), log, printer)?;
                State::Succeeded
            }
            None => {
                print_last_retry(name, &failure_log, log, printer)?;
                FAILED
            }
        };
    }
    Ok(())
}

/// Prints a job's final log if it is of a retry that began and ended between two looks.
fn print_last_retry(
    name: &str,
    last: &Path,
    followed: &File,
    printer: &mut Printer,
) -> io::Result<()> {
    let (Ok(stat), own) = (fs::metadata(last), followed.metadata()?) else { return Ok(()) };
    let is_later = !is_same_file(&stat, &own) && stat.modified()? > own.modified()?;
    if is_later { printer.print_whole(name, last) } else { Ok(()) }
}

fn is_same_file(one: &fs::Metadata, other: &fs::Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}
