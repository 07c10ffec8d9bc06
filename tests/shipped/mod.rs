//! The pipelines in `pipelines/`, cut down to a few steps.

mod glitches;
mod own_data;
mod pulsars;

use crate::project::{NOTHING, Output, Project, tree};
use pipe_format_signals::Signals;
use serde_json::json;
use std::{fs, path::Path};

const TINY: &str = "--profile quick --set schedule.steps=2 --set basis.steps=2 --set score_epochs=1 \
    --set 'sizes={signals: 100, holdout: 50, generated: 50, templates: 30, matched: 8, embedded: 12}'";

fn project() -> Project {
    let project = Project::new("");
    project.sh("pipe init").exits(0);
    project
}

#[track_caller]
fn run(project: &Project, name: &str, options: &str) -> Output {
    project.sh(&format!("pipe run pipelines/{name}.yaml --json {options}"))
}

fn trained(output: &Output) -> Vec<String> {
    output.ran().into_iter().filter(|job| job.starts_with("train[")).collect()
}

#[test]
fn the_ablation_makes_every_figure_and_then_reruns_only_what_a_change_touches() {
    let project = project();
    let first = run(&project, "ablation", TINY).exits(0);
    for figure in ["3-losses-blip", "4-signals", "5-tsne-pulse", "6-masses-bbh", "7-spectra"] {
        assert!(first.path("report", &format!("figure-{figure}.png")).exists(), "{figure}");
    }
    let page = first.read("report", "index.html").to_lowercase();
    assert!(
        ["table i", ">basis<", "smoke test", "blip (simulated)"]
            .iter()
            .all(|text| page.contains(text))
    );
    assert!(page.contains("classifier") && page.contains("26,881"));
    // Each of the four evaluations has a floor, of one job a data set, in its table and its details.
    assert_eq!(page.matches(">floor</th>").count(), 8);
    assert_eq!(first.ran().iter().filter(|job| job.contains("_floor")).count(), 4 + 1 + 4 + 4);

    assert_eq!(run(&project, "ablation", TINY).exits(0).ran(), NOTHING);
    assert_eq!(
        run(&project, "ablation", &format!("{TINY} --set title=Other")).exits(0).ran(),
        ["report"]
    );
    let changed = run(&project, "ablation", &format!("{TINY} --set eta2=0.7 train")).exits(0);
    let dvgans = ["bbh", "blip", "pulse", "ringdown"]
        .map(|it| format!("train[dataset={it},model=dvgan,seed=0]"));
    assert_eq!(changed.ran(), dvgans);
    assert!(changed.reason(&dvgans[0]).starts_with("eta2: 0.5 → 0.7"));
}

#[test]
fn a_sweep_of_eta2_trains_each_wgan_once_and_reuses_the_ablation() {
    let (project, options) = (project(), format!("{TINY} --where dataset=bbh"));
    let sweep = format!("{options} --sweep eta2=0.1,0.5,0.9 train");
    let cold = trained(&run(&project, "ablation", &format!("{sweep} --cache cold")).exits(0));
    assert_eq!((cold.len(), cold.iter().filter(|job| job.contains("=wgan")).count()), (4, 1));

    run(&project, "ablation", &format!("{options} train")).exits(0);
    let no_basis = TINY.replace("--set basis.steps=2", "");
    for output in [run(&project, "ablation", &sweep), run(&project, "sweep-eta", &no_basis)] {
        let new = trained(&output.exits(0));
        assert!(
            new.len() == 2 && new.iter().all(|job| job.contains("dvgan") && !job.contains("0.5")),
            "{new:?}"
        );
    }
}

#[test]
fn the_controls_reuse_the_ablation_and_smooth_its_wgan() {
    let project = project();
    run(&project, "ablation", &format!("{TINY} --where dataset=bbh generate")).exits(0);
    let output = run(&project, "controls", TINY).exits(0);
    assert_eq!(trained(&output), ["train[dataset=bbh,model=two-critics,seed=0]"]);

    let signals = |stage: &str, model: &str| {
        let folder = output.path(&format!("{stage}[dataset=bbh,model={model},seed=0]"), "");
        pipe_format_signals::Signals::read(&folder).unwrap()
    };
    assert!(signals("rough", "smoothed") == signals("generate", "wgan"));
    assert!(signals("smooth", "smoothed") != signals("generate", "wgan"));
    let (results, page) =
        (output.read("report", "results.csv"), output.read("report", "index.html"));
    for (model, name) in [
        ("smoothed", "Smoothed WGAN"),
        ("two-critics", "Two critics"),
        ("blend", "Blend"),
        ("basis-dv", "Basis + derivative"),
    ] {
        assert!(results.contains(&format!("distribution,bbh,{model},0,recall,")), "{results}");
        assert!(page.contains(&format!("{name} against DVGAN")));
    }
}

#[test]
fn the_architecture_sweep_gives_each_variants_cost_and_has_the_papers_four_as_a_profile() {
    let project = project();
    let output = run(&project, "sweep-architecture", TINY).exits(0);
    let results = output.read("report", "results.csv");
    let cost = |model: &str| -> f64 {
        let (_, rest) = results.split_once(&format!(",{model},0,training_tflop,")).expect(model);
        rest.split(',').next().unwrap().parse().unwrap()
    };
    assert!(cost("narrow") < cost("dvgan") && cost("dvgan") < cost("wide"));
    assert!(["shallow", "short-kernel", "basis"].iter().all(|it| cost(it) < cost("dvgan")));

    let papers = run(&project, "sweep-architecture", &format!("--profile table-2 {TINY} train"));
    let papers = trained(&papers.exits(0));
    assert!(
        papers.len() == 4 && papers.iter().all(|job| job.contains("model=paper")),
        "{papers:?}"
    );
}

#[test]
fn the_recipe_search_halves_its_trials_and_its_report_names_the_winner() {
    let project = project();
    let output = run(
        &project,
        "search-recipe",
        "--profile quick --set 'steps={first: 2, second: 3, final: 4}'",
    )
    .exits(0);
    let count = |stage: &str| output.ran().iter().filter(|job| job.starts_with(stage)).count();
    assert_eq!(["first_train", "second_train", "train["].map(count), [4, 2, 2]);
    let winner = output
        .jobs()
        .into_keys()
        .find_map(|job| Some(job.strip_prefix("winner[trial=")?.replace(']', "")));
    let page = output.read("report", "index.html");
    assert!(page.contains(&format!("<strong>trial = {}</strong> is best", winner.unwrap())));
    assert!(
        page.contains("It has eta2 = ") && page.contains("Measured again in <code>final</code>")
    );
}

#[test]
fn a_diverged_training_fails_alone_and_the_report_shows_the_gap() {
    let project = project();
    let options = format!("{TINY} --where dataset=pulse --set eta2=1e300");
    let output = run(&project, "ablation", &options).exits(1);
    let dvgan = "train[dataset=pulse,model=dvgan,seed=0]";
    assert_eq!(output.with_status("failed"), [dvgan]);
    assert!(output.reason(dvgan).contains("diverged at step"));
    assert!(output.read("report", "index.html").contains(r#"<span class="shortfall">diverged<"#));
    assert_eq!(run(&project, "ablation", &options).exits(1).ran(), NOTHING);
}

/// Tuning the default recipe must never reach this profile.
#[test]
fn the_paper_profile_is_the_papers_recipe() {
    let project = project();
    let overrides =
        pipe_engine::language::Overrides { profiles: vec!["paper".into()], ..Default::default() };
    let pipeline = pipe_engine::language::load(
        &project.root.join("pipelines/ablation.yaml"),
        &overrides,
        builtins::BUILTINS,
    )
    .unwrap()
    .pipeline;
    let settings = |stage: &str| -> Vec<_> {
        let jobs = pipeline.jobs.iter().filter(|job| pipeline.stage(job.stage).name == stage);
        jobs.map(|job| &job.spec.settings).collect()
    };
    assert_eq!(settings("train").len(), 40);
    for critics in [json!({"signal": 1.0}), json!({"signal": 0.5, "derivative": 0.5})] {
        for seed in 0..5 {
            let expected = json!({
                "critics": critics,
                "architecture": "paper",
                "width": 1.0,
                "schedule": {"epochs": 500, "batch_size": 512, "critic_steps": 5},
                "optimizer": {"method": "rmsprop", "rate": 1e-4, "decay": 0.0, "beta1": 0.0, "beta2": 0.9, "epsilon": 1e-7, "l2": 0.0},
                "initialization": "glorot",
                "penalty": 10.0,
                "average": 0.0,
                "precision": "f32",
                "seed": seed,
            });
            assert_eq!(
                settings("train").iter().filter(|&&found| *found == expected).count(),
                4,
                "{expected}"
            );
        }
    }
    let sizes = [
        ("simulate", "count", 9000),
        ("preprocess", "holdout", 3000),
        ("generate", "count", 6000),
        ("score", "count", 3000),
        ("score", "epochs", 20),
        ("bank", "count", 20000),
        ("match", "count", 500),
    ];
    for (stage, setting, expected) in sizes {
        assert_eq!(settings(stage)[0][setting], expected, "{stage}.{setting}");
    }
}

#[path = "../../src/builtins.rs"]
mod builtins;

/// A built-in's key holds the code of its crate and of those that it depends on.
#[test]
fn editing_a_figure_or_another_stages_format_retrains_nothing() {
    let manifest =
        |path: &str| fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path));
    let mut needed = vec!["gan".to_owned()];
    let mut next = 0;
    while let Some(name) = needed.get(next) {
        let manifest = manifest(&format!("stages/{name}/Cargo.toml")).unwrap();
        let own = manifest.split("[build-dependencies]").next().unwrap().lines();
        needed
            .extend(own.filter_map(|it| Some(it.strip_prefix("pipe-")?.split_once('.')?.0.into())));
        next += 1;
    }
    needed.sort();
    needed.dedup();
    assert_eq!(
        needed.join(" "),
        "api fft format-model format-signals format-table gan learning nn vectors"
    );
}

#[test]
fn the_released_pipelines_still_reach_a_report() {
    let tiny = TINY.replace("--set basis.steps=2 --set score_epochs=1", "--where dataset=bbh");
    let pulsars = "--profile quick --set schedule.steps=2 --set epochs=1 --where dataset=sub-bands \
        --set 'sizes={pulsars: 100, others: 150, tested: 50, trained: 100}'";
    for (name, options, file) in [
        ("ablation", &*tiny, "table-1.tex"),
        ("pulsar", pulsars, "figure-4-images-sub-bands.png"),
        ("monte-carlo", "", "figure-s-sweep-estimate.png"),
    ] {
        let released =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/releases/0.1.0/{name}.yaml"));
        let project = Project::new(&fs::read_to_string(released).unwrap());
        assert!(project.run(options).path("report", file).exists(), "{name}");
    }
}

#[test]
#[ignore = "needs python3 with scikit-learn and matplotlib"]
fn the_classifiers_get_an_answer_curves_and_their_own_figure() {
    let project = project();
    let options = "--set epochs=5 --where model=logistic,mlp --where alpha=0.1 --where fold=0,1,2";
    let output = run(&project, "classifiers", options).exits(0);
    let page = output.read("report", "index.html");
    for text in ["<strong>Neural network</strong> is best", "confusion.png", "paired t interval"] {
        assert!(page.contains(text), "{text}");
    }
    assert!(output.read("report", "figure-3-losses.svg").contains("Test error"));
}

#[test]
fn the_example_without_a_gan_draws_its_sweep() {
    let project = project();
    let output = run(&project, "monte-carlo", "").exits(0);
    let metrics: serde_json::Value =
        serde_json::from_str(&output.read("estimate[points=100000,seed=1]", "metrics.json"))
            .unwrap();
    assert!(metrics["error"].as_f64().unwrap() < 0.03);
    assert!(tree(&output.path("report", "")).keys().any(|file| file.extension().unwrap() == "png"));
}

#[test]
#[ignore = "needs python3 with numpy"]
fn a_python_script_is_a_further_model_in_table_i() {
    let project = project();
    let output = run(&project, "own-model", &format!("{TINY} --where dataset=bbh")).exits(0);
    let results = output.read("report", "results.csv");
    for model in ["wgan", "dvgan", "basis", "gaussian"] {
        assert!(results.contains(&format!("score,bbh,{model},0,score,")), "{results}");
        assert!(results.contains(&format!("distribution,bbh,{model},0,recall,")), "{results}");
        assert!(results.contains(&format!("match,bbh,{model},0,match,")), "{results}");
    }
}

#[test]
#[ignore = "needs python3 with jsonschema and PyYAML"]
fn every_shipped_pipeline_fits_the_schema_and_a_slip_does_not() {
    let project = project().with("validate.py", include_str!("../validate.py"));
    project
        .sh("pipe schema > schema.json; python3 validate.py schema.json pipelines/*.yaml")
        .exits(0);
    for slip in ["with: {schedule: {step: 1}}", "with: {critics: {derivativ: 1}}", "run: ls"] {
        project.write("slip.yaml", &format!("stages: {{a: {{uses: train, {slip}}}}}"));
        project.sh("python3 validate.py schema.json slip.yaml").exits(1).says("ValidationError");
    }
}

#[test]
#[ignore = "needs chromium"]
fn the_pages_load_every_image_fetch_nothing_and_show_a_label_as_text() {
    let project = project().with("browse.py", include_str!("../browse.py"));
    let label = "<script>document.title=1</script><img src=x>";
    let yaml = format!(
        "extends: ablation.yaml\nparams: {{title: '{label}'}}\n\
         stages: {{train: {{matrix: {{model: {{'{label}': {{signal: 1}}}}}}}}}}"
    );
    project.write("pipelines/odd.yaml", &yaml);
    let output = run(&project, "odd", &format!("{TINY} --where dataset=bbh")).exits(0);
    let browse =
        |file: &str| project.sh(&format!("python3 browse.py reports/*/{file}")).exits(0).json();
    let figures = tree(&output.path("report", ""))
        .into_keys()
        .filter(|it| it.extension().unwrap() == "png")
        .count();
    for (file, images) in [("index.html", figures), ("run.html", 0), ("figure-4-signals.svg", 0)] {
        let mut seen = browse(file);
        assert!(seen["text"].take().as_str().unwrap().contains("<scri"), "{file}");
        let expected = json!({"text": null, "images": images, "broken": 0, "scripts": usize::from(file == "index.html"), "requests": 1, "too_wide": file.ends_with("svg")});
        assert_eq!(seen, expected, "{file}");
    }
}
