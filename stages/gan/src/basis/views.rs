//! What each critic is shown of a signal's coordinates.
//!
//! The critic of the signal takes them as they are. Any other gets its view of the aligned signal,
//! in a basis that is fitted to that view of the training set.

use super::{
    Fitted,
    fit::{NEGLIGIBLE, scales},
    pca::{self, Components},
};
use crate::{
    lens::{Affine, Lens, Part},
    view::View,
};
use nalgebra::{DMatrix, DVector};
use pipe_nn::{Backend, Fault, Transform, cpu::Cpu};

/// The signals that a view's basis is fitted to.
const FITTING: usize = 1024;

impl Fitted {
    /// Signals of `shape` must have that view.
    pub fn lens(&self, view: View, shape: &[usize]) -> Result<Lens, Fault> {
        let (basis, transform) = (&self.basis, view.transform(shape));
        let (size, components) = (basis.size(), basis.description.components);
        if transform == Transform::IDENTITY {
            return Ok(Lens { parts: vec![Part::Transform(transform)], shape: vec![size] });
        }
        // From the coordinates to the aligned signal, less its mean.
        let scaled = &basis.directions
            * DMatrix::from_diagonal(&DVector::from_row_slice(&basis.scales[..components]));
        let decode = scaled.resize_horizontally(size, 0.0);
        let sample = self.sample.iter().take(FITTING * size).map(|&it| f64::from(it));
        let mut signals = &decode * DMatrix::from_iterator(size, sample.len() / size, sample);
        signals.iter_mut().zip(basis.mean.iter().cycle()).for_each(|(value, mean)| *value += mean);

        let mut seen = apply(transform, &signals)?;
        let mean = DVector::from(pca::center(&mut seen));
        let found = Components::of(seen.as_view(), components);
        let count = found.needed(NEGLIGIBLE * found.total).unwrap_or(usize::MAX);
        let Components { directions, variances, .. } = found.first(count);
        let (count, mut project) = (variances.len(), directions.transpose());
        project.row_iter_mut().zip(scales(&variances)).for_each(|(mut row, scale)| row /= scale);

        if let Transform::Amplitude { .. } = transform {
            // No shift changes an amplitude spectrum, so its critic is not told the shift.
            let offset = -(&project * mean);
            let parts = [
                affine(&decode, &basis.mean),
                Part::Transform(transform),
                affine(&project, offset.as_slice()),
            ];
            return Ok(Lens { parts: parts.into(), shape: vec![count] });
        }
        // A filter is linear, so the three steps are one matrix. The other coordinates pass through.
        let others = size - components;
        let mut matrix =
            (project * apply(transform, &decode)?).resize_vertically(count + others, 0.0);
        matrix.view_mut((count, components), (others, others)).fill_with_identity();
        Ok(Lens {
            parts: vec![affine(&matrix, &vec![0.0; count + others])],
            shape: vec![count + others],
        })
    }
}

fn apply(transform: Transform, signals: &DMatrix<f64>) -> Result<DMatrix<f64>, Fault> {
    let (cpu, (size, count)) = (Cpu::default(), signals.shape());
    let batch = cpu.upload(signals.iter().map(|&it| it as f32).collect(), size)?;
    let seen = cpu.download(cpu.transform(&batch, transform)?)?;
    Ok(DMatrix::from_iterator(seen.len() / count, count, seen.into_iter().map(f64::from)))
}

/// `matrix · x + offset`.
fn affine(matrix: &DMatrix<f64>, offset: &[f64]) -> Part {
    let values = matrix.iter().chain(offset).map(|&it| it as f32).collect();
    Part::Affine(Affine { values, outputs: offset.len() })
}
