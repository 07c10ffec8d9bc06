//! A pipeline after expansion: its jobs and the graph between them. Nothing here knows YAML.

use petgraph::graph::{DiGraph, NodeIndex};
use pipe_api::Builtin;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StageId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct JobId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GroupId(pub u32);

#[derive(Debug)]
pub struct Pipeline {
    /// Absolute.
    pub file: PathBuf,
    /// Absolute. Relative paths, `cache/` and `reports/` start here.
    pub root: PathBuf,
    /// The folder under `reports/`: the file's stem, then `@` and the overrides if there are any.
    pub publish_name: String,
    /// After every override.
    pub params: Value,
    /// Each stage comes after its inputs.
    pub stages: Vec<Stage>,
    /// Each job comes after its inputs.
    pub jobs: Vec<Job>,
    pub groups: Vec<Group>,
    /// Edges run from what is needed to what needs it. Node `i` is job `i`; the groups follow.
    pub graph: DiGraph<(), ()>,
}

#[derive(Debug)]
pub struct Stage {
    pub name: String,
    pub action: Action,
    pub inputs: Vec<StageId>,
    pub partial: bool,
    pub publish: bool,
}

#[derive(Debug)]
pub enum Action {
    Builtin(Builtin),
    Command {
        text: String,
        /// The names of the caller's variables that pass.
        env: Vec<String>,
        /// Probes whose output enters the key.
        tools: Vec<String>,
    },
}

#[derive(Debug)]
pub struct Job {
    pub stage: StageId,
    /// Inherited axes first.
    pub axes: Box<[Arc<Coordinate>]>,
    /// Sorted by name.
    pub inputs: Box<[(Arc<str>, Input)]>,
    /// Shared between the jobs that agree on it.
    pub spec: Arc<Spec>,
}

/// A job's place on one axis.
#[derive(Debug, PartialEq)]
pub struct Coordinate {
    pub axis: Arc<str>,
    pub label: String,
    /// The label as a built-in sees it, where that differs. See [`Self::plain_label`].
    pub plain: Option<String>,
    pub value: Value,
}

impl Coordinate {
    /// To a built-in, `1.0` is `1` and a mapping has no order, unless that is all that tells two
    /// labels of the axis apart.
    pub fn plain_label(&self) -> &str {
        self.plain.as_ref().unwrap_or(&self.label)
    }
}

/// What a job does, with every reference resolved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spec {
    /// A built-in's settings with defaults filled in, or a command's `with`. Always a mapping.
    pub settings: Value,
    /// A command's `matrix` axes, own or inherited, its `with` entries, and the params that its
    /// text mentions.
    pub variables: BTreeMap<String, String>,
    /// Files and folders whose content enters the key, from the root or absolute. Sorted.
    pub files: Vec<PathBuf>,
    pub resources: Resources,
    /// False where the stage turns off the watching of what its command reads. It means nothing to
    /// a built-in.
    #[serde(default)]
    pub watch: bool,
    /// The caller's variables that a command gets outside its key: names, in which `*` stands for
    /// any text.
    #[serde(default)]
    pub pass_env: Vec<String>,
}

/// The fields outside the key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resources {
    /// `None` where the stage does not say.
    pub cores: Option<usize>,
    /// In bytes.
    pub memory: u64,
    pub gpus: usize,
    pub retries: u32,
    pub timeout: Option<Duration>,
    /// Whether it stays on this machine when the others go to a cluster.
    pub local: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Job(JobId),
    Gathered(GroupId),
}

/// The members of a gathered input. Jobs that gather the same members share one group, so the
/// graph stays linear in the jobs.
#[derive(Debug)]
pub struct Group {
    /// Sorted by label, with the axes taken in the order of their names.
    pub members: Vec<JobId>,
}

impl Pipeline {
    pub fn job(&self, id: JobId) -> &Job {
        &self.jobs[id.0 as usize]
    }

    pub fn stage(&self, id: StageId) -> &Stage {
        &self.stages[id.0 as usize]
    }

    pub fn group(&self, id: GroupId) -> &Group {
        &self.groups[id.0 as usize]
    }

    pub fn node(&self, input: Input) -> NodeIndex {
        match input {
            Input::Job(job) => NodeIndex::new(job.0 as usize),
            Input::Gathered(group) => NodeIndex::new(self.jobs.len() + group.0 as usize),
        }
    }

    /// Such as `train[dataset=bbh,seed=0]`.
    pub fn name(&self, id: JobId) -> String {
        let job = self.job(id);
        let stage = &self.stage(job.stage).name;
        let axes: Vec<_> = job.axes.iter().map(|at| format!("{}={}", at.axis, at.label)).collect();
        if axes.is_empty() { stage.clone() } else { format!("{stage}[{}]", axes.join(",")) }
    }
}
