//! Fits a [`Basis`] to a training set. The seed has no part in it.

use super::{
    Basis, Description, Landmark,
    align::aligned,
    dimension,
    independence::is_independent,
    pca::{self, Components},
    quantiles::Quantiles,
    residual::Residual,
};
use nalgebra::{DMatrix, DVector};
use pipe_api::Interrupted;
use pipe_format_signals::Signals;
use pipe_nn::Draws;

/// The most that `components` can be set to, and the most that are kept if it is not set.
pub const MOST_COMPONENTS: usize = 512;
const USUAL_COMPONENTS: usize = 48;
/// The share of the variance that is not worth a component, or a residual.
pub(super) const NEGLIGIBLE: f64 = 1e-7;
/// From 0, which scales all components alike, to 1, which gives each the same deviation.
const WHITENING: f64 = 0.4;
/// The deviation of the coordinate for a residual's length. The first component's is 1, as is the shift's.
const LOUDNESS: f64 = 0.3;
/// So many signals, drawn at random, choose the landmark; and so many fit the components.
const CHOOSING: usize = 1024;
const FITTING: usize = 4096;
/// Signals that are projected between two looks at whether the job is stopped.
const CHUNK: usize = 256;

pub struct Fitted {
    pub basis: Basis,
    /// Of each training signal.
    pub coordinates: Signals,
    /// Those of the signals that were fitted to, in a random order.
    pub(super) sample: Vec<f32>,
    /// The share of the aligned signals' variance that the components leave. In a borrowed basis,
    /// what they leave beyond its own residual.
    pub left: f64,
    /// A length for the generator's input.
    pub latent: usize,
}

/// What each component's weight is divided by. Dividing by its own deviation would make the least
/// as large as the first, and the networks would spend themselves on what nobody can see.
pub(super) fn scales(variances: &[f64]) -> Vec<f64> {
    let first = variances[0].max(f64::MIN_POSITIVE);
    variances
        .iter()
        .map(|it| first.sqrt() * (it / first).max(NEGLIGIBLE * NEGLIGIBLE).powf(WHITENING / 2.0))
        .collect()
}

impl Fitted {
    /// `proceed` is called often, and stops the work if it fails.
    pub fn new(
        signals: &Signals,
        align: Option<Landmark>,
        components: Option<usize>,
        proceed: impl Fn() -> Result<(), Interrupted>,
    ) -> Result<Self, Interrupted> {
        let (count, width) = (signals.count(), signals.shape[signals.shape.len() - 1]);
        let chosen = chosen(count);
        let best = || Landmark::best(signals, &chosen[..count.min(CHOOSING)], &proceed);
        let (align, all) = (align.map_or_else(best, Ok)?, Vec::from_iter(0..count));
        let (shifts, origin) = align.shifts(signals, &all);

        let mut sample =
            aligned(signals, &chosen, &Vec::from_iter(chosen.iter().map(|&row| shifts[row])));
        let mean = pca::center(&mut sample);
        let found = match components {
            Some(count) => Components::of(sample.as_view(), count),
            None => Components::general(&sample, USUAL_COMPONENTS),
        };
        let needed = found.needed(NEGLIGIBLE * found.total);
        let found = found.first(needed.unwrap_or(usize::MAX));
        let left = found.left_by(usize::MAX) / found.total.max(f64::MIN_POSITIVE);
        let Components { directions, variances, total } = found;
        proceed()?;
        let residual = (left > NEGLIGIBLE).then(|| residual(sample, &directions, width));

        let (components, mut rows) =
            (variances.len(), project(signals, &shifts, (&mean, &directions, total), &proceed)?);
        let (mut offsets, mut scales) = (vec![0.0; components], scales(&variances));
        let lengths = rows.pop().filter(|_| residual.is_some());
        let mut shifts = (align != Landmark::None).then(|| spread(&shifts));
        let is_free = |shifts: &mut Vec<f64>| {
            let shape =
                |&row: &usize| (0..components).map(|at| rows[at][row] / scales[at]).collect();
            let shapes = Vec::from_iter(chosen.iter().map(shape));
            is_independent(&Vec::from_iter(chosen.iter().map(|&row| shifts[row])), &shapes)
        };
        let free_shifts = shifts.take_if(is_free).map(Quantiles::from_normal);
        for (row, size) in [(shifts, 1.0), (lengths, LOUDNESS)] {
            let Some(row) = row else { continue };
            let mean = row.iter().sum::<f64>() / count as f64;
            let variance = row.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / count as f64;
            offsets.push(mean);
            scales.push(variance.sqrt().max(0.1) / size);
            rows.push(row);
        }
        let (peak, range) = bounds(signals);
        let description = Description {
            align,
            origin,
            components,
            free_shift: free_shifts.is_some(),
            residual: residual.is_some(),
            peak,
            range,
        };
        let shifts = free_shifts;
        let basis =
            Basis { description, width, mean, directions, offsets, scales, residual, shifts };
        let mut fitted = Self::of(basis, &rows, left, 0);
        // A length that is a little over the dimension of the data lets the generator cover their
        // sheet, and one that is far over makes it stray from it.
        fitted.latent =
            (1.5 * dimension::estimate(&fitted.sample, rows.len())).round() as usize + 1;
        Ok(fitted)
    }

    /// The signals in the basis of an earlier model, whose networks know its coordinates. What they
    /// do not learn is fitted anew: the residual, a free shift, and the bounds.
    pub fn within(
        mut basis: Basis,
        latent: usize,
        signals: &Signals,
        proceed: impl Fn() -> Result<(), Interrupted>,
    ) -> Result<Self, Interrupted> {
        let (count, width, it) = (signals.count(), basis.width as isize, &mut basis.description);
        let (mut shifts, origin) = it.align.shifts(signals, &Vec::from_iter(0..count));
        let apart = (origin - it.origin + width / 2).rem_euclid(width) - width / 2;
        shifts.iter_mut().for_each(|shift| *shift += apart);

        let chosen = chosen(count);
        let mut sample =
            aligned(signals, &chosen, &Vec::from_iter(chosen.iter().map(|&row| shifts[row])));
        // The mean moves as far as the components cannot follow it.
        let moved =
            DVector::from(pca::center(&mut sample)) - DVector::from_column_slice(&basis.mean);
        let beyond = &moved - &basis.directions * (basis.directions.transpose() * &moved);
        basis.mean.iter_mut().zip(&beyond).for_each(|(mean, beyond)| *mean += beyond);
        let [total, held] =
            [sample.norm_squared(), (basis.directions.transpose() * &sample).norm_squared()]
                .map(|sum| sum / chosen.len() as f64);
        let mut rows =
            project(signals, &shifts, (&basis.mean, &basis.directions, total), &proceed)?;
        let lengths = rows.pop().filter(|_| it.residual);
        // A residual as loud as the model's own was is nothing new.
        let louder = lengths.as_ref().zip(basis.offsets.last()).map_or(1.0, |(lengths, usual)| {
            1.0 - (2.0 * (usual - lengths.iter().sum::<f64>() / count as f64)).exp()
        });
        let left = (total - held).max(0.0) * louder.max(0.0) / total.max(f64::MIN_POSITIVE);
        rows.extend(it.learns_shift().then(|| spread(&shifts)).into_iter().chain(lengths));

        basis.residual = it.residual.then(|| residual(sample, &basis.directions, basis.width));
        basis.shifts = it.free_shift.then(|| Quantiles::from_normal(spread(&shifts)));
        (it.peak, it.range) = bounds(signals);
        Ok(Self::of(basis, &rows, left, latent))
    }

    /// The root mean square of the component that is largest. It is 1 where the basis was fitted.
    pub fn size(&self) -> f64 {
        let square =
            |at: usize| self.coordinates.rows().map(|row| f64::from(row[at]).powi(2)).sum::<f64>();
        let largest = (0..self.basis.description.components).map(square).fold(0.0, f64::max);
        (largest / self.coordinates.count() as f64).sqrt()
    }

    /// `rows` has what each coordinate stands for, in each signal.
    fn of(basis: Basis, rows: &[Vec<f64>], left: f64, latent: usize) -> Self {
        let (size, count, Basis { offsets, scales, .. }) = (rows.len(), rows[0].len(), &basis);
        let value = |at: usize| {
            ((rows[at % size][at / size] - offsets[at % size]) / scales[at % size]) as f32
        };
        let coordinates =
            Signals { shape: vec![size], values: (0..count * size).map(value).collect() };
        let sample = chosen(count).iter().flat_map(|&row| coordinates.row(row)).copied().collect();
        Self { basis, coordinates, sample, left, latent }
    }
}

/// The rows that a basis is fitted to, in a random order.
fn chosen(count: usize) -> Vec<usize> {
    Draws::new(0).named("basis").permutation(count).into_iter().take(FITTING).collect()
}

/// Of what the directions leave of aligned signals, less their mean.
fn residual(mut sample: DMatrix<f64>, directions: &DMatrix<f64>, width: usize) -> Residual {
    let weights = directions.transpose() * &sample;
    sample.gemm(-1.0, directions, &weights, 1.0);
    Residual::fit(sample, width)
}

/// A row for each component, with its weight in each signal, and a last one for the logarithm of
/// the residual's length. `total` is the signals' variance.
fn project(
    signals: &Signals,
    shifts: &[isize],
    (mean, directions, total): (&[f64], &DMatrix<f64>, f64),
    proceed: impl Fn() -> Result<(), Interrupted>,
) -> Result<Vec<Vec<f64>>, Interrupted> {
    let (components, projection) = (directions.ncols(), directions.transpose());
    let (mut values, all) =
        (DMatrix::zeros(components + 1, shifts.len()), Vec::from_iter(0..shifts.len()));
    for (rows, shifts) in all.chunks(CHUNK).zip(shifts.chunks(CHUNK)) {
        proceed()?;
        let mut chunk = aligned(signals, rows, shifts);
        chunk.iter_mut().zip(mean.iter().cycle()).for_each(|(value, mean)| *value -= mean);
        let weights = &projection * &chunk;
        values.view_mut((0, rows[0]), weights.shape()).copy_from(&weights);
        for (at, &row) in rows.iter().enumerate() {
            let square = chunk.column(at).norm_squared() - weights.column(at).norm_squared();
            values[(components, row)] = square.max(0.01 * NEGLIGIBLE * total).ln() / 2.0;
        }
    }
    Ok(values.row_iter().map(|row| row.iter().copied().collect()).collect())
}

/// A generator's output is continuous, so a whole shift is spread over all that rounds to it.
fn spread(shifts: &[isize]) -> Vec<f64> {
    let within = |row| f64::from(Draws::new(0).named("shift").at(row).uniform());
    shifts.iter().enumerate().map(|(row, &shift)| shift as f64 + within(row) - 0.5).collect()
}

/// See [`Description::peak`] and [`Description::range`].
fn bounds(signals: &Signals) -> (Option<f32>, [Option<f32>; 2]) {
    let ends =
        |row: &[f32]| row.iter().fold([f32::MAX, f32::MIN], |[a, b], &it| [a.min(it), b.max(it)]);
    let all = Vec::from_iter(signals.rows().map(ends));
    let extremes = ends(all.as_flattened());
    let peak = extremes[1].max(-extremes[0]);
    let is_near = |a: f32, b: f32| (a - b).abs() <= 0.02 * (extremes[1] - extremes[0]);
    let range = [0, 1].map(|end| {
        let reaching = all.iter().filter(|own| is_near(own[end], extremes[end])).count();
        (reaching > 1 && reaching > all.len() / 10).then_some(extremes[end])
    });
    // Signals that stay at their peak were clipped or are flat there. They were not scaled to it.
    let at_peak = |row: &[f32]| row.iter().filter(|it| it.abs() >= (1.0 - 1e-6) * peak).count();
    let mut counts = Vec::from_iter(signals.rows().map(at_peak));
    counts.sort_unstable();
    ((counts[0] > 0 && counts[counts.len() / 2] <= 2 && peak > 0.0).then_some(peak), range)
}
