use super::chain;
use crate::project::{NOTHING, Project, append, is_dead};
use std::{
    fs,
    os::unix::fs::{FileExt, MetadataExt},
};

#[test]
fn a_result_appears_whole_or_not_at_all() {
    let project =
        Project::new(r#"stages: {a: {run: 'touch "$out/first"; hold a; touch "$out/last"'}}"#);
    let run = project.spawn("");
    project.await_marks("a", 1);
    assert_eq!(project.sh("pipe path p.yaml a").exits(1).stdout, "");
    run.kill();
    assert_eq!(project.sh("pipe path p.yaml a").exits(1).stdout, "");
    project.release("a");
    assert!(project.run("").path("a", "last").exists());
}

#[test]
fn the_first_to_commit_wins() {
    let project =
        Project::new(r#"stages: {a: {run: '[ -e "$TMPDIR/a" ] || hold a; echo $$ > "$out/x"'}}"#);
    let slow = project.spawn("");
    project.await_marks("a", 1);
    // As on a file system whose locks do not reach between machines.
    fs::remove_file(project.root.join("cache/v1/locks")).unwrap();
    project.sh("mv cache/v1/work cache/v1/hidden").exits(0);
    let quick = project.run("");
    project.sh("mv cache/v1/hidden/* cache/v1/work").exits(0);
    project.release("a");
    assert_eq!(slow.finish().exits(0).path("a", "x"), quick.path("a", "x"));
    assert_eq!(project.run("").path("a", "x"), quick.path("a", "x"));
}

#[test]
fn force_points_the_key_at_a_new_result_and_leaves_the_old_one_as_it_is() {
    let project = Project::new(r#"stages: {a: {run: 'echo $$ > "$out/x"'}}"#);
    let old = project.run("");
    let text = old.read("a", "x");
    let new = project.run("--force a");
    assert_eq!(old.field("a", "key"), new.field("a", "key"));
    assert_eq!(project.run("").path("a", "x"), new.path("a", "x"));
    assert_ne!(new.read("a", "x"), text);
    assert_eq!(old.read("a", "x"), text);
}

#[test]
fn each_attempt_has_its_own_folders() {
    let project = Project::new(
        r#"
stages:
  a:
    retries: 1
    run: |
      mark found "$(ls -A . "$out" | grep -c litter || true)"
      for folder in "$PWD" "$out" "$checkpoint"; do mark folders "$folder"; touch "$folder/litter"; done
      false
"#,
    );
    project.fail("");
    assert_eq!(project.marks("found"), ["0", "0"]);
    assert_eq!(
        project.marks("folders").into_iter().collect::<std::collections::BTreeSet<_>>().len(),
        6
    );
}

#[test]
fn the_process_group_is_dead_before_the_output_is_hashed() {
    let project = Project::new(
        r#"stages: {a: {run: 'while :; do echo more >> "$out/x"; sleep 0.01; done & mark writer $!'}}"#,
    );
    let run = project.fail("").says("end the command with `wait`");
    assert!(run.reason("a").ends_with("` running for 10 s after its end"));
    assert!(is_dead(&project.marks("writer")[0]));

    project.edit("$!", "$!; kill $!");
    project.run("");
    assert!(is_dead(&project.marks("writer")[1]));
    project.sh("pipe cache verify").exits(0);
}

#[test]
fn a_process_that_outlives_its_command_finishes_its_file() {
    let project = Project::new(
        r#"stages: {a: {run: 'seq 3 | tee >(exec > "$out/x"; sleep 1; sort -r) > /dev/null'}}"#,
    );
    assert_eq!(project.run("").read("a", "x"), "3\n2\n1\n");
}

#[cfg(target_os = "linux")]
#[test]
fn the_sleep_of_a_killed_monitor_fails_no_job() {
    let project = Project::new(
        "stages: {a: {run: '(sleep 100 & mark idle $!; wait) & hold started; kill $!'}}",
    );
    let run = project.spawn("");
    let idle = project.await_marks("idle", 1);
    project.release("started");
    run.finish().exits(0);
    assert!(is_dead(&idle[0]));
}

#[test]
fn a_damaged_entry_is_noticed_and_rebuilt() {
    let project = chain();
    let key = project.run("").field("a", "key");
    let entry = format!("cache/v1/keys/{}/{key}", &key[..2]);
    for (damage, noticed) in [
        ("rm \"$a/x\"", "`x` is missing"),
        ("chmod +x \"$a/x\"", "`x` was changed"),
        ("cp -p \"$a/x\" was; printf two > \"$a/x\"; touch -r was \"$a/x\"", "`x` was changed"),
        ("ln -sf \"$PWD/data\" \"$a/x\"", "`x` is neither a file nor a folder"),
        ("rm -r \"$a\"", "its folder cannot be read"),
        (&format!(": > {entry}"), "its entry cannot be read"),
        (&format!("head -c 100 {entry} > cut; mv cut {entry}"), "its entry cannot be read"),
    ] {
        project.sh(&format!("a=$(pipe path p.yaml a); {damage}")).exits(0);
        let run = project.run("");
        assert_eq!(run.reason("a"), format!("its result is damaged: {noticed}"));
        assert_eq!((run.ran(), run.read("a", "x")), (vec!["a".into()], "one".into()));
    }
}

#[test]
fn a_cheap_result_is_hashed_again_after_a_crash() {
    let project = chain();
    let run = project.run("");
    let key = run.field("a", "key");
    let entry = format!("cache/v1/keys/{}/{key}", &key[..2]);
    // A crash can leave a file with other bytes and the same signature. Here the listed hash
    // changes instead, which is as hard to see.
    let text = project.read(&entry);
    let digit = text.rfind("\"content\":[\"").unwrap() + 12;
    let file = fs::File::options().write(true).open(project.root.join(&entry)).unwrap();
    file.write_at(if &text[digit..=digit] == "0" { b"1" } else { b"0" }, digit as u64).unwrap();
    assert_eq!(project.plan("").field("a", "status"), "cached");

    let (before, after) = project
        .read(&entry)
        .split_once("\"unsynced\":")
        .map(|(a, b)| (a.to_owned(), b.to_owned()))
        .unwrap();
    project.write(&entry, &format!("{before}\"unsynced\":1{}", &after[after.find('}').unwrap()..]));
    assert_eq!(project.run("").reason("a"), "its result is damaged: `x` was changed");
}

#[test]
fn an_input_that_someone_damages_during_a_run_fails_its_reader_and_is_evicted() {
    for gather in ["", "gather: all,"] {
        let project = Project::new(&format!(
            r#"
stages:
  a: {{run: 'echo 1 > "$out/x"'}}
  slow: {{run: hold slow}}
  b: {{inputs: {{a: a, slow: slow}}, {gather} retries: 3, run: mark b}}
"#
        ));
        let result = project.run("a").path("a", "x");
        let run = project.spawn("");
        project.await_marks("slow", 1);
        append(&result, "junk");
        project.release("slow");
        run.finish().exits(1).says("its input `a` was written to before it ran: `x` was changed");
        assert_eq!(project.marks("b"), NOTHING);
        let run = project.run("a");
        assert_eq!(run.reason("a"), "its earlier result has left the cache");
        assert_eq!(run.read("a", "x"), "1\n");
    }
}

#[test]
fn a_link_left_in_an_output_becomes_a_copy() {
    let project = chain();
    project.edit(r#"cp "$source/x" "$out""#, r#"ln -s "$source" "$out/folder"; ln "$source/x" "$out/hard"; echo own > own; ln -s "$PWD/own" "$out"; ln -s hard "$out/near""#);
    let run = project.run("");
    for (file, text) in [("folder/x", "one"), ("hard", "one"), ("own", "own\n"), ("near", "one")] {
        let stat = fs::symlink_metadata(run.path("b", file)).unwrap();
        assert!(stat.is_file() && stat.nlink() == 1 && run.read("b", file) == text, "{file}");
    }
    assert!(!run.path("b", "folder").is_symlink());
    assert_eq!(project.run("").ran(), NOTHING);
}

#[test]
fn a_link_that_cannot_be_copied_fails_the_job_by_name() {
    for (make, error) in [
        (
            "ln -s . \"$out/loop\"",
            "cannot copy the link `loop` in $out: it leads to a folder around it",
        ),
        ("mkfifo \"$out/fifo\"", "cannot keep its output: `fifo` is neither a file nor a folder"),
        ("rmdir \"$out\"; ln -s \"$PWD\" \"$out\"", "the job removed or replaced $out"),
    ] {
        assert_eq!(
            Project::new(&format!("stages: {{a: {{run: '{make}'}}}}")).fail("").reason("a"),
            error
        );
    }
}

#[test]
fn published_files_are_copies() {
    let project = chain();
    project.edit("  b:\n", "  b:\n    publish: true\n");
    project.run("");
    append(&project.root.join("reports/p/x"), " and a note");
    let run = project.run("");
    assert_eq!((run.ran().len(), run.read("b", "x")), (0, "one".into()));
}

#[test]
fn entries_follow_the_cache_folders_mode() {
    let project = Project::new(
        r#"stages: {a: {publish: true, run: 'mkdir -m 700 "$out/d"; cp "$(mktemp)" "$out/d/x"'}}"#,
    );
    project.sh("mkdir -m 770 cache; umask 077; pipe run p.yaml").exits(0);
    assert_eq!(project.sh("find cache ! -perm -060 -o -perm -004").exits(0).stdout, "");
    assert_eq!(project.sh("find reports -perm -040").exits(0).stdout, "");
}

#[test]
fn a_command_keeps_the_users_umask_and_still_shares_its_checkpoint() {
    let project = Project::new(
        r#"stages: {a: {run: 'touch "$TMPDIR/own"; mkdir "$checkpoint/d"; touch "$checkpoint/d/x"; false'}}"#,
    );
    project
        .sh("mkdir -m 770 cache; umask 077; pipe run p.yaml")
        .exits(1)
        .says("checkpoint is kept");
    assert_eq!(fs::metadata(project.outside.join("marks/own")).unwrap().mode() & 0o777, 0o600);
    assert_eq!(project.sh("find cache ! -perm -060").exits(0).stdout, "");
}

#[test]
fn a_cache_in_a_folder_like_tmp_is_not_shared_with_everyone() {
    let project = chain();
    project.sh("mkdir -m 1777 scratch; umask 027; pipe run p.yaml --cache scratch").exits(0);
    assert_eq!(project.sh("find scratch/v1 -perm -020 -o -perm -004").exits(0).stdout, "");
}

#[test]
fn a_folder_in_use_does_not_become_a_cache() {
    for plant in ["ln -s ../mine cache/v1", "cp -r mine cache/v1; echo x > cache/v1/CACHEDIR.TAG"] {
        let project = chain().with("mine/work/thesis/text", "years of work");
        let run = project.sh(&format!("mkdir cache; {plant}; pipe run p.yaml"));
        run.exits(2).says("holds files that pipe did not write");
        assert!(project.has("cache/v1/work/thesis/text"));
    }
}
