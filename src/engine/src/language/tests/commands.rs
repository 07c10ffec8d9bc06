//! The variables, files and resources of `run:` stages.

use super::*;
use crate::pipeline::{Action, Resources};
use std::{path::Path, time::Duration};

#[test]
fn a_command_gets_its_own_names_and_what_it_mentions() {
    let pipeline = loads(
        r#"
        params: {rate: 1e-4, unused: 1, layers: [1, 2], model: hidden, cores: 2, HOME: x}
        stages:
          a: {matrix: {model: {big: {width: 9}}, other: [1]}, run: x}
          b:
            inputs: {data: a}
            matrix: {seed: [0]}
            with: {shape: $model, note: "it's $$5", nothing: null}
            env: [TOKEN, PATH]
            tools: echo $unused
            run: for i in 1; do echo "$rate ${#layers} ${model:-} $i $data $cores $HOME"; done"#,
    );
    assert_eq!(
        variables(&pipeline, "b[model=big,other=1,seed=0]"),
        r#"layers=[1,2] model=big note=it's $5 nothing= other=1 rate=0.0001 seed=0 shape={"width":9}"#
    );
    let Action::Command { text, env, tools } = &pipeline.stages[1].action else { panic!() };
    assert!(text.contains("$rate ${#layers}"));
    assert_eq!((env.join(" "), tools.join(" ")), ("PATH TOKEN".into(), "echo $unused".into()));
}

#[test]
fn the_order_of_variables_and_files_changes_nothing() {
    let spec = |fields: &str| {
        let project = Project::new(&format!("stages: {{a: {{run: x, {fields}}}}}"));
        format!("{:?}", project.with("f", "").with("g/h", "").load("").jobs[0].spec)
    };
    assert_eq!(
        spec("with: {a: 1e-4, b: [{x: 1, y: 2}]}, matrix: {p: [1], q: [2]}, files: [f, g]"),
        spec(
            "files: [g/, ./f, f], matrix: {q: [2], p: [1e0]}, with: {b: [{x: 1, y: 2}], a: 0.0001}"
        )
    );
}

#[test]
fn resources_may_differ_by_job() {
    let pipeline = loads(
        "
        stages:
          a:
            matrix: {size: {big: {cores: 8, memory: 1.5GiB}}}
            cores: $size.cores
            memory: $size.memory
            gpus: 1
            retries: 2
            timeout: 1h 30m
            run: x
          b: {run: x, timeout: 0.5}",
    );
    let timeout = Some(Duration::from_secs(5400));
    let expected =
        Resources { cores: Some(8), memory: 3 << 29, gpus: 1, retries: 2, timeout, local: false };
    assert_eq!(pipeline.jobs[0].spec.resources, expected);
    let timeout = Some(Duration::from_millis(500));
    assert_eq!(pipeline.jobs[1].spec.resources, Resources { timeout, ..Resources::default() });
}

#[test]
fn a_command_is_watched_unless_its_stage_says_otherwise() {
    let pipeline = loads("stages: {a: {run: x}, b: {run: x, watch: false}}");
    assert!(pipeline.jobs[0].spec.watch && !pipeline.jobs[1].spec.watch);
    assert_eq!(
        complaint("stages: {a: {run: x, watch: no}}"),
        "expected `true` or `false`, found `no`"
    );
    assert_eq!(
        complaint("stages: {a: {uses: make, watch: false}}"),
        "only a `run` stage has `watch`"
    );
}

#[test]
fn paths_start_above_a_folder_named_pipelines() {
    let pipeline = "stages: {a: {matrix: {n: [1]}, files: 'data/${n}.txt', run: x}}";
    let project = Project::new("").with("pipelines/p.yaml", pipeline).with("data/1.txt", "");
    let pipeline = project.try_load("data/../pipelines/p.yaml", "").unwrap();
    assert_eq!(pipeline.root, project.0.path().canonicalize().unwrap());
    assert_eq!(pipeline.file, pipeline.root.join("pipelines/p.yaml"));
    assert_eq!(pipeline.jobs[0].spec.files, [Path::new("data/1.txt")]);
}

#[test]
fn a_missing_file_is_refused() {
    Project::new("stages: {a: {files: [trian.py], run: x}}").with("train.py", "").refuses(
        "",
        "
        pipeline.yaml:1:22: `trian.py` does not exist; did you mean `train.py`?
          1 | stages: {a: {files: [trian.py], run: x}}
            |                      ^
          job: a
          hint: paths start from ROOT",
    );
}

#[test]
fn bad_names_and_values_are_refused() {
    for (fields, expected) in [
        ("with: {out: 1}", "the variable `out` is reserved, and cannot be a `with` entry"),
        ("matrix: {PATH: [1]}", "the variable `PATH` is reserved, and cannot be an axis"),
        ("inputs: {x: z}, matrix: {x: [1]}", "the variable `x` is both an input and an axis"),
        ("matrix: {x: [1]}, with: {x: 2}", "the variable `x` is both an axis and a `with` entry"),
        ("with: {a-b: 1}", "`a-b` cannot name a variable; use letters, digits and `_`"),
        ("pass_env: [A-*]", "`A-*` is no pattern of names; write one such as `WANDB_*`"),
        ("env: A, pass_env: A", "the variable `A` is both an `env` entry and a `pass_env` entry"),
        ("env: {A: 1}", "expected a variable's name, found a mapping"),
        (r#"with: {x: "\0"}"#, "`x` holds a NUL character, which no command can be given"),
        ("files: [../x]", "`../x` is not a path inside the project"),
        ("files: ['']", "`` is not a path inside the project"),
        ("cores: 0", "expected a whole number, 1 or more, found `0`"),
        ("memory: 4000", "expected a size such as `500MB` or `4GiB`, found `4000`"),
        ("timeout: -1", "expected a time such as `30s`, `90m` or `2h 30m`, found `-1`"),
    ] {
        let pipeline = format!("stages: {{z: {{run: x}}, a: {{run: x, {fields}}}}}");
        assert_eq!(complaint(&pipeline), expected);
    }
    assert_eq!(complaint("stages: {../a: {run: x}}"), "a stage cannot be named `../a`");
}
