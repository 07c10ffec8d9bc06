//! The `schedule` and `optimizer` settings.

use pipe_api::SettingError;
use pipe_nn::Update;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

const STEPS: usize = 12_000;
const MAX_STEPS: usize = 10_000_000;
const MAX_BATCH: usize = 65_536;
const MAX_CRITIC_STEPS: usize = 100;

/// Adds the defaults that `architecture: basis` has in place of the usual ones.
pub fn fill_in_for_basis(with: &mut Value) {
    let mut recipe = json!({
        "schedule": {"steps": 66_000, "batch_size": 64},
        "optimizer": {"decay": 1},
        "penalty": 0.1,
        "average": 0.999,
    });
    if !with["schedule"]["epochs"].is_null() {
        recipe["schedule"]["steps"] = Value::Null;
    }
    fill_in(with, recipe);
}

fn fill_in(given: &mut Value, defaults: Value) {
    let (Value::Object(given), Value::Object(defaults)) = (given, defaults) else { return };
    for (name, default) in defaults {
        fill_in(given.entry(name).or_insert(default.clone()), default);
    }
}

/// How long to train. It takes `steps` or `epochs`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// Generator steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<usize>,
    /// Passes over the training set, at one batch a generator step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epochs: Option<usize>,
    /// Cut down to the training set, if that is smaller.
    #[serde(default = "batch_size")]
    pub batch_size: usize,
    /// Steps of each critic before each generator step.
    #[serde(default = "critic_steps")]
    pub critic_steps: usize,
}

fn batch_size() -> usize {
    16
}

fn critic_steps() -> usize {
    1
}

impl Default for Schedule {
    fn default() -> Self {
        Self {
            steps: Some(STEPS),
            epochs: None,
            batch_size: batch_size(),
            critic_steps: critic_steps(),
        }
    }
}

impl Schedule {
    /// Fills in the default `steps`, so that writing it out changes no key.
    pub fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let schedule = Self::deserialize(deserializer)?;
        Ok(Self {
            steps: schedule.steps.or(schedule.epochs.is_none().then_some(STEPS)),
            ..schedule
        })
    }

    pub fn check(&self, count: Option<usize>) -> Result<(), SettingError> {
        let within = |name: &str, value: usize, most: usize| {
            let path = format!("schedule.{name}");
            SettingError::unless(
                (1..=most).contains(&value),
                &path,
                format!("must be from 1 to {most}"),
            )
        };
        within("batch_size", self.batch_size, MAX_BATCH)?;
        within("critic_steps", self.critic_steps, MAX_CRITIC_STEPS)?;
        match (self.steps, self.epochs) {
            (steps, None) => within("steps", steps.unwrap_or(STEPS), MAX_STEPS),
            (None, Some(epochs)) => {
                within("epochs", epochs, MAX_STEPS / self.batches(count.unwrap_or(1)))
            }
            _ => Err(SettingError::new(
                "schedule.epochs",
                "give `steps` or `epochs`, and set the other to null",
            )),
        }
    }

    /// The batches in one pass over `count` signals.
    pub fn batches(&self, count: usize) -> usize {
        count.div_ceil(self.batch_size).max(1)
    }

    /// The generator steps on `count` signals.
    pub fn total(&self, count: usize) -> usize {
        self.epochs.map_or(self.steps.unwrap_or(STEPS), |epochs| epochs * self.batches(count))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Adam,
    RmsProp,
}

/// Every network has its own, with these settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Optimizer {
    pub method: Method,
    /// The learning rate.
    pub rate: f64,
    /// The last share of the steps, over which the rate falls linearly to zero.
    pub decay: f64,
    /// Adam's memory of the gradient. RMSprop has none.
    pub beta1: f64,
    /// The memory of the gradient's square: Adam's β₂, RMSprop's ρ.
    pub beta2: f64,
    pub epsilon: f64,
    /// Each weight and bias times this is added to its gradient.
    pub l2: f64,
}

impl Default for Optimizer {
    fn default() -> Self {
        Self {
            method: Method::Adam,
            rate: 2e-3,
            decay: 0.5,
            beta1: 0.0,
            beta2: 0.99,
            epsilon: 1e-7,
            l2: 0.0,
        }
    }
}

impl Optimizer {
    pub fn check(&self) -> Result<(), SettingError> {
        SettingError::unless(self.rate > 0.0, "optimizer.rate", "must be above 0")?;
        SettingError::unless(self.epsilon >= 1e-30, "optimizer.epsilon", "must be at least 1e-30")?;
        SettingError::unless(
            (0.0..=1.0).contains(&self.decay),
            "optimizer.decay",
            "must be from 0 to 1",
        )?;
        SettingError::unless(self.l2 >= 0.0, "optimizer.l2", "must be 0 or more")?;
        check_share("optimizer.beta1", self.beta1)?;
        check_share("optimizer.beta2", self.beta2)
    }

    /// The update once `done` of `total` steps are done.
    pub fn update(&self, done: usize, total: usize) -> Update {
        let &Self { beta1, beta2, epsilon, l2, .. } = self;
        let optimizer = match self.method {
            Method::Adam => pipe_nn::Optimizer::Adam { betas: [beta1, beta2], epsilon },
            Method::RmsProp => pipe_nn::Optimizer::RmsProp { rho: beta2, epsilon },
        };
        let left = (total - done) as f64 / total as f64;
        let rate = if left < self.decay { self.rate * left / self.decay } else { self.rate };
        Update { l2, ..Update::plain(optimizer, rate) }
    }
}

/// Checks the share of itself that a moving average keeps.
pub fn check_share(path: &str, value: f64) -> Result<(), SettingError> {
    SettingError::unless(
        (0.0..1.0).contains(&(value as f32)),
        path,
        "must be at least 0 and under 1",
    )
}
