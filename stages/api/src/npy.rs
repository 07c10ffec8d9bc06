//! Signals in NumPy's `.npy` format.

use crate::signals::Signals;
use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, NpyFile, Order, TypeChar, TypeStr, WriterBuilder};
use std::{
    fs::File,
    io::{BufRead, BufReader, BufWriter, Seek, Write},
    path::Path,
};

type Body = NpyFile<BufReader<File>>;
type Decoder = fn(Body, usize) -> Result<Vec<f32>>;

/// An array of real numbers whose header has been read and found to fit its file.
pub struct Array {
    pub count: usize,
    /// Of one signal.
    pub shape: Vec<usize>,
    decode: Decoder,
    file: Body,
}

impl Array {
    /// The first axis counts signals, unless it is the only one. An axis of one channel is dropped,
    /// be it last as in Keras or second as in PyTorch. Errors do not name the file.
    pub fn open(path: &Path) -> Result<Self> {
        let mut reader = BufReader::new(File::open(path)?);
        let start = reader.fill_buf()?;
        ensure!(!start.is_empty(), "the file is empty");
        ensure!(!start.starts_with(b"PK"), "it is a .npz archive; save one array with numpy.save");
        ensure!(start.starts_with(b"\x93NUMPY"), "it is not a .npy file, as numpy.save writes");
        let header = npyz::NpyHeader::from_reader(&mut reader)
            .context("its header is cut short or damaged")?;
        ensure!(!header.uses_pickled_array(), "it holds pickled objects; save an array of numbers");
        let DType::Plain(dtype) = header.dtype() else {
            bail!("it holds records; save a plain array of numbers");
        };
        let decode = decoder(&dtype)?;

        let axes: Vec<usize> = header.shape().iter().map(|&axis| axis as usize).collect();
        let (count, shape) = match *axes.as_slice() {
            [length] | [length, 1] => (1, vec![length]),
            [count, length] | [count, length, 1] | [count, 1, length] => (count, vec![length]),
            [count, height, width] | [count, height, width, 1] | [count, 1, height, width] => {
                (count, vec![height, width])
            }
            _ => bail!(
                "its shape is {axes:?}; expected signals × length, or images × height × width"
            ),
        };
        ensure!(!axes.contains(&0), "it is empty: its shape is {axes:?}");

        let held = reader.get_ref().metadata()?.len().saturating_sub(reader.stream_position()?);
        let held = held / dtype.size_field();
        let size = shape.iter().fold(1u64, |size, &axis| size.saturating_mul(axis as u64));
        if held / size < count as u64 {
            // In Fortran order the file ends with the last sample of each row.
            let row = match header.order() {
                Order::C => held / size,
                Order::Fortran => held.saturating_sub((size - 1).saturating_mul(count as u64)),
            };
            bail!("it is cut short in row {row}, of the {count} in its header");
        }
        Ok(Self { count, shape, decode, file: NpyFile::with_header(header, reader) })
    }

    /// Reads every row as f32. A value that is not finite is an error that names its row.
    pub fn read(self) -> Result<Signals> {
        self.read_first(usize::MAX)
    }

    /// As [`Self::read`], for at most so many rows.
    pub fn read_first(self, rows: usize) -> Result<Signals> {
        let (order, axes) = (self.file.order(), self.file.shape().to_vec());
        let size: usize = self.shape.iter().product();
        let wanted = rows.min(self.count) * size;
        let mut values = match order {
            Order::C => (self.decode)(self.file, wanted)?,
            Order::Fortran => row_major(&(self.decode)(self.file, self.count * size)?, &axes),
        };
        values.truncate(wanted);
        let signals = Signals { shape: self.shape, values };
        if let Some(at) = signals.values.iter().position(|value| !value.is_finite()) {
            let (row, column) = (at / signals.size(), at % signals.size());
            let what = match signals.values[at].is_nan() {
                true => "NaN",
                false => "infinity, or a number too large for float32,",
            };
            bail!("row {row} holds {what} at sample {column}");
        }
        Ok(signals)
    }
}

fn decoder(dtype: &TypeStr) -> Result<Decoder> {
    fn all<T: npyz::Deserialize>(
        file: Body,
        count: usize,
        convert: impl Fn(T) -> f32,
    ) -> Result<Vec<f32>> {
        let mut values = Vec::with_capacity(count);
        for value in file.data::<T>()?.take(count) {
            values.push(convert(value?));
        }
        Ok(values)
    }
    Ok(match (dtype.type_char(), dtype.size_field()) {
        (TypeChar::Float, 2) => |file, n| all(file, n, npyz::half::f16::to_f32),
        (TypeChar::Float, 4) => |file, n| all(file, n, |value: f32| value),
        (TypeChar::Float, 8) => |file, n| all(file, n, |value: f64| value as f32),
        (TypeChar::Int, 1) => |file, n| all::<i8>(file, n, f32::from),
        (TypeChar::Int, 2) => |file, n| all::<i16>(file, n, f32::from),
        (TypeChar::Int, 4) => |file, n| all(file, n, |value: i32| value as f32),
        (TypeChar::Int, 8) => |file, n| all(file, n, |value: i64| value as f32),
        (TypeChar::Uint, 1) => |file, n| all::<u8>(file, n, f32::from),
        (TypeChar::Uint, 2) => |file, n| all::<u16>(file, n, f32::from),
        (TypeChar::Uint, 4) => |file, n| all(file, n, |value: u32| value as f32),
        (TypeChar::Uint, 8) => |file, n| all(file, n, |value: u64| value as f32),
        (TypeChar::Bool, 1) => |file, n| all::<bool>(file, n, f32::from),
        (TypeChar::Complex, _) => bail!("it holds complex numbers; save a real array"),
        _ => bail!("its type is {dtype}; save it as float32 or float64"),
    })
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
