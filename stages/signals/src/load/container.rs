//! Files that hold arrays: `.npy`, `.npz` and HDF5.

use super::{
    Load,
    array::{read_hdf5, read_npy},
    collect::Collector,
    labels::{self, Labels, one_hot},
};
use crate::{
    input::{hdf5, label::fold, paths::UserFile, some_of},
    samples::MAX_COUNT,
};
use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, NpyFile, NpyHeader, TypeChar};
use pipe_format_signals::npy::{self, Array};
use std::{
    fs::File,
    io::{BufReader, Read},
    path::PathBuf,
};
use zip::ZipArchive;

/// The arrays of one file.
pub struct Container {
    /// In order, each with its axes and its place in the `store`. A lone array has no name.
    members: Vec<(String, Vec<usize>, usize)>,
    store: Store,
}

enum Store {
    Npy(PathBuf),
    Npz(ZipArchive<BufReader<File>>),
    Hdf5(Vec<hdf5::Values>),
}

impl Container {
    /// Goes by the content, but a file that is named as one of these formats is no text.
    pub fn open(file: &UserFile) -> Result<Option<Self>> {
        let mut start = Vec::new();
        File::open(&file.path)?.take(8).read_to_end(&mut start)?;
        ensure!(!start.is_empty(), "the file is empty");
        let extension = file.extension();
        let mut members = Vec::new();
        let store = if start.starts_with(b"PK\x03\x04") && extension != "xlsx" {
            let archive = ZipArchive::new(BufReader::new(File::open(&file.path)?));
            let mut archive = archive.context("the archive is cut short or damaged")?;
            for index in 0..archive.len() {
                let mut member = archive.by_index(index)?;
                let Some(name) = member.name()?.strip_suffix(".npy").map(String::from) else {
                    continue;
                };
                let header = NpyHeader::from_reader(&mut member);
                let header =
                    header.with_context(|| format!("the header of `{name}` is damaged"))?;
                members.push((name, header.shape().iter().map(|&it| it as usize).collect(), index));
            }
            Store::Npz(archive)
        } else if start.starts_with(npy::MAGIC) || ["npy", "npz"].contains(&&*extension) {
            members.push((String::new(), Vec::new(), 0));
            Store::Npy(file.path.clone())
        } else if ["h5", "hdf5", "hdf"].contains(&&*extension) || hdf5_pure::is_hdf5(&file.path)? {
            let mut datasets = Vec::new();
            for (name, values) in hdf5::arrays(&hdf5::open(&file.path)?)? {
                members.push((name, hdf5::axes(&values.dataset)?, datasets.len()));
                datasets.push(values);
            }
            Store::Hdf5(datasets)
        } else {
            return Ok(None);
        };
        ensure!(!members.is_empty(), "it holds no array");
        members.sort_by(|a, b| natord::compare(&a.0, &b.0));
        Ok(Some(Self { members, store }))
    }

    fn listing(&self) -> String {
        some_of(self.members.iter().map(|(name, axes, _)| format!("`{name}` {axes:?}")))
    }

    fn named(&self, names: &[&str]) -> Option<usize> {
        let is = |name: &str, wanted: &str| fold(name) == fold(wanted.trim_start_matches('/'));
        names.iter().find_map(|wanted| self.members.iter().position(|it| is(&it.0, wanted)))
    }

    /// The arrays that `array` names or, without it, the only one that can hold the signals.
    fn choose(&self, load: &Load) -> Result<Vec<usize>> {
        let all = 0..self.members.len();
        let name = |at: usize| self.members[at].0.as_str();
        let Some(wanted) = &load.array else {
            let column = load.label_column.as_deref();
            let classes = self.named(column.as_ref().map_or(labels::NAMES, std::slice::from_ref));
            let rank = |at: usize| self.members[at].1.len().min(2);
            let others =
                all.clone().filter(|&at| all.len() == 1 || Some(at) != classes || rank(at) < 2);
            let highest = others.clone().map(rank).max();
            let chosen: Vec<usize> = others.filter(|&at| Some(rank(at)) == highest).collect();
            let outranked = classes.is_some_and(|at| Some(rank(at)) > highest);
            ensure!(chosen.len() == 1 && !outranked, "set `array` to one of: {}", self.listing());
            return Ok(chosen);
        };
        if matches!(self.store, Store::Npy(_)) {
            bail!("`array` is `{wanted}`, but a .npy file holds one array, without a name");
        }
        let wanted = wanted.trim_matches('/');
        if let Some(exact) = all.clone().find(|&at| name(at) == wanted) {
            return Ok(vec![exact]);
        }
        let (group, pattern) = (format!("{wanted}/"), glob::Pattern::new(wanted).ok());
        let fits = |&at: &usize| {
            name(at).starts_with(&group) || pattern.as_ref().is_some_and(|it| it.matches(name(at)))
        };
        let chosen: Vec<usize> = all.filter(fits).collect();
        ensure!(!chosen.is_empty(), "it has no array `{wanted}`; there are: {}", self.listing());
        Ok(chosen)
    }

    pub fn read(mut self, load: &Load, collector: &mut Collector) -> Result<()> {
        let chosen = self.choose(load)?;
        let mut own = None;
        if collector.needs_labels() && chosen.len() == 1 && self.members.len() > 1 {
            let signals = self.members[chosen[0]].0.clone();
            own = Some(Labels::of_classes(self.classes(load.label_column.as_deref(), &signals)?));
        }
        for at in chosen {
            let (name, _, place) = &self.members[at];
            let read = match &mut self.store {
                Store::Hdf5(datasets) => read_hdf5(&datasets[*place], load, own.take(), collector),
                store => {
                    store.array(*place).and_then(|it| read_npy(it, load, own.take(), collector))
                }
            };
            if name.is_empty() { read? } else { read.with_context(|| format!("in `{name}`"))? }
        }
        Ok(())
    }

    /// The class of each signal: a name, a number, or the place of the 1 in a one-hot row. Without
    /// a `name`, they are in the only array beside `signals` that is called as labels are.
    pub fn classes(&mut self, name: Option<&str>, signals: &str) -> Result<Vec<String>> {
        let group = &signals[..signals.rfind('/').map_or(0, |at| at + 1)];
        let may_be = |&at: &usize| {
            let leaf = self.members[at].0.strip_prefix(group).filter(|leaf| !leaf.contains('/'));
            let mut words = leaf.unwrap_or("").split('_');
            self.members[at].0 != signals && words.any(|word| labels::NAMES.contains(&&*fold(word)))
        };
        let found = match (name, &Vec::from_iter((0..self.members.len()).filter(may_be))[..]) {
            (Some(name), _) => self.named(&[name]),
            (None, &[only]) => Some(only),
            (None, _) => None,
        };
        let found = found.or((self.members.len() == 1 && name.is_none()).then_some(0));
        let found =
            found.with_context(|| format!("set `label_column` to one of: {}", self.listing()))?;
        let (_, axes, place) = &self.members[found];
        let size = axes.iter().fold(1usize, |size, &axis| size.saturating_mul(axis));
        ensure!(size <= 32 * MAX_COUNT, "an array of shape {axes:?} is too large for labels");
        let (axes, values) = match &mut self.store {
            Store::Hdf5(datasets) if hdf5::is_text(&datasets[*place].dataset)? => {
                return Ok(datasets[*place].dataset.read_string()?);
            }
            Store::Hdf5(datasets) => (axes.clone(), datasets[*place].dataset.read_f32()?),
            store => {
                if let Some(names) = store.strings(*place)? {
                    return Ok(names);
                }
                let array = store.array(*place)?;
                let rows = Vec::from_iter(0..array.count);
                (array.axes.clone(), array.read_rows(&rows)?.values)
            }
        };
        match axes[..] {
            [_] | [_, 1] => Ok(values.iter().map(f32::to_string).collect()),
            [_, classes @ (2..)] => (values.chunks(classes).enumerate())
                .map(|(row, it)| {
                    one_hot(it)
                        .map(|at| at.to_string())
                        .with_context(|| format!("row {row} is not one-hot"))
                })
                .collect(),
            _ => {
                bail!("its shape is {axes:?}; expected a label, or a one-hot row, for each signal")
            }
        }
    }
}

impl Store {
    fn array(&mut self, place: usize) -> Result<Array<'_>> {
        match self {
            Self::Npy(path) => Array::open(path),
            Self::Npz(archive) => {
                let member = archive.by_index(place)?;
                let length = member.size();
                Array::from_stream(member, length)
            }
            Self::Hdf5(_) => unreachable!("HDF5 has its own readers"),
        }
    }

    /// The entries of one of NumPy's arrays, if they are text.
    fn strings(&mut self, place: usize) -> Result<Option<Vec<String>>> {
        let stream: Box<dyn Read> = match self {
            Self::Npy(path) => Box::new(BufReader::new(File::open(path)?)),
            Self::Npz(archive) => Box::new(archive.by_index(place)?),
            Self::Hdf5(_) => unreachable!("HDF5 has its own readers"),
        };
        let Ok(file) = NpyFile::new(stream) else { return Ok(None) };
        let is_text = |kind| [TypeChar::UnicodeStr, TypeChar::ByteStr].contains(&kind);
        match file.dtype() {
            _ if file.uses_pickled_array() => {
                bail!("it holds pickled objects; save the labels with `.astype(str)`")
            }
            DType::Plain(dtype) if is_text(dtype.type_char()) && dtype.size_field() <= 4096 => {
                let names = file.data::<String>()?.collect::<Result<_, _>>();
                names.map(Some).context("it is cut short or damaged")
            }
            _ => Ok(None),
        }
    }
}
