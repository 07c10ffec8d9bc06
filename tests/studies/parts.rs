//! A job of `!each` is shown its own entry of the input, and no other.

use crate::project::{NOTHING, Project, tree};
use std::fs;

const PROTECTIONS: [&str; 3] = ["mounts", "landlock", "copies"];

/// More than is ever copied without need, but all a hole.
const MAKE_BIG: &str = "dd if=/dev/null bs=1048576 seek=257 status=none";

fn fan_out(split: &str, each: &str) -> Project {
    Project::new(&format!(
        r#"
stages:
  split:
    run: |
      cd "$out"; {split}
  each:
    inputs: {{parts: split}}
    matrix: {{part: !each parts}}
    run: |
      {each}
"#
    ))
}

/// Notes what it is shown, and then tries to destroy it.
const LOOK_AND_DESTROY: &str = r#"(cd "$parts"; find . -type f | sort) > "$out/seen"; ls -A "$parts/$part/.." > "$out/beside" || true; find "$parts" -type f | while read -r it; do echo more >> "$it" || true; done; touch "$parts/new"; rm -rf "$parts"/* || true"#;

#[test]
fn a_job_sees_only_its_file_or_folder_and_cannot_alter_it() {
    let split =
        "echo 1 > a; echo 2 > a.b; mkdir -p 'b c/deep'; echo 3 > 'b c/deep/x'; touch .hidden";
    let project = fan_out(split, LOOK_AND_DESTROY);
    let run = project.run("");
    assert_eq!(run.read("each[part=a]", "seen"), "./a\n");
    assert_eq!(run.read("each[part=a.b]", "seen"), "./a.b\n");
    assert_eq!(run.read("each[part=b c]", "seen"), "./b c/deep/x\n");
    assert_eq!(run.read("each[part=b c]", "beside"), "b c\n");
    assert_eq!([run.read("split", "a"), run.read("split", "b c/deep/x")], ["1\n", "3\n"]);
}

#[test]
fn so_does_a_job_with_a_large_entry_under_each_protection() {
    let split =
        format!("{MAKE_BIG} of=file; mkdir folder; {MAKE_BIG} of=folder/big; echo 1 > folder/x");
    let mut project = fan_out(&split, LOOK_AND_DESTROY);
    for protection in PROTECTIONS {
        project.set_env("PIPE_PROTECTION", protection);
        let run = project.run("--force each");
        assert_eq!(run.read("each[part=file]", "seen"), "./file\n", "{protection}");
        assert_eq!(run.read("each[part=folder]", "seen"), "./folder/big\n./folder/x\n");
        assert_eq!(run.read("each[part=folder]", "beside"), "folder\n", "{protection}");
        assert_eq!(fs::metadata(run.path("split", "file")).unwrap().len(), 257 << 20);
        assert_eq!(run.read("split", "folder/x"), "1\n", "{protection}");
        assert!(!run.path("split", "new").exists());
        assert!(tree(&project.root.join("cache/v1/work")).is_empty());
    }
}

#[test]
#[ignore = "needs root on Linux with overlays"]
fn with_mounts_a_large_entry_is_not_copied() {
    let split = format!("{MAKE_BIG} of=file; mkdir folder; {MAKE_BIG} of=folder/big");
    let each = r#"find "$parts" -type f -exec wc -c {} \; | cut -d ' ' -f 1 > "$out/bytes"; ln -s "$parts/$part" "$out/link""#;
    let project = fan_out(&split, each);
    let run = project.run("");
    assert!(!run.stderr.contains("copying"), "{}", run.stderr);
    for (job, file) in [("each[part=file]", "link"), ("each[part=folder]", "link/big")] {
        assert_eq!(run.read(job, "bytes"), format!("{}\n", 257 << 20));
        assert_eq!(fs::symlink_metadata(run.path(job, file)).unwrap().len(), 257 << 20);
    }
}

#[test]
fn a_command_that_reads_all_of_its_input_is_not_stale_when_a_neighbour_changes() {
    let project = fan_out("echo 1 > a; echo 2 > b", r#"cat "$parts"/* > "$out/all""#);
    project.run("");
    project.edit("echo 2 > b", "echo 3 > b; echo 4 > c");
    let run = project.run("");
    assert_eq!(run.ran(), ["each[part=b]", "each[part=c]", "split"]);
    let fresh = project.run("--cache other");
    for job in ["each[part=a]", "each[part=b]", "each[part=c]"] {
        assert_eq!(run.read(job, "all"), fresh.read(job, "all"));
    }
    assert_eq!(project.run("").ran(), NOTHING);
}

#[test]
fn a_copy_that_is_used_again_is_of_the_right_entry() {
    let split = "for it in a b; do mkdir $it; for n in $(seq 20); do echo $it > $it/$n; done; done";
    let project = fan_out(split, r#"cat "$parts"/*/1 > "$out/first"; : $seed"#);
    project.edit("!each parts}", "!each parts, seed: [0, 1]}");
    let run = project.run("-j 1");
    for (part, seed) in [("a", 0), ("a", 1), ("b", 0), ("b", 1)] {
        assert_eq!(run.read(&format!("each[part={part},seed={seed}]"), "first").trim(), part);
    }
}

#[test]
fn what_someone_has_put_into_the_result_is_not_shown() {
    let project = fan_out("mkdir a; echo 1 > a/x", LOOK_AND_DESTROY);
    let run = project.run("split");
    for stray in ["stray", "a/stray"] {
        fs::write(run.path("split", stray), "").unwrap();
    }
    assert_eq!(project.run("").read("each[part=a]", "seen"), "./a/x\n");
}

#[test]
fn a_built_in_gets_the_entry_itself() {
    let yaml = r#"
stages:
  short: {uses: load, with: {path: short.txt, signals_in: rows}}
  long: {uses: load, with: {path: long.txt, signals_in: rows}}
  split:
    inputs: {short: short, long: long}
    run: cp -r "$short" "$out/short"; cp -r "$long" "$out/long"
  each:
    uses: preprocess
    inputs: {signals: split}
    matrix: {part: !each signals}
"#;
    let rows = "0.5 1 -1 0.25\n1 0.5 0.25 -0.5\n";
    let project =
        Project::new(yaml).with("short.txt", rows).with("long.txt", &format!("{rows}1 2 3 5\n"));
    let run = project.run("");
    let bytes = |job| fs::metadata(run.path(job, "signals.npy")).unwrap().len();
    assert!(bytes("each[part=short]") < bytes("each[part=long]"));
}
