//! Seeded random pipelines: expansion against a naive model, and loading without a panic.

use super::*;
use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, BTreeSet};

const AXES: [&str; 3] = ["x", "y", "z"];
const LABELS: [&str; 3] = ["a", "b", "c"];

type Labels = BTreeMap<String, String>;
/// A stage's name and a job's labels.
type Name = (String, Labels);
/// Each job with the jobs of each of its inputs.
type Jobs = BTreeMap<Name, BTreeMap<String, BTreeSet<Name>>>;

#[derive(Default)]
struct Model {
    stages: Map<String, Value>,
    jobs: Jobs,
}

fn some<T: Clone>(items: &[T], chance: f64, random: &mut ChaCha8Rng) -> Vec<T> {
    items.iter().filter(|_| random.random_bool(chance)).cloned().collect()
}

/// Every way to label `axes`.
fn combinations(axes: &BTreeSet<String>) -> Vec<Labels> {
    axes.iter().fold(vec![Labels::new()], |all, axis| {
        let with = |label: &str| Labels::from([(axis.clone(), label.to_owned())]);
        let extend =
            |old: Labels| LABELS.map(|it| old.clone().into_iter().chain(with(it)).collect());
        all.into_iter().flat_map(extend).collect()
    })
}

impl Model {
    fn jobs_of<'a>(&'a self, stages: &'a [String]) -> impl Iterator<Item = &'a Name> {
        self.jobs.keys().filter(|(stage, _)| stages.contains(stage))
    }

    /// Adds a random stage by trying every combination of labels. False if it must be refused.
    fn grow(&mut self, random: &mut ChaCha8Rng) -> bool {
        let earlier: Vec<_> = self.stages.keys().cloned().collect();
        let unions = ["p", "q"].map(|input| (input.to_owned(), some(&earlier, 0.4, random)));
        let inputs: BTreeMap<_, _> = unions.into_iter().filter(|it| !it.1.is_empty()).collect();
        let offered: Vec<Name> = inputs.values().flat_map(|it| self.jobs_of(it)).cloned().collect();
        let brought: BTreeSet<_> = offered.iter().flat_map(|job| job.1.keys().cloned()).collect();
        let gather = some(&Vec::from_iter(brought.clone()), 0.3, random);
        let mut axes: BTreeSet<_> = brought.into_iter().filter(|it| !gather.contains(it)).collect();
        let mut matrix = BTreeMap::new();
        for axis in some(&AXES, 0.5, random).into_iter().filter(|it| !axes.contains(*it)) {
            matrix.insert(axis.to_owned(), some(&LABELS, 0.7, random));
        }
        axes.extend(matrix.keys().cloned());
        let mut valid = true;
        let mut choice = |chance| {
            let mut chosen = Labels::new();
            for axis in some(&Vec::from_iter(axes.clone()), chance, random) {
                let label = *LABELS.choose(random).unwrap();
                let brought =
                    || offered.iter().any(|job| job.1.get(&axis).is_some_and(|it| it == label));
                valid &= matrix.get(&axis).map_or_else(brought, |labels| labels.contains(&label));
                chosen.insert(axis, label.to_owned());
            }
            chosen
        };
        let (keep, exclude) = (choice(0.1), Some(choice(0.2)).filter(|it| !it.is_empty()));
        let name = format!("s{}", earlier.len());
        let stage = json!({"run": "x", "inputs": inputs, "matrix": matrix, "where": keep,
            "exclude": exclude, "gather": Some(&gather).filter(|it| !it.is_empty())});
        self.stages.insert(name.clone(), stage);

        let holds = |some: &Labels, job: &Labels| some.iter().all(|(k, v)| job.get(k) == Some(v));
        let passes = |job: &Labels| {
            let own = |axis: &String| matrix.contains_key(axis);
            keep.iter().all(|(axis, it)| own(axis) || job.get(axis).is_none_or(|got| got == it))
                && !exclude.as_ref().is_some_and(|it| !it.keys().any(own) && holds(it, job))
        };
        // Each input's jobs, each under every labelling that it stands for.
        let mut members = BTreeMap::new();
        for (input, union) in &inputs {
            let known: BTreeSet<_> = self.jobs_of(union).flat_map(|job| &job.1).collect();
            let kept = known.iter().map(|it| it.0.clone()).filter(|it| !gather.contains(it));
            let mut labelled = BTreeMap::new();
            for mut labels in combinations(&kept.collect()) {
                for job in self.jobs_of(union) {
                    labels.retain(|axis, _| !gather.contains(axis));
                    let fits = |(axis, label)| job.1.get(axis).is_none_or(|it| it == label);
                    if labels.iter().all(|it| fits(it) && known.contains(&it)) {
                        labels.extend(job.1.clone());
                        valid &= !passes(&labels)
                            || labelled.insert(labels.clone(), job.clone()).is_none();
                    }
                }
            }
            members.insert(input, labelled);
        }
        let before = self.jobs.len();
        for labels in combinations(&axes) {
            let fits =
                |(axis, it): (&String, &String)| gather.contains(axis) || labels[axis] == *it;
            let matching = |all: &BTreeMap<Labels, Name>| -> BTreeSet<Name> {
                all.iter().filter(|it| it.0.iter().all(fits)).map(|it| it.1.clone()).collect()
            };
            let got: BTreeMap<_, _> =
                members.iter().map(|(&k, v)| (k.clone(), matching(v))).collect();
            if matrix.iter().all(|(axis, listed)| listed.contains(&labels[axis].as_str()))
                && holds(&keep, &labels)
                && !exclude.as_ref().is_some_and(|it| holds(it, &labels))
                && got.values().all(|jobs| !jobs.is_empty())
            {
                self.jobs.insert((name.clone(), labels), got);
            }
        }
        valid && self.jobs.len() > before
    }
}

/// Also checks the order of the jobs and the graph.
fn jobs_of(pipeline: &Pipeline) -> Jobs {
    let name = |id: JobId| {
        let job = pipeline.job(id);
        let labels = job.axes.iter().map(|at| (at.axis.to_string(), at.label.clone()));
        (pipeline.stage(job.stage).name.clone(), labels.collect::<Labels>())
    };
    let mut jobs = Jobs::new();
    for id in ids(pipeline) {
        let inputs = pipeline.job(id).inputs.iter().map(|(input, from)| {
            let members = match *from {
                Input::Job(job) => vec![job],
                Input::Gathered(group) => pipeline.group(group).members.clone(),
            };
            assert!(
                pipeline.graph.contains_edge(pipeline.node(*from), pipeline.node(Input::Job(id)))
            );
            assert!(members.iter().all(|&member| member < id));
            assert!(members.is_sorted_by(|&a, &b| name(a).1 < name(b).1));
            (input.to_string(), members.into_iter().map(name).collect())
        });
        assert!(jobs.insert(name(id), inputs.collect()).is_none());
    }
    jobs
}

#[test]
fn expansion_agrees_with_a_naive_model() {
    let (mut with_inputs, mut refused) = (0, 0);
    for seed in 0..600 {
        let (mut random, mut model) = (ChaCha8Rng::seed_from_u64(seed), Model::default());
        for _ in 0..5 {
            let valid = model.grow(&mut random);
            let text = json!({"stages": model.stages}).to_string();
            let project = Project::new(&text);
            let loaded = project.try_load("pipeline.yaml", "");
            assert_eq!(loaded.is_ok(), valid, "{text}\n{:?}", loaded.err());
            let Ok(pipeline) = loaded else {
                refused += 1;
                break;
            };
            assert_eq!(jobs_of(&pipeline), model.jobs, "{text}");
            with_inputs += usize::from(!pipeline.stages.last().unwrap().inputs.is_empty());

            let on_x = |name: &Name| name.1.get("x").map(|label| label == "a");
            if let Ok(narrowed) = project.try_load("pipeline.yaml", "--where x=a") {
                for (name, inputs) in jobs_of(&narrowed) {
                    let mut expected = model.jobs[&name].clone();
                    expected.values_mut().for_each(|it| it.retain(|job| on_x(job) != Some(false)));
                    assert_ne!(on_x(&name), Some(false));
                    assert!(inputs.iter().all(|(input, jobs)| jobs.is_subset(&expected[input])));
                }
            }
        }
    }
    assert!(with_inputs > 200 && refused > 200, "{with_inputs} and {refused}");
}

#[test]
fn no_damage_makes_loading_panic() {
    let pieces = [
        "[",
        "]",
        "{",
        "}",
        ":",
        ",",
        "\n",
        " ",
        "\t",
        "\r",
        "$",
        "${",
        "'",
        "\"",
        "*a",
        "&a ",
        "<<: ",
        "!replace ",
        "null",
        "é",
        "\u{2028}",
        "\0",
        "-",
        ".",
        "=",
        "1e999",
        "seed",
        "eta2",
        "$schedule",
        "$model.",
        "[]",
        "{}",
        "all",
        "train",
        "\nsweep: {eta1: [1, 2]}\n",
        "? ",
        "|",
        "---",
    ];
    let options =
        ["set schedule.steps=1", "sweep eta1,eta2=[1,2]", "where seed=0", "profile quick"];
    let mut loaded = 0;
    for seed in 0..1500 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let mut texts = [dedent(ABLATION), options.choose(random).unwrap().to_string()];
        for _ in 0..random.random_range(1..3) {
            let which = usize::from(random.random_bool(0.3));
            let text = &mut texts[which];
            let first = which * (text.find(' ').unwrap() + 1);
            let start = text.floor_char_boundary(random.random_range(first..=text.len()));
            let end = text.floor_char_boundary(start + random.random_range(0..8));
            text.replace_range(start..end, pieces.choose(random).unwrap());
        }
        let arguments = format!("--{}", texts[1].replace(" --", " "));
        match Project::new(&format!("#\n{}", texts[0])).try_load("pipeline.yaml", &arguments) {
            Ok(_) => loaded += 1,
            Err(error) => assert!(error.starts_with("pipeline.yaml") || error.starts_with("--")),
        }
    }
    assert!(loaded > 0);
}
