//! A job that resumes does not read again what went into its checkpoint.

use super::job;
use crate::project::Project;

/// Reads `$data/x` only on its first try, and is killed after it has saved that.
fn killed() -> Project {
    let project = job(r#"
[ -n "$(ls -A "$checkpoint")" ] || { text=$(cat "$data/x"); echo "$text" > "$checkpoint/saved"; hold a; }
echo $(cat "$checkpoint/saved") $(ls -A "$checkpoint")"#);
    let run = project.does("echo one > ../data/x").spawn("");
    project.await_marks("a", 1);
    run.kill();
    project.release("a");
    project
}

#[test]
fn a_resumed_job_depends_on_what_its_earlier_tries_read() {
    let project = killed();
    project.reruns("one saved");
    assert_eq!(project.marks("a").len(), 1, "it resumed");
    project.does("echo two > ../data/x").reruns("two saved");
}

#[test]
fn a_checkpoint_is_set_aside_once_what_went_into_it_has_changed() {
    let project = killed();
    let run =
        project.does("echo two > ../data/x").run("").says("a job of `a` starts afresh, as file /");
    let run = run.says("/data/x changed; its checkpoint");
    assert_eq!(run.read("a", "x"), "two saved\n");
    assert_eq!(project.sh("cat cache/v1/checkpoints/*.superseded/saved").stdout, "one\n");
}

#[test]
fn accept_resumes_it_anyway() {
    let project = killed();
    assert_eq!(
        project.does("echo two > ../data/x").run("--accept a").read("a", "x"),
        "one saved\n"
    );
    project.is_cached("one saved");
}

#[test]
fn what_a_job_used_after_it_last_saved_is_not_in_its_checkpoint() {
    // The loop waits until the file system's clock has moved on.
    let project = job(r#"
[ -e "$checkpoint/saved" ] || { mark trained; echo weights > "$checkpoint/saved"; }
until touch now; [ now -nt "$checkpoint/saved" ]; do true; done
cat "$checkpoint/saved" "$data/test" | xargs"#);
    project.fail("");
    project.does("echo set > ../data/test").reruns("weights set");
    assert_eq!(project.marks("trained").len(), 1);
}

#[test]
fn what_goes_into_a_checkpoint_through_a_file_that_is_already_open_counts() {
    let project = job(r#"
[ -e "$checkpoint/saved" ] || { cat "$data/x" > "$checkpoint/saved"; exit 1; }
cat "$checkpoint/saved""#);
    project.does("echo one > ../data/x").fail("");
    project.does("echo two > ../data/x").fail("").says("starts afresh");
    project.reruns("two");
}
