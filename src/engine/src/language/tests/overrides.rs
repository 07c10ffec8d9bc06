//! `extends`, profiles and `--set`.

use super::*;
use std::collections::HashSet;

fn schedule(pipeline: &Pipeline) -> String {
    job(pipeline, "train[dataset=bbh,model=wgan,seed=0]").spec.settings["schedule"].to_string()
}

fn extending(text: &str) -> Project {
    Project::new(&format!("extends: base/ablation.yaml\n{}", dedent(text)))
        .with("base/ablation.yaml", ABLATION)
}

#[test]
fn stronger_overrides_win() {
    let project = extending("params: {schedule: {steps: 7, batch_size: 8}}");
    let with = |arguments| schedule(&project.load(arguments));
    assert_eq!(with(""), r#"{"steps":7,"batch_size":8}"#);
    assert_eq!(with("--profile quick"), r#"{"steps":100,"batch_size":8}"#);
    assert_eq!(
        with("--set schedule.steps=1e3 --profile quick"),
        r#"{"steps":1000,"batch_size":8}"#
    );
    assert_eq!(with("--profile quick --profile paper"), r#"{"epochs":500,"batch_size":8}"#);
    assert_eq!(with("--set schedule=!replace {batch_size: 2}"), r#"{"batch_size":2}"#);
    assert_eq!(with("--set schedule.steps=null"), r#"{"batch_size":8}"#);
    assert_eq!(project.load("--set seeds=[4]").params["seeds"], serde_json::json!([4]));
}

#[test]
fn an_extended_profile_keeps_its_removals() {
    let project = extending(
        "
        profiles:
          paper: {schedule: {batch_size: 64}}
          quick: !replace {schedule: !replace {batch_size: 1}}",
    );
    assert_eq!(schedule(&project.load("--profile paper")), r#"{"epochs":500,"batch_size":64}"#);
    let quick = project.load("--profile quick");
    assert_eq!(
        (schedule(&quick).as_str(), names(&quick, "train").len()),
        (r#"{"batch_size":1}"#, 8)
    );
}

#[test]
fn stages_merge_by_the_same_rule() {
    let pipeline = extending(
        "
        params:
        stages:
          simulate: {matrix: {dataset: {bbh: null, blip: {count: 50}}}}
          train: {matrix: {model: !replace {mine: {}}, seed: [3]}}
          match: null
          bank: null
          report: {inputs: {match: null}}",
    )
    .load("");
    assert_eq!(
        names(&pipeline, ""),
        [
            "simulate[dataset=pulse]",
            "simulate[dataset=blip]",
            "train[dataset=pulse,model=mine,seed=3]",
            "train[dataset=blip,model=mine,seed=3]",
            "report"
        ]
    );
}

#[test]
fn a_bad_value_is_shown_where_it_was_written() {
    let project = extending("profiles: {odd: {eta2: high}}");
    project.refuses(
        "--profile odd",
        r#"
        pipeline.yaml:2:24: critics.derivative: invalid type: string "high", expected a number
          2 | profiles: {odd: {eta2: high}}
            |                        ^
          job: train[dataset=pulse,model=dvgan,seed=0]"#,
    );
    project.refuses(
        "--set schedule.batch_size=150",
        "
        --set schedule.batch_size=150: schedule.batch_size: there are only 100 signals
          job: train[dataset=pulse,model=wgan,seed=0]",
    );
    project.refuses(
        "--set schedule.stpes=1",
        "
        --set schedule.stpes=1: schedule.stpes: unknown setting `stpes`; did you mean `steps`?
          job: train[dataset=pulse,model=wgan,seed=0]",
    );
    project.refuses(
        "--set stages.simulate.with.count=9",
        "
        base/ablation.yaml:5:39: schedule.batch_size: there are only 9 signals
          5 |   schedule: {steps: 1500, batch_size: 32}
            |                                       ^
          job: train[dataset=pulse,model=wgan,seed=0]",
    );
}

#[test]
fn an_override_that_nothing_uses_is_refused() {
    extending("params: {eta_2: 1}").refuses(
        "",
        "
        pipeline.yaml:2:10: no stage uses the param `eta_2`; did you mean `eta2`?
          2 | params: {eta_2: 1}
            |          ^",
    );
    extending("stages: {mtach: null}").refuses(
        "",
        "
        pipeline.yaml:2:10: unknown stage `mtach`; did you mean `match`?
          2 | stages: {mtach: null}
            |          ^",
    );
    let project = Project::new(ABLATION);
    for (arguments, expected) in [
        ("--profile quik", "unknown profile `quik`; did you mean `quick`?"),
        (
            "--set seed=1",
            "no stage uses the param `seed`\n  hint: `seed` is an axis; `--where` picks among its labels",
        ),
        (
            "--set schedule.step=null",
            "there is no `schedule.step` to remove; did you mean `steps`?",
        ),
        ("--set seeds.0=5", "`seeds` has no fields: it is `[0,1]`"),
        ("--set seeds=1,2", "`seeds` is a list; write `--set 'seeds=[1,2]'`"),
        ("--set a..b=1", "expected a param, or a field such as `a.b`, found `a..b`"),
    ] {
        project.refuses(arguments, &format!("{arguments}: {expected}"));
    }
}

#[test]
fn a_profile_may_restate_an_unused_param_but_not_invent_one() {
    let project = Project::new(
        "{params: {idle: 1}, profiles: {a: {idle: 2}, b: {idel: 2}}, stages: {s: {run: x}}}",
    );
    assert_eq!(project.load("--profile a").params["idle"], 2);
    let error = project.try_load("pipeline.yaml", "--profile b").unwrap_err();
    assert!(error.starts_with("pipeline.yaml:1:50: no stage uses the param `idel`"), "{error}");
}

#[test]
fn set_takes_text_as_typed() {
    let project = Project::new("{params: {t: 0}, stages: {a: {with: {v: $t}, run: x}}}");
    for (typed, expected) in [
        ("Run: 2 #b", r#""Run: 2 #b""#),
        ("", r#""""#),
        ("-", r#""-""#),
        ("a=b", r#""a=b""#),
        ("010", r#""010""#),
        ("'5'", r#""5""#),
        ("-5e-1", "-0.5"),
        ("[a, {b: true}]", r#"["a",{"b":true}]"#),
    ] {
        let pipeline = project.load(&format!("--set t={typed}"));
        assert_eq!(pipeline.jobs[0].spec.settings["v"].to_string(), expected);
    }
}

#[test]
fn extends_must_lead_somewhere() {
    Project::new("extends: other.yaml").with("other.yaml", "extends: pipeline.yaml").refuses(
        "",
        "
        other.yaml:1:10: pipeline.yaml extends itself
          1 | extends: pipeline.yaml
            |          ^",
    );
    assert!(complaint("extends: gone.yaml").starts_with("cannot read gone.yaml: No such file"));
}

#[test]
fn overrides_publish_to_safe_and_distinct_folders() {
    let project = Project::new(
        "{params: {t: x}, profiles: {quick: {}, t=1: {}}, \
          stages: {a: {matrix: {m: [1]}, run: echo $t}}}",
    );
    let name = |arguments: &str| project.load(arguments).publish_name;
    assert_eq!(name(""), "pipeline");
    assert_eq!(name("--profile quick --set t=0.7 --where m=1"), "pipeline@quick+t=0.7+where-m=1");
    let long = format!("--set t={}", "é".repeat(400));
    let arguments = [
        "--set t=1",
        "--profile t=1",
        "--sweep t=1",
        "--set t=a",
        "--set t=A",
        "--set t=a_b",
        "--set t=a/b",
        "--set t=a b",
        "--set t=../..",
        "--set t=1 --set t=2",
        "--set t=1+t=2",
        &long,
        &format!("{long}x"),
    ];
    let names: HashSet<_> = arguments.iter().map(|it| name(it).to_lowercase()).collect();
    assert_eq!(names.len(), arguments.len());
    assert!(names.iter().all(|name| name.len() <= 100 && !name.contains(['/', ' '])));
}

#[test]
fn a_profile_with_a_dotted_name_is_refused() {
    let project = extending("profiles: {odd: {schedule.steps: 10}}");
    let error = project.try_load("pipeline.yaml", "--profile odd").unwrap_err();
    assert!(error.ends_with("for a field write `a: {b: 1}`"), "{error}");
}

#[test]
fn a_null_that_merges_with_nothing_is_a_value() {
    let pipeline = extending(
        "
        params: {limit: null}
        sweep: {rate: {none: null, low: 1}}
        stages:
          new: {matrix: {clip: {none: null, tight: 1}}, run: echo $limit}
          swept: {run: echo $rate}",
    )
    .load("");
    assert_eq!(names(&pipeline, "new"), ["new[clip=none]", "new[clip=tight]"]);
    assert_eq!(variables(&pipeline, "new[clip=none]"), "clip=none limit=");
    assert_eq!(names(&pipeline, "swept"), ["swept[rate=none]", "swept[rate=low]"]);
}

#[test]
fn a_null_in_a_field_that_a_stage_lacks_removes_nothing() {
    let project = Project::new(
        "{params: {rate: 1}, stages: {a: {run: echo $rate}}, \
          profiles: {p: {stages: {a: {with: {rate: null}, matrix: {seed: null}}}}}}",
    );
    assert_eq!(variables(&project.load("--profile p"), "a"), "rate=1");
}

#[test]
fn a_null_that_removes_no_label_or_field_is_refused() {
    for (text, expected) in [
        ("stages: {simulate: {matrix: {dataset: {plse: null}}}}", "did you mean `pulse`?"),
        ("params: {schedule: {step: null}}", "there is no `step` to remove"),
        ("params: {eta_2: null}", "no stage uses the param `eta_2`"),
    ] {
        let error = extending(text).try_load("pipeline.yaml", "").unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    let late = extending("params: {schedule: {steps: null}}\nstages: {bank: {timeout: null}}");
    assert_eq!(schedule(&late.load("--profile paper")), r#"{"epochs":500,"batch_size":32}"#);
}

#[test]
fn a_mapping_cannot_merge_into_a_reference() {
    let project = |value| extending(&format!("stages: {{train: {{with: {{schedule: {value}}}}}}}"));
    project("{steps: 10}").refuses(
        "",
        "
        pipeline.yaml:2:35: this cannot merge into `$schedule`, and would drop its `batch_size`
          2 | stages: {train: {with: {schedule: {steps: 10}}}}
            |                                   ^
          hint: change the param behind `$schedule`, or tag this `!replace`",
    );
    let whole = project("{steps: 10, batch_size: 2}").load("");
    assert_eq!(schedule(&whole), r#"{"steps":10,"batch_size":2}"#);
    assert_eq!(schedule(&project("!replace {batch_size: 2}").load("")), r#"{"batch_size":2}"#);
}
