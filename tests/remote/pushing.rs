//! Which result a push leaves on the remote, and what it says of those that it cannot send.

use super::*;

/// `noise` gives other bytes each time, and too many for its manifest.
const NOISY: &str = r#"
stages:
  noise:
    run: (od -N 16 /dev/urandom; seq 20000) > "$out/x"
  head:
    inputs: {noise: noise}
    run: head -n 1 "$noise/x" > "$out/x"
"#;

/// What a fresh clone gets.
fn noise_on(shared: &Shared) -> String {
    shared.project(NOISY).run("noise").read("noise", "x")
}

#[test]
fn a_pull_brings_the_result_that_replaced_a_remembered_one() {
    let shared = Shared::new();
    let (first, second) = (shared.filled_by(NOISY), shared.project(NOISY));
    assert_eq!(left(&second.run("")), ["noise"]);
    let forced = first.run("--force noise").read("noise", "x");
    let said = first.sh("pipe cache push p.yaml").exits(0).stdout;
    assert!(said.contains("replaced 1 result"), "{said}");
    pull(&second, "").exits(0);
    assert!(second.run("--no-remote").read("noise", "x") == forced);
    assert_eq!(push(&second, "").exits(0).json()["present"], 2);
    assert!(noise_on(&shared) == forced);
}

#[test]
fn an_older_or_a_fetched_result_replaces_another_only_by_force() {
    let shared = Shared::new();
    let older = shared.project(NOISY);
    let old = older.run("").read("noise", "x");
    let (_newer, fetcher) = (shared.filled_by(NOISY), shared.project(NOISY));
    pull(&fetcher, "").exits(0);
    let before = noise_on(&shared);
    assert_eq!(push(&older, "noise").exits(0).json()["superseded"], 1);
    assert!(noise_on(&shared) == before && before != old);
    // The older file was not uploaded.
    shared.object_with(IN_DATA);

    assert_eq!(push(&older, "--force").exits(0).json()["replaced"], 1);
    let pushed = push(&fetcher, "").exits(0).json();
    assert_eq!([&pushed["replaced"], &pushed["superseded"]], [0, 1]);
    assert!(noise_on(&shared) == old);
}

#[test]
fn a_push_counts_the_results_that_were_left_on_another_remote() {
    let shared = Shared::new();
    let (_first, clone) = (shared.filled_by(CHAIN), shared.project(CHAIN));
    clone.run("");
    assert_eq!(push(&clone, "").exits(0).json()["elsewhere"], 0);
    let pushed = push(&clone, "--remote new").exits(1);
    let pushed = pushed.says("2 results are not here; `pipe cache pull` them first").json();
    assert_eq!([&pushed["sent"]["results"], &pushed["elsewhere"]], [1, 2]);
    pull(&clone, "").exits(0);
    assert_eq!(push(&clone, "--remote new").exits(0).json()["sent"]["results"], 2);
}

#[test]
fn the_jobs_before_a_select_with_no_winner_are_sent() {
    let yaml = r#"
stages:
  fit:
    matrix: {n: [1, 2]}
    run: |
      echo "{\"loss\": $n}" > "$out/metrics.json"
  best:
    inputs: {fits: fit}
    select: {max: score}
"#;
    let shared = Shared::new();
    let project = shared.project(yaml);
    project.sh("pipe run p.yaml").says("score");
    assert_eq!(push(&project, "").exits(1).says("score").json()["sent"]["results"], 2);
    assert!(shared.project(yaml).run("fit").ran().is_empty());
}
