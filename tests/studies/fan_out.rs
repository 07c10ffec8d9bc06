//! `!glob` and `!each`: jobs that follow from files.

use crate::project::{NOTHING, Project};
use std::fs;

const GLOB: &str = r#"stages:
  clean:
    matrix: {table: !glob data/*.csv}
    run: tr a-z A-Z < "$table" > "$out/clean"
  all: {inputs: {tables: clean}, gather: all, run: cat "$tables"/*/clean > "$out/all"}"#;

const EACH: &str = r#"params: {words: a b}
stages:
  split:
    run: for word in $words; do echo "$word" > "$out/${word%=*}"; done
  each:
    inputs: {parts: split}
    matrix: {part: !each parts}
    run: cp "$parts/$part" "$out/word"
  all: {inputs: {words: each}, gather: all, run: cat "$words"/*/word > "$out/all"}"#;

#[test]
fn a_new_or_edited_file_runs_one_job_and_a_removed_one_none() {
    let project = Project::new(GLOB).with("data/a.csv", "a\n").with("data/it's $b.csv", "b\n");
    assert_eq!(project.run("").read("all", "all"), "A\nB\n");
    project.write("data/c.csv", "c\n");
    assert_eq!(project.run("").ran(), ["all", "clean[table=data/c.csv]"]);
    project.write("data/a.csv", "z\n");
    assert_eq!(project.run("").ran(), ["all", "clean[table=data/a.csv]"]);
    fs::remove_file(project.root.join("data/a.csv")).unwrap();
    let run = project.run("");
    assert_eq!((run.ran(), run.read("all", "all")), (vec!["all".into()], "C\nB\n".into()));
}

#[test]
fn a_glob_that_matches_nothing_is_refused() {
    let run = Project::new(GLOB).with("data/a.tsv", "").spawn("").finish();
    run.exits(2).says("cannot use `data/*.csv`").says("p.yaml:3:");
}

#[test]
fn a_fan_out_reruns_only_for_entries_that_are_new_or_changed() {
    let project = Project::new(EACH);
    assert_eq!(project.run("").read("all", "all"), "a\nb\n");
    assert_eq!(project.run("").ran(), NOTHING);
    let run = project.run("--set 'words=a b=2 c'");
    assert_eq!(run.ran(), ["all", "each[part=b]", "each[part=c]", "split"]);
    assert_eq!(run.read("all", "all"), "a\nb=2\nc\n");
}

#[test]
fn plan_says_which_jobs_it_cannot_know_and_checks_that_none_would_run() {
    let project = Project::new(EACH);
    let plan = project.sh("pipe plan p.yaml --check").exits(1);
    assert!(plan.stdout.contains("its jobs depend on what `split` writes"), "{plan:?}");
    project.run("");
    assert_eq!(project.plan("--check").with_status("cached").len(), 4);
}

#[test]
fn an_empty_fan_out_is_an_error_and_nothing_gathers_from_it() {
    let run = Project::new(EACH).fail("--set words=").says("split left nothing to run over");
    assert_eq!(run.ran(), ["split"]);
}

#[test]
fn a_slip_in_a_stage_that_comes_after_a_fan_out_is_found_before_any_job_runs() {
    let project = Project::new(&EACH.replace("gather: all", "gather: [prat]"));
    project.spawn("").finish().exits(2).says("did you mean `part`?");
    assert!(!project.has("cache/v1/keys"));
}

#[test]
fn the_limit_on_jobs_holds_for_a_graph_that_grows() {
    let project = Project::new(&EACH.replace("!each parts", "!each parts, i: !range 2000"));
    let words = Vec::from_iter((0..1001).map(|it| it.to_string())).join(" ");
    let run =
        project.fail(&format!("--set 'words={words}'")).says("past the limit of 2000000 jobs");
    assert_eq!(run.ran(), ["split"]);
}

#[test]
fn where_picks_an_entry_that_is_not_known_yet() {
    let project = Project::new(EACH);
    assert_eq!(project.run("--where part=b").read("all", "all"), "b\n");
    project.spawn("--where part=z").finish().exits(2).says("`z`");
}

#[test]
fn a_glob_never_takes_the_cache_and_a_last_double_star_takes_files_too() {
    let yaml = "stages: {a: {matrix: {path: !glob '*/'}, run: 'true', publish: true}}";
    let project = Project::new(yaml).with("data/deep/x", "");
    project.run("");
    assert_eq!(project.run("").jobs().len(), 1);
    project.edit("*/", "data/**");
    assert!(project.run("").jobs().contains_key("a[path=data/deep/x]"));
}
