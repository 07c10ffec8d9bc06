//! Graphs that grow while their jobs are on a cluster.

use super::{Cluster, Scheduler, on_both};
use crate::project::NOTHING;

on_both!(a_glob_a_fan_out_and_a_select_run_as_they_do_locally, a_stages_limit_holds_in_the_queue);

const STUDY: &str = r#"
  clean:
    matrix: {table: !glob data/*.csv}
    run: cat data/* > "$out/rows"
  split:
    run: cd "$out"; echo 1 > a; mkdir b; seq 3 > b/rows
  count:
    inputs: {parts: split, whole: split}
    matrix: {part: !each parts}
    run: |
      ls "$parts" > "$out/part"; ls "$whole" > "$out/whole"
      echo "{\"rows\": $(find "$parts" -type f -exec cat {} + | wc -l)}" > "$out/metrics.json"
  best: {inputs: {runs: count}, select: {max: rows}}
  final: {inputs: {winner: best}, run: 'cp "$winner/part" "$out"'}
  forgetful: {run: touch model.pt}
"#;

fn a_glob_a_fan_out_and_a_select_run_as_they_do_locally(scheduler: Scheduler) {
    let cluster = Cluster::new(scheduler, STUDY);
    cluster.write("data/x.csv", "x\n");
    cluster.write("data/y.csv", "y\n");
    let run = cluster.submit("").finish().exits(0).says("left `$out` empty, but wrote `model.pt`");
    assert_eq!(run.read("clean[table=data/y.csv]", "rows"), "y\n");
    assert_eq!(run.read("count[part=a]", "part"), "a\n");
    assert_eq!(run.read("count[part=a]", "whole"), "a\nb\n");
    assert_eq!(run.read("final[part=b]", "part"), "b\n");
    assert_eq!(cluster.locally("").ran(), NOTHING);

    cluster.write("data/z.csv", "z\n");
    cluster.edit("echo 1 > a", "echo 2 > a");
    let ran = cluster.submit("").finish().exits(0).ran();
    assert!(ran.contains(&"clean[table=data/z.csv]".into()), "{ran:?}");
    assert!(!ran.contains(&"clean[table=data/x.csv]".into()), "{ran:?}");
}

/// A job of `each` fails if another is running.
const LIMITED: &str = r#"
  split: {local: true, run: 'cd "$out"; touch a b c'}
  each:
    inputs: {parts: split}
    matrix: {part: !each parts}
    max_jobs: 1
    run: mkdir "$marks/busy"; sleep 1; rmdir "$marks/busy"; echo "$part" > "$out/name"
"#;

fn a_stages_limit_holds_in_the_queue(scheduler: Scheduler) {
    let limited_by_stage = Cluster::new(scheduler, LIMITED);
    let limited_by_site = Cluster::new(scheduler, &LIMITED.replace("    max_jobs: 1\n", ""));
    limited_by_site.write("site.yaml", "poll: 1s\nmax_jobs: 1\n");
    for running in [limited_by_stage.submit(""), limited_by_site.submit("")] {
        let run = running.finish().exits(0);
        assert_eq!(run.ran().len(), 4);
        // Jobs that are let into the queue together share one call.
        assert_eq!(run.json()["scheduler_calls"]["submit"], 3);
    }
}
