//! The fields of a file, a stage and a site. The parser and the JSON Schema both read these tables.

use crate::language::values::{fault::Result, node::Entry};

pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    pub about: &'static str,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Text,
    /// One text or a list of them.
    Texts,
    Flag,
    Count,
    /// Text such as `90m`, or seconds.
    Duration,
    Mapping,
    /// One mapping or a list of them.
    Mappings,
    Stages,
}

const fn field(name: &'static str, shape: Shape, about: &'static str) -> Field {
    Field { name, shape, about }
}

pub const TOP_LEVEL: &[Field] = &[
    field("extends", Shape::Text, "The pipeline file that this one overrides."),
    field("params", Shape::Mapping, "Named values, which stages refer to as `$name`."),
    field("profiles", Shape::Mapping, "Named overrides of params, chosen with `--profile`."),
    field("sweep", Shape::Mapping, "Params to turn into axes, each with its values."),
    field(
        "search",
        Shape::Mapping,
        "Trials whose params are drawn at random, or proposed from earlier results.",
    ),
    field("defaults", Shape::Mapping, "The fields that every `run` stage starts from."),
    field("environment", Shape::Mapping, "The environment of each `run` stage that names none."),
    field("stages", Shape::Stages, "The stages, by name."),
];

pub const STAGE: &[Field] = &[
    field("uses", Shape::Text, "The built-in stage to run."),
    field("run", Shape::Text, "The bash command to run. It fills the folder `$out`."),
    field(
        "select",
        Shape::Mapping,
        "Runs nothing, and keeps the jobs of its input that win on a metric.",
    ),
    field("inputs", Shape::Mapping, "Each input's stage, or a list of stages for their union."),
    field("with", Shape::Mapping, "A built-in's settings, or a command's variables."),
    field("matrix", Shape::Mapping, "New axes: each a list, or a mapping from label to value."),
    field("where", Shape::Mapping, "The labels to keep, by axis."),
    field("exclude", Shape::Mappings, "Combinations of labels to drop."),
    field("gather", Shape::Texts, "The axes to collapse, or `all`."),
    field("partial", Shape::Flag, "Whether to run even if gathered jobs failed."),
    field("publish", Shape::Flag, "Whether to copy the outputs to `reports/`."),
    field("files", Shape::Texts, "The files and folders that the command reads."),
    field(
        "env",
        Shape::Texts,
        "The caller's variables that pass to the command and enter its key.",
    ),
    field(
        "pass_env",
        Shape::Texts,
        "The caller's variables that pass without entering the key, such as `WANDB_*`.",
    ),
    field("tools", Shape::Texts, "Commands whose output enters the key, such as `gcc --version`."),
    field(
        "watch",
        Shape::Flag,
        "Whether to watch what the command reads. A setuid program needs `false`.",
    ),
    field(
        "environment",
        Shape::Mapping,
        "The software that the command runs in, or `null` for none.",
    ),
    field("cores", Shape::Count, "The cores that a job takes."),
    field(
        "memory",
        Shape::Texts,
        "The memory that a job takes, such as `4GiB`, or a list with that of each try.",
    ),
    field("max_jobs", Shape::Count, "The most of its jobs that run at once."),
    field("gpus", Shape::Count, "The GPUs that a job takes."),
    field("retries", Shape::Count, "How often a failed job is tried again."),
    field("timeout", Shape::Duration, "How long one attempt may take, such as `90m`."),
    field(
        "local",
        Shape::Flag,
        "Whether its jobs stay on this machine under a cluster's executor.",
    ),
];

pub const ENVIRONMENT: &[Field] = &[
    field("uv", Shape::Text, "The folder of a uv project, which has a `uv.lock`."),
    field("conda", Shape::Text, "An `environment.yml`, or an explicit lock file."),
    field("container", Shape::Text, "An Apptainer or Singularity image, or a `.def` file."),
];

const MAX: Field = field("max", Shape::Text, "The metric of which more is better.");
const MIN: Field = field("min", Shape::Text, "The metric of which less is better.");

pub const SELECT: &[Field] = &[
    MAX,
    MIN,
    field("over", Shape::Texts, "The axes to average the metric over."),
    field("per", Shape::Texts, "The axes within each of whose labels to pick."),
    field("top", Shape::Count, "How many win."),
];

pub const SEARCH: &[Field] = &[
    field("trials", Shape::Count, "How many trials there are."),
    field("seed", Shape::Count, "Draws the trials."),
    field("method", Shape::Text, "`random` or `tpe`."),
    field(
        "goal",
        Shape::Mapping,
        "For `tpe`: the `stage` that measures the metric, and its `max` or `min`.",
    ),
    field("round", Shape::Count, "For `tpe`: how many trials it proposes at once."),
    field(
        "space",
        Shape::Mapping,
        "Each param's choices, or its bounds after `!uniform`, `!log` or `!int`.",
    ),
];

pub const GOAL: &[Field] =
    &[field("stage", Shape::Text, "The stage that measures the metric."), MAX, MIN];

pub const SITE: &[Field] = &[
    field("remote", Shape::Text, "The remote cache: a folder, or an s3://, gs:// or az:// URL."),
    field("partition", Shape::Text, "Slurm's partition."),
    field("account", Shape::Text, "Slurm's account."),
    field("accounting_group", Shape::Text, "HTCondor's accounting group."),
    field("directives", Shape::Texts, "Options of `sbatch`, or lines of a submit file."),
    field("setup", Shape::Texts, "Bash that runs on the node before each job."),
    field("program", Shape::Text, "The nodes' own `pipe`, in place of a copy of this one."),
    field("max_jobs", Shape::Count, "The most jobs in the queue."),
    field("memory", Shape::Text, "The memory of a job whose stage names none."),
    field("shared_file_system", Shape::Flag, "Whether HTCondor's nodes see the cache."),
    field(
        "pass_env",
        Shape::Flag,
        "Whether HTCondor may be given the values of `env` and `pass_env`.",
    ),
    field("max_wait", Shape::Duration, "How long a job may wait in the queue."),
    field("poll", Shape::Duration, "The longest time between two looks at the queue."),
    field("outage", Shape::Duration, "How long a scheduler that does not answer is tried."),
    field("file_wait", Shape::Duration, "How late a file system may show a job's files."),
];

/// Refuses an entry that is none of the `known` fields.
pub fn check<'a>(
    entries: impl IntoIterator<Item = (&'a String, &'a Entry)>,
    known: &[Field],
) -> Result<()> {
    let names = || known.iter().map(|field| field.name);
    match entries.into_iter().find(|(name, _)| !names().any(|known| known == *name)) {
        Some((name, entry)) => Err(entry.key.unknown("field", name, names())),
        None => Ok(()),
    }
}
