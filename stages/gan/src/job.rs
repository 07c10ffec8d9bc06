//! One job of `train`: from its inputs, through the training, to a model's folder.

use crate::{
    Networks, Train, Trainer,
    basis::{Basis, Fitted},
    data::{self, TrainingSet},
    fitness, mixtures,
    monitor::{self, Monitor},
    start::Start,
    trainer::{self, Beginning},
};
use anyhow::{Result, anyhow, ensure};
use pipe_api::{Job, metrics};
use pipe_format_model::{self as model, Condition, Model};
use pipe_format_signals::{Meta, Signals};
use pipe_learning::{Demand, Device, layer_table, on_device};
use pipe_nn::{Arrays, Backend, Draws, Fault, Mode, State, cpu::Cpu};
use std::{collections::BTreeMap, fs, path::Path};

/// Enough of a trained generator's outputs to find their quantiles.
const CALIBRATING: usize = 1 << 15;

/// All of a model but the generator's weights.
struct Setup {
    networks: Networks,
    shape: Vec<usize>,
    meta: Meta,
    condition: Option<Condition>,
    /// With the training set's coordinates.
    basis: Option<(Basis, Vec<f32>)>,
}

pub fn run(settings: &Train, job: &Job) -> Result<()> {
    let (mut setup, data, states) = prepare(settings, job)?;
    let (networks, count) = (&setup.networks, data.signals.count());
    let (steps, operations) =
        (settings.schedule.total(count), settings.operations(networks, count));
    let batch = settings.schedule.batch_size.min(count);
    if count < settings.schedule.batch_size {
        job.log(format!("there are only {count} signals, so a batch is all of them"));
    }
    // A critic takes all its terms as one batch in its own move, and the fakes in the generator's.
    let critics = networks.critics.values().map(|it| (&it.plan, (settings.terms() + 1) * batch));
    let demand = Demand {
        networks: critics.chain([(&networks.generator, batch)]).collect(),
        values: data.signals.values.len() + count * networks.generator.inputs.get(1).unwrap_or(&0),
        steps,
        operations,
        products: settings.precision.into(),
    };
    let fit = || {
        let device = Device::choose(job, demand)?;
        if let Device::Cpu(_) = device {
            fitness::check_memory(networks, batch, job.memory())?;
        }
        on_device!(device, backend => fit(settings, job, backend, networks, data, states))
    };
    let (weights, critics) = fit().map_err(|error| match error.downcast_ref() {
        Some(Fault::OutOfMemory) => {
            anyhow!("{error} at a batch of {batch}; lower `schedule.batch_size`")
        }
        _ => error,
    })?;
    let finite = format!("diverged at step {steps}: a weight is not finite");
    ensure!(weights.is_finite(), crate::diverged(finite));

    metrics::write(job.out, &[("training_tflop".into(), steps as f64 * operations / 1e12)].into())?;
    fs::write(job.out.join(model::CRITICS), Start::store(networks, critics).to_safetensors()?)?;
    for step in settings.snapshot_steps(steps) {
        job.progress(steps, steps)?;
        let folder = job.out.join(model::SNAPSHOTS).join(step.to_string());
        fs::create_dir_all(&folder)?;
        setup.write(settings, job, monitor::snapshot(job, step)?, &folder)?;
    }
    setup.write(settings, job, weights, job.out)
}

/// Reads the inputs, fits a basis if there is to be one, and builds the networks. It also gives
/// the states that they take from `start`.
fn prepare(settings: &Train, job: &Job) -> Result<(Setup, TrainingSet, BTreeMap<String, State>)> {
    let folder = job.input("signals")?;
    let (mut signals, meta) = (Signals::read(folder)?, Meta::read(folder)?);
    let (shape, count, architecture) =
        (signals.shape.clone(), signals.count(), &settings.architecture);
    settings.check_length(Some(count))?;
    let classes = settings.condition.as_ref().map(|it| data::read_classes(folder, it, count));
    let (classes, condition) = classes.transpose()?.unzip();
    if let Some(Condition { classes, .. }) = &condition {
        let counts =
            Vec::from_iter(classes.iter().map(|it| format!("{} ({})", it.name, it.signals)));
        job.log(format!("classes: {}", counts.join(", ")));
    }
    let class_count = classes.as_ref().map(|it| it.names.len());
    let mut networks = settings.networks(&shape, class_count)?;
    fitness::check_scale(&signals)?;

    let steps = settings.schedule.total(count);
    let mut start = Start::read(job, settings)?;
    let fitted = match &mut start {
        Some(start) => {
            start.check((&shape, &meta), condition.as_ref(), architecture)?;
            start.project(job, &signals, steps)?
        }
        None => architecture.fit(&signals, || job.progress(0, steps))?,
    };
    let mut basis = None;
    if let Some(fitted) = fitted {
        let lens = |&view| {
            let mut lens = fitted.lens(view, &shape)?;
            start.iter().try_for_each(|it| lens.restore(&it.critics().under(view.name())))?;
            anyhow::Ok((view, lens))
        };
        let lenses = job.parallel(|| settings.critics.keys().map(lens).collect::<Result<_>>())?;
        networks = architecture.networks_in(&fitted, lenses, class_count, settings.width)?;
        job.log(describe(&fitted, &networks));
        signals = fitted.coordinates;
        basis = Some((fitted.basis, signals.values.clone()));
    }
    let states = start.map(|it| it.states(job, &networks)).transpose()?.unwrap_or_default();
    Ok((
        Setup { networks, shape, meta, condition, basis },
        TrainingSet { signals, classes },
        states,
    ))
}

/// Writes the losses, and gives the weights of the generator and of each critic.
fn fit(
    settings: &Train,
    job: &Job,
    backend: &impl Backend,
    networks: &Networks,
    data: TrainingSet,
    states: BTreeMap<String, State>,
) -> Result<(Arrays, Vec<Arrays>)> {
    let saved = pipe_learning::resume(job).filter(|saved| {
        let mut snapshots = settings.snapshot_steps(trainer::steps_done(saved, settings));
        let fault = match trainer::was_trained_on(saved, &data.signals) {
            false => "the checkpoint was made in another basis",
            true if snapshots.any(|step| monitor::snapshot(job, step).is_err()) => {
                "a snapshot is damaged"
            }
            true => return true,
        };
        job.log(format!("starting afresh, as {fault}"));
        false
    });
    let beginning = saved.map_or(Beginning::New(states), Beginning::Saved);
    let trainer = Trainer::new(backend, settings, networks, data, beginning)?;
    let mut monitor = Monitor::new(job, trainer, settings.snapshots)?;
    pipe_learning::train(job, &mut monitor)?;
    Ok((monitor.trainer.generator_weights()?, monitor.trainer.critic_weights()?))
}

impl Setup {
    /// Writes all that `generate` reads.
    fn write(
        &mut self,
        settings: &Train,
        job: &Job,
        mut weights: Arrays,
        folder: &Path,
    ) -> Result<()> {
        let plan = &self.networks.generator;
        if let Some((basis, real)) = &mut self.basis {
            let made =
                job.parallel(|| sample(&self.networks, self.condition.as_ref(), &weights))?;
            basis.calibrate(&made, real);
            basis.store(&mut weights);
        }
        fs::write(folder.join(model::WEIGHTS), weights.to_safetensors()?)?;
        let basis = self.basis.as_ref().map(|(basis, _)| basis);
        Model {
            version: Model::VERSION,
            shape: self.shape.clone(),
            latent: plan.inputs[0] + basis.map_or(0, Basis::noise),
            data: self.meta.clone(),
            condition: self.condition.clone(),
            generator: serde_json::to_value(&plan.layers)?,
            basis: basis.map(|it| serde_json::to_value(&it.description)).transpose()?,
            networks: self
                .networks
                .named()
                .map(|(name, it)| (name.into(), layer_table(it)))
                .collect(),
            training: Some(serde_json::to_value(settings)?),
        }
        .write(folder)
    }
}

/// A generator's outputs, with its classes in the training set's shares.
fn sample(
    networks: &Networks,
    condition: Option<&Condition>,
    weights: &Arrays,
) -> Result<Vec<f32>> {
    let (cpu, plan) = (Cpu::default(), &networks.generator);
    let mut network = cpu.network(plan, &State::with_weights(plan, weights.clone())?)?;
    let noise = cpu.normal(0..CALIBRATING, plan.inputs[0], Draws::new(0).named("calibrate"))?;
    let classes = condition.map(|Condition { classes, .. }| {
        let shares = Vec::from_iter(classes.iter().map(|class| class.signals as f64));
        cpu.upload(data::one_hot(mixtures::deal(&shares, CALIBRATING), shares.len()), shares.len())
    });
    let classes = classes.transpose()?;
    Ok(cpu.download(cpu.forward(
        &mut network,
        &trainer::inputs(&noise, &classes),
        Mode::Infer,
    )?)?)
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
        networks.generator.inputs[0]
    )
}
