//! `run.html` while a run goes on, and what is left of it afterwards.

use crate::project::{Project, Running, append, until};
use rustix::process::Signal;
use std::fs;

const PAGE: &str = "reports/p/run.html";
const TRAINING: &str = r#"
stages:
  fit:
    run: |
      printf 'step,<i>loss\n1,4\n2,0.25\n3,77' > "$out/losses.csv"
      hold fit
  table: {inputs: {fit: fit}, publish: true, run: 'echo 1 > "$out/x"'}
"#;
const FAILING: &str = "  bad: {matrix: {i: [1, 2]}, run: 'seq 30; echo \"<i>oops\"; exit 3'}\n";

/// The path that a run prints at its start.
fn printed(run: &Running) -> String {
    run.await_stderr(".html\n");
    run.stderr().lines().find_map(|line| line.strip_prefix("  live ")).unwrap().into()
}

fn await_page(project: &Project, path: &str, text: &str) -> String {
    until(|| project.read(path).contains(text));
    project.read(path)
}

fn has_ended_as(project: &Project, path: &str, word: &str) -> bool {
    let page = project.read(path);
    page.contains(word) && !page.contains("data-written=") && !page.contains("http-equiv")
}

#[test]
fn the_page_shows_states_failures_and_curves_and_then_how_the_run_ended() {
    let project = Project::new(&format!("{TRAINING}{FAILING}"));
    let run = project.spawn("-j 2 --keep-going");
    assert_eq!(printed(&run), PAGE);
    await_page(&project, PAGE, "1 running, 2 failed, 1 waiting");
    let page = await_page(&project, PAGE, "&lt;i&gt;loss <strong");
    assert!(page.contains(">0.2500</strong>"), "the unfinished last line must not be drawn");
    assert!(page.contains("&lt;i&gt;oops") && !page.contains("<i>"));
    project.release("fit");
    assert_eq!(run.finish().exits(1).json()["page"], project.root.join(PAGE).to_str().unwrap());
    assert!(has_ended_as(&project, PAGE, "Failed.") && project.read(PAGE).contains("oops"));
}

#[test]
fn an_interrupted_run_says_so_and_a_killed_runs_page_is_not_taken_for_an_edit() {
    let project = Project::new(TRAINING);
    let run = project.spawn("");
    project.await_marks("fit", 1);
    run.signal(Signal::INT);
    run.finish().exits(130);
    assert!(has_ended_as(&project, PAGE, "Interrupted."));
    let run = project.spawn("");
    project.await_marks("fit", 2);
    run.kill();
    assert!(project.read(PAGE).contains("data-written="));
    project.release("fit");
    assert!(!project.run("").says("live reports/p/run.html").stderr.contains("warning"));
    assert!(has_ended_as(&project, PAGE, "Finished."));
}

#[test]
fn an_edited_page_and_a_stages_own_are_kept_and_the_live_one_goes_to_the_cache() {
    let project = Project::new(TRAINING);
    let run = project.spawn("");
    project.await_marks("fit", 1);
    run.kill();
    append(&project.root.join(PAGE), "mine");
    project.release("fit");
    project.run("").says("live cache/").says("kept ");
    assert!(project.read(PAGE).ends_with("mine"));

    let project =
        Project::new("stages: {a: {publish: true, run: 'echo own > \"$out/run.html\"; true'}}");
    project.run("");
    project.edit("true'", "false'");
    project.fail("").says("live cache/");
    assert_eq!(project.read(PAGE), "own\n");
}

#[test]
fn a_run_that_publishes_nothing_has_its_page_in_the_cache_and_an_idle_one_has_none() {
    let project = Project::new("stages: {a: {run: 'true'}}");
    let page = project.run("").json()["page"].as_str().unwrap().to_owned();
    assert!(has_ended_as(&project, &page, "Finished.") && !project.has("reports"));
    fs::remove_file(&page).unwrap();
    let idle = project.run("");
    assert!(idle.json()["page"].is_null() && !idle.stderr.contains("live") && !project.has(&page));
}

#[test]
fn a_second_run_leaves_the_first_ones_page_live() {
    let project = Project::new(&format!("{TRAINING}  quick: {{publish: true, run: 'true'}}"));
    let first = project.spawn("table");
    project.await_marks("fit", 1);
    let second = project.run("quick").says("live cache/").json();
    assert!(has_ended_as(&project, second["page"].as_str().unwrap(), "Finished."));
    assert!(project.read(PAGE).contains("data-written="));
    project.release("fit");
    first.finish().exits(0);
    assert!(has_ended_as(&project, PAGE, "Finished."));
}

#[test]
fn the_page_of_many_jobs_stays_small() {
    let labels = format!("{:?}", Vec::from_iter(0..100));
    let many =
        format!("  many: {{inputs: {{fit: fit}}, matrix: {{a: {labels}, b: {labels}}}, run: ls}}");
    let project = Project::new(&format!("{TRAINING}{many}"));
    let run = project.spawn("");
    let page = await_page(&project, &printed(&run), "1 running, 10001 waiting");
    assert!(page.len() < 200_000 && page.contains("And 9501 more."));
}

#[test]
fn a_built_in_training_has_curves_before_it_ends() {
    let yaml = include_str!("releases/pipeline.yaml").replace("steps: 3", "steps: 10000000");
    let project = Project::new(&yaml);
    let run = project.spawn("train");
    await_page(&project, &printed(&run), "signal_wasserstein by step");
}

#[test]
fn a_formula_in_a_published_index_is_text_and_a_command_reads_the_exact_label() {
    let project = Project::new(
        r#"
stages:
  a: {matrix: {flag: ["=1+1", "-O2", "-3"]}, run: 'true'}
  all: {inputs: {a: a}, gather: all, publish: true, run: 'cut -d, -f1 "$a/index.csv" > "$out/index.csv"'}
"#,
    );
    let sorted = |text: String| {
        let mut lines = Vec::from_iter(text.lines());
        lines.sort();
        lines.join(" ")
    };
    assert_eq!(sorted(project.run("").read("all", "index.csv")), "-3 -O2 =1+1 flag");
    assert_eq!(sorted(project.read("reports/p/index.csv")), "'-O2 '=1+1 -3 flag");
    let index = project.root.join("reports/p/index.csv");
    let modified = || fs::metadata(&index).unwrap().modified().unwrap();
    let before = modified();
    assert!(!project.run("").stderr.contains("warning") && modified() == before);
    append(&index, "mine");
    project.run("").says("kept ");
    assert!(project.read("reports/p/index.csv").ends_with("mine"));
}

#[test]
#[ignore = "needs chromium"]
fn an_open_page_follows_the_run_and_keeps_the_readers_place() {
    let project =
        Project::new(&format!("{TRAINING}{FAILING}")).with("follow.py", include_str!("follow.py"));
    let run = project.spawn("-j 2 --keep-going");
    await_page(&project, &printed(&run), "2 failed");
    project.sh(&format!("python3 follow.py {PAGE} \"$TMPDIR/fit.released\"")).exits(0);
}
