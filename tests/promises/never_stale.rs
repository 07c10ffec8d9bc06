use super::chain;
use crate::project::{NOTHING, Project, append};
use std::fs::{self, File};

const PULSES: &str = "stages:\n  a: {uses: simulate, with: {waveform: pulse, count: 4}}\n";

#[test]
fn a_key_hashes_the_code() {
    let project = chain();
    project.run("");
    project.edit("cp \"$source", "cp -f \"$source");
    let run = project.run("");
    assert_eq!(run.ran(), ["b"]);
    assert!(run.reason("b").starts_with("the command changed: "));
}

#[test]
fn a_key_hashes_the_settings_with_defaults_filled_in() {
    let project = Project::new(PULSES);
    project.run("");
    project.edit("count: 4", "count: 4, seed: 0");
    assert_eq!(project.run("").ran(), NOTHING);
    project.edit("seed: 0", "seed: 1");
    assert_eq!(project.run("").reason("a"), "seed: 0 → 1");
}

#[test]
fn a_key_hashes_the_names_and_content_of_inputs() {
    let project = Project::new(
        r#"
stages:
  one: {run: 'echo 1 > "$out/x"'}
  two: {run: 'echo 2 > "$out/x"'}
  both: {inputs: {p: one, q: two}, run: 'cat "$p"/* "$q"/* > "$out/x"'}
"#,
    );
    project.run("");
    project.edit("p: one, q: two", "p: two, q: one");
    assert_eq!(project.run("").read("both", "x"), "2\n1\n");
    for (old, new) in [
        ("1 > \"$out/x", "3 > \"$out/x"),
        ("3 > \"$out/x", "3 > \"$out/y"),
        ("y\"", "y\"; chmod +x \"$out/y\""),
    ] {
        project.edit(old, new);
        assert_eq!(project.run("").ran(), ["both", "one"], "after {new}");
    }
}

#[test]
fn a_key_hashes_the_names_and_content_of_files() {
    let project = Project::new("stages: {a: {files: [src], run: 'true'}}").with("src/deep/a", "1");
    project.run("");
    for change in [
        "echo 2 > src/deep/a",
        "mv src/deep/a src/deep/b",
        "chmod +x src/deep/b",
        "echo 3 > real; ln -s ../real src/link",
        "echo 4 > real",
        "rm src/deep/b",
    ] {
        project.sh(change).exits(0);
        assert!(project.run("").reason("a").starts_with("file src changed: "), "after {change}");
    }
}

#[test]
fn a_key_hashes_the_files_in_a_built_ins_path_settings() {
    let project = Project::new(PULSES);
    let simulate = || {
        fs::copy(project.run("a").path("a", "signals.npy"), project.root.join("mine.npy")).unwrap()
    };
    simulate();
    append(&project.root.join("p.yaml"), "  b: {uses: load, with: {path: mine.npy}}");
    assert_eq!(project.run("").ran(), ["b"]);
    project.edit("count: 4", "count: 5");
    simulate();
    assert!(project.run("").reason("b").starts_with("file mine.npy changed: "));
}

#[test]
fn a_key_hashes_a_gathered_inputs_labels() {
    let project = Project::new(
        r#"
stages:
  a: {matrix: {i: [x, y]}, run: 'true'}
  all: {inputs: {a: a}, gather: all, run: 'cp "$a/index.csv" "$out"'}
"#,
    );
    project.run("");
    project.edit("[x, y]", "[x, z]");
    assert_eq!(project.run("").read("all", "index.csv"), "i,path\nx,i=x\nz,i=z\n");
}

#[test]
fn a_key_hashes_the_upstream_settings_that_a_built_in_is_shown() {
    let project = Project::new(
        r#"
stages:
  a: {with: {note: old}, run: 'true'}
  b: {inputs: {a: a}, run: 'echo "{\"x\": 1}" > "$out/metrics.json"'}
  report: {uses: report, gather: all, inputs: {b: b}}
"#,
    );
    project.run("");
    project.edit("old", "new");
    assert_eq!(project.run("").ran(), ["a", "report"]);
}

#[test]
fn a_files_hash_is_not_reused_when_only_its_ctime_or_inode_tells() {
    let project = chain();
    let data = project.root.join("data");
    let modified = fs::metadata(&data).unwrap().modified().unwrap();
    for (path, text) in [("data", "two"), ("other", "six")] {
        // The first run may be too soon after the write to remember the hash.
        project.run("");
        project.run("");
        project.write(path, text);
        File::open(project.root.join(path)).unwrap().set_modified(modified).unwrap();
        fs::rename(project.root.join(path), &data).unwrap();
        assert_eq!(project.run("").read("b", "x"), text);
    }
}

#[test]
fn a_file_changed_just_after_it_was_hashed_is_read_again() {
    let project = Project::new("stages: {a: {files: [data], run: 'cp data \"$out/x\"'}}");
    let script = "for n in 1 2 3 4 5 6; do echo $n > data; pipe run p.yaml; cat \"$(pipe path p.yaml a)/x\"; done";
    assert_eq!(project.sh(script).stdout, "1\n2\n3\n4\n5\n6\n");
}

#[test]
#[ignore = "needs python3"]
fn a_second_write_through_an_open_memory_map_is_noticed() {
    // This is what `np.memmap` does. The pause lets the first hash be remembered.
    let script = r#"
import mmap, subprocess, time
with open("data", "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
    for text in [b"two", b"six", b"ten"]:
        memory[:] = text
        time.sleep(0.1)
        subprocess.run('pipe run p.yaml; cat "$(pipe path p.yaml b)/x"', shell=True, check=True)
"#;
    for parent in [std::env::temp_dir(), "/dev/shm".into()].iter().filter(|it| it.exists()) {
        let project =
            Project::within(parent, super::CHAIN).with("data", "one").with("map.py", script);
        assert_eq!(project.sh("python3 map.py").exits(0).stdout, "twosixten", "in {parent:?}");
    }
}

/// A job that reads `data` where it lies, and counts its tries in its checkpoint.
fn reader() -> Project {
    let mut project = Project::new("").with("data", "one");
    // With mounts, it would read a copy.
    project.set_env("PIPE_PROTECTION", "landlock");
    let run = r#"echo try >> "$checkpoint/tries"; hold a; cp "$checkpoint/tries" "$out""#;
    project.write(
        "p.yaml",
        &format!("stages: {{a: {{files: ['{}/data'], run: '{run}'}}}}", project.root.display()),
    );
    project
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_read_in_place_that_changes_and_changes_back_fails_its_job_and_voids_its_checkpoint() {
    let project = reader();
    let run = project.spawn("");
    project.await_marks("a", 1);
    project.write("data", "two");
    project.write("data", "one");
    project.sh("touch -t 200101010000 data").exits(0);
    project.release("a");
    let run = run.finish().exits(1).says("data changed before the job ended");
    assert_eq!(project.read(&format!("{}/out/tries", run.field("a", "kept"))), "try\n");
    assert_eq!(project.run("").read("a", "tries"), "try\n");
}

#[test]
fn a_file_that_changes_under_a_killed_job_voids_its_checkpoint() {
    let project = reader();
    let run = project.spawn("");
    project.await_marks("a", 1);
    project.write("data", "longer");
    run.kill();
    project.sh("printf one > data; touch -t 200101010000 data").exits(0);
    project.release("a");
    assert_eq!(project.run("").read("a", "tries"), "try\n");
}

#[test]
fn a_file_edited_before_its_job_is_keyed_is_taken_as_edited() {
    let project = Project::new("stages:\n  a: {run: hold a}\n  b: {inputs: {a: a}, files: [data], run: 'cp data \"$out\"'}").with("data", "old");
    let run = project.spawn("");
    project.await_marks("a", 1);
    project.write("data", "new");
    project.release("a");
    assert_eq!(run.finish().exits(0).read("b", "data"), "new");
    assert_eq!(project.run("").ran(), NOTHING);
}

#[test]
fn another_tools_cache_counts_where_a_command_can_read_it() {
    let project = Project::new("")
        .with("data/hub/CACHEDIR.TAG", "")
        .with("data/.lint/CACHEDIR.TAG", "")
        .with("data/hub/weights", "old");
    let data = project.root.join("data");
    let run = format!(r#"cat "{}/hub/weights" > "$out/x""#, data.display());
    project.write("p.yaml", &format!("stages: {{a: {{files: [{data:?}], run: {run:?}}}}}"));
    assert_eq!(project.run("--cache data/cache").read("a", "x"), "old");
    project.write("data/.lint/state", "");
    assert_eq!(project.run("--cache data/cache").with_status("cached"), ["a"]);
    project.write("data/hub/weights", "new");
    assert_eq!(project.run("--cache data/cache").read("a", "x"), "new");

    project.edit("cat ", &format!("date > '{}/hub/fetched'; cat ", data.display()));
    project.sh("ln -s nowhere data/hub/dead").exits(0);
    assert_eq!(project.run("--cache data/cache").ran(), ["a"]);
}

#[test]
fn a_link_to_nothing_in_a_declared_folder_is_not_passed_over() {
    let project =
        Project::new("stages: {a: {files: [data], run: 'cat data/*'}}").with("data/a", "");
    project
        .sh("ln -s nobody@host data/.#a && pipe run p.yaml && ln -s ../unmounted data/b")
        .exits(0);
    project.sh("pipe run p.yaml").exits(2).says("cannot read data: `b` is a link to nothing");
}

#[test]
fn a_pattern_reaches_into_a_cache_that_it_spells_out() {
    let project = Project::new("stages: {a: {uses: load, with: {path: 'hub/set/*.csv'}}}")
        .with("hub/CACHEDIR.TAG", "")
        .with("hub/set/a.csv", "1,5,2,7,3,0,4,1\n");
    project.run("");
    project.write("hub/set/a.csv", "1,5,2,7,3,0,4,2\n");
    assert_eq!(project.run("").ran(), ["a"]);
}
