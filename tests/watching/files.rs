//! Files and folders that a command reaches without declaring them.

use super::{job, stage};

/// From a job's folder to the project's.
const ROOT: &str = r#"root=.; until [ -e "$root/p.yaml" ]; do root=$root/..; done"#;

#[test]
fn a_file_read_by_an_absolute_path_counts_by_its_content() {
    let project = job(r#"cp "$data/table" .; cat table"#);
    project.does("echo one > ../data/table").reruns("one");
    project.does("touch ../data/table; echo unread > ../data/other").is_cached("one");
    assert_eq!(
        project.does("echo two > ../data/table").reruns("two"),
        "file ../data/table changed"
    );
    project.does("echo one > ../data/table").is_cached("one");
    project.does("rm ../data/table");
    assert!(project.plan("").reason("a").ends_with("/data/table is gone, or cannot be read"));
}

#[test]
fn a_file_of_any_size_or_name_counts() {
    let project = job(r#"cat "$data"/* | wc -c"#);
    project.does(r"head -c 3000000 /dev/zero > ../data/$'%\xff${x}'").reruns("3000000");
    project.does("touch ../data/*").is_cached("3000000");
    project.does("echo >> ../data/*").reruns("3000001");
}

#[test]
fn a_file_too_large_to_hash_counts_by_its_size_and_times() {
    let project = job(r#"head -c 3 "$data/huge""#);
    project.does("printf one > ../data/huge; truncate -s 1T ../data/huge").reruns("one");
    let reason = project.does("printf two 1<> ../data/huge").reruns("two");
    assert_eq!(reason, "file ../data/huge changed");
}

#[test]
fn a_file_read_through_the_parent_folders_counts_and_moves_with_the_project() {
    let mut project = job(&format!(r#"{ROOT}; cat "$root/notes""#)).with("notes", "one");
    project.reruns("one");
    project.does("cd ..; mv 'my project' elsewhere");
    project.root = project.outside.join("elsewhere");
    project.is_cached("one");
    assert_eq!(project.does("echo two > notes").reruns("two"), "file notes changed");
}

#[test]
fn undeclared_files_count_behind_each_guard_of_the_declared_ones() {
    for protection in ["mounts", "landlock", "copies"] {
        let command = format!(r#"{ROOT}; cat "$root/notes" "$data/x"; cd "$data"; cat y"#);
        let mut project = stage("files: [DECLARED],", &command).with("../declared/x", "");
        project.edit("DECLARED", &format!("{:?}", project.outside.join("declared")));
        project.set_env("PIPE_PROTECTION", protection);
        project.does("printf a | tee notes ../data/x ../data/y").reruns("aaa");
        project.does("printf b > notes").reruns("baa");
        project.does("printf b > ../data/x").reruns("bba");
        project.does("printf b > ../data/y").reruns("bbb");
    }
}

#[test]
fn a_copied_project_still_depends_on_an_absolute_path_into_the_original() {
    let mut project = job(r#"cat "$data/../my project/notes""#).with("notes", "one");
    project.reruns("one");
    project.does("cp -R . ../copy");
    project.root = project.outside.join("copy");
    project.is_cached("one");
    project.does("echo two > '../my project/notes'").reruns("two");
}

#[test]
fn a_listed_folder_counts_by_its_entries() {
    let project = job(r#"cd "$data"; find . -name '*.csv' | sort | xargs"#);
    project.does("mkdir ../data/deep; touch ../data/a.csv").reruns("./a.csv");
    project.does("echo unread > ../data/a.csv; mkdir ../data/__pycache__").is_cached("./a.csv");
    let reason = project.does("touch ../data/deep/b.csv").reruns("./a.csv ./deep/b.csv");
    assert_eq!(reason, "folder ../data/deep has other entries");
    project.does("rm ../data/deep/b.csv").is_cached("./a.csv");
}

#[test]
fn a_file_that_was_looked_for_counts_by_its_absence() {
    for look in [r#"[ -e "$data/local" ]"#, r#"cat "$data/local" 2> /dev/null"#] {
        let project = job(&format!("if {look}; then echo found; else echo default; fi"));
        project.reruns("default");
        assert_eq!(
            project.does("touch ../data/local").reruns("found"),
            "file ../data/local has appeared"
        );
        project.does("rm ../data/local").is_cached("default");
    }
}

#[test]
fn a_link_on_the_way_to_a_file_counts() {
    for command in [
        r#"cat "$data/latest/x""#,
        r#"cd "$data/latest"; cat x"#,
        r#"cat "$(realpath "$data/latest/x")""#,
        r#"ln -s "$data/latest" here; cat here/x"#,
    ] {
        let project = job(command);
        project
            .does("cd ../data; mkdir 1 2; echo one > 1/x; echo two > 2/x; ln -s 1 latest")
            .reruns("one");
        project.does("ln -sfn 2 ../data/latest").reruns("two");
        project.does("echo six > ../data/2/x").reruns("six");
    }
}

#[test]
fn what_a_link_in_the_output_leads_to_counts() {
    let project = job(r#"ln -s "$data" "$out/copy""#);
    project.does("echo one > ../data/x").reruns("");
    project.does("echo two > ../data/x");
    assert_eq!(project.run("").read("a", "copy/x"), "two\n");
    project.does("echo new > ../data/y");
    assert_eq!(project.run("").read("a", "copy/y"), "new\n");
}

#[test]
fn a_file_opened_for_update_counts_unless_the_job_changes_it() {
    let project =
        job(r#"cat <> "$data/array"; printf x 1<> "$data/database"; true <> "$data/lock""#);
    project.does("cd ../data; echo one > array; echo rows > database; touch lock").reruns("one");
    project.does("echo more >> ../data/database; rm ../data/lock").is_cached("one");
    project.does("echo two > ../data/array").reruns("two");
}

#[test]
fn what_a_job_writes_outside_reruns_nothing() {
    let project = job(r#"
cd "$data"
echo started >> log; wc -l < log > /dev/null
cat tally > /dev/null; echo 1 >> tally
echo scratch > scratch; cat scratch > /dev/null
[ -e download ] || { mkdir part; echo weights > part/file; mv part download; }
n=$(ls runs | wc -l); mkdir "runs/$n"; echo 0.5 > "runs/$n/loss"
cat download/file"#);
    project.does("mkdir ../data/runs; touch ../data/tally").reruns("weights");
    project
        .does("cd ../data; echo more | tee -a log tally scratch; mkdir runs/7")
        .is_cached("weights");
    project.does("cd ../data; rm -r log scratch download runs/*").is_cached("weights");
}

#[test]
fn a_tracker_that_reads_its_other_runs_reruns_nothing() {
    let project = job(r#"cd "$data/mlruns"; cat */meta.yaml > /dev/null; mkdir "1/$RANDOM""#);
    project.does("mkdir -p ../data/mlruns/1; touch ../data/mlruns/1/meta.yaml").reruns("");
    project.does("cp -R ../data/mlruns/{1,2}").is_cached("");
    project.does("rm -r ../data/mlruns").is_cached("");
}

#[test]
fn a_data_folder_counts_though_the_job_writes_to_it() {
    let project =
        job(r#"cat "$data"/*.csv | xargs; touch "$data/$RANDOM.log"; mkdir -p "$data/processed""#);
    project.does("echo a > ../data/a.csv").reruns("a");
    project.does("touch ../data/another.log").is_cached("a");
    project.does("echo b > ../data/b.csv").reruns("a b");
}

#[test]
fn a_file_in_a_download_cache_counts_until_the_cache_is_emptied() {
    let mut project = job(
        "ls ~/.cache/hub > /dev/null; [ ! -e ~/.cache/hub/other.bin ]; cat ~/.cache/hub/weights",
    );
    project.set_env("HOME", project.outside.join("home").to_str().unwrap());
    project.does("mkdir -p ~/.cache/hub; echo one > ~/.cache/hub/weights").reruns("one");
    project.does("echo two > ~/.cache/hub/weights").reruns("two");
    project.does("touch ~/.cache/hub/other.bin").is_cached("two");
    project.does("rm -r ~/.cache").is_cached("two");
}

#[test]
fn the_systems_plumbing_and_credentials_rerun_nothing() {
    let reads = r#"/proc/uptime /etc/passwd ~/.netrc "$data/.git/HEAD""#;
    let mut project = job(&format!(
        "cat {reads} | sort | tr a b > /dev/null; head -c 1 /dev/urandom > /dev/null"
    ));
    project.set_env("HOME", &project.outside.display().to_string());
    project.does("mkdir ../data/.git; echo old | tee ~/.netrc ../data/.git/HEAD").reruns("");
    project.does("echo new | tee ~/.netrc ../data/.git/HEAD").is_cached("");
    let records = project.sh("cat cache/v1/seen/*/*").exits(0).stdout;
    assert!(records.contains(r#"[{"program":"sort"},"system"]"#), "{records}");
    assert!(!records.contains("content"), "{records}");
}

#[test]
#[ignore = "needs git"]
fn a_tracker_that_asks_git_for_the_projects_state_reruns_nothing() {
    let project = job(r#"{ git status; git diff; git rev-parse HEAD; } >&2; cat "$data/x""#);
    let commit = "git add -A; git -c user.name=a -c user.email=a@b commit -qm next";
    project.does(&format!(
        "echo one | tee notes ../data/x; git init -q; {commit}; echo more >> notes"
    ));
    project.reruns("one");
    project.does(&format!("echo new | tee notes other; {commit}")).is_cached("one");
    project.does("echo two > ../data/x").reruns("two");
}

#[test]
fn a_file_edited_while_its_job_runs_keeps_the_result_and_reruns_next_time() {
    let project = job(r#"exec 3< "$data/x"; hold a; cat <&3"#);
    project.does("echo one > ../data/x");
    let run = project.spawn("");
    project.await_marks("a", 1);
    project.does("echo two > ../data/x").release("a");
    assert_eq!(run.finish().exits(0).read("a", "x"), "two\n");
    // The job opened `one` and read `two`, so its result is that of neither.
    let reason = project.does("echo one > ../data/x").reruns("one");
    assert_eq!(reason, "file ../data/x changed while the job ran");
}

#[test]
fn a_file_only_touched_while_its_job_runs_reruns_nothing() {
    let project = job(r#"cat "$data/x"; hold a"#);
    project.does("echo one > ../data/x");
    let run = project.spawn("");
    project.await_marks("a", 1);
    project.does("touch -t 200101010000 ../data/x").release("a");
    run.finish().exits(0);
    project.is_cached("one");
}

#[test]
fn a_job_is_checked_against_what_an_earlier_job_of_the_run_has_written() {
    let project = job(r#"cat "$data/x""#);
    let writer = format!("echo $n > {:?}", project.outside.join("data/x"));
    project.edit(
        "{a: {",
        &format!("{{first: {{with: {{n: $n}}, run: '{writer}'}}, a: {{inputs: {{first: first}},"),
    );
    project.edit("stages:", "params: {n: 1}\nstages:");
    project.run("");
    assert_eq!(project.run("--set n=2").read("a", "x"), "2\n");
}

#[test]
fn a_file_that_the_job_only_touches_before_it_reads_it_counts() {
    for opening in [r#"touch "$data/a""#, r#": >> "$data/a""#] {
        let project = job(&format!(r#"{opening}; cat "$data/a""#));
        project.reruns("");
        project.does("rm ../data/a").is_cached("");
        project.does("echo one > ../data/a").reruns("one");
        project.does("echo two > ../data/a").reruns("two");
    }
}

#[test]
fn what_the_key_of_a_declared_folder_leaves_out_is_watched() {
    let make = "mkdir ../data/.venv; touch ../data/x ../data/.venv/CACHEDIR.TAG; ln -s ../data lib";
    for protection in ["mounts", "landlock", "copies"] {
        for (declared, mebibytes) in [("$data", 0), ("lib", 40), ("lib", 257)] {
            let mut project =
                stage("files: [DECLARED],", &format!(r#"cat "{declared}/.venv/dep""#));
            let data = format!("{:?}", project.outside.join("data"));
            project.edit("DECLARED", &declared.replace("$data", &data));
            project.set_env("PIPE_PROTECTION", protection);
            project.does(&format!("{make}; truncate -s {mebibytes}M ../data/x"));
            project.does("echo one > ../data/.venv/dep").reruns("one");
            project.does("touch ../data/.venv/unrelated").is_cached("one");
            project.does("echo two > ../data/.venv/dep").reruns("two");
        }
    }
}

#[test]
fn the_counters_of_other_java_processes_and_scratch_files_that_go_rerun_nothing() {
    let project = job(r#"cat "$TMPDIR"/hsperfdata_me/* "$TMPDIR/scratch" > /dev/null; hold a"#);
    let run = project
        .does(r#"cd "$TMPDIR"; mkdir hsperfdata_me; touch hsperfdata_me/61 scratch"#)
        .spawn("");
    project.await_marks("a", 1);
    project.does(r#"cd "$TMPDIR"; echo 1 > hsperfdata_me/61; touch hsperfdata_me/62; rm scratch"#);
    project.release("a");
    run.finish().exits(0);
    project.is_cached("");
}
