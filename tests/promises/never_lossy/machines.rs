//! A second machine that shares the cache, but not its locks, deletes no live work.

use super::*;

/// Makes the cache look as it does from a second machine whose locks are its own.
fn move_to_another_machine(project: &Project) {
    let script = r#"rm cache/v1/locks; for it in cache/v1/work/*/owner; do
        text=$(sed 's/"host":"/&other-/' "$it"); echo "$text" > "$it"; done"#;
    project.sh(script).exits(0);
}

const STEPS: &str = r#"
stages:
  old: {run: 'echo old > "$out/x"'}
  a: {inputs: {old: old}, run: 'echo step >> "$checkpoint/steps"; hold a; cp "$checkpoint/steps" "$out"'}
  other: {run: 'true'}
"#;

#[test]
fn a_machine_whose_locks_are_local_leaves_a_live_run_alone() {
    let project = Project::new(STEPS);
    project.run("old");
    let run = project.spawn("a");
    project.await_marks("a", 1);
    move_to_another_machine(&project);
    project.run("other");
    project.sh("pipe cache gc --max-size 0").exits(0);
    project.release("a");
    let run = run.finish().exits(0);
    assert_eq!([run.read("a", "steps"), run.read("old", "x")], ["step\n", "old\n"]);
}

#[test]
fn a_run_killed_on_such_a_machine_is_resumed_at_once_and_cleared_away_after_a_week() {
    let project = Project::new(STEPS);
    let run = project.spawn("a");
    project.await_marks("a", 1);
    run.kill();
    move_to_another_machine(&project);
    project.release("a");
    assert_eq!(project.run("").read("a", "steps"), "step\nstep\n");
    let runs = || fs::read_dir(project.root.join("cache/v1/work")).unwrap().count();
    assert_eq!(runs(), 1);
    project.sh("touch -t 200101010000 cache/v1/work/*/owner; pipe cache gc").exits(0);
    assert_eq!(runs(), 0);
}
