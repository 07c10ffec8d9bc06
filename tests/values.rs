//! A command gets its values and its surroundings as its author meant them.

use crate::project::{NOTHING, Project, tree};

#[test]
fn a_float_is_another_job_than_an_integer_and_an_exponent_is_not() {
    let project = Project::new(
        r#"{params: {forest: {max_samples: 1.0, trees: 1000}}, stages: {a: {run: 'echo "$forest" > "$out/x"'}}}"#,
    );
    assert_eq!(project.run("").read("a", "x"), "{\"max_samples\":1.0,\"trees\":1000}\n");
    assert_eq!(project.run("--set forest.trees=1e3").ran(), NOTHING);
    let run = project.run("--set forest.max_samples=1");
    assert_eq!(run.read("a", "x"), "{\"max_samples\":1,\"trees\":1000}\n");
}

#[test]
fn a_mapping_arrives_in_its_order_and_another_order_reruns() {
    let project = Project::new(
        r#"stages: {a: {with: {steps: {scale: 1, pca: 2, clf: 3}, n: 1}, run: 'echo "$steps" > "$out/x"'}}"#,
    );
    assert_eq!(project.run("").read("a", "x"), "{\"scale\":1,\"pca\":2,\"clf\":3}\n");
    project.edit(
        "{steps: {scale: 1, pca: 2, clf: 3}, n: 1}",
        "{n: 1, steps: {scale: 1, pca: 2, clf: 3}}",
    );
    assert_eq!(project.run("").ran(), NOTHING);
    project.edit("scale: 1, pca: 2", "pca: 2, scale: 1");
    assert_eq!(project.run("").read("a", "x"), "{\"pca\":2,\"scale\":1,\"clf\":3}\n");
}

#[test]
fn no_spelling_changes_the_key_of_a_built_in() {
    let project = Project::new(
        "
stages:
  data: {uses: simulate, matrix: {n: [2]}, with: {waveform: pulse, count: $n, length: 16}}
  report: {uses: report, gather: all, inputs: {data: data}}",
    );
    project.run("");
    project.edit("[2]", "[2.0]");
    assert_eq!(project.run("").with_status("cached"), ["data[n=2.0]", "report"]);
}

#[test]
#[ignore = "needs python3 with PyYAML and scikit-learn"]
fn python_reads_the_values_that_were_written() {
    let script = r#"
import json, os, yaml
from sklearn.datasets import make_regression
from sklearn.ensemble import RandomForestRegressor

for name, meant in [("small", 1e-7), ("large", 1e30), ("whole", 1.0), ("count", 1000)]:
    text = os.environ[name]
    for read in json.loads(text), yaml.safe_load(f"v: {text}")["v"]:
        assert read == meant == float(text) and type(read) is type(meant), (name, read)
assert list(yaml.safe_load(os.environ["steps"]).items()) == [("scale", 1e-7), ("pca", 2), ("clf", 1.0)]

x, y = make_regression(100, 3, random_state=0)
print(RandomForestRegressor(**json.loads(os.environ["forest"])).fit(x, y).score(x, y))
"#;
    let project = Project::new(
        r#"
stages:
  a:
    matrix: {small: [1e-7], whole: [1.0]}
    with:
      large: 1e30
      count: 1e3
      steps: {scale: 1e-7, pca: 2, clf: 1.0}
      forest: {max_samples: 1.0, n_estimators: 1e1, random_state: 0}
    files: [fit.py]
    run: python3 fit.py > "$out/score"
"#,
    );
    let score = project.with("fit.py", script);
    let score: f64 =
        score.run("").read("a[small=1.0e-7,whole=1.0]", "score").trim().parse().unwrap();
    // With `max_samples: 1`, each tree sees one row and the score is about 0.
    assert!(score > 0.9, "{score}");
}

#[test]
fn a_misspelt_field_and_a_field_in_the_text_stop_the_run_before_any_job() {
    let project = Project::new(
        r#"{params: {train: {n_est: 50}}, stages: {first: {run: mark a}, a: {run: 'echo "$train" > "$out/x"'}}}"#,
    );
    project.spawn("--set train.nest=100").finish().exits(2).says("did you mean `n_est`?");
    for field in ["$train.n_est", "${train.n_est}"] {
        let run = project.spawn(&format!("--set 'stages.a.run=echo {field}'"));
        run.finish().exits(2).says("`with: {n_est: $train.n_est}`");
    }
    assert_eq!(project.marks("a"), NOTHING);
    assert_eq!(project.run("--set +train.depth=3").read("a", "x"), "{\"n_est\":50,\"depth\":3}\n");
}

#[test]
fn a_program_finds_an_inherited_axis_that_the_text_does_not_mention() {
    let project = Project::new(
        r#"
stages:
  data: {matrix: {seed: [1, 2, 3]}, run: 'echo same > "$out/x"'}
  fit: {inputs: {data: data}, run: 'printenv seed > "$out/x" || echo 42 > "$out/x"'}
"#,
    );
    let run = project.run("");
    for seed in 1..=3 {
        assert_eq!(run.read(&format!("fit[seed={seed}]"), "x"), format!("{seed}\n"));
    }
}

#[test]
fn text_is_utf8_whatever_the_callers_locale_unless_the_stage_chooses_one() {
    let mut project = Project::new(
        r#"
x-count: &count {run: 'printf größe | wc -m > "$out/x"'}
stages:
  a: *count
  passes: {<<: *count, env: [LANG]}
  sets: {<<: *count, with: {LANG: C}}
"#,
    );
    project.set_env("LANG", "C");
    project.set_env("LC_ALL", "C");
    let run = project.run("");
    assert_eq!(
        ["a", "passes", "sets"].map(|job| run.read(job, "x").trim().to_owned()),
        ["5", "7", "7"]
    );
}

#[test]
fn python_is_told_not_to_buffer() {
    let project = Project::new(r#"stages: {a: {run: 'printenv PYTHONUNBUFFERED > "$out/x"'}}"#);
    assert_eq!(project.run("").read("a", "x"), "1\n");
}

#[test]
#[ignore = "needs python3"]
fn what_python_printed_is_in_the_log_of_a_job_that_is_killed() {
    // The signal is that of a timeout.
    let project = Project::new(
        r#"stages: {a: {run: 'python3 -c "import os; print(\"epoch\", 1); os.killpg(0, 15)"'}}"#,
    );
    project.fail("").says("| epoch 1");
}

#[test]
fn proxies_certificates_caches_and_pass_env_pass_outside_the_key_and_are_never_stored() {
    let mut project = Project::new(
        r#"
stages:
  a:
    pass_env: [WANDB_*, TOKEN]
    tools: ['echo 1.0 $TOKEN']
    publish: true
    run: printenv https_proxy SSL_CERT_FILE HF_HOME WANDB_API_KEY TOKEN | tr a-z A-Z > "$out/x"; [ -z "${MY_WANDB_X-}" ]
"#,
    );
    let export = |project: &mut Project, secret: &str| {
        let file = project.outside.join(secret);
        std::fs::write(&file, "").unwrap();
        for name in
            ["https_proxy", "SSL_CERT_FILE", "HF_HOME", "WANDB_API_KEY", "TOKEN", "MY_WANDB_X"]
        {
            project.set_env(name, file.to_str().unwrap());
        }
    };
    // The probe's line must be short enough to be kept as text.
    export(&mut project, "hush-1");
    project.set_env("TOKEN", "hush-1-token");
    let run = project.run("");
    assert_eq!(run.read("a", "x").matches("HUSH-1").count(), 5);
    let has_secret = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).contains("hush");
    assert!(!tree(&project.root).values().any(has_secret) && !format!("{run:?}").contains("hush"));

    export(&mut project, "hush-2");
    project.set_env("TOKEN", "hush-2-token");
    project.edit("TOKEN]", "TOKEN, MORE]");
    assert_eq!(project.run("").ran(), NOTHING);
}

#[test]
fn a_pattern_overrides_nothing_that_the_job_is_given() {
    let mut project = Project::new(
        r#"stages: {a: {pass_env: ['*'], with: {n: 1}, run: 'echo $n $MINE ${BASH_ENV-none} ${SSL_CERT_DIR-none} > "$out/x"'}}"#,
    );
    for name in ["n", "out", "MINE", "BASH_ENV", "SSL_CERT_DIR"] {
        project.set_env(name, "/nowhere");
    }
    assert_eq!(project.run("").read("a", "x"), "1 /nowhere none /nowhere\n");
    // Unasked, a place for certificates passes only if it exists.
    project.edit("'*'", "MINE");
    assert_eq!(project.run("--force a").read("a", "x"), "1 /nowhere none none\n");
}

#[test]
fn a_tool_that_prints_nothing_stops_the_run_before_any_job() {
    // Like `python3`, it reads an empty program and ends.
    let project = Project::new("stages: {a: {tools: [bash], run: mark a}}");
    project.spawn("").finish().exits(2).says("`bash` prints nothing").says("`bash --version`");
    assert_eq!(project.marks("a"), NOTHING);
}
