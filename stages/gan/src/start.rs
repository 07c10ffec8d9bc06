//! The input `start`: a model that a training continues, or fine-tunes on other signals.

use crate::{Networks, basis::Fitted, generator::Generator};
use anyhow::{Context, Result, ensure};
use pipe_api::{Job, WARNINGS};
use pipe_format_model::{CRITICS, Condition};
use pipe_format_signals::{Meta, Signals};
use pipe_format_table::classes::fold;
use pipe_learning::layer_table;
use pipe_nn::{Arrays, State};
use std::{collections::BTreeMap, fs, path::Path};

/// The shares of the signals' variance that a borrowed basis may leave: in silence, and at all.
const LEFT: [f64; 2] = [0.01, 0.25];

pub struct Start {
    generator: Generator,
    /// Each array under its view's name. A model from version 0.1.0, or a snapshot, has none.
    critics: Arrays,
}

impl Start {
    pub fn read(folder: &Path) -> Result<Self> {
        let generator = Generator::read(folder).context("cannot start from the input `start`")?;
        let critics = match fs::read(folder.join(CRITICS)) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Arrays::default(),
            bytes => Arrays::from_safetensors(&bytes?).context(CRITICS)?,
        };
        Ok(Self { generator, critics })
    }

    /// Refuses a model of other signals, other classes or another kind.
    pub fn check(
        &self,
        (shape, data): (&[usize], &Meta),
        condition: Option<&Condition>,
        has_basis: bool,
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
            model.basis.is_some() == has_basis,
            "only one of `start` and this training has `architecture: basis`; give both the same"
        );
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
        if !fitted.basis.description.residual {
            ensure!(
                fitted.left <= LEFT[1],
                "{found}; train without `start`, or from a more like model"
            );
            if fitted.left > LEFT[0] {
                fs::write(job.out.join(WARNINGS), format!("{found}, which the model will lack\n"))?;
            }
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
        ensure!(plan.steps == networks.generator.steps, other("generator"));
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
