//! What the stages that run networks share: the choice of device, and a training loop that resumes.

pub mod checkpoint;
mod device;
mod training;

pub use device::{Demand, Device};
pub use training::{Training, resume, train};

use pipe_format_model::LayerSummary;
use pipe_nn::{Plan, Row};

include!(concat!(env!("OUT_DIR"), "/code.rs"));

/// A network's layer table, as it is saved for the report.
pub fn layer_table(plan: &Plan) -> Vec<LayerSummary> {
    let summary =
        |Row { operation, output, parameters }| LayerSummary { operation, output, parameters };
    plan.rows.iter().cloned().map(summary).collect()
}
