//! What `--json` prints.

use pipe_engine::{
    Digest, Ledger, Project, Status,
    pipeline::{Coordinate, JobId},
};
use serde::{Serialize, Serializer};
use serde_json::json;
use std::{
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
};

#[derive(Serialize)]
pub struct Job<'a> {
    stage: &'a str,
    #[serde(serialize_with = "labels")]
    axes: &'a [Arc<Coordinate>],
    status: Status,
    key: Option<Digest>,
    path: Option<PathBuf>,
    /// Whether its result is only on the remote.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    remote: bool,
    reason: Option<&'a str>,
    seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    log: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kept: Option<PathBuf>,
}

impl<'a> Job<'a> {
    pub fn new(project: &Project, ledger: &'a Ledger, id: JobId) -> Self {
        let (job, outcome) = (ledger.pipeline.job(id), ledger.outcome(id));
        let to_come = matches!(outcome.status, Status::Outdated | Status::Waiting);
        let failure = outcome.failure.as_ref().filter(|_| outcome.status == Status::Failed);
        Self {
            stage: &ledger.pipeline.stage(job.stage).name,
            axes: &job.axes,
            status: outcome.status,
            key: outcome.key,
            path: outcome.local().map(|entry| project.store().path(entry)),
            remote: outcome.is_remote(),
            reason: outcome.explanation(),
            seconds: outcome.seconds.or((!to_come).then_some(0.0)),
            log: failure.and_then(|it| it.log.clone()),
            kept: failure.and_then(|it| it.kept.clone()),
        }
    }

    pub fn with_path(self, path: PathBuf) -> Self {
        Self { path: Some(path), ..self }
    }

    pub fn with_log(self, log: Option<PathBuf>) -> Self {
        Self { log, ..self }
    }
}

fn labels<S: Serializer>(axes: &[Arc<Coordinate>], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(axes.iter().map(|at| (&at.axis, &at.label)))
}

pub fn print(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

/// Prints `{"jobs": […]}` with the fields of `rest`, one job at a time.
pub fn jobs<'a>(
    out: &mut dyn Write,
    jobs: impl Iterator<Item = Job<'a>>,
    rest: &[(&str, serde_json::Value)],
) -> io::Result<()> {
    write!(out, "{{\"jobs\":")?;
    serde_json::Serializer::new(&mut *out).collect_seq(jobs)?;
    rest.iter().try_for_each(|(name, value)| write!(out, ",\"{name}\":{value}"))?;
    writeln!(out, "}}")
}

/// The stages whose jobs are not all known, each with what they depend on.
pub fn unknown(ledger: &Ledger) -> (&'static str, serde_json::Value) {
    (
        "unknown",
        ledger
            .unknown()
            .map(|(_, stage, on)| json!({"stage": stage.name, "depends_on": on}))
            .collect(),
    )
}

pub fn error(out: &mut dyn Write, error: &anyhow::Error) -> io::Result<()> {
    jobs(out, std::iter::empty(), &[("error", json!(format!("{error:#}")))])
}
