//! Finished work is not discarded because a file was edited meanwhile.

use super::*;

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
