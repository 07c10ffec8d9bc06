//! What a failed job has made is kept.

use super::*;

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
