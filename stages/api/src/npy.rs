//! Signals in NumPy's `.npy` format.

use crate::signals::Signals;
use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, NpyFile, Order, TypeChar, WriterBuilder};
use std::{
    fs::File,
    io::{BufReader, BufWriter, Seek, Write},
    path::Path,
};

/// An array of real numbers whose header has been read and found to fit its file.
pub struct Array {
    pub count: usize,
    /// Of one signal.
    pub shape: Vec<usize>,
    kind: (TypeChar, u64),
    file: NpyFile<BufReader<File>>,
}

impl Array {
    /// The first axis counts signals, unless it is the only one. A trailing axis of 1 is dropped.
    /// Errors do not name the file.
    pub fn open(path: &Path) -> Result<Self> {
        let mut reader = BufReader::new(File::open(path)?);
        let header = npyz::NpyHeader::from_reader(&mut reader).context("not a .npy file")?;
        ensure!(!header.uses_pickled_array(), "it holds pickled objects; save an array of numbers");
        let DType::Plain(dtype) = header.dtype() else {
            bail!("it holds records; save a plain array of numbers");
        };
        let kind = (dtype.type_char(), dtype.size_field());
        ensure!(kind.0 != TypeChar::Complex, "it holds complex numbers; save a real array");

        let axes: Vec<usize> = header.shape().iter().map(|&axis| axis as usize).collect();
        let (count, shape) = match *axes.as_slice() {
            [length] | [length, 1] => (1, vec![length]),
            [count, length] | [count, length, 1] => (count, vec![length]),
            [count, height, width] | [count, height, width, 1] => (count, vec![height, width]),
            _ => bail!(
                "its shape is {axes:?}; expected signals × length, or images × height × width"
            ),
        };
        ensure!(!axes.contains(&0), "it is empty: its shape is {axes:?}");

        let held = reader.get_ref().metadata()?.len().saturating_sub(reader.stream_position()?);
        let row_bytes =
            shape.iter().fold(kind.1.max(1), |bytes, &axis| bytes.saturating_mul(axis as u64));
        let rows = held / row_bytes;
        ensure!(
            rows >= count as u64,
            "it is cut short in row {rows}, of the {count} in its header"
        );
        Ok(Self { count, shape, kind, file: NpyFile::with_header(header, reader) })
    }

    /// Reads every row as f32. A value that is not finite is an error that names its row.
    pub fn read(self) -> Result<Signals> {
        fn all<T: npyz::Deserialize>(
            file: NpyFile<BufReader<File>>,
            to: fn(T) -> f32,
        ) -> Result<Vec<f32>> {
            let mut values = Vec::with_capacity(file.len() as usize);
            for value in file.data::<T>()? {
                values.push(to(value?));
            }
            Ok(values)
        }
        let (order, axes) = (self.file.order(), self.file.shape().to_vec());
        let mut values = match self.kind {
            (TypeChar::Float, 4) => all::<f32>(self.file, |value| value),
            (TypeChar::Float, 8) => all::<f64>(self.file, |value| value as f32),
            (TypeChar::Int, 1) => all::<i8>(self.file, f32::from),
            (TypeChar::Int, 2) => all::<i16>(self.file, f32::from),
            (TypeChar::Int, 4) => all::<i32>(self.file, |value| value as f32),
            (TypeChar::Int, 8) => all::<i64>(self.file, |value| value as f32),
            (TypeChar::Uint, 1) => all::<u8>(self.file, f32::from),
            (TypeChar::Uint, 2) => all::<u16>(self.file, f32::from),
            (kind, size) => {
                bail!("its type is {}{size}; save it as float32 or float64", kind.to_str())
            }
        }?;
        if order == Order::Fortran {
            values = row_major(&values, &axes);
        }
        let signals = Signals { shape: self.shape, values };
        if let Some(at) = signals.values.iter().position(|value| !value.is_finite()) {
            let (row, column) = (at / signals.size(), at % signals.size());
            bail!("row {row} holds {} at sample {column}", signals.values[at]);
        }
        Ok(signals)
    }
}

fn row_major(column_major: &[f32], axes: &[u64]) -> Vec<f32> {
    let source = |mut index: u64| {
        axes.iter().rev().fold(0, |at, &axis| {
            let position = index % axis;
            index /= axis;
            at * axis + position
        })
    };
    (0..column_major.len() as u64).map(|index| column_major[source(index) as usize]).collect()
}

/// Reads an artifact's array. Errors name the file but not its folder, which is a cache path.
pub fn read(path: &Path) -> Result<Signals> {
    let name = path.file_name().unwrap_or_default().display();
    Array::open(path).and_then(Array::read).with_context(|| format!("cannot read {name}"))
}

pub fn write(path: &Path, signals: &Signals) -> Result<()> {
    let axes = std::iter::once(signals.count()).chain(signals.shape.iter().copied());
    let axes: Vec<u64> = axes.map(|axis| axis as u64).collect();
    let mut file = BufWriter::new(File::create(path)?);
    let mut array =
        npyz::WriteOptions::new().default_dtype().shape(&axes).writer(&mut file).begin_nd()?;
    array.extend(signals.values.iter().copied())?;
    array.finish()?;
    Ok(file.flush()?)
}
