//! Copies results to `reports/`, without ever replacing what a person changed there.

mod claim;
mod diagram;
mod folder;
mod home;
mod inert;
mod layout;
mod page;

pub(crate) use {home::Home, page::render as ended_page};

use crate::{
    Digest, Finished, Ledger, Published,
    context::Context,
    disk,
    pipeline::{JobId, Pipeline},
    store::Workspace,
};
use anyhow::{Context as _, Result};
use claim::{Claim, claim};
use folder::{Folder, Source, Wanted};
use std::{
    collections::{BTreeMap, HashSet},
    io,
    path::{Path, PathBuf},
};

const PAGE: &str = "run.html";

/// The folder that this run will publish to, if it publishes.
pub(crate) fn claim_folder(
    context: &Context,
    ledger: &Ledger,
    warn: &mut dyn FnMut(String),
) -> Result<Option<PathBuf>> {
    let (pipeline, reports) = (&ledger.pipeline, &context.reports);
    let stages = ledger.jobs().map(|job| pipeline.stage(pipeline.job(job).stage));
    if !stages.chain(ledger.unknown().map(|it| it.1)).any(|stage| stage.publish) {
        return Ok(None);
    }
    let usual = reports.join(&pipeline.publish_name);
    let Claim { folder: path, is_displaced } =
        claim(reports, &pipeline.publish_name, &pipeline.file)
            .with_context(|| format!("cannot publish to {}", usual.display()))?;
    if is_displaced {
        let (usual, path) = (usual.display(), path.display());
        warn(format!("{usual} is another pipeline's, so this one publishes to {path}"));
    }
    Ok(Some(path))
}

/// The name of the lock that is held while a published folder is changed.
fn lock_name(folder: &Path) -> io::Result<Digest> {
    Ok(Digest::of(folder.canonicalize()?.as_os_str().as_encoded_bytes()))
}

/// Also notes in `finished` where the run's page is, if it was published.
pub(crate) fn publish(
    context: &Context,
    workspace: &Workspace,
    finished: &mut Finished,
    started: f64,
    home: Option<&Home>,
    warn: &mut dyn FnMut(String),
) -> Result<Option<Published>> {
    let Some(path) = claim_folder(context, &finished.ledger, warn)? else { return Ok(None) };
    let places = places(&finished.ledger.pipeline);
    let (mut wanted, mut unmade) = (BTreeMap::new(), HashSet::new());
    for (job, place) in &places {
        let Some(entry) = &finished.ledger.outcome(*job).entry else {
            unmade.insert(place.as_str());
            continue;
        };
        for item in &entry.artifact.0 {
            if let Some((hash, _)) = item.content {
                let file = context.store.path(entry).join(&*item.path);
                let (hash, source) = match inert::rewrite(&file, hash) {
                    Some(bytes) => (Digest::of(&bytes), Source::Rewritten(file, bytes)),
                    None => (hash, Source::File(file)),
                };
                wanted.insert(format!("{place}{}", item.path), Wanted { hash, source, place });
            }
        }
    }
    let pages: Vec<String> =
        wanted.keys().filter(|path| path.ends_with(".html")).cloned().collect();

    let mut write = || -> Result<_> {
        let _lock = workspace.lock(lock_name(&path)?)?;
        let folder = Folder::open(&path);
        // What a stage published earlier stays while its jobs are not known.
        let (earlier, stages) = (folder.places(), &finished.ledger.pipeline.stages);
        let mut unmade = unmade.clone();
        if stages.iter().any(|stage| stage.publish && stage.unknown.is_some()) {
            unmade.extend(
                earlier
                    .iter()
                    .map(String::as_str)
                    .filter(|&it| it != PAGE && !places.iter().any(|made| made.1 == it)),
            );
        }
        let outdated = folder.holds_any_of(&unmade);
        // A stage's own file of this name comes first, and so does another run's live page.
        let is_stages =
            wanted.contains_key(PAGE) || folder.page_place().is_some_and(|it| unmade.contains(it));
        let is_free =
            home.is_some_and(|it| it.holds(&path)) || home::reserve(workspace, &path)?.is_some();
        let (has_page, mut spared) = (is_free && !is_stages, unmade.clone());
        if has_page {
            let text = page::render(context, finished, started, outdated);
            let page = Wanted { hash: Digest::of(&text), source: Source::Text(text), place: PAGE };
            wanted.insert(PAGE.into(), page);
        } else {
            spared.insert(PAGE);
        }
        Ok((folder.update(&wanted, &spared)?, outdated, has_page))
    };
    let (kept, outdated, has_page) =
        write().with_context(|| format!("cannot publish to {}", path.display()))?;

    finished.page = (has_page && !kept.iter().any(|name| name == PAGE)).then(|| path.join(PAGE));
    for name in &kept {
        let ours = match &wanted[name].source {
            Source::File(file) | Source::Rewritten(file, _) => {
                format!("; the current one is {}", file.display())
            }
            Source::Text(_) => String::new(),
        };
        warn(format!("kept {}, which is not as pipe wrote it{ours}", path.join(name).display()));
    }
    if outdated {
        warn(format!(
            "{} still holds files of an earlier run, which this one did not make anew",
            path.display()
        ));
    }
    let report = pages
        .first()
        .filter(|page| pages.len() == 1 && !kept.contains(page))
        .map(|page| path.join(page));
    Ok((wanted.len() > usize::from(has_page) || unmade.is_empty())
        .then_some(Published { folder: path, report }))
}

/// Each publishing job, and the start of its files' paths: empty, or ending in a slash.
fn places(pipeline: &Pipeline) -> Vec<(JobId, String)> {
    let several = pipeline.stages.iter().filter(|stage| stage.publish).count() > 1;
    let jobs =
        (0..).map(JobId).zip(&pipeline.jobs).filter(|(_, job)| pipeline.stage(job.stage).publish);
    let mut taken = HashSet::new();
    let places = jobs.map(|(id, job)| {
        let stage = several.then(|| disk::escape(&pipeline.stage(job.stage).name));
        let labels = (!job.axes.is_empty())
            .then(|| disk::folder_name(job.axes.iter().map(|at| (&*at.axis, &*at.label))));
        let place = stage.into_iter().chain(labels).collect::<Vec<_>>().join("/");
        let place = disk::distinct(place, &mut taken);
        (id, if place.is_empty() { place } else { place + "/" })
    });
    places.collect()
}
