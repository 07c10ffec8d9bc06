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

/// At most `count` of the numbers below `total`, in the order of the draw.
pub fn draw(total: usize, count: usize, seed: u64) -> Vec<usize> {
    index::sample(&mut ChaCha8Rng::seed_from_u64(seed), total, count.min(total)).into_vec()
}

fn cannot_read(file: &Path) -> String {
    format!("cannot read {}", file.file_name().unwrap_or_default().display())
}

impl Sample {
    /// At most `count` signals, in the order of the draw.
    pub fn read(file: &Path, count: usize, seed: u64) -> Result<Self> {
        let total = Array::open(file).with_context(|| cannot_read(file))?.count;
        Ok(Self::read_groups(file, &[draw(total, count, seed)])?.remove(0))
    }

    /// A sample for each list of rows, in one pass over the file. No row may come twice.
    pub fn read_groups(file: &Path, groups: &[Vec<usize>]) -> Result<Vec<Self>> {
        let mut rows = groups.concat();
        rows.sort_unstable();
        let sorted = Array::open(file).and_then(|array| array.read_rows(&rows));
        let sorted = sorted.with_context(|| cannot_read(file))?;
        let rate = Meta::read(file.parent().unwrap_or(file))?.sample_rate.filter(|it| *it > 0.0);
        let sample = |group: &Vec<usize>| {
            let values =
                group.iter().flat_map(|row| sorted.row(rows.partition_point(|it| it < row)));
            Self {
                signals: Signals { values: values.copied().collect(), shape: sorted.shape.clone() },
                rate,
            }
        };
        Ok(groups.iter().map(sample).collect())
    }
}

/// Where a signal's magnitude is largest.
pub fn peak(signal: &[f32]) -> usize {
    (0..signal.len()).max_by(|&a, &b| signal[a].abs().total_cmp(&signal[b].abs())).unwrap_or(0)
}
