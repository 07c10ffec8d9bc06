//! Batch normalisation. Its shift is added with the activation, as a bias is.

use super::{memory::Buffer, parameter::Parameter, stream::Stream, sum::Sum};
use crate::{
    Fault, State,
    plan::{NORM_EPSILON, NORM_MOMENTUM, Step},
};

#[derive(Debug)]
pub(super) struct Norm {
    step: Step,
    pub scale: Parameter,
    pub shift: Parameter,
    /// The mean and the variance.
    running: [Buffer; 2],
    /// One over the deviation of each channel, in the last forward pass.
    inverse: Buffer,
}

impl Norm {
    pub fn new(stream: &Stream, state: &State, step: Step) -> Result<Self, Fault> {
        let running = |kind| stream.upload(&state.weights.0[&step.name(kind)].values);
        Ok(Self {
            step,
            scale: Parameter::plain(stream, state, step.name("scale"))?,
            shift: Parameter::plain(stream, state, step.name("shift"))?,
            running: [running("mean")?, running("variance")?],
            inverse: stream.empty(step.channels)?,
        })
    }

    fn sum<'a>(&self, values: &'a Buffer, factors: Option<&'a Buffer>, samples: usize) -> Sum<'a> {
        let Step { output, channels, .. } = self.step;
        Sum { values, factors, shape: [1, samples * output / channels, channels] }
    }

    /// It leaves `values` normalised. While it `trains`, it uses the batch's statistics.
    pub fn forward(
        &self,
        stream: &Stream,
        values: &Buffer,
        samples: usize,
        trains: bool,
    ) -> Result<Buffer, Fault> {
        let (channels, length) = (self.step.channels, samples * self.step.output);
        let (mean, count) = if trains {
            self.sum(values, Some(values), samples).write_to(stream, &self.inverse)?;
            (self.sum(values, None, samples).take(stream)?, length / channels)
        } else {
            (stream.empty(channels)?, 0)
        };
        let (Self { running: [level, variance], inverse, scale, .. }, epsilon) =
            (self, NORM_EPSILON as f32);
        stream.launch(
            "statistics",
            channels,
            &[&count, &NORM_MOMENTUM, &epsilon, level, variance, &mean, inverse],
        )?;
        let result = stream.empty(length)?;
        stream.launch(
            "normalize",
            length,
            &[&channels, &mean, inverse, &scale.values, values, &result],
        )?;
        Ok(result)
    }

    /// Adds to the scale's gradient, and gives the input's.
    pub fn backward(
        &self,
        stream: &Stream,
        [normal, gradient]: &[Buffer; 2],
        samples: usize,
    ) -> Result<Buffer, Fault> {
        let (channels, length) = (self.step.channels, samples * self.step.output);
        let level = self.sum(gradient, None, samples).take(stream)?;
        let tilt = self.sum(gradient, Some(normal), samples).take(stream)?;
        Sum { values: &tilt, factors: None, shape: [1, 1, channels] }
            .add_to(stream, &self.scale.gradient)?;
        let (result, scale) = (stream.empty(length)?, &self.scale.values);
        stream.launch(
            "normalize_gradient",
            length,
            &[&channels, &self.inverse, scale, &level, &tilt, normal, gradient, &result],
        )?;
        Ok(result)
    }

    /// The running statistics are averages already, so they also serve the averaged weights.
    pub fn save_statistics(&self, stream: &Stream, state: &mut State) -> Result<(), Fault> {
        for (kind, buffer) in ["mean", "variance"].into_iter().zip(&self.running) {
            let (name, values) = (self.step.name(kind), stream.download(buffer)?);
            state.weights.values_mut(&name).copy_from_slice(&values);
            state.average.values_mut(&name).copy_from_slice(&values);
        }
        Ok(())
    }
}
