//! Opens HDF5 files, finds the arrays in them, and reads their numbers.

use super::label::{are_shuffled, fold, is_time, numbered};
use anyhow::{Context, Result, anyhow, bail, ensure};
use npyz::half::f16;
use rust_hdf5::{
    ByteOrder, DatatypeMessage as Type, FillValue, H5Attribute, H5File, LinkClass, ReadNumeric,
    StorageLayout,
};
pub use rust_hdf5::{H5Dataset as Dataset, H5Group as Group};
use std::path::Path;

const MAX_DEPTH: usize = 32;
const MAX_OBJECTS: usize = 1_000_000;
/// The most bytes of a chunk, or of an array that is read whole.
const MAX_BYTES: u64 = 1 << 30;

/// Reads the file as it is needed, not whole.
pub fn open(path: &Path) -> Result<H5File> {
    H5File::options().no_locking().open(path).map_err(|error| {
        match error.to_string().contains("truncated file") {
            true => anyhow!("it is cut short: {error}"),
            false => anyhow!("it is no HDF5 file, or a damaged one: {error}"),
        }
    })
}

pub struct Values {
    pub dataset: Dataset,
    /// Whether a soft link leads to it, so that it is also listed under its own name.
    pub is_linked: bool,
    /// The index, if it is a table of pandas.
    pub index: Option<Dataset>,
    pub names: Names,
}

/// The names of the columns of a table of pandas. Any other array counts as `Rising`.
#[derive(Clone, Copy)]
pub enum Names {
    /// Alike but for their numbers.
    Rising,
    Shuffled,
    /// Any others, or a `MultiIndex`.
    Mixed,
    /// One of them names times, or they cannot be read.
    MayBeTimes,
}

impl Names {
    fn of(axis: &Dataset) -> Self {
        // Names of several types are pickled, and neither reading succeeds.
        let numbers = || Some(read_all(axis).ok()?.iter().map(f64::to_string).collect());
        let names: Vec<String> = read_strings(axis).ok().or_else(numbers).unwrap_or_default();
        let is_clock = |name: &String| is_time(name) || fold(name).starts_with("time");
        let stem = names.first().and_then(|it| numbered(it));
        match stem.is_some() && names.iter().all(|it| numbered(it) == stem) {
            true if are_shuffled(names.iter()) => Self::Shuffled,
            true => Self::Rising,
            false if names.is_empty() || names.iter().any(is_clock) => Self::MayBeTimes,
            false => Self::Mixed,
        }
    }
}

/// Every array, by its path without the first slash. Of a table of pandas, only its values.
pub fn arrays(file: &H5File) -> Result<Vec<(String, Values)>> {
    let mut found = Vec::new();
    let mut groups = vec![(String::new(), file.root_group(), 0, false)];
    let (mut visited, mut links_to_files) = (0, false);
    while let Some((prefix, group, depth, in_link)) = groups.pop() {
        ensure!(depth <= MAX_DEPTH, "its groups lie more than {MAX_DEPTH} deep, or in a circle");
        if let Some(values) = of_pandas(file, &group, in_link)? {
            found.push((prefix.trim_end_matches('/').into(), values));
            continue;
        }
        for name in group.link_names().context("it is damaged")? {
            visited += 1;
            ensure!(visited <= MAX_OBJECTS, "it has more than {MAX_OBJECTS} objects");
            let (path, class) =
                (format!("{prefix}{name}"), group.link_class(&name).context("it is damaged")?);
            let is_soft = matches!(class, LinkClass::Soft { .. });
            let is_linked = in_link || is_soft;
            if !is_soft && class != LinkClass::Hard {
                links_to_files = true;
            } else if let Ok(inner) = group.group(&name) {
                // Links within links may go in a circle. MATLAB keeps cells' contents in `#refs#`.
                if !(in_link && is_soft || name == "#refs#") {
                    groups.push((format!("{path}/"), inner, depth + 1, is_linked));
                }
            } else {
                let names = Names::Rising;
                match file.dataset(&path) {
                    Ok(dataset) => {
                        found.push((path, Values { dataset, is_linked, index: None, names }))
                    }
                    Err(_) if is_soft || group.named_datatype(&name).is_ok() => {}
                    Err(error) => bail!("`{path}` is damaged, or of an unknown kind: {error}"),
                }
            }
        }
    }
    // A soft link may lead on to another file, whose content is not in the job's key.
    found.retain(|(_, values)| !(links_to_files && values.is_linked));
    Ok(found)
}

/// The array that holds the values of a data frame or a series.
fn of_pandas(file: &H5File, group: &Group, is_linked: bool) -> Result<Option<Values>> {
    if group.attr("pandas_type").is_err() {
        return Ok(None);
    }
    let member = |name: &str| file.dataset(&format!("{}/{name}", group.name()));
    let mut blocks = group.dataset_names()?;
    blocks.retain(|name| name.ends_with("values") || name == "table");
    if blocks.len() > 1 {
        bail!("it holds a table of pandas with columns of several types; save it with `to_csv`");
    }
    let Some(name) = blocks.pop() else { return Ok(None) };
    let dataset = member(&name)?;
    let index = member("axis1").or_else(|_| member("index")).ok();
    let names = match member("axis0") {
        _ if !name.starts_with("block") => Names::Rising,
        Ok(names) => Names::of(&names),
        Err(_) => Names::Mixed,
    };
    Ok(Some(Values { dataset, is_linked, index, names }))
}

/// The sample rate in hertz, if `name` is a usual name of a rate or of a time step in seconds.
pub fn rate_named(name: &str, value: impl FnOnce() -> Option<f64>) -> Option<f64> {
    let hertz = match fold(name).trim_end_matches("hz") {
        "samplerate" | "samplingrate" | "samplefrequency" | "samplingfrequency" | "rate"
        | "srate" | "sfreq" | "fs" => value()?,
        "deltat" | "dt" | "dx" | "xspacing" | "tsamp" | "sampleinterval" | "samplinginterval" => {
            value()?.recip()
        }
        _ => return None,
    };
    (hertz.is_finite() && hertz > 0.0).then_some(hertz)
}

/// The rate in the array's attributes, or else in those of the nearest group around it.
pub fn sample_rate(dataset: &Dataset) -> Option<f64> {
    let unit = time_unit(dataset)?;
    let stated = |name: &String| rate_named(name, || attribute(dataset, name));
    let own = dataset.attr_names().ok()?.iter().find_map(stated);
    own.map(|hertz| hertz / unit).or_else(|| {
        let (path, root) = (dataset.name(), dataset.file().root_group());
        path.rmatch_indices('/').find_map(|(at, _)| {
            let inner = root.group(&path[..at]).ok();
            let group = inner.as_ref().unwrap_or(&root);
            let first = |name: &str| numbers(&group.attr(name).ok()?)?.first().copied();
            group.attr_names().ok()?.iter().find_map(|name| rate_named(name, || first(name)))
        })
    })
}

/// The seconds in the unit of GWpy's `x0` and `dx`. A spectrum has none.
pub fn time_unit(dataset: &Dataset) -> Option<f64> {
    let units = [("", 1.0), ("s", 1.0), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9), ("min", 60.0)];
    let unit = text(dataset, "xunit");
    units.iter().find(|it| it.0 == unit).map(|it| it.1)
}

/// MATLAB's format 7.3 is HDF5 with each array's axes reversed.
pub fn is_matlabs(dataset: &Dataset) -> bool {
    dataset.attr("MATLAB_class").is_ok()
}

pub fn axes(dataset: &Dataset) -> Result<Vec<usize>> {
    Ok(dataset.shape()?.into_iter().map(|axis| axis as usize).collect())
}

pub fn is_text(dataset: &Dataset) -> Result<bool> {
    Ok(matches!(dataset.datatype()?, Type::FixedString { .. } | Type::VarLenString { .. }))
}

/// Whether MATLAB stores text, cells or an empty array in it, all of which it encodes as numbers.
pub fn is_matlab_object(dataset: &Dataset) -> bool {
    ["char", "cell"].contains(&&*text(dataset, "MATLAB_class"))
        || ["MATLAB_empty", "MATLAB_object_decode"].iter().any(|it| dataset.attr(it).is_ok())
}

/// Refuses all but real numbers.
pub fn check_real(dataset: &Dataset) -> Result<()> {
    ensure!(!is_text(dataset)?, "it holds text, not numbers");
    match dataset.datatype()? {
        Type::Compound { members, .. }
            if members.iter().any(|it| it.name == "i" || it.name == "imag") =>
        {
            bail!("it holds complex numbers; save a real array")
        }
        Type::Compound { .. } => {
            bail!("it holds records; save a plain array, or from pandas with format=\"fixed\"")
        }
        _ => Ok(()),
    }
}

/// Refuses data in other files, whose content is not in the job's key, and sizes that may not fit
/// in memory.
fn check_storage(dataset: &Dataset, extent: &[u64]) -> Result<()> {
    ensure!(
        dataset.storage_layout()? != StorageLayout::Virtual && dataset.external_files()?.is_empty(),
        "its numbers are kept in other files; name those, or save a copy with `array[...]`"
    );
    for axes in [extent, &dataset.chunk_dims().unwrap_or_default()] {
        let bytes = axes.iter().fold(dataset.element_size() as u64, |a, &b| a.saturating_mul(b));
        ensure!(bytes <= MAX_BYTES, "a piece of shape {axes:?} is over {} GiB", MAX_BYTES >> 30);
    }
    Ok(())
}

pub fn read_strings(dataset: &Dataset) -> Result<Vec<String>> {
    check_storage(dataset, &dataset.shape()?)?;
    Ok(dataset.read_strings_lossy()?)
}

/// All the numbers, as they are stored.
pub fn read_all(dataset: &Dataset) -> Result<Vec<f64>> {
    let shape = dataset.shape()?;
    read_stored(dataset, &vec![0; shape.len()], &shape)
}

fn read_stored(dataset: &Dataset, start: &[u64], extent: &[u64]) -> Result<Vec<f64>> {
    check_storage(dataset, extent)?;
    Ok(match dataset.datatype()? {
        Type::FloatingPoint { .. } => read_as(dataset, start, extent)?,
        Type::FixedPoint { signed: false, .. } => {
            read_as::<u64>(dataset, start, extent)?.into_iter().map(|it| it as f64).collect()
        }
        _ => read_as::<i64>(dataset, start, extent)?.into_iter().map(|it| it as f64).collect(),
    })
}

/// The library converts only within integers or within floats, and takes no slice of a scalar.
fn read_as<T: ReadNumeric>(dataset: &Dataset, start: &[u64], extent: &[u64]) -> Result<Vec<T>> {
    Ok(match extent {
        [] => dataset.read_numeric_as()?,
        _ => dataset.read_numeric_slice_as(start, extent)?,
    })
}

/// What the stored numbers mean, by the CF conventions that netCDF and xarray follow.
struct Encoding {
    /// The numbers that stand for a missing sample.
    gaps: Vec<f64>,
    scale: Option<f64>,
    offset: Option<f64>,
}

impl Encoding {
    fn of(dataset: &Dataset) -> Result<Self> {
        let stated = |name| dataset.attr(name).ok().and_then(|it| numbers(&it));
        let mut gaps = Vec::from_iter(
            ["_FillValue", "missing_value"].into_iter().filter_map(stated).flatten(),
        );
        if let FillValue::UserDefined(bytes) = dataset.fill_value()? {
            // Many writers set HDF5's own fill value to 0, which is also an ordinary sample.
            gaps.extend(decode(&dataset.datatype()?, &bytes).filter(|&it| it != 0.0));
        }
        let (scale, offset) =
            (attribute(dataset, "scale_factor"), attribute(dataset, "add_offset"));
        Ok(Self { gaps, scale, offset })
    }

    fn is_scaled(&self) -> bool {
        self.scale.or(self.offset).is_some()
    }
}

/// Samples: a fill value becomes NaN, and then `scale_factor` and `add_offset` apply.
pub fn read_samples(dataset: &Dataset, start: &[u64], extent: &[u64]) -> Result<Vec<f64>> {
    let encoding = Encoding::of(dataset)?;
    let mut values = read_stored(dataset, start, extent)?;
    for &gap in &encoding.gaps {
        // The attribute is often float64 where the array is float32.
        values.iter_mut().filter(|it| **it as f32 == gap as f32).for_each(|it| *it = f64::NAN);
    }
    if encoding.is_scaled() {
        let (scale, offset) = (encoding.scale.unwrap_or(1.0), encoding.offset.unwrap_or(0.0));
        values.iter_mut().for_each(|it| *it = *it * scale + offset);
    }
    Ok(values)
}

/// As [`read_samples`], in single precision.
pub fn read_region(dataset: &Dataset, start: &[u64], extent: &[u64]) -> Result<Vec<f32>> {
    let encoding = Encoding::of(dataset)?;
    let is_single = matches!(dataset.datatype()?, Type::FloatingPoint { size: 4, .. });
    if is_single && encoding.gaps.is_empty() && !encoding.is_scaled() {
        check_storage(dataset, extent)?;
        return read_as(dataset, start, extent);
    }
    Ok(read_samples(dataset, start, extent)?.into_iter().map(|it| it as f32).collect())
}

/// An attribute that holds one number.
pub fn attribute(dataset: &Dataset, name: &str) -> Option<f64> {
    numbers(&dataset.attr(name).ok()?)?.first().copied()
}

/// An attribute that holds text, or else the empty string.
pub fn text(dataset: &Dataset, name: &str) -> String {
    dataset.attr(name).and_then(|it| it.read_string()).unwrap_or_default()
}

/// An attribute's numbers. It may also hold one as text, such as `4096 Hz`.
fn numbers(attribute: &H5Attribute) -> Option<Vec<f64>> {
    let datatype = attribute.datatype().ok()?;
    let (Type::FixedPoint { size, .. } | Type::FloatingPoint { size, .. }) = datatype else {
        let text = attribute.read_string().ok()?;
        return Some(vec![text.trim_end_matches("Hz").trim().parse().ok()?]);
    };
    let bytes = attribute.read_raw().ok()?;
    bytes.chunks(size.max(1) as usize).map(|it| decode(&datatype, it)).collect()
}

/// One number from its bytes, which is how the library gives a fill value.
fn decode(datatype: &Type, bytes: &[u8]) -> Option<f64> {
    let (Type::FixedPoint { byte_order, .. } | Type::FloatingPoint { byte_order, .. }) = datatype
    else {
        return None;
    };
    let mut bytes = bytes.to_vec();
    if *byte_order == ByteOrder::LittleEndian {
        bytes.reverse();
    }
    let is_negative =
        matches!(datatype, Type::FixedPoint { signed: true, .. }) && *bytes.first()? > 127;
    let bits = bytes.iter().fold(-i128::from(is_negative), |bits, &it| bits << 8 | i128::from(it));
    match (datatype, bytes.len()) {
        (Type::FixedPoint { .. }, _) => Some(bits as f64),
        (_, 2) => Some(f16::from_bits(bits as u16).into()),
        (_, 4) => Some(f32::from_bits(bits as u32).into()),
        (_, 8) => Some(f64::from_bits(bits as u64)),
        _ => None,
    }
}
