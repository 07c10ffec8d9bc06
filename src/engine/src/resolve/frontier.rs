//! The walk through the graph: which jobs have all their inputs settled.

use crate::pipeline::{Input, JobId, Pipeline};
use petgraph::{
    Direction,
    graph::NodeIndex,
    visit::{Dfs, Reversed, VisitMap},
};

pub struct Frontier<'a> {
    pipeline: &'a Pipeline,
    selected: &'a [bool],
    /// For each node, how many of its inputs are not settled.
    missing: Vec<u32>,
    ready: Vec<JobId>,
}

impl<'a> Frontier<'a> {
    pub fn new(pipeline: &'a Pipeline, selected: &'a [bool]) -> Self {
        let graph = &pipeline.graph;
        let inputs = |node| graph.neighbors_directed(node, Direction::Incoming).count() as u32;
        let missing: Vec<u32> = graph.node_indices().map(inputs).collect();
        let sources: Vec<_> =
            graph.node_indices().filter(|node| missing[node.index()] == 0).collect();
        let mut frontier = Self { pipeline, selected, missing, ready: Vec::new() };
        sources.into_iter().for_each(|node| frontier.reach(node));
        frontier
    }

    /// The jobs that have become ready since the last call.
    pub fn wave(&mut self) -> Option<Vec<JobId>> {
        self.ready.sort_unstable();
        Some(std::mem::take(&mut self.ready)).filter(|wave| !wave.is_empty())
    }

    /// Notes that a job has a result, or will get none.
    pub fn settle(&mut self, job: JobId) {
        self.pass(self.pipeline.node(Input::Job(job)));
    }

    fn pass(&mut self, node: NodeIndex) {
        for next in self.pipeline.graph.neighbors(node) {
            self.missing[next.index()] -= 1;
            if self.missing[next.index()] == 0 {
                self.reach(next);
            }
        }
    }

    fn reach(&mut self, node: NodeIndex) {
        match self.selected.get(node.index()) {
            Some(true) => self.ready.push(JobId(node.index() as u32)),
            Some(false) => {}
            None => self.pass(node),
        }
    }
}

/// For each job, whether it is one of `nodes` or one of them needs it.
pub fn upstream(pipeline: &Pipeline, nodes: impl IntoIterator<Item = NodeIndex>) -> Vec<bool> {
    let graph = Reversed(&pipeline.graph);
    let mut search = Dfs::empty(graph);
    search.stack.extend(nodes);
    while search.next(graph).is_some() {}
    (0..pipeline.jobs.len())
        .map(|job| search.discovered.is_visited(&NodeIndex::<u32>::new(job)))
        .collect()
}

/// For each job, whether it is one of `nodes` or needs one of them.
pub fn downstream(pipeline: &Pipeline, nodes: impl IntoIterator<Item = NodeIndex>) -> Vec<bool> {
    let mut search = Dfs::empty(&pipeline.graph);
    search.stack.extend(nodes);
    while search.next(&pipeline.graph).is_some() {}
    (0..pipeline.jobs.len())
        .map(|job| search.discovered.is_visited(&NodeIndex::<u32>::new(job)))
        .collect()
}
