//! Where `environment` can be written, and what overrides it.

use super::uv_project;
use crate::project::{NOTHING, Project};

const STAGES: &str = r#"
x-run: &run 'echo "$(version 2> /dev/null || echo none)" > "$out/v"'
stages:
  a: {run: *run}
  b: {run: *run, environment: {conda: b.yml}}
  c: {run: *run, environment: null}
"#;

fn project(top: &str) -> Project {
    uv_project(&format!("{top}{STAGES}")).with("b.yml", "# b\n").with("c.yml", "# c\n")
}

fn versions(project: &Project, options: &str) -> String {
    let run = project.run(options);
    ["a", "b", "c"].map(|job| run.read(job, "v").trim().to_owned()).join(" ")
}

#[test]
fn a_stage_has_the_default_or_its_own_or_none() {
    for top in ["environment: {uv: .}", "defaults: {environment: {uv: .}}"] {
        assert_eq!(versions(&project(top), ""), "one b none");
    }
}

#[test]
fn an_override_replaces_an_environment_of_another_kind() {
    let project = project("environment: {uv: .}\nprofiles: {p: {environment: {conda: c.yml}}}");
    assert_eq!(versions(&project, "--profile p"), "c b none");
    assert_eq!(versions(&project, "--set environment.conda=c.yml"), "c b none");
    assert_eq!(versions(&project, "--set stages.b.environment.uv=."), "one one none");
    let none = "--set stages.a.environment=null --set stages.b.environment=null";
    assert_eq!(versions(&project, none), "none none none");
    project.sh("mv p.yaml base.yaml").exits(0);
    project.write(
        "p.yaml",
        "extends: base.yaml\nstages: {a: {environment: null}, c: {environment: {uv: .}}}",
    );
    assert_eq!(versions(&project, ""), "none b one");
}

#[test]
fn a_stage_that_opts_out_keeps_the_key_that_it_had() {
    let project = project("");
    project.run("c");
    project.edit("x-run", "environment: {uv: .}\nx-run");
    assert_eq!(project.run("c").ran(), NOTHING);
}

#[test]
fn an_axis_can_choose_it_and_a_param_can_share_its_name() {
    let project = project("");
    project.write(
        "p.yaml",
        r#"
profiles: {p: {environment: {game: pong}}}
stages:
  a:
    matrix: {file: [b, c]}
    environment: {conda: "${file}.yml"}
    run: echo "$(version) $environment" > "$out/v"
"#,
    );
    assert_eq!(project.run("--profile p").read("a[file=c]", "v"), "c {\"game\":\"pong\"}\n");
}

#[test]
fn a_mistake_is_refused_before_anything_runs() {
    for (stage, message) in [
        ("{uses: simulate, environment: {uv: .}}", "only a `run` stage has `environment`"),
        ("{run: x, environment: b.yml}", "`uv`, `conda` or `container` to a path"),
        ("{run: x, environment: {docker: x}}", "unknown field `docker`"),
        ("{run: x, environment: {uv: ., conda: b.yml}}", "has `uv` or `conda`, not both"),
        ("{run: x, environment: {conda: b.yaml}}", "`b.yaml` does not exist; did you mean `b.yml`"),
        ("{run: x, environment: {container: .}}", ". is not a file"),
        ("{run: x, environment: {container: 'docker://debian'}}", "apptainer pull image.sif"),
    ] {
        let project = project("").with("p.yaml", &format!("stages: {{a: {stage}}}"));
        project.sh("pipe run p.yaml").exits(2).says(message);
    }
}

#[test]
fn the_schema_knows_each_kind_at_the_top_and_on_a_stage() {
    let schema = project("").sh("pipe schema").exits(0).json();
    for owner in [&schema, &schema["$defs"]["stage"]] {
        let kinds =
            owner["properties"]["environment"]["anyOf"][0]["properties"].as_object().unwrap();
        assert!(
            kinds.len() == 3
                && ["uv", "conda", "container"].iter().all(|it| kinds.contains_key(*it))
        );
    }
}
