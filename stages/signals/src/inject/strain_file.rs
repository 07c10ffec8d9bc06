//! Writes the background to `strain.hdf5` from start to end, while injections are added to it.

use super::{background::Background, schedule::Timeline};
use anyhow::{Context, Result};
use pipe_api::Job;
use rust_hdf5::{H5Dataset, H5File, types::VarLenUnicode};
use std::ops::Range;

pub const STRAIN: &str = "strain.hdf5";

/// The samples that are fetched from the background at once.
const BLOCK: usize = 1 << 20;

pub(super) struct StrainFile<'a> {
    job: &'a Job<'a>,
    background: Background<'a>,
    file: H5File,
    series: H5Dataset,
    length: usize,
    /// How many samples are on disk.
    written: usize,
    /// The samples after those, as the background has them, and the sum of what is injected there.
    noise: Vec<f64>,
    injected: Vec<f64>,
}

impl<'a> StrainFile<'a> {
    /// The layout is the one that GWpy writes for a `TimeSeries`.
    pub fn create(
        job: &'a Job<'a>,
        background: Background<'a>,
        timeline: &Timeline,
        detector: &str,
    ) -> Result<Self> {
        let file = H5File::create(job.out.join(STRAIN)).context("cannot create strain.hdf5")?;
        file.set_track_times(false)?;
        let code: String = detector.chars().filter(char::is_ascii_alphanumeric).collect();
        let (name, length) = (format!("{code}:INJECTED_STRAIN"), timeline.length);
        let series = file.new_dataset::<f64>().shape([length as u64]).create(&name)?;
        for (key, value) in [("x0", timeline.start), ("dx", timeline.rate.recip())] {
            series.new_attr::<f64>().shape(()).create(key)?.write_numeric(&value)?;
        }
        for (key, text) in [("name", &*name), ("channel", &name), ("xunit", "s")] {
            series.new_attr::<VarLenUnicode>().shape(()).create(key)?.write_string(text)?;
        }
        let (noise, injected) = (Vec::new(), Vec::new());
        Ok(Self { job, background, file, series, length, written: 0, noise, injected })
    }

    /// Adds `strain` from sample `first` on, and gives the background there. No later call may
    /// start earlier.
    pub fn add(&mut self, first: usize, strain: &[f64]) -> Result<&[f64]> {
        let held = self.hold(first..first + strain.len())?;
        self.job.progress(first, self.length)?;
        self.injected[held.clone()].iter_mut().zip(strain).for_each(|(sum, it)| *sum += it);
        Ok(&self.noise[held])
    }

    pub fn finish(mut self) -> Result<()> {
        self.hold(self.length..self.length)?;
        self.write(self.noise.len())?;
        Ok(self.file.close_no_sync()?)
    }

    /// Brings the `samples` into memory, and says where they are. Earlier ones may go to disk.
    fn hold(&mut self, samples: Range<usize>) -> Result<Range<usize>> {
        while self.written + self.noise.len() < samples.end {
            self.write(self.noise.len().min(samples.start - self.written))?;
            let from = self.written + self.noise.len();
            self.noise.extend(self.background.read(self.job, from..self.length.min(from + BLOCK))?);
            self.injected.resize(self.noise.len(), 0.0);
        }
        Ok(samples.start - self.written..samples.end - self.written)
    }

    /// Moves the first `count` samples in memory to disk.
    fn write(&mut self, count: usize) -> Result<()> {
        if count > 0 {
            let sums = &mut self.noise[..count];
            sums.iter_mut().zip(&self.injected).for_each(|(noise, injected)| *noise += injected);
            self.series.write_slice(&[self.written as u64], &[count as u64], sums)?;
            self.noise.drain(..count);
            self.injected.drain(..count);
            self.written += count;
        }
        Ok(self.job.progress(self.written, self.length)?)
    }
}
