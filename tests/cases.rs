//! Faults that the users of other pipeline tools have reported.

use crate::project::{NOTHING, Project, append, is_dead, until};
use rustix::process::Signal;
use std::fs;

const COPY: &str = "stages: {a: {files: [data], run: 'cp data \"$out/x\"'}}";

/// `b` passes on what `a` writes, which is whether `n` is odd.
const PARITY: &str = r#"
params: {n: 1}
stages:
  a: {with: {size: $n}, run: 'echo $((size % 2)) > "$out/x"'}
  b: {inputs: {a: a}, run: 'cp "$a/x" "$out"'}
"#;

#[test]
fn new_content_with_an_older_mtime_reruns() {
    let project = Project::new(COPY).with("data", "one").with("older", "two");
    project.sh("touch -t 200101010000 older").exits(0);
    project.run("");
    project.sh("cp -p older data").exits(0);
    assert_eq!(project.run("").read("a", "x"), "two");
}

fn an_undeclared_import_fails(interpreter: &str, [script, module]: [(&str, &str); 2]) {
    let yaml =
        format!("stages: {{a: {{files: [{0}], run: '{interpreter} {0} > \"$out/x\"'}}}}", script.0);
    let project = Project::new(&yaml).with(script.0, script.1).with(module.0, module.1);
    project.fail("").says("under `files:` in `a`");

    project.edit("files: [", &format!("files: [{}, ", module.0));
    assert_eq!(project.run("").read("a", "x"), "1\n");
    project.write(module.0, &module.1.replace('1', "2"));
    assert_eq!(project.run("").read("a", "x"), "2\n");
}

#[test]
fn an_undeclared_import_fails_with_a_hint_and_reruns_once_declared() {
    let script = "source \"$(dirname \"$(realpath \"$0\")\")/model.sh\"; echo $width";
    an_undeclared_import_fails("bash -e", [("train.sh", script), ("model.sh", "width=1")]);
}

#[test]
#[ignore = "needs python3"]
fn an_undeclared_python_import_fails_with_a_hint_and_reruns_once_declared() {
    an_undeclared_import_fails(
        "python3",
        [("train.py", "import model; print(model.width)"), ("model.py", "width = 1")],
    );
}

#[test]
fn a_pyc_under_a_declared_folder_reruns_nothing() {
    let project = Project::new("stages: {a: {files: [src], run: 'ls -R src > \"$out/x\"'}}")
        .with("src/a.py", "");
    project.run("");
    project.write("src/__pycache__/a.cpython-313.pyc", "bytes");
    project.write("src/a.pyc", "bytes");
    assert_eq!(project.run("").ran(), NOTHING);
    project.write("src/b.py", "");
    assert_eq!(project.run("").ran(), ["a"]);
}

#[test]
fn a_rerun_that_writes_the_same_bytes_reruns_nothing_downstream() {
    let project = Project::new(PARITY);
    project.run("");
    assert_eq!(project.run("--set n=3").ran(), ["a"]);
    assert_eq!(project.run("--set n=4").ran(), ["a", "b"]);
}

#[test]
fn a_setting_that_goes_from_a_to_b_to_a_runs_nothing_the_third_time() {
    let project = Project::new(PARITY);
    project.run("");
    project.edit("n: 1", "n: 2");
    assert_eq!(project.run("").ran(), ["a", "b"]);
    project.edit("n: 2", "n: 1");
    assert_eq!(project.run("").ran(), NOTHING);
}

#[test]
fn a_miss_names_the_field_and_both_values() {
    let project = Project::new(PARITY);
    project.run("");
    assert_eq!(project.plan("--set n=7").reason("a"), "n: 1 → 7 (as size)");
    project.run("--set n=7").says("start a (n: 1 → 7 (as size))");
}

#[test]
fn a_byte_appended_to_a_cached_output_is_noticed_and_never_served() {
    let project = Project::new(PARITY);
    append(&project.run("").path("a", "x"), "!");
    project.sh("pipe path p.yaml a").exits(1);
    let run = project.run("");
    assert_eq!(run.reason("a"), "its result is damaged: `x` was changed");
    assert_eq!((run.ran(), run.read("a", "x")), (vec!["a".into()], "1\n".into()));
}

#[test]
fn two_runs_that_share_a_job_both_succeed_and_do_it_once() {
    let project = Project::new("stages: {a: {run: 'hold a; echo $$ > \"$out/x\"'}}");
    let first = project.spawn("");
    project.await_marks("a", 1);
    let second = project.spawn("");
    second.await_stderr("wait a: another run is doing it");
    project.release("a");
    let [first, second] = [first, second].map(|run| run.finish().exits(0));
    assert_eq!((first.ran().len(), second.ran().len(), project.marks("a").len()), (1, 0, 1));
    assert_eq!(first.path("a", "x"), second.path("a", "x"));
}

#[test]
fn after_kill_9_the_same_command_works_and_the_orphan_cannot_publish() {
    // Job control puts the writer in a process group of its own, where nothing of `pipe` finds it.
    let project = Project::new(
        r#"
stages:
  a:
    publish: true
    # A watched orphan could open no file once `pipe` is killed.
    watch: false
    run: |
      if [ -e "$TMPDIR/orphan" ]; then echo second > "$out/x"; exit; fi
      set -m
      (hold orphan; echo orphan > "$out/x" || true; mark written) &
      set +m
      hold a
"#,
    );
    let run = project.spawn("");
    project.await_marks("orphan", 1);
    let job = project.await_marks("a", 1);
    // On a busy machine the job may get here before `pipe` has told its watchdog of it.
    let told = "grep -rqE '^[0-9]+ +$' cache/v1/work";
    until(|| project.sh(told).code == Some(0));
    run.kill();
    until(|| is_dead(&job[0]));

    assert_eq!(project.run("").ran(), ["a"]);
    project.release("orphan");
    project.await_marks("written", 1);
    assert_eq!(project.run("").read("a", "x"), "second\n");
    assert_eq!(project.read("reports/p/x"), "second\n");
}

#[test]
fn ctrl_c_sends_term_to_each_group_then_kill_and_leaves_no_orphan() {
    let project = Project::new(
        r#"
stages:
  polite:
    run: |
      (trap 'mark termed; exit' TERM; hold ready || true) &
      trap 'echo half > "$out/x"; exit 0' TERM
      wait
  deaf:
    run: trap '' TERM; hold ready & hold ready
"#,
    );
    let run = project.spawn("-j 2");
    let processes = project.await_marks("ready", 3);
    run.signal(Signal::INT);
    assert_eq!(run.finish().exits(130).with_status("skipped"), ["deaf", "polite"]);
    assert_eq!(project.marks("termed").len(), 1);
    assert!(processes.iter().all(|pid| is_dead(pid)));
    assert_eq!(project.plan("").reason("polite"), "it did not finish last time");
}

#[test]
fn jobs_that_each_gather_the_same_3000_are_planned_without_the_9_million_pairs() {
    let labels = (0..3000).map(|label| label.to_string()).collect::<Vec<_>>().join(",");
    let project = Project::new(&format!(
        "stages:\n  a: {{matrix: {{i: [{labels}]}}, run: 'true'}}\n  b: {{inputs: {{a: a}}, gather: all, matrix: {{j: [{labels}]}}, run: 'true'}}"
    ));
    let plan = project.plan("");
    assert_eq!(
        (plan.with_status("outdated").len(), plan.with_status("waiting").len()),
        (3000, 3000)
    );
    let graph = project.sh("pipe graph p.yaml --jobs --format dot").exits(0).stdout;
    assert_eq!(graph.matches(" -> ").count(), 6000);
}

#[test]
fn force_replaces_a_result_and_reruns_what_follows() {
    let project = Project::new(&PARITY.replace("echo $((size % 2))", "echo $(date) $$"));
    let old = project.run("").read("b", "x");
    let forced = project.run("--force a");
    assert_eq!((forced.ran(), forced.reason("a")), (vec!["a".into(), "b".into()], "forced".into()));
    assert_ne!(forced.read("b", "x"), old);
    let after = project.run("");
    assert_eq!((after.ran().len(), after.read("b", "x")), (0, forced.read("b", "x")));
}

#[test]
fn more_cores_than_exist_are_cut_down_and_more_memory_is_refused_at_once() {
    let mut project = Project::new(
        "stages:\n  a: {cores: 999, run: 'mark a $cores'}\n  b: {inputs: {a: a}, memory: 900TiB, run: 'true'}",
    );
    project
        .spawn("-j 3")
        .finish()
        .exits(2)
        .says("b asks for 900.0 TiB of memory, but this machine has");
    project.edit("memory: 900TiB", "gpus: 2");
    project.set_env("CUDA_VISIBLE_DEVICES", "5");
    project.spawn("-j 3").finish().exits(2).says("b asks for 2 GPUs, but this machine has 1");
    assert_eq!(project.marks("a"), NOTHING);
    project.run("a -j 3");
    assert_eq!(project.marks("a"), ["3"]);
}

#[test]
fn each_job_is_told_its_own_gpu_and_its_threads() {
    let mut project = Project::new(
        r#"
stages:
  gpu: {matrix: {i: [0, 1, 2, 3]}, gpus: 1, run: 'mark devices "$CUDA_VISIBLE_DEVICES"; hold gpu'}
  numpy: {cores: 4, run: 'mark threads "$cores $OMP_NUM_THREADS $OPENBLAS_NUM_THREADS [$CUDA_VISIBLE_DEVICES]"'}
"#,
    );
    project.set_env("CUDA_VISIBLE_DEVICES", "4,5,6,7");
    project.set_env("OMP_NUM_THREADS", "64");
    let run = project.spawn("-j 8");
    let mut devices = project.await_marks("devices", 4);
    project.release("gpu");
    run.finish().exits(0);
    devices.sort();
    assert_eq!(devices, ["4", "5", "6", "7"]);
    assert_eq!(project.marks("threads"), ["4 4 4 []"]);
}

#[test]
fn a_link_in_an_output_becomes_a_copy_or_a_failure_that_names_it() {
    let project =
        Project::new(&PARITY.replace(r#"cp "$a/x" "$out""#, r#"ln -s "$a/x" "$out/latest""#));
    let link = project.run("").path("b", "latest");
    assert!(!link.is_symlink());
    assert_eq!(fs::read_to_string(link).unwrap(), "1\n");
    project.edit("$a/x\" \"$out/latest", "$a/y\" \"$out/latest");
    assert_eq!(
        project.fail("").reason("b"),
        "cannot copy the link `latest` in $out: it leads to nothing"
    );
}

#[test]
fn nan_in_metrics_is_shown_as_not_finite_and_the_report_still_builds() {
    let project = Project::new(
        r#"
params: {value: 1.5}
stages:
  measure: {run: 'echo "{\"peak\": $value}" > "$out/metrics.json"'}
  report: {uses: report, gather: all, inputs: {measure: measure}, publish: true}
"#,
    );
    let page = || fs::read_to_string(project.run("").json()["report"].as_str().unwrap()).unwrap();
    assert!(!page().contains("not finite"));
    project.edit("1.5", "NaN");
    assert!(page().contains("not finite"));
    assert!(project.sh("pipe diff p.yaml").exits(0).stdout.contains("NaN"));
}

#[test]
fn plan_works_on_a_project_that_never_ran_and_writes_nothing() {
    let project = Project::new(PARITY);
    let plan = project.plan("");
    assert_eq!(
        (plan.field("a", "status"), plan.reason("a")),
        ("outdated".into(), "no earlier result".into())
    );
    assert_eq!(
        (plan.field("b", "status"), plan.reason("b")),
        ("waiting".into(), "waits for a".into())
    );
    assert_eq!(fs::read_dir(&project.root).unwrap().count(), 1);
}
