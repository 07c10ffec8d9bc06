//! A WGAN with any set of critics, on any backend.
//!
//! A step is `critic_steps` *moves* of the critics and then one of the generator. The critics'
//! moves share one real batch and draw fresh noise; all critics see the same fakes. If there are
//! classes, each fake is of the class of the real signal in its row. The whole of a
//! training between two moves is one [`Arrays`], which names no device.

use crate::{
    Networks, Train,
    critic::Critic,
    data::{TrainingSet, one_hot},
    lens::Loaded,
    losses::{Losses, Outcome},
    view::View,
};
use anyhow::{Context, Result};
use pipe_format_signals::Signals;
use pipe_nn::{Array, Arrays, Backend, Draws, Fault, Mode, State, Term, Update};
use rayon::prelude::*;
use std::collections::BTreeMap;

/// A device that queues its work may be so many floating-point operations, and so many steps, ahead
/// of the losses that have been read. That much takes a card from a tenth of a second to a few.
const MOST_AHEAD: (f64, usize) = (3e13, 256);

/// A step of fewer floating-point operations is over too soon to be worth stopping within.
const SHORT_STEP: f64 = 1e9;

/// A saved training holds so many of its data's first values, under this name.
const SAMPLE: (usize, &str) = (1024, "sample");

/// Whether a saved training was on this data. A basis is fitted again when a job resumes, and a
/// machine that rounds otherwise may break a near tie the other way.
pub(crate) fn was_trained_on(saved: &Arrays, data: &Signals) -> bool {
    let is_near = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-2;
    let is_same = |it: &Array| it.values.iter().zip(&data.values).all(is_near);
    saved.0.get(SAMPLE.1).is_some_and(is_same)
}

/// The steps that a saved training has done.
pub(crate) fn steps_done(saved: &Arrays, settings: &Train) -> usize {
    let losses = saved.0.get("losses").map_or(Vec::new(), |array| array.values.clone());
    Losses::<f64>::new(settings, losses).steps_read()
}

pub enum Beginning {
    /// With these states, each under `generator` or its view's name. The other networks are drawn.
    New(BTreeMap<String, State>),
    /// From what [`Trainer::save`] gave.
    Saved(Arrays),
}

impl Default for Beginning {
    fn default() -> Self {
        Self::New(BTreeMap::new())
    }
}

/// One critic, with what it is shown.
struct Opponent<'a, B: Backend> {
    view: View,
    critic: &'a Critic,
    lens: Loaded<B>,
    network: B::Network,
}

pub struct Trainer<'a, B: Backend> {
    backend: &'a B,
    settings: &'a Train,
    draws: Draws,
    data: B::Batch,
    /// A one-hot row for each signal.
    classes: Option<B::Batch>,
    sample: Vec<f32>,
    count: usize,
    latent: usize,
    generator: B::Network,
    critics: Vec<Opponent<'a, B>>,
    /// The steps that are done, and the moves made in the next.
    step: usize,
    moves: usize,
    losses: Losses<'a, B::Mean>,
    /// The steps after which the losses are read.
    ahead: usize,
    /// Whether [`Self::advance`] makes the rest of a step, and not one move.
    by_steps: bool,
    /// An epoch, and the order of the training set in it.
    order: Option<(usize, Vec<usize>)>,
}

impl<'a, B: Backend> Trainer<'a, B> {
    pub fn new(
        backend: &'a B,
        settings: &'a Train,
        networks: &'a Networks,
        TrainingSet { signals: data, classes }: TrainingSet,
        mut beginning: Beginning,
    ) -> Result<Self> {
        let draws = Draws::new(settings.seed);
        let mut network = |name, plan| -> Result<_> {
            let drawn = || {
                State::initial(plan, settings.initialization, draws.named("weights").named(name))
            };
            let state = match &mut beginning {
                Beginning::Saved(arrays) => State::restore(name, plan, arrays)?,
                Beginning::New(states) => states.remove(name).unwrap_or_else(drawn),
            };
            Ok(backend.network(plan, &state)?)
        };
        let generator = network("generator", &networks.generator)?;
        let critics = networks.critics.iter().map(|(&view, critic)| {
            let lens = networks.lenses[&view].load(backend)?;
            Ok(Opponent { view, critic, lens, network: network(view.name(), &critic.plan)? })
        });
        let critics = critics.collect::<Result<_>>()?;
        let (moves, losses) = match beginning {
            Beginning::Saved(Arrays(mut arrays)) => {
                let mut take = |name| {
                    arrays.remove(name).map(|array| array.values).context("the losses are missing")
                };
                (take("moves")?.iter().sum::<f32>() as usize, take("losses")?)
            }
            Beginning::New(_) => (0, Vec::new()),
        };
        let (count, size, latent) = (data.count(), data.size(), networks.generator.inputs[0]);
        let sample = data.values.iter().take(SAMPLE.0).copied().collect();
        let data = backend.upload(data.values, size)?;
        let classes =
            classes.map(|it| backend.upload(one_hot(it.of_rows, it.names.len()), it.names.len()));
        let losses = Losses::new(settings, losses);
        let operations = settings.operations(networks, count);
        let ahead = (MOST_AHEAD.0 / operations) as usize;
        Ok(Self {
            step: losses.steps_read(),
            ahead: if B::QUEUES { ahead.min(MOST_AHEAD.1) } else { 0 },
            by_steps: B::QUEUES || operations < SHORT_STEP,
            backend,
            settings,
            draws,
            data,
            classes: classes.transpose()?,
            sample,
            count,
            latent,
            generator,
            critics,
            moves,
            losses,
            order: None,
        })
    }

    pub fn save(&mut self) -> Result<Arrays> {
        let (mut arrays, losses) = (Arrays::default(), self.losses()?.to_vec());
        self.backend.state(&self.generator)?.store("generator", &mut arrays);
        for Opponent { view, network, .. } in &self.critics {
            self.backend.state(network)?.store(view.name(), &mut arrays);
        }
        for (name, values) in [
            ("moves", vec![self.moves as f32]),
            ("losses", losses),
            (SAMPLE.1, self.sample.clone()),
        ] {
            arrays.0.insert(name.into(), Array { shape: vec![values.len()], values });
        }
        Ok(arrays)
    }

    /// The steps that are done.
    pub fn step(&self) -> usize {
        self.step
    }

    pub fn steps(&self) -> usize {
        self.settings.schedule.total(self.count)
    }

    /// The names of a step's losses.
    pub fn columns(&self) -> Vec<String> {
        self.losses.columns()
    }

    /// Those of every step so far. It waits for the device, and fails if the training has diverged.
    pub fn losses(&mut self) -> Result<&[f32]> {
        self.losses.read(self.backend)
    }

    /// The losses that have already come from the device, which may be some steps behind.
    pub fn known_losses(&self) -> &[f32] {
        self.losses.known()
    }

    /// The generator's weights, averaged if the recipe says so.
    pub fn generator_weights(&self) -> Result<Arrays, Fault> {
        Ok(self.backend.state(&self.generator)?.average)
    }

    /// Each critic's weights.
    pub fn critic_weights(&self) -> Result<Vec<Arrays>, Fault> {
        self.critics.iter().map(|it| Ok(self.backend.state(&it.network)?.weights)).collect()
    }

    /// Makes the next move or, if a step is short or the device queues its work, the rest of the step.
    pub fn advance(&mut self) -> Result<()> {
        self.make_move()?;
        while self.by_steps && self.moves > 0 {
            self.make_move()?;
        }
        self.backend.submit()?;
        if self.step - self.losses.steps_read() >= self.ahead {
            self.losses()?;
        }
        Ok(())
    }

    fn make_move(&mut self) -> Result<(), Fault> {
        let (step, critic_steps) = (self.step, self.settings.schedule.critic_steps);
        let draws = self.draws.named("step").at(step).at(self.moves);
        let update = self.settings.optimizer.update(step, self.steps());
        let outcome = if self.moves < critic_steps {
            let terms = self.move_critics(step, draws, update)?;
            self.moves += 1;
            Outcome::Critics { terms, last: self.moves == critic_steps }
        } else {
            let scores = self.move_generator(step, draws, update)?;
            (self.step, self.moves) = (step + 1, 0);
            Outcome::Generator(scores)
        };
        self.losses.push(outcome);
        Ok(())
    }

    fn move_critics(
        &mut self,
        step: usize,
        draws: Draws,
        update: Update,
    ) -> Result<Vec<Vec<B::Mean>>, Fault> {
        let (backend, rows) = (self.backend, self.rows(step));
        let (real, classes) = (backend.select(&self.data, &rows)?, self.classes_of(&rows)?);
        let fake = self.fake_batch(draws, &classes, Mode::Sample(draws.named("generator")))?;
        let settings = self.settings;
        each(&mut self.critics, |Opponent { view, critic, lens, network }| {
            let draws = draws.named(view.name());
            let (real, fake) = (lens.apply(backend, &real)?, lens.apply(backend, &fake)?);
            let mix = draws.named("mix");
            let shares = Vec::from_iter((0..rows.len()).map(|row| mix.at(row).uniform()));
            let mixed = backend.lerp(&real, &fake, &shares)?;
            let [real, fake, mixed] = [&real, &fake, &mixed].map(|batch| inputs(batch, &classes));
            let term = |inputs, name, loss, weight| Term {
                inputs,
                loss,
                targets: &[],
                weight,
                draws: draws.named(name),
            };
            let terms = [
                term(&real, "real", &critic.score, -1.0),
                term(&fake, "fake", &critic.score, 1.0),
                term(&mixed, "mixed", &critic.penalty, settings.penalty as f32),
            ];
            let losses = backend.add_gradient(network, &terms[..settings.terms()])?;
            backend
                .update(network, Update { clip: settings.clip.map(|it| it as f32), ..update })?;
            Ok(losses)
        })
    }

    fn move_generator(
        &mut self,
        step: usize,
        draws: Draws,
        update: Update,
    ) -> Result<Vec<B::Mean>, Fault> {
        let (backend, rows) = (self.backend, self.rows(step));
        let classes = self.classes_of(&rows)?;
        let fake = self.fake_batch(draws, &classes, Mode::Learn(draws.named("generator")))?;
        let shares = &self.settings.critics;
        let judged = each(&mut self.critics, |Opponent { view, critic, lens, network }| {
            let trace = lens.trace(backend, &fake)?;
            let term = Term {
                inputs: &inputs(&trace[trace.len() - 1], &classes),
                loss: &critic.score,
                targets: &[],
                weight: -shares[view] as f32,
                draws: draws.named(view.name()),
            };
            let (score, gradient) = backend.input_gradient(network, &term)?;
            Ok((score, lens.gradient(backend, &trace, gradient)?))
        });
        let (scores, gradients): (_, Vec<_>) = judged?.into_iter().unzip();
        backend.backward(&mut self.generator, &backend.transform_gradient(&fake, &gradients)?)?;
        // Early on the average has a shorter memory, so that it forgets the random start.
        let keep = self.settings.average.min(step as f64 / (step + 9) as f64);
        backend.update(&mut self.generator, Update { keep: keep as f32, ..update })?;
        Ok(scores)
    }

    fn batch_size(&self) -> usize {
        self.settings.schedule.batch_size.min(self.count)
    }

    /// The rows of a step's real batch. An epoch's last batch is filled up from its first.
    fn rows(&mut self, step: usize) -> Vec<usize> {
        let (size, batches) = (self.batch_size(), self.settings.schedule.batches(self.count));
        let (epoch, first) = (step / batches, step % batches * size);
        self.order.take_if(|(kept, _)| *kept != epoch);
        let shuffle = || (epoch, self.draws.named("order").at(epoch).permutation(self.count));
        let (_, order) = self.order.get_or_insert_with(shuffle);
        (first..first + size).map(|at| order[at % self.count]).collect()
    }

    fn classes_of(&self, rows: &[usize]) -> Result<Option<B::Batch>, Fault> {
        self.classes.as_ref().map(|all| self.backend.select(all, rows)).transpose()
    }

    fn fake_batch(
        &mut self,
        draws: Draws,
        classes: &Option<B::Batch>,
        mode: Mode,
    ) -> Result<B::Batch, Fault> {
        let noise = self.backend.normal(0..self.batch_size(), self.latent, draws.named("noise"))?;
        self.backend.forward(&mut self.generator, &inputs(&noise, classes), mode)
    }
}

/// Critics share nothing, so on the CPU they work side by side. A device's queue needs one order.
fn each<B: Backend, T: Send>(
    critics: &mut [Opponent<B>],
    work: impl Fn(&mut Opponent<B>) -> Result<T, Fault> + Send + Sync,
) -> Result<Vec<T>, Fault> {
    if B::QUEUES {
        critics.iter_mut().map(work).collect()
    } else {
        critics.par_iter_mut().map(work).collect()
    }
}

/// A network's inputs: a batch, and its classes if there are any.
pub(crate) fn inputs<'a, Batch>(batch: &'a Batch, classes: &'a Option<Batch>) -> Vec<&'a Batch> {
    [batch].into_iter().chain(classes).collect()
}
