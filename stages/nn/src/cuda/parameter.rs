//! One trained array on the card, with its gradient and the optimiser's state.

use super::{command::Varying, memory::Buffer, stream::Stream};
use crate::{Arrays, Fault, Optimizer, State, Update};
use bytemuck::{Pod, Zeroable};

/// An [`Update`], as the kernel takes it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Descent {
    is_adam: u32,
    rate: f32,
    betas: [f32; 2],
    /// What Adam's moments are divided by.
    debias: [f32; 2],
    epsilon: f32,
    l2: f32,
    clip: f32,
    keep: f32,
}

impl Descent {
    /// `number` counts the updates from 1.
    pub fn new(update: Update, number: u32) -> Self {
        let (is_adam, betas, epsilon) = match update.optimizer {
            Optimizer::Adam { betas, epsilon } => (1, betas, epsilon),
            Optimizer::RmsProp { rho, epsilon } => (0, [0.0, rho], epsilon),
        };
        let betas = betas.map(|it| it as f32);
        Self {
            is_adam,
            rate: update.rate as f32,
            betas,
            debias: betas.map(|beta| 1.0 - beta.powi(number.min(i32::MAX as u32) as i32)),
            epsilon: epsilon as f32,
            l2: update.l2 as f32,
            clip: update.clip.unwrap_or(f32::INFINITY),
            keep: update.keep,
        }
    }
}

/// How an array of `[down, across, rows, columns]` values lies on the card: with its first two axes
/// swapped, and its last two padded with zeros. The padding's gradient is zero, so it stays so.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arrangement {
    pub shape: [usize; 4],
    /// The rows and the columns on the card.
    pub padded: [usize; 2],
}

impl Arrangement {
    fn length(&self) -> usize {
        self.shape[0] * self.shape[1] * self.padded[0] * self.padded[1]
    }

    /// Where each of the array's rows starts on the card.
    fn starts(self) -> impl Iterator<Item = usize> {
        let Self { shape: [down, across, rows, _], padded: [height, width] } = self;
        (0..down * across * rows).map(move |at| {
            let (tap, row) = (at / rows, at % rows);
            ((tap % across * down + tap / across) * height + row) * width
        })
    }
}

#[derive(Debug)]
pub(super) struct Parameter {
    name: String,
    arrangement: Arrangement,
    pub values: Buffer,
    /// Its shares, end to end.
    pub gradient: Buffer,
    shares: usize,
    average: Buffer,
    moments: [Buffer; 2],
}

impl Parameter {
    pub fn new(
        stream: &Stream,
        state: &State,
        name: String,
        arrangement: Arrangement,
        shares: usize,
    ) -> Result<Self, Fault> {
        let upload = |arrays: &Arrays| {
            let mut arranged = vec![0.0; arrangement.length()];
            let rows = arrays.0[&name].values.chunks(arrangement.shape[3]);
            for (row, start) in rows.zip(arrangement.starts()) {
                arranged[start..start + row.len()].copy_from_slice(row);
            }
            stream.upload(&arranged)
        };
        Ok(Self {
            values: upload(&state.weights)?,
            average: upload(state.averaged().unwrap_or(&state.weights))?,
            moments: [upload(&state.moments[0])?, upload(&state.moments[1])?],
            gradient: stream.zeros(shares * arrangement.length())?,
            name,
            arrangement,
            shares,
        })
    }

    pub fn plain(stream: &Stream, state: &State, name: String) -> Result<Self, Fault> {
        let length = state.weights.0[&name].values.len();
        Self::new(
            stream,
            state,
            name,
            Arrangement { shape: [1, 1, 1, length], padded: [1, length] },
            1,
        )
    }

    pub fn update(&self, stream: &Stream, descent: Descent) -> Result<(), Fault> {
        let Self { shares, gradient, values, average, moments: [first, second], .. } = self;
        stream.launch(
            "descend",
            values.length(),
            &[shares, &Varying(&[descent]), gradient, values, average, first, second],
        )
    }

    pub fn save(&self, stream: &Stream, state: &mut State) -> Result<(), Fault> {
        let [first, second] = &mut state.moments;
        self.write(&stream.download(&self.values)?, &mut state.weights);
        self.write(&stream.download(&self.average)?, &mut state.average);
        self.write(&stream.download(&self.moments[0])?, first);
        self.write(&stream.download(&self.moments[1])?, second);
        Ok(())
    }

    pub fn save_gradient(&self, stream: &Stream, arrays: &mut Arrays) -> Result<(), Fault> {
        let (shares, length) = (stream.download(&self.gradient)?, self.values.length());
        let sum = |at| shares[at..].iter().step_by(length).sum();
        self.write(&Vec::from_iter((0..length).map(sum)), arrays);
        Ok(())
    }

    fn write(&self, arranged: &[f32], arrays: &mut Arrays) {
        let rows = arrays.values_mut(&self.name).chunks_mut(self.arrangement.shape[3]);
        for (row, start) in rows.zip(self.arrangement.starts()) {
            row.copy_from_slice(&arranged[start..start + row.len()]);
        }
    }
}
