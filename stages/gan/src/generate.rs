//! The `generate` stage.

use crate::{
    generator::Generator,
    mixtures::{self, Hybrid, Mixtures, Shares},
    trainer,
};
use anyhow::{Result, bail, ensure};
use pipe_api::{InputSpec, Job, Outline, Outlines, SettingError, Stage};
use pipe_format_model as model;
use pipe_format_signals::{Meta, PARAMS, Signals, npy};
use pipe_learning::{Demand, Device, on_device};
use pipe_nn::{Backend, Draws, Mode, cuda::Products};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{
    ops::Range,
    path::{Path, PathBuf},
};

/// The generator's input for each signal.
const LATENT: &str = "latent.npy";
/// 8 GiB of f32.
const MAX_VALUES: usize = 1 << 31;
/// Signals made between two looks at the clock and the cores.
const CHUNK: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Generate {
    /// A model's folder, such as one that a colleague sent, in place of the input `model`.
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<PathBuf>,
    count: usize,
    /// Signal i depends only on the model, these settings and i, but not on `count`.
    seed: u64,
    /// For a conditional model: the classes to make, or their shares. By default the training set's.
    #[serde(skip_serializing_if = "Option::is_none")]
    classes: Option<Shares>,
    /// For a conditional model: a weight for each class, which every signal then mixes; `simplex` for
    /// a random mixture in each; or a list of classes, for rows that go from one to the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    hybrid: Option<Hybrid>,
    /// Takes the generator as it was after this step, which `train` must have kept with `snapshots`.
    #[serde(skip_serializing_if = "Option::is_none")]
    snapshot: Option<usize>,
}

impl Default for Generate {
    fn default() -> Self {
        Self { path: None, count: 6000, seed: 0, classes: None, hybrid: None, snapshot: None }
    }
}

/// A generator, with what it is to be given.
struct Drawing<'a> {
    generator: &'a Generator,
    mixtures: Option<Mixtures<'a>>,
    draws: Draws,
}

impl Drawing<'_> {
    fn signals(&self, job: &Job, backend: &impl Backend, count: usize) -> Result<Vec<f32>> {
        let Generator { plan, state, basis, model } = self.generator;
        let (mut network, latent) = (backend.network(plan, state)?, plan.inputs[0]);
        let mut values = Vec::new();
        for first in (0..count).step_by(CHUNK) {
            job.progress(first, count)?;
            let rows = first..count.min(first + CHUNK);
            let noise = backend.upload(self.noise(rows.clone(), 0..latent), latent)?;
            let classes = self.mixtures.as_ref().map(|mixtures| {
                let size = plan.inputs[1];
                backend.upload(mixtures.weights[rows.start * size..rows.end * size].into(), size)
            });
            let classes = classes.transpose()?;
            let inputs = trainer::inputs(&noise, &classes);
            let signals = job.parallel(|| backend.forward(&mut network, &inputs, Mode::Infer))?;
            let made = backend.download(signals)?;
            values.extend(match basis {
                Some(basis) => basis.decode(&made, &self.noise(rows, latent..model.latent)),
                None => made,
            });
        }
        Ok(values)
    }

    /// Some of the standard normal numbers behind some signals. The network takes the first.
    fn noise(&self, rows: Range<usize>, columns: Range<usize>) -> Vec<f32> {
        let run = self.mixtures.as_ref().map_or(1, |mixtures| mixtures.run);
        let of_row = |draws: Draws| columns.clone().map(move |column| draws.at(column).normal());
        rows.flat_map(|row| of_row(self.draws.at(row / run))).collect()
    }
}

impl Generate {
    fn check_count(&self, shape: &[usize]) -> Result<(), SettingError> {
        let most = MAX_VALUES / shape.iter().product::<usize>().max(1);
        SettingError::unless(
            (1..=most).contains(&self.count),
            "count",
            format!("must be from 1 to {most}"),
        )
    }

    fn mixtures<'a>(&self, generator: &'a Generator, count: usize) -> Result<Option<Mixtures<'a>>> {
        let wanted = (self.classes.as_ref(), self.hybrid.as_ref());
        let Some(condition) = &generator.model.condition else {
            if wanted != (None, None) {
                bail!(
                    "the model has no classes to choose or mix; train it with `condition: label`"
                );
            }
            return Ok(None);
        };
        self.check_count(&[condition.classes.len()])?;
        Mixtures::new(condition, wanted, count, Draws::new(self.seed).named("hybrid")).map(Some)
    }
}

impl Stage for Generate {
    const NAME: &str = "generate";
    const ABOUT: &str = "Draws signals from a trained generator";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../meanings/generate.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&["model"]);
    const OPTIONAL_INPUTS: &[&str] = &["model"];
    const GPU: bool = true;

    fn files(&self) -> Vec<&Path> {
        self.path.as_deref().into_iter().collect()
    }

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        let shape = match (&self.path, inputs.inputs.contains_key("model")) {
            (Some(_), true) => {
                Err(SettingError::new("path", "give this or the input `model`, not both"))?
            }
            (None, false) => Err(SettingError::new(
                "",
                "`generate` needs the input `model`, or the `path` of one",
            ))?,
            (Some(path), _) => {
                let model = model::Model::read(&inputs.root.join(path));
                Some(model.map_err(|error| SettingError::new("path", format!("{error:#}")))?.shape)
            }
            (None, _) => inputs.get("model").shape,
        };
        self.check_count(shape.as_deref().unwrap_or_default())?;
        mixtures::check(self.classes.as_ref(), self.hybrid.as_ref())?;
        Ok(Outline { shape, count: Some(self.count), holdout: Some(0), ..Outline::default() })
    }

    fn run(&self, job: &Job) -> Result<()> {
        let folder = match &self.path {
            Some(path) => &job.root.join(path),
            None => job.input("model")?,
        };
        let generator = &Generator::read(&model::folder(folder, self.snapshot)?)?;
        let (plan, model::Model { shape, latent, data, .. }) =
            (&generator.plan, generator.model.clone());
        self.check_count(&shape).and(self.check_count(&[latent]))?;
        // cuBLAS rounds a shorter chunk otherwise.
        let whole_chunks = self.count.next_multiple_of(CHUNK);
        let (mixtures, draws) = (self.mixtures(generator, whole_chunks)?, Draws::new(self.seed));
        let drawing = Drawing { generator, mixtures, draws: draws.named("generate") };

        let demand = Demand {
            networks: vec![(plan, CHUNK)],
            values: 0,
            steps: whole_chunks / CHUNK,
            operations: (2 * CHUNK * plan.multiplications()) as f64,
            // TF32 would add noise to the signals.
            products: Products::Exact,
        };
        let device = Device::choose(job, demand)?;
        let count = if matches!(device, Device::Cpu(_)) { self.count } else { whole_chunks };
        let mut values = on_device!(device, backend => drawing.signals(job, backend, count))?;
        values.truncate(self.count * shape.iter().product::<usize>());
        ensure!(
            values.iter().all(|value| value.is_finite()),
            crate::diverged("the model has diverged: its signals are not finite".into())
        );
        Signals { shape, values }.write(job.out)?;
        let values = drawing.noise(0..self.count, 0..latent);
        npy::write(&job.out.join(LATENT), &Signals { shape: vec![latent], values })?;
        if let Some(mixtures) = &drawing.mixtures {
            mixtures.write(&job.out.join(PARAMS), self.count)?;
        }
        Meta { generated: true, ..data }.write(job.out)
    }
}
