//! The fixed function between what a generator makes and what one of its critics is shown.

use anyhow::{Result, ensure};
use pipe_nn::{Array, Arrays, Backend, Fault, Transform};

#[derive(Clone, Debug)]
pub struct Lens {
    /// One or more, in order.
    pub(crate) parts: Vec<Part>,
    /// Of what the critic is shown.
    pub(crate) shape: Vec<usize>,
}

#[derive(Clone, Debug)]
pub enum Part {
    Transform(Transform),
    Affine(Affine),
}

/// As [`Backend::affine`] takes it: a row for each input, and then the offset.
#[derive(Clone, Debug)]
pub struct Affine {
    pub values: Vec<f32>,
    pub outputs: usize,
}

/// A lens with its matrices on a device.
pub struct Loaded<B: Backend>(Vec<LoadedPart<B::Batch>>);

enum LoadedPart<Batch> {
    Transform(Transform),
    /// The map, and that of its gradient.
    Affine(Batch, Batch),
}

impl Lens {
    /// Adds its matrices to its critic's arrays.
    pub fn store(&self, arrays: &mut Arrays) {
        for (index, part) in self.parts.iter().enumerate() {
            if let Part::Affine(Affine { values, outputs }) = part {
                let array =
                    Array { shape: vec![values.len() / outputs, *outputs], values: values.clone() };
                arrays.0.insert(format!("lens.{index}"), array);
            }
        }
    }

    /// Takes the matrices that [`Self::store`] added, if there are any, in place of its own.
    pub fn restore(&mut self, arrays: &Arrays) -> Result<()> {
        let last = self.parts.len() - 1;
        for (index, part) in self.parts.iter_mut().enumerate() {
            if let (Part::Affine(own), Some(stored)) =
                (part, arrays.0.get(&format!("lens.{index}")))
            {
                let rows = own.values.len() / own.outputs;
                let outputs = if index == last { stored.values.len() / rows } else { own.outputs };
                ensure!(
                    outputs > 0 && stored.shape == [rows, outputs],
                    "a critic's `lens.{index}` is damaged"
                );
                (*own, self.shape) =
                    (Affine { values: stored.values.clone(), outputs }, vec![outputs]);
            }
        }
        Ok(())
    }

    pub fn load<B: Backend>(&self, backend: &B) -> Result<Loaded<B>, Fault> {
        let load = |part: &Part| match *part {
            Part::Transform(transform) => Ok(LoadedPart::Transform(transform)),
            Part::Affine(Affine { ref values, outputs }) => {
                let inputs = values.len() / outputs - 1;
                let transposed =
                    (0..outputs * inputs).map(|at| values[at % inputs * outputs + at / inputs]);
                let back = backend.upload(transposed.chain(vec![0.0; inputs]).collect(), inputs)?;
                Ok(LoadedPart::Affine(backend.upload(values.clone(), outputs)?, back))
            }
        };
        self.parts.iter().map(load).collect::<Result<_, _>>().map(Loaded)
    }
}

impl<B: Backend> Loaded<B> {
    /// What each part gives. The last is what the critic is shown.
    pub fn trace(&self, backend: &B, batch: &B::Batch) -> Result<Vec<B::Batch>, Fault> {
        let mut results = Vec::new();
        for part in &self.0 {
            let input = results.last().unwrap_or(batch);
            results.push(match part {
                LoadedPart::Transform(transform) => backend.transform(input, *transform),
                LoadedPart::Affine(map, _) => backend.affine(input, map),
            }?);
        }
        Ok(results)
    }

    pub fn apply(&self, backend: &B, batch: &B::Batch) -> Result<B::Batch, Fault> {
        Ok(self.trace(backend, batch)?.pop().expect("a lens has a part"))
    }

    /// Takes the gradient of a [`Self::trace`]'s last batch back to one of the parts that
    /// [`Backend::transform_gradient`] sums for the generator.
    pub fn gradient(
        &self,
        backend: &B,
        trace: &[B::Batch],
        mut gradient: B::Batch,
    ) -> Result<(Transform, B::Batch), Fault> {
        for (index, part) in self.0.iter().enumerate().rev() {
            gradient = match *part {
                LoadedPart::Transform(transform) if index == 0 => return Ok((transform, gradient)),
                LoadedPart::Transform(transform) => {
                    backend.transform_gradient(&trace[index - 1], &[(transform, gradient)])
                }
                LoadedPart::Affine(_, ref back) => backend.affine(&gradient, back),
            }?;
        }
        Ok((Transform::IDENTITY, gradient))
    }
}
