//! A network on the card, and the three passes through it.

use super::{
    Batch, Products,
    command::Varying,
    layout::View,
    memory::Buffer,
    parameter::Descent,
    stream::Stream,
    transfer::{Gates, Transfer},
    unit::{End, Kind, Trace, Unit},
};
use crate::{Arrays, Draws, Fault, Plan, State, Update};

/// A network keeps its memory for so many sizes of batch, as a training goes round a few.
const SIZES: usize = 3;

#[derive(Debug)]
pub struct Network {
    stream: Stream,
    pub(super) plan: Plan,
    units: Vec<Unit>,
    /// For a number of samples, a trace for each unit. Those of the last batch come first.
    traces: Vec<(usize, Vec<Trace>)>,
    updates: u32,
}

/// What a backward pass adds to the network's gradient.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Learning {
    Nothing,
    All,
    /// Only the biases' gradient, and only of the samples before this one. [`Network::replay`]
    /// then adds the weights' gradient of all samples.
    BiasesBefore(usize),
}

impl Network {
    pub(super) fn new(
        stream: &Stream,
        products: (Products, bool),
        plan: &Plan,
        state: &State,
    ) -> Result<Self, Fault> {
        let units = plan.steps.iter().map(|&step| Unit::new(stream, products, state, step));
        Ok(Self {
            stream: stream.clone(),
            plan: plan.clone(),
            units: units.collect::<Result<_, _>>()?,
            traces: Vec::new(),
            updates: state.updates,
        })
    }

    /// Takes batches of one length as one. With `draws`, one for each of them, it trains. Only with
    /// `keep` can a backward pass follow.
    pub(super) fn forward(
        &mut self,
        inputs: &[&Batch],
        draws: Option<&[Draws]>,
        keep: bool,
    ) -> Result<Batch, Fault> {
        let (rows, size) = (inputs[0].rows, self.plan.input);
        assert!(inputs.iter().all(|input| (input.rows, input.size) == (rows, size)));
        self.choose_traces(rows * inputs.len())?;
        let (stream, (samples, traces)) = (&self.stream, self.last());
        for (index, input) in inputs.iter().enumerate() {
            self.load(input, index * rows)?;
        }
        let dropouts = draws.filter(|_| self.plan.steps.iter().any(|step| step.dropout > 0.0));
        let dropouts = dropouts.map(|draws| self.dropouts(draws)).transpose()?;
        let output = Batch::empty(stream, samples, self.plan.output())?;
        for (index, (unit, trace)) in self.units.iter().zip(traces).enumerate() {
            let (step, result) =
                (unit.step, unit.forward(stream, trace, 0..samples, draws.is_some())?);
            let from = unit.result(End::Output, &result, 0);
            let to = self.input(index + 1).unwrap_or(output.view());
            let gates = if keep { Gates::kept(step, &trace.gates, 0) } else { Gates::unkept(step) };
            let draws = dropouts.as_ref().filter(|_| step.dropout > 0.0);
            let draws = draws.map_or(0, |it| it.at(size_of::<u64>() * step.layer * samples));
            let bias = unit.bias().map(|it| &it.values);
            Transfer { size: step.output, samples, from, to }
                .activate(stream, bias, gates, draws)?;
        }
        Ok(output)
    }

    /// Fills the operand of each step's output, given the gradient of the last batch's output.
    pub(super) fn backward(&self, gradient: &Batch, learning: Learning) -> Result<(), Fault> {
        let (stream, (samples, traces)) = (&self.stream, self.last());
        assert_eq!((gradient.rows, gradient.size), (samples, self.plan.output()));
        let summed = match learning {
            Learning::Nothing => 0,
            Learning::All => samples,
            Learning::BiasesBefore(sample) => sample,
        };
        // The buffer is held until the transfer from it has been queued.
        let mut result = (gradient.values.clone(), gradient.view());
        for (index, (unit, trace)) in self.units.iter().zip(traces).enumerate().rev() {
            let (size, to) = (unit.step.output, unit.operand(trace, End::Output));
            let bias = unit.bias().filter(|_| summed > 0).map(|it| (&it.gradient, summed));
            let gates = Gates::kept(unit.step, &trace.gates, 0);
            Transfer { size, samples, from: result.1, to }.carry(stream, gates, bias)?;
            if learning == Learning::All {
                unit.learn(stream, trace, samples)?;
            }
            if index > 0 {
                let values = unit.backward(stream, trace, 0..samples)?;
                result = (values.clone(), unit.result(End::Input, &values, 0));
            }
        }
        Ok(())
    }

    /// After a backward pass, the gradient of the input, from the sample `first` on.
    pub(super) fn slopes(&self, first: usize) -> Result<Batch, Fault> {
        let (stream, unit, (end, traces)) = (&self.stream, &self.units[0], self.last());
        let result = unit.backward(stream, &traces[0], first..end)?;
        let slopes = Batch::empty(stream, end - first, self.plan.input)?;
        let (from, to) = (unit.result(End::Input, &result, first), slopes.view());
        Transfer { size: slopes.size, samples: slopes.rows, from, to }.copy(stream)?;
        Ok(slopes)
    }

    /// Adds the weights' gradient. For the last samples, which `direction` is for, it is that of
    /// their [`Self::slopes`] times `direction`. With the gates frozen, that product is the output
    /// for `direction` with no biases, whose backward pass is done.
    pub(super) fn replay(&self, direction: &Batch) -> Result<(), Fault> {
        let (stream, samples, (end, traces)) = (&self.stream, direction.rows, self.last());
        let first = end - samples;
        self.load(direction, first)?;
        for (index, (unit, trace)) in self.units.iter().zip(traces).enumerate() {
            unit.learn(stream, trace, end)?;
            let Some(to) = self.input(index + 1) else { break };
            let result = unit.forward(stream, trace, first..end, false)?;
            let (from, to) = (unit.result(End::Output, &result, first), to.skip(first));
            let gates = Gates::kept(unit.step, &trace.gates, first);
            Transfer { size: unit.step.output, samples, from, to }.carry(stream, gates, None)?;
        }
        Ok(())
    }

    pub(super) fn update(&mut self, update: Update) -> Result<(), Fault> {
        self.updates = self.updates.saturating_add(1);
        let descent = Descent::new(update, self.updates);
        self.units.iter().try_for_each(|unit| unit.update(&self.stream, descent))
    }

    pub(super) fn gradient(&self) -> Result<Arrays, Fault> {
        let mut arrays = Arrays::zeros(&self.plan);
        for parameter in self.units.iter().flat_map(Unit::parameters) {
            parameter.save_gradient(&self.stream, &mut arrays)?;
        }
        Ok(arrays)
    }

    pub(super) fn state(&self) -> Result<State, Fault> {
        let mut state = State::blank(&self.plan, self.updates);
        for unit in &self.units {
            unit.parameters().try_for_each(|it| it.save(&self.stream, &mut state))?;
            if let Kind::Norm(norm) = &unit.kind {
                norm.save_statistics(&self.stream, &mut state)?;
            }
        }
        Ok(state)
    }

    /// Puts the traces for so many samples first.
    fn choose_traces(&mut self, samples: usize) -> Result<(), Fault> {
        let traces = match self.traces.iter().position(|&(size, _)| size == samples) {
            Some(at) => self.traces.remove(at).1,
            None => {
                self.traces.truncate(SIZES - 1);
                let traces = self.units.iter().map(|unit| unit.trace(&self.stream, samples));
                traces.collect::<Result<_, _>>()?
            }
        };
        self.traces.insert(0, (samples, traces));
        Ok(())
    }

    /// The number of samples in the last batch, and its traces.
    fn last(&self) -> (usize, &[Trace]) {
        (self.traces[0].0, &self.traces[0].1)
    }

    fn input(&self, step: usize) -> Option<View> {
        Some(self.units.get(step)?.operand(&self.last().1[step], End::Input))
    }

    /// Copies a batch into the first step's operand, from the sample `first` on.
    fn load(&self, batch: &Batch, first: usize) -> Result<(), Fault> {
        let from = batch.view();
        let to = self.input(0).expect("a plan has a step").skip(first);
        Transfer { size: batch.size, samples: batch.rows, from, to }.copy(&self.stream)
    }

    /// The draws of each layer and sample, given those of each batch.
    fn dropouts(&self, draws: &[Draws]) -> Result<Buffer, Fault> {
        let (samples, draws) = (self.last().0, Vec::from_iter(draws.iter().map(|it| it.bits())));
        let (count, rows) = (self.plan.rows.len() * samples, samples / draws.len());
        let all = self.stream.empty(2 * count)?;
        self.stream.launch("dropouts", count, &[&samples, &rows, &Varying(&draws), &all])?;
        Ok(all)
    }
}
