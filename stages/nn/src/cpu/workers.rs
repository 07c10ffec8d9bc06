//! Lends each thread the memory that it works in.

use super::{
    body::{Body, Workspace},
    linear::Gradient,
    tape::Worker,
};
use std::{
    cell::RefCell,
    mem,
    rc::Rc,
    sync::{Arc, Mutex},
};

/// The workspaces that are not in use. The last one put back is still in cache, and is taken first.
#[derive(Debug, Default)]
pub(super) struct Workers(Mutex<Vec<Workspace>>);

impl Workers {
    /// The weights' gradient, if the work gathers one, is added to `lane`.
    pub fn run<T>(
        &self,
        body: &Arc<Body>,
        lane: &mut Vec<Gradient>,
        work: impl FnOnce(&Worker) -> T,
    ) -> T {
        let idle = || self.0.lock().expect("nothing panics under this lock");
        let mut workspace = idle().pop().unwrap_or_default();
        let steps = workspace.traces.len().max(body.plan.steps.len());
        workspace.traces.resize_with(steps, Default::default);
        workspace.gradients = mem::take(lane);
        let worker = Worker { body: Arc::clone(body), workspace: Rc::new(RefCell::new(workspace)) };
        let result = work(&worker);
        let mut workspace = worker.workspace.take();
        *lane = mem::take(&mut workspace.gradients);
        idle().push(workspace);
        result
    }
}
