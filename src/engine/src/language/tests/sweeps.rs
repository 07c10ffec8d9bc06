//! `sweep:` and `--sweep`.

use super::*;
use std::sync::Arc;

#[test]
fn a_sweep_through_a_matrix_value_gives_the_other_labels_equal_jobs() {
    let project = Project::new(ABLATION);
    let (plain, swept) = (project.load(""), project.load("--sweep eta2=0.1,0.5,0.9"));
    assert_eq!(names(&swept, "simulate"), names(&plain, "simulate"));
    assert_eq!((names(&swept, "train").len(), names(&swept, "match").len()), (24, 12));
    let train = |eta, model| format!("train[dataset=bbh,eta2={eta},model={model},seed=0]");
    let spec = |eta, model| &job(&swept, &train(eta, model)).spec;
    assert!(Arc::ptr_eq(spec("0.1", "wgan"), spec("0.9", "wgan")));
    assert_eq!(spec("0.9", "dvgan").settings["critics"]["derivative"], 0.9);
    assert_eq!(
        settings(&swept, &train("0.5", "dvgan")),
        settings(&plain, "train[dataset=bbh,model=dvgan,seed=0]")
    );
    assert_eq!(swept.params["eta2"].to_string(), "[0.1,0.5,0.9]");
}

const SWEPT: &str = "
    params: {a: 0, b: 0, plan: {steps: 1, batch: 2}, via: [$plan.batch], net: small}
    sweep:
      a,b: [[1, 2], [3, 2]]
      plan.batch: [8, 16]
      net: {small: {width: 1}, mine: {depth: 2}}
    stages:
      first: {run: echo $a}
      second: {inputs: {x: first}, run: echo $b}
      steps: {with: {n: $plan.steps}, run: x}
      batch: {run: echo $via $plan}
      grid: {inputs: {x: first}, run: echo $net}
      over: {inputs: {x: grid}, gather: [a], run: x}";

#[test]
fn a_sweep_is_an_axis_of_exactly_the_stages_that_use_it() {
    let pipeline = loads(SWEPT);
    assert_eq!(names(&pipeline, "second"), ["second[a=1,b=2]", "second[a=3,b=2]"]);
    assert_eq!(names(&pipeline, "steps"), ["steps"]);
    assert_eq!(
        variables(&pipeline, "batch[plan.batch=16]"),
        r#"plan={"steps":1,"batch":16} via=[16]"#
    );
    assert_eq!(names(&pipeline, "grid").len(), 4);
    assert_eq!(variables(&pipeline, "grid[a=3,b=2,net=mine]"), r#"net={"depth":2}"#);
    assert_eq!(names(&pipeline, "over"), ["over[net=small]", "over[net=mine]"]);
}

#[test]
fn set_cancels_a_sweep() {
    let project = Project::new(SWEPT);
    let pipeline = project.load("--set a=9 --set plan={batch: 4}");
    assert_eq!(names(&pipeline, "first"), ["first"]);
    assert_eq!(names(&pipeline, "second"), ["second[b=2]"]);
    assert_eq!(variables(&pipeline, "batch"), r#"plan={"steps":1,"batch":4} via=[4]"#);
    assert_eq!(inputs(&pipeline, "over[net=mine]"), ["x: (grid[net=mine])"]);
    for arguments in ["--set plan.steps=5", "--set plan={steps: 5}"] {
        assert_eq!(names(&project.load(arguments), "batch").len(), 2);
    }
}

#[test]
fn set_reaches_into_each_swept_value() {
    let project = Project::new(&SWEPT.replace("net: small", "net: {}"));
    let pipeline = project.load("--set net.width=7");
    assert_eq!(variables(&pipeline, "grid[a=1,b=2,net=mine]"), r#"net={"depth":2,"width":7}"#);
}

#[test]
fn the_command_line_and_profiles_replace_a_files_sweep() {
    let project = Project::new(&format!("{SWEPT}\n    profiles: {{q: {{sweep: {{net: [x]}}}}}}"));
    let of = |stage, arguments| names(&project.load(arguments), stage);
    assert_eq!(of("first", "--sweep a=5,6"), ["first[a=5]", "first[a=6]"]);
    assert_eq!(of("first", "--sweep a=[5, 6]"), ["first[a=5]", "first[a=6]"]);
    assert_eq!(of("first", "--sweep a={low: 5}"), ["first[a=low]"]);
    assert_eq!(of("first", "--sweep a,b=[5,6]"), ["first[a=5,b=6]"]);
    assert_eq!(of("first", "--sweep a,b=[5,6],[7,8] --where b=8"), ["first[a=7,b=8]"]);
    assert_eq!(of("over", "--profile q"), ["over[net=x]"]);
}

#[test]
fn a_faulty_sweep_is_refused() {
    let project = Project::new(ABLATION);
    for (arguments, expected) in [
        ("--sweep schedul=1", "no stage uses the param `schedul`; did you mean `schedule`?"),
        ("--sweep eta2=", "a sweep needs at least one value"),
        ("--sweep eta2=0.1,0.10", "`0.1` is given twice"),
        ("--sweep eta1,eta2=1,2", "expected a list of 2 values, found `1`"),
        ("--sweep eta1,eta1=[1,2]", "`eta1` is swept twice"),
        (
            "--sweep eta2.x=1",
            "cannot sweep `eta2.x`: `0.5` has no fields\n  job: train[dataset=pulse,eta2.x=1]",
        ),
        (
            "--sweep seed=1,2",
            "`seed` is already an axis of `train`\n  \
             hint: change that stage's `matrix`, or the param that it lists",
        ),
    ] {
        project.refuses(arguments, &format!("{arguments}: {expected}"));
    }
    assert_eq!(
        complaint("{sweep: {p: [1]}, stages: {a: {matrix: {x: [1]}, where: {x: $p}, run: x}}}"),
        "`p` is swept, but this cannot vary by job"
    );
}
