//! A few signals of a set, drawn at random.

use anyhow::{Context, Result};
use pipe_format_signals::{Meta, Signals, npy::Array};
use rand::{SeedableRng, seq::index};
use rand_chacha::ChaCha8Rng;
use std::path::Path;

pub struct Sample {
    pub signals: Signals,
    pub rate: Option<f64>,
}

impl Sample {
    /// At most `count` signals, in the order of the draw.
    pub fn read(file: &Path, count: usize, seed: u64) -> Result<Self> {
        let read = || {
            let array = Array::open(file)?;
            let rng = &mut ChaCha8Rng::seed_from_u64(seed);
            let drawn = index::sample(rng, array.count, count.min(array.count)).into_vec();
            let mut rows = drawn.clone();
            rows.sort_unstable();
            let sorted = array.read_rows(&rows)?;
            let values =
                drawn.iter().flat_map(|row| sorted.row(rows.partition_point(|it| it < row)));
            anyhow::Ok(Signals { values: values.copied().collect(), shape: sorted.shape })
        };
        let signals = read().with_context(|| {
            format!("cannot read {}", file.file_name().unwrap_or_default().display())
        })?;
        Ok(Self {
            signals,
            rate: Meta::read(file.parent().unwrap_or(file))?.sample_rate.filter(|rate| *rate > 0.0),
        })
    }
}

/// Where a signal's magnitude is largest.
pub fn peak(signal: &[f32]) -> usize {
    (0..signal.len()).max_by(|&a, &b| signal[a].abs().total_cmp(&signal[b].abs())).unwrap_or(0)
}
