//! Jobs that are not watched.

use super::stage;

#[test]
fn an_unwatched_job_depends_on_the_variables_that_find_programs() {
    let mut project = stage("watch: false, publish: true,", r#"cat "$data/x""#);
    project.does("echo one > ../data/x").reruns("one");
    project.does("echo two > ../data/x").is_cached("one");
    let page = project.read("reports/p/run.html");
    assert!(page.contains("1 result not watched, as its stage has `watch: false`"), "{page}");
    assert!(page.contains("cached, not watched"), "{page}");

    project.prefer(&["bin"]);
    assert!(project.reruns("two").starts_with("variable PATH changed: "));
    project.prefer(&[]);
    project.is_cached("one");
}

#[test]
fn an_unwatched_job_depends_on_the_active_pythons_packages() {
    let mut project = stage("watch: false,", "true");
    project.script("../bin/python3", &format!("printf {:?}", project.outside.join("data")));
    project.prefer(&["bin"]);
    project.does("mkdir ../data/Some_Tool-1.0.dist-info").reruns("");
    let reason = project
        .does("cd ../data; mv Some_Tool-{1,2}.0.dist-info; mkdir six-1.17.dist-info")
        .reruns("");
    assert_eq!(reason, "package six 1.17 was installed; package some-tool changed: 1.0 → 2.0");
}

#[test]
fn only_a_watched_job_is_kept_from_gaining_privileges() {
    let flag = "grep NoNewPrivs /proc/self/status";
    let own = stage("", "").sh(flag).stdout;
    stage("watch: false,", flag).reruns(own.trim());
    let project = stage("publish: true,", flag);
    project.reruns("NoNewPrivs:\t1");
    assert!(!project.read("reports/p/run.html").contains("not watched"));
}
