use super::chain;
use crate::project::{NOTHING, Project, tree};
use std::fs;

#[test]
fn after_kill_9_the_same_command_just_works_and_resumes() {
    let project = Project::new(
        r#"
stages:
  a: {run: 'mark a'}
  b: {inputs: {a: a}, run: 'echo step >> "$checkpoint/steps"; hold b; cp "$checkpoint/steps" "$out"'}
"#,
    );
    let run = project.spawn("");
    project.await_marks("b", 1);
    run.kill();
    project.release("b");
    let run = project.run("");
    assert_eq!((run.ran(), run.read("b", "steps")), (vec!["b".into()], "step\nstep\n".into()));
    assert_eq!(fs::read_dir(project.root.join("cache/v1/work")).unwrap().count(), 0);
}

#[test]
fn a_run_that_waits_for_a_killed_one_takes_its_job_over() {
    let project = Project::new(
        r#"stages: {a: {run: 'echo step >> "$checkpoint/steps"; hold a; cp "$checkpoint/steps" "$out"'}}"#,
    );
    let first = project.spawn("");
    project.await_marks("a", 1);
    let second = project.spawn("");
    second.await_stderr("another run is doing it");
    first.kill();
    project.release("a");
    assert_eq!(second.finish().exits(0).read("a", "steps"), "step\nstep\n");
}

const LARGE: &str = r#"
stages:
  a: {matrix: {i: [1, 2]}, run: 'printf "%0${i}0000d" 1 > "$out/x"; echo made'}
  b: {inputs: {a: a}, gather: all, publish: true, run: 'cat "$a"/*/x > "$out/x"'}
"#;

#[test]
fn after_writes_have_failed_the_same_command_just_works() {
    // A limit on file size stops the cache's marker, a job's output or the gatherer's.
    for kibibytes in [0, 1, 15, 25] {
        let project = Project::new(LARGE);
        let limited = project.sh(&format!(
            "set -o pipefail; (ulimit -f {kibibytes}; exec pipe run p.yaml) 2>&1 | cat"
        ));
        assert!(matches!(limited.code, Some(1 | 2)), "{limited:?}");
        project.run("");
        assert_eq!(project.read("reports/p/x").len(), 30_000);
    }
}

#[test]
#[ignore = "needs unshare, to mount a small disk"]
fn after_a_full_disk_the_same_command_just_works() {
    let script = r#"
mkdir disk
for kibibytes in $(seq 4 4 200); do
  mount -t tmpfs -o size=${kibibytes}k tmpfs disk
  run() { pipe run p.yaml --cache disk/cache --reports disk/reports > /dev/null; }
  run && echo fits || echo "exit $?"
  mount -o remount,size=1m disk
  run
  [ "$(wc -c < disk/reports/p/x)" = 30000 ]
  pipe cache verify --cache disk/cache > /dev/null
  umount -l disk
done
"#;
    let project = Project::new(LARGE).with("fill.sh", script);
    let output = project
        .sh("unshare --map-root-user --mount bash -eu fill.sh")
        .exits(0)
        .says("No space left");
    assert!(output.stdout.contains("exit 1") && output.stdout.ends_with("fits\n"), "{output:?}");
    assert!(!output.stderr.contains("panicked"));
}

#[test]
fn runs_that_share_a_cache_wait_only_for_the_jobs_that_they_share_and_do_those_once() {
    let project = Project::new(
        r#"
params: {who: first}
stages:
  shared: {run: hold shared}
  after: {inputs: {shared: shared}, run: 'mark after $who'}
  own: {run: 'mark own $who'}
"#,
    );
    let first = project.spawn("-j 1");
    project.await_marks("shared", 1);
    assert_eq!(project.run("own --set who=third").ran(), ["own"]);
    let second = project.spawn("-j 1 --set who=second");
    assert_eq!(project.await_marks("own", 2), ["third", "second"]);
    project.release("shared");
    assert_eq!(first.finish().exits(0).ran(), ["after", "own", "shared"]);
    assert_eq!(second.finish().exits(0).ran(), ["after", "own"]);
    assert_eq!(project.marks("shared").len(), 1);
}

#[test]
fn runs_that_race_on_an_empty_cache_do_each_job_once() {
    let project = Project::new(
        r#"
stages:
  a: {matrix: {i: [1, 2, 3, 4, 5, 6]}, run: 'mark jobs; echo $i > "$out/x"'}
  b: {inputs: {a: a}, publish: true, run: 'mark jobs; cp "$a/x" "$out"'}
"#,
    );
    let runs = [(); 4].map(|()| project.spawn("-j 2")).map(|run| run.finish().exits(0));
    assert_eq!(runs.iter().map(|run| run.ran().len()).sum::<usize>(), 12);
    assert_eq!(project.marks("jobs").len(), 12);
    assert!(runs.iter().all(|run| !run.stderr.contains("warning")));
}

#[test]
fn gc_works_only_inside_a_marked_cache() {
    let project = chain().with("mine/v1/results/ab/thesis", "years of work");
    project.sh("pipe cache gc --cache mine --max-size 0").exits(2).says("is not a cache of pipe");
    project.sh("pipe run p.yaml --cache mine").exits(2).says("holds files that pipe did not write");
    project.write("cache/notes", "mine too");
    project.run("");
    project.sh("pipe cache gc --max-size 0").exits(0);
    assert_eq!(project.read("mine/v1/results/ab/thesis"), "years of work");
    assert_eq!(project.read("cache/notes"), "mine too");
    assert_eq!(project.run("").ran(), ["a", "b"]);
}

#[test]
fn gc_follows_no_link() {
    let project = chain().with("mine/sub/thesis", "years of work");
    project.run("");
    let plant = r#"a=$(pipe path p.yaml a); mkdir -p cache/v1/checkpoints
for place in "$a" "$a/.." cache/v1/{results,keys,work,checkpoints,history}; do ln -s "$PWD/mine" "$place/link"; done"#;
    project.sh(plant).exits(0);
    project.sh("pipe cache gc --older-than 0s --max-size 0").exits(0);
    project.sh("rm -r cache/v1/results; ln -s \"$PWD/mine\" cache/v1/results; pipe cache gc --max-size 0").exits(2).says("gc follows none");
    assert_eq!(tree(&project.root.join("mine")).len(), 1);
}

#[test]
fn gc_never_takes_what_a_live_run_uses() {
    let project = Project::new(
        r#"
stages:
  old: {run: 'echo old > "$out/x"'}
  new: {run: 'echo new > "$out/x"'}
  unused: {run: 'echo unused > "$out/x"'}
  last: {inputs: {old: old, new: new}, run: 'echo kept > "$checkpoint/x"; hold last; cat "$old/x" "$new/x" "$checkpoint/x" > "$out/x"'}
"#,
    );
    project.run("old unused");
    let run = project.spawn("last");
    project.await_marks("last", 1);
    let collected = project.sh("pipe cache gc --max-size 0 --json").exits(0).json();
    assert_eq!((collected["removed"].as_u64(), collected["in_use"].as_u64()), (Some(1), Some(2)));
    project.release("last");
    assert_eq!(run.finish().exits(0).read("last", "x"), "old\nnew\nkept\n");
    assert_eq!(project.run("last").ran(), NOTHING);
}
