//! A network on the card, and the three passes through it.

use super::{
    Batch, Products,
    command::Varying,
    layout::{Layout, View},
    memory::Buffer,
    parameter::Descent,
    stream::Stream,
    sum::Sum,
    transfer::{Gates, Transfer},
    unit::{End, Kind, Trace, Unit},
};
use crate::{Arrays, Draws, Fault, Plan, State, Update, plan::Value};
use std::ops::Range;

/// A network keeps its memory for so many sizes of batch, as a training goes round a few.
const SIZES: usize = 3;

#[derive(Debug)]
pub struct Network {
    stream: Stream,
    pub(super) plan: Plan,
    units: Vec<Unit>,
    /// [`Plan::readers`] of each value.
    readers: Vec<Vec<(usize, usize)>>,
    /// For a number of samples, a trace for each unit. Those of the last batch come first.
    traces: Vec<(usize, Vec<Trace>)>,
    updates: u32,
}

/// A gradient, with the buffer that it lies in. That is held until the transfer from it is queued.
type Held = (Buffer, View);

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
            readers: (0..plan.values()).map(|value| plan.readers(value).collect()).collect(),
            traces: Vec::new(),
            updates: state.updates,
        })
    }

    /// Takes several batches of one length, each with all inputs, as one. With `draws`, one for each
    /// of them, it trains. Only with `keep` can a backward pass follow.
    pub(super) fn forward(
        &mut self,
        batches: &[&[&Batch]],
        draws: Option<&[Draws]>,
        keep: bool,
    ) -> Result<Batch, Fault> {
        let rows = batches[0][0].rows;
        self.choose_traces(rows * batches.len())?;
        let (stream, (samples, traces)) = (&self.stream, self.last());
        for (index, inputs) in batches.iter().enumerate() {
            let expected = self.plan.inputs.iter().map(|&size| (rows, size));
            assert!(inputs.iter().map(|it| (it.rows, it.size)).eq(expected));
            for (value, input) in inputs.iter().enumerate() {
                self.load(value, input, index * rows)?;
            }
        }
        let dropouts = draws.filter(|_| self.plan.steps.iter().any(|step| step.dropout > 0.0));
        let dropouts = dropouts.map(|draws| self.dropouts(draws)).transpose()?;
        let output = Batch::empty(stream, samples, self.plan.output())?;
        for (index, (unit, trace)) in self.units.iter().zip(traces).enumerate() {
            let (step, result) =
                (unit.step, unit.forward(stream, trace, 0..samples, draws.is_some())?);
            let from = unit.result(End::Output, &result, 0);
            let gates = if keep { Gates::kept(step, &trace.gates, 0) } else { Gates::unkept(step) };
            let draws = dropouts.as_ref().filter(|_| step.dropout > 0.0);
            let draws = draws.map_or(0, |it| it.at(size_of::<u64>() * step.layer * samples));
            let bias = unit.bias().map(|it| &it.values);
            let activate = |to| {
                Transfer { size: step.output, samples, from, to }
                    .activate(stream, bias, gates, draws)
            };
            match index + 1 < self.units.len() {
                true => self.pass_on(self.plan.result(index), 0..samples, activate)?,
                false => activate(output.view())?,
            }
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
        // For each value, the gradient from each step that reads it.
        let mut parts = vec![Vec::new(); self.plan.values() - 1];
        parts.push(vec![(gradient.values.clone(), gradient.view())]);
        for (unit, trace) in self.units.iter().zip(traces).rev() {
            let (size, to) = (unit.step.output, unit.operand(trace, End::Output));
            let (_held, from) = self.total(parts.pop().unwrap_or_default(), size, samples)?;
            let bias = unit.bias().filter(|_| summed > 0).map(|it| (&it.gradient, summed));
            let gates = Gates::kept(unit.step, &trace.gates, 0);
            Transfer { size, samples, from, to }.carry(stream, gates, bias)?;
            if learning == Learning::All {
                unit.learn(stream, trace, samples)?;
            }
            if !unit.step.sources().all(|value| self.plan.is_input(value)) {
                let values = unit.backward(stream, trace, 0..samples)?;
                for (port, source) in unit.step.sources().enumerate() {
                    parts[source].push((values.clone(), unit.result(End::Input(port), &values, 0)));
                }
            }
        }
        Ok(())
    }

    /// After a backward pass, the gradient of the first input, from the sample `first` on.
    pub(super) fn slopes(&self, first: usize) -> Result<Batch, Fault> {
        let (stream, (end, traces)) = (&self.stream, self.last());
        let parts = self.readers[0].iter().map(|&(step, port)| {
            let values = self.units[step].backward(stream, &traces[step], first..end)?;
            Ok((values.clone(), self.units[step].result(End::Input(port), &values, first)))
        });
        let (size, samples) = (self.plan.inputs[0], end - first);
        let (_held, from) = self.total(parts.collect::<Result<_, Fault>>()?, size, samples)?;
        let slopes = Batch::empty(stream, samples, size)?;
        Transfer { size, samples, from, to: slopes.view() }.copy(stream)?;
        Ok(slopes)
    }

    /// Adds the weights' gradient. For the last samples, which `direction` is for, it is that of
    /// their [`Self::slopes`] times `direction`. With the gates frozen, that product is the output
    /// for `direction` with no biases, whose backward pass is done.
    pub(super) fn replay(&self, direction: &Batch) -> Result<(), Fault> {
        let (stream, samples, (end, traces)) = (&self.stream, direction.rows, self.last());
        let first = end - samples;
        self.load(0, direction, first)?;
        for (index, (unit, trace)) in self.units.iter().zip(traces).enumerate() {
            unit.learn(stream, trace, end)?;
            if index + 1 == self.units.len() {
                break;
            }
            let result = unit.forward(stream, trace, first..end, false)?;
            let (size, from) = (unit.step.output, unit.result(End::Output, &result, first));
            let gates = Gates::kept(unit.step, &trace.gates, first);
            self.pass_on(self.plan.result(index), first..end, |to| {
                Transfer { size, samples, from, to }.carry(stream, gates, None)
            })?;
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

    /// Where a step that reads a value wants it, from the sample `first` on.
    fn operand(&self, (step, port): (usize, usize), first: usize) -> View {
        self.units[step].operand(&self.last().1[step], End::Input(port)).skip(first)
    }

    /// Copies a value to each step that reads it, from the sample `first` on.
    fn load(&self, value: Value, batch: &Batch, first: usize) -> Result<(), Fault> {
        self.readers[value].iter().try_for_each(|&reader| {
            let (from, to) = (batch.view(), self.operand(reader, first));
            Transfer { size: batch.size, samples: batch.rows, from, to }.copy(&self.stream)
        })
    }

    /// Has `write` make some samples of a value. A lone reader gets them with no copy.
    fn pass_on(
        &self,
        value: Value,
        samples: Range<usize>,
        write: impl FnOnce(View) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if let [reader] = self.readers[value][..] {
            return write(self.operand(reader, samples.start));
        }
        let batch = Batch::empty(&self.stream, samples.len(), self.plan.size(value))?;
        write(batch.view())?;
        self.load(value, &batch, samples.start)
    }

    /// The sum of the parts of a value's gradient.
    fn total(&self, mut parts: Vec<Held>, size: usize, samples: usize) -> Result<Held, Fault> {
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let all = Batch::empty(&self.stream, parts.len() * samples, size)?;
        for (index, &(_, from)) in parts.iter().enumerate() {
            let to = all.view().skip(index * samples);
            Transfer { size, samples, from, to }.copy(&self.stream)?;
        }
        let shape = [1, parts.len(), samples * size];
        let sum = Sum { values: &all.values, factors: None, shape }.take(&self.stream)?;
        Ok((sum.clone(), Layout::plain(size).over(&sum)))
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
