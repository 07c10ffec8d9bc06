//! What a `run:` stage is given.

use crate::project::{NOTHING, Project, tree};
use rustix::process::Signal;

#[test]
fn a_command_runs_strictly_in_a_folder_that_holds_only_its_files() {
    let yaml = r#"stages: {a: {files: [src, src/deep/b, top.sh], run: 'find . -type f | sort > "$out/x"; ./top.sh; echo junk > src/a'}}"#;
    let project = Project::new(yaml)
        .with("src/a", "mine")
        .with("src/deep/b", "")
        .with("top.sh", "true")
        .with("other", "");
    project.sh("chmod +x top.sh").exits(0);
    assert_eq!(project.run("").read("a", "x"), "./src/a\n./src/deep/b\n./top.sh\n");
    assert_eq!(project.read("src/a"), "mine");
    for lax in ["false; true", "false | true", "echo $nothing"] {
        Project::new(&format!("stages: {{a: {{run: '{lax}'}}}}")).fail("");
    }
}

#[test]
fn labels_and_values_stay_text_in_commands_paths_html_and_csv() {
    let project = Project::new(
        r#"
stages:
  a:
    matrix: {name: ['../a b', '"q", <b>', '`mark injected`;*']}
    with: {options: {z: [1, "it's"], a: true}}
    publish: true
    run: printf '%s %s' "$name" "$options" > "$out/x"
  all: {inputs: {a: a}, gather: all, run: 'cp "$a/index.csv" "$out"; cd "$a"; find . -name x | wc -l > "$out/n"'}
"#,
    );
    let run = project.run("");
    assert_eq!(run.read("a[name=../a b]", "x"), r#"../a b {"z":[1,"it's"],"a":true}"#);
    assert_eq!(project.marks("injected"), NOTHING);
    assert_eq!(run.read("all", "n").trim(), "3");
    assert!(
        run.read("all", "index.csv").contains("\n\"\"\"q\"\", <b>\",name=%22q%22%2C%20%3Cb%3E\n")
    );
    assert!(project.has("reports/p/name=%2E.%2Fa%20b/x"));
    let page = project.read("reports/p/run.html");
    assert!(page.contains("&lt;b&gt;") && !page.contains("<b>"));
}

#[test]
fn only_declared_variables_pass_and_they_are_never_stored_or_printed() {
    let mut project = Project::new(
        r#"stages: {a: {env: [TOKEN], tools: ['echo $TOKEN'], publish: true, run: 'echo "${#TOKEN} ${OTHER-unset}" > "$out/x"'}}"#,
    );
    project.set_env("OTHER", "leaks");
    project.set_env("TOKEN", "secret-1");
    assert_eq!(project.run("").read("a", "x"), "8 unset\n");
    project.set_env("TOKEN", "secret-22");
    let run = project.run("");
    assert!(run.reason("a").starts_with("env TOKEN changed; "));
    assert!(!format!("{run:?}").contains("secret"));
    assert!(
        tree(&project.root)
            .values()
            .all(|bytes| !String::from_utf8_lossy(bytes).contains("secret"))
    );
}

#[test]
fn a_guess_at_a_variable_cannot_be_checked_against_a_printed_hash() {
    let hashes = || {
        let mut project =
            Project::new("stages: {a: {env: [PIN], tools: ['echo $PIN'], run: 'true'}}");
        project.set_env("PIN", "1234");
        let key = project.run("").field("a", "key");
        assert_eq!(project.plan("").with_status("cached"), ["a"]);
        assert_eq!(project.run("").ran(), NOTHING);
        project.set_env("PIN", "4321");
        (key, project.plan("").reason("a"))
    };
    let (mine, guessed) = (hashes(), hashes());
    assert!(mine.0 != guessed.0 && mine.1 != guessed.1, "{mine:?}");
}

#[test]
fn a_failed_tool_repeats_no_variable_and_an_unset_one_is_named() {
    let mut project =
        Project::new("stages: {a: {env: [PIPE_TEST_TOKEN], run: 'echo $PIPE_TEST_TOKEN'}}");
    project.fail("").says("`PIPE_TEST_TOKEN` is under `env:`, but is not set");
    project.set_env("PIPE_TEST_TOKEN", "secret");
    project.edit("run:", "tools: ['cat $PIPE_TEST_TOKEN'], run:");
    let run = project.spawn("").finish().exits(2).says("the tool `cat $PIPE_TEST_TOKEN` failed");
    assert!(!format!("{run:?}").contains("secret"));
}

#[test]
fn a_tools_output_enters_the_key_and_a_broken_one_stops_the_run() {
    let project = Project::new(
        "stages: {a: {matrix: {i: [1, 2]}, tools: ['mark probed; cat version'], run: mark a}}",
    )
    .with("version", "1.0\n");
    project.run("");
    assert_eq!(project.marks("probed").len(), 1);
    project.write("version", "1.1\n");
    assert_eq!(
        project.plan("").reason("a[i=1]"),
        "tool `mark probed; cat version` changed: 1.0 → 1.1"
    );
    project
        .sh("rm version; pipe run p.yaml")
        .exits(2)
        .says("the tool `mark probed; cat version` failed");
    assert_eq!(project.marks("a").len(), 2);
}

#[test]
fn a_checkpoint_survives_ctrl_c_while_the_key_is_the_same() {
    let project = Project::new(
        r#"
params: {n: 1}
stages: {a: {run: 'echo $n >> "$checkpoint/x"; hold a; cp "$checkpoint/x" "$out"'}}
"#,
    );
    for (tries, options) in [(1, ""), (2, "--set n=3")] {
        let run = project.spawn(options);
        project.await_marks("a", tries);
        run.signal(Signal::INT);
        run.finish().exits(130);
    }
    project.release("a");
    assert_eq!(project.run("--set n=2").read("a", "x"), "2\n");
    assert_eq!(project.run("--set n=3 --force a").read("a", "x"), "3\n");
    assert_eq!(project.run("").read("a", "x"), "1\n1\n");
    assert!(tree(&project.root.join("cache/v1/checkpoints")).is_empty());
}

#[test]
fn a_job_is_retried_with_its_checkpoint_as_often_as_it_says() {
    let project = Project::new(
        r#"stages: {a: {retries: 1, run: 'mark a; echo >> "$checkpoint/x"; [ $(wc -l < "$checkpoint/x") = 4 ]'}}"#,
    );
    project.fail("").says("retry a: exit status 1").says("`--force a` starts afresh");
    assert_eq!(project.marks("a").len(), 2);
    assert_eq!(project.run("").ran(), ["a"]);
    assert_eq!(project.marks("a").len(), 4);
}

#[test]
fn a_job_that_outlasts_its_timeout_fails() {
    let project =
        Project::new("stages: {a: {timeout: 100ms, run: 'trap \"exit 0\" TERM; hold a'}}");
    assert_eq!(project.fail("").reason("a"), "timed out after 100ms");
}

#[test]
fn a_union_puts_the_jobs_of_two_stages_under_one_input() {
    let project = Project::new(
        r#"
stages:
  theirs: {matrix: {model: [a, c]}, run: 'echo theirs > "$out/x"'}
  mine: {matrix: {model: [b]}, run: 'echo mine > "$out/x"'}
  table: {inputs: {all: [theirs, mine]}, gather: all, run: 'cat "$all"/*/x > "$out/x"'}
"#,
    );
    assert_eq!(project.run("").read("table", "x"), "theirs\nmine\ntheirs\n");
}

#[test]
fn an_axis_named_like_a_column_of_the_index_does_not_hide_it() {
    let project = Project::new(
        r#"
stages:
  a: {matrix: {path: [u], error: [v]}, run: 'true'}
  all: {inputs: {a: a}, gather: all, partial: true, run: 'head -n 1 "$a/index.csv" > "$out/x"'}
"#,
    );
    assert_eq!(project.run("").read("all", "x"), "axis.error,axis.path,path,error\n");
}

#[test]
fn a_job_that_prompts_on_the_terminal_fails_and_one_that_is_paused_goes_on() {
    // A terminal sends TTIN to a background group that reads it.
    let project = Project::new("stages: {a: {run: 'kill -TTIN 0'}}");
    assert!(project.fail("").reason("a").starts_with("it asked for input on the terminal"));
    project.edit("kill -TTIN 0", "while sleep 0.05 && kill -CONT $$; do :; done & kill -STOP $$");
    assert_eq!(project.run("").ran(), ["a"]);
}
