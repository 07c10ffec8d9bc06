//! From a basis's coordinates to signals, in ONNX operators. It follows `pipe-gan`'s `Decoder`.

use super::{
    builder::{Builder, Name, int, ints},
    onnx,
};
use pipe_gan::{BasisDescription, Landmark};
use pipe_nn::{Array, Arrays};
use std::f64::consts::TAU;

pub struct Decoder<'a> {
    pub graph: &'a mut Builder,
    pub description: &'a BasisDescription,
    /// The model's, which `Generator::read` has checked.
    pub arrays: &'a Arrays,
    /// Of a signal. A series is an image of one row.
    pub height: usize,
    pub width: usize,
}

impl<'a> Decoder<'a> {
    /// The residual and the shift take the columns of `noise` from `first` on.
    pub fn decode(&mut self, coordinates: &Name, noise: &Name, first: usize) -> Name {
        let BasisDescription { components, align, free_shift, residual, .. } = *self.description;
        let scaled = self.by("Mul", coordinates, "scales");
        let values = self.by("Add", &scaled, "offsets");
        let weights = self.graph.columns(&values, 0..components);
        let (mut signals, mut next) = (self.by("MatMul", &weights, "directions"), first);
        if residual {
            let logarithm = self.graph.columns(&values, [self.array("scales").values.len() - 1]);
            let loudness = self.graph.op("Exp", &[&logarithm]);
            let drawn = self.residual(noise, &mut next);
            let drawn = self.graph.op("Mul", &[&drawn, &loudness]);
            signals = self.graph.op("Add", &[&signals, &drawn]);
        }
        signals = self.by("Add", &signals, "mean");
        if align != Landmark::None {
            let (from, column) = if free_shift { (noise, next) } else { (&values, components) };
            let made = self.graph.columns(from, [column]);
            let shifts = self.real_shifts(&made);
            signals = self.roll(&signals, &shifts);
        }
        self.confine(signals)
    }

    /// It takes the columns of `noise` from `next` on, and moves that past them.
    fn residual(&mut self, noise: &Name, next: &mut usize) -> Name {
        let (height, width) = (self.height, self.width);
        let [weights, white] = [self.array("residual.deviations").values.len(), height * width]
            .map(|count| {
                *next += count;
                self.graph.columns(noise, *next - count..*next)
            });
        let coloured = self.colour(&white);
        let lines = self.graph.reshape(&coloured, &[height, width]);
        let mixing = self.constant("residual.mixing");
        let mixed = self.graph.op("MatMul", &[&mixing, &lines]);
        let mixed = self.graph.reshape(&mixed, &[height * width]);
        let mut rest = self.by("Mul", &mixed, "residual.envelope");
        let [basis, own] = ["directions", "residual.directions"].map(|name| self.constant(name));
        for known in [&basis, &own] {
            let along = self.graph.op_with("Gemm", &[&rest, known], [int("transB", 1)]);
            let part = self.graph.op("MatMul", &[&along, known]);
            rest = self.graph.op("Sub", &[&rest, &part]);
        }
        let squares =
            self.array("residual.envelope").values.iter().map(|&it| f64::from(it).powi(2));
        let length = self.graph.op_with("ReduceL2", &[&rest], [ints("axes", &[1])]);
        let rest = self.rescale(&rest, &length, squares.sum::<f64>().sqrt() as f32);
        let weights = self.by("Mul", &weights, "residual.deviations");
        let largest = self.graph.op("MatMul", &[&weights, &own]);
        self.graph.op("Add", &[&rest, &largest])
    }

    /// Gives each line the residual's spectrum. It is a convolution around the line's ends, since
    /// few runtimes have a Fourier transform.
    fn colour(&mut self, white: &Name) -> Name {
        let (width, spectrum) = (self.width, &self.array("residual.spectrum").values);
        let cosines = Vec::from_iter((0..width).map(|at| (TAU * at as f64 / width as f64).cos()));
        let tap = |lag: usize| {
            let term =
                |bin: usize| f64::from(spectrum[bin.min(width - bin)]) * cosines[bin * lag % width];
            (0..width).map(term).sum::<f64>() as f32
        };
        let kernel = self.graph.floats(&[1, 1, width], &Vec::from_iter((0..width).map(tap)));
        let lines = self.graph.reshape(white, &[width]);
        let twice = self.graph.columns(&lines, (0..width).chain(0..width - 1));
        let twice = self.graph.reshape(&twice, &[1, 2 * width - 1]);
        self.graph.op("Conv", &[&twice, &kernel])
    }

    /// Goes straight between the quantiles. That is the first one, and then a share of each rise.
    fn real_shifts(&mut self, made: &Name) -> Name {
        let [from, to] = ["shifts.made", "shifts.real"].map(|name| &self.array(name).values);
        let [runs, rises] =
            [from, to].map(|it| Vec::from_iter(it.array_windows().map(|[a, b]| b - a)));
        let runs = Vec::from_iter(runs.iter().map(|run| run.max(1e-30)));
        let (graph, count) = (&mut *self.graph, runs.len());
        let beyond = graph.op_by("Sub", made, &[count], &from[..count]);
        let shares = graph.op_by("Div", &beyond, &[count], &runs);
        let shares = graph.op_scalar("Max", &shares, 0.0);
        let shares = graph.op_scalar("Min", &shares, 1.0);
        let risen = graph.op_by("MatMul", &shares, &[count, 1], &rises);
        let shifts = graph.op_scalar("Add", &risen, to[0]);
        graph.op("Round", &[&shifts])
    }

    fn roll(&mut self, signals: &Name, shifts: &Name) -> Name {
        let (graph, width) = (&mut *self.graph, self.width as i64);
        let shifts = graph.op_with("Cast", &[shifts], [int("to", onnx::INT64.into())]);
        let all = 0..self.height as i64 * width;
        let (places, period) =
            (graph.integers(&Vec::from_iter(all.clone())), graph.integers(&[width]));
        let starts = graph.integers(&Vec::from_iter(all.map(|place| place - place % width)));
        let earlier = graph.op("Sub", &[&places, &shifts]);
        let within = graph.op("Mod", &[&earlier, &period]);
        let sources = graph.op("Add", &[&starts, &within]);
        graph.op_with("GatherElements", &[signals, &sources], [int("axis", 1)])
    }

    /// Gives the signals the peak and the range that the training signals share.
    fn confine(&mut self, mut signals: Name) -> Name {
        if let Some(peak) = self.description.peak {
            let magnitudes = self.graph.op("Abs", &[&signals]);
            let own = self.graph.op_with("ReduceMax", &[&magnitudes], [ints("axes", &[1])]);
            signals = self.rescale(&signals, &own, peak);
        }
        for (operator, bound) in ["Max", "Min"].into_iter().zip(self.description.range) {
            signals =
                bound.map(|it| self.graph.op_scalar(operator, &signals, it)).unwrap_or(signals);
        }
        signals
    }

    /// Scales each row from its `own` size to the `wanted` one.
    fn rescale(&mut self, rows: &Name, own: &Name, wanted: f32) -> Name {
        let own = self.graph.op_scalar("Max", own, 1e-30);
        let unit = self.graph.op("Div", &[rows, &own]);
        self.graph.op_scalar("Mul", &unit, wanted)
    }

    fn by(&mut self, operator: &str, value: &Name, array: &str) -> Name {
        let constant = self.constant(array);
        self.graph.op(operator, &[value, &constant])
    }

    fn constant(&mut self, name: &str) -> Name {
        let Array { shape, values } = self.array(name);
        self.graph.floats(shape, values)
    }

    fn array(&self, name: &str) -> &'a Array {
        &self.arrays.0[&format!("basis.{name}")]
    }
}
