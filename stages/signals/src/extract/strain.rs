//! One file of strain as GWOSC, GWpy or PyCBC write it, and GWOSC's quality flags.

use super::Skip;
use crate::input::{
    hdf5::{self, Dataset},
    some_of,
};
use anyhow::{Context, Result, bail, ensure};
use rust_hdf5::H5File;
use std::{ops::Range, path::Path};

/// A mask, the array that names its bits, and the bits that must be set, at their usual places.
struct Flags {
    mask: &'static str,
    names: &'static str,
    bits: &'static [&'static str],
}

const DATA: Flags =
    Flags { mask: "quality/simple/DQmask", names: "quality/simple/DQShortnames", bits: &["DATA"] };
/// Continuous-wave and stochastic injections last for months, and look like no glitch.
const NO_TRANSIENT: Flags = Flags {
    mask: "quality/injections/Injmask",
    names: "quality/injections/InjShortnames",
    bits: &["NO_CBC_HW_INJ", "NO_BURST_HW_INJ", "NO_DETCHAR_HW_INJ"],
};
const MAX_SECONDS: f64 = 1e7;

pub struct Strain {
    /// Such as `H1`.
    pub detector: String,
    pub rate: f64,
    /// The GPS time of the first sample.
    start: f64,
    length: usize,
    samples: Dataset,
    /// For each second.
    has_data: Vec<bool>,
    is_clean: Vec<bool>,
}

impl Strain {
    /// Reads all but the samples.
    pub fn open(path: &Path) -> Result<Self> {
        let file = hdf5::open(path)?;
        let samples = find_strain(&file)?;
        let name = samples.name().trim_start_matches('/');
        hdf5::check_real(&samples)?;
        let &[length] = &hdf5::axes(&samples)?[..] else { bail!("`{name}` is no series") };
        let start = start_time(&samples).with_context(|| format!("`{name}` has no start time"))?;
        let rate = hdf5::sample_rate(&samples);
        let rate =
            rate.with_context(|| format!("`{name}` has no `Xspacing`, `dx` or `delta_t`"))?;
        let seconds = length as f64 / rate;
        ensure!(
            seconds <= MAX_SECONDS,
            "it has {length} samples at {rate} Hz: over {MAX_SECONDS} s"
        );
        if let Some(claimed) = hdf5::attribute(&samples, "Npoints") {
            ensure!(
                claimed == length as f64,
                "its header claims {claimed} samples, and it has {length}"
            );
        }
        let detector = match file.dataset("meta/Detector") {
            Ok(detector) => hdf5::read_strings(&detector)?.concat().trim().to_uppercase(),
            Err(_) => {
                let file_name = path.file_name().unwrap_or_default().to_string_lossy();
                let names = [&hdf5::text(&samples, "channel"), name, &file_name];
                let unknown = "it names no detector; put one such as `H1` in the file's name";
                names.into_iter().find_map(detector_in).context(unknown)?
            }
        };
        let seconds = seconds.ceil() as usize;
        let (has_data, is_clean) = (DATA.read(&file, seconds)?, NO_TRANSIENT.read(&file, seconds)?);
        Ok(Self { detector, rate, start, length, samples, has_data, is_clean })
    }

    /// In GPS seconds.
    pub fn times(&self) -> Range<f64> {
        self.start..self.start + self.length as f64 / self.rate
    }

    /// The samples that a window of `length` needs, with `reach` more on each side; and around
    /// them `segment` samples, or as many as have data.
    pub fn place(
        &self,
        time: f64,
        length: usize,
        reach: usize,
        segment: usize,
    ) -> Result<(Range<usize>, Range<usize>), Skip> {
        let middle = ((time - self.start) * self.rate).round() as usize;
        let first = middle.checked_sub(length / 2 + reach).ok_or(Skip::Edge)?;
        let needed = first..first + length + 2 * reach;
        if needed.end > self.length {
            return Err(Skip::Edge);
        }
        let second =
            |sample: usize| ((sample as f64 / self.rate) as usize).min(self.has_data.len() - 1);
        let (from, to) = (second(needed.start), second(needed.end - 1));
        if self.has_data[from..=to].contains(&false) {
            return Err(Skip::NoData);
        }
        if self.is_clean[second(first + reach)..=second(first + reach + length - 1)]
            .contains(&false)
        {
            return Err(Skip::Injection);
        }
        let sample = |second: usize| ((second as f64 * self.rate).ceil() as usize).min(self.length);
        let lacks = |has: &bool| !has;
        let low = sample(self.has_data[..from].iter().rposition(lacks).map_or(0, |at| at + 1));
        let high =
            self.has_data[to..].iter().position(lacks).map_or(self.length, |at| sample(to + at));
        let span = segment.max(needed.len()).min(high - low);
        let start = first.saturating_sub((span - needed.len()) / 2).clamp(low, high - span);
        Ok((needed, start..start + span))
    }

    pub fn read(&self, samples: Range<usize>) -> Result<Vec<f64>> {
        let read =
            hdf5::read_samples(&self.samples, &[samples.start as u64], &[samples.len() as u64]);
        read.with_context(|| format!("cannot read samples {} to {}", samples.start, samples.end))
    }
}

/// The only array that has a start time, or of several the one with `strain` in its name.
fn find_strain(file: &H5File) -> Result<Dataset> {
    let mut all = hdf5::arrays(file)?;
    all.retain(|(_, it)| !it.is_linked && start_time(&it.dataset).is_some());
    let is_strain = |name: &str| name.to_lowercase().contains("strain");
    if all.iter().any(|it| is_strain(&it.0)) {
        all.retain(|it| is_strain(&it.0));
    }
    let names = some_of(all.iter().map(|it| format!("`{}`", it.0)));
    ensure!(all.len() < 2, "it has several series, {names}; save each in a file of its own");
    let none = "it has no `strain/Strain` with a start time, as GWOSC's files do, nor a time series of GWpy or PyCBC";
    Ok(all.pop().context(none)?.1.dataset)
}

/// In GPS seconds, under the name that GWOSC, GWpy or PyCBC gives it.
fn start_time(series: &Dataset) -> Option<f64> {
    let start = ["Xstart", "x0", "start_time"].iter().find_map(|it| hdf5::attribute(series, it))?;
    Some(start * hdf5::time_unit(series)?).filter(|it| it.is_finite())
}

/// The detector in a name such as `H1:GDS-CALIB_STRAIN` or `L-L1_GWOSC.hdf5`, if there is just one.
fn detector_in(name: &str) -> Option<String> {
    let name = name.to_uppercase();
    let words = Vec::from_iter(name.split(|it: char| !it.is_ascii_alphanumeric()));
    let mut named =
        ["H1", "H2", "L1", "V1", "K1", "G1"].into_iter().filter(|it| words.contains(it));
    named.next().filter(|_| named.next().is_none()).map(String::from)
}

impl Flags {
    /// Whether each second has all the bits. A file without the mask passes throughout.
    fn read(&self, file: &H5File, seconds: usize) -> Result<Vec<bool>> {
        let Ok(mask) = file.dataset(self.mask) else { return Ok(vec![true; seconds]) };
        let axes = hdf5::axes(&mask)?;
        ensure!(axes == [seconds], "`{}` has shape {axes:?}, for {seconds} seconds", self.mask);
        let names = match file.dataset(self.names) {
            Ok(names) => hdf5::read_strings(&names)?,
            Err(_) => self.bits.iter().map(|&name| name.into()).collect(),
        };
        let places = (0..32).zip(names).filter(|(_, name)| self.bits.contains(&name.trim()));
        let wanted = places.fold(0u32, |bits, (place, _)| bits | 1 << place);
        Ok(hdf5::read_all(&mask)?.into_iter().map(|bits| bits as u32 & wanted == wanted).collect())
    }
}
