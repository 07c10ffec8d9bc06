//! Commands are watched on the nodes.

use super::{Cluster, HOLD, STATE, Scheduler, on_both};
use crate::project::{NOTHING, until};
use rustix::process::Signal;

on_both!(an_undeclared_file_counts, a_resumed_job_depends_on_what_its_first_try_read);

fn an_undeclared_file_counts(scheduler: Scheduler) {
    let cluster = Cluster::new(scheduler, "\n  a: {run: 'cp \"$marks/x\" \"$out\"'}");
    let put = |text| std::fs::write(cluster.marks.path().join("x"), text).unwrap();
    put("one");
    assert_eq!(cluster.submit("").finish().exits(0).read("a", "x"), "one");
    assert_eq!(cluster.locally("").ran(), NOTHING);
    put("two");
    let run = cluster.submit("").finish().exits(0);
    assert!(run.read("a", "x") == "two" && run.reason("a").ends_with("/x changed"), "{run:?}");
    put("one");
    assert_eq!(cluster.submit("").finish().exits(0).ran(), NOTHING);
}

fn a_resumed_job_depends_on_what_its_first_try_read(scheduler: Scheduler) {
    let run = format!(
        r#"[ -e "$checkpoint/x" ] || {{ cp "$marks/x" "$checkpoint"; {HOLD}; }}; cp -r "$checkpoint/." "$out""#
    );
    let cluster = Cluster::new(scheduler, &format!("\n  a: {{run: '{run}'}}"));
    let put = |text| std::fs::write(cluster.marks.path().join("x"), text).unwrap();
    put("one");
    let first = cluster.submit("");
    until(|| cluster.count("started") == 1);
    first.signal(Signal::INT);
    first.finish().exits(130);
    let resumed = cluster.submit("").finish().exits(0);
    assert_eq!(
        (crate::project::tree(&resumed.path("a", "")).len(), cluster.count("started")),
        (1, 1)
    );
    cluster.release();
    put("two");
    assert_eq!(cluster.locally("").read("a", "x"), "two");
}

/// As with `module load`, the node finds a Python that the submitting shell does not.
#[test]
#[ignore = "needs Slurm in PIPE_CLUSTERS, and Debian's python3"]
fn an_upgrade_in_the_venv_that_the_setup_activates_reruns() {
    let stages = "\n  a: {run: 'python -c \"import used; print(used.VALUE)\" > \"$out/x\"'}";
    let cluster = Cluster::within(Scheduler::Slurm, STATE.clone(), stages);
    let install = |venv: &str, version: u8| {
        let script = format!(
            "/usr/bin/python3 -m venv --without-pip ../{venv}; cd ../{venv}/lib/*/site-packages; rm -rf used*
             mkdir used-{version}.dist-info; echo 'VALUE = {}' > used.py",
            "9".repeat(version.into())
        );
        cluster.sh(&script).exits(0);
        let path = cluster.outside.join(venv).join("bin");
        cluster.write("site.yaml", &format!("poll: 1s\nsetup: PATH={}:$PATH\n", path.display()));
    };
    install("venv", 1);
    assert_eq!(cluster.submit("").finish().exits(0).read("a", "x"), "9\n");
    assert_eq!(cluster.submit("").finish().exits(0).ran(), NOTHING);
    assert_eq!(cluster.locally("").ran(), NOTHING);
    install("venv", 2);
    assert_eq!(cluster.submit("").finish().exits(0).reason("a"), "package used changed: 1 → 2");
    install("other", 3);
    let run = cluster.submit("").finish().exits(0);
    assert_eq!([run.reason("a"), run.read("a", "x")], ["the site's setup changed", "999\n"]);
}
