//! Coordinates that are fitted to a training set, for dense networks to work in.
//!
//! Signals of one family lie on a thin, curved sheet, whose short directions a critic on raw samples
//! hardly sees. So each signal is rolled to a landmark and projected on the principal components,
//! which are scaled to be more alike in size. A signal's *coordinates* are its weight on each
//! component, then its shift if the networks learn it, and then the logarithm of its residual's length if
//! the components leave one.

mod align;
mod decode;
mod dimension;
mod fit;
mod independence;
mod pca;
mod quantiles;
mod residual;
mod stored;
mod views;

pub use align::Landmark;
pub use decode::Decoder;
pub use fit::{Fitted, MOST_COMPONENTS};
pub use residual::MOST_ROWS;

use anyhow::{Result, ensure};
use nalgebra::DMatrix;
use pipe_nn::Arrays;
use quantiles::Quantiles;
use residual::Residual;
use serde::{Deserialize, Serialize};
use stored::Stored;

/// What `model.json` says of a basis. Its arrays lie among the generator's weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub align: Landmark,
    /// The place along the last axis at which that landmark lies in an aligned signal.
    #[serde(default)]
    pub origin: isize,
    pub components: usize,
    /// The shift has nothing to do with the shape. It is then no coordinate, and is drawn on its own.
    pub free_shift: bool,
    pub residual: bool,
    /// The largest magnitude of a signal, where the training signals were all scaled to one.
    pub peak: Option<f32>,
    /// The least and the greatest value, each where over a tenth of the training signals come near it.
    pub range: [Option<f32>; 2],
}

#[derive(Debug)]
pub struct Basis {
    pub description: Description,
    /// The length of the signals' last axis.
    width: usize,
    /// Of the aligned signals.
    mean: Vec<f64>,
    directions: DMatrix<f64>,
    /// What a coordinate stands for is its `offset` plus its `scale` times itself.
    offsets: Vec<f64>,
    scales: Vec<f64>,
    residual: Option<Residual>,
    /// To real shifts from the generator's, or from standard normal numbers if the shift is free.
    shifts: Option<Quantiles>,
}

impl Basis {
    /// The number of coordinates.
    pub fn size(&self) -> usize {
        self.scales.len()
    }

    /// The standard normal numbers that a signal takes: for its residual, then for a free shift.
    pub fn noise(&self) -> usize {
        self.residual.as_ref().map_or(0, Residual::inputs)
            + usize::from(self.description.free_shift)
    }

    /// Takes rows of coordinates from the trained generator, and those of the training set.
    pub fn calibrate(&mut self, made: &[f32], real: &[f32]) {
        let (size, at) = (self.size(), self.description.components);
        let shifts = |rows: &[f32]| {
            rows.chunks(size)
                .map(|row| self.offsets[at] + self.scales[at] * f64::from(row[at]))
                .collect()
        };
        if self.description.learns_shift() {
            self.shifts = Some(Quantiles::new(shifts(made), shifts(real)));
        }
    }

    pub fn store(&self, arrays: &mut Arrays) {
        let stored = &mut Stored(arrays);
        stored.put("mean", &self.mean);
        stored.put_columns("directions", &self.directions);
        stored.put("offsets", &self.offsets);
        stored.put("scales", &self.scales);
        self.shifts.iter().for_each(|shifts| shifts.store(stored));
        self.residual.iter().for_each(|residual| residual.store(stored));
    }

    /// Takes out what [`Self::store`] added, for signals of `shape`.
    pub fn restore(description: Description, shape: &[usize], arrays: &mut Arrays) -> Result<Self> {
        let (stored, size, width) =
            (&mut Stored(arrays), shape.iter().product(), shape[shape.len() - 1]);
        let directions = stored.take_columns("directions", size)?;
        let Description { components, peak, range: [least, greatest], .. } = description;
        ensure!(
            components == directions.ncols(),
            "the basis has {} components, not {components}",
            directions.ncols()
        );
        ensure!(peak.is_none_or(|it| it > 0.0), "the basis's `peak` must be above 0");
        ensure!(least.zip(greatest).is_none_or(|(a, b)| a <= b), "the basis's `range` is reversed");
        Ok(Self {
            width,
            mean: stored.take("mean", size)?,
            directions,
            shifts: (description.align != Landmark::None)
                .then(|| Quantiles::restore(stored))
                .transpose()?,
            offsets: stored.take("offsets", description.coordinates())?,
            scales: stored.take("scales", description.coordinates())?,
            residual: description
                .residual
                .then(|| Residual::restore(stored, size, width))
                .transpose()?,
            description,
        })
    }
}

impl Description {
    fn coordinates(&self) -> usize {
        self.components + usize::from(self.learns_shift()) + usize::from(self.residual)
    }

    fn learns_shift(&self) -> bool {
        self.align != Landmark::None && !self.free_shift
    }

    /// Gives a signal the peak and the range that the training signals share.
    fn confine(&self, signal: &mut [f32]) {
        // The bits of magnitudes are in the same order, and their greatest is found in vectors.
        let own = signal.iter().map(|value| value.abs().to_bits()).fold(0, u32::max);
        let factor =
            self.peak.map_or(1.0, |peak| peak / f32::from_bits(own).max(f32::MIN_POSITIVE));
        let [least, greatest] = self.range;
        let (least, greatest) =
            (least.unwrap_or(f32::NEG_INFINITY), greatest.unwrap_or(f32::INFINITY));
        signal.iter_mut().for_each(|value| *value = (*value * factor).clamp(least, greatest));
    }
}
