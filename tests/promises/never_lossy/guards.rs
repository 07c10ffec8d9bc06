//! What each way of protecting data copies, refuses and lets through. Most need a system that has it.

use super::*;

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
