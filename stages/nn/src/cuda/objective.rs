//! A scorer's losses. The penalty is exact, by the method of the CPU's `objective`.
//!
//! The batches of all terms go through the network as one, with the penalised ones last. That takes
//! a third of the launches, and gives cuBLAS larger products.

use super::{Batch, Cuda, Mean, Network, command::Varying, network::Learning, sum::Sum};
use crate::{Draws, Fault, Loss, Term};
use bytemuck::{Pod, Zeroable};

/// A term, as the kernels take it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Goal {
    /// The address of its samples' losses.
    losses: u64,
    /// The kernels' `Loss`.
    loss: u32,
    /// Of one sample.
    weight: f32,
}

/// What a forward pass gave.
struct Judged {
    means: Vec<Mean>,
    goals: Vec<Goal>,
    logits: Batch,
    /// The gradient that the backward pass starts from.
    seeds: Batch,
}

fn forward(scorer: &mut Network, terms: &[&Term<Batch>]) -> Result<Batch, Fault> {
    let (inputs, draws): (Vec<&Batch>, Vec<Draws>) =
        terms.iter().map(|term| (term.input, term.draws)).unzip();
    scorer.forward(&inputs, Some(&draws), true)
}

fn judge(cuda: &Cuda, scorer: &mut Network, terms: &[&Term<Batch>]) -> Result<Judged, Fault> {
    let (stream, rows) = (&cuda.stream, terms[0].input.rows);
    let means = cuda.losses.reserve(stream, terms.len(), rows)?;
    let (mut goals, mut labels) = (Vec::new(), Vec::new());
    for (index, (term, mean)) in terms.iter().zip(&means).enumerate() {
        let loss = match term.loss {
            Loss::Score => 0,
            Loss::CrossEntropy(own) => {
                assert_eq!(own.len(), rows);
                labels.resize(index * rows, 0.0);
                labels.extend_from_slice(own);
                1
            }
            Loss::Penalty => 2,
        };
        goals.push(Goal { losses: mean.address(), loss, weight: term.weight / rows as f32 });
    }
    let logits = forward(scorer, terms)?;
    let (seeds, squash) = (Batch::empty(stream, logits.rows, 1)?, scorer.plan.sigmoid_head);
    stream.launch(
        "judge",
        logits.rows,
        &[&rows, &squash, &Varying(&goals), &Varying(&labels), &logits.values, &seeds.values],
    )?;
    Ok(Judged { means, goals, logits, seeds })
}

/// A term's mean, and its gradient by the input.
pub(super) fn input_gradient(
    cuda: &Cuda,
    scorer: &mut Network,
    term: &Term<Batch>,
) -> Result<(Mean, Batch), Fault> {
    let Judged { mut means, seeds, .. } = judge(cuda, scorer, &[term])?;
    scorer.backward(&seeds, Learning::Nothing)?;
    Ok((means.remove(0), scorer.slopes(0)?))
}

/// Adds the terms' gradient to the scorer's.
pub(super) fn accumulate(
    cuda: &Cuda,
    scorer: &mut Network,
    given: &[Term<Batch>],
) -> Result<Vec<Mean>, Fault> {
    let is_penalty = |term: &Term<Batch>| matches!(term.loss, Loss::Penalty);
    let mut order = Vec::from_iter(0..given.len());
    order.sort_by_key(|&at| is_penalty(&given[at]));
    let terms = Vec::from_iter(order.iter().map(|&at| &given[at]));
    let plain = terms.partition_point(|term| !is_penalty(term));

    let judged = judge(cuda, scorer, &terms)?;
    if plain == terms.len() {
        scorer.backward(&judged.seeds, Learning::All)?;
    } else {
        let first = plain * terms[0].input.rows;
        scorer.backward(&judged.seeds, Learning::BiasesBefore(first))?;
        let seeds = penalize(cuda, scorer, &judged, plain)?;
        // Under a sigmoid the penalty depends on the logit too.
        if scorer.plan.sigmoid_head {
            forward(scorer, &terms[plain..])?;
            scorer.backward(&seeds, Learning::All)?;
        }
    }
    let mut means = Vec::from_iter(order.into_iter().zip(judged.means));
    means.sort_by_key(|&(at, _)| at);
    Ok(means.into_iter().map(|(_, mean)| mean).collect())
}

/// Follows the backward pass, for the terms from `plain` on. It gives their penalty's gradient by
/// the logits.
fn penalize(
    cuda: &Cuda,
    scorer: &mut Network,
    Judged { goals, logits, .. }: &Judged,
    plain: usize,
) -> Result<Batch, Fault> {
    let (stream, rows, squash) =
        (&cuda.stream, logits.rows / goals.len(), scorer.plan.sigmoid_head);
    let first = plain * rows;
    let slopes = scorer.slopes(first)?;
    let Batch { values, rows: samples, size } = &slopes;
    let squares =
        Sum { values, factors: Some(values), shape: [*samples, *size, 1] }.take(stream)?;
    let seeds = Batch::empty(stream, *samples, 1)?;
    let (goals, logits) = (Varying(&goals[plain..]), logits.values.at(first * size_of::<f32>()));
    stream.launch(
        "penalize",
        samples * size,
        &[size, &rows, &squash, &goals, &logits, &squares, values, &seeds.values],
    )?;
    scorer.replay(&slopes).map(|()| seeds)
}
