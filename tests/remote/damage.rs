//! A remote that is damaged, or is not there.

use super::*;
use crate::project::NOTHING;

#[test]
fn a_damaged_file_is_named_its_job_runs_and_the_next_push_mends_it() {
    type Harm = fn(&std::path::Path, Vec<u8>);
    let harms: [(Harm, &str); 4] = [
        (|path, bytes| fs::write(path, vec![0; bytes.len()]).unwrap(), "does not match its hash"),
        (|path, bytes| fs::write(path, &bytes[1..]).unwrap(), "another size"),
        (|path, bytes| fs::write(path, bytes.repeat(2)).unwrap(), "another size"),
        (|path, _| fs::remove_file(path).unwrap(), "it is missing"),
    ];
    for (harm, words) in harms {
        let shared = Shared::new();
        let (_first, clone) = (shared.filled_by(CHAIN), shared.project(CHAIN));
        let object = shared.object_with(IN_MODEL);
        harm(&object, fs::read(&object).unwrap());
        pull(&shared.project(CHAIN), "")
            .exits(1)
            .says(words)
            .says("someone who has the result can mend it with `pipe cache push --force`");

        let run = clone.run("--set title=two").says(object.to_str().unwrap()).says(words);
        assert_eq!(run.ran(), ["model", "report"]);
        assert_eq!(run.reason("model"), "its result on the remote is damaged");
        assert_eq!(run.read("report", "report.txt"), "two\n20000\n");
        push(&clone, "").exits(0);
        assert_eq!(pull(&shared.project(CHAIN), "").exits(0).json()["fetched"]["results"], 3);
    }
}

#[test]
fn a_damaged_manifest_is_named_and_a_forced_push_mends_everything() {
    let shared = Shared::new();
    let (first, clone) = (shared.filled_by(CHAIN), shared.project(CHAIN));
    let name = shared.spoil(r#""stage":"model""#);
    assert_eq!(clone.run("").says(&name).ran(), ["model"]);
    shared.spoil(IN_DATA);
    push(&first, "--force").exits(0);
    assert_eq!(pull(&shared.project(CHAIN), "").exits(0).json()["fetched"]["results"], 3);
}

#[test]
fn a_result_whose_record_is_damaged_is_not_taken() {
    let yaml = "stages: {a: {run: 'echo a > \"$out/x\"'}}";
    let shared = Shared::new();
    let (_first, clone) = (shared.filled_by(yaml), shared.project(yaml));
    let name = shared.spoil(r#""facts""#);
    assert_eq!(clone.run("").says(&name).ran(), ["a"]);
}

#[test]
fn a_result_that_rotted_in_the_cache_is_fetched_again() {
    let shared = Shared::new();
    let first = shared.filled_by(CHAIN);
    fs::write(first.run("").path("report", "report.txt"), "junk").unwrap();
    let run = first.run("");
    assert_eq!((run.ran(), run.read("report", "report.txt")), (vec![], "one\n20000\n".into()));
}

/// `noise` gives other bytes each time. `late` needs its files only once `gate` has run, and by
/// then `slow` is at work on what came of the old bytes.
const OVERTAKEN: &str = r#"
params: {round: 1}
stages:
  noise:
    run: (od -N 16 /dev/urandom; seq 20000) > "$out/x"
  head:
    inputs: {noise: noise}
    run: head -n 1 "$noise/x" > "$out/x"
  slow:
    matrix: {copy: [1, 2, 3]}
    inputs: {head: head}
    max_jobs: 1
    run: test $round = 1 || hold slow; echo $copy > "$out/copy"; cp "$head/x" "$out"
  gate:
    run: test $round = 1 || hold gate; echo $round > "$out/x"
  late:
    inputs: {noise: noise, gate: gate}
    run: head -n 1 "$noise/x" > "$out/x"
  all:
    inputs: {slow: slow, late: late}
    gather: all
    run: cat "$slow"/*/x "$late"/*/x | uniq -c > "$out/x"
"#;

#[test]
fn when_a_result_is_lost_in_mid_run_all_that_came_of_it_is_made_again() {
    let shared = Shared::new();
    let (first, clone) = (shared.filled_by(OVERTAKEN), shared.project(OVERTAKEN));
    shared.spoil(IN_DATA);
    let running = clone.spawn("--set round=2 -j 3");
    clone.await_marks("slow", 1);
    clone.release("gate");
    running.await_stderr("ran head");
    clone.release("slow");
    let run = running.finish().exits(0);
    assert_eq!(run.ran().len(), 8);
    assert_ne!(run.read("head", "x"), first.run("").read("head", "x"));
    assert_eq!(run.read("all", "x").trim_start(), format!("4 {}", run.read("head", "x")));
    assert_eq!(clone.run("--set round=2").ran(), NOTHING);
}

#[test]
fn a_remote_that_is_not_there_is_named_once_and_the_run_goes_on() {
    let project = Project::new(CHAIN);
    let run = project.run("--remote nowhere").says("nowhere: there is no such folder");
    assert_eq!((run.ran().len(), run.stderr.matches("warning").count()), (3, 1));
    pull(&project, "--remote nowhere --set rows=1").exits(1).says("cannot use the remote");
}
