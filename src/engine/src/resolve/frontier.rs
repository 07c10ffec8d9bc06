//! The walk through the graph: which jobs have all their inputs settled.

use crate::{
    Ledger,
    pipeline::{Input, JobId},
};
use petgraph::{Direction, graph::NodeIndex};
use std::collections::HashSet;

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unreached,
    Reached,
    Settled,
}

#[derive(Default)]
pub struct Frontier {
    /// By job.
    marks: Vec<Mark>,
    /// For each node, how many of its inputs are not settled.
    missing: Vec<u32>,
    ready: Vec<JobId>,
}

impl Frontier {
    /// Takes in the jobs that the run has gained.
    pub fn grow(&mut self, ledger: &Ledger) {
        let (graph, jobs) = (&ledger.pipeline.graph, ledger.pipeline.jobs.len());
        self.marks.resize(jobs, Mark::Unreached);
        self.missing = vec![0; graph.node_count()];
        // The groups follow the jobs, and have only jobs for inputs.
        for node in (jobs..graph.node_count()).chain(0..jobs) {
            let is_open = |input: &NodeIndex| match self.marks.get(input.index()) {
                Some(&mark) => mark != Mark::Settled,
                None => self.missing[input.index()] > 0,
            };
            self.missing[node] = graph
                .neighbors_directed(NodeIndex::new(node), Direction::Incoming)
                .filter(is_open)
                .count() as u32;
        }
        for job in 0..jobs {
            if self.missing[job] == 0 {
                self.reach(ledger, NodeIndex::new(job));
            }
        }
    }

    /// The jobs that have become ready since the last call.
    pub fn wave(&mut self) -> Option<Vec<JobId>> {
        self.ready.sort_unstable();
        Some(std::mem::take(&mut self.ready)).filter(|wave| !wave.is_empty())
    }

    /// Notes that a job has a result, or will get none.
    pub fn settle(&mut self, ledger: &Ledger, job: JobId) {
        self.marks[job.0 as usize] = Mark::Settled;
        self.pass(ledger, ledger.pipeline.node(Input::Job(job)));
    }

    /// Puts jobs that a wave has given back into the next one.
    pub fn repeat(&mut self, jobs: &[JobId]) {
        self.ready.extend(jobs);
    }

    /// Of these jobs, those that a wave has given and that are not settled yet.
    pub fn under_way(&self, jobs: &[JobId]) -> HashSet<JobId> {
        let ready: HashSet<_> = self.ready.iter().collect();
        let is_out =
            |job: &&JobId| self.marks[job.0 as usize] == Mark::Reached && !ready.contains(job);
        jobs.iter().filter(is_out).copied().collect()
    }

    /// Makes these jobs wait for their inputs again, whether they are settled or not.
    pub fn reopen(&mut self, ledger: &Ledger, jobs: &[JobId]) {
        jobs.iter().for_each(|job| self.marks[job.0 as usize] = Mark::Unreached);
        self.ready.retain(|job| self.marks[job.0 as usize] != Mark::Unreached);
        self.grow(ledger);
    }

    fn pass(&mut self, ledger: &Ledger, node: NodeIndex) {
        for next in ledger.pipeline.graph.neighbors(node) {
            self.missing[next.index()] -= 1;
            if self.missing[next.index()] == 0 {
                self.reach(ledger, next);
            }
        }
    }

    fn reach(&mut self, ledger: &Ledger, node: NodeIndex) {
        let job = JobId(node.index() as u32);
        match self.marks.get_mut(node.index()) {
            Some(mark @ Mark::Unreached) if ledger.is_selected(job) => {
                *mark = Mark::Reached;
                self.ready.push(job);
            }
            Some(_) => {}
            None => self.pass(ledger, node),
        }
    }
}
