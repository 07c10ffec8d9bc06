//! `pipe cache push` and `pipe cache pull`.

use super::Exit;
use crate::{
    cli::Transfer,
    interrupt, json,
    progress::fetching,
    terminal::{self, plain, say, warning},
};
use anyhow::{Result, anyhow, bail};
use indexmap::IndexMap;
use pipe_engine::{
    Ledger, Options, Project,
    pipeline::Loaded,
    remote::{Address, Choice},
    words::{bytes, count},
};
use serde_json::json;
use std::{
    io::Write,
    sync::atomic::{AtomicBool, Ordering},
};

/// The most errors that are printed.
const SHOWN: usize = 20;

struct Opened {
    project: Project,
    loaded: Loaded,
    address: Address,
    interrupt: &'static AtomicBool,
}

fn open(transfer: &Transfer) -> Result<Opened> {
    let loaded = transfer.source.load()?;
    let Choice::At(address) = transfer.remote.choose(&loaded.pipeline, transfer.site.as_deref())?
    else {
        bail!("name a remote with --remote URL, or with `remote:` in site.yaml");
    };
    let interrupt = interrupt::watch()?;
    let options = Options {
        targets: transfer.targets.clone(),
        cache: transfer.cache.cache.clone(),
        remote: Choice::At(address.clone()),
        interrupt: Some(interrupt),
        wants_all: true,
        recalls_failures: loaded.growth.is_some(),
        ..Options::default()
    };
    Ok(Opened { project: Project::open(&loaded.pipeline, &options)?, loaded, address, interrupt })
}

pub fn push(transfer: &Transfer, force: bool, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let Opened { project, loaded, address, interrupt } = open(transfer)?;
    project.store().require()?;
    address.create()?;
    let (ledger, mut pushed) = project.push(loaded, force)?;
    if pushed.elsewhere > 0 {
        let (verb, them) = if pushed.elsewhere == 1 { ("is", "it") } else { ("are", "them") };
        pushed.errors.push(format!(
            "{} {verb} not here; `pipe cache pull` {them} first, from the remote that has {them}",
            count(pushed.elsewhere, "result")
        ));
    }

    let mut withheld = IndexMap::<_, Vec<_>>::new();
    pushed.withheld.iter().for_each(|it| withheld.entry(it.reason).or_default().push(&it.job));
    for (reason, jobs) in withheld {
        let others = match jobs.len() - 1 {
            0 => String::new(),
            more => format!("; and so for {}", count(more, "other job")),
        };
        say(warning(plain(&format!("{} stays on this machine: {reason}{others}", jobs[0]))));
    }
    if json {
        let mut all = serde_json::to_value(&pushed)?;
        (all["remote"], all["lacking"]) = (json!(address.to_string()), json!(lacking(&ledger)));
        json::print(out, &all)?;
    } else {
        let (sent, size) = (count(pushed.sent.results, "result"), bytes(pushed.sent.bytes));
        let mut line =
            format!("sent {sent} ({size}) to {address}; {} there already", pushed.present);
        if pushed.replaced > 0 {
            line += &format!("; replaced {}", count(pushed.replaced, "result"));
        }
        if pushed.superseded > 0 {
            let jobs = count(pushed.superseded, "job");
            line += &format!("; the remote keeps its own result for {jobs} (--force replaces it)");
        }
        writeln!(out, "{}{}", plain(&line), gaps(&ledger))?;
    }
    Ok(conclude(&pushed.errors, interrupt))
}

pub fn pull(transfer: &Transfer, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let Opened { project, loaded, address, interrupt } = open(transfer)?;
    let ledger = project.pull(loaded, &mut |amount| say(fetching(amount)))?;
    let (fetched, errors) = (project.remote().fetched(), project.remote().warnings());
    if json {
        let (remote, lacking) = (address.to_string(), lacking(&ledger));
        json::print(
            out,
            &json!({"fetched": fetched, "errors": errors, "remote": remote, "lacking": lacking}),
        )?;
    } else {
        let (results, size) = (count(fetched.results, "result"), bytes(fetched.bytes));
        let line = format!("fetched {results} ({size}) from {address}");
        writeln!(out, "{}{}", plain(&line), gaps(&ledger))?;
    }
    Ok(conclude(&errors, interrupt))
}

/// How many jobs have no result, here or there.
fn lacking(ledger: &Ledger) -> usize {
    ledger.outcomes().filter(|(_, outcome)| outcome.entry.is_none()).count()
}

/// The end of a summary, if the pipeline has not been run to its end.
fn gaps(ledger: &Ledger) -> String {
    let mut text = match lacking(ledger) {
        0 => String::new(),
        jobs => format!("; no result for {}", count(jobs, "job")),
    };
    if let stages @ 1.. = ledger.unknown().count() {
        text += &format!("; the jobs of {} are not known yet", count(stages, "stage"));
    }
    text
}

fn conclude(errors: &[String], interrupt: &AtomicBool) -> Exit {
    errors.iter().take(SHOWN).for_each(|error| terminal::error(&anyhow!(plain(error))));
    if errors.len() > SHOWN {
        say(format_args!("and {} more", errors.len() - SHOWN));
    }
    match errors {
        _ if interrupt.load(Ordering::Relaxed) => Exit::Interrupted,
        [] => Exit::Success,
        _ => Exit::Failure,
    }
}
