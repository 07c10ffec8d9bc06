//! The `generate` stage.

use crate::basis::{Basis, Description};
use anyhow::{Context, Result, ensure};
use pipe_api::{GpuUse, InputSpec, Job, Outline, Outlines, SettingError, Stage};
use pipe_format_model::{MODEL, Model, WEIGHTS};
use pipe_format_signals::{Meta, Signals, npy};
use pipe_nn::{
    Arrays, Backend, Draws, Layer, Mode, Plan, State,
    cpu::Cpu,
    cuda::{self, Cuda, Products},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{fs, ops::Range, path::Path};

/// The generator's input for each signal.
const LATENT: &str = "latent.npy";
/// 8 GiB of f32.
const MAX_VALUES: usize = 1 << 31;
/// Signals made between two looks at the clock and the cores.
const CHUNK: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Generate {
    count: usize,
    /// Signal i depends only on the model, this seed and i.
    seed: u64,
}

impl Default for Generate {
    fn default() -> Self {
        Self { count: 6000, seed: 0 }
    }
}

struct Generator {
    plan: Plan,
    state: State,
    basis: Option<Basis>,
}

impl Generator {
    fn read(folder: &Path, model: &Model) -> Result<Self> {
        let description = model.basis.as_ref().map(Description::deserialize).transpose();
        let description =
            description.with_context(|| format!("cannot read the basis of {MODEL}"))?;
        let read_arrays = || {
            let mut arrays = Arrays::from_safetensors(&fs::read(folder.join(WEIGHTS))?)?;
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
            Ok(Plan::generator(&Vec::<Layer>::deserialize(&model.generator)?, latent, shape)?)
        };
        let plan = read_plan().with_context(|| format!("cannot build the generator of {MODEL}"))?;
        Ok(Self {
            state: State::with_weights(&plan, arrays).with_context(unreadable)?,
            plan,
            basis,
        })
    }
}

impl Generate {
    fn draws(&self) -> Draws {
        Draws::new(self.seed).named("generate")
    }

    fn draw(
        &self,
        job: &Job,
        backend: &impl Backend,
        Generator { plan, state, basis }: &Generator,
        count: usize,
    ) -> Result<Vec<f32>> {
        let (mut network, draws) = (backend.network(plan, state)?, self.draws());
        let mut values = Vec::new();
        for first in (0..count).step_by(CHUNK) {
            job.progress(first, count)?;
            let noise = backend.normal(first..count.min(first + CHUNK), plan.input, draws)?;
            let signals = job.parallel(|| backend.forward(&mut network, &noise, Mode::Infer))?;
            let made = backend.download(signals)?;
            values.extend(match basis {
                Some(basis) => {
                    let rows = first..first + made.len() / plan.output();
                    basis.decode(&made, &self.inputs(rows, plan.input..plan.input + basis.noise()))
                }
                None => made,
            });
        }
        Ok(values)
    }

    /// Some of the standard normal numbers behind some signals. The network takes the first.
    fn inputs(&self, rows: Range<usize>, columns: Range<usize>) -> Vec<f32> {
        let of_row = |draws: Draws| columns.clone().map(move |column| draws.at(column).normal());
        rows.flat_map(|row| of_row(self.draws().at(row))).collect()
    }

    fn check_count(&self, shape: &[usize]) -> Result<(), SettingError> {
        let most = MAX_VALUES / shape.iter().product::<usize>().max(1);
        SettingError::unless(
            (1..=most).contains(&self.count),
            "count",
            format!("must be from 1 to {most}"),
        )
    }
}

impl Stage for Generate {
    const NAME: &str = "generate";
    const ABOUT: &str = "Draws signals from a trained generator";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../meanings/generate.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&["model"]);
    const GPU: bool = true;

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        let shape = inputs.get("model").shape;
        self.check_count(shape.as_deref().unwrap_or_default())?;
        Ok(Outline { shape, count: Some(self.count), holdout: Some(0), ..Outline::default() })
    }

    fn run(&self, job: &Job) -> Result<()> {
        let folder = job.input("model")?;
        let model = Model::read(folder)?;
        let Model { shape, latent, data, .. } = model.clone();
        let is_shape = matches!(shape.len(), 1 | 2) && !shape.contains(&0);
        ensure!(is_shape, "{MODEL} describes signals of shape {shape:?}");
        self.check_count(&shape).and(self.check_count(&[latent]))?;
        let generator = Generator::read(folder, &model)?;
        let plan = &generator.plan;

        let operations = (2 * CHUNK * plan.multiplications()) as f64;
        let gains = cuda::gains(self.count.div_ceil(CHUNK), operations);
        let mut values = match job.gpu(GpuUse { bytes: cuda::memory([(plan, CHUNK)], 0), gains })? {
            // TF32 would add noise to the signals, and cuBLAS rounds a shorter chunk otherwise.
            Some(gpu) => {
                let count = self.count.next_multiple_of(CHUNK);
                self.draw(job, &Cuda::open(gpu, Products::Exact)?, &generator, count)?
            }
            None => self.draw(job, &Cpu::default(), &generator, self.count)?,
        };
        values.truncate(self.count * shape.iter().product::<usize>());
        ensure!(
            values.iter().all(|value| value.is_finite()),
            crate::diverged("the model has diverged: its signals are not finite".into())
        );
        Signals { shape, values }.write(job.out)?;
        let values = self.inputs(0..self.count, 0..latent);
        npy::write(&job.out.join(LATENT), &Signals { shape: vec![latent], values })?;
        Meta { generated: true, ..data }.write(job.out)
    }
}
