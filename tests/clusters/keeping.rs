//! A job on a node loses no more than one here does.

use super::{Cluster, HOLD, Scheduler, on_both};
use crate::project::{NOTHING, until};
use std::{fs, os::unix::fs::MetadataExt};

on_both!(
    a_job_alters_no_original_and_widens_no_private_file,
    a_failed_jobs_folder_and_output_come_back,
    an_edit_costs_neither_a_running_job_nor_a_queued_one,
);

fn a_job_alters_no_original_and_widens_no_private_file(scheduler: Scheduler) {
    let cluster = Cluster::new(
        scheduler,
        r#"
  model: {local: true, run: 'echo 1 > "$out/x"; truncate -s 257M "$out/big"'}
  use:
    inputs: {model: model}
    gather: all
    files: [raw, secret]
    run: |
      cp secret "$out"
      cd "$model"; find . -type f | sort > "$out/found"; cd -
      rm -f "$model/job/x" raw/a.csv || true"#,
    );
    cluster.write("raw/a.csv", "a");
    let make = "truncate -s 257M raw/big; echo key > secret; chmod 600 secret; chown -R daemon: .";
    cluster.sh(make).exits(0);
    for protection in ["mounts", "landlock", "copies"] {
        cluster
            .write("site.yaml", &format!("poll: 1s\nsetup: export PIPE_PROTECTION={protection}"));
        let run = cluster.submit("--force use").finish().exits(0);
        assert_eq!(run.read("use", "found"), "./index.csv\n./job/big\n./job/x\n");
        assert_eq!(fs::metadata(run.path("use", "secret")).unwrap().mode() & 0o777, 0o600);
        assert_eq!([cluster.read("raw/a.csv"), run.read("model", "x")], ["a", "1\n"]);
        assert_eq!(cluster.locally("").ran(), NOTHING);
    }
}

fn a_failed_jobs_folder_and_output_come_back(scheduler: Scheduler) {
    let stage = r#"
  a: {run: 'echo half > "$out/x"; ln -s nowhere "$out/link"; echo trace > debug; false'}"#;
    let cluster = Cluster::new(scheduler, stage);
    let kept = cluster.submit("").finish().exits(1).says("kept: ").field("a", "kept");
    let read = |file| cluster.read(&format!("{kept}/{file}"));
    assert_eq!(["out/x", "folder/debug"].map(read), ["half\n", "trace\n"]);
    cluster.edit("false", "rm \"$out/link\"");
    cluster.submit("").finish().exits(0);
    assert!(!cluster.has(&kept));
}

fn an_edit_costs_neither_a_running_job_nor_a_queued_one(scheduler: Scheduler) {
    let stage = format!(
        "\n  a: {{matrix: {{i: [1, 2]}}, files: [data], run: '{HOLD}; echo $i $(cat data) > \"$out/x\"'}}"
    );
    let cluster = Cluster::new(scheduler, &stage);
    cluster.write("site.yaml", "poll: 1s\nmax_jobs: 1");
    cluster.write("data", "old");
    let run = cluster.submit("");
    until(|| cluster.count("started") > 0);
    cluster.write("data", "new");
    cluster.release();
    let run = run.finish().exits(0);
    assert_eq!([run.read("a[i=1]", "x"), run.read("a[i=2]", "x")], ["1 old\n", "2 new\n"]);
}
