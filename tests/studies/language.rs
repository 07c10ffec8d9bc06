//! Ranges, defaults, and all the parts of a study together.

use crate::project::{NOTHING, Project};

fn labels(labels: &str, options: &str) -> crate::project::Output {
    let yaml = format!(
        "params: {{p: 0}}\nstages:\n  a:\n    matrix:\n      i: {labels}\n    run: echo $p"
    );
    Project::new(&yaml).with("data/a.csv", "").sh(&format!("pipe plan p.yaml --json {options}"))
}

#[test]
fn a_range_is_as_in_python_and_a_sweeps_as_in_bash() {
    let jobs = |range, options| Vec::from_iter(labels(range, options).exits(0).jobs().into_keys());
    assert_eq!(jobs("!range 2", ""), ["a[i=0]", "a[i=1]"]);
    assert_eq!(jobs("!range [3, 5]", ""), ["a[i=3]", "a[i=4]"]);
    assert_eq!(jobs("!range [9, 2, -4]", ""), ["a[i=5]", "a[i=9]"]);
    assert_eq!(jobs("[x]", "--sweep p=0..4").len(), 5);
    labels("!range [5, 3]", "").exits(2).says("the range from 5 to 3 is empty");
    labels("!range 99999999999", "").exits(2).says("the range has over");
}

#[test]
fn another_tools_syntax_is_refused_with_ours() {
    for (written, ours) in [
        ("range(1,4)", "!range"),
        ("[range(1,4)]", "!range"),
        ("0..4", "!range"),
        ("{loguniform: [0.1, 1]}", "!log"),
        ("data/*.csv", "!glob data/*.csv"),
        ("[data/*.csv]", "!glob data/*.csv"),
    ] {
        labels(written, "").exits(2).says(ours);
    }
    labels("[x]", "--sweep 'p=range(1,4)'").exits(2).says("0..4");
    labels("{pattern: data/*.csv}", "").exits(0);
}

#[test]
fn every_command_starts_from_the_defaults() {
    let project = Project::new(
        r#"defaults: {files: [src], with: {a: 1, b: 1}}
stages:
  one: {run: echo "$a $b $(cat src/x)" > "$out/x"}
  two: {with: {b: 2}, run: echo "$a $b $(cat src/x)" > "$out/x"}
  signals: {uses: simulate, with: {waveform: pulse, count: 2}}"#,
    )
    .with("src/x", "x");
    let run = project.run("");
    assert_eq!([run.read("one", "x"), run.read("two", "x")], ["1 1 x\n", "1 2 x\n"]);
    project.write("src/x", "y");
    assert_eq!(project.run("").ran(), ["one", "two"]);
}

#[test]
fn a_whole_study_runs_in_one_go_and_then_is_cached() {
    let project = Project::new(
        r#"defaults: {files: [src], memory: 64MiB}
search:
  trials: 6
  space: {rate: !log [1e-4, 1e-1], depth: !int [1, 4], model: [mlp, cnn]}
stages:
  fit:
    matrix: {seed: !range 2}
    run: echo "{\"accuracy\":$rate}" > "$out/metrics.json"; echo "$depth $model" > "$out/x"
  best:
    inputs: {runs: fit}
    select: {max: accuracy, over: [seed]}
  final:
    inputs: {winner: best}
    gather: [seed]
    run: echo "$rate" > "$out/rate"
  table: {inputs: {fits: fit}, gather: all, run: cp "$fits/index.csv" "$out"}
  report:
    uses: report
    inputs: {fit: fit}
    gather: all
    with: {metrics: {accuracy: {goal: max}}}"#,
    )
    .with("src/fit.py", "");
    let run = project.run("");
    let index = run.read("table", "index.csv");
    assert!(index.starts_with("seed,trial,rate,depth,model,path\n"), "{index}");
    let rows = index.lines().skip(1).map(|row| Vec::from_iter(row.split(',')));
    let rate = |row: &Vec<&str>| row[2].parse::<f64>().unwrap();
    let best = rows.max_by(|a, b| rate(a).total_cmp(&rate(b))).unwrap();
    assert_eq!(run.read(&format!("final[trial={}]", best[1]), "rate").trim(), best[2]);
    let drawn = format!("It has rate = {}, depth = {}, model = {}.", best[2], best[3], best[4]);
    assert!(run.read("report", "index.html").contains(&drawn));
    assert_eq!(project.run("").ran(), NOTHING);
}

#[test]
fn a_script_that_is_plainly_run_counts_as_declared() {
    let yaml = r#"stages:
  plain: {run: bash -e ./fit.sh > "$out/x"}
  own: {run: echo 'echo own' > fit.sh; bash fit.sh > "$out/x"}"#;
    let project = Project::new(yaml).with("fit.sh", "echo one");
    let run = project.run("");
    assert_eq!([run.read("plain", "x"), run.read("own", "x")], ["one\n", "own\n"]);
    project.write("fit.sh", "echo two");
    let run = project.run("");
    assert_eq!((run.ran(), run.read("plain", "x")), (vec!["plain".into()], "two\n".into()));
    project.edit("plain: {", "plain: {files: [fit.sh], ");
    assert_eq!(project.run("").ran(), NOTHING);
}

#[test]
fn a_profile_takes_a_param_out_of_a_search() {
    let project = Project::new(
        "profiles: {fixed: {a: 5}}\nsearch: {trials: 3, space: {a: [1, 2]}}\nstages: {s: {run: echo $a > \"$out/a\"}}",
    );
    assert_eq!(project.run("--profile fixed").read("s", "a"), "5\n");
}
