//! The `floor.*` stages: an evaluation with real signals in place of generated ones.

use anyhow::Result;
use pipe_api::{InputSpec, Job, Outline, Outlines, SettingError, Stage, metrics};
use pipe_format_signals::HOLDOUT;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// What an evaluation measures.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    /// The input `fake`.
    Generated,
    /// The part of the input `real` that the evaluation does not compare with.
    Real,
}

impl Subject {
    pub(crate) fn input(self) -> &'static str {
        match self {
            Self::Generated => "fake",
            Self::Real => "real",
        }
    }
}

/// An evaluation that has a floor.
pub trait Evaluation: Stage {
    const FLOOR: &'static str;
    const FLOOR_ABOUT: &'static str;
    const FLOOR_INPUTS: &'static [&'static str] = &["real"];

    fn measure(&self, job: &Job, subject: Subject) -> Result<()>;
}

/// Takes the evaluation's settings, and gives the metrics that a perfect generator would get.
#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Floor<E>(E);

/// A derived schema would only refer to the evaluation's, and so list no settings.
impl<E: Evaluation> JsonSchema for Floor<E> {
    fn schema_name() -> Cow<'static, str> {
        E::FLOOR.into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        E::json_schema(generator)
    }
}

impl<E: Evaluation> Stage for Floor<E> {
    const NAME: &'static str = E::FLOOR;
    const ABOUT: &'static str = E::FLOOR_ABOUT;
    const CODE: u128 = E::CODE;
    const MEANING: &'static str = E::MEANING;
    const INPUTS: InputSpec = InputSpec::Named(E::FLOOR_INPUTS);
    const GPU: bool = E::GPU;

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        self.0.check(inputs)
    }

    fn run(&self, job: &Job) -> Result<()> {
        if job.input("real")?.join(HOLDOUT).exists() {
            return self.0.measure(job, Subject::Real);
        }
        job.log("no floor: `real` holds no signals out; set the `holdout` of `preprocess`");
        metrics::write(job.out, &[(crate::sets::TOO_FEW.into(), 0.0)].into())
    }
}
