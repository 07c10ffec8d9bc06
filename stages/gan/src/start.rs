//! The input `start`: a model that a training continues, or fine-tunes on other signals.
//!
//! A job reads it, checks it against its own signals, takes its basis if it has one, builds its
//! networks, and then takes their first states. The methods come in that order.

use crate::{Networks, Train, architecture::Architecture, basis::Fitted, generator::Generator};
use anyhow::{Context, Result, ensure};
use pipe_api::{Job, WARNINGS};
use pipe_format_model::{self as model, CRITICS, Condition, MODEL};
use pipe_format_signals::{Meta, Signals};
use pipe_format_table::classes::fold;
use pipe_learning::layer_table;
use pipe_nn::{Arrays, State};
use serde::Deserialize;
use std::{collections::BTreeMap, fs};

/// The shares of the signals' variance that a borrowed basis may leave: in silence, and at all.
const LEFT: [f64; 2] = [0.01, 0.25];
/// How many times larger or smaller than the model's own the signals' coordinates may be.
const FURTHEST: f64 = 10.0;

pub struct Start {
    generator: Generator,
    /// Each array under its view's name. A model from version 0.1.0 has none.
    critics: Arrays,
}

impl Start {
    /// Gives `None` if the job has no such input.
    pub fn read(job: &Job, settings: &Train) -> Result<Option<Self>> {
        let Some(folder) = job.optional_input("start")? else {
            ensure!(settings.start_snapshot.is_none(), "`start_snapshot` needs the input `start`");
            return Ok(None);
        };
        ensure!(
            folder.join(MODEL).exists(),
            "the input `start` is no model; give it a job of `train`"
        );
        let generator = Generator::read(&model::folder(folder, settings.start_snapshot)?);
        let generator = generator.context("cannot start from the input `start`")?;
        let critics = match fs::read(folder.join(CRITICS)) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Arrays::default(),
            bytes => Arrays::from_safetensors(&bytes?).context(CRITICS)?,
        };
        Ok(Some(Self { generator, critics }))
    }

    /// Refuses a model of other signals, other classes or another kind.
    pub fn check(
        &self,
        (shape, data): (&[usize], &Meta),
        condition: Option<&Condition>,
        architecture: &Architecture,
    ) -> Result<()> {
        let model = &self.generator.model;
        ensure!(
            model.shape == shape,
            "`start` makes signals of shape {:?}, and these are {shape:?}",
            model.shape
        );
        if let Some((theirs, ours)) = model.data.sample_rate.zip(data.sample_rate) {
            ensure!(
                theirs == ours,
                "`start` makes signals at {theirs} Hz, and these are at {ours} Hz"
            );
        }
        let [theirs, ours] =
            [model.condition.as_ref(), condition].map(|it| it.map(Condition::names));
        let folded =
            |names: &Option<Vec<String>>| Vec::from_iter(names.iter().flatten().map(|it| fold(it)));
        let shown = |names: &Option<Vec<String>>| {
            names
                .as_ref()
                .map_or("no `condition`".into(), |it| format!("the classes {}", it.join(", ")))
        };
        ensure!(
            folded(&theirs) == folded(&ours),
            "`start` has {}, and this training has {}; they must be the same",
            shown(&theirs),
            shown(&ours)
        );
        ensure!(
            model.basis.is_some() == architecture.has_basis(),
            "only one of `start` and this training has `architecture: basis`; give both the same"
        );
        if let Some(basis) = self.generator.basis.as_ref().map(|it| &it.description) {
            let theirs = model
                .training
                .as_ref()
                .and_then(|it| Architecture::deserialize(&it["architecture"]).ok());
            let (asked, (align, components)) =
                (theirs.and_then(|it| it.basis_settings().1), architecture.basis_settings());
            ensure!(
                align.is_none_or(|it| it == basis.align)
                    && components.is_none_or(|it| it == basis.components || Some(it) == asked),
                "the basis of `start` is kept, with `align: {}` and {} components; leave those settings out",
                basis.align.name(),
                basis.components
            );
        }
        Ok(())
    }

    /// The signals in the model's basis, if it has one.
    pub fn project(
        &mut self,
        job: &Job,
        signals: &Signals,
        steps: usize,
    ) -> Result<Option<Fitted>> {
        let Some(basis) = self.generator.basis.take() else { return Ok(None) };
        let latent = self.generator.plan.inputs[0];
        let fitted = Fitted::within(basis, latent, signals, || job.progress(0, steps))?;
        let found = format!(
            "the basis of `start` cannot hold {:.1}% of these signals' variance",
            100.0 * fitted.left
        );
        ensure!(
            fitted.left <= LEFT[1],
            "{found}; train without `start`, or from a model of more similar signals"
        );
        let size = fitted.size();
        ensure!(
            (FURTHEST.recip()..=FURTHEST).contains(&size),
            "these signals are {size:.2e} times as far from the mean of `start`'s as its own; `normalize` both sets alike"
        );
        if fitted.left > LEFT[0] {
            fs::write(
                job.out.join(WARNINGS),
                format!("{found}, which the model will lack or draw as noise\n"),
            )?;
        }
        Ok(Some(fitted))
    }

    /// What [`Self::states`] reads back: the critics' weights, and what each was shown.
    pub fn store(networks: &Networks, critics: Vec<Arrays>) -> Arrays {
        let mut all = Arrays::default();
        for ((view, lens), mut arrays) in networks.lenses.iter().zip(critics) {
            lens.store(&mut arrays);
            all.insert(view.name(), arrays);
        }
        all
    }

    pub fn critics(&self) -> &Arrays {
        &self.critics
    }

    /// The first state of each network that the model has, by its name.
    pub fn states(self, job: &Job, networks: &Networks) -> Result<BTreeMap<String, State>> {
        let Self { generator: Generator { model, plan, state, .. }, critics } = self;
        let other = |name: &str| {
            format!(
                "`start` has another {name}; give this training the same `architecture` and `width`"
            )
        };
        let mut pairs = plan.rows.iter().zip(&networks.generator.rows);
        let difference = match pairs.find(|(theirs, ours)| theirs != ours) {
            Some((theirs, _)) => format!(
                "generator, with `{}` of {} parameters",
                theirs.operation, theirs.parameters
            ),
            None => format!("generator, of {} layers", plan.rows.len()),
        };
        ensure!(plan.steps == networks.generator.steps, other(&difference));
        let mut states = BTreeMap::from([("generator".into(), state)]);
        for (view, critic) in &networks.critics {
            let (name, weights) = (view.name(), critics.under(view.name()));
            if weights.0.is_empty() {
                job.log(format!("`start` has no critic of `{name}`, so that one starts afresh"));
                continue;
            }
            let is_same = model.networks.get(name) == Some(&layer_table(&critic.plan));
            ensure!(is_same, other(&format!("critic of `{name}`")));
            states
                .insert(name.into(), State::with_weights(&critic.plan, weights).context(CRITICS)?);
        }
        Ok(states)
    }
}
