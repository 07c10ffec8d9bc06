//! A pipeline after expansion: its jobs and the graph between them. Nothing here knows YAML.

use crate::{Digest, digest::Hasher};
use indexmap::IndexSet;
use petgraph::{
    graph::{DiGraph, NodeIndex},
    visit::{Dfs, IntoNeighbors, Reversed, VisitMap, Visitable},
};
use pipe_api::{Builtin, metrics::Metrics};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StageId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct JobId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GroupId(pub u32);

/// It only ever grows, so the numbers of its jobs and groups hold for a whole run.
#[derive(Debug, Default)]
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
    /// Edges run from what is needed to what needs it, and each node comes after those that it needs.
    pub(crate) graph: DiGraph<Input, ()>,
    /// The node of each job, and of each group.
    pub(crate) job_nodes: Vec<NodeIndex>,
    pub(crate) group_nodes: Vec<NodeIndex>,
    /// What must be found out before it can grow.
    pub questions: Vec<Question>,
    /// What its growing has had to say, such as who won.
    pub notes: IndexSet<String>,
    pub warnings: IndexSet<String>,
}

/// A pipeline and, if some of its jobs are not known yet, what adds them.
pub struct Loaded {
    pub pipeline: Pipeline,
    pub growth: Option<Box<dyn Growth>>,
}

pub trait Growth {
    /// Adds the jobs that follow from the answers to some of the pipeline's questions, and puts the
    /// next questions. After an error the pipeline is as it was.
    fn grow(&mut self, pipeline: &mut Pipeline, found: Vec<Found>) -> anyhow::Result<()>;
}

/// It is answered once each of its jobs has a result or has failed.
#[derive(Debug)]
pub struct Question {
    /// A run that does not need this stage need not ask.
    pub stage: StageId,
    pub asks: Asks,
    pub jobs: Vec<JobId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Asks {
    Entries,
    Metrics,
}

pub struct Found {
    pub job: JobId,
    pub asks: Asks,
    pub finding: Finding,
}

pub enum Finding {
    /// The names in the job's output.
    Entries(Vec<String>),
    /// Or why they cannot be read.
    Metrics(Result<Metrics, String>),
    Failed,
}

#[derive(Debug)]
pub struct Stage {
    pub name: String,
    pub action: Action,
    pub inputs: Vec<StageId>,
    /// The stage by whose results an adaptive search proposes this one's trials.
    pub guide: Option<StageId>,
    pub partial: bool,
    pub publish: bool,
    /// The most of its jobs that run at once.
    pub max_jobs: Option<usize>,
    /// Whether its jobs are trials or candidates, one of which may fail without stopping the run.
    pub may_fail: bool,
    /// What its jobs depend on, while they are not all known.
    pub unknown: Option<String>,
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
    /// Each job only stands for its one input, which has won.
    Select,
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
    /// For a trial of a search, each param that was drawn, with its value as a label.
    pub drawn: Vec<(String, String)>,
}

impl Coordinate {
    /// To a built-in, `1.0` is `1` and a mapping has no order, unless that is all that tells two
    /// labels of the axis apart.
    pub fn plain_label(&self) -> &str {
        self.plain.as_ref().unwrap_or(&self.label)
    }
}

/// What a job does, with every reference resolved.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spec {
    /// A built-in's settings with defaults filled in, or a command's `with`. Always a mapping.
    pub settings: Value,
    /// A command's `matrix` axes, own or inherited, its `with` entries, and the params that its
    /// text mentions.
    pub variables: BTreeMap<String, String>,
    /// Files and folders whose content enters the key, from the root or absolute. Sorted.
    pub files: Vec<PathBuf>,
    /// For each input that an `!each` runs over, the one entry of it that the job gets.
    #[serde(default)]
    pub parts: BTreeMap<String, String>,
    pub resources: Resources,
    /// The bytes of each retry. The last holds for any further ones.
    #[serde(default)]
    pub retry_memory: Vec<u64>,
    /// False where the stage turns off the watching of what its command reads. It means nothing to
    /// a built-in.
    #[serde(default)]
    pub watch: bool,
    /// The caller's variables that a command gets outside its key: names, in which `*` stands for
    /// any text.
    #[serde(default)]
    pub pass_env: Vec<String>,
    #[serde(default)]
    pub environment: Option<Recipe>,
}

/// What a command's environment is built from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Recipe {
    pub manager: Manager,
    /// From the root, or absolute.
    pub path: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Manager {
    Uv,
    Conda,
    Container,
}

impl Manager {
    pub const ALL: [Self; 3] = [Self::Uv, Self::Conda, Self::Container];

    /// Its field under `environment`.
    pub fn word(self) -> &'static str {
        match self {
            Self::Uv => "uv",
            Self::Conda => "conda",
            Self::Container => "container",
        }
    }
}

impl std::fmt::Display for Recipe {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}: {}", self.manager.word(), self.path.display())
    }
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

/// Tells a job from every other of its pipeline, whatever their labels hold.
pub(crate) fn identity<'a>(stage: &str, axes: impl Iterator<Item = &'a Arc<Coordinate>>) -> Digest {
    axes.fold(Hasher::default().part(stage), |hasher, at| hasher.part(&*at.axis).part(&at.label))
        .finish()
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

    pub(crate) fn node(&self, input: Input) -> NodeIndex {
        match input {
            Input::Job(job) => self.job_nodes[job.0 as usize],
            Input::Gathered(group) => self.group_nodes[group.0 as usize],
        }
    }

    /// Adds the new jobs and groups to the graph. Groups are numbered in the order of their first use.
    pub(crate) fn connect(&mut self) {
        for (id, job) in self.jobs.iter().enumerate().skip(self.job_nodes.len()) {
            for &(_, input) in &job.inputs {
                if let Input::Gathered(group) = input
                    && group.0 as usize == self.group_nodes.len()
                {
                    let node = self.graph.add_node(input);
                    self.group_nodes.push(node);
                    for member in &self.groups[group.0 as usize].members {
                        self.graph.add_edge(self.job_nodes[member.0 as usize], node, ());
                    }
                }
            }
            let node = self.graph.add_node(Input::Job(JobId(id as u32)));
            self.job_nodes.push(node);
            for &(_, input) in &job.inputs {
                self.graph.add_edge(self.node(input), node, ());
            }
        }
    }

    /// For each job, whether it is one of `nodes` or one of them needs it.
    pub(crate) fn upstream(&self, nodes: impl IntoIterator<Item = NodeIndex>) -> Vec<bool> {
        self.reached(Reversed(&self.graph), nodes)
    }

    /// For each job, whether it is one of `nodes` or needs one of them.
    pub(crate) fn downstream(&self, nodes: impl IntoIterator<Item = NodeIndex>) -> Vec<bool> {
        self.reached(&self.graph, nodes)
    }

    fn reached(
        &self,
        graph: impl IntoNeighbors<NodeId = NodeIndex> + Visitable,
        nodes: impl IntoIterator<Item = NodeIndex>,
    ) -> Vec<bool> {
        let mut search = Dfs::empty(graph);
        search.stack.extend(nodes);
        while search.next(graph).is_some() {}
        self.job_nodes.iter().map(|node| search.discovered.is_visited(node)).collect()
    }

    /// For each stage, whether it is one of `stages` or their jobs depend on it.
    pub(crate) fn stages_behind(&self, stages: impl Iterator<Item = StageId>) -> Vec<bool> {
        let (mut open, mut found) = (Vec::from_iter(stages), vec![false; self.stages.len()]);
        while let Some(stage) = open.pop() {
            if !std::mem::replace(&mut found[stage.0 as usize], true) {
                open.extend(self.stage(stage).inputs.iter().chain(&self.stage(stage).guide));
            }
        }
        found
    }

    pub fn find_stage(&self, name: &str) -> anyhow::Result<StageId> {
        let names = || self.stages.iter().map(|stage| stage.name.as_str());
        match (names().position(|it| it == name), pipe_api::nearest(name, names())) {
            (Some(index), _) => Ok(StageId(index as u32)),
            (None, Some(near)) => anyhow::bail!("unknown stage `{name}`; did you mean `{near}`?"),
            (None, None) => anyhow::bail!(
                "unknown stage `{name}`; expected one of: {}",
                Vec::from_iter(names()).join(", ")
            ),
        }
    }

    pub(crate) fn identity(&self, id: JobId) -> Digest {
        identity(&self.stage(self.job(id).stage).name, self.job(id).axes.iter())
    }

    /// Such as `train[dataset=bbh,seed=0]`.
    pub fn name(&self, id: JobId) -> String {
        let job = self.job(id);
        let stage = &self.stage(job.stage).name;
        let axes: Vec<_> = job.axes.iter().map(|at| format!("{}={}", at.axis, at.label)).collect();
        if axes.is_empty() { stage.clone() } else { format!("{stage}[{}]", axes.join(",")) }
    }
}
