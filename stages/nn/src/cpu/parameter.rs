//! Trained values, and the optimisers that step them.

use super::kernels::{
    planes::Buffer,
    simd::{Isa, LINE},
};
use crate::{Arrays, Optimizer, State, Update};
use std::ops::Range;

/// An [`Update`], as it is carried out.
#[derive(Clone, Copy, Debug)]
pub(super) struct Descent {
    pub isa: Isa,
    pub rule: Update,
    /// Counted from 1.
    pub number: u32,
    /// What each of Adam's moments is multiplied by, as it started from zero.
    corrections: [f32; 2],
}

impl Descent {
    pub fn new(isa: Isa, rule: Update, number: u32) -> Self {
        let corrections = match rule.optimizer {
            Optimizer::Adam { betas, .. } => {
                betas.map(|beta| (1.0 - beta.powf(number.into())).recip() as f32)
            }
            Optimizer::RmsProp { .. } => [1.0; 2],
        };
        Self { isa, rule, number, corrections }
    }

    /// Whether a step reads the running mean of the gradient. If not, that is not kept up.
    fn has_momentum(&self) -> bool {
        matches!(self.rule.optimizer, Optimizer::Adam { betas: [beta, _], .. } if beta > 0.0)
    }
}

/// Some rows and columns of one of a network's arrays, taken as a matrix.
#[derive(Debug)]
pub(super) struct Part {
    pub name: String,
    /// Where each of its rows starts in the array.
    pub rows: Vec<usize>,
    pub columns: usize,
}

/// A part, laid out as the kernels read weights: the first line of every row, then the second line
/// of every row, and so on. The spare columns of the last line hold zeros.
#[derive(Debug)]
pub(super) struct Parameter {
    part: Part,
    pub values: Buffer,
    /// Each is empty while it is zero.
    moments: [Buffer; 2],
    /// `None` while it equals the values.
    average: Option<Buffer>,
}

impl Part {
    fn length(&self) -> usize {
        self.rows.len() * self.columns.next_multiple_of(LINE)
    }

    /// Visits each line: its place in a parameter, and its span of the array.
    fn each_line(&self, mut visit: impl FnMut(usize, Range<usize>)) {
        for (row, &start) in self.rows.iter().enumerate() {
            for column in (0..self.columns).step_by(LINE) {
                let span = start + column..start + self.columns.min(column + LINE);
                visit(column * self.rows.len() + row * LINE, span);
            }
        }
    }

    fn gather(&self, arrays: &Arrays) -> Buffer {
        let (array, mut values) = (&arrays.0[&self.name].values, Buffer::zeros(self.length()));
        self.each_line(|at, span| values[at..][..span.len()].copy_from_slice(&array[span]));
        values
    }
}

impl Parameter {
    pub fn new(state: &State, part: Part) -> Self {
        let moment =
            |arrays| if state.updates > 0 { part.gather(arrays) } else { Buffer::default() };
        let differs = |average: &&Arrays| {
            let [values, average] = [&state.weights, average].map(|it| &it.0[&part.name].values);
            part.rows
                .iter()
                .any(|&at| values[at..][..part.columns] != average[at..][..part.columns])
        };
        Self {
            values: part.gather(&state.weights),
            moments: state.moments.each_ref().map(moment),
            average: state.averaged().filter(differs).map(|it| part.gather(it)),
            part,
        }
    }

    /// The array `name`, as one row.
    pub fn whole(state: &State, name: String) -> Self {
        let columns = state.weights.0[&name].values.len();
        Self::new(state, Part { name, rows: vec![0], columns })
    }

    /// The values of one that is [`Self::whole`].
    pub fn row(&self) -> &[f32] {
        &self.values[..self.part.columns]
    }

    /// Steps one that is [`Self::whole`].
    pub fn update(&mut self, descent: &Descent, gradient: &mut [f32]) {
        self.ready(descent);
        descent.isa.run(
            #[inline(always)]
            || self.step(descent, 0, gradient),
        );
    }

    /// Makes the memory that [`Self::step`] needs.
    pub fn ready(&mut self, descent: &Descent) {
        for moment in &mut self.moments[usize::from(!descent.has_momentum())..] {
            moment.reuse(self.values.len());
        }
        let average = || self.average.take().unwrap_or_else(|| self.values.clone());
        self.average = (descent.rule.keep > 0.0).then(average);
    }

    /// Steps the values from `first` on along their `gradient`, which it may change.
    #[inline(always)]
    pub fn step(&mut self, descent: &Descent, first: usize, gradient: &mut [f32]) {
        let (Update { optimizer, rate, l2, clip, keep }, [means, squares]) =
            (descent.rule, &mut self.moments);
        let (values, squares) =
            (&mut self.values[first..][..gradient.len()], &mut squares[first..]);
        if l2 > 0.0 {
            add_scaled(gradient, values, l2 as f32);
        }
        // `memory` is that of the gradient's square. The step is `rate · mean / scale(square)`.
        let limit = clip.unwrap_or(f32::INFINITY);
        macro_rules! descend {
            ($means:expr, $memory:expr, $rate:expr, $square:ident => $scale:expr) => {{
                let (memory, rate) = ($memory as f32, $rate);
                let each = values.iter_mut().zip(squares).zip(gradient.iter().zip($means));
                for ((value, $square), (gradient, mean)) in each {
                    *$square = memory * *$square + (1.0 - memory) * (gradient * gradient);
                    *value = (*value - rate * mean / $scale).clamp(-limit, limit);
                }
            }};
        }
        match optimizer {
            Optimizer::Adam { betas, epsilon } => {
                let ([of_mean, of_square], epsilon) = (descent.corrections, epsilon as f32);
                let means = match descent.has_momentum() {
                    true => blend(&mut means[first..], gradient, betas[0] as f32),
                    false => gradient,
                };
                descend!(means, betas[1], rate as f32 * of_mean, square => (*square * of_square).sqrt() + epsilon);
            }
            Optimizer::RmsProp { rho, epsilon } => {
                descend!(&*gradient, rho, rate as f32, square => (*square + epsilon as f32).sqrt());
            }
        }
        if let Some(average) = &mut self.average {
            blend(&mut average[first..], values, keep);
        }
    }

    /// Writes `values`, laid out as this parameter is, to its place in `arrays`.
    pub fn scatter(&self, values: &[f32], arrays: &mut Arrays) {
        let array = arrays.values_mut(&self.part.name);
        self.part
            .each_line(|at, span| array[span.clone()].copy_from_slice(&values[at..][..span.len()]));
    }

    /// `state` starts as zeros.
    pub fn save(&self, state: &mut State) {
        self.scatter(&self.values, &mut state.weights);
        self.scatter(self.average.as_ref().unwrap_or(&self.values), &mut state.average);
        for (moment, arrays) in self.moments.iter().zip(&mut state.moments) {
            if !moment.is_empty() {
                self.scatter(moment, arrays);
            }
        }
    }
}

/// Moves `average` towards `values`, keeping the share `keep` of it, and gives it.
#[inline(always)]
pub(super) fn blend<'a>(average: &'a mut [f32], values: &[f32], keep: f32) -> &'a [f32] {
    for (average, value) in average.iter_mut().zip(values) {
        *average = keep * *average + (1.0 - keep) * value;
    }
    average
}

#[inline(always)]
pub(super) fn add_scaled(sum: &mut [f32], values: &[f32], factor: f32) {
    for (sum, value) in sum.iter_mut().zip(values) {
        *sum += factor * value;
    }
}
