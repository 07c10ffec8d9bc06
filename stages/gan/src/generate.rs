//! The `generate` stage.

use crate::{
    basis::Decoder,
    generator::Generator,
    mixtures::{self, Hybrid, Mixtures, Shares},
    trainer,
};
use anyhow::{Result, bail, ensure};
use pipe_api::{InputSpec, Job, Outline, Outlines, SettingError, Stage};
use pipe_format_model as model;
use pipe_format_signals::{Meta, PARAMS, SIGNALS, not_finite, npy};
use pipe_learning::{Demand, Device, on_device};
use pipe_nn::{Backend, Draws, Mode, cpu::Isa, cuda::Products};
use rayon::prelude::*;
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
const CHUNK: usize = 128;
/// Signals that one thread draws the noise of, or decodes.
const PART: usize = 32;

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
    decoder: Option<Decoder<'a>>,
    mixtures: Option<Mixtures<'a>>,
    draws: Draws,
}

impl Drawing<'_> {
    /// Writes the signals and their latent numbers, a chunk at a time.
    fn write<B: Backend>(&self, job: &Job, backend: &B, count: usize) -> Result<()> {
        let Generator { plan, state, model, .. } = self.generator;
        let (mut network, size) =
            (backend.network(plan, state)?, model.shape.iter().product::<usize>());
        let mut signals = npy::Writer::create(&job.out.join(SIGNALS))?;
        let mut latent = npy::Writer::create(&job.out.join(LATENT))?;
        for first in (0..count).step_by(CHUNK) {
            job.progress(first, count)?;
            let kept = CHUNK.min(count - first);
            // cuBLAS rounds a shorter chunk otherwise.
            let rows = first..first + if B::QUEUES { CHUNK } else { kept };
            job.parallel(|| {
                let noise = self.noise(rows.clone());
                let values = &self.signals(backend, &mut network, rows, &noise)?[..kept * size];
                ensure!(
                    not_finite(values).is_none(),
                    crate::diverged("the model has diverged: its signals are not finite".into())
                );
                signals.push(values)?;
                latent.push(&noise[..kept * model.latent])
            })?;
        }
        signals.finish(count, &model.shape)?;
        latent.finish(count, &[model.latent])
    }

    /// The network takes the first of each signal's numbers of `noise`, and a basis the others.
    fn signals<B: Backend>(
        &self,
        backend: &B,
        network: &mut B::Network,
        rows: Range<usize>,
        noise: &[f32],
    ) -> Result<Vec<f32>> {
        let Generator { plan, model, .. } = self.generator;
        let first = noise.chunks(model.latent).flat_map(|row| &row[..plan.inputs[0]]);
        let first = backend.upload(first.copied().collect(), plan.inputs[0])?;
        let classes = self.mixtures.as_ref().map(|mixtures| {
            let size = plan.inputs[1];
            backend.upload(mixtures.weights[rows.start * size..rows.end * size].into(), size)
        });
        let classes = classes.transpose()?;
        let made = backend.forward(network, &trainer::inputs(&first, &classes), Mode::Infer)?;
        let made = backend.download(made)?;
        let Some(decoder) = &self.decoder else { return Ok(made) };
        let others = Vec::from_iter(noise.chunks(model.latent).map(|row| &row[plan.inputs[0]..]));
        let parts = made.par_chunks(PART * decoder.basis.size()).zip(others.par_chunks(PART));
        Ok(parts.map(|(made, noise)| decoder.decode(made, noise)).collect::<Vec<_>>().concat())
    }

    /// The standard normal numbers behind some signals.
    fn noise(&self, rows: Range<usize>) -> Vec<f32> {
        let (run, size) =
            (self.mixtures.as_ref().map_or(1, |it| it.run), self.generator.model.latent);
        let (mut noise, isa) = (vec![0.0; rows.len() * size], Isa::best());
        noise.par_chunks_mut(PART * size).enumerate().for_each(|(part, noise)| {
            let rows = (rows.start + part * PART..).map(|row| self.draws.at(row / run));
            isa.fill_normal(
                noise,
                rows.flat_map(|row| (0..size).map(move |column| row.at(column))),
            );
        });
        noise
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
        let whole_chunks = self.count.next_multiple_of(CHUNK);
        let (mixtures, draws) = (self.mixtures(generator, whole_chunks)?, Draws::new(self.seed));
        let decoder = generator.basis.as_ref().map(Decoder::new);
        let drawing = Drawing { generator, decoder, mixtures, draws: draws.named("generate") };

        let demand = Demand {
            networks: vec![(plan, CHUNK)],
            values: 0,
            steps: whole_chunks / CHUNK,
            operations: (2 * CHUNK * plan.multiplications()) as f64,
            // TF32 would add noise to the signals.
            products: Products::Exact,
        };
        let device = Device::choose(job, demand)?;
        on_device!(device, backend => drawing.write(job, backend, self.count))?;
        if let Some(mixtures) = &drawing.mixtures {
            mixtures.write(&job.out.join(PARAMS), self.count)?;
        }
        Meta { generated: true, ..data }.write(job.out)
    }
}
