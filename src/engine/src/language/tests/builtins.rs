//! Stand-ins for the built-in stages, and how their settings and inputs are checked.

use super::*;
use pipe_api::{Builtin, InputSpec, Outline, Outlines, SettingError, Stage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::{
    cell::Cell,
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

pub const ALL: &[Builtin] = &[Builtin::of::<Make>(), Builtin::of::<Fit>(), Builtin::of::<Show>()];

thread_local!(static FIT_CHECKS: Cell<usize> = const { Cell::new(0) });

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Make {
    count: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<PathBuf>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Fit {
    critics: BTreeMap<String, f64>,
    schedule: Schedule,
    seed: u64,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Schedule {
    #[serde(skip_serializing_if = "Option::is_none")]
    steps: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    epochs: Option<usize>,
    batch_size: usize,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Show {}

macro_rules! stand_in {
    ($name:literal, $inputs:expr) => {
        const NAME: &str = $name;
        const ABOUT: &str = "A stand-in";
        const CODE: u128 = 0;
        const INPUTS: InputSpec = $inputs;

        fn run(&self, _: &pipe_api::Job) -> anyhow::Result<()> {
            unreachable!("loading runs nothing")
        }
    };
}

impl Stage for Make {
    stand_in!("make", InputSpec::Named(&[]));

    fn files(&self) -> Vec<&Path> {
        self.path.as_deref().into_iter().collect()
    }

    fn check(&self, _: &Outlines) -> Result<Outline, SettingError> {
        Ok(Outline { count: Some(self.count), ..Outline::default() })
    }
}

impl Stage for Fit {
    stand_in!("fit", InputSpec::Named(&["signals"]));

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        FIT_CHECKS.set(FIT_CHECKS.get() + 1);
        let count = inputs.get("signals").count.unwrap_or(usize::MAX);
        let message = format!("there are only {count} signals");
        SettingError::unless(self.schedule.batch_size <= count, "schedule.batch_size", message)?;
        Ok(inputs.get("signals"))
    }
}

impl Stage for Show {
    stand_in!("show", InputSpec::Gathered);

    fn check(&self, _: &Outlines) -> Result<Outline, SettingError> {
        Ok(Outline::default())
    }
}

#[test]
fn settings_have_defaults_and_one_spelling() {
    for count in ["1000", "1e3", "1000.0", "0x3e8"] {
        let pipeline = loads(&format!("stages: {{a: {{uses: make, with: {{count: {count}}}}}}}"));
        assert_eq!(settings(&pipeline, "a"), r#"{"count":1000}"#);
    }
    let pipeline = loads("stages: {a: {uses: make, with: {count: null}}}");
    assert_eq!(settings(&pipeline, "a"), r#"{"count":0}"#);
}

#[test]
fn equal_settings_and_outlines_are_checked_once() {
    let pipeline = loads(
        "
        stages:
          a: {uses: make, matrix: {x: {p: 5, q: 5, r: 6}}, with: {count: $x}}
          b: {uses: fit, inputs: {signals: a}, matrix: {y: [1, 2, 3]}}",
    );
    assert_eq!(FIT_CHECKS.get(), 2);
    assert!(Arc::ptr_eq(&job(&pipeline, "b[x=p,y=1]").spec, &job(&pipeline, "b[x=q,y=3]").spec));
}

#[test]
fn an_outline_reaches_through_several_stages() {
    refuses(
        "
        params: {batch: 50}
        stages:
          a: {uses: make, matrix: {n: [99, 9]}, with: {count: $n}}
          b: {uses: fit, inputs: {signals: a}}
          c: {uses: fit, inputs: {signals: b}, with: {schedule: {batch_size: $batch}}}",
        "
        pipeline.yaml:1:17: schedule.batch_size: there are only 9 signals
          1 | params: {batch: 50}
            |                 ^
          job: c[n=9]",
    );
}

#[test]
fn an_unknown_setting_is_shown_at_its_key() {
    refuses(
        "stages: {a: {uses: make, with: {cuont: 1}}}",
        "
        pipeline.yaml:1:33: cuont: unknown setting `cuont`; did you mean `count`?
          1 | stages: {a: {uses: make, with: {cuont: 1}}}
            |                                 ^
          job: a",
    );
}

#[test]
fn inputs_must_be_those_that_the_builtin_takes() {
    let with = |b| complaint(&format!("stages: {{a: {{uses: make}}, b: {{{b}}}}}"));
    assert_eq!(with("uses: fti"), "unknown built-in `fti`; expected one of: make, fit, show");
    assert_eq!(with("uses: fit"), "`fit` needs the input `signals`");
    assert_eq!(
        with("uses: fit, inputs: {signal: a}"),
        "`fit` has no input `signal`; did you mean `signals`?"
    );
    assert_eq!(
        with("uses: fit, inputs: {signals: a}, gather: all"),
        "`fit` cannot gather: each of its inputs is one job's output"
    );
    assert_eq!(with("uses: make, files: [x]"), "only a `run` stage has `files`");
}

#[test]
fn a_gathering_builtin_gets_groups_without_gather() {
    let pipeline = loads(
        "
        stages:
          a: {uses: make, matrix: {x: [1, 2]}}
          b: {uses: show, inputs: {any: a}}",
    );
    assert_eq!(inputs(&pipeline, "b[x=2]"), ["any: (a[x=2])"]);
}

#[test]
fn a_builtins_file_must_exist() {
    let project = Project::new("stages: {a: {uses: make, with: {path: ./data/blips.npy}}}");
    let project = project.with("data/blip.npy", "");
    project.refuses(
        "",
        "
        pipeline.yaml:1:39: `./data/blips.npy` does not exist; did you mean `blip.npy`?
          1 | stages: {a: {uses: make, with: {path: ./data/blips.npy}}}
            |                                       ^
          job: a
          hint: paths start from ROOT",
    );
    let pipeline = project.with("data/blips.npy", "").load("");
    assert_eq!(pipeline.jobs[0].spec.files, [Path::new("data/blips.npy")]);
}

#[test]
fn the_schema_has_each_builtins_settings_and_no_loose_end() {
    let schema = crate::language::schema(ALL);
    let target = |reference: &str| schema.pointer(&reference[1..]).expect(reference);
    let text = schema.to_string();
    for after in text.split(r#""$ref":""#).skip(1) {
        target(after.split('"').next().unwrap());
    }
    let case = &schema["$defs"]["stage"]["allOf"][1];
    assert_eq!(case["if"]["properties"]["uses"], json!({"const": "fit"}));
    let fit = &target(case["then"]["properties"]["with"]["$ref"].as_str().unwrap())["anyOf"][0];
    let schedule = target(fit["properties"]["schedule"]["anyOf"][0]["$ref"].as_str().unwrap());
    assert_eq!(schedule["anyOf"][0]["additionalProperties"], false);
    assert_eq!(schedule["anyOf"][0].get("required"), None);
    assert_eq!(schedule["anyOf"][0]["properties"]["batch_size"]["anyOf"][0]["type"], "integer");
}
