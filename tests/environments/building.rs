//! When an environment is built, and how long it is kept.

use super::{VERSION, built, uv_project};
use crate::project::{NOTHING, is_dead, until};
use rustix::process::Signal;

const MANY: &str = r#"
environment: {uv: .}
stages:
  a: {matrix: {n: !range 4}, run: version > "$out/v"}
  b: {run: version > "$out/b"}
"#;

#[test]
fn it_is_built_once_and_only_for_a_job_that_runs() {
    let project = uv_project(MANY);
    project.plan("");
    assert_eq!(built(&project), 0);
    let first = project.run("-j 4").says("building the environment `uv: .` with uv");
    assert_eq!((first.ran().len(), first.read("b", "b")), (5, "one\n".into()));
    assert_eq!(project.run("--force b").ran(), ["b"]);
    project.sh("rm -r cache/v1/environments").exits(0);
    assert_eq!(project.run("").ran(), NOTHING);
    assert_eq!((project.marks("builds").len(), built(&project)), (1, 0));
}

#[test]
fn a_second_run_waits_for_the_build_of_the_first() {
    let project = uv_project(MANY).with("uv.lock", "# slow\n");
    let first = project.spawn("a");
    project.await_marks("building", 1);
    let second = project.spawn("b");
    second.await_stderr("waiting for another run to build the environment `uv: .`");
    project.release("building");
    first.finish().exits(0);
    assert_eq!(second.finish().exits(0).read("b", "b"), "slow\n");
    assert_eq!(project.marks("builds").len(), 1);
}

#[test]
fn a_build_that_is_interrupted_or_killed_is_stopped_and_begun_again() {
    let project = uv_project(VERSION).with("uv.lock", "# slow\n");
    for (count, signal) in [(1, Signal::INT), (2, Signal::KILL)] {
        let run = project.spawn("");
        let tool = project.await_marks("building", count).pop().unwrap();
        run.signal(signal);
        assert_eq!(run.finish().code, (signal == Signal::INT).then_some(130));
        until(|| is_dead(&tool));
    }
    project.release("building");
    assert_eq!(project.run("").read("a", "v"), "slow\n");
    assert_eq!(project.marks("builds").len(), 3);
}

#[test]
fn a_lock_that_is_edited_during_the_build_gives_no_result() {
    let project = uv_project(VERSION).with("uv.lock", "# slow\n");
    let run = project.spawn("");
    project.await_marks("building", 1);
    project.write("uv.lock", "# other\n");
    project.release("building");
    run.finish().exits(1).says("uv.lock has changed since the run began");
    project.write("uv.lock", "# slow\n");
    assert_eq!(project.run("").read("a", "v"), "slow\n");
}

#[test]
fn a_failed_build_is_tried_once_and_shows_its_log() {
    let yaml = format!("{MANY}  c: {{environment: null, run: touch \"$out/c\"}}\n");
    let project = uv_project(&yaml).with("uv.lock", "# broken\n");
    let failed = project
        .fail("--keep-going -j 1")
        .says("cannot build the environment `uv: .`: `uv` failed with exit status 2")
        .says("no wheel for this platform");
    assert_eq!((failed.with_status("failed").len(), failed.ran()), (5, vec!["c".into()]));
    assert_eq!(project.marks("builds").len(), 1);
    project.sh("pipe shell p.yaml b -- true").exits(2).says("no wheel for this platform");
    project.sh("pipe cache gc p.yaml").exits(0);
    assert_eq!(built(&project), 0);
}

#[test]
fn gc_takes_an_environment_by_its_limits_but_never_from_a_live_run() {
    let project =
        uv_project("environment: {uv: .}\nstages: {a: {run: hold a; version > \"$out/v\"}}");
    let run = project.spawn("");
    project.await_marks("a", 1);
    project.sh("pipe cache gc p.yaml --max-size 0").exits(0);
    project.release("a");
    assert_eq!(run.finish().exits(0).read("a", "v"), "one\n");
    project.sh("pipe cache gc p.yaml --older-than 1d").exits(0);
    assert_eq!(built(&project), 1);
    project.sh("touch -t 200001010000 cache/v1/environments/*/whole").exits(0);
    project.sh("pipe cache gc p.yaml --older-than 1d").exits(0);
    assert_eq!((built(&project), project.run("").ran().len()), (0, 0));
}

#[test]
fn a_project_that_moves_reruns_nothing_and_builds_anew_when_it_must() {
    let mut project = uv_project(VERSION);
    project.run("");
    let moved = project.outside.join("moved");
    std::fs::rename(&project.root, &moved).unwrap();
    project.root = moved;
    assert_eq!(project.run("").ran(), NOTHING);
    assert_eq!(project.run("--force a").read("a", "v"), "one\n");
    assert_eq!(project.marks("builds").len(), 2);
}

#[test]
fn a_job_that_installs_a_package_fails_and_no_later_job_finds_the_package() {
    let project = uv_project(
        r#"
environment: {uv: .}
stages:
  bad: {run: mkdir "$VIRTUAL_ENV/lib/python3.11/site-packages/six-1.dist-info"}
  good: {run: ls "$VIRTUAL_ENV/lib/python3.11/site-packages" > "$out/v"}
"#,
    );
    project.fail("bad").says("the environment `uv: .` changed while it ran");
    assert_eq!(project.run("good").read("good", "v"), "version\n");
}

#[test]
fn a_shell_builds_the_environment_and_opens_in_it() {
    let project = uv_project(VERSION);
    let shell = project.sh("pipe shell p.yaml a -- bash -c 'version; run; cat \"$out/v\"'");
    assert_eq!(shell.exits(0).says("built the environment `uv: .`").stdout, "one\none\n");
    project.run("");
    assert_eq!(project.marks("builds").len(), 1);
}

#[test]
fn htcondor_refuses_an_environment_that_its_nodes_could_not_see() {
    let project = uv_project(VERSION);
    project.sh("cd ../tools; for it in submit q rm status; do ln -s uv condor_$it; done").exits(0);
    let refused = project.sh("pipe run p.yaml --executor htcondor").exits(2);
    refused.says("`a` has an `environment`").says("`shared_file_system: true`");
    assert_eq!(project.marks("builds"), NOTHING);
}

#[test]
fn a_second_clone_takes_the_result_from_a_remote_and_builds_nothing() {
    let [first, second] = [(); 2].map(|()| uv_project(VERSION));
    let remote = format!("--remote {:?}", first.outside.join("remote"));
    first.run("");
    first.sh(&format!("pipe cache push p.yaml {remote}")).exits(0);
    assert_eq!(second.run(&remote).with_status("cached"), ["a"]);
    assert_eq!((second.marks("builds").len(), built(&second)), (0, 0));
}
