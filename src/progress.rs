//! A run's live progress on stderr: bars on a terminal, plain lines elsewhere.

use crate::terminal::{near, plain, say, warning};
use console::{StyledObject, Term, style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use pipe_engine::{
    Estimate, Event, Failure, Ledger, Outcome, Progress, RunningJob, Status,
    pipeline::JobId,
    remote::Moved,
    words::{bytes, count, duration},
};
use std::time::{Duration, Instant};

/// How often plain lines tell of jobs that are still running.
const HEARTBEAT: Duration = Duration::from_secs(30);
/// The most jobs that have a line under the bar.
const SHOWN: usize = 12;
/// The most failures that come with the end of their log.
const DETAILED: usize = 5;

pub struct Display {
    /// The whole run's. The running jobs are its message.
    bar: Option<ProgressBar>,
    /// Lines that go above the bar at its next drawing.
    pending: Vec<String>,
    heartbeat: Instant,
    failures: usize,
}

/// The line that announces a download from the remote.
pub fn fetching(Moved { results, bytes: size }: Moved) -> String {
    let word = style("fetch").cyan().bold().for_stderr();
    format!("{word:>6} {} ({})", count(results, "result"), bytes(size))
}

impl Display {
    pub fn new() -> Self {
        let target = ProgressDrawTarget::stderr();
        let bar = (!target.is_hidden()).then(|| {
            let look =
                ProgressStyle::with_template("{bar:24.cyan/dim} {pos}/{len} jobs  {prefix}{msg}");
            let look = look.expect("the template is sound").progress_chars("━╸─");
            ProgressBar::with_draw_target(None, target).with_style(look)
        });
        Self { bar, pending: Vec::new(), heartbeat: Instant::now(), failures: 0 }
    }

    pub fn show(&mut self, ledger: &Ledger, event: Event) {
        let name = |job| plain(&ledger.pipeline.name(job));
        match event {
            Event::Started(job) if self.bar.is_none() => {
                self.line(style("start").cyan(), &name(job), &because(ledger.outcome(job)));
            }
            Event::Started(..) => {}
            Event::Ended(job) => self.ended(&name(job), ledger.outcome(job)),
            Event::Retrying(job, failure) => {
                self.line(style("retry").yellow(), &name(job), &format!(": {}", failure.message))
            }
            Event::Elsewhere(job) => {
                self.line(style("wait").yellow(), &name(job), ": another run is doing it")
            }
            // The bar is not drawn again until the download is over.
            Event::Fetching(amount) => match &self.bar {
                Some(bar) => bar.suspend(|| say(fetching(amount))),
                None => say(fetching(amount)),
            },
            Event::Stopping => {
                self.print("stopping the running jobs; Ctrl-C again kills them".into())
            }
            Event::Progress(progress) => self.progress(&progress, &name),
            Event::Page(path) => self.print(format!(
                "{:>6} {}",
                style("live").cyan().bold().for_stderr(),
                plain(&near(path))
            )),
            Event::Note(text) => self.print(plain(&text)),
            Event::Warning(text) => self.print(warning(text)),
        }
    }

    fn print(&mut self, line: String) {
        if self.bar.is_some() { self.pending.push(line) } else { say(line) }
    }

    fn line(&mut self, word: StyledObject<&str>, job: &str, rest: &str) {
        self.print(format!("{:>6} {}{}", word.bold().for_stderr(), job, plain(rest)));
    }

    fn ended(&mut self, job: &str, outcome: &Outcome) {
        if let (Status::Failed, Some(failure)) = (outcome.status, &outcome.failure) {
            return self.failed(job, failure);
        }
        let empty = outcome.entry.as_ref().is_some_and(|entry| entry.artifact.0.len() == 1);
        let note = if empty { ", and left $out empty" } else { "" };
        let reason = if self.bar.is_some() { because(outcome) } else { String::new() };
        let took = duration(outcome.seconds.unwrap_or(0.0));
        self.line(style("ran").green(), job, &format!(" in {took}{note}{reason}"));
    }

    fn failed(&mut self, job: &str, failure: &Failure) {
        self.line(style("failed").red(), job, &format!(": {}", failure.message));
        self.failures += 1;
        let mut tail = failure.tail();
        tail.pop_if(|last| *last == failure.message);
        let mut lines = Vec::new();
        if self.failures <= DETAILED {
            lines.extend(tail.iter().map(|line| format!("| {}", plain(line))));
            lines.extend(failure.hint.iter().map(|hint| format!("hint: {hint}")));
        }
        lines.extend(
            failure
                .log
                .iter()
                .filter(|_| !tail.is_empty())
                .map(|log| format!("log: {}", near(log))),
        );
        lines.extend(failure.kept.iter().map(|kept| format!("kept: {}", near(kept))));
        lines.into_iter().for_each(|line| self.print(format!("       {line}")));
    }

    fn progress(&mut self, progress: &Progress, name: &dyn Fn(JobId) -> String) {
        let Progress { settled, total, left, running, .. } = progress;
        if let Some(bar) = &self.bar {
            let (rows, columns) = Term::stderr().size();
            let shown = SHOWN.min(usize::from(rows).saturating_sub(3));
            let mut lines: Vec<_> = running
                .iter()
                .take(shown)
                .map(|job| Self::job_bar(job, name(job.job), columns.into()))
                .collect();
            if running.len() > shown {
                lines.push(format!("\nand {} more", running.len() - shown));
            }
            bar.update(|state| {
                state.set_len(*total as u64);
                state.set_pos(*settled as u64);
            });
            bar.set_prefix(format!(
                "{}{}",
                duration(bar.elapsed().as_secs_f64()),
                time_left(*left)
            ));
            bar.set_message(lines.concat());
            if !self.pending.is_empty() {
                bar.println(std::mem::take(&mut self.pending).join("\n"));
            }
            // The bar leaves the cursor at the right edge, where an echoed `^C` would wrap onto a
            // new line and so leave the bar's first line behind.
            Term::stderr().write_str("\r").ok();
        } else if self.heartbeat.elapsed() >= HEARTBEAT {
            self.heartbeat = Instant::now();
            say(format_args!("{:>6} {settled}/{total} jobs{}", "done", time_left(*left)));
            running
                .iter()
                .take(SHOWN)
                .for_each(|job| say(format_args!("       {}: {}", name(job.job), pace(job))));
        }
    }

    fn job_bar(job: &RunningJob, name: String, columns: usize) -> String {
        const WIDTH: usize = 12;
        let filled = job.steps.map(|(done, total)| {
            (done.min(total) as f64 / total.max(1) as f64 * WIDTH as f64) as usize
        });
        let bar = filled
            .map_or(" ".repeat(WIDTH), |filled| "━".repeat(filled) + &"─".repeat(WIDTH - filled));
        let pace = pace(job);
        let name = console::truncate_str(
            &name,
            columns.saturating_sub(WIDTH + pace.len() + 4).max(8),
            "…",
        );
        format!("\n{} {name}  {}", style(bar).green().for_stderr(), style(pace).dim().for_stderr())
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
        self.pending.iter().for_each(say);
    }
}

fn because(outcome: &Outcome) -> String {
    outcome.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default()
}

fn pace(job: &RunningJob) -> String {
    let so_far = job
        .steps
        .map_or_else(|| duration(job.seconds), |(done, total)| format!("{done}/{total} steps"));
    so_far
        + &job
            .left
            .filter(|left| *left >= 0.5)
            .map(|left| format!(", {} left", duration(left)))
            .unwrap_or_default()
}

fn time_left(left: Estimate) -> String {
    match left {
        Estimate { seconds: ..0.5, .. } => String::new(),
        Estimate { seconds, unknown: 0 } => format!(", about {} left", duration(seconds)),
        Estimate { seconds, .. } => format!(", at least {} left", duration(seconds)),
    }
}
