//! No command alters a declared original or an upstream result.

use super::*;

#[test]
fn no_command_can_alter_a_declared_original_at_any_size() {
    let yaml = "stages: {a: {files: [raw, vandal.sh], run: bash vandal.sh raw}}";
    let sizes = [
        ("true", &PROTECTIONS[..1]),
        ("dd if=/dev/null of=big bs=1048576 seek=40 2> /dev/null", &PROTECTIONS[..1]),
        ("seq 2001 | sed s,^,deep/, | xargs touch", &PROTECTIONS[..1]),
        ("seq 5001 | sed s,^,deep/, | xargs touch", &PROTECTIONS),
        (MAKE_BIG, &PROTECTIONS),
    ];
    for (grow, protections) in sizes {
        for protection in protections {
            let project = vandalized(yaml, protection).with("elsewhere/e.csv", "e");
            let link = "ln -s ../elsewhere/e.csv linked.csv";
            project.sh(&format!("mkdir raw; cd raw; {MAKE_FILES}; {link}; {grow}")).exits(0);
            let before = state(&project.root.join("raw"));
            assert_eq!(project.run("").read("a", "read"), "a\n");
            assert!(state(&project.root.join("raw")) == before, "{protection}: {grow}");
            assert_eq!(project.run("").ran(), NOTHING);
        }
    }
}

#[test]
fn a_large_declared_file_is_safe_and_still_tracked() {
    let run = r#"wc -c < big > "$out/x"; echo >> big || true; rm big"#;
    for protection in PROTECTIONS {
        let project =
            vandalized(&format!("stages: {{a: {{files: [big], run: '{run}'}}}}"), protection);
        for mebibytes in [257, 258] {
            project.sh(&MAKE_BIG.replace("257", &mebibytes.to_string())).exits(0);
            assert_eq!(project.run("").read("a", "x").trim(), (mebibytes << 20).to_string());
            assert_eq!(fs::metadata(project.root.join("big")).unwrap().len(), mebibytes << 20);
        }
    }
}

#[test]
fn no_command_can_alter_an_upstream_result_and_one_that_tries_costs_no_upstream_work() {
    for (grow, protections) in [("true", &PROTECTIONS[..1]), (MAKE_BIG, &PROTECTIONS)] {
        let yaml = format!(
            r#"
stages:
  model: {{run: 'cd "$out"; {MAKE_FILES}; {grow}'}}
  one: {{inputs: {{model: model}}, files: [vandal.sh], run: 'bash vandal.sh "$model"'}}
  all: {{inputs: {{model: model}}, gather: all, files: [vandal.sh], run: 'bash vandal.sh "$model/job"'}}
"#
        );
        for protection in protections {
            let project = vandalized(&yaml, protection);
            let result = project.run("model").path("model", "");
            let before = state(&result);
            let run = project.run("");
            assert_eq!([run.read("one", "read"), run.read("all", "read")], ["a\n", "a\n"]);
            assert!(state(&result) == before, "{protection}: {grow}");
            project.sh("pipe cache gc").exits(0);
            assert_eq!(project.run("").ran(), NOTHING);
        }
    }
}

#[test]
fn what_a_job_does_to_its_copy_reaches_no_other_job() {
    // The input is large enough for an untouched copy to be handed on.
    let project = Project::new(
        r#"
stages:
  data: {run: 'cd "$out"; seq 20 | xargs touch; echo pure > x'}
  use:
    inputs: {data: data}
    matrix: {harm: ['true', ': ', 'echo >> x', ':', 'touch new', 'rm 7', 'chmod +x x', 'cd .']}
    run: cd "$data"; mark seen "$(ls | wc -l) $(cat x) $(wc -l < x) $([ -x x ] || echo plain)"; eval "$harm"
"#,
    );
    project.run("-j 1");
    let seen = project.marks("seen");
    assert_eq!(seen.len(), 8);
    assert!(
        seen.iter().all(|it| it.split_whitespace().eq(["21", "pure", "1", "plain"])),
        "{seen:?}"
    );
}

/// A project whose job vandalizes `raw`, which it declares by its absolute path.
fn absolute(protection: &str, grow: &str) -> Project {
    let project = vandalized("", protection);
    let raw = project.outside.join("data/raw");
    let stage = r#"{files: [$raw, vandal.sh], run: 'mark a; bash vandal.sh "$raw"'}"#;
    project.write("p.yaml", &format!("params: {{raw: {raw:?}}}\nstages: {{a: {stage}}}"));
    project.sh(&format!("mkdir -p {raw:?}; cd {raw:?}; {MAKE_FILES}; {grow}")).exits(0);
    project
}

#[test]
fn a_declared_absolute_path_loses_nothing_where_the_system_has_no_guard() {
    let project = absolute("copies", "true");
    let raw = project.outside.join("data/raw");
    let before = state(&raw);
    project.fail("").says("deep/d.csv was removed, and has been put back");
    assert!(state(&raw) == before);

    project.write("vandal.sh", r#"echo spoilt > "$1/a.csv""#);
    let run = project.fail("").says("a.csv was changed; what it held is in ");
    let earlier = run.stderr.split("what it held is in ").nth(1).unwrap().lines().next().unwrap();
    assert_eq!(fs::read_to_string(earlier).unwrap(), "a\n");
}

#[test]
#[ignore = "needs Linux with mount namespaces and Landlock"]
fn no_command_can_alter_a_declared_absolute_path() {
    for (protection, grow) in PROTECTIONS[..2].iter().flat_map(|it| [(it, "true"), (it, MAKE_BIG)])
    {
        let project = absolute(protection, grow);
        let raw = project.outside.join("data/raw");
        let (before, inode) = (state(&raw), fs::metadata(raw.join("a.csv")).unwrap().ino());
        assert_eq!(project.run("").read("a", "read"), "a\n");
        assert!(state(&raw) == before, "{protection}: {grow}");
        assert_eq!(fs::metadata(raw.join("a.csv")).unwrap().ino(), inode);
        assert!(!project.sh("pipe log p.yaml a").stdout.contains("put back"));
    }
}

#[test]
fn a_file_that_is_declared_from_the_root_is_not_lost_through_its_absolute_path() {
    for protection in PROTECTIONS {
        let project = vandalized("", protection).with("raw/a.csv", "a").with("raw2", "b");
        let stage = r#"{files: [raw, raw2], run: 'rm -f "$table" || true'}"#;
        let table = project.root.join("raw/a.csv");
        project.write("p.yaml", &format!("params: {{table: {table:?}}}\nstages: {{a: {stage}}}"));
        assert!(matches!(project.spawn("").finish().code, Some(0 | 1)));
        assert_eq!(project.read("raw/a.csv"), "a", "{protection}");
    }
}

#[test]
fn a_declared_file_is_not_lost_through_a_variable_or_a_link() {
    for protection in PROTECTIONS {
        for path in ["$KEYED", "$PASSED/raw", "OUTSIDE/data", "OUTSIDE/link/raw", "$HOME/data"] {
            let mut project = vandalized("", protection).with("../data/a", "a");
            let (root, outside) = (project.root.display().to_string(), project.outside.clone());
            let path = path.replace("OUTSIDE", outside.to_str().unwrap());
            let (fields, run) = match &*path {
                "$KEYED" => ("env: [KEYED],", "bash remove.sh".into()),
                _ => ("pass_env: [PASSED],", format!(r#"rm "{path}/a" || true"#)),
            };
            project.write("remove.sh", r#"rm "$KEYED/a" || true"#);
            let stage = format!("{{{fields} files: [raw, remove.sh], run: '{run}'}}");
            project.write("p.yaml", &format!("stages: {{a: {stage}}}"));
            project.set_env("KEYED", &format!("{root}/raw"));
            project.set_env("PASSED", &root);
            project.set_env("HOME", outside.to_str().unwrap());
            project.sh(r#"ln -s ../data raw; ln -s "$PWD" ../link"#).exits(0);
            assert!(matches!(project.spawn("").finish().code, Some(0 | 1)));
            assert!(project.has("raw/a"), "{protection}: {path}");
        }
    }
}

#[test]
fn a_large_declared_path_is_plain_files_that_its_command_can_replace() {
    let yaml = r#"
stages:
  list: {files: [raw], run: 'find raw -type f | sort > "$out/x"; tar -cf - raw/a | tar -xOf - >> "$out/x"'}
  remove: {files: [raw, remove.sh], run: 'bash remove.sh; ls > "$out/x"'}
  all: {files: [a.gz], run: 'find . -type f > "$out/x"'}
  unpack: {files: [a.gz], run: 'gunzip -q a.gz || true; ls > "$out/x"'}
"#;
    for protection in PROTECTIONS {
        let project = vandalized(yaml, protection).with("raw/a", "a\n");
        project.write("remove.sh", "rm -rf raw remove.sh # It's gone.");
        let pad = MAKE_BIG.replace("big", "a.gz");
        project.sh(&format!("gzip < raw/a > a.gz; {pad}; cd raw; {MAKE_BIG}")).exits(0);
        let run = project.run("");
        let outputs = ["list", "remove", "all", "unpack"].map(|job| run.read(job, "x"));
        assert_eq!(outputs, ["raw/a\nraw/big\na\n", "", "./a.gz\n", "a\n"], "{protection}");
        assert!(project.has("raw/a") && project.has("a.gz"));
    }
}

#[test]
#[ignore = "needs root on Linux with user namespaces and overlays"]
fn with_mounts_a_large_declared_path_is_plain_files_to_a_script_too() {
    let yaml =
        r#"stages: {a: {files: [raw, big, find.sh], run: 'bash find.sh big raw > "$out/x"'}}"#;
    for user in ["root", "daemon"] {
        let project = vandalized(yaml, "mounts").with("find.sh", "find $@ -type f | xargs");
        project.sh(&format!("{MAKE_BIG}; mkdir raw; cd raw; {MAKE_BIG}")).exits(0);
        let run = as_user(&project, user, "pipe run p.yaml --json").exits(0);
        assert_eq!(run.read("a", "x"), "big raw/big\n");
        assert!(!run.stderr.contains("copying"), "{}", run.stderr);
    }
}

#[test]
#[ignore = "needs git"]
fn git_finds_a_declared_repository_as_it_is() {
    let make = r#"
commit() { git add .; git -c user.name=a -c user.email=a@b commit -qm "$1"; git tag "$1"; }
git init -q; commit outer
git init -q ../linked; cd ../linked; echo a > a; ln -s a latest; mkdir empty; commit linked
git worktree add -q ../tree
cd "../my project"; git init -q lib; cd lib; echo a > a; commit inner; truncate -s 40M weights"#;
    let yaml = r#"
stages:
  linked: {files: [TOP/linked], run: 'cd TOP/linked; (git describe --tags --dirty; readlink latest; ls -d empty) > "$out/x"'}
  tree: {files: [TOP/tree], run: 'git -C TOP/tree describe --tags --dirty > "$out/x"'}
  lib: {files: [lib], run: 'git -C lib describe --tags --dirty > "$out/x"'}
"#;
    for protection in PROTECTIONS {
        let project = vandalized("", protection);
        project.write("p.yaml", &yaml.replace("TOP", project.outside.to_str().unwrap()));
        project.sh(&format!("set -e; {make}")).exits(0);
        let run = project.run("");
        let outputs = ["linked", "tree", "lib"].map(|job| run.read(job, "x"));
        assert_eq!(outputs, ["linked\na\nempty\n", "linked\n", "inner\n"], "{protection}");
    }
}

#[test]
#[ignore = "needs Linux with mount namespaces and overlays"]
fn what_a_job_writes_into_a_declared_absolute_folder_is_named_and_kept() {
    for grow in ["true", MAKE_BIG] {
        let project = absolute("mounts", grow);
        project
            .write("vandal.sh", r#"cd "$1"; touch a.csv; mkdir __pycache__; touch __pycache__/a"#);
        assert!(!project.run("").stderr.contains("wrote"));

        project.write("vandal.sh", r#"cd "$1"; mkdir new; echo w > new/model; echo x > b.csv"#);
        let run = project.run("").says("raw/b.csv and 1 other file, but a declared path is never");
        let kept = run.stderr.split("is kept in ").nth(1).unwrap().lines().next().unwrap();
        let expected = [("b.csv".into(), b"x\n".into()), ("new/model".into(), b"w\n".into())];
        assert_eq!(tree(&project.root.join(kept)), expected.into());
        assert!(project.sh("pipe log p.yaml a").stdout.contains(kept));
        assert!(!project.has("../data/raw/new"));
    }
}

#[test]
fn the_files_and_folders_of_an_output_keep_their_order_in_time() {
    let project = Project::new(
        r#"
stages:
  train: {run: 'cd "$out"; mkdir 8; until [ 9 -nt 8 ]; do touch 9; done; until [ 10 -nt 9 ]; do touch 10; done'}
  newest: {inputs: {train: train}, run: 'ls -t "$train" > "$out/x"'}
"#,
    );
    assert_eq!(project.run("").read("newest", "x"), "10\n9\n8\n");
}

#[test]
fn a_declared_absolute_folder_may_hold_the_cache() {
    for protection in PROTECTIONS {
        let project = vandalized("", protection).with("data", "one");
        let root = &project.root;
        let stages = r#"
  a: {run: 'echo a > "$out/x"'}
  b: {inputs: {a: a}, files: [$root], run: 'cat "$a/x" "$root/data" > own; cp own "$checkpoint"; cp own "$out"'}"#;
        project.write("p.yaml", &format!("params: {{root: {root:?}}}\nstages:{stages}"));
        assert_eq!(project.run("").read("b", "own"), "a\none", "{protection}");
    }
}

#[test]
fn a_gathered_input_is_plain_files_to_find_grep_and_tar() {
    for (grow, protections) in [("true", &PROTECTIONS[..1]), (MAKE_BIG, &PROTECTIONS)] {
        let yaml = format!(
            r#"
stages:
  a: {{matrix: {{i: [1, 2]}}, run: 'cd "$out"; echo needle $i > x; [ $i = 1 ] || {grow}'}}
  all:
    inputs: {{a: a}}
    gather: all
    run: |
      ln -s "$a/i=2/x" "$out/linked"
      cd "$a"
      find . -type f ! -name big | sort > "$out/found"
      grep -r --exclude big needle . | sort > "$out/matched"
      tar -cf - i=1/x i=2/x | tar -xOf - > "$out/unpacked"
"#
        );
        for protection in protections {
            let project = vandalized(&yaml, protection);
            let run = project.run("");
            assert_eq!(run.read("all", "found"), "./i=1/x\n./i=2/x\n./index.csv\n");
            assert_eq!(run.read("all", "matched"), "./i=1/x:needle 1\n./i=2/x:needle 2\n");
            assert_eq!(run.read("all", "unpacked"), "needle 1\nneedle 2\n");
            assert_eq!(run.read("all", "linked"), "needle 2\n");
        }
    }
}
