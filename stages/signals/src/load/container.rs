//! Files that hold arrays: `.npy`, `.npz` and HDF5.

use super::{
    Load,
    array::{read_hdf5, read_npy},
    collect::Collector,
    labels::{self, Labels, one_hot},
    times::Rate,
};
use crate::{
    input::{hdf5, label::fold, paths::UserFile, some_of},
    samples::MAX_COUNT,
};
use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, NpyFile, TypeChar};
use pipe_format_signals::npy::{self, Array};
use std::{
    fs::File,
    io::{BufReader, Read},
    path::PathBuf,
};
use zip::ZipArchive;

/// It stands at the start of a file, or after a header of 512 bytes such as MATLAB's.
const HDF5_MAGIC: &[u8] = b"\x89HDF";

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
        File::open(&file.path)?.take(516).read_to_end(&mut start)?;
        ensure!(!start.is_empty(), "the file is empty");
        let extension = file.extension();
        let is_hdf5 = start.chunks(512).any(|it| it.starts_with(HDF5_MAGIC));
        let mut members = Vec::new();
        let store = if start.starts_with(b"PK\x03\x04") && extension != "xlsx" {
            let archive = ZipArchive::new(BufReader::new(File::open(&file.path)?));
            let mut archive = archive.context("the archive is cut short or damaged")?;
            for index in 0..archive.len() {
                let mut member = archive.by_index(index)?;
                let Some(name) = member.name()?.strip_suffix(".npy").map(String::from) else {
                    continue;
                };
                let header = npy::read_header(&mut member);
                let header =
                    header.with_context(|| format!("the header of `{name}` is damaged"))?;
                members.push((name, header.shape().iter().map(|&it| it as usize).collect(), index));
            }
            Store::Npz(archive)
        } else if start.starts_with(npy::MAGIC) || ["npy", "npz"].contains(&&*extension) {
            members.push((String::new(), Vec::new(), 0));
            Store::Npy(file.path.clone())
        } else if is_hdf5 || ["h5", "hdf5", "hdf"].contains(&&*extension) {
            let mut datasets = Vec::new();
            for (name, values) in hdf5::arrays(&hdf5::open(&file.path)?)? {
                if !hdf5::is_matlab_object(&values.dataset) {
                    members.push((name, hdf5::axes(&values.dataset)?, datasets.len()));
                    datasets.push(values);
                }
            }
            Store::Hdf5(datasets)
        } else if extension == "mat" {
            bail!(
                "only MATLAB's format 7.3 is read; save it in MATLAB with `save(file, '-v7.3')`, \
                 or in Python with `np.save(new_file, scipy.io.loadmat(file)[name])`"
            );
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
            let column = load.label_name();
            let classes = self.named(column.as_ref().map_or(labels::NAMES, std::slice::from_ref));
            let rank = |at: usize| self.members[at].1.iter().filter(|&&it| it > 1).count().min(2);
            let is_linked = |at: usize| matches!(&self.store, Store::Hdf5(all) if all[self.members[at].2].is_linked);
            let all = Vec::from_iter(all.filter(|&at| !is_linked(at)));
            let others = all.iter().copied();
            let others = others.filter(|&at| all.len() == 1 || Some(at) != classes || rank(at) < 2);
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
        self.check_rates(&chosen, collector)?;
        let mut own = None;
        if load.labels.is_none() && chosen.len() == 1 && self.members.len() > 1 {
            let signals = self.members[chosen[0]].0.clone();
            let classes = self.classes(load.label_name(), &signals).map(Labels::of_classes);
            own = if load.needs_classes() { Some(classes?) } else { classes.ok() };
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

    /// Checks each single number such as `sample_rate` or `fs` that is saved beside the signals.
    fn check_rates(&mut self, chosen: &[usize], collector: &mut Collector) -> Result<()> {
        for (name, axes, place) in &self.members {
            let (group, leaf) = name.split_at(name.rfind('/').map_or(0, |at| at + 1));
            let value = || {
                let is_beside = chosen.iter().any(|&at| self.members[at].0.starts_with(group));
                let is_single = axes.iter().all(|&it| it == 1);
                (is_beside && is_single).then(|| self.store.single_number(*place))?
            };
            if let Some(hertz) = hdf5::rate_named(leaf, value) {
                collector.check_rate(Rate::exact(hertz)).with_context(|| format!("by `{name}`"))?;
            }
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
        let mut candidates = Vec::from_iter((0..self.members.len()).filter(may_be));
        // An array such as `class_names` has another length than the signals.
        if let (2.., Some(it)) = (candidates.len(), self.members.iter().find(|it| it.0 == signals))
        {
            candidates.retain(|&at| self.members[at].1.first().is_some_and(|n| it.1.contains(n)));
        }
        let found = match (name, &candidates[..]) {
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
        if let Some(names) = self.store.strings(*place)? {
            return Ok(names);
        }
        let (axes, values) = self.store.numbers(*place)?;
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

    fn single_number(&mut self, place: usize) -> Option<f64> {
        fn read<T: npyz::Deserialize>(store: &mut Store, place: usize) -> Option<T> {
            let Store::Npz(archive) = store else { return None };
            NpyFile::new(archive.by_index(place).ok()?).ok()?.data().ok()?.next()?.ok()
        }
        if let Self::Hdf5(datasets) = self {
            return hdf5::read_all(&datasets[place].dataset).ok()?.pop();
        }
        read::<f64>(self, place)
            .or(read::<f32>(self, place).map(f64::from))
            .or(read::<i32>(self, place).map(f64::from))
            .or(read::<i64>(self, place).map(|it| it as f64))
    }

    /// The axes and the values of a whole array.
    fn numbers(&mut self, place: usize) -> Result<(Vec<usize>, Vec<f32>)> {
        if let Self::Hdf5(datasets) = self {
            let dataset = &datasets[place].dataset;
            let mut axes = hdf5::axes(dataset)?;
            if hdf5::is_matlabs(dataset) {
                // MATLAB has no vectors, only matrices of one row or column.
                axes.retain(|&it| it != 1);
            }
            return Ok((axes, hdf5::read_all(dataset)?.into_iter().map(|it| it as f32).collect()));
        }
        let array = self.array(place)?;
        let rows = Vec::from_iter(0..array.count);
        Ok((array.axes.clone(), array.read_rows(&rows)?.values))
    }

    /// The entries of an array, if they are text.
    fn strings(&mut self, place: usize) -> Result<Option<Vec<String>>> {
        let mut stream: Box<dyn Read> = match self {
            Self::Npy(path) => Box::new(BufReader::new(File::open(path)?)),
            Self::Npz(archive) => Box::new(archive.by_index(place)?),
            Self::Hdf5(datasets) => {
                let dataset = &datasets[place].dataset;
                return hdf5::is_text(dataset)?.then(|| hdf5::read_strings(dataset)).transpose();
            }
        };
        let Ok(header) = npy::read_header(&mut stream) else { return Ok(None) };
        let file = NpyFile::with_header(header, stream);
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
