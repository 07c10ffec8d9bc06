//! A command on a node gets what it gets at home.

use super::{Cluster, Scheduler, on_both};
use crate::project::tree;

on_both!(a_node_gives_a_command_its_values_and_surroundings_and_names_its_failed_line);

fn a_node_gives_a_command_its_values_and_surroundings_and_names_its_failed_line(
    scheduler: Scheduler,
) {
    let cluster = Cluster::new(
        scheduler,
        r#"
  data: {local: true, matrix: {seed: [1.0]}, run: 'true'}
  a:
    inputs: {data: data}
    pass_env: [SECR*]
    run: |
      printf größe | wc -m > "$out/x"
      printenv seed PYTHONUNBUFFERED HF_HOME https_proxy SECRET | tr a-z A-Z >> "$out/x"
  broken: {run: "true\nseq 1000000 | head -n 3"}"#,
    );
    let submit = || {
        let executor = cluster.pick("slurm", "htcondor");
        let variables = "HF_HOME=/hush https_proxy=me:hush@proxy.invalid";
        cluster
            .as_user(&format!("{variables} pipe run p.yaml -k --json --executor {executor}"))
            .finish()
    };
    if scheduler == Scheduler::Htcondor {
        submit().exits(2).says("`a` has `pass_env`, whose values HTCondor would show");
        cluster.write("site.yaml", "poll: 1s\npass_env: true");
    }
    let run = submit().exits(1);
    assert_eq!(run.read("a[seed=1.0]", "x"), "5\n1.0\n1\n/HUSH\nME:HUSH@PROXY.INVALID\nHUSH\n");
    assert!(run.reason("broken").starts_with("exit status 141 at line 2, `seq 1000000 | head"));
    let has_secret = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).contains("me:hush");
    assert!(!tree(&cluster.root).values().any(has_secret));
}

#[test]
#[ignore = "needs HTCondor in PIPE_CLUSTERS"]
fn htcondor_is_not_shown_a_proxys_password_unasked() {
    let cluster = Cluster::new(
        Scheduler::Htcondor,
        "\n  a: {run: 'echo ${HTTPS_PROXY-none} $HF_HOME > \"$out/x\"'}",
    );
    for (proxy, expected) in [("proxy.invalid", "proxy.invalid"), ("me:hush@proxy.invalid", "none")]
    {
        let run = cluster.as_user(&format!(
            "HF_HOME=/hf https_proxy=proxy.invalid HTTPS_PROXY={proxy} \
             pipe run p.yaml --json --executor htcondor --force a"
        ));
        assert_eq!(run.finish().exits(0).read("a", "x"), format!("{expected} /hf\n"));
    }
}
