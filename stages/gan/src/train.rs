//! The `train` stage.

use crate::{
    Trainer,
    architecture::{Architecture, Networks},
    basis::Fitted,
    checkpoint, fitness,
    losses::LossFile,
    presets::Preset,
    recipe::{self, Optimizer, Schedule},
    trainer,
    view::View,
};
use anyhow::{Result, anyhow, ensure};
use pipe_api::{GpuUse, InputSpec, Job, Outline, Outlines, SettingError, Stage, metrics};
use pipe_format_model::{self as model, Model};
use pipe_format_signals::{Meta, Signals};
use pipe_nn::{
    Arrays, Backend, Draws, Fault, Initialization, Mode, Plan, Precision, State,
    cpu::{Cpu, Isa},
    cuda::{self, Cuda},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    fs,
    time::{Duration, Instant},
};

const CHECKPOINT_EVERY: Duration = Duration::from_secs(60);
/// How often `losses.csv` is brought up to date, for whoever watches the run.
const LOSSES_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Train {
    /// A critic for each view, with its weight η in the generator's loss.
    #[schemars(schema_with = "View::weights_schema")]
    pub(crate) critics: BTreeMap<View, f64>,
    /// A preset's name, or lists of layers.
    architecture: Architecture,
    /// Scales the channels of a preset's convolutions, or the units of `basis`.
    width: f64,
    #[serde(deserialize_with = "Schedule::read")]
    pub(crate) schedule: Schedule,
    pub(crate) optimizer: Optimizer,
    /// λ, the weight of each critic's gradient penalty.
    pub(crate) penalty: f64,
    /// Keeps every critic's weights and biases within this of zero. It takes `penalty: 0`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) clip: Option<f64>,
    pub(crate) initialization: Initialization,
    /// The memory of a moving average of the generator's weights, which is what is saved. 0 is none.
    pub(crate) average: f64,
    /// What the operands of matrix products are rounded to.
    precision: Precision,
    pub(crate) seed: u64,
}

impl Default for Train {
    fn default() -> Self {
        Self {
            critics: [(View::Signal, 1.0)].into(),
            architecture: Architecture::Preset(Preset::Small),
            width: 1.0,
            schedule: Schedule::default(),
            optimizer: Optimizer::default(),
            penalty: 1.0,
            clip: None,
            initialization: Initialization::Glorot,
            average: 0.99,
            precision: Precision::F32,
            seed: 0,
        }
    }
}

impl Stage for Train {
    const NAME: &str = "train";
    const ABOUT: &str = "Trains a WGAN with a critic for each view: a WGAN, a DVGAN or another mix";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../meanings/train.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&["signals"]);
    const GPU: bool = true;

    fn fill_in(with: &mut serde_json::Value) {
        if Architecture::deserialize(&with["architecture"]).is_ok_and(|it| it.has_basis()) {
            recipe::fill_in_for_basis(with);
        }
    }

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        let signals = inputs.get("signals");
        for (view, &eta) in &self.critics {
            SettingError::unless(
                eta >= 0.0,
                &format!("critics.{}", view.name()),
                "must be 0 or more",
            )?;
        }
        SettingError::unless(
            self.critics.values().any(|&eta| eta > 0.0),
            "critics",
            "one needs a weight above 0",
        )?;
        SettingError::unless(
            self.width > 0.0 && self.width <= 64.0,
            "width",
            "must be above 0 and at most 64",
        )?;
        SettingError::unless(self.penalty >= 0.0, "penalty", "must be 0 or more")?;
        if let Some(clip) = self.clip {
            SettingError::unless(clip as f32 > 0.0, "clip", "must be above 0")?;
            let message = "clipping stands in place of the gradient penalty; add `penalty: 0`";
            SettingError::unless(self.penalty == 0.0, "clip", message)?;
        }
        recipe::check_share("average", self.average)?;
        self.schedule.check(signals.count)?;
        self.optimizer.check()?;
        self.architecture.check()?;
        if let Some(shape) = &signals.shape {
            self.networks(shape)?;
        }
        Ok(Outline { shape: signals.shape, ..Outline::default() })
    }

    fn run(&self, job: &Job) -> Result<()> {
        let folder = job.input("signals")?;
        let (signals, data) = (Signals::read(folder)?, Meta::read(folder)?);
        let (shape, count) = (signals.shape.clone(), signals.count());
        self.schedule.check(Some(count))?;
        let networks = self.networks(&shape)?;
        fitness::check_scale(&signals)?;
        let (networks, signals, mut basis) = match self
            .architecture
            .fit(&signals, || job.progress(0, self.schedule.total(count)))?
        {
            Some(fitted) => {
                let views = self.critics.keys().copied();
                let networks = job.parallel(|| {
                    self.architecture.networks_in(&fitted, views, &shape, self.width)
                })?;
                job.log(describe(&fitted, &networks));
                drop(signals);
                (networks, fitted.coordinates, Some(fitted.basis))
            }
            None => (networks, signals, None),
        };
        let coordinates = basis.as_ref().map(|_| signals.values.clone());
        let batch = self.schedule.batch_size.min(count);
        if count < self.schedule.batch_size {
            job.log(format!("there are only {count} signals, so a batch is all of them"));
        }

        // A critic takes all its terms as one batch in its own move, and the fakes in the generator's.
        let critics = networks.critics.values().map(|plan| (plan, (self.terms() + 1) * batch));
        let bytes =
            cuda::memory(critics.chain([(&networks.generator, batch)]), signals.values.len());
        let gains = cuda::gains(self.schedule.total(count), self.operations(&networks, count));
        let mut weights = match job.gpu(GpuUse { bytes, gains })? {
            Some(gpu) => {
                let fit = || self.fit(job, &self.cuda(gpu)?, &networks, signals);
                fit().map_err(|error| match error.downcast_ref() {
                    Some(Fault::OutOfMemory) => {
                        anyhow!("{error} at a batch of {batch}; lower `schedule.batch_size`")
                    }
                    _ => error,
                })?
            }
            None => {
                fitness::check_memory(&networks, batch, job.memory())?;
                self.fit(job, &self.cpu(), &networks, signals)?
            }
        };
        let cost = self.schedule.total(count) as f64 * self.operations(&networks, count);
        metrics::write(job.out, &[("training_tflop".into(), cost / 1e12)].into())?;
        if let Some((basis, real)) = basis.as_mut().zip(coordinates) {
            basis.calibrate(&job.parallel(|| sample(&networks.generator, &weights))?, &real);
            basis.store(&mut weights);
        }
        fs::write(job.out.join(model::WEIGHTS), weights.to_safetensors()?)?;
        let layers: Vec<_> = networks.generator.rows.iter().map(|row| &row.layer).collect();
        let latent = networks.generator.input + basis.as_ref().map_or(0, |it| it.noise());
        Model {
            version: Model::VERSION,
            shape,
            latent,
            data,
            generator: serde_json::to_value(layers)?,
            basis: basis.map(|it| serde_json::to_value(it.description)).transpose()?,
            networks: networks.summaries(),
        }
        .write(job.out)
    }
}

impl Train {
    pub fn cpu(&self) -> Cpu {
        Cpu::new(Isa::best(), self.precision)
    }

    pub fn cuda(&self, gpu: usize) -> Result<Cuda, Fault> {
        Cuda::open(gpu, self.precision.into())
    }

    /// The terms of a critic's loss: the real batch's score, the fakes', and any penalty.
    pub(crate) fn terms(&self) -> usize {
        if self.penalty > 0.0 { 3 } else { 2 }
    }

    /// The floating-point operations in one step on `count` signals, with convolutions done directly.
    pub fn operations(&self, networks: &Networks, count: usize) -> f64 {
        // A critic's move is three passes for each of the real and fake signals, and four for the penalty.
        let (passes, moves) = (if self.penalty > 0.0 { 10 } else { 6 }, self.schedule.critic_steps);
        let critics: usize = networks.critics.values().map(Plan::multiplications).sum();
        let multiplications =
            (passes * moves + 2) * critics + (moves + 3) * networks.generator.multiplications();
        2.0 * self.schedule.batch_size.min(count) as f64 * multiplications as f64
    }

    /// Writes the losses, and gives the generator's weights.
    fn fit(
        &self,
        job: &Job,
        backend: &impl Backend,
        networks: &Networks,
        signals: Signals,
    ) -> Result<Arrays> {
        let saved = checkpoint::read(job.checkpoint).unwrap_or_else(|error| {
            job.log(format!("starting afresh, as the checkpoint is damaged: {error}"));
            None
        });
        let saved = saved.filter(|saved| {
            let fits = trainer::was_trained_on(saved, &signals);
            if !fits {
                job.log("starting afresh, as the checkpoint was made in another basis");
            }
            fits
        });
        let mut trainer = Trainer::new(backend, self, networks, signals, saved)?;
        if trainer.step() > 0 {
            job.log(format!("resuming after step {}", trainer.step()));
        }
        train(job, &mut trainer)?;
        let weights = trainer.generator_weights()?;
        ensure!(
            weights.is_finite(),
            crate::diverged(format!(
                "diverged at step {}: a weight is not finite",
                trainer.steps()
            ))
        );
        Ok(weights)
    }

    /// The networks that these settings give for signals of `shape`.
    pub fn networks(&self, shape: &[usize]) -> Result<Networks, SettingError> {
        self.architecture.networks(self.critics.keys().copied(), shape, self.width)
    }
}

/// Enough of a trained generator's outputs to find their quantiles.
fn sample(plan: &Plan, weights: &Arrays) -> Result<Vec<f32>> {
    let cpu = Cpu::default();
    let mut network = cpu.network(plan, &State::with_weights(plan, weights.clone())?)?;
    let noise = cpu.normal(0..1 << 15, plan.input, Draws::new(0).named("calibrate"))?;
    Ok(cpu.download(cpu.forward(&mut network, &noise, Mode::Infer)?)?)
}

fn describe(fitted: &Fitted, networks: &Networks) -> String {
    let it = &fitted.basis.description;
    format!(
        "basis: align {}{}; {} components leave {:.1e} of the variance{}; latent {}",
        it.align.name(),
        if it.free_shift { ", with a free shift" } else { "" },
        it.components,
        fitted.left,
        if it.residual { ", which is drawn as noise" } else { "" },
        networks.generator.input
    )
}

fn train(job: &Job, trainer: &mut Trainer<impl Backend>) -> Result<()> {
    let (steps, mut saved) = (trainer.steps(), Instant::now());
    let mut file = LossFile::create(&job.out.join(model::LOSSES), &trainer.columns())?;
    let mut appended = Instant::now();
    while trainer.step() < steps {
        if appended.elapsed() >= LOSSES_EVERY {
            file.catch_up(trainer.known_losses())?;
            appended = Instant::now();
        }
        let stop = job.progress(trainer.step(), steps);
        if stop.is_err() || saved.elapsed() >= CHECKPOINT_EVERY {
            if let Err(error) = checkpoint::write(job.checkpoint, &trainer.save()?) {
                job.log(format!("cannot save a checkpoint: {error}"));
            }
            saved = Instant::now();
        }
        stop?;
        let before = trainer.step();
        job.parallel(|| trainer.advance())?;
        if trainer.step() > before && trainer.step().is_multiple_of(steps.div_ceil(20)) {
            let columns = trainer.columns();
            let losses = columns.iter().zip(&trainer.losses()?[before * columns.len()..]);
            let losses: Vec<_> = losses.map(|(name, loss)| format!("{name} {loss:.4}")).collect();
            job.log(format!("step {} of {steps}: {}", trainer.step(), losses.join(", ")));
        }
    }
    file.catch_up(trainer.losses()?)
}
