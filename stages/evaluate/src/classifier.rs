//! Trains a network to tell two classes apart, and tests it.

use anyhow::{Result, ensure};
use pipe_api::{GpuUse, Job};
use pipe_format_model::LayerSummary;
use pipe_nn::{
    Backend, Draws, Initialization, Loss, Mode, Plan, Precision, State, Term, Update,
    cpu::Cpu,
    cuda::{self, Cuda},
};

pub(crate) const BATCH: usize = 64;

pub(crate) struct Classifier<'a> {
    pub plan: &'a Plan,
    pub update: Update,
    /// Whether the rate falls linearly to zero.
    pub decays: bool,
    pub steps: usize,
    pub draws: Draws,
    /// Of each row of the data.
    pub labels: &'a [bool],
    /// The rows that it is tested on.
    pub test: &'a [usize],
}

/// A name for the log, and the rows that train.
pub(crate) type Training<'a> = (&'a str, Vec<usize>);

impl Classifier<'_> {
    /// Trains afresh on each set of rows, and gives the logits of the test rows after each. It
    /// also writes its layer table.
    pub fn run(&self, job: &Job, data: Vec<f32>, trainings: &[Training]) -> Result<Vec<Vec<f32>>> {
        let layers = self.plan.rows.iter().map(|row| LayerSummary {
            operation: row.layer.to_string(),
            output: row.output.clone(),
            parameters: row.parameters,
        });
        LayerSummary::write_classifier(job.out, &Vec::from_iter(layers))?;
        // The last batch of an epoch, and of the test, each take memory of their own.
        let bytes = cuda::memory([(self.plan, 4 * BATCH)], data.len());
        // A step is three passes.
        let operations = (2 * 3 * BATCH * self.plan.multiplications()) as f64;
        let gains = cuda::gains(trainings.len() * self.steps, operations);
        match job.gpu(GpuUse { bytes, gains })? {
            Some(gpu) => {
                self.run_on(job, &Cuda::open(gpu, Precision::F32.into())?, data, trainings)
            }
            None => self.run_on(job, &Cpu::default(), data, trainings),
        }
    }

    fn run_on(
        &self,
        job: &Job,
        backend: &impl Backend,
        data: Vec<f32>,
        trainings: &[Training],
    ) -> Result<Vec<Vec<f32>>> {
        let (data, mut all) = (backend.upload(data, self.plan.input)?, Vec::new());
        for (index, (name, rows)) in trainings.iter().enumerate() {
            job.log(format!("training on the {name} set"));
            let progress = [index, trainings.len()].map(|it| it * self.steps);
            let (mut network, mut logits) =
                (self.train(job, backend, &data, rows, progress)?, Vec::new());
            for rows in self.test.chunks(BATCH) {
                let input = backend.select(&data, rows)?;
                let output = job.parallel(|| backend.forward(&mut network, &input, Mode::Infer))?;
                logits.extend(backend.download(output)?);
            }
            all.push(logits);
        }
        Ok(all)
    }

    /// Passes over `rows` again and again. The job has taken `before` of its `total` steps.
    fn train<B: Backend>(
        &self,
        job: &Job,
        backend: &B,
        data: &B::Batch,
        rows: &[usize],
        [before, total]: [usize; 2],
    ) -> Result<B::Network> {
        let Self { plan, draws, steps, .. } = *self;
        let state = State::initial(plan, Initialization::Glorot, draws.named("weights"));
        let (mut network, batches) = (backend.network(plan, &state)?, rows.len().div_ceil(BATCH));
        let epochs = steps.div_ceil(batches);
        for epoch in 0..epochs {
            let (order, mut losses) =
                (draws.named("order").at(epoch).permutation(rows.len()), Vec::new());
            for (step, chosen) in (epoch * batches..steps).zip(order.chunks(BATCH)) {
                job.progress(before + step, total)?;
                let (rows, labels): (Vec<_>, Vec<_>) =
                    chosen.iter().map(|&at| (rows[at], f32::from(self.labels[rows[at]]))).unzip();
                let draws = draws.named("dropout").at(epoch).at(step % batches);
                let left = if self.decays { 1.0 - step as f64 / steps as f64 } else { 1.0 };
                job.parallel(|| {
                    let (input, loss) =
                        (&backend.select(data, &rows)?, Loss::CrossEntropy(&labels));
                    let term = Term { input, loss, weight: 1.0, draws };
                    losses.extend(backend.accumulate(&mut network, &[term])?);
                    backend.update(
                        &mut network,
                        Update { rate: self.update.rate * left, ..self.update },
                    )?;
                    backend.submit()
                })?;
            }
            let loss = backend.read(&losses)?.iter().sum::<f64>() / losses.len() as f64;
            if (epoch + 1).is_multiple_of(epochs.div_ceil(20)) {
                job.log(format!("epoch {}: cross-entropy {loss:.4}", epoch + 1));
            }
            ensure!(
                loss.is_finite(),
                "the classifier's loss is {loss}: the generated signals are far larger than the real"
            );
        }
        Ok(network)
    }
}
