//! Trains a network to tell classes apart, and tests it.

use anyhow::{Context, Result, ensure};
use pipe_api::Job;
use pipe_format_model::LayerSummary;
use pipe_learning::{Demand, Device, on_device};
use pipe_nn::{
    Array, Arrays, Backend, Draws,
    Formula::{self, LogSoftmax, Output, Target},
    Initialization, Mode, Plan, State, Term, Update,
    cuda::Products,
};
use pipe_vectors::{sums::sum_pairs, widest};

pub(crate) const BATCH: usize = 64;

pub(crate) struct Classifier<'a> {
    /// It gives a logit for each class, or just one if there are two.
    pub plan: &'a Plan,
    pub update: Update,
    /// Whether the rate falls linearly to zero.
    pub decays: bool,
    pub steps: usize,
    pub draws: Draws,
    /// For each row of the data, the probability that each logit stands for.
    pub targets: &'a [f32],
    /// The rows that it is tested on.
    pub test: &'a [usize],
}

/// A name for the log, and the rows that train.
pub(crate) type Training<'a> = (&'a str, Vec<usize>);

/// The trainings of a job, one after the other.
struct Course<'a, B: Backend> {
    classifier: &'a Classifier<'a>,
    backend: &'a B,
    data: B::Batch,
    trainings: &'a [Training<'a>],
    loss: Formula,
    /// The steps that are done, of all trainings together.
    done: usize,
    network: B::Network,
    /// The order of the rows in this epoch, once it is drawn, and the losses of its steps.
    order: Vec<usize>,
    losses: Vec<B::Mean>,
    /// Of the test rows, after each training that has ended.
    logits: Vec<f32>,
    unlogged: Vec<String>,
}

/// Joins the signals. The first `count` get a mean of 0 and a variance of 1 together, and the rest
/// are moved alike.
pub(crate) fn standardised(rows: &[&[f32]], count: usize) -> Vec<f32> {
    let (measured, size) = (&rows[..count], rows[0].len());
    let mean = |total: f64| total / (count * size) as f64;
    let level = mean(measured.iter().map(|row| sum_pairs(row, row, |it, _| f64::from(it))).sum());
    let square = |value: f32, _| (f64::from(value) - level).powi(2);
    let deviation = mean(measured.iter().map(|row| sum_pairs(row, row, square)).sum()).sqrt();
    let scale = deviation.max(f64::MIN_POSITIVE).recip();
    let mut values = vec![0.0; rows.len() * size];
    widest(
        #[inline(always)]
        || {
            for (standard, row) in values.chunks_mut(size).zip(rows) {
                for (standard, &value) in standard.iter_mut().zip(*row) {
                    *standard = ((f64::from(value) - level) * scale) as f32;
                }
            }
        },
    );
    values
}

impl Classifier<'_> {
    /// Trains afresh on each set of rows, and gives the logits of the test rows after each. It
    /// also writes its layer table.
    pub fn run(&self, job: &Job, data: Vec<f32>, trainings: &[Training]) -> Result<Vec<Vec<f32>>> {
        LayerSummary::write_classifier(job.out, &pipe_learning::layer_table(self.plan))?;
        let demand = Demand {
            // The last batch of an epoch, and of the test, each take memory of their own.
            networks: vec![(self.plan, 4 * BATCH)],
            values: data.len(),
            steps: trainings.len() * self.steps,
            // A step is three passes.
            operations: (2 * 3 * BATCH * self.plan.multiplications()) as f64,
            products: Products::Tf32,
        };
        let logits = on_device!(Device::choose(job, demand)?, backend => {
            let mut course = Course::new(self, backend, data, trainings, pipe_learning::resume(job))?;
            pipe_learning::train(job, &mut course)?;
            course.logits
        });
        Ok(logits.chunks(self.test.len() * self.plan.output()).map(Vec::from).collect())
    }

    fn initial(&self) -> State {
        State::initial(self.plan, Initialization::Glorot, self.draws.named("weights"))
    }
}

impl<'a, B: Backend> Course<'a, B> {
    fn new(
        classifier: &'a Classifier,
        backend: &'a B,
        data: Vec<f32>,
        trainings: &'a [Training],
        saved: Option<Arrays>,
    ) -> Result<Self> {
        let plan = classifier.plan;
        let (state, logits) = match saved {
            Some(mut arrays) => {
                let logits = arrays.0.remove("logits").context("the logits are missing")?;
                (State::restore("classifier", plan, &mut arrays)?, logits.values)
            }
            None => (classifier.initial(), Vec::new()),
        };
        let ended = logits.len() / (classifier.test.len() * plan.output());
        Ok(Self {
            classifier,
            backend,
            data: backend.upload(data, plan.inputs[0])?,
            trainings,
            loss: match plan.output() {
                1 => Output.cross_entropy(Target),
                _ => -(Target * LogSoftmax),
            },
            done: ended * classifier.steps + state.updates as usize,
            network: backend.network(plan, &state)?,
            order: Vec::new(),
            losses: Vec::new(),
            logits,
            unlogged: Vec::new(),
        })
    }

    fn descend(&mut self, rows: &[usize], draws: Draws, rate: f64) -> Result<()> {
        let (&Classifier { plan, targets, update, .. }, backend) = (self.classifier, self.backend);
        let of_row = |row: &usize| &targets[row * plan.output()..][..plan.output()];
        let targets = &Vec::from_iter(rows.iter().flat_map(of_row).copied());
        let inputs = &[&backend.select(&self.data, rows)?];
        let term = Term { inputs, loss: &self.loss, targets, weight: 1.0, draws };
        self.losses.extend(backend.add_gradient(&mut self.network, &[term])?);
        backend.update(&mut self.network, Update { rate, ..update })?;
        Ok(backend.submit()?)
    }

    /// Gives the epoch's mean loss.
    fn end_epoch(&mut self) -> Result<f64> {
        self.order.clear();
        let losses = self.backend.read(&std::mem::take(&mut self.losses))?;
        let loss = losses.iter().sum::<f64>() / losses.len() as f64;
        ensure!(
            loss.is_finite(),
            "the classifier's loss is {loss}: the generated signals are far larger than the real"
        );
        Ok(loss)
    }

    /// Tests the network, and makes the next one.
    fn end_training(&mut self) -> Result<()> {
        let Self { classifier, backend, .. } = *self;
        for rows in classifier.test.chunks(BATCH) {
            let input = backend.select(&self.data, rows)?;
            let output = backend.forward(&mut self.network, &[&input], Mode::Infer)?;
            self.logits.extend(backend.download(output)?);
        }
        self.network = backend.network(classifier.plan, &classifier.initial())?;
        Ok(())
    }
}

impl<B: Backend> pipe_learning::Training for Course<'_, B> {
    fn progress(&self) -> (usize, usize) {
        (self.done, self.trainings.len() * self.classifier.steps)
    }

    fn advance(&mut self) -> Result<()> {
        let Classifier { steps, draws, update, decays, .. } = *self.classifier;
        let (step, (name, rows)) = (self.done % steps, &self.trainings[self.done / steps]);
        let batches = rows.len().div_ceil(BATCH);
        let (epoch, batch) = (step / batches, step % batches);
        if step == 0 {
            self.unlogged.push(format!("training on the {name} set"));
        }
        if self.order.is_empty() {
            self.order = draws.named("order").at(epoch).permutation(rows.len());
        }
        let chosen =
            Vec::from_iter(self.order[batch * BATCH..].iter().take(BATCH).map(|&at| rows[at]));
        let left = if decays { 1.0 - step as f64 / steps as f64 } else { 1.0 };
        self.descend(&chosen, draws.named("dropout").at(epoch).at(batch), update.rate * left)?;
        self.done += 1;
        if batch + 1 == batches || step + 1 == steps {
            let loss = self.end_epoch()?;
            if (epoch + 1).is_multiple_of(steps.div_ceil(batches).div_ceil(20)) {
                self.unlogged.push(format!("epoch {}: cross-entropy {loss:.4}", epoch + 1));
            }
        }
        if step + 1 == steps { self.end_training() } else { Ok(()) }
    }

    fn report(&mut self, job: &Job) -> Result<()> {
        self.unlogged.drain(..).for_each(|line| job.log(line));
        Ok(())
    }

    fn save(&mut self) -> Result<Arrays> {
        let logits = Array { shape: vec![self.logits.len()], values: self.logits.clone() };
        let mut arrays = Arrays([("logits".into(), logits)].into());
        self.backend.state(&self.network)?.store("classifier", &mut arrays);
        Ok(arrays)
    }
}
