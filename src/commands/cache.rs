//! `pipe cache`.

use super::{Exit, store, transfer};
use crate::{
    cli::{Cache, Which},
    json,
    terminal::{heading, near, plain, table},
};
use anyhow::Result;
use pipe_engine::{
    store::{Limits, Store},
    words::{bytes, count, duration},
};
use serde_json::json;
use std::{cmp::Reverse, io::Write};

pub fn cache(command: &Cache, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let store = |which: &Which| store(which.file.as_deref(), &which.cache);
    match command {
        Cache::Info(which) => info(&store(which)?, json, out),
        Cache::Verify(which) => verify(&store(which)?, json, out),
        &Cache::Gc { ref which, older_than, max_size, dry_run } => {
            let limits = Limits { older_than, max_size: max_size.map(|size| size.0), dry_run };
            gc(&store(which)?, limits, json, out)
        }
        Cache::Push { transfer, force } => transfer::push(transfer, *force, json, out),
        Cache::Pull(transfer) => transfer::pull(transfer, json, out),
    }
}

fn info(store: &Store, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let usage = store.usage()?;
    if json {
        json::print(out, &usage)?;
        return Ok(Exit::Success);
    }
    let mut stages: Vec<_> = usage.stages.iter().collect();
    stages.sort_by_key(|(_, stage)| Reverse(stage.bytes));
    let mut rows = vec![heading(&["stage", "results", "size", "took"])];
    rows.extend(stages.iter().map(|(name, it)| {
        vec![plain(name), it.results.to_string(), bytes(it.bytes), duration(it.seconds)]
    }));
    rows.push(vec!["(other)".into(), String::new(), bytes(usage.other_bytes), String::new()]);
    table(out, "<>>>", &rows)?;
    writeln!(out, "{} in {}", bytes(usage.bytes), near(store.folder()))?;
    Ok(Exit::Success)
}

fn verify(store: &Store, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let (checked, damaged) = store.verify()?;
    if json {
        json::print(out, &json!({"checked": checked, "damaged": damaged}))?;
    } else {
        for damage in &damaged {
            let stage = damage.stage.as_deref().unwrap_or("an unknown stage");
            writeln!(
                out,
                "{}",
                plain(&format!("damaged: {}, of {stage}: {}", near(&damage.path), damage.problem))
            )?;
        }
        let next = if damaged.is_empty() { "" } else { " and evicted; the next run rebuilds them" };
        writeln!(out, "{} checked, {} damaged{next}", count(checked, "result"), damaged.len())?;
    }
    Ok(if damaged.is_empty() { Exit::Success } else { Exit::Failure })
}

fn gc(store: &Store, limits: Limits, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let done = store.gc(limits)?;
    if json {
        json::print(out, &done)?;
        return Ok(Exit::Success);
    }
    let verb = if limits.dry_run { "would remove" } else { "removed" };
    writeln!(
        out,
        "{verb} {} of {}, leaving {}",
        count(done.removed, "item"),
        bytes(done.freed_bytes),
        bytes(done.kept_bytes)
    )?;
    if done.in_use > 0 {
        writeln!(out, "kept {} that a live run uses", count(done.in_use, "result"))?;
    }
    if limits.older_than.is_none() && limits.max_size.is_none() {
        writeln!(out, "to free more, give --older-than or --max-size")?;
    }
    Ok(Exit::Success)
}
