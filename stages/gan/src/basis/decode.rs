//! From a generator's coordinates to signals. It works in f32, as an exported model does.

use super::{Basis, align, residual::Residual};
use nalgebra::DMatrix;
use pipe_fft::{ComplexToReal, Float, RealToComplex};
use pipe_nn::cpu::{Isa, Matrix};
use std::sync::Arc;

/// A basis, with its matrices packed for the products.
pub struct Decoder<'a> {
    pub basis: &'a Basis,
    mean: Vec<f32>,
    components: Span,
    noise: Option<Noise<'a>>,
}

/// Orthonormal directions.
struct Span {
    count: usize,
    /// From weights to a signal, and from a signal to minus its weights.
    combine: Matrix,
    cancel: Matrix,
}

/// Draws a [`Residual`].
struct Noise<'a> {
    residual: &'a Residual,
    components: Span,
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
    spectrum: Vec<f32>,
    envelope: Vec<f32>,
    mixing: Vec<f32>,
}

impl<'a> Decoder<'a> {
    pub fn new(basis: &'a Basis) -> Self {
        let noise = basis.residual.as_ref().map(|residual| Noise {
            residual,
            components: Span::new(&residual.directions),
            forward: f32::real_forward(basis.width),
            inverse: f32::real_inverse(basis.width),
            spectrum: narrow(&residual.spectrum),
            envelope: narrow(&residual.envelope),
            mixing: narrow(residual.mixing.as_slice()),
        });
        Self { basis, mean: narrow(&basis.mean), components: Span::new(&basis.directions), noise }
    }

    /// The signals of rows of coordinates, given as many `rows` of [`Basis::noise`] numbers.
    pub fn decode(&self, coordinates: &[f32], rows: &[&[f32]]) -> Vec<f32> {
        let (Basis { description, offsets, scales, shifts, width, .. }, size) =
            (self.basis, self.mean.len());
        let value = |row: usize, at: usize| {
            offsets[at] + scales[at] * f64::from(coordinates[row * scales.len() + at])
        };
        let mut signals = self.mean.repeat(rows.len());
        let of_row = |row| (0..description.components).map(move |at| value(row, at) as f32);
        let weights = Vec::from_iter((0..rows.len()).flat_map(of_row));
        self.components.combine.add_products(&weights, &mut signals);
        let residuals = self.noise.as_ref().map(|it| it.draw(rows, &self.components, *width));
        for (row, signal) in signals.chunks_mut(size).enumerate() {
            if let Some(residuals) = &residuals {
                let loudness = value(row, scales.len() - 1).exp() as f32;
                signal
                    .iter_mut()
                    .zip(&residuals[row * size..])
                    .for_each(|(sum, it)| *sum += loudness * it);
            }
            if let Some(shifts) = shifts {
                let shift = shifts.map(match description.free_shift {
                    true => rows[row][self.basis.noise() - 1].into(),
                    false => value(row, description.components),
                });
                align::roll(signal, *width, shift.round() as isize);
            }
            description.confine(signal);
        }
        signals
    }
}

impl Span {
    /// Each column is a direction.
    fn new(directions: &DMatrix<f64>) -> Self {
        let matrix =
            |it: &DMatrix<f64>| Matrix::new(Isa::best(), &narrow(it.as_slice()), it.nrows());
        Self {
            count: directions.ncols(),
            combine: matrix(directions),
            cancel: matrix(&-directions.transpose()),
        }
    }

    /// Takes from each of so many signals what lies along the directions.
    fn remove(&self, signals: &mut [f32], count: usize) {
        let mut weights = vec![0.0; count * self.count];
        self.cancel.add_products(signals, &mut weights);
        self.combine.add_products(&weights, signals);
    }
}

impl Noise<'_> {
    /// A residual for each of the `rows` of standard normal numbers. It stays out of `basis`.
    fn draw(&self, rows: &[&[f32]], basis: &Span, width: usize) -> Vec<f32> {
        let (first, size) = (self.components.count, self.envelope.len());
        let mut rest = Vec::from_iter(rows.iter().map(|row| &row[first..][..size])).concat();
        let Self { forward, inverse, .. } = self;
        let (mut bins, mut spare) = (forward.make_output_vec(), forward.make_scratch_vec());
        spare.resize(spare.len().max(inverse.get_scratch_len()), Default::default());
        for line in rest.chunks_mut(width) {
            forward.process_with_scratch(line, &mut bins, &mut spare).expect("the lengths fit");
            bins.iter_mut().zip(&self.spectrum).for_each(|(bin, size)| *bin *= size);
            inverse
                .process_with_scratch(&mut bins, line, &mut spare)
                .expect("the ends of a real line's spectrum are real");
        }
        for image in rest.chunks_mut(size) {
            let lines = Matrix::new(Isa::best(), image, width);
            image.fill(0.0);
            lines.add_products(&self.mixing, image);
            image.iter_mut().zip(&self.envelope).for_each(|(it, size)| *it *= size);
        }
        basis.remove(&mut rest, rows.len());
        self.components.remove(&mut rest, rows.len());
        let wanted = length(&self.envelope);
        for image in rest.chunks_mut(size) {
            let factor = wanted / length(image).max(1e-30);
            image.iter_mut().for_each(|it| *it *= factor);
        }
        let of_row = |row: &&[f32]| {
            Vec::from_iter(
                row.iter().zip(&self.residual.deviations).map(|(it, size)| it * *size as f32),
            )
        };
        self.components
            .combine
            .add_products(&Vec::from_iter(rows.iter().flat_map(of_row)), &mut rest);
        rest
    }
}

fn narrow(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&it| it as f32).collect()
}

fn length(values: &[f32]) -> f32 {
    nalgebra::DVectorView::from_slice(values, values.len()).norm()
}
