//! The `train` stage.

use crate::{
    architecture::{Architecture, Networks},
    presets::Preset,
    recipe::{self, Optimizer, Schedule},
    view::View,
};
use anyhow::Result;
use pipe_api::{InputSpec, Job, Outline, Outlines, SettingError, Stage};
use pipe_nn::{
    Fault, Initialization, Precision,
    cpu::{Cpu, Isa},
    cuda::Cuda,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MOST_SNAPSHOTS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Train {
    /// A critic for each view, with its weight η in the generator's loss.
    #[schemars(schema_with = "View::weights_schema")]
    pub(crate) critics: BTreeMap<View, f64>,
    /// A preset's name, or lists of layers.
    pub(crate) architecture: Architecture,
    /// The column of `params.csv` with each signal's class, such as `label`. One generator then makes them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) condition: Option<String>,
    /// Scales the channels of a preset's convolutions, or the units of `basis`.
    pub(crate) width: f64,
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
    pub(crate) precision: Precision,
    /// Also keeps the generator every so many steps, for the `snapshot` of `generate`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) snapshots: Option<usize>,
    /// Takes the generator of the input `start` as it was after this step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) start_snapshot: Option<usize>,
    pub(crate) seed: u64,
}

impl Default for Train {
    fn default() -> Self {
        Self {
            critics: [(View::Signal, 1.0)].into(),
            architecture: Architecture::Preset(Preset::Small),
            condition: None,
            width: 1.0,
            schedule: Schedule::default(),
            optimizer: Optimizer::default(),
            penalty: 1.0,
            clip: None,
            initialization: Initialization::Glorot,
            average: 0.99,
            precision: Precision::F32,
            snapshots: None,
            start_snapshot: None,
            seed: 0,
        }
    }
}

impl Stage for Train {
    const NAME: &str = "train";
    const ABOUT: &str = "Trains a WGAN with a critic for each view: a WGAN, a DVGAN or another mix";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../meanings/train.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&["signals", "start"]);
    const OPTIONAL_INPUTS: &[&str] = &["start"];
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
        self.check_length(signals.count)?;
        self.optimizer.check()?;
        self.architecture.check()?;
        if let Some(shape) = &signals.shape {
            // A conditional generator's shapes depend on the number of classes, which only the job knows.
            match self.networks(shape, self.condition.is_some().then_some(2)) {
                Err(error)
                    if self.condition.is_some()
                        && error.to_string().starts_with("architecture.generator") => {}
                checked => drop(checked?),
            }
            if let Some(other) = inputs.get("start").shape.filter(|other| other != shape) {
                let message =
                    format!("`start` makes signals of shape {other:?}, and these are {shape:?}");
                return Err(SettingError::new("", message));
            }
        }
        Ok(Outline { shape: signals.shape, ..Outline::default() })
    }

    fn run(&self, job: &Job) -> Result<()> {
        crate::job::run(self, job)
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
        let critics: usize = networks.critics.values().map(|it| it.plan.multiplications()).sum();
        let multiplications =
            (passes * moves + 2) * critics + (moves + 3) * networks.generator.multiplications();
        2.0 * self.schedule.batch_size.min(count) as f64 * multiplications as f64
    }

    /// Checks the schedule and the snapshots, for so many signals if that is known.
    pub(crate) fn check_length(&self, count: Option<usize>) -> Result<(), SettingError> {
        self.schedule.check(count)?;
        let Some(every) = self.snapshots else { return Ok(()) };
        let steps = self.schedule.total(count.unwrap_or(1));
        let least = steps.div_ceil(MOST_SNAPSHOTS);
        let is_known = count.is_some() || self.schedule.epochs.is_none();
        SettingError::unless(
            every >= least && (every <= steps || !is_known),
            "snapshots",
            format!("must be from {least} to {steps}, the number of steps"),
        )
    }

    /// The steps up to `last` after which a snapshot is kept.
    pub(crate) fn snapshot_steps(&self, last: usize) -> impl Iterator<Item = usize> {
        self.snapshots.into_iter().flat_map(move |every| (every..=last).step_by(every))
    }

    /// The networks that these settings give for signals of `shape`, and so many classes.
    pub fn networks(
        &self,
        shape: &[usize],
        classes: Option<usize>,
    ) -> Result<Networks, SettingError> {
        self.architecture.networks(self.critics.keys().copied(), shape, classes, self.width)
    }
}
