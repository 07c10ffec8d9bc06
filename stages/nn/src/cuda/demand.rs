//! What a job needs of a card, and whether it is worth one.

use super::{OVERHEAD, memory::HELD_BACK, shape::Shape};
use crate::{
    Plan,
    geometry::Side,
    plan::{Operation, Step},
};

/// What one recent core does in a second, in floating-point operations.
const CORE: f64 = 2e11;
/// The seconds that it takes to open and check a card, and the fewest that a step takes there.
const OPENING: f64 = 2.0;
const LEAST_STEP: f64 = 2e-4;

/// Whether a card would finish so many steps of so many floating-point operations before one core
/// does. It looks at nothing but the job, so a job goes to the same kind of device in every run.
pub fn gains(steps: usize, operations: f64) -> bool {
    steps as f64 * (operations / CORE - LEAST_STEP) > OPENING
}

/// An upper bound on the bytes that a job takes, with so many `values` of data. Each network comes
/// with the sum of the sizes of batch that it is given, counting all terms of a loss as one batch.
pub fn memory<'a>(networks: impl IntoIterator<Item = (&'a Plan, usize)>, values: usize) -> u64 {
    let values = values + networks.into_iter().map(of_network).sum::<usize>();
    (OVERHEAD + HELD_BACK + size_of::<f32>() * values) as u64
}

fn of_network((plan, rows): (&Plan, usize)) -> usize {
    let of_step = |step: &Step| {
        // The gates, the sums, and what goes in and comes out.
        let plain = 4 * (rows + 1) * step.input.max(step.output);
        let Operation::Linear(geometry) = step.operation else { return 2 * plain };
        let shape = Shape::new(&geometry);
        let operands = [Side::Wide, Side::Narrow].map(|side| shape.length(side, rows));
        let weights = (7 + shape.lanes * shape.shares) * shape.depth * shape.narrow;
        let workspaces = 2 * shape.lanes * shape.workspace() / size_of::<f32>();
        plain / 2 + 2 * operands.iter().sum::<usize>() + weights + workspaces
    };
    plan.steps.iter().map(of_step).sum::<usize>()
        + 4 * rows * (plan.inputs.iter().sum::<usize>() + plan.output())
}
