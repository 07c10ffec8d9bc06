//! What runs record and `diff` tells, and the outputs and logs of past and live jobs.

use crate::project::{Project, until};
use serde_json::{Value, json};

const FIT: &str = r#"
params: {scale: 1}
stages:
  fit:
    files: [src]
    matrix: {seed: [0, 1]}
    with: {offset: 0, factor: "${scale}"}
    run: echo "{\"score\":$((factor * $(cat src/base) + offset + seed))}" > "$out/metrics.json"
  page: {inputs: {fits: fit}, gather: all, publish: true, run: 'cat "$fits"/*/*.json > "$out/index.html"'}
"#;

fn fit() -> Project {
    Project::new(FIT).with("src/base", "10").with("src/other", "")
}

fn revisions(project: &Project) -> Vec<Value> {
    let runs = project.sh("pipe runs p.yaml --json").exits(0).json();
    runs["runs"].as_array().unwrap().iter().map(|run| run["git"].clone()).collect()
}

#[test]
#[ignore = "needs git"]
fn a_run_records_the_commit_that_it_started_from_and_its_own_outputs_are_not_dirt() {
    let project = fit();
    let commit = || {
        let commit = "git add p.yaml src; git -c user.name=a -c user.email=a@b commit -qm a";
        project.sh(&format!("{commit}; git rev-parse HEAD")).exits(0).stdout.trim().to_owned()
    };
    project.sh("git init -q").exits(0);
    project.run("");
    let first = commit();
    project.run("");
    project.write("src/base", "20");
    project.run("");
    let second = commit();
    project.run("");
    let at = |commit: &str, dirty: bool| json!({"commit": commit, "dirty": dirty});
    assert_eq!(
        revisions(&project),
        [Value::Null, at(&first, false), at(&first, true), at(&second, false)]
    );
    assert!(project.sh("pipe runs p.yaml").stdout.contains(&format!("{}-dirty", &first[..8])));
    let diff = project.sh("pipe diff p.yaml").stdout;
    assert!(diff.starts_with(&format!("commit {} → {}\n", &first[..8], &second[..8])), "{diff}");
    let row = project.sh("pipe results p.yaml --json").json()["results"][0].take();
    assert_eq!((&row["commit"], &row["dirty"]), (&json!(first), &json!(true)));
}

#[test]
fn a_run_has_no_commit_where_git_cannot_tell_one() {
    let project = fit().with(".git/broken", "");
    project.run("");
    assert_eq!(revisions(&project), [Value::Null]);
    assert!(!project.sh("pipe runs p.yaml").stdout.contains("commit"));
}

#[test]
fn diff_says_what_changed_before_the_metrics_and_averages_over_an_axis() {
    let project = fit();
    project.run("");
    project.write("src/base", "20");
    project.write("src/new", "");
    project.edit("offset: 0", "offset: 5");
    project.edit("cat \"$fits\"", "cat -- \"$fits\"");
    project.run("--set scale=2");
    assert_eq!(
        project.sh("pipe diff p.yaml --over seed").exits(0).stdout,
        "\
param  run 1  run 2
scale  1      2

stage    reran because
fit × 2  offset: 0 → 5
fit × 2  file src/base changed
fit × 2  file src/new was added
page     the command changed

job  metric  run 1  run 2  change  n
fit  score    10.5   45.5     +35  2
"
    );
    project.sh("pipe diff p.yaml --over sed").exits(2).says("no axis `sed`");
}

#[test]
fn path_gives_a_past_runs_outputs_and_report_until_gc_takes_them() {
    let project = fit();
    let first = project.run("");
    project.write("src/base", "20");
    project.run("");
    project.write("p.yaml", "no longer: a pipeline");
    let path = |options: &str| project.sh(&format!("pipe path p.yaml {options}"));
    assert_eq!(
        path("fit --run 1 --where seed=1").exits(0).stdout,
        first.field("fit[seed=1]", "path") + "\n"
    );
    assert_eq!(path("--run 1").exits(0).stdout, first.field("page", "path") + "\n");
    path("--run 3").exits(2).says("there is no run 3");
    path("fit --run 1 --where seed=7").exits(2).says("--where leaves no job");
    path("").exits(2).says("name a stage");
    project.sh("pipe cache gc --max-size 0").exits(0);
    assert_eq!(path("--run 1").exits(1).says("has left the cache").stdout, "");
}

const LIVE: &str = r#"
stages:
  first: {run: hold first}
  second:
    inputs: {first: first}
    run: echo early; echo half > "$out/part"; hold second; echo late
"#;

#[test]
fn log_follows_a_job_from_before_its_start_to_its_end() {
    let project = Project::new(LIVE);
    project.sh("pipe log p.yaml second -f").exits(1).says("no run is live");
    let run = project.spawn("");
    project.await_marks("first", 1);
    let mut log = project.start("exec pipe log p.yaml second -f > followed");
    log.await_stderr("waiting for");
    project.release("first");
    until(|| project.read("followed") == "early\n");
    assert!(!log.has_ended());
    project.release("second");
    log.finish().exits(0);
    run.finish().exits(0);
    assert_eq!(project.read("followed"), "early\nlate\n");
    assert_eq!(project.sh("pipe log p.yaml second -f").exits(0).stdout, "early\nlate\n");
}

#[test]
fn log_follows_a_retry_and_tells_of_a_failure() {
    let project = Project::new("stages: {a: {retries: 1, run: 'echo try; hold a; false'}}")
        .with("followed", "");
    let run = project.spawn("");
    project.await_marks("a", 1);
    let log = project.start("exec pipe log p.yaml a -f > followed");
    until(|| project.read("followed") == "try\n");
    project.release("a");
    log.finish().exits(1).says("a failed");
    run.finish().exits(1);
    assert_eq!(project.read("followed"), "try\ntry\n");
}

#[test]
fn a_running_jobs_out_is_found_until_its_run_is_killed() {
    let project = Project::new(LIVE).with("followed", "");
    project.release("first");
    let run = project.spawn("");
    project.await_marks("second", 1);
    let part = project.sh(r#"cat "$(pipe path p.yaml --running)/part""#);
    assert_eq!(part.exits(0).stdout, "half\n");
    project.sh("pipe path p.yaml first --running").exits(1).says("none of these jobs is running");

    let log = project.start("exec pipe log p.yaml second -f > followed");
    until(|| project.read("followed") == "early\n");
    run.kill();
    log.finish().exits(1).says("second failed or was stopped");
    project.sh("pipe path p.yaml --running").exits(1);
}
