//! A generator's network, and a trained one as it is saved.

use crate::basis::{Basis, Description};
use anyhow::{Context, Result, ensure};
use pipe_format_model::{MODEL, Model, WEIGHTS};
use pipe_nn::{Arrays, Graph, Layer, Plan, PlanError, State};
use serde::Deserialize;
use std::path::Path;

/// A network from `latent` numbers to one signal of `shape`. With `classes`, its second input has a
/// weight for each, which the first layer takes after the latent numbers.
pub fn plan(
    layers: &[Layer],
    latent: usize,
    classes: Option<usize>,
    shape: &[usize],
) -> Result<Plan, PlanError> {
    let mut graph = Graph::new(shape);
    let mut input = graph.input(&[latent]);
    if let Some(count) = classes {
        let class = graph.input(&[count]);
        input = graph.concat(&input, &class);
    }
    let (output, plan) = (graph.layers(layers, input)?, graph.finish()?);
    if output.split() == (shape, 1) {
        return Ok(plan);
    }
    let hint =
        if output.split().1 == 1 && output.covers(shape) { "; end it with `crop`" } else { "" };
    let message =
        format!("the generator makes {:?}, but the signals are {shape:?}{hint}", output.shape);
    Err(PlanError { layer: layers.len() - 1, message })
}

pub struct Generator {
    pub model: Model,
    pub plan: Plan,
    pub state: State,
    pub(crate) basis: Option<Basis>,
}

impl Generator {
    pub fn basis_description(&self) -> Option<&Description> {
        self.basis.as_ref().map(|basis| &basis.description)
    }

    /// Reads a model's folder.
    pub fn read(folder: &Path) -> Result<Self> {
        let model = Model::read(folder)?;
        let is_shape = matches!(model.shape.len(), 1 | 2) && !model.shape.contains(&0);
        ensure!(is_shape, "{MODEL} describes signals of shape {:?}", model.shape);
        let description = model.basis.as_ref().map(Description::deserialize).transpose();
        let description =
            description.with_context(|| format!("cannot read the basis of {MODEL}"))?;
        let read_arrays = || {
            let mut arrays = Arrays::read(&folder.join(WEIGHTS))?;
            let basis = description.map(|it| Basis::restore(it, &model.shape, &mut arrays));
            anyhow::Ok((basis.transpose()?, arrays))
        };
        let unreadable = || format!("cannot read {WEIGHTS}");
        let (basis, arrays) = read_arrays().with_context(unreadable)?;
        let read_plan = || {
            let (latent, shape) = match &basis {
                Some(basis) => (model.latent.saturating_sub(basis.noise()), &vec![basis.size()]),
                None => (model.latent, &model.shape),
            };
            ensure!(latent > 0, "its `latent` is too small");
            let classes = model.condition.as_ref().map(|it| it.classes.len());
            ensure!(classes != Some(0), "its `condition` has no classes");
            Ok(plan(&Vec::<Layer>::deserialize(&model.generator)?, latent, classes, shape)?)
        };
        let plan = read_plan().with_context(|| format!("cannot build the generator of {MODEL}"))?;
        let state = State::with_weights(&plan, arrays).with_context(unreadable)?;
        Ok(Self { model, plan, state, basis })
    }
}
