//! `pipe diff`.

use super::{Exit, history};
use crate::{
    cli::Past,
    json,
    terminal::{heading, plain, say, table, warning},
};
use anyhow::{Result, bail};
use indexmap::IndexMap;
use pipe_engine::{
    history::{Cause, Change, Difference, Run},
    words::{self, figures},
};
use serde_json::json;
use std::{fmt::Display, io::Write};

/// The most changes that are listed of code and files, and of what jobs used.
const LISTED: usize = 20;

pub fn diff(
    past: &Past,
    numbers: [Option<usize>; 2],
    over: &[String],
    json: bool,
    out: &mut dyn Write,
) -> Result<Exit> {
    let history = history::open(&past.file, &past.cache)?;
    let runs = history.runs();
    let numbered = |number| history::numbered(&past.file, &runs, number);
    let (old, new) = match (numbers, runs.as_slice()) {
        ([Some(old), new], _) => (numbered(old)?, numbered(new.unwrap_or(runs.len()))?),
        (_, [earlier @ .., before, last]) => (
            earlier.iter().chain([before]).rfind(|run| run.differs_from(last)).unwrap_or(before),
            last,
        ),
        _ => bail!("a comparison takes two runs; {}", history::so_far(&past.file, &runs)),
    };
    let difference = history.diff(old, new, over)?;
    if json {
        let mut object = json!(difference);
        object["old"] = json!(old.number);
        object["new"] = json!(new.number);
        object["git"] = json!({"old": old.git, "new": new.git});
        json::print(out, &object)?;
        return Ok(Exit::Success);
    }

    write!(out, "{}", sections([old, new], &difference)?.join("\n"))?;
    if let Some(first) = difference.unknown.first() {
        let jobs = words::count(difference.unknown.len(), "job");
        say(warning(plain(&format!(
            "the metrics of {jobs}, such as {first}, have left the cache or cannot be read"
        ))));
    }
    Ok(Exit::Success)
}

/// What changed, and then what came of it.
fn sections(runs: [&Run; 2], difference: &Difference) -> Result<Vec<String>> {
    let Difference { params, code, used, metrics, unknown } = difference;
    let [old, new] = runs.map(|run| format!("run {}", run.number));
    let param_row = |it: &Change<_>| vec![plain(&it.name), shown(&it.old), shown(&it.new)];
    let mut sections = vec![section("<<<", &["param", &old, &new], params.iter().map(param_row))?];
    if runs[0].git != runs[1].git {
        sections.push(format!("commit {} → {}\n", shown(&runs[0].git), shown(&runs[1].git)));
    }
    sections.push(causes(["stage", "reran because"], code, stages)?);
    sections.push(causes(["job", "used"], used, first_job)?);
    let n = if metrics.iter().any(|it| it.n.is_some()) { "n" } else { "" };
    let names = ["job", "metric", &old, &new, "change", n];
    sections.push(section("<<>>>>", &names, metrics.iter().map(metric_row))?);
    if metrics.is_empty() && unknown.is_empty() {
        let same = if params.is_empty() { "params and metrics" } else { "metrics" };
        sections.push(format!("{old} and {new} have the same {same}\n"));
    }
    sections.retain(|section| !section.is_empty());
    Ok(sections)
}

/// A table, or nothing if it has no rows.
fn section(align: &str, names: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Result<String> {
    let (rows, mut text) = (Vec::from_iter([heading(names)].into_iter().chain(rows)), Vec::new());
    if rows.len() > 1 {
        table(&mut text, align, &rows)?;
    }
    Ok(String::from_utf8(text)?)
}

/// `who` puts a cause's jobs in a few words.
fn causes(names: [&str; 2], all: &[Cause], who: fn(&[String]) -> String) -> Result<String> {
    let rows = all.iter().take(LISTED).map(|it| vec![plain(&who(&it.jobs)), plain(&it.change)]);
    let rest = match all.len().saturating_sub(LISTED) {
        0 => String::new(),
        more => format!("and {more} more; --json lists them all\n"),
    };
    Ok(section("<<", &names, rows)? + &rest)
}

/// Such as `fit × 3, test`.
fn stages(jobs: &[String]) -> String {
    let mut stages = IndexMap::<_, Vec<_>>::new();
    for job in jobs {
        stages.entry(job.split('[').next().unwrap_or_default()).or_default().push(job);
    }
    let each = stages.iter().map(|(stage, jobs)| match jobs[..] {
        [only] => only.clone(),
        _ => format!("{stage} × {}", jobs.len()),
    });
    Vec::from_iter(each).join(", ")
}

fn first_job(jobs: &[String]) -> String {
    let more = if jobs.len() > 1 { format!(" and {} more", jobs.len() - 1) } else { String::new() };
    format!("{}{more}", jobs[0])
}

fn shown(value: &Option<impl Display>) -> String {
    value.as_ref().map_or("-".into(), |value| plain(&value.to_string()))
}

fn metric_row(change: &Change<f64>) -> Vec<String> {
    let delta = change.new.zip(change.old).map(|(new, old)| new - old).filter(|it| it.is_finite());
    let delta = delta.map(|it| format!("{}{}", if it > 0.0 { "+" } else { "" }, figures(it)));
    let [old, new] = [change.old, change.new].map(|value| shown(&value.map(figures)));
    let n = match change.n {
        None => String::new(),
        Some([old, new]) if old == new => old.to_string(),
        Some([old, new]) => format!("{old} → {new}"),
    };
    vec![shown(&change.job), plain(&change.name), old, new, shown(&delta), n]
}
