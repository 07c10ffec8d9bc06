//! Signals in NumPy's `.npy` format.

use crate::{self as signals, Signals};
use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Order, TypeChar, TypeStr, WriterBuilder, half::f16};
use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write},
    path::Path,
};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// Appends the numbers that some bytes hold.
type Decoder = fn(&[u8], &mut Vec<f32>);

enum Body<'a> {
    File(BufReader<File>),
    Stream(BufReader<Box<dyn Read + 'a>>),
}

impl Body<'_> {
    fn reader(&mut self) -> &mut dyn BufRead {
        match self {
            Self::File(file) => file,
            Self::Stream(stream) => stream,
        }
    }

    fn skip(&mut self, bytes: usize) -> io::Result<()> {
        match self {
            Self::File(file) => file.seek_relative(bytes as i64),
            Self::Stream(stream) => {
                io::copy(&mut stream.take(bytes as u64), &mut io::sink()).map(drop)
            }
        }
    }
}

/// An array of real numbers whose header has been read and found to fit its file.
pub struct Array<'a> {
    pub count: usize,
    /// Of one signal.
    pub shape: Vec<usize>,
    /// As the header has them.
    pub axes: Vec<usize>,
    order: Order,
    /// The bytes of one number.
    width: usize,
    decode: Decoder,
    /// Whether the numbers are stored as this machine's f32, and so need no decoding.
    is_native: bool,
    body: Body<'a>,
}

impl<'a> Array<'a> {
    /// Errors do not name the file.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        Self::new(Body::File(BufReader::new(file)), length)
    }

    /// Reads `length` bytes that can only be passed in order, such as a member of an archive.
    pub fn from_stream(stream: impl Read + 'a, length: u64) -> Result<Self> {
        Self::new(Body::Stream(BufReader::new(Box::new(stream))), length)
    }

    fn new(mut body: Body<'a>, length: u64) -> Result<Self> {
        let start = body.reader().fill_buf()?;
        ensure!(!start.is_empty(), "the file is empty");
        ensure!(!start.starts_with(b"PK"), "it is a .npz archive; save one array with numpy.save");
        ensure!(start.starts_with(MAGIC), "it is not a .npy file, as numpy.save writes");
        let mut rest = body.reader().take(length);
        let header = read_header(&mut rest).context("its header is cut short or damaged")?;
        ensure!(!header.uses_pickled_array(), "it holds pickled objects; save an array of numbers");
        let DType::Plain(dtype) = header.dtype() else {
            bail!("it holds records; save a plain array of numbers");
        };
        let (decode, width) = (decoder(&dtype)?, dtype.size_field());
        let axes: Vec<usize> = header.shape().iter().map(|&axis| axis as usize).collect();
        let (count, shape) = signals::split_axes(&axes)?;

        let held = rest.limit() / width;
        let size = shape.iter().fold(1u64, |size, &axis| size.saturating_mul(axis as u64));
        if held / size < count as u64 {
            // In Fortran order the file ends with the last sample of each row.
            let row = match header.order() {
                Order::C => held / size,
                Order::Fortran => held.saturating_sub((size - 1).saturating_mul(count as u64)),
            };
            bail!("it is cut short in row {row}, of the {count} in its header");
        }
        // Such as a second array, from calling `numpy.save` twice on one open file.
        let spare = (held - size * count as u64) * width;
        ensure!(spare == 0, "{spare} bytes follow the {count} rows in its header; save one array");
        let (order, width) = (header.order(), width as usize);
        let is_native = dtype.type_char() == TypeChar::Float
            && width == size_of::<f32>()
            && dtype.endianness() == npyz::Endianness::of_machine();
        Ok(Self { count, shape, axes, order, width, decode, is_native, body })
    }

    /// Takes each column of a matrix as a signal.
    pub fn transposed(mut self) -> Result<Self> {
        self.axes = signals::transpose_axes(&self.axes)?;
        (self.count, self.shape) = signals::split_axes(&self.axes)?;
        self.order = if self.order == Order::C { Order::Fortran } else { Order::C };
        Ok(self)
    }

    /// Shows `each` the `rows`, which ascend, and holds no others in memory.
    pub fn scan(
        mut self,
        rows: &[usize],
        mut each: impl FnMut(usize, &[f32]) -> Result<()>,
    ) -> Result<()> {
        let size: usize = self.shape.iter().product();
        let (mut bytes, mut values) = (Vec::new(), Vec::new());
        if self.order == Order::C || self.count == 1 && self.shape.len() == 1 {
            let mut next = 0;
            for &row in rows {
                self.body.skip((row - next) * size * self.width)?;
                self.numbers(size, &mut bytes, &mut values)?;
                each(row, &values)?;
                next = row + 1;
            }
        } else {
            let (mut chosen, height) = (vec![0.0; rows.len() * size], self.shape[0]);
            for sample in 0..size {
                self.numbers(self.count, &mut bytes, &mut values)?;
                let place = sample % height * (size / height) + sample / height;
                for (signal, &row) in chosen.chunks_mut(size).zip(rows) {
                    signal[place] = values[row];
                }
            }
            rows.iter().zip(chosen.chunks(size)).try_for_each(|(&row, it)| each(row, it))?;
        }
        self.finish()
    }

    /// Shows `each` all rows, `rows` at a time, with the number of the first.
    pub fn scan_blocks(
        mut self,
        rows: usize,
        mut each: impl FnMut(usize, &[f32]) -> Result<()>,
    ) -> Result<()> {
        let (count, size) = (self.count, self.shape.iter().product::<usize>());
        let (mut bytes, mut block) = (Vec::new(), Vec::new());
        if self.order == Order::C {
            for first in (0..count).step_by(rows) {
                self.numbers(rows.min(count - first) * size, &mut bytes, &mut block)?;
                each(first, &block)?;
            }
            return self.finish();
        }
        self.scan(&Vec::from_iter(0..count), |row, signal| {
            block.extend_from_slice(signal);
            if (row + 1).is_multiple_of(rows) || row + 1 == count {
                each(row - row % rows, &block)?;
                block.clear();
            }
            Ok(())
        })
    }

    /// An archive compares its checksum at a member's end.
    fn finish(mut self) -> Result<()> {
        if let Body::Stream(stream) = &mut self.body {
            io::copy(stream, &mut io::sink())?;
        }
        Ok(())
    }

    fn numbers(&mut self, count: usize, bytes: &mut Vec<u8>, values: &mut Vec<f32>) -> Result<()> {
        if self.is_native {
            values.resize(count, 0.0);
            return Ok(self.body.reader().read_exact(bytemuck::cast_slice_mut(values))?);
        }
        bytes.resize(count * self.width, 0);
        self.body.reader().read_exact(bytes)?;
        values.clear();
        (self.decode)(bytes, values);
        Ok(())
    }

    /// Reads the `rows`, which ascend. A value that is not finite is an error that names its row.
    pub fn read_rows(self, rows: &[usize]) -> Result<Signals> {
        let shape = self.shape.clone();
        let mut values = Vec::with_capacity(rows.len() * shape.iter().product::<usize>());
        self.scan(rows, |row, signal| {
            if let Some(fault) = signals::not_finite(signal) {
                bail!("row {row} {fault}");
            }
            values.extend_from_slice(signal);
            Ok(())
        })?;
        Ok(Signals { shape, values })
    }
}

/// Reads a header, and leaves `reader` at the first number. It first refuses what would make the
/// parser run out of memory, take exponential time, or overflow.
pub fn read_header(mut reader: impl Read) -> Result<npyz::NpyHeader> {
    /// NumPy's own limit is 10,000 bytes.
    const MAX_BYTES: u32 = 1 << 16;
    /// As deep as records with an array for a field.
    const MAX_DEPTH: u32 = 4;
    let (mut start, mut length) = ([0; 8], [0; 4]);
    reader.read_exact(&mut start)?;
    let length_bytes = if start[6] == 1 { 2 } else { 4 };
    reader.read_exact(&mut length[..length_bytes])?;
    ensure!(u32::from_le_bytes(length) <= MAX_BYTES, "it is longer than {MAX_BYTES} bytes");
    let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
    reader.read_exact(&mut bytes)?;

    let text = String::from_utf8_lossy(&bytes);
    let (mut depth, mut quote) = (0u32, None);
    for letter in text.chars() {
        match (quote, letter) {
            (Some(open), _) if letter == open => quote = None,
            (None, '\'' | '"') => quote = Some(letter),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        ensure!(depth <= MAX_DEPTH, "its brackets lie more than {MAX_DEPTH} deep");
    }
    let shape = text.rsplit_once("shape").map_or("", |(_, shape)| shape);
    let mut axes = shape.split(|it: char| !it.is_ascii_digit()).flat_map(str::parse::<u64>);
    axes.try_fold(1u64, |size, axis| size.checked_mul(axis.max(1)))
        .context("its shape is too large")?;
    Ok(npyz::NpyHeader::from_reader(&*[&start, &length[..length_bytes], &bytes].concat())?)
}

fn decoder(dtype: &TypeStr) -> Result<Decoder> {
    macro_rules! of {
        ($number:ty, $convert:expr) => {
            match dtype.endianness() {
                npyz::Endianness::Big => |bytes, values| {
                    let numbers = bytes.as_chunks().0.iter().copied();
                    values.extend(numbers.map(<$number>::from_be_bytes).map($convert))
                },
                _ => |bytes, values| {
                    let numbers = bytes.as_chunks().0.iter().copied();
                    values.extend(numbers.map(<$number>::from_le_bytes).map($convert))
                },
            }
        };
    }
    Ok(match (dtype.type_char(), dtype.size_field()) {
        (TypeChar::Float, 2) => of!(f16, f16::to_f32),
        (TypeChar::Float, 4) => of!(f32, |value| value),
        (TypeChar::Float, 8) => of!(f64, |value| value as f32),
        (TypeChar::Int, 1) => of!(i8, f32::from),
        (TypeChar::Int, 2) => of!(i16, f32::from),
        (TypeChar::Int, 4) => of!(i32, |value| value as f32),
        (TypeChar::Int, 8) => of!(i64, |value| value as f32),
        (TypeChar::Uint | TypeChar::Bool, 1) => of!(u8, f32::from),
        (TypeChar::Uint, 2) => of!(u16, f32::from),
        (TypeChar::Uint, 4) => of!(u32, |value| value as f32),
        (TypeChar::Uint, 8) => of!(u64, |value| value as f32),
        (TypeChar::Complex, _) => bail!("it holds complex numbers; save a real array"),
        _ => bail!("its type is {dtype}; save it as float32 or float64"),
    })
}

/// Reads an artifact's array. Errors name the file but not its folder, which is a cache path.
pub fn read(path: &Path) -> Result<Signals> {
    let name = path.file_name().unwrap_or_default().display();
    let whole = |array: Array| {
        let rows = Vec::from_iter(0..array.count);
        array.read_rows(&rows)
    };
    Array::open(path).and_then(whole).with_context(|| format!("cannot read {name}"))
}

pub fn write(path: &Path, signals: &Signals) -> Result<()> {
    let mut writer = Writer::create(path)?;
    writer.push(&signals.values)?;
    writer.finish(signals.count(), &signals.shape)
}

/// Writes signals as they come, and their header last.
pub struct Writer(BufWriter<File>);

impl Writer {
    /// A header is padded to a multiple of 64 bytes, and ours all take two.
    const HEADER: usize = 128;

    pub fn create(path: &Path) -> Result<Self> {
        let mut file = BufWriter::with_capacity(1 << 18, File::create(path)?);
        file.write_all(&[0; Self::HEADER])?;
        Ok(Self(file))
    }

    pub fn push(&mut self, values: &[f32]) -> Result<()> {
        Ok(self.0.write_all(bytemuck::cast_slice(values))?)
    }

    pub fn finish(mut self, count: usize, shape: &[usize]) -> Result<()> {
        let axes = Vec::from_iter([&count].into_iter().chain(shape).map(|&axis| axis as u64));
        let (mut header, dtype) = (Vec::new(), <f32 as npyz::AutoSerialize>::default_dtype());
        let options = npyz::WriteOptions::new_header_only().dtype(dtype).shape(&axes);
        options.writer(&mut header).write_header_only()?;
        ensure!(header.len() == Self::HEADER, "cannot write an array of shape {axes:?}");
        self.0.rewind()?;
        self.0.write_all(&header)?;
        Ok(self.0.flush()?)
    }
}
