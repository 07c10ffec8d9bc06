//! Each test of a command that writes to what it reads runs under every [protection](PROTECTIONS).
//! A system that lacks one falls back on the next, so only the ignored tests say which was used.

use crate::project::{NOTHING, Project, append, tree};
use std::{fs, os::unix::fs::MetadataExt, path::Path};

const PROTECTIONS: [&str; 3] = ["mounts", "landlock", "copies"];

/// Makes `big` in the working directory: more than is ever copied without need, but all a hole.
const MAKE_BIG: &str = "dd if=/dev/null of=big bs=1048576 seek=257 2> /dev/null";

/// Tries each usual way to destroy the files in `$1`, and succeeds whatever comes of that.
const VANDAL: &str = r#"
cat "$1/a.csv" > "$out/read"
echo more >> "$1/a.csv"
chmod +x "$1/a.csv"
echo new > "$1/new.csv"
sed -i.old s/b/x/ "$1/b.csv"
gzip "$1/c.csv"
: > "$1/deep/d.csv"
: > "$1/linked.csv"
mv "$1"/?.csv "$out"
rm -rf "$1"/deep "$1"/big
rm -rf "$1"
true
"#;

/// Makes the files that [`VANDAL`] expects, in the working directory.
const MAKE_FILES: &str = "mkdir deep; for it in a b c deep/d; do echo $it > $it.csv; done";

fn vandalized(yaml: &str, protection: &str) -> Project {
    let mut project = Project::new(yaml).with("vandal.sh", VANDAL);
    project.set_env("PIPE_PROTECTION", protection);
    project
}

/// Each file's path and mode, with a small one's content.
fn state(folder: &Path) -> Vec<(String, u32, u64, Vec<u8>)> {
    let all = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let describe = |entry: walkdir::DirEntry| {
        let stat = entry.metadata().unwrap();
        let content = if stat.len() < 1000 { fs::read(entry.path()).unwrap() } else { Vec::new() };
        (entry.path().display().to_string(), stat.mode(), stat.len(), content)
    };
    all.map(Result::unwrap).filter(|it| it.file_type().is_file()).map(describe).collect()
}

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

/// Runs a script as the user `daemon` or as root, with a `pipe` that both can reach.
fn as_user(project: &Project, user: &str, script: &str) -> crate::project::Output {
    project.write("script.sh", script);
    let tools = env!("CARGO_MANIFEST_DIR");
    project.sh(&format!(
        r#"mkdir -p ../bin; cp -n "$(which pipe)" "{tools}"/tests/bin/* ../bin; chown -R {user}: ..
        exec setpriv --reuid {user} --regid {user} --clear-groups \
          env PATH="$PWD/../bin:/usr/bin:/bin" bash -eu script.sh"#
    ))
}

#[test]
#[ignore = "needs root on Linux with user namespaces and overlays"]
fn with_mounts_nothing_large_is_copied_and_a_command_can_write_to_its_view_as_any_user() {
    let yaml = format!(
        r#"
stages:
  model: {{run: 'cd "$out"; {MAKE_FILES}; {MAKE_BIG}'}}
  use:
    inputs: {{model: model}}
    gather: all
    files: [raw, vandal.sh]
    run: |
      {{ du -xsm "$out/.." || true; }} | cut -f 1 > "$out/mebibytes"
      id -un > "$out/user"
      echo index > "$model/job/x.idx"
      ln -s "$model/job/x.idx" "$out"
      bash vandal.sh raw
"#
    );
    for user in ["root", "daemon"] {
        let project = vandalized(&yaml, "mounts");
        project.sh(&format!("mkdir raw; cd raw; {MAKE_FILES}; {MAKE_BIG}")).exits(0);
        let before = state(&project.root.join("raw"));
        let run = as_user(&project, user, "pipe run p.yaml --json --cache 'a,b:c'").exits(0);
        assert_eq!(run.read("use", "mebibytes"), "1\n");
        assert_eq!(run.read("use", "user").trim(), user);
        assert_eq!([run.read("use", "x.idx"), run.read("use", "a.csv")], ["index\n", "a\nmore\n"]);
        assert!(!run.path("model", "x.idx").exists() && state(&project.root.join("raw")) == before);
        assert!(tree(&project.root.join("a,b:c/v1/work")).is_empty());
    }
}

#[test]
#[ignore = "needs root on Linux with Landlock"]
fn with_landlock_nothing_large_is_copied_and_a_refused_write_is_explained_as_any_user() {
    let run = r#"[ -L raw ]; mktemp; mv raw/*.csv "$out""#;
    for user in ["root", "daemon"] {
        let project =
            vandalized(&format!("stages: {{a: {{files: [raw], run: '{run}'}}}}"), "landlock");
        project.sh(&format!("mkdir raw; cd raw; {MAKE_FILES}; {MAKE_BIG}")).exits(0);
        let before = state(&project.root.join("raw"));
        let run = as_user(&project, user, "TMPDIR=$PWD/.. pipe run p.yaml").exits(1);
        run.says("Permission denied").says("or run with PIPE_PROTECTION=copies");
        assert!(state(&project.root.join("raw")) == before);
    }
}

#[test]
#[ignore = "needs root on Linux with user namespaces and Landlock, gdb and python3"]
fn debuggers_multiprocessing_and_pipe_itself_work_behind_each_guard() {
    let yaml = r#"
stages:
  a:
    files: [raw, inner.yaml]
    run: |
      [ -L raw ] || mountpoint raw
      gdb -batch -ex run -ex 'print $_exitcode + 40' --args bash -c 'exit 2' | tail -n 1 > "$out/x"
      python3 -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2]))' >> "$out/x"
      pipe run inner.yaml
      cat "$(pipe path inner.yaml b)/x" >> "$out/x"
"#;
    let inner =
        r#"stages: {b: {files: [raw], run: 'cat raw/a.csv > "$out/x"; rm raw/a.csv || true'}}"#;
    for (protection, user) in PROTECTIONS[..2].iter().flat_map(|it| [(it, "root"), (it, "daemon")])
    {
        let project = vandalized(yaml, protection).with("inner.yaml", inner);
        project.sh(&format!("mkdir raw; cd raw; {MAKE_FILES}; {MAKE_BIG}")).exits(0);
        let run = as_user(&project, user, "pipe run p.yaml --json").exits(0);
        assert_eq!(run.read("a", "x"), "$1 = 42\n[1, 2]\na\n", "{protection}, {user}");
        assert!(project.has("raw/a.csv"));
    }
}

#[test]
#[ignore = "needs root on Linux with loop devices, and mkfs.xfs"]
fn with_clones_a_job_gets_plain_files_of_its_own_that_take_no_room() {
    // The disk has room for the data only once.
    let script = r#"
truncate -s 400M image; mkfs.xfs -q image; mkdir disk; mount -o loop image disk
cp p.yaml disk; cd disk; head -c 257M /dev/zero > big
pipe run p.yaml
wc -c < big; cat "$(pipe path p.yaml all)/found"; pipe cache verify > /dev/null
"#;
    let yaml = r#"
stages:
  a: {files: [big], run: 'echo >> big; mv big "$out"'}
  all: {inputs: {a: a}, gather: all, run: 'cd "$a"; echo >> job/big; find job -type f > "$out/found"'}
"#;
    let project = vandalized(yaml, "copies").with("clone.sh", script);
    let printed = project.sh("unshare --mount bash -eu clone.sh").exits(0).stdout;
    assert_eq!(printed, format!("{}\njob/big\n", 257 << 20));
}

#[test]
#[ignore = "needs root on Linux with user namespaces and overlays"]
fn a_disk_that_is_mounted_in_a_large_folder_is_shown_and_safe() {
    let run = r#"cp raw/disk/x "$out"; rm -rf raw/* || true"#;
    for user in ["root", "daemon"] {
        let project =
            vandalized(&format!("stages: {{a: {{files: [raw], run: '{run}'}}}}"), "mounts");
        let script = format!(
            "mkdir -p raw/disk ../bin; mount -t tmpfs -o nosuid,nodev none raw/disk; echo x > raw/disk/x
            (cd raw; {MAKE_BIG}); cp \"$(which pipe)\" ../bin; chown -R {user}: ..
            setpriv --reuid {user} --regid {user} --clear-groups ../bin/pipe run p.yaml
            cat raw/disk/x \"$(pipe path p.yaml a)/x\"; ls raw"
        );
        project.write("mount.sh", &script);
        assert_eq!(
            project.sh("unshare --mount bash -eu mount.sh").exits(0).stdout,
            "x\nx\nbig\ndisk\n"
        );
    }
}

#[test]
#[ignore = "needs root, to read data as another user"]
fn large_data_that_the_user_cannot_alter_is_not_copied() {
    let project =
        vandalized("stages: {a: {files: [raw], run: '[ -L raw ]; cat raw/a.csv'}}", "copies");
    let data = tempfile::tempdir().unwrap();
    let make =
        format!("ln -s {0:?} raw; cd {0:?}; chmod 755 .; {MAKE_FILES}; {MAKE_BIG}", data.path());
    project.sh(&make).exits(0);
    as_user(&project, "daemon", "pipe run p.yaml").exits(0);
}

#[test]
fn an_unknown_protection_is_refused_before_any_job_starts() {
    let project = vandalized("stages: {a: {run: mark a}}", "none");
    project.spawn("").finish().exits(2).says("PIPE_PROTECTION is `none`; expected `mounts`");
    assert_eq!(project.marks("a"), NOTHING);
}

#[test]
fn a_job_whose_script_is_edited_meanwhile_is_cached_under_the_content_that_it_read() {
    let project = Project::new("stages: {a: {files: [fit.sh], run: 'hold a; bash fit.sh'}}")
        .with("fit.sh", r#"echo old > "$out/x""#);
    let run = project.spawn("");
    project.await_marks("a", 1);
    let script = project.read("fit.sh");
    project.write("fit.sh", &script.replace("old", "new"));
    project.release("a");
    let run = run.finish().exits(0).says("fit.sh has changed since a job read it");
    assert_eq!(run.read("a", "x"), "old\n");

    assert_eq!(project.run("").read("a", "x"), "new\n");
    project.write("fit.sh", &script);
    let back = project.run("");
    assert_eq!((back.ran().len(), back.read("a", "x")), (0, "old\n".into()));
}

#[test]
fn a_job_that_is_queued_when_its_script_is_edited_runs_the_new_one() {
    let project =
        Project::new("stages: {a: {matrix: {i: [1, 2]}, files: [data], run: 'hold a; mark read $i $(cat data); cp data \"$out\"'}}")
            .with("data", "old");
    let run = project.spawn("-j 1");
    project.await_marks("a", 1);
    project.write("data", "new");
    project.release("a");
    let run = run.finish().exits(0);
    assert_eq!([run.read("a[i=1]", "data"), run.read("a[i=2]", "data")], ["old", "new"]);
    assert_eq!(project.run("").ran(), ["a[i=1]"]);
}

#[test]
fn a_job_whose_large_file_is_only_touched_keeps_its_result_and_its_checkpoint() {
    let run = r#"echo try >> "$checkpoint/tries"; hold $(wc -l < "$checkpoint/tries"); [ -e "$TMPDIR/2" ]; cp "$checkpoint/tries" "$out""#;
    for protection in PROTECTIONS {
        let project =
            vandalized(&format!("stages: {{a: {{files: [big], run: '{run}'}}}}"), protection);
        project.sh(MAKE_BIG).exits(0);
        for (attempt, code) in [("1", 1), ("2", 0)] {
            let run = project.spawn("");
            project.await_marks(attempt, 1);
            project.sh("touch big").exits(0);
            project.release(attempt);
            run.finish().exits(code);
        }
        let run = project.run("");
        assert_eq!((run.ran().len(), run.read("a", "tries")), (0, "try\ntry\n".into()));
    }
}

#[test]
#[ignore = "needs Linux with mount namespaces"]
fn an_edit_to_a_small_absolute_file_does_not_reach_its_job_unless_it_replaces_the_file() {
    for (edit, code) in [("echo new > data", 0), ("echo new > draft; mv draft data", 1)] {
        let project = Project::new("").with("data", "old");
        let stage = r#"{files: [$data], run: 'hold a; cp "$data" "$out"'}"#;
        let data = project.root.join("data");
        project.write("p.yaml", &format!("params: {{data: {data:?}}}\nstages: {{a: {stage}}}"));
        let run = project.spawn("");
        project.await_marks("a", 1);
        project.sh(edit).exits(0);
        project.release("a");
        let run = run.finish().exits(code);
        match code {
            0 => assert_eq!(run.read("a", "data"), "old"),
            _ => assert!(Path::new(&run.field("a", "kept")).join("out/data").exists()),
        }
    }
}

#[test]
fn files_added_to_a_result_do_it_no_harm_and_reach_no_job() {
    let project = Project::new(
        r#"
stages:
  a: {run: 'echo 1 > "$out/x"'}
  list: {inputs: {a: a}, run: 'ls -A "$a" > "$out/x"'}
  report: {uses: report, gather: all, inputs: {a: a}}
"#,
    );
    let result = project.run("a").path("a", "");
    fs::create_dir(result.join(".ipynb_checkpoints")).unwrap();
    fs::write(result.join(".ipynb_checkpoints/x-checkpoint"), "1").unwrap();
    fs::write(result.join("metrics.json"), r#"{"smuggled": 1}"#).unwrap();
    let run = project.run("");
    assert_eq!(
        (run.ran(), run.read("list", "x")),
        (vec!["list".into(), "report".into()], "x\n".into())
    );
    assert!(!run.read("report", "index.html").contains("smuggled"));
    project.sh("pipe cache verify && pipe cache gc").exits(0);
    assert_eq!(project.run("").ran(), NOTHING);
    assert!(result.join("metrics.json").exists());
}

const FAILS: &str = r#"stages: {a: {files: [fit.sh], run: bash -e fit.sh}}"#;

fn failing() -> Project {
    Project::new(FAILS)
        .with("fit.sh", r#"echo weights > "$out/model"; echo trace > debug.txt; false"#)
}

#[test]
fn a_failed_jobs_folder_and_output_stay_until_it_succeeds() {
    let project = failing();
    let run = project.fail("");
    let first = run.stderr.lines().find_map(|line| line.trim().strip_prefix("kept: ")).unwrap();
    assert_eq!(project.root.join(first), Path::new(&run.field("a", "kept")));
    let files = tree(&project.root.join(first));
    assert!(files.keys().eq(["folder/debug.txt", "folder/fit.sh", "out/model"].map(Path::new)));

    // Neither another failure, of the same key or not, nor a success with other overrides takes them.
    let second = project.fail("").field("a", "kept");
    append(&project.root.join("fit.sh"), " again");
    let third = project.fail("").field("a", "kept");
    project.write("fit.sh", "true");
    project.sh("cp p.yaml other.yaml; echo : > fit.sh; pipe run other.yaml").exits(0);
    assert!([first, &second, &third].iter().all(|kept| project.has(&format!("{kept}/out/model"))));

    project.write("fit.sh", "true");
    project.run("");
    assert!([first, &second, &third].iter().all(|kept| !project.has(kept)));
}

#[test]
fn gc_takes_what_a_failed_job_has_left_but_not_its_log() {
    let project = failing();
    let run = project.fail("");
    project.sh("pipe cache gc --dry-run").exits(0);
    assert!(project.has(&run.field("a", "kept")));
    project.sh("pipe cache gc").exits(0);
    assert!(!project.has(&run.field("a", "kept")) && project.has(&run.field("a", "log")));
}

#[test]
fn an_output_that_cannot_be_cached_or_that_times_out_is_kept() {
    for (fields, end) in
        [("", r#"mkfifo "$out/fifo""#), ("", r#"ln -s no "$out/link""#), ("timeout: 2s,", "hold a")]
    {
        let project = Project::new(&format!(
            r#"stages: {{a: {{{fields} run: 'echo 1 > "$out/x"; {end}'}}}}"#
        ));
        assert_eq!(project.read(&format!("{}/out/x", project.fail("").field("a", "kept"))), "1\n");
    }
}

/// Makes the cache look as it does from a second machine whose locks are its own.
fn move_to_another_machine(project: &Project) {
    let script = r#"rm cache/v1/locks; for it in cache/v1/work/*/owner; do
        text=$(sed 's/"host":"/&other-/' "$it"); echo "$text" > "$it"; done"#;
    project.sh(script).exits(0);
}

const STEPS: &str = r#"
stages:
  old: {run: 'echo old > "$out/x"'}
  a: {inputs: {old: old}, run: 'echo step >> "$checkpoint/steps"; hold a; cp "$checkpoint/steps" "$out"'}
  other: {run: 'true'}
"#;

#[test]
fn a_machine_whose_locks_are_local_leaves_a_live_run_alone() {
    let project = Project::new(STEPS);
    project.run("old");
    let run = project.spawn("a");
    project.await_marks("a", 1);
    move_to_another_machine(&project);
    project.run("other");
    project.sh("pipe cache gc --max-size 0").exits(0);
    project.release("a");
    let run = run.finish().exits(0);
    assert_eq!([run.read("a", "steps"), run.read("old", "x")], ["step\n", "old\n"]);
}

#[test]
fn a_run_killed_on_such_a_machine_is_resumed_at_once_and_cleared_away_after_a_week() {
    let project = Project::new(STEPS);
    let run = project.spawn("a");
    project.await_marks("a", 1);
    run.kill();
    move_to_another_machine(&project);
    project.release("a");
    assert_eq!(project.run("").read("a", "steps"), "step\nstep\n");
    let runs = || fs::read_dir(project.root.join("cache/v1/work")).unwrap().count();
    assert_eq!(runs(), 1);
    project.sh("touch -t 200101010000 cache/v1/work/*/owner; pipe cache gc").exits(0);
    assert_eq!(runs(), 0);
}

#[test]
fn a_private_file_is_no_wider_in_the_cache_or_the_reports_than_it_was() {
    let project = Project::new(
        r#"
stages:
  a: {files: [secret], run: 'cp secret "$out/copy"; ln -s "$PWD/secret" "$out/link"; gzip -c secret > packed; chmod 600 packed; mv packed "$out"; touch "$out/open"'}
  b: {inputs: {a: a}, publish: true, run: 'cp "$a"/* "$out"'}
"#,
    );
    let run = project
        .sh("echo key > secret; chmod 600 secret; umask 022; pipe run p.yaml --json")
        .exits(0);
    for folder in [run.path("a", ""), run.path("b", ""), project.root.join("reports/p")] {
        let mode = |name| fs::metadata(folder.join(name)).unwrap().mode() & 0o777;
        assert_eq!(["copy", "link", "packed", "open"].map(mode), [0o600, 0o600, 0o600, 0o644]);
    }
}

#[test]
fn under_a_private_umask_a_shared_cache_gets_all_but_the_copies_of_private_files() {
    let project = Project::new(
        r#"stages: {a: {files: [secret], run: 'cp secret "$out/copy"; wc secret > "$out/count"'}}"#,
    );
    let run = project
        .sh("mkdir -m 770 cache; umask 077; echo key > secret; pipe run p.yaml --json")
        .exits(0);
    let mode = |name| fs::metadata(run.path("a", name)).unwrap().mode() & 0o777;
    assert_eq!(["copy", "count"].map(mode), [0o600, 0o660]);
}
