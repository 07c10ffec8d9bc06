//! The machine's cores, memory and GPUs: who has them, who waits for them, and who is lent the
//! cores that nobody needs.

use crate::{
    execute::Grant,
    machine,
    pipeline::{Action, JobId, Pipeline, Resources, StageId},
    words,
};
use anyhow::{Result, ensure};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

#[derive(Clone, Debug, Default)]
pub struct Capacity {
    pub cores: usize,
    /// The machine is asked for these two only once a job needs them.
    pub memory: Option<u64>,
    pub gpus: Option<Vec<String>>,
    /// The most jobs in a cluster's queue, if there is a cluster. They take nothing else.
    pub places: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Demand {
    cores: usize,
    memory: u64,
    gpus: usize,
    places: usize,
    /// Whether it takes idle cores as well.
    elastic: bool,
    /// Its stage, if only so many of that stage's jobs may run at once.
    limit: Option<(StageId, usize)>,
}

struct Share {
    demand: Demand,
    gpus: Vec<String>,
    /// The cores that it may be using, lent ones too.
    held: usize,
}

struct Free {
    cores: usize,
    memory: u64,
    gpus: Vec<String>,
    places: usize,
}

pub struct Pool {
    whole: Capacity,
    /// What no job has a claim on. Lent cores count as free.
    free: Free,
    shares: BTreeMap<JobId, Share>,
    /// Jobs of one demand queue together, so finding one that fits takes no search through jobs.
    queues: BTreeMap<Demand, BinaryHeap<(u64, Reverse<JobId>)>>,
}

impl Pool {
    pub fn new(whole: Capacity) -> Self {
        let Capacity { cores, memory, gpus, places } = whole.clone();
        let free = Free {
            cores,
            memory: memory.unwrap_or(0),
            gpus: gpus.unwrap_or_default(),
            places: places.unwrap_or(0),
        };
        Self { whole, free, shares: BTreeMap::new(), queues: BTreeMap::new() }
    }

    fn is_remote(&self, asked: Resources) -> bool {
        self.whole.places.is_some() && !asked.local
    }

    /// Refuses a job that could never start.
    pub fn admit(&mut self, pipeline: &Pipeline, job: JobId) -> Result<()> {
        let (asked, name) = (pipeline.job(job).spec.resources, || pipeline.name(job));
        if asked.memory > 0 && !self.is_remote(asked) {
            let memory = *self.whole.memory.get_or_insert_with(|| {
                self.free.memory = machine::memory();
                self.free.memory
            });
            let (asked, has) = (asked.memory, words::bytes(memory));
            ensure!(
                asked <= memory,
                "{} asks for {} of memory, but this machine has {has}",
                name(),
                words::bytes(asked)
            );
        }
        if asked.gpus > 0 && !self.is_remote(asked) {
            let has = self.whole.gpus.get_or_insert_with(|| {
                self.free.gpus = machine::gpus().into();
                self.free.gpus.clone()
            });
            let (asked, has) = (asked.gpus, has.len());
            ensure!(
                asked <= has,
                "{} asks for {}, but this machine has {has}",
                name(),
                words::count(asked, "GPU")
            );
        }
        Ok(())
    }

    fn demand(&self, pipeline: &Pipeline, job: JobId, asked: Resources) -> Demand {
        let id = pipeline.job(job).stage;
        let (stage, limit) =
            (pipeline.stage(id), pipeline.stage(id).max_jobs.map(|most| (id, most)));
        if self.is_remote(asked) {
            return Demand { places: 1, limit, ..Demand::default() };
        }
        Demand {
            cores: asked.cores.unwrap_or(1).clamp(1, self.whole.cores),
            // A retry that asks for more than there is gets all.
            memory: asked.memory.min(self.whole.memory.unwrap_or(0)),
            gpus: asked.gpus.min(self.whole.gpus.as_ref().map_or(0, Vec::len)),
            places: 0,
            elastic: asked.cores.is_none()
                && matches!(stage.action, Action::Builtin(it) if it.parallel),
            limit,
        }
    }

    pub fn enqueue(&mut self, pipeline: &Pipeline, job: JobId, asked: Resources, priority: u64) {
        self.queues
            .entry(self.demand(pipeline, job, asked))
            .or_default()
            .push((priority, Reverse(job)));
    }

    /// The demand of the most urgent job that fits.
    fn wanted(&self) -> Option<Demand> {
        let free = &self.free;
        let fits = |it: &Demand| {
            it.cores <= free.cores
                && it.memory <= free.memory
                && it.gpus <= free.gpus.len()
                && it.places <= free.places
                && it.limit.is_none_or(|(_, most)| {
                    self.shares.values().filter(|share| share.demand.limit == it.limit).count()
                        < most
                })
        };
        self.queues
            .iter()
            .filter(|(demand, _)| fits(demand))
            .max_by_key(|(_, queue)| queue.peek())
            .map(|(it, _)| *it)
    }

    fn unheld(&self) -> usize {
        self.whole.cores - self.shares.values().map(|share| share.held).sum::<usize>()
    }

    /// Takes the most urgent job that can start now, and reserves its share. `offer` is
    /// [`Executor::offer`](crate::execute::Executor::offer), by which lent cores are recalled.
    pub fn take(&mut self, offer: &mut dyn FnMut(JobId, usize) -> usize) -> Option<JobId> {
        let demand = self.wanted()?;
        if self.unheld() < demand.cores {
            for (&job, share) in self.shares.iter_mut().filter(|(_, it)| it.held > it.demand.cores)
            {
                share.held = offer(job, share.demand.cores);
            }
        }
        if self.unheld() < demand.cores {
            return None;
        }
        let queue = self.queues.get_mut(&demand)?;
        let (_, Reverse(job)) = queue.pop()?;
        if queue.is_empty() {
            self.queues.remove(&demand);
        }
        self.free.cores -= demand.cores;
        self.free.memory -= demand.memory;
        self.free.places -= demand.places;
        let gpus = self.free.gpus.drain(..demand.gpus).collect();
        self.shares.insert(job, Share { demand, gpus, held: demand.cores });
        Some(job)
    }

    /// Spreads the idle cores evenly over the elastic jobs, unless a job is waiting for them.
    pub fn lend(&mut self, offer: &mut dyn FnMut(JobId, usize) -> usize) {
        if self.wanted().is_some() {
            return;
        }
        let borrowers: Vec<JobId> =
            self.shares.iter().filter(|(_, it)| it.demand.elastic).map(|(job, _)| *job).collect();
        let (idle, count) = (self.free.cores, borrowers.len());
        // The second pass hands on what the first got back.
        for (index, job) in borrowers.iter().enumerate().cycle().take(2 * count) {
            let unheld = self.unheld();
            let share = self.shares.get_mut(job).expect("it has a share");
            let fair = share.demand.cores + idle / count + usize::from(index < idle % count);
            share.held = offer(*job, fair.min(share.held + unheld));
        }
    }

    pub fn grant(&self, job: JobId) -> Grant {
        let share = &self.shares[&job];
        Grant { cores: share.held, gpus: share.gpus.clone() }
    }

    pub fn release(&mut self, job: JobId) {
        let share = self.shares.remove(&job).expect("it has a share");
        self.free.cores += share.demand.cores;
        self.free.memory += share.demand.memory;
        self.free.places += share.demand.places;
        self.free.gpus.extend(share.gpus);
    }
}
