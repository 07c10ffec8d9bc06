//! What lands in `reports/`.

use crate::project::{Project, tree};

const PAGES: &str = r#"
params: {names: [x, y], text: one}
profiles: {quick: {text: quick}}
stages:
  page:
    publish: true
    with: {list: $names}
    run: |
      [ $text != bad ]
      mkdir "$out/figures"
      echo $text > "$out/report.html"
      for name in $(echo $list | tr -c a-z ' '); do echo $text > "$out/figures/$name"; done
"#;

fn published(project: &Project) -> Vec<String> {
    let files =
        tree(&project.root.join("reports")).into_keys().map(|path| path.display().to_string());
    files.filter(|path| !path.contains("/.")).collect()
}

#[test]
fn a_run_ends_with_the_reports_path_wherever_it_is_started() {
    let project = Project::new("").with("pipelines/paper.yaml", PAGES);
    assert_eq!(
        project.sh("pipe run pipelines/paper.yaml").exits(0).stdout,
        "reports/paper/report.html\n"
    );
    let elsewhere =
        project.sh("cd pipelines; pipe run paper.yaml").exits(0).says("0 ran, 1 cached");
    assert_eq!(elsewhere.stdout, format!("{}/reports/paper/report.html\n", project.root.display()));
    assert_eq!(
        project.sh("pipe run pipelines/paper.yaml --reports out").exits(0).stdout,
        "out/paper/report.html\n"
    );
}

#[test]
fn several_stages_and_jobs_get_folders_of_their_own() {
    let project = Project::new(
        r#"
stages:
  a: {matrix: {seed: [1], data: [p, P]}, publish: true, run: 'touch "$out/x"'}
  b: {publish: true, run: 'touch "$out/x"'}
  c: {run: 'touch "$out/x"'}
"#,
    );
    project.run("");
    assert_eq!(
        published(&project),
        ["p/a/data=P,seed=1~/x", "p/a/data=p,seed=1/x", "p/b/x", "p/run.html"]
    );
    project.run("b");
    assert_eq!(published(&project).len(), 4);
}

#[test]
fn a_quick_look_never_replaces_the_real_report() {
    let project = Project::new(PAGES);
    project.run("");
    project.run("--profile quick");
    assert_eq!(project.read("reports/p/report.html"), "one\n");
    assert_eq!(project.read("reports/p@quick/report.html"), "quick\n");
}

#[test]
fn only_files_that_are_still_as_pipe_wrote_them_are_replaced_or_pruned() {
    let project = Project::new(PAGES);
    project.run("");
    project.write("reports/p/figures/y", "annotated");
    project.write("reports/p/figures/z", "mine");
    project.write("reports/p/notes", "mine");
    project.edit("[x, y], text: one", "[z], text: two");
    project.run("").says("figures/z, which is not as pipe wrote it; the current one is ");
    assert_eq!(
        published(&project),
        ["p/figures/y", "p/figures/z", "p/notes", "p/report.html", "p/run.html"]
    );
    assert_eq!(
        ["report.html", "figures/y", "figures/z"]
            .map(|file| project.read(&format!("reports/p/{file}"))),
        ["two\n", "annotated", "mine"]
    );
}

#[test]
fn a_users_file_that_equals_a_published_one_is_never_taken_for_pipes_own() {
    let project = Project::new(PAGES).with("reports/p/figures/x", "one\n");
    assert!(!project.run("").stderr.contains("warning"));
    project.edit("[x, y]", "[y]");
    project.run("");
    assert_eq!(project.read("reports/p/figures/x"), "one\n");

    // Nor is it replaced when the stage writes something else.
    project.edit("[y], text: one", "[x], text: two");
    project.run("").says("figures/x, which is not as pipe wrote it");
    assert_eq!(project.read("reports/p/figures/x"), "one\n");
}

#[test]
fn only_the_folders_that_pipe_made_go_with_their_last_file() {
    let yaml = r#"stages: {a: {publish: true, run: 'cd "$out"; mkdir -p mine/own own; touch z mine/own/x own/x'}}"#;
    let project = Project::new(yaml);
    project.sh("mkdir -p reports/p/mine; pipe run p.yaml").exits(0);
    project.edit("mine/own/x own/x", "mine/own/y own/y");
    project.run("");
    project.edit(" mine/own/y own/y", "");
    project.run("");
    assert_eq!(project.sh("cd reports/p; find . -type d | sort").stdout, ".\n./mine\n");
}

/// Publishes one file, of this name.
fn writing(name: &str) -> String {
    format!(r#"stages: {{a: {{publish: true, run: 'touch "$out/{name}"'}}}}"#)
}

#[test]
fn two_pipelines_with_one_stem_never_share_a_folder() {
    let cases = [
        (["exp.yaml", "pipelines/exp.yaml"], ["exp", "exp~pipelines"]),
        (["a/p.yaml", "b/p.yaml"], ["p", "p~b"]),
        (["a/p.yaml", "a/p.yml"], ["p", "p~a"]),
    ];
    for ([first, second], [one, two]) in cases {
        let project = Project::new("").with(first, &writing("1")).with(second, &writing("2"));
        let run = |file| project.sh(&format!("pipe run {file} --reports reports")).exits(0);
        run(first);
        run(second).says(&format!("reports/{one} is another pipeline's"));
        for (file, folder) in [(first, one), (second, two)] {
            let again = run(file);
            assert_eq!(again.stdout, format!("reports/{folder}\n"));
            assert!(!again.stderr.contains("warning"));
        }
        let expected = [(one, "1"), (one, "run.html"), (two, "2"), (two, "run.html")];
        assert_eq!(published(&project), expected.map(|(folder, file)| format!("{folder}/{file}")));

        project.sh(&format!("rm -r reports/{one}")).exits(0);
        assert_eq!(run(second).stdout, format!("reports/{two}\n"));
    }
}

#[test]
fn a_pipeline_keeps_its_folder_when_the_project_or_the_reports_move() {
    let project = Project::new("").with("a/p.yaml", &writing("x"));
    let script = "pipe run a/p.yaml; mv a b; pipe run b/p.yaml; mv b/reports out; pipe run b/p.yaml --reports out";
    assert_eq!(project.sh(script).exits(0).stdout, "a/reports/p\nb/reports/p\nout/p\n");
}

#[test]
fn a_deleted_report_comes_back_and_a_deleted_cache_does_not_disown_it() {
    let project = Project::new(PAGES);
    project.run("");
    project.sh("rm -r reports/p/figures; pipe run p.yaml; rm -r cache").exits(0).says("0 ran");
    assert_eq!(project.read("reports/p/figures/x"), "one\n");
    project.edit("text: one", "text: two");
    project.run("");
    assert_eq!(project.read("reports/p/figures/x"), "two\n");
}

#[test]
fn a_failed_run_keeps_the_earlier_report_and_says_that_it_is_earlier() {
    let project = Project::new(PAGES);
    project.run("");
    project.edit("text: one", "text: bad");
    assert!(
        project.fail("").says("still holds files of an earlier run").json()["report"].is_null()
    );
    assert_eq!(project.read("reports/p/report.html"), "one\n");
    assert!(project.read("reports/p/run.html").contains("of an earlier run"));
}

#[test]
fn a_folder_that_cannot_be_published_to_fails_the_run_and_keeps_its_results() {
    let project = Project::new(PAGES).with("reports", "a file");
    assert_eq!(project.fail("").says("cannot publish to").ran(), ["page"]);
    assert!(project.run("--reports other").ran().is_empty());
}
