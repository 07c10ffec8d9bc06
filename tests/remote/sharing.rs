//! What is pushed, what is fetched, and what is left.

use super::*;
use crate::project::NOTHING;

#[test]
fn a_clone_runs_nothing_and_fetches_only_what_it_needs() {
    let shared = Shared::new();
    let first = shared.filled_by(CHAIN);
    assert_eq!(push(&first, "").json()["present"], 3);

    let clone = shared.project(CHAIN);
    assert_eq!(left(&clone.plan("--check")), ["data", "model", "report"]);
    assert!(!clone.has("cache"));
    let run = clone.run("");
    assert!(run.ran().is_empty());
    assert_eq!(left(&run), ["data", "model"]);
    assert_eq!(clone.read("reports/p/report.txt"), "one\n20000\n");
    assert!(!holds(&clone, IN_DATA) && !holds(&clone, IN_MODEL));

    let before = shared.objects();
    let run = clone.run("--set title=two").says("fetch 1 result");
    assert_eq!((run.ran(), left(&run)), (vec!["report".into()], vec!["data".into()]));
    assert_eq!(run.read("report", "report.txt"), "two\n20000\n");
    assert!(!holds(&clone, IN_DATA));
    assert_eq!(shared.objects(), before, "a run pushes nothing");
}

#[test]
fn a_pull_gives_the_same_files_modes_and_logs() {
    let shared = Shared::new();
    let (first, clone) = (shared.filled_by(CHAIN), shared.project(CHAIN));
    assert_eq!(pull(&clone, "").exits(0).json()["fetched"]["results"], 3);
    assert_eq!(pull(&clone, "").exits(0).json()["fetched"]["results"], 0);
    let show = r#"pipe log p.yaml data --no-remote; cd "$(pipe path p.yaml model --no-remote)"
                  ls -lR | cut -c 1-10; find . | sort; cat deep/model.txt; bash -c ./tool"#;
    let shown = clone.sh(show).exits(0).stdout;
    assert_eq!(shown, first.sh(show).stdout);
    assert!(shown.starts_with("making data\n") && shown.ends_with("hello\n"));
    clone.sh("pipe cache verify").exits(0);
    assert_eq!(pull(&clone, "--set rows=5").exits(0).json()["lacking"], 3);
}

#[test]
fn a_file_of_several_parts_comes_back_whole() {
    let yaml = "stages: {big: {run: 'head -c 34000001 /dev/urandom > \"$out/x\"'}}";
    let shared = Shared::new();
    let (first, clone) = (shared.filled_by(yaml), shared.project(yaml));
    let [ours, theirs] = [clone, first].map(|it| fs::read(it.run("").path("big", "x")).unwrap());
    assert!(ours == theirs);
}

#[test]
fn what_was_left_is_remembered_and_is_made_again_if_it_is_needed_without_a_remote() {
    let shared = Shared::new();
    let (_first, clone) = (shared.filled_by(CHAIN), shared.project(CHAIN));
    clone.run("");
    fs::remove_file(clone.root.join("site.yaml")).unwrap();
    assert_eq!(clone.run("").ran(), NOTHING);
    clone.sh("pipe path p.yaml report").exits(0);
    clone.sh("pipe path p.yaml data").exits(1).says("left on a remote");
    assert_eq!(clone.plan("--no-remote").with_status("outdated"), ["data"]);
    assert_eq!(clone.plan("--set title=two").with_status("outdated"), ["data"]);
    assert_eq!(clone.run("--set title=two").ran(), ["data", "model", "report"]);
}

#[test]
fn each_command_fetches_what_it_shows() {
    let shared = Shared::new();
    let _first = shared.filled_by(CHAIN);
    for (command, shown, has_data) in [
        ("pipe results p.yaml --format csv | cut -d , -f 1-4", "model,20000,one,3", false),
        (r#"head -n 1 "$(pipe path p.yaml model)/deep/model.txt""#, "20000", false),
        (
            r#"pipe shell p.yaml report -- bash -c 'head -n 1 "$model/deep/model.txt"'"#,
            "20000",
            false,
        ),
        ("pipe log p.yaml data", "making data", true),
        ("pipe log p.yaml data -f", "making data", true),
        ("pipe run p.yaml data 2>&1", "fetched 1 result", true),
        ("pipe plan p.yaml", "3 cached (3 on the remote)", false),
    ] {
        let clone = shared.project(CHAIN);
        let printed = clone.sh(command).exits(0).stdout;
        assert!(printed.contains(shown), "{command}: {printed}");
        assert_eq!(holds(&clone, IN_DATA), has_data, "{command}");
    }
}

#[test]
fn a_winner_is_picked_without_fetching_the_candidates() {
    let yaml = r#"
stages:
  fit:
    matrix: {n: [1, 2, 3]}
    run: |
      seq 20000 | sed "s/^/model $n /" > "$out/model"
      echo "{\"score\": $((n % 3))}" > "$out/metrics.json"
  best:
    inputs: {fits: fit}
    select: {max: score}
  use:
    inputs: {best: best}
    run: head -n 1 "$best/model" > "$out/line"
"#;
    let shared = Shared::new();
    let (_first, clone) = (shared.filled_by(yaml), shared.project(yaml));
    assert_eq!(clone.run("").ran(), NOTHING);
    assert!(holds(&clone, "model 2 1\n") && !holds(&clone, "model 2 2\n"));
    assert_eq!(clone.run("--force use").ran().len(), 1);
    assert!(holds(&clone, "model 2 2\n") && !holds(&clone, "model 1 2\n"));
}

#[test]
#[cfg(target_os = "linux")]
fn what_a_command_was_seen_to_use_is_checked_where_it_is_fetched() {
    let shared = Shared::new();
    let setting = tempfile::NamedTempFile::new().unwrap();
    let yaml = format!("stages: {{a: {{run: 'cat {} > \"$out/x\"'}}}}", setting.path().display());
    for text in ["old", "new"] {
        fs::write(&setting, text).unwrap();
        let project = shared.project(&yaml);
        let run = project.run("");
        assert_eq!(run.ran(), ["a"]);
        assert_eq!(run.reason("a").contains("does not hold here: file /"), text == "new");
        push(&project, "").exits(0);
    }
    for text in ["old", "new"] {
        fs::write(&setting, text).unwrap();
        let clone = shared.project(&yaml);
        let run = clone.run("");
        assert_eq!((run.ran(), run.read("a", "x")), (vec![], text.into()));
        fs::write(&setting, "third").unwrap();
        assert_eq!(clone.run("").ran(), ["a"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_change_to_what_was_left_on_the_remote_is_named() {
    let yaml = CHAIN.replace("echo making data", "bash greet.sh");
    let shared = Shared::new();
    let [first, clone] = [(); 2].map(|()| shared.project(&yaml).with("greet.sh", "echo one"));
    first.run("");
    push(&first, "").exits(0);
    assert_eq!(left(&clone.run("")), ["data", "model"]);
    assert_eq!(clone.plan("--set rows=5").reason("data"), "rows: 20000 → 5");
    clone.write("greet.sh", "echo other");
    assert!(clone.plan("").reason("data").contains("greet.sh"));
    fs::remove_file(clone.root.join("site.yaml")).unwrap();
    assert!(clone.run("").reason("data").contains("greet.sh"));
}

#[test]
fn a_forced_job_runs_and_its_push_replaces_the_remotes_result() {
    let yaml = "stages: {a: {run: 'od -N 16 /dev/urandom > \"$out/x\"'}}";
    let shared = Shared::new();
    let (_first, second, third) =
        (shared.filled_by(yaml), shared.project(yaml), shared.project(yaml));
    let run = second.run("--force a");
    assert_eq!(run.ran(), ["a"]);
    push(&second, "").exits(0);
    assert_eq!(third.run("").read("a", "x"), run.read("a", "x"));
}

#[test]
fn a_remote_is_named_on_the_command_line_or_in_a_site_file() {
    let project =
        Project::new(CHAIN).with("site.yaml", "not: [yaml").with("etc/lab.yaml", "remote: store");
    project.run("");
    push(&project, "").exits(2).says("name a remote");
    push(&project, "--site etc/lab.yaml").exits(0);
    fs::remove_dir_all(project.root.join("cache")).unwrap();
    assert_eq!(left(&project.plan("--remote etc/store")).len(), 3);
    assert_eq!(project.run("--site etc/lab.yaml").ran(), NOTHING);
}
