//! Keeps rows on disk until their order is known, so that no set has to fit in memory.

use anyhow::Result;
use bytemuck::Pod;
use npyz::{AutoSerialize, WriterBuilder};
use pipe_api::Job;
use std::{
    fs::{self, File},
    io::{BufWriter, Read, Seek, SeekFrom, Write},
    marker::PhantomData,
    path::PathBuf,
};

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
        let writer = BufWriter::with_capacity(1 << 18, File::create(&path)?);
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
        let mut source = File::open(&self.path)?;
        let mut array = BufWriter::with_capacity(1 << 18, File::create(job.out.join(name))?);
        let axes = Vec::from_iter([&rows.len()].into_iter().chain(shape).map(|&axis| axis as u64));
        let options = npyz::WriteOptions::new_header_only().dtype(T::default_dtype()).shape(&axes);
        options.writer(&mut array).write_header_only()?;
        let mut bytes = vec![0; shape.iter().product::<usize>() * size_of::<T>()];
        for (done, &row) in rows.iter().enumerate() {
            job.progress(done, rows.len())?;
            source.seek(SeekFrom::Start((row * bytes.len()) as u64))?;
            source.read_exact(&mut bytes)?;
            array.write_all(&bytes)?;
        }
        Ok(array.flush()?)
    }
}

impl<T> Drop for Scratch<T> {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
