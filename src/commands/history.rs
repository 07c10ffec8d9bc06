//! `pipe runs` and `pipe diff`.

use super::{Exit, store};
use crate::{
    cli::Past,
    json,
    terminal::{heading, plain, say, table, warning},
};
use anyhow::{Context, Result};
use pipe_engine::{
    history::{Change, Difference, History, Run, Used},
    words::{self, figures},
};
use serde_json::json;
use std::{fmt::Display, io::Write};

/// The most changes that are listed of what jobs used.
const USED: usize = 20;

fn open(past: &Past) -> Result<History> {
    Ok(History::of(&store(Some(&past.file), &past.cache)?, &past.file))
}

pub fn runs(past: &Past, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let runs = open(past)?.runs();
    if json {
        json::print(out, &json!({"runs": runs}))?;
    } else if runs.is_empty() {
        say(format_args!("{} has not run with this cache", past.file.display()));
    } else {
        let row = |run: &Run| {
            let jobs =
                format!("{}{}", run.counts, if run.interrupted { "; interrupted" } else { "" });
            vec![
                run.number.to_string(),
                words::time(run.started),
                words::duration(run.seconds),
                jobs,
                plain(&run.name),
            ]
        };
        let rows = [heading(&["run", "started", "took", "jobs", "name"])]
            .into_iter()
            .chain(runs.iter().map(row));
        table(out, "><><<", &rows.collect::<Vec<_>>())?;
    }
    Ok(Exit::Success)
}

pub fn diff(
    past: &Past,
    old: Option<usize>,
    new: Option<usize>,
    json: bool,
    out: &mut dyn Write,
) -> Result<Exit> {
    let history = open(past)?;
    let runs = history.runs();
    let so_far = || format!("{} has had {}", past.file.display(), words::count(runs.len(), "run"));
    let numbered = |number: usize| {
        runs.iter()
            .find(|run| run.number == number)
            .with_context(|| format!("there is no run {number}; {}", so_far()))
    };
    let (old, new) = match (old, runs.as_slice()) {
        (Some(old), _) => (numbered(old)?, numbered(new.unwrap_or(runs.len()))?),
        (None, [earlier @ .., before, last]) => (
            earlier.iter().chain([before]).rfind(|run| run.differs_from(last)).unwrap_or(before),
            last,
        ),
        (None, _) => anyhow::bail!("a comparison takes two runs; {}", so_far()),
    };
    let difference = history.diff(old, new);
    if json {
        let Difference { params, used, metrics, unknown } = &difference;
        json::print(
            out,
            &json!({"old": old.number, "new": new.number, "params": params, "used": used, "metrics": metrics, "unknown": unknown}),
        )?;
        return Ok(Exit::Success);
    }

    let [old, new] = [old, new].map(|run| format!("run {}", run.number));
    if !difference.params.is_empty() {
        let rows = difference
            .params
            .iter()
            .map(|it| vec![plain(&it.name), shown(&it.old), shown(&it.new)]);
        table(
            out,
            "<<<",
            &[heading(&["param", &old, &new])].into_iter().chain(rows).collect::<Vec<_>>(),
        )?;
    }
    if !difference.used.is_empty() {
        write!(out, "{}", if difference.params.is_empty() { "" } else { "\n" })?;
        let rows = difference.used.iter().take(USED).map(used_row);
        table(out, "<<", &Vec::from_iter([heading(&["job", "used"])].into_iter().chain(rows)))?;
        if difference.used.len() > USED {
            writeln!(out, "and {} more; --json lists them all", difference.used.len() - USED)?;
        }
    }
    if !difference.metrics.is_empty() {
        let is_first = difference.params.is_empty() && difference.used.is_empty();
        write!(out, "{}", if is_first { "" } else { "\n" })?;
        let rows = difference.metrics.iter().map(metric_row);
        table(
            out,
            "<<>>>",
            &[heading(&["job", "metric", &old, &new, "change"])]
                .into_iter()
                .chain(rows)
                .collect::<Vec<_>>(),
        )?;
    }
    if let Some(first) = difference.unknown.first() {
        let jobs = words::count(difference.unknown.len(), "job");
        say(warning(plain(&format!(
            "the metrics of {jobs}, such as {first}, have left the cache or cannot be read"
        ))));
    } else if difference.params.is_empty() && difference.metrics.is_empty() {
        write!(out, "{}", if difference.used.is_empty() { "" } else { "\n" })?;
        writeln!(out, "{old} and {new} have the same params and metrics")?;
    }
    Ok(Exit::Success)
}

fn shown(value: &Option<impl Display>) -> String {
    value.as_ref().map_or("-".into(), |value| plain(&value.to_string()))
}

fn used_row(Used { change, jobs }: &Used) -> Vec<String> {
    let more = if jobs.len() > 1 { format!(" and {} more", jobs.len() - 1) } else { String::new() };
    vec![plain(&format!("{}{more}", jobs[0])), plain(change)]
}

fn metric_row(change: &Change<f64>) -> Vec<String> {
    let delta = change.new.zip(change.old).map(|(new, old)| new - old).filter(|it| it.is_finite());
    let delta = delta.map(|it| format!("{}{}", if it > 0.0 { "+" } else { "" }, figures(it)));
    let [old, new] = [change.old, change.new].map(|value| shown(&value.map(figures)));
    vec![shown(&change.job), plain(&change.name), old, new, shown(&delta)]
}
