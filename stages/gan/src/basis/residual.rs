//! What the basis leaves of a signal, as Gaussian noise of the same colour.
//!
//! A full covariance would need more signals than anyone has, and would repeat the training set's
//! own noise. So only its largest components are kept. The rest is taken as stationary noise along
//! the last axis, with an image's rows correlated as they were, under an envelope. How loud a signal's residual is, the generator learns.

use super::{Stored, pca::Components};
use anyhow::{Result, ensure};
use nalgebra::{DMatrix, DMatrixView};
use pipe_fft::Float;

const MOST_COMPONENTS: usize = 128;
/// Of an image. The time to correlate them grows with the cube of their number.
pub const MOST_ROWS: usize = 1024;

/// Of residuals that each have a length of 1.
#[derive(Debug)]
pub struct Residual {
    pub directions: DMatrix<f64>,
    pub deviations: Vec<f64>,
    /// Of the rest: its amplitude spectrum under the envelope, and its deviation at each place.
    pub spectrum: Vec<f64>,
    pub envelope: Vec<f64>,
    /// The square root of the correlation between an image's rows. For a series it is 1.
    pub mixing: DMatrix<f64>,
}

impl Residual {
    /// `width` is the length of the signals' last axis.
    pub fn fit(mut residuals: DMatrix<f64>, width: usize) -> Self {
        for mut residual in residuals.column_iter_mut() {
            residual.try_normalize_mut(0.0);
        }
        let Components { directions, variances, .. } =
            Components::general(&residuals, MOST_COMPONENTS);
        let weights = directions.transpose() * &residuals;
        residuals.gemm(-1.0, &directions, &weights, 1.0);
        let mut envelope = vec![0.0; residuals.nrows()];
        for rest in residuals.column_iter() {
            envelope.iter_mut().zip(&rest).for_each(|(sum, value)| *sum += value * value);
        }
        envelope.iter_mut().for_each(|it| *it = (*it / residuals.ncols() as f64).sqrt());

        let fft = f64::real_forward(width);
        let (mut bins, mut power) = (fft.make_output_vec(), vec![0.0; width / 2 + 1]);
        let values = residuals.as_mut_slice();
        values
            .iter_mut()
            .zip(envelope.iter().cycle())
            .for_each(|(it, size)| *it /= size.max(f64::MIN_POSITIVE));
        let mixing = mixing(values, envelope.len() / width, width);
        for line in values.chunks_mut(width) {
            fft.process(line, &mut bins).expect("the lengths fit");
            power.iter_mut().zip(&bins).for_each(|(sum, bin)| *sum += bin.norm_sqr());
        }
        let spectrum = power.iter().map(|it| (it / values.len() as f64).sqrt()).collect();
        Self {
            directions,
            deviations: variances.iter().map(|it| it.sqrt()).collect(),
            spectrum,
            envelope,
            mixing,
        }
    }

    /// The standard normal numbers that one residual takes.
    pub fn inputs(&self) -> usize {
        self.deviations.len() + self.envelope.len()
    }

    pub fn store(&self, stored: &mut Stored) {
        stored.put_columns("residual.directions", &self.directions);
        stored.put("residual.deviations", &self.deviations);
        stored.put("residual.spectrum", &self.spectrum);
        stored.put_columns("residual.mixing", &self.mixing);
        stored.put("residual.envelope", &self.envelope);
    }

    pub fn restore(stored: &mut Stored, size: usize, width: usize) -> Result<Self> {
        let directions = stored.take_columns("residual.directions", size)?;
        let mixing = stored.take_columns("residual.mixing", size / width)?;
        ensure!(mixing.is_square(), "`basis.residual.mixing` is not square");
        Ok(Self {
            mixing,
            deviations: stored.take("residual.deviations", directions.ncols())?,
            spectrum: stored.take("residual.spectrum", width / 2 + 1)?,
            envelope: stored.take("residual.envelope", size)?,
            directions,
        })
    }
}

/// See [`Residual::mixing`]. `images` lie end to end, and each of their values has a variance of 1.
fn mixing(images: &[f64], height: usize, width: usize) -> DMatrix<f64> {
    let mut correlation = DMatrix::zeros(height, height);
    for image in images.chunks(height * width) {
        let rows = DMatrixView::from_slice(image, width, height);
        correlation.gemm(height as f64 / images.len() as f64, &rows.transpose(), &rows, 1.0);
    }
    let mut eigen = correlation.symmetric_eigen();
    eigen.eigenvalues.apply(|value| *value = value.max(0.0).sqrt());
    eigen.recompose()
}
