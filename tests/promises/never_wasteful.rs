use super::chain;
use crate::project::{NOTHING, Project};
use std::fs;

#[track_caller]
fn runs_nothing_after(change: impl FnOnce(&mut Project)) {
    let mut project = chain();
    assert_eq!(project.run("-j 1").ran(), ["a", "b"]);
    change(&mut project);
    assert_eq!(project.run("-j 3").ran(), NOTHING);
}

#[test]
fn comments_change_no_key() {
    runs_nothing_after(|project| project.edit("stages:", "# The stages.\nstages:  # two"));
}

#[test]
fn the_order_of_variables_changes_no_key() {
    runs_nothing_after(|project| {
        project.edit("rate: $rate, shape: {x: 1, y: 2}", "shape: {x: 1, y: 2}, rate: $rate")
    });
}

#[test]
fn the_spelling_of_a_number_changes_no_key() {
    runs_nothing_after(|project| project.edit("0.0001", "1e-4"));
}

#[test]
fn stage_names_change_no_key() {
    runs_nothing_after(|project| {
        project.edit("  a:", "  first:");
        project.edit("source: a", "source: first");
    });
}

#[test]
fn a_moved_or_copied_project_changes_no_key() {
    for command in ["mv", "cp -R"] {
        runs_nothing_after(|project| {
            project.sh(&format!("cd ..; {command} 'my project' elsewhere")).exits(0);
            project.root = project.outside.join("elsewhere");
            assert_eq!(project.plan("--set rate=1").reason("a"), "rate: 0.0001 → 1");
        });
    }
}

#[test]
fn a_touched_file_changes_no_key() {
    runs_nothing_after(|project| drop(project.sh("find . -exec touch {} +").exits(0)));
}

#[test]
fn cores_devices_and_other_resources_change_no_key() {
    runs_nothing_after(|project| {
        project.edit("    files:", "    cores: 2\n    gpus: 64\n    memory: 1GB\n    retries: 1\n    timeout: 1h\n    files:");
        project.set_env("UNDECLARED", "anything");
    });
}

#[test]
fn the_executor_compiler_and_device_are_recorded_with_the_result() {
    let mut project = Project::new("stages: {a: {gpus: 1, publish: true, run: 'true'}}");
    project.set_env("CUDA_VISIBLE_DEVICES", "3");
    project.run("");
    project.set_env("CUDA_VISIBLE_DEVICES", "4");
    assert_eq!(project.run("").ran(), NOTHING);
    let page = project.read("reports/p/run.html");
    assert!(page.contains("local, gpu 3") && page.contains("rustc 1."), "{page}");
}

#[test]
fn a_rerun_that_yields_the_same_bytes_stops_there() {
    let project = chain();
    project.run("");
    project.edit("cp data", "cat data >");
    assert_eq!(project.run("").ran(), ["a"]);
}

#[test]
fn going_back_to_earlier_settings_or_files_runs_nothing() {
    runs_nothing_after(|project| {
        project.write("data", "two");
        assert_eq!(project.run("--set rate=2").ran(), ["a", "b"]);
        project.write("data", "one");
    });
}

#[test]
fn jobs_with_equal_keys_run_once_and_a_swept_value_already_run_is_a_hit() {
    let project = Project::new(
        r#"
params: {eta: 5}
stages:
  train:
    matrix: {model: {plain: 0, weighted: $eta}}
    with: {weight: $model}
    run: mark trained $weight; echo $weight > "$out/x"
"#,
    );
    let swept = project.run("--sweep eta=1,5 -j 4");
    assert_eq!(swept.ran().len(), project.marks("trained").len());
    assert_eq!(project.run("").ran(), NOTHING);
    let mut trained = project.marks("trained");
    trained.sort();
    assert_eq!(trained, ["0", "1", "5"]);
}

#[test]
fn a_run_with_nothing_to_do_rewrites_no_entry_and_no_published_file() {
    let project = chain();
    project.edit("  b:\n", "  b:\n    publish: true\n");
    let key = project.run("").field("b", "key");
    let files = [format!("cache/v1/keys/{}/{key}", &key[..2]), "reports/p/x".into()];
    let times = || {
        files.clone().map(|file| fs::metadata(project.root.join(file)).unwrap().modified().unwrap())
    };
    let before = times();
    project.run("");
    assert_eq!(times(), before);
}
