//! `pipe plan`.

use super::Exit;
use crate::{
    cli::Work,
    json,
    terminal::{plain, say, table, warning},
};
use anyhow::Result;
use console::style;
use pipe_engine::{
    Estimate, Outcome, Plan, Project, Status,
    pipeline::{JobId, Pipeline},
    words::{count, duration},
};
use serde_json::json;
use std::io::Write;

/// Past this many jobs of a stage with one reason, they share a line.
const LISTED: usize = 4;

pub fn plan(work: &Work, check: bool, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let loaded = work.source.load()?;
    let project = Project::open(&loaded.pipeline, &work.options(&loaded.pipeline)?)?;
    let Plan { ledger, estimate } = project.plan(loaded)?;
    let (pipeline, jobs) = (&ledger.pipeline, || ledger.outcomes());
    let exit = if check && jobs().any(|(_, it)| it.status != Status::Cached) {
        Exit::Failure
    } else {
        Exit::Success
    };
    pipeline
        .warnings
        .iter()
        .chain(&project.remote().warnings())
        .for_each(|it| say(warning(plain(it))));
    if json {
        let rest = [
            ("seconds", json!((estimate.unknown == 0).then_some(estimate.seconds))),
            json::unknown(&ledger),
        ];
        json::jobs(out, ledger.jobs().map(|job| json::Job::new(&project, &ledger, job)), &rest)?;
        return Ok(exit);
    }

    let mut groups = indexmap::IndexMap::<_, Vec<_>>::new();
    for (job, outcome) in jobs().filter(|(_, it)| it.reason.is_some()) {
        groups
            .entry((pipeline.job(job).stage, outcome.status, gist(outcome)))
            .or_default()
            .push((job, outcome));
    }
    let mut rows: Vec<_> =
        groups.iter().flat_map(|((.., gist), jobs)| rows(pipeline, gist, jobs)).collect();
    rows.extend(ledger.unknown().map(|(_, stage, on)| {
        vec![
            style("unknown").dim().to_string(),
            format!("{}[…]", stage.name),
            String::new(),
            format!("its jobs depend on {on}"),
        ]
    }));
    table(out, "<<><", &rows)?;

    let [cached, outdated, waiting] = [Status::Cached, Status::Outdated, Status::Waiting]
        .map(|status| jobs().filter(|(_, it)| it.status == status).count());
    // Each stage whose jobs are not known has counted as one job that was never timed.
    let growing = ledger.unknown().count();
    let later = if growing > 0 {
        format!("; the jobs of {} are known only later", count(growing, "stage"))
    } else {
        String::new()
    };
    let time = match (Estimate { unknown: estimate.unknown - growing, ..estimate }) {
        _ if outdated + waiting == 0 => "nothing to run".into(),
        Estimate { seconds, unknown: 0 } => {
            format!("about {} on {}", duration(seconds), count(project.cores(), "core"))
        }
        Estimate { seconds: 0.0, .. } => "no past run tells how long".into(),
        Estimate { seconds, unknown } => {
            format!("about {}, and {} never timed", duration(seconds), count(unknown, "job"))
        }
    };
    let remote = match jobs().filter(|(_, it)| it.is_remote()).count() {
        0 => String::new(),
        remote => format!(" ({remote} on the remote)"),
    };
    writeln!(
        out,
        "{}: {cached} cached{remote}, {outdated} outdated, {waiting} waiting; {time}{later}",
        count(jobs().count(), "job")
    )?;
    Ok(exit)
}

/// The reason without what is particular to one job: the labels of the job that it names, or the
/// hashes of its inputs.
fn gist(outcome: &Outcome) -> String {
    let parts = outcome.reason.as_deref().unwrap_or_default().split("; ").map(|part| {
        let names_a_job =
            ["waits for ", "the same work as "].iter().any(|start| part.starts_with(start));
        let end = if names_a_job {
            part.find('[')
        } else {
            part.find(": ").filter(|_| part.starts_with("input "))
        };
        &part[..end.unwrap_or(part.len())]
    });
    parts.collect::<Vec<_>>().join("; ")
}

fn rows(pipeline: &Pipeline, gist: &str, jobs: &[(JobId, &Outcome)]) -> Vec<Vec<String>> {
    let (first, outcome) = jobs[0];
    let word =
        style(if outcome.is_remote() { "remote".into() } else { outcome.status.to_string() });
    let status = if outcome.status == Status::Outdated { word.yellow() } else { word.dim() };
    let row = |name: String, seconds: Option<f64>, reason: &str| {
        vec![
            status.to_string(),
            plain(&name),
            seconds.map(duration).unwrap_or_default(),
            plain(reason),
        ]
    };
    if jobs.len() <= LISTED {
        let each = |&(job, it): &(JobId, &Outcome)| {
            row(pipeline.name(job), it.seconds, it.explanation().unwrap_or_default())
        };
        return jobs.iter().map(each).collect();
    }
    let job = pipeline.job(first);
    let shared = job
        .axes
        .iter()
        .filter(|at| jobs.iter().all(|(other, _)| pipeline.job(*other).axes.contains(at)));
    let labels: String = shared.map(|at| format!("{}={},", at.axis, at.label)).collect();
    let name = format!("{}[{labels}…] × {}", pipeline.stage(job.stage).name, jobs.len());
    vec![row(name, jobs.iter().map(|(_, it)| it.seconds).sum(), gist)]
}
