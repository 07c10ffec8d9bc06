//! One gathered job, and what its folder holds.

use super::{Axes, Labels, axes, only};
use crate::{
    catalogue::{AUGMENTATION, DISTRIBUTION, FEATURES, FLOORS},
    paper, stability,
};
use anyhow::Result;
use pipe_api::{
    Member,
    metrics::{self, Metrics},
    model,
    npy::Array,
    signals::{self, Meta, Source},
    table::Table,
};
use serde_json::Value;
use std::{collections::BTreeSet, path::Path};

pub const EMBEDDING: &str = "embedding.csv";
pub const MATCHES: &str = "matches.csv";
pub const SPECTRA: &str = "spectra.csv";
pub const FEATURE_VALUES: &str = "features.csv";

/// The files that the report knows, each with the built-ins that write it.
const FILES: [(&str, &[&str]); 9] = [
    (signals::SIGNALS, &["simulate", "load", "extract", "preprocess", "generate", "blend", "roll"]),
    (model::LOSSES, &["train"]),
    (model::MODEL, &["train"]),
    (model::CLASSIFIER, &[]),
    (
        metrics::METRICS,
        &[
            paper::SCORE,
            paper::MATCH,
            DISTRIBUTION,
            FEATURES,
            AUGMENTATION,
            FLOORS[0].0,
            FLOORS[1].0,
            FLOORS[2].0,
            FLOORS[3].0,
        ],
    ),
    (EMBEDDING, &["evaluate.tsne"]),
    (MATCHES, &[paper::MATCH]),
    (SPECTRA, &[DISTRIBUTION]),
    (FEATURE_VALUES, &[FEATURES]),
];

/// Why there is no result.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// `diverged`, `failed` or `unreadable`.
    pub status: &'static str,
    pub message: String,
}

impl Fault {
    fn of_job(message: &str) -> Self {
        let status = if message.contains("diverged") { "diverged" } else { "failed" };
        Self { status, message: message.into() }
    }

    pub fn unreadable(error: anyhow::Error) -> Self {
        Self { status: "unreadable", message: format!("{error:#}") }
    }
}

pub struct Entry<'a> {
    pub input: &'a str,
    pub member: &'a Member,
    /// The labels that tell its group: not those averaged, nor those that it does not depend on.
    pub group: Labels,
    /// The labels of the axes that are averaged.
    pub repeat: Labels,
    /// Equal for entries that share their work and all that is upstream. Their own keys are also
    /// equal where different trials happen to write the same bytes.
    pub work: String,
    pub folder: Result<&'a Path, Fault>,
    /// The known files that it holds or, had it not failed, would hold.
    pub files: BTreeSet<&'static str>,
    /// Its own, and the stability of its losses.
    pub metrics: Metrics,
    pub meta: Meta,
}

impl<'a> Entry<'a> {
    pub fn read(input: &'a str, member: &'a Member, axes: &Axes) -> Self {
        let repeat = only(&member.axes, |axis| axes.over.iter().any(|it| it == axis));
        let has_role = |axis: &str| axes.is_data(axis) || axes.is_model(axis);
        let keys = member.lineage.iter().filter_map(|origin| origin.key.as_deref());
        let work = match member.lineage.first().and_then(|origin| origin.key.as_ref()) {
            Some(_) => keys.collect(),
            // A skipped job has no key. It is the same job as another below the same failure.
            None if member.lineage.iter().any(|origin| origin.key.is_some()) => {
                format!("{repeat:?} {:?}", member.lineage)
            }
            None => format!("{input} {:?}", member.axes),
        };
        let mut entry = Self {
            input,
            member,
            group: only(&member.axes, |axis| has_role(axis) || axes.is_swept(axis)),
            repeat,
            work,
            folder: member.folder.as_deref().map_err(|message| Fault::of_job(message)),
            files: BTreeSet::new(),
            metrics: Metrics::new(),
            meta: Meta::default(),
        };
        let held = FILES.iter().filter(|(file, writers)| match &member.folder {
            Ok(folder) => folder.join(file).exists(),
            Err(_) => writers.contains(&entry.uses()),
        });
        // A user's stage may well write other things under these two names.
        let is_known = |(file, writers): &&(&str, &[&str])| {
            ![SPECTRA, FEATURE_VALUES].contains(file) || writers.contains(&entry.uses())
        };
        entry.files = held.filter(is_known).map(|(file, _)| *file).collect();
        if let Ok(folder) = entry.folder
            && let Err(error) = entry.read_small_files(folder)
        {
            entry.folder = Err(Fault::unreadable(error));
        }
        entry
    }

    fn read_small_files(&mut self, folder: &Path) -> Result<()> {
        self.metrics = metrics::read(folder)?.unwrap_or_default();
        if self.holds(model::LOSSES) {
            match Table::read(&folder.join(model::LOSSES)) {
                Ok(losses) => self.metrics.extend(stability::measure(&losses)),
                // The job's own metrics still stand, and the figure tells of the fault.
                Err(_) if self.holds(metrics::METRICS) => {}
                Err(error) => return Err(error),
            }
        }
        if self.holds(signals::SIGNALS) {
            self.meta = Meta::read(folder)?;
        }
        Ok(())
    }

    pub fn holds(&self, file: &str) -> bool {
        self.files.contains(file)
    }

    pub fn holds_images(&self) -> bool {
        let array = |folder: &Path| Ok(Array::open(&folder.join(signals::SIGNALS))?.shape.len());
        self.holds(signals::SIGNALS) && self.open(array) == Ok(2)
    }

    /// The built-in that made it, or `run`.
    pub fn uses(&self) -> &'a str {
        self.member.lineage.first().map_or("run", |origin| &origin.uses)
    }

    pub fn settings(&self) -> &'a Value {
        self.member.lineage.first().map_or(&Value::Null, |origin| &origin.settings)
    }

    pub fn key(&self) -> Option<&'a str> {
        self.member.lineage.first()?.key.as_deref()
    }

    /// Whether it is a built-in evaluation that had too few signals to give all its metrics.
    pub fn had_too_few(&self) -> bool {
        self.uses() != "run" && self.metrics.contains_key(metrics::TOO_FEW)
    }

    /// Reads from its folder.
    pub fn open<T>(&self, read: impl FnOnce(&Path) -> Result<T>) -> Result<T, Fault> {
        read(self.folder.clone()?).map_err(Fault::unreadable)
    }

    /// Where its data come from, if the artifact or the lineage says.
    pub fn source(&self) -> Option<Source> {
        self.meta.source.or_else(|| axes::source(self.member))
    }
}
