//! The programs that a command runs, and how it finds them.

use super::job;
use crate::project::PIPE;

#[test]
fn a_script_on_path_counts_by_its_content() {
    let mut project = job("tool");
    project.prefer(&["bin"]);
    project.script("../bin/tool", "echo one").reruns("one");
    assert_eq!(project.script("../bin/tool", "echo two").reruns("two"), "file ../bin/tool changed");
    project.script("../bin/unused", "").is_cached("two");
}

#[test]
fn path_counts_by_what_it_finds_and_going_back_runs_nothing() {
    let mut project = job("tool");
    project
        .script("../one/tool", "echo one")
        .script("../two/tool", "echo two")
        .script("../other/unused", "");
    project.prefer(&["one"]);
    project.reruns("one");
    project.prefer(&["other", "absent", "one", "two"]);
    project.is_cached("one");
    project.prefer(&["two", "one"]);
    assert_eq!(project.reruns("two"), "program tool changed: ../one/tool → ../two/tool");
    project.prefer(&["other", "one"]);
    project.is_cached("one");
    project.script("../other/tool", "echo new").reruns("new");
}

#[test]
fn a_program_that_shadows_the_systems_or_was_missing_counts() {
    let mut project = job("if command -v helper > /dev/null; then helper; else seq 1; fi");
    project.prefer(&["bin"]);
    project.reruns("1");
    let reason = project.script("../bin/seq", "echo mine").reruns("mine");
    assert_eq!(reason, "program seq changed: the system's → ../bin/seq");
    project.script("../bin/helper", "echo helped").reruns("helped");
}

#[test]
fn a_program_run_by_its_absolute_path_does_not_depend_on_path() {
    let mut project = job(r#""$data/tool""#);
    project.prefer(&["first", "data"]);
    project.script("../data/tool", "echo one").reruns("one");
    project.script("../first/tool", "echo two").is_cached("one");
}

#[test]
fn a_scripts_interpreter_counts() {
    let project = job(r#""$data/tool""#);
    project.does(r##"cd ../data; echo "#!$PWD/interpreter" > tool; chmod +x tool; cp "$(type -P cat)" interpreter"##);
    project.run("");
    project.does(r#"cp "$(type -P true)" ../data/interpreter"#).reruns("");
}

#[test]
fn a_variable_counts_where_it_led_to_a_file() {
    let mut project = job(r#"cat "$CUDA_HOME/version""#);
    project.does("mkdir ../12 ../13; echo 12 > ../12/version; echo 13 > ../13/version");
    let outside = project.outside.display().to_string();
    project.set_env("CUDA_HOME", &format!("{outside}/12"));
    project.reruns("12");
    project.set_env("JAVA_HOME", &format!("{outside}/13"));
    project.is_cached("12");
    project.set_env("CUDA_HOME", &format!("{outside}/13"));
    assert!(project.reruns("13").starts_with("variable CUDA_HOME changed: "));
}

#[test]
fn a_daemon_that_a_job_leaves_works_after_the_run() {
    let daemon = r#"hold daemon; cat "$0/x" >> "$TMPDIR/read""#;
    let project = job(&format!(
        r#"set -m; bash -c '{daemon}' "$data" > /dev/null & until [ -e "$TMPDIR/daemon" ]; do sleep 0.01; done"#
    ));
    project.does("echo one > ../data/x; pipe run p.yaml | cat").release("daemon");
    assert_eq!(project.await_marks("read", 1), ["one"]);
}

/// Runs a job whose `command` prints `$data/x` in its own way, as root and as another user.
fn works_for_any_user(prepare: &str, command: &str) {
    for user in ["root", "daemon"] {
        let mut project = job(command);
        project.does(&format!(
            "mkdir ../bin; cp {PIPE} ../bin; echo one > ../data/x; cd ../data; {prepare}"
        ));
        project.does(&format!("chown -R {user}: ..; chmod 755 .."));
        project.script(
            "../wrapper/pipe",
            &format!(
                r#"export PATH={0}/bin:/usr/bin:/bin HOME={0}; exec setpriv --reuid {user} --regid {user} --clear-groups pipe "$@""#,
                project.outside.display()
            ),
        );
        project.prefer(&["wrapper"]);
        project.reruns("one");
        assert_eq!(project.does("echo two > ../data/x").reruns("two"), "file ../data/x changed");
        assert!(!project.sh("cat cache/v1/seen/*/*").stdout.contains("\"unwatched\":\""), "{user}");
    }
}

const PRINT_FILE: &str = r#"cat > print.c <<'END'
#include <stdio.h>
int main(int count, char **words) { FILE *file = fopen(words[1], "r"); for (int c; (c = getc(file)) != EOF;) putchar(c); }
END
"#;

#[test]
#[ignore = "needs root and gcc"]
fn a_static_binary_is_watched() {
    works_for_any_user(
        &format!("{PRINT_FILE}gcc -static print.c -o print"),
        r#""$data/print" "$data/x""#,
    );
}

#[test]
#[ignore = "needs root, gcc and gdb"]
fn gdb_can_debug_inside_a_job() {
    works_for_any_user(
        &format!("{PRINT_FILE}gcc -g print.c -o print"),
        r#"gdb -batch -ex 'break main' -ex "run '$data/x' > printed" -ex continue "$data/print" > said
grep -q 'Breakpoint 1, main' said; cat printed"#,
    );
}

#[test]
#[ignore = "needs root and Debian's python3"]
fn multiprocessing_is_watched_however_it_starts_its_workers() {
    const SCRIPT: &str = "cat > pool.py <<'END'
import multiprocessing, pathlib, sys
if __name__ == '__main__':
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        print(pool.map(pathlib.Path.read_text, [pathlib.Path(sys.argv[2])] * 4)[0])
END";
    for method in ["fork", "spawn", "forkserver"] {
        works_for_any_user(SCRIPT, &format!(r#"python3 "$data/pool.py" {method} "$data/x""#));
    }
}

#[test]
#[ignore = "needs root, Debian's python3, and a python3 of that version with torch on PATH"]
fn a_data_loaders_workers_are_watched() {
    // The other user may be unable to reach the Python on `PATH`, so only its packages are used.
    let site = "$(python3 -c 'import sysconfig; print(sysconfig.get_path(\"purelib\"))')";
    let prepare = format!(
        "ln -s \"{site}\" site-packages; cat > load.py <<'END'
import pathlib, sys
sys.path.append(sys.argv[1] + '/site-packages')
import torch
class Files(torch.utils.data.Dataset):
    def __len__(self): return 8
    def __getitem__(self, index): return pathlib.Path(sys.argv[1], 'x').read_text()
print(list(torch.utils.data.DataLoader(Files(), num_workers=2))[-1][0])
END"
    );
    works_for_any_user(&prepare, r#"python3 "$data/load.py" "$data""#);
}

const INNER: &str = r#"echo "stages: {b: {publish: true, run: 'cp $data/x \"\$out\"'}}" > inner.yaml
pipe run inner.yaml >&2; grep -q 'not watched, as pipe itself is being watched' reports/inner/run.html; cat reports/inner/x"#;

#[test]
fn pipe_runs_inside_a_job_and_the_outer_one_sees_what_its_jobs_read() {
    let project = job(INNER);
    project.does("echo one > ../data/x").reruns("one");
    assert_eq!(project.does("echo two > ../data/x").reruns("two"), "file ../data/x changed");
}

#[test]
#[ignore = "needs root"]
fn pipe_runs_inside_a_job_for_any_user() {
    works_for_any_user("true", INNER);
}

#[test]
fn a_job_that_fails_after_running_a_setuid_program_is_told_of_watch_false() {
    let project = job(r#""$data/mount""#);
    project.script("../data/mount", "exit 1").does("chmod u+s ../data/mount");
    project.fail("").says("/data/mount is setuid").says("`watch: false`");
}
