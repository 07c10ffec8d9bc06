//! Built-ins on the local executor.

use crate::{
    Event, Finished, Ledger, Options, Outcome, Project, Status,
    language::{self, Overrides},
    store::Store,
    testing::BUILTINS,
};
use pipe_api::Builtin;
use std::{
    fs,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

/// Runs on three cores, and interrupts once a job shows `steps`.
fn run(
    root: &Path,
    stages: &str,
    builtins: &[Builtin],
    accept: &[&str],
    steps: Option<(u64, u64)>,
) -> Finished {
    fs::write(root.join("p.yaml"), format!("stages: {{{stages}}}")).unwrap();
    let loaded = language::load(&root.join("p.yaml"), &Overrides::default(), builtins).unwrap();
    let accept = accept.iter().map(|stage| stage.to_string()).collect();
    let options = Options { cores: Some(3), keep_going: true, accept, ..Options::default() };
    let interrupt = AtomicBool::new(false);
    let mut watch = |_: &Ledger, event: Event| {
        if matches!(event, Event::Progress(it) if steps.is_some() && it.running.iter().any(|job| job.steps == steps))
        {
            interrupt.store(true, Ordering::Relaxed);
        }
    };
    Project::open(&loaded.pipeline, &options).unwrap().run(loaded, &interrupt, &mut watch).unwrap()
}

fn outcomes(finished: Finished) -> Vec<Outcome> {
    finished.ledger.outcomes().map(|it| it.1.clone()).collect()
}

#[test]
fn an_interrupted_built_in_resumes_to_the_same_bytes_with_all_the_idle_cores() {
    let root = tempfile::tempdir().unwrap();
    let stages = "a: {uses: toy, with: {steps: 4, stall: 2}}";
    let stopped = run(root.path(), stages, BUILTINS, &[], Some((2, 4)));
    assert!(stopped.interrupted && outcomes(stopped)[0].status == Status::Skipped);

    let entry = outcomes(run(root.path(), stages, BUILTINS, &[], None))[0].entry.clone().unwrap();
    let store = Store::at(&root.path().join("cache")).unwrap();
    assert_eq!(fs::read_to_string(store.path(&entry).join("steps.txt")).unwrap(), "0\n1\n2\n3\n");
    assert_eq!(fs::read_to_string(store.log(&entry)).unwrap(), "from step 2 on 3 threads\n");
}

#[test]
fn a_built_in_that_panics_or_times_out_fails_only_its_job() {
    let root = tempfile::tempdir().unwrap();
    let stages = "a: {uses: toy, with: {panics: true}}, b: {uses: toy, timeout: 10ms, with: {steps: 1, stall: 0}}, c: {uses: toy}";
    let outcomes = outcomes(run(root.path(), stages, BUILTINS, &[], None));
    assert_eq!(outcomes[0].explanation(), Some("the built-in `toy` panicked: as asked"));
    assert_eq!(outcomes[1].explanation(), Some("timed out after 10ms"));
    assert_eq!(outcomes[2].status, Status::Ran);
}

#[test]
fn a_new_fingerprint_reruns_a_built_in_unless_it_is_accepted() {
    let root = tempfile::tempdir().unwrap();
    let with_code = |code, accept: &[&str]| {
        outcomes(run(
            root.path(),
            "a: {uses: toy}",
            &[Builtin { code, ..BUILTINS[0] }],
            accept,
            None,
        ))
        .remove(0)
    };
    with_code(2, &[]);
    let rerun = with_code(3, &[]);
    assert!(
        rerun.status == Status::Ran
            && rerun.reason.unwrap().starts_with("the built-in's code changed")
    );
    let accepted = with_code(4, &["a"]);
    assert!(accepted.status == Status::Cached && accepted.entry.unwrap().accepted);
}

#[test]
fn accept_overlooks_a_new_setting_only_at_its_default() {
    let before = Builtin {
        code: 0,
        check: |with, inputs| {
            let mut checked = (BUILTINS[0].check)(with, inputs)?;
            checked.settings.as_object_mut().unwrap().remove("steps");
            Ok(checked)
        },
        ..BUILTINS[0]
    };
    for (with, status) in [("{}", Status::Cached), ("{steps: 2}", Status::Ran)] {
        let root = tempfile::tempdir().unwrap();
        run(root.path(), "a: {uses: toy}", &[before], &[], None);
        let after =
            run(root.path(), &format!("a: {{uses: toy, with: {with}}}"), BUILTINS, &["a"], None);
        assert_eq!(outcomes(after)[0].status, status);
    }
}
