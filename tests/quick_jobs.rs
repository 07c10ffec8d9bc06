//! The short cuts that make a trivial job quick change nothing that a job can notice.

use crate::project::{NOTHING, Project};

/// Bash runs `through`, as its redirection has no space.
#[cfg(target_os = "linux")]
#[test]
fn a_program_that_starts_without_bash_gets_what_bash_gives_it() {
    let project = Project::new(
        r#"
params: {word: "two  words *"}
stages:
  direct: {run: 'cat /proc/self/environ /proc/self/cmdline /proc/self/status > "$out/x"', with: {word: $word}}
  through: {run: 'cat /proc/self/environ /proc/self/cmdline /proc/self/status >"$out/x"', with: {word: $word}}
  words: {run: 'date +"$word"''$word''${cores} > "$out/x"', with: {word: $word}}
"#,
    );
    let run = project.run("");
    assert_eq!(run.read("words", "x").trim(), "two  words *$word1");
    let facts = |stage: &str| {
        let kept = ["Umask", "SigBlk", "SigIgn", "Seccomp:", "NoNewPrivs"];
        let text = run.read(stage, "x");
        let (given, status) = text.rsplit_once('\0').unwrap();
        let given = given.split('\0').map(|it| it.split("/cache/v1/work/").next().unwrap());
        let status = status.lines().filter(|line| kept.iter().any(|it| line.starts_with(it)));
        std::collections::BTreeSet::from_iter(given.chain(status).map(String::from))
    };
    assert_eq!(facts("direct"), facts("through"));
    assert!(facts("direct").contains("word=two  words *"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_program_that_starts_without_bash_is_watched_and_so_is_the_search_for_it() {
    let mut project = Project::new(r#"stages: {a: {env: [data], run: 'cat "$data" > "$out/x"'}}"#);
    project.sh("mkdir ../bin; echo one > ../data").exits(0);
    project.set_env("data", project.outside.clone().join("data").to_str().unwrap());
    project.prefer(&["bin"]);
    assert_eq!(project.run("").read("a", "x").trim(), "one");
    assert_eq!(project.run("").ran(), NOTHING);

    project.sh("echo two > ../data").exits(0);
    assert_eq!(project.run("").read("a", "x").trim(), "two");

    project.sh("echo 'echo mine' > ../bin/cat; chmod +x ../bin/cat").exits(0);
    let run = project.run("");
    assert!(run.reason("a").starts_with("program cat changed"), "{run:?}");
    assert_eq!(run.read("a", "x").trim(), "mine");
}

#[test]
fn a_program_that_fails_without_bash_is_reported_with_its_line_and_log() {
    let project = Project::new(r#"stages: {a: {run: 'cat absent > "$out/x"'}}"#);
    project.fail("").says("exit status 1 at line 1, `cat absent").says("cat: absent: No such file");
}

#[test]
fn each_job_starts_in_an_empty_folder_whatever_the_last_has_left_in_its_own() {
    let project = Project::new(
        r#"
stages:
  a:
    matrix: {n: !range 6}
    run: |
      ls -A > "$out/found"; touch writable
      mkdir -p deep/er; echo $n > .hidden; ln -s "$TMPDIR" link
      if [ $n = 2 ]; then chmod 500 deep .; fi
"#,
    );
    project.sh(r#"touch "$TMPDIR/spared""#).exits(0);
    let run = project.run("-j 1");
    (0..6).for_each(|n| assert_eq!(run.read(&format!("a[n={n}]"), "found"), ""));
    project.sh(r#"test -e "$TMPDIR/spared""#).exits(0);
}

#[test]
fn a_process_that_has_escaped_from_its_job_cannot_write_into_the_folders_of_the_next() {
    let project = Project::new(
        r#"
stages:
  a:
    run: |
      set -m
      (until [ -e "$TMPDIR/next" ]; do sleep 0.01; done; touch intruder || true; touch "$TMPDIR/tried") &
      set +m
  b:
    inputs: {a: a}
    run: |
      touch "$TMPDIR/next"
      until [ -e "$TMPDIR/tried" ]; do sleep 0.01; done
      find . "$a" "$checkpoint" -mindepth 1 > "$out/found"
"#,
    );
    assert_eq!(project.run("-j 1").read("b", "found"), "");
}
