//! What a failure stops, and what it shows.

use crate::project::{Project, is_dead, until};
use rustix::process::Signal;
use serde_json::{Value, json};

/// On one core, the first of the `a`s goes first, and fails.
const ONE_FAILS: &str = r#"
stages:
  a: {matrix: {i: [1, 2]}, run: '[ $i = 2 ] || [ -e "$TMPDIR/fixed.released" ] || exit 3'}
  b: {inputs: {a: a}, run: 'echo $i > "$out/x"'}
  all: {inputs: {b: b}, gather: all, publish: true, run: 'cp "$b/index.csv" "$out"'}
  other: {run: 'true'}
"#;

#[test]
fn a_failure_starts_no_new_job() {
    let run = Project::new(ONE_FAILS).fail("-j 1");
    assert_eq!(run.with_status("failed"), ["a[i=1]"]);
    assert_eq!(run.with_status("skipped").len(), 5);
    assert_eq!(run.reason("b[i=1]"), "a[i=1] failed");
    assert!(run.reason("other").contains("--keep-going"));
}

#[test]
fn a_failure_lets_the_running_jobs_finish() {
    let project = Project::new("stages:\n  slow: {run: hold slow}\n  bad: {run: 'false'}");
    let run = project.spawn("-j 2");
    run.await_stderr("failed bad");
    project.release("slow");
    assert_eq!(run.finish().exits(1).ran(), ["slow"]);
}

#[test]
fn keep_going_runs_all_that_does_not_need_the_failed_job() {
    let run = Project::new(ONE_FAILS).fail("-j 1 --keep-going");
    assert_eq!(run.ran(), ["a[i=2]", "b[i=2]", "other"]);
    assert_eq!(run.reason("all"), "a[i=1] failed");
}

#[test]
fn what_feeds_a_partial_gatherer_goes_on_and_the_gap_is_shown_until_it_is_filled() {
    let project = Project::new(&ONE_FAILS.replace("gather: all", "gather: all, partial: true"));
    assert_eq!(project.fail("-j 1").ran(), ["a[i=2]", "all", "b[i=2]"]);
    assert_eq!(project.read("reports/p/index.csv"), "i,path,error\n1,,exit status 3\n2,i=2,\n");
    assert_eq!(project.fail("-j 1").field("all", "status"), "cached");
    project.release("fixed");
    assert_eq!(project.run("all").ran(), ["a[i=1]", "all", "b[i=1]"]);
    assert_eq!(project.read("reports/p/index.csv"), "i,path,error\n1,i=1,\n2,i=2,\n");
}

#[test]
fn a_failed_command_shows_the_end_of_its_log_and_where_the_rest_is() {
    let project = Project::new(
        r#"stages: {a: {run: 'seq 1000; printf "10%%\r100%%\n\033[31mboom\n" >&2; kill -KILL $$'}}"#,
    );
    let run = project
        .fail("")
        .says("failed a: killed by SIGKILL\n")
        .says("| 1000\n       | 100%\n       | boom\n");
    assert!(!run.stderr.contains("| 900\n"));
    let log = run.stderr.lines().find_map(|line| line.trim().strip_prefix("log: ")).unwrap();
    assert!(project.read(log).starts_with("1\n2\n"));
    assert_eq!(project.sh("pipe log p.yaml a").exits(0).stdout, project.read(log));
}

#[test]
fn a_second_ctrl_c_kills_the_jobs_at_once() {
    let project = Project::new("stages: {a: {run: 'trap \"\" TERM; hold a'}}");
    let mut run = project.spawn("");
    let job = project.await_marks("a", 1);
    until(|| {
        run.signal(Signal::INT);
        run.has_ended()
    });
    assert_eq!(run.finish().exits(130).stdout, "", "it did not wait to sum up");
    until(|| is_dead(&job[0]));
}

#[test]
fn ctrl_c_ends_the_wait_for_another_run() {
    let project = Project::new("stages: {a: {run: hold a}}");
    let first = project.spawn("");
    project.await_marks("a", 1);
    let second = project.spawn("");
    second.await_stderr("another run is doing it");
    second.signal(Signal::TERM);
    second.finish().exits(130);
    project.release("a");
    first.finish().exits(0);
}

#[test]
fn a_bad_pipeline_or_call_exits_with_2_and_still_prints_json() {
    let project = Project::new("stages: {train: {run: mark a}}");
    for options in ["trian", "--force trian", "--accept trian"] {
        let run = project
            .spawn(options)
            .finish()
            .exits(2)
            .says("unknown stage `trian`; did you mean `train`?");
        assert!(run.jobs().is_empty());
    }
    project.spawn("-j 0").finish().exits(2);
    project.spawn("--cache p.yaml").finish().exits(2).says("cannot write to the cache");
    project.edit("run:", "rum:");
    assert!(
        project.spawn("").finish().exits(2).json()["error"].as_str().unwrap().contains("p.yaml:1:")
    );
    assert!(project.marks("a").is_empty());
}

#[test]
fn a_job_does_not_fail_by_the_timeout_of_another_with_its_key() {
    let project = Project::new(
        "stages: {a: {timeout: 0.01, run: sleep 1}, b: {run: sleep 1}, c: {timeout: 0.01, run: sleep 1}}",
    );
    let run = project.fail("--keep-going");
    assert_eq!(
        [run.with_status("failed"), run.ran(), run.with_status("cached")],
        [["a"], ["b"], ["c"]]
    );
}

#[test]
fn a_failure_names_its_line_and_its_cause() {
    let cases = [
        (
            "true\nseq 1000000 | head -n 3\ntrue",
            "exit status 141 at line 2, `seq 1000000 | head -n 3`: `seq` was killed by SIGPIPE, as the next program stopped reading",
        ),
        (
            "trap '' PIPE\nseq 1000000 | head -n 3",
            "exit status 1 at line 2, `seq 1000000 | head -n 3`: `seq` could not write, as the next program stopped reading",
        ),
        ("seq 9 > /dev/full", "exit status 1 at line 1, `seq 9 > /dev/full`: a disk was full"),
        (
            "echo a |\n  grep 'b|c' 2>&1 |\n  sort",
            "exit status 1 at line 1, `echo a | grep 'b|c' 2>&1 | sort`: `grep` found no match",
        ),
        (
            "# a remark\nbash -c \\\n  'ulimit -c 0\n  kill -SEGV $$'\ntrue",
            "exit status 139 at line 2, `bash -c 'ulimit -c 0 kill -SEGV $$'`: `bash` was killed by SIGSEGV",
        ),
        (
            "i=0\n((i++))",
            "exit status 1 at line 2, `((i++))`: its value is 0, which bash takes for a failure",
        ),
        ("f() {\n  false\n}\nIFS=:\nf", "exit status 1 at line 5, `f`"),
        ("for i in 1 2; do\n  [ $i = 1 ]\ndone", "exit status 1 at line 2, `[ $i = 1 ]`"),
        ("true\necho $nothing", "exit status 1 at line 2, `echo $nothing`"),
        ("true\nnonesuch", "exit status 127 at line 2, `nonesuch`: a program was not found"),
        // None of these failures is the one that ends the command.
        ("set +e\nfalse\nset -e\nfalse || true\n(false) &\nwait\nexit 1", "exit status 1"),
        ("true\n{ true\n} > /nowhere/x", "exit status 1"),
    ];
    let stages = cases.iter().enumerate().map(|(at, it)| (format!("a{at}"), json!({"run": it.0})));
    let project = Project::new(&json!({"stages": Value::from_iter(stages)}).to_string());
    let run = project.fail("--keep-going");
    for (at, (text, expected)) in cases.into_iter().enumerate() {
        assert_eq!(run.reason(&format!("a{at}")), expected, "{text}");
    }
}

#[test]
fn finding_the_line_changes_nothing_that_a_command_sees() {
    let project = Project::new(
        r#"
stages:
  a: {run: 'set +e; false | true; echo $? ${PIPESTATUS[*]} $# $LINENO > "$out/x"'}
  own: {run: 'trap "mark trapped" ERR; x=$(false; echo)'}
"#,
    );
    assert_eq!(project.run("").read("a", "x"), "1 1 0 0 1\n");
    assert!(project.marks("trapped").is_empty());
}

#[test]
#[ignore = "needs unshare, to mount a small disk"]
fn a_disk_that_is_too_full_for_the_log_is_named_with_the_line() {
    let project = Project::new(r#"stages: {a: {run: "true\nseq 1000000 > \"$out/x\""}}"#);
    let script =
        "mkdir disk; mount -t tmpfs -o size=1m tmpfs disk; pipe run p.yaml --cache disk/cache";
    project
        .sh(&format!("unshare --map-root-user --mount bash -euc '{script}'"))
        .exits(1)
        .says("failed a: exit status 1 at line 2, `seq 1000000 > \"$out/x\"`: the disk is full");
}

#[test]
fn a_path_in_an_earlier_jobs_out_or_input_is_said_to_have_moved() {
    let project = Project::new(
        r#"
stages:
  a: {run: 'touch "$out/model"; echo "$out/model" > "$out/list"'}
  list: {inputs: {a: a}, run: 'ls "$a/model" > "$out/list"'}
  c: {inputs: {list: list}, run: 'cat "$(cat "$list/list")"'}
  b: {inputs: {a: a}, run: 'cat "$(cat "$a/list")"'}
  own: {inputs: {a: a}, run: 'cat "$out/model" "$PWD/model" "$a/nothing"'}
"#,
    );
    // First in the run that made the list, and then in a later one.
    for _ in 0..2 {
        let run =
            project.fail("--keep-going").says("hint: `$out` and the folders of inputs last only");
        for job in ["b", "c"] {
            assert!(run.reason(job).ends_with("`$out` or input, which has moved"), "{run:?}");
        }
        assert!(!run.reason("own").contains("moved"), "{run:?}");
    }
}

#[test]
fn a_program_that_is_not_found_gets_a_word_on_path() {
    Project::new("stages: {a: {run: nonesuch}}")
        .fail("")
        .says("hint: install it in a folder on PATH");
}

#[test]
#[ignore = "needs python3"]
fn a_program_with_a_redirection_can_start_a_session() {
    let project = Project::new(r#"stages: {a: {files: [s.py], run: python3 s.py > "$out/x"}}"#)
        .with("s.py", "import os; os.setsid(); print(1)");
    assert_eq!(project.run("").read("a", "x"), "1\n");
}
