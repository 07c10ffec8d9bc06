//! The gradients of losses. That of a steepness is found as in the CPU's `objective`.
//!
//! The batches of all terms go through the network as one, with those that read the steepness last.
//! That takes a third of the launches, and gives cuBLAS larger products.

use super::{
    Batch, Cuda, Mean, Network,
    command::Varying,
    network::Learning,
    program::{self, Instruction},
    sum::Sum,
};
use crate::{Draws, Fault, Formula, Term};
use bytemuck::{Pod, Zeroable};

/// A term, as the kernels take it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Goal {
    /// The address of its samples' losses.
    losses: u64,
    /// Where its instructions start and end in the program.
    lines: [u32; 2],
    reads_steepness: u32,
    /// Of one sample.
    weight: f32,
}

/// Some terms after their forward pass.
struct Evaluated {
    means: Vec<Mean>,
    goals: Vec<Goal>,
    program: Vec<Instruction>,
    targets: Vec<f32>,
    outputs: Batch,
    /// The gradient that the backward pass starts from.
    seeds: Batch,
}

fn forward(network: &mut Network, terms: &[&Term<Batch>]) -> Result<Batch, Fault> {
    let (inputs, draws): (Vec<&[&Batch]>, Vec<Draws>) =
        terms.iter().map(|term| (term.inputs, term.draws)).unzip();
    network.forward(&inputs, Some(&draws), true)
}

fn evaluate(
    cuda: &Cuda,
    network: &mut Network,
    terms: &[&Term<Batch>],
) -> Result<Evaluated, Fault> {
    let (stream, rows, width) = (&cuda.stream, terms[0].inputs[0].rows, network.plan.output());
    let means = cuda.losses.reserve(stream, terms.len(), rows)?;
    let (mut goals, mut program, mut targets) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (term, mean)) in terms.iter().zip(&means).enumerate() {
        if term.loss.reads(&Formula::Target) {
            assert_eq!(term.targets.len(), rows * width);
            targets.resize(index * rows * width, 0.0);
            targets.extend_from_slice(term.targets);
        }
        let first = program.len();
        program::append(term.loss, 0, &mut program);
        goals.push(Goal {
            losses: mean.address(),
            lines: [first, program.len()].map(|it| it as u32),
            reads_steepness: term.reads_steepness(&network.plan).into(),
            weight: term.weight / rows as f32,
        });
    }
    let outputs = forward(network, terms)?;
    let seeds = Batch::empty(stream, outputs.rows, width)?;
    let (all, lines, wanted) = (&Varying(&goals), &Varying(&program), &Varying(&targets));
    stream.launch(
        "output_losses",
        outputs.rows * width,
        &[&rows, &width, all, lines, wanted, &outputs.values, &seeds.values],
    )?;
    Ok(Evaluated { means, goals, program, targets, outputs, seeds })
}

/// A term's mean, and its gradient by the first input.
pub(super) fn input_gradient(
    cuda: &Cuda,
    network: &mut Network,
    term: &Term<Batch>,
) -> Result<(Mean, Batch), Fault> {
    assert!(!network.plan.has_norm() && !term.reads_steepness(&network.plan));
    let Evaluated { mut means, seeds, .. } = evaluate(cuda, network, &[term])?;
    network.backward(&seeds, Learning::Nothing)?;
    Ok((means.remove(0), network.slopes(0)?))
}

/// Adds the terms' gradient to the network's.
pub(super) fn add_gradient(
    cuda: &Cuda,
    network: &mut Network,
    given: &[Term<Batch>],
) -> Result<Vec<Mean>, Fault> {
    assert!(given.len() == 1 || !network.plan.has_norm());
    let is_steep = |term: &Term<Batch>| term.loss.reads(&Formula::Steepness);
    let mut order = Vec::from_iter(0..given.len());
    order.sort_by_key(|&at| is_steep(&given[at]));
    let terms = Vec::from_iter(order.iter().map(|&at| &given[at]));
    let plain = terms.partition_point(|term| !is_steep(term));

    let evaluated = evaluate(cuda, network, &terms)?;
    if plain == terms.len() {
        network.backward(&evaluated.seeds, Learning::All)?;
    } else {
        let first = plain * terms[0].inputs[0].rows;
        network.backward(&evaluated.seeds, Learning::BiasesBefore(first))?;
        let seeds = add_steepness_gradient(cuda, network, &evaluated, first)?;
        if terms[plain..].iter().any(|term| term.loss.reads(&Formula::Output)) {
            forward(network, &terms[plain..])?;
            network.backward(&seeds, Learning::All)?;
        }
    }
    let mut means = Vec::from_iter(order.into_iter().zip(evaluated.means));
    means.sort_by_key(|&(at, _)| at);
    Ok(means.into_iter().map(|(_, mean)| mean).collect())
}

/// Follows the backward pass, for the samples from `first` on. It gives their losses' gradient by
/// the outputs, which is still to be added.
fn add_steepness_gradient(
    cuda: &Cuda,
    network: &mut Network,
    Evaluated { goals, program, targets, outputs, .. }: &Evaluated,
    first: usize,
) -> Result<Batch, Fault> {
    let (stream, rows) = (&cuda.stream, outputs.rows / goals.len());
    let slopes = network.slopes(first)?;
    let Batch { values, rows: samples, size } = &slopes;
    let squares =
        &Sum { values, factors: Some(values), shape: [*samples, *size, 1] }.take(stream)?;
    let (seeds, outputs) = (Batch::empty(stream, *samples, 1)?, &outputs.values);
    let (goals, program, targets) = (&Varying(goals), &Varying(program), &Varying(targets));
    stream.launch(
        "steepness_losses",
        samples * size,
        &[size, &rows, &first, goals, program, targets, outputs, squares, values, &seeds.values],
    )?;
    network.replay(&slopes).map(|()| seeds)
}
