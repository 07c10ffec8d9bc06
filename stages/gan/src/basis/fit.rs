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
use nalgebra::DMatrix;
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
    /// The share of the aligned signals' variance that the components leave.
    pub left: f64,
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
        let mut chosen = Draws::new(0).named("basis").permutation(count);
        chosen.truncate(FITTING);
        let best = || Landmark::best(signals, &chosen[..count.min(CHOOSING)], &proceed);
        let (align, all) = (align.map_or_else(best, Ok)?, Vec::from_iter(0..count));
        let shifts = align.shifts(signals, &all);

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
        let residual = (left > NEGLIGIBLE).then(|| {
            let weights = directions.transpose() * &sample;
            sample.gemm(-1.0, &directions, &weights, 1.0);
            Residual::fit(sample, width)
        });

        // A row for each component, and a last one for the logarithm of the residual's length.
        let (components, projection) = (variances.len(), directions.transpose());
        let mut values = DMatrix::zeros(components + 1, count);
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

        let (mut offsets, mut scales) = (vec![0.0; components], scales(&variances));
        let mut rows =
            Vec::from_iter(values.row_iter().map(|row| Vec::from_iter(row.iter().copied())));
        let lengths = rows.pop().filter(|_| residual.is_some());
        // A generator's output is continuous, so a whole shift is spread over all that rounds to it.
        let spread = |row| {
            shifts[row] as f64 + f64::from(Draws::new(0).named("shift").at(row).uniform()) - 0.5
        };
        let mut shifts = (align != Landmark::None).then(|| Vec::from_iter((0..count).map(spread)));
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
        let size = rows.len();
        let value = |at: usize| {
            ((rows[at % size][at / size] - offsets[at % size]) / scales[at % size]) as f32
        };
        let coordinates =
            Signals { shape: vec![size], values: (0..count * size).map(value).collect() };

        let (peak, range) = bounds(signals);
        let description = Description {
            align,
            components,
            free_shift: free_shifts.is_some(),
            residual: residual.is_some(),
            peak,
            range,
        };
        Ok(Self {
            basis: Basis {
                description,
                width,
                mean,
                directions,
                offsets,
                scales,
                residual,
                shifts: free_shifts,
            },
            sample: chosen.iter().flat_map(|&row| coordinates.row(row)).copied().collect(),
            coordinates,
            left,
        })
    }

    /// A length for the generator's input. One that is a little over the dimension of the data
    /// lets it cover their sheet, and one that is far over makes it stray from it.
    pub fn latent(&self) -> usize {
        (1.5 * dimension::estimate(&self.sample, self.basis.size())).round() as usize + 1
    }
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
