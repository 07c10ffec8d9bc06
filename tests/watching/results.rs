//! One key with several results: `--accept`, `--force`, `diff`, `gc` and `verify`.

use super::job;
use crate::project::{NOTHING, Project};

/// A job with the results `one` and then `two`.
fn two_results() -> Project {
    let project = job(r#"cat "$data/x""#);
    project.does("echo one > ../data/x").reruns("one");
    project.does("echo two > ../data/x").reruns("two");
    project
}

#[test]
fn accept_keeps_the_last_result_after_a_change_to_what_was_seen() {
    let project = two_results();
    project.does("echo one > ../data/x").is_cached("one");
    let accepted = project.does("echo six > ../data/x").run("--accept a");
    assert_eq!((accepted.ran().len(), &*accepted.read("a", "x")), (0, "one\n"));
    assert!(accepted.reason("a").starts_with("accepted, though file /"));
    project.is_cached("one");
    project.does("echo two > ../data/x").is_cached("two");
    project.does("echo ten > ../data/x").reruns("ten");
}

#[test]
fn a_result_accepted_for_new_code_still_depends_on_what_was_seen() {
    let project = two_results();
    project.edit("cat ", "cat -u ");
    assert_eq!(project.run("--accept a").ran(), NOTHING);
    project.is_cached("two");
    project.does("echo six > ../data/x").reruns("six");
}

#[test]
fn force_replaces_all_of_a_keys_results() {
    let project = two_results();
    assert_eq!(project.run("--force a").ran(), ["a"]);
    project.does("echo one > ../data/x").reruns("one");
}

#[test]
fn diff_names_what_the_jobs_used() {
    let project = two_results();
    let diff = project.sh("pipe diff p.yaml | tr -s ' '").stdout;
    assert!(diff.starts_with("job used\na file /") && diff.contains("/data/x changed\n"), "{diff}");
    assert_eq!(project.sh("pipe diff p.yaml --json").json()["used"][0]["jobs"][0], "a");
}

#[test]
fn gc_takes_the_result_that_was_used_longest_ago_and_then_its_records() {
    let project = two_results();
    project.does("echo one > ../data/x; pipe cache gc").is_cached("one");
    assert_eq!(project.sh("pipe cache info --json").json()["stages"]["a"]["results"], 2);
    project.does("pipe cache gc --max-size 4").is_cached("one");
    project.does("echo two > ../data/x").reruns("two");
    project.does("pipe cache gc --max-size 0");
    assert_eq!(project.sh("cd cache/v1; find seen -type f; ls older").stdout, "");
}

#[test]
fn a_damaged_record_or_older_result_is_noticed() {
    let project = two_results();
    project.does("sed -i s/content/cached_content/ cache/v1/seen/*/*");
    assert_eq!(project.reruns("two"), "the record of what it used is damaged");
    let verified = project.sh("pipe cache verify").exits(1).stdout;
    assert!(
        verified.contains("what it used is damaged\n2 results checked, 1 damaged"),
        "{verified}"
    );

    project.does("echo one > ../data/x").reruns("one");
    project.does("sed -i s/two/ten/ cache/v1/results/*/*/x; echo two > ../data/x");
    assert_eq!(project.reruns("two"), "its result is damaged: `x` was changed");
}

#[test]
fn jobs_that_use_the_same_files_share_one_record() {
    let project = job(r#"cat "$data/tool.py" "$data/$i""#);
    project.edit("with:", "matrix: {i: [x, y, z]}, with:");
    project.does("cd ../data; touch tool.py x y z").run("");
    assert_eq!(project.sh("grep -l tool.py cache/v1/seen/*/* | wc -l").stdout.trim(), "1");
    assert_eq!(project.does("echo new > ../data/y").run("").ran(), ["a[i=y]"]);
}
