//! Keeps rows on disk until their order is known, so that no set has to fit in memory.

use anyhow::{Result, ensure};
use bytemuck::Pod;
use npyz::{AutoSerialize, WriterBuilder};
use pipe_api::Job;
use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    marker::PhantomData,
    os::unix::fs::FileExt,
    path::PathBuf,
};

/// The bytes that are written at once.
const BUFFER: usize = 1 << 18;
/// The bytes before the first row. An `.npy` header is padded to a multiple of 64, and ours take two.
const HEADER: usize = 128;

/// Rows of equal length in a temporary file, which is removed when this is dropped.
pub struct Scratch<T> {
    path: PathBuf,
    writer: BufWriter<File>,
    count: usize,
    number: PhantomData<T>,
}

impl<T: Pod + AutoSerialize> Scratch<T> {
    /// The file lies in the job's output folder, and is named after `name`.
    pub fn create(job: &Job, name: &str) -> Result<Self> {
        let path = job.out.join(format!("{name}.scratch"));
        let file =
            File::options().read(true).write(true).create(true).truncate(true).open(&path)?;
        let mut writer = BufWriter::with_capacity(BUFFER, file);
        writer.write_all(&[0; HEADER])?;
        Ok(Self { path, writer, count: 0, number: PhantomData })
    }

    /// Adds a row, and gives its number.
    pub fn push(&mut self, row: &[T]) -> Result<usize> {
        self.writer.write_all(bytemuck::cast_slice(row))?;
        self.count += 1;
        Ok(self.count - 1)
    }

    /// Writes the `rows`, each of this `shape`, to the job's `.npy` file `name`, in the order given.
    pub fn save(&mut self, job: &Job, name: &str, shape: &[usize], rows: &[usize]) -> Result<()> {
        self.writer.flush()?;
        self.write_array(job, &File::create(job.out.join(name))?, shape, rows, 0)
    }

    /// As [`Self::save`]. If the rows are in the order in which they came, the temporary file itself
    /// becomes the array, which spares a copy.
    pub fn finish(mut self, job: &Job, name: &str, shape: &[usize], rows: &[usize]) -> Result<()> {
        if !rows.is_sorted_by(|a, b| a < b) {
            return self.save(job, name, shape, rows);
        }
        self.writer.flush()?;
        // The others move towards the start, so none is overwritten before it is read.
        let in_place = rows.iter().enumerate().take_while(|&(place, &row)| place == row).count();
        self.write_array(job, self.writer.get_ref(), shape, rows, in_place)?;
        Ok(fs::rename(&self.path, job.out.join(name))?)
    }

    /// Makes `array` an `.npy` file of the `rows`, of which it has the first `present` already.
    fn write_array(
        &self,
        job: &Job,
        array: &File,
        shape: &[usize],
        rows: &[usize],
        present: usize,
    ) -> Result<()> {
        let axes = Vec::from_iter([&rows.len()].into_iter().chain(shape).map(|&axis| axis as u64));
        let options = npyz::WriteOptions::new_header_only().dtype(T::default_dtype()).shape(&axes);
        let mut header = Vec::new();
        options.writer(&mut header).write_header_only()?;
        ensure!(header.len() == HEADER, "cannot write an array of shape {axes:?}");
        array.write_all_at(&header, 0)?;

        let row_bytes = shape.iter().product::<usize>() * size_of::<T>();
        let start_of = |row: usize| (HEADER + row * row_bytes) as u64;
        let batch_rows = BUFFER.div_ceil(row_bytes);
        let (mut bytes, mut done) = (vec![0; batch_rows * row_bytes], present);
        for batch in rows[present..].chunks(batch_rows) {
            job.progress(done, rows.len())?;
            let mut filled = 0;
            for neighbours in batch.chunk_by(|&a, &b| a + 1 == b) {
                let part = &mut bytes[filled..][..neighbours.len() * row_bytes];
                self.writer.get_ref().read_exact_at(part, start_of(neighbours[0]))?;
                filled += part.len();
            }
            array.write_all_at(&bytes[..filled], start_of(done))?;
            done += batch.len();
        }
        Ok(array.set_len(start_of(rows.len()))?)
    }
}

impl<T> Drop for Scratch<T> {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
