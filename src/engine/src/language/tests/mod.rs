//! Loads pipelines from real files, with stand-ins for the built-in stages.

mod axes;
mod builtins;
mod commands;
mod limits;
mod manual;
mod overrides;
mod properties;
mod references;
mod rounds;
mod sweeps;
mod values;
mod yaml;

use super::{Overrides, load};
use crate::pipeline::{Input, Job, JobId, Loaded, Pipeline};
use std::fs;

/// A folder with a `pipeline.yaml`.
struct Project(tempfile::TempDir);

impl Project {
    fn new(pipeline: &str) -> Self {
        Self(tempfile::tempdir().unwrap()).with("pipeline.yaml", pipeline)
    }

    /// Text that starts with a line break loses it, and the indentation of its first line.
    fn with(self, name: &str, text: &str) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, dedent(text)).unwrap();
        self
    }

    fn try_load(&self, file: &str, arguments: &str) -> Result<Pipeline, String> {
        self.try_load_with_growth(file, arguments).map(|it| it.pipeline)
    }

    /// `arguments` are options as on the command line, such as `--set a=1 --where b=2`.
    fn try_load_with_growth(&self, file: &str, arguments: &str) -> Result<Loaded, String> {
        let mut overrides = Overrides::default();
        for argument in format!(" {arguments}").split(" --").skip(1) {
            let (option, value) = argument.split_once(' ').unwrap();
            let list = match option {
                "profile" => &mut overrides.profiles,
                "set" => &mut overrides.set,
                "sweep" => &mut overrides.sweep,
                "where" => &mut overrides.narrow,
                _ => panic!("no option `{option}`"),
            };
            list.push(value.to_owned());
        }
        let root = self.0.path().canonicalize().unwrap();
        load(&root.join(file), &overrides, builtins::ALL).map_err(|error| {
            let root = root.to_str().unwrap();
            error.to_string().replace(&format!("{root}/"), "").replace(root, "ROOT")
        })
    }

    #[track_caller]
    fn load(&self, arguments: &str) -> Pipeline {
        self.try_load("pipeline.yaml", arguments).unwrap_or_else(|error| panic!("{error}"))
    }

    #[track_caller]
    fn refuses(&self, arguments: &str, diagnostic: &str) {
        let error = self.try_load("pipeline.yaml", arguments).expect_err("it loads");
        assert!(error == dedent(diagnostic), "the diagnostic is\n{error}");
    }
}

#[track_caller]
fn loads(pipeline: &str) -> Pipeline {
    Project::new(pipeline).load("")
}

#[track_caller]
fn refuses(pipeline: &str, diagnostic: &str) {
    Project::new(pipeline).refuses("", diagnostic);
}

/// The first line of the diagnostic, for a pipeline of one line.
#[track_caller]
fn complaint(pipeline: &str) -> String {
    let error = Project::new(pipeline).try_load("pipeline.yaml", "").expect_err("it loads");
    error.lines().next().unwrap().split_once(": ").unwrap().1.to_owned()
}

fn dedent(text: &str) -> String {
    let Some(text) = text.strip_prefix('\n') else { return text.to_owned() };
    let indent = text.len() - text.trim_start().len();
    let lines: Vec<_> = text.lines().map(|line| line.get(indent..).unwrap_or_default()).collect();
    lines.join("\n")
}

fn ids(pipeline: &Pipeline) -> impl Iterator<Item = JobId> + use<> {
    (0..pipeline.jobs.len() as u32).map(JobId)
}

/// The names of one stage's jobs, or with `""` of all.
fn names(pipeline: &Pipeline, stage: &str) -> Vec<String> {
    let wanted = |id: &JobId| ["", &pipeline.stage(pipeline.job(*id).stage).name].contains(&stage);
    ids(pipeline).filter(wanted).map(|id| pipeline.name(id)).collect()
}

#[track_caller]
fn job<'a>(pipeline: &'a Pipeline, name: &str) -> &'a Job {
    let id = ids(pipeline).find(|&id| pipeline.name(id) == name);
    pipeline.job(id.unwrap_or_else(|| panic!("no {name} in {:#?}", names(pipeline, ""))))
}

/// Such as `a: job[x=1]` and `b: (one two)`.
#[track_caller]
fn inputs(pipeline: &Pipeline, name: &str) -> Vec<String> {
    let show = |(name, input): &(_, Input)| match *input {
        Input::Job(id) => format!("{name}: {}", pipeline.name(id)),
        Input::Gathered(group) => {
            let members = pipeline.group(group).members.iter().map(|&id| pipeline.name(id));
            format!("{name}: ({})", members.collect::<Vec<_>>().join(" "))
        }
    };
    job(pipeline, name).inputs.iter().map(show).collect()
}

/// As JSON text, in which the order of keys shows.
#[track_caller]
fn settings(pipeline: &Pipeline, name: &str) -> String {
    job(pipeline, name).spec.settings.to_string()
}

/// Such as `a=1 b=2`.
#[track_caller]
fn variables(pipeline: &Pipeline, name: &str) -> String {
    let variables = job(pipeline, name).spec.variables.iter();
    variables.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

const ABLATION: &str = "
    params:
      seeds: [0, 1]
      eta1: 0.5
      eta2: 0.5
      schedule: {steps: 1500, batch_size: 32}
    profiles:
      quick: {seeds: [0], schedule: {steps: 100}}
      paper: {schedule: {steps: null, epochs: 500}}
    stages:
      simulate:
        uses: make
        matrix: {dataset: {pulse: {count: 100}, bbh: {count: 200}}}
        with: {count: $dataset.count}
      train:
        uses: fit
        inputs: {signals: simulate}
        matrix:
          model:
            wgan: {signal: 1}
            dvgan: {signal: $eta1, derivative: $eta2}
          seed: $seeds
        with: {critics: $model, schedule: $schedule, seed: $seed}
      bank:
        uses: make
      match:
        where: {dataset: bbh}
        inputs: {real: simulate, fake: train, templates: bank}
        run: echo $seed
      report:
        uses: show
        gather: all
        partial: true
        publish: true
        inputs: {real: simulate, match: match}";
