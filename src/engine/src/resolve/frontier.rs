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
    /// Takes in the nodes that the graph has gained, and the jobs that are `new` to the run.
    pub fn grow(&mut self, ledger: &Ledger, new: impl IntoIterator<Item = JobId>) {
        let (pipeline, graph) = (&ledger.pipeline, &ledger.pipeline.graph);
        self.marks.resize(pipeline.jobs.len(), Mark::Unreached);
        for node in (self.missing.len()..graph.node_count()).map(NodeIndex::new) {
            let is_open = |input: &NodeIndex| match graph[*input] {
                Input::Job(job) => self.marks[job.0 as usize] != Mark::Settled,
                Input::Gathered(_) => self.missing[input.index()] > 0,
            };
            let open = graph.neighbors_directed(node, Direction::Incoming).filter(is_open).count();
            self.missing.push(open as u32);
        }
        for node in new.into_iter().map(|job| pipeline.node(Input::Job(job))) {
            if self.missing[node.index()] == 0 {
                self.reach(ledger, node);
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
        self.missing.clear();
        self.grow(ledger, ledger.jobs());
    }

    fn pass(&mut self, ledger: &Ledger, node: NodeIndex) {
        for next in ledger.pipeline.graph.neighbors(node) {
            // The run never takes in the nodes of a growth that it has refused.
            let Some(missing) = self.missing.get_mut(next.index()) else { continue };
            *missing -= 1;
            if *missing == 0 {
                self.reach(ledger, next);
            }
        }
    }

    fn reach(&mut self, ledger: &Ledger, node: NodeIndex) {
        let Input::Job(job) = ledger.pipeline.graph[node] else { return self.pass(ledger, node) };
        let mark = &mut self.marks[job.0 as usize];
        if *mark == Mark::Unreached && ledger.is_selected(job) {
            *mark = Mark::Reached;
            self.ready.push(job);
        }
    }
}
