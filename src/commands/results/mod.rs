//! `pipe results`: `rows` picks the jobs and reads their metrics, `frame` makes a polars frame of
//! them, and `print` and `parquet` write that.

mod frame;
mod parquet;
mod print;
mod rows;

use super::{Exit, chosen::Chosen, history};
use crate::{
    cli::{Results, TableFormat},
    terminal::{self, plain, say, warning},
};
use anyhow::{Result, anyhow, ensure};
use frame::Frame;
use pipe_api::metrics::METRICS;
use pipe_engine::{Outcome, pipeline::StageId, store::Entry};
use std::{
    io::{self, IsTerminal, Write},
    sync::Arc,
};

pub fn results(results: &Results, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let Results { jobs: wanted, all_runs, over, sort, format } = results;
    let format = if json { TableFormat::Json } else { *format };
    ensure!(
        format != TableFormat::Parquet || !io::stdout().is_terminal(),
        "Parquet is not for a terminal; add `> results.parquet`"
    );
    let chosen = (!all_runs).then(|| with_metrics(Chosen::find_any(wanted)?)).transpose()?;
    let history = history::open(&wanted.source.file, &wanted.cache)?;
    let runs = history.runs();
    let jobs = match &chosen {
        Some(chosen) => history.jobs_now(&chosen.ledger, &chosen.jobs, &runs),
        None => rows::of_all_runs(&history, &runs, wanted)?,
    };
    let measured = rows::measure(jobs, wanted.stage.is_some());
    let groups = rows::group(&measured, over, *all_runs)?;
    let has_results =
        groups.iter().flatten().any(|it| it.metrics.is_ok() && it.job.folder.is_some());

    let mut frame = Frame::of(&groups, over)?;
    // Without results, the column of a metric is missing through no fault of the call.
    if has_results {
        frame.sort(sort)?;
    }
    match format {
        TableFormat::Table if !has_results => {}
        TableFormat::Table => print::table(&frame, out)?,
        TableFormat::Csv => print::csv(&frame, out)?,
        TableFormat::Json => print::json(&frame, out)?,
        TableFormat::Parquet => out.write_all(&parquet::encode(&frame)?)?,
    }
    out.flush()?;

    let unknown = chosen.as_ref().and_then(Chosen::unknown);
    rows::warnings(&groups).into_iter().chain(unknown).for_each(|it| say(warning(plain(&it))));
    if has_results {
        return Ok(Exit::Success);
    }
    terminal::error(&anyhow!("none of these jobs has a result that can be read"));
    if groups.is_empty() || measured.iter().any(|it| it.job.folder.is_none()) {
        let past = if *all_runs || runs.is_empty() { "" } else { "; --all-runs shows past ones" };
        say(format_args!("hint: `pipe run` with the same options makes them{past}"));
    }
    Ok(Exit::Failure)
}

/// Fetches the results on the remote that will be rows of the table.
fn with_metrics(mut chosen: Chosen<Option<StageId>>) -> Result<Chosen<Option<StageId>>> {
    let has_metrics = |entry: &Arc<Entry>| entry.artifact.entries().any(|name| name == METRICS);
    let is_row =
        |outcome: &Outcome| chosen.stage.is_some() || outcome.entry.iter().any(has_metrics);
    let rows = Vec::from_iter(chosen.outcomes().filter(|it| is_row(it.1)).map(|it| it.0));
    chosen.fetch(&rows).map(|()| chosen)
}
