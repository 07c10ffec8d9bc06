//! One gathered job, and what its folder holds.

use super::{
    Axes, Labels,
    files::{Files, Sorter},
    only, steadiness,
};
use crate::told::{Curve, Meaning, Meanings, Report, Role, look_up};
use anyhow::Result;
use pipe_api::{Member, Origin, metrics::Metrics};
use pipe_format_signals::{Meta, Source, npy::Array};
use pipe_measures::{log::Log, metrics};
use serde_json::Value;
use std::path::Path;

/// Why there is no result.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault<'a> {
    /// `failed`, `unreadable`, or a cause that the stage or the settings name.
    pub status: &'a str,
    pub message: String,
}

impl<'a> Fault<'a> {
    fn of_job(member: &'a Member, message: &str, report: &'a Report) -> Self {
        let status = match member.cause.as_deref().map(|cause| (cause, cause.parse::<i32>())) {
            Some((_, Ok(exit))) => {
                report.failures.iter().find(|it| *it.1 == exit).map(|it| &**it.0)
            }
            other => other.map(|it| it.0),
        };
        Self { status: status.unwrap_or("failed"), message: message.into() }
    }

    fn unreadable(error: anyhow::Error) -> Self {
        Self { status: "unreadable", message: format!("{error:#}") }
    }
}

pub struct Entry<'a> {
    pub input: &'a str,
    pub member: &'a Member,
    pub meaning: &'a Meaning,
    /// The labels that tell its group: not those averaged, nor those that it does not depend on.
    pub group: Labels,
    /// The labels of the axes that are averaged.
    pub repeat: Labels,
    /// Equal for entries that share their work and all that is upstream. Their own keys are also
    /// equal where different trials happen to write the same bytes.
    pub work: String,
    pub folder: Result<&'a Path, Fault<'a>>,
    /// Those that it holds or, had it not failed, would hold.
    pub files: Files,
    /// Its own, and the steadiness of its curves.
    pub metrics: Metrics,
    /// The names of the values in its metrics that are no numbers.
    pub other_values: Vec<String>,
    pub meta: Meta,
    /// Whether its signals are generated mixtures of classes, which no real signal is like.
    pub is_hybrid: bool,
    /// Where its data come from, if the artifact or the lineage says.
    pub source: Option<Source>,
}

impl<'a> Entry<'a> {
    pub fn read(
        input: &'a str,
        member: &'a Member,
        axes: &Axes,
        meanings: &'a Meanings,
        sorter: &Sorter<'a>,
    ) -> Self {
        let repeat = only(&member.axes, |axis| axes.over.iter().any(|it| it == axis));
        let keys = member.lineage.iter().filter_map(|origin| origin.key.as_deref());
        let work = match member.lineage.first().and_then(|origin| origin.key.as_ref()) {
            Some(_) => keys.collect(),
            // A skipped job has no key. It is the same job as another below the same failure.
            None if keys.clone().count() > 0 => {
                let steps = member.lineage.iter().map(|it| (&it.uses, &it.settings, &it.key));
                format!("{repeat:?} {:?}", Vec::from_iter(steps))
            }
            None => format!("{input} {:?}", member.axes),
        };
        let meaning = member.lineage.first().map_or(&meanings.command, |it| meanings.get(it));
        let is_command = member.lineage.first().is_none_or(Origin::is_command);
        let files = match &member.folder {
            Ok(folder) => sorter.sort(folder, meaning, is_command),
            Err(_) if is_command => Files::default(),
            Err(_) => {
                let read = meaning.files.iter().map(|(name, role)| (*role, name.clone()));
                Files { read: read.collect(), ..Files::default() }
            }
        };
        let is_grouping =
            |axis: &str| axes.is_problem(axis) || axes.is_model(axis) || axes.is_swept(axis);
        let mut entry = Self {
            input,
            member,
            meaning,
            group: only(&member.axes, is_grouping),
            repeat,
            work,
            folder: member.folder.as_deref().map_err(|it| Fault::of_job(member, it, sorter.report)),
            files,
            metrics: Metrics::new(),
            other_values: Vec::new(),
            meta: Meta::default(),
            is_hybrid: false,
            source: None,
        };
        if let Ok(folder) = entry.folder
            && let Err(error) = entry.read_small_files(folder, sorter.report)
        {
            entry.folder = Err(Fault::unreadable(error));
        }
        entry.source = entry.meta.source.or_else(|| meanings.source(&member.lineage));
        entry
    }

    fn read_small_files(&mut self, folder: &Path, report: &Report) -> Result<()> {
        let paths = Vec::from_iter(self.paths(Role::Metrics).map(String::from));
        for path in &paths {
            let measured = metrics::read_file(&folder.join(path))?;
            let name = |name| match paths.len() > 1 && path != pipe_api::metrics::METRICS {
                true => format!("{}.{name}", path.trim_end_matches(".json")),
                false => name,
            };
            self.metrics.extend(measured.numbers.into_iter().map(|it| (name(it.0), it.1)));
            self.other_values.extend(measured.others.into_iter().map(name));
        }
        // If a log cannot be read, the job's other metrics still stand, and the figure tells of it.
        let wanted = report.curves.0.iter().chain(&self.meaning.curves.0).any(|it| it.1.steadiness);
        for (column, points) in
            wanted.then(|| self.log().ok()).flatten().iter().flat_map(|it| &it.curves)
        {
            let is_wanted = self.curve(column, report).is_some_and(|it| it.1.steadiness);
            let values = is_wanted.then(|| steadiness::measure(points)).flatten();
            let names = steadiness::ENDINGS.map(|ending| format!("{column}{ending}"));
            self.metrics.extend(names.into_iter().zip(values.into_iter().flatten()));
        }
        if self.holds(Role::Signals) {
            self.meta = Meta::read(folder)?;
        }
        Ok(())
    }

    /// What is said of a column of its log, and its place among those named.
    pub fn curve(&self, column: &str, report: &Report) -> Option<(usize, Curve)> {
        match (look_up(&report.curves, column), look_up(&self.meaning.curves, column)) {
            (Some((place, told)), Some((_, own))) => Some((
                place,
                Curve {
                    label: told.label.or(own.label),
                    steadiness: told.steadiness || own.steadiness,
                    settles: told.settles || own.settles,
                    apart: told.apart.or(own.apart),
                },
            )),
            (told, own) => told.or(own),
        }
    }

    /// All its logs as one. A column whose name is taken gets its file's in front.
    pub fn log(&self) -> Result<Log, Fault<'a>> {
        let (folder, mut all) = (self.folder.clone()?, Log::default());
        for path in self.paths(Role::Curves) {
            let log = Log::read(&folder.join(path)).map_err(Fault::unreadable)?;
            if all.curves.is_empty() {
                all.time.clone_from(&log.time);
            } else if all.time != log.time {
                all.others.push(format!("all of {path}, which counts time in another way"));
                continue;
            }
            all.others.extend(log.others);
            for (name, points) in log.curves {
                let is_taken = all.curves.contains_key(&name);
                all.curves.insert(if is_taken { format!("{path}: {name}") } else { name }, points);
            }
        }
        Ok(all)
    }

    fn paths(&self, role: Role) -> impl Iterator<Item = &str> {
        self.files.read.iter().filter(move |it| it.0 == role).map(|it| it.1.as_str())
    }

    pub fn holds(&self, role: Role) -> bool {
        self.paths(role).next().is_some()
    }

    pub fn holds_images(&self) -> bool {
        self.open(Role::Signals, Array::open).is_ok_and(|array| array.shape.len() == 2)
    }

    /// Reads its first file of a role.
    pub fn open<T>(
        &self,
        role: Role,
        read: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T, Fault<'a>> {
        let lacking = || Fault { status: "not given", message: "the job has no such file".into() };
        let folder = self.folder.clone()?;
        read(&folder.join(self.paths(role).next().ok_or_else(lacking)?)).map_err(Fault::unreadable)
    }

    pub fn origin(&self) -> Option<&'a Origin> {
        self.member.lineage.first()
    }

    pub fn settings(&self) -> &'a Value {
        self.origin().map_or(&Value::Null, |origin| &origin.settings)
    }

    pub fn key(&self) -> Option<&'a str> {
        self.origin()?.key.as_deref()
    }

    /// The keys of the jobs that it was made from, nearest first.
    pub fn upstream(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.member.lineage.iter().skip(1).filter_map(|it| it.key.as_deref())
    }

    /// Why it has finished without all its metrics, if it says.
    pub fn lacking(&self) -> Option<&'a str> {
        self.meaning.lacking.iter().find(|it| self.metrics.contains_key(it.0)).map(|it| &**it.1)
    }

    /// Whether it gives another stage's metrics for a perfect model.
    pub fn is_floor(&self) -> bool {
        self.meaning
            .floor
            .as_ref()
            .zip(self.origin())
            .is_some_and(|(floor, it)| floor.stage == it.uses)
    }
}
