//! An adaptive search has the same jobs whether it is expanded by rounds or as a whole.

use super::{Project, ids, inputs};
use crate::pipeline::{Asks, Finding, Found, JobId, Loaded, Pipeline};

const SEARCH: &str = "
search:
  trials: 31
  method: tpe
  goal: {stage: fit, min: loss}
  space: {x: !uniform [0, 1], depth: !int [1, 3]}
stages:
  data: {matrix: {seed: [0, 1]}, run: 'true'}
  fit: {inputs: {data: data}, run: echo $x $depth}
  mean: {inputs: {fit: fit}, gather: [seed], run: 'true'}
  best: {inputs: {fit: fit}, select: {min: loss, over: [seed]}}
  all: {inputs: {mean: mean}, gather: all, run: 'true'}
";

fn finding(pipeline: &Pipeline, job: JobId, asks: Asks) -> Finding {
    let x = || pipeline.job(job).spec.variables["x"].parse::<f64>().unwrap();
    match asks {
        Asks::Entries => Finding::Entries(vec!["a".into(), "b".into()]),
        Asks::Metrics => Finding::Metrics(Ok([("loss".into(), (x() - 0.3).abs())].into())),
    }
}

/// What the pipeline holds after each answer. The questions about entries are answered last.
fn growth(text: &str, arguments: &str) -> Vec<Vec<String>> {
    let project = Project::new(text);
    let Loaded { mut pipeline, growth } =
        project.try_load_with_growth("pipeline.yaml", arguments).unwrap();
    let (mut growth, mut states) = (growth.unwrap(), Vec::new());
    while let Some(question) = pipeline.questions.iter().min_by_key(|it| it.asks == Asks::Entries) {
        let asks = question.asks;
        let found = |&job| Found { job, asks, finding: finding(&pipeline, job, asks) };
        let found = question.jobs.iter().map(found).collect();
        growth.grow(&mut pipeline, found).unwrap();
        let jobs = ids(&pipeline).map(|id| {
            let (name, variables) = (pipeline.name(id), &pipeline.job(id).spec.variables);
            format!("{name} {variables:?} {:?}", inputs(&pipeline, &name))
        });
        states.push(
            jobs.chain(pipeline.stages.iter().map(|it| format!("{:?}", it.unknown))).collect(),
        );
    }
    states
}

#[test]
fn each_round_adds_the_jobs_that_an_expansion_of_all_trials_adds() {
    for further in [
        "",
        "some: {inputs: {fit: fit}, where: {trial: [2, 21]}, run: 'true'}",
        "others: {inputs: {fit: fit}, exclude: [{trial: 20}], run: 'true'}",
        "layers: {inputs: {fit: fit}, matrix: {layer: [0, $depth]}, run: 'true'}",
        "parts: {inputs: {fit: fit}, matrix: {part: !each fit}, run: 'true'}",
        "sets: {inputs: {data: data}, matrix: {set: !each data}, run: echo $x}",
    ] {
        let text = format!("{SEARCH}  {further}");
        // With `--where`, all trials are expanded each time.
        let (by_round, whole) = (growth(&text, ""), growth(&text, "--where seed=0,1"));
        assert_eq!(by_round, whole, "{further}");
        let last = by_round.last().unwrap();
        assert_eq!(last.iter().filter(|it| it.starts_with("fit[")).count(), 62);
        assert_eq!(last.iter().filter(|it| it.starts_with("best[")).count(), 2);
    }
}
