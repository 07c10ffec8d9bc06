//! `search:`, at random and with TPE.

use crate::project::{Output, Project};
use std::collections::BTreeSet;

const TPE: &str = r#"
search:
  trials: 18
  method: tpe
  goal: {stage: fit, min: loss}
  space:
    x: !uniform [0, 1]
    depth: !int [1, 4]
stages:
  fit:
    run: |
      echo "$x $depth" > "$out/values"
      awk -v x="$x" 'BEGIN { printf "{\"loss\": %.9f}", x }' > "$out/metrics.json"
"#;

fn with_method(method: &str) -> Project {
    let project = Project::new(TPE);
    if method == "random" {
        project.edit("  method: tpe\n  goal: {stage: fit, min: loss}\n", "");
    }
    project
}

/// What each trial was given, in their order.
fn values(run: &Output) -> Vec<String> {
    (0..run.jobs().len()).map(|it| run.read(&format!("fit[trial={it}]"), "values")).collect()
}

#[test]
fn more_trials_reuse_the_earlier_ones() {
    for method in ["random", "tpe"] {
        let project = with_method(method);
        // 18 trials end in the middle of a round.
        let few = values(&project.run(""));
        project.edit("trials: 18", "trials: 23");
        let more = project.run("");
        assert_eq!(more.ran(), Vec::from_iter((18..23).map(|it| format!("fit[trial={it}]"))));
        assert_eq!(values(&more)[..18], few);
    }
}

#[test]
fn the_number_of_cores_changes_no_trial_and_the_seed_all() {
    for method in ["random", "tpe"] {
        let serial = values(&with_method(method).run("-j 1"));
        let project = with_method(method);
        assert_eq!(values(&project.run("-j 4")), serial);
        project.edit("trials: 18", "trials: 18\n  seed: 1");
        assert_eq!(project.run("").ran().len(), 18);
    }
}

#[test]
fn a_killed_search_resumes_with_the_same_trials() {
    let project = Project::new(TPE);
    project.edit("      echo", "      if [ $trial = 14 ]; then hold late; fi\n      echo");
    let running = project.spawn("-j 1");
    project.await_marks("late", 1);
    running.kill();
    project.release("late");
    let resumed = project.run("");
    assert!(resumed.with_status("cached").len() >= 12);
    assert_eq!(values(&resumed), values(&Project::new(TPE).run("")));
}

#[test]
fn tpe_goes_where_its_goal_points() {
    let late_mean = |goal: &str| {
        let project = Project::new(&TPE.replace("min:", goal).replace("trials: 18", "trials: 24"));
        let x = |it: &String| it.split(' ').next().unwrap().parse::<f64>().unwrap();
        values(&project.run(""))[12..].iter().map(x).sum::<f64>() / 12.0
    };
    let (least, greatest) = (late_mean("min:"), late_mean("max:"));
    assert!(least < 0.3 && greatest > 0.7, "{least} and {greatest}");
}

#[test]
fn a_small_space_is_covered_before_any_trial_repeats() {
    for method in ["random", "tpe"] {
        let project = with_method(method);
        project.edit("!uniform [0, 1]", "[0.1, 0.2, 0.3, 0.4]");
        let values = values(&project.run(""));
        assert_eq!(BTreeSet::from_iter(&values[..16]).len(), 16, "{values:?}");
    }
}

#[test]
fn a_failed_trial_fails_the_run_but_does_not_end_the_search() {
    for method in ["random", "tpe"] {
        let project = with_method(method);
        project.edit("      echo", "      case $trial in 0|13) exit 1; esac\n      echo");
        let run = project.fail("-j 1");
        assert_eq!(run.with_status("failed"), ["fit[trial=0]", "fit[trial=13]"]);
        assert_eq!(run.ran().len(), 16);
    }
}

#[test]
fn a_search_whose_trials_all_fail_tries_each_and_has_no_winner() {
    for method in ["random", "tpe"] {
        let project = with_method(method);
        project.edit("      echo", "      exit 1\n      echo");
        project.edit("stages:", "stages:\n  best: {inputs: {runs: fit}, select: {min: loss}}");
        let run = project.fail("");
        assert_eq!(run.with_status("failed").iter().filter(|it| it.starts_with("fit")).count(), 18);
        assert!(run.jobs().values().all(|job| job["path"].is_null()), "{run:?}");
    }
}

#[test]
fn a_faulty_search_is_refused_before_anything_runs() {
    for (old, new, message) in [
        ("[0, 1]", "[1, 0]", "7:8: the first bound must be the lesser, and these are 1 and 0"),
        ("[1, 4]", "[4, 1]", "the first bound must be the lesser, and these are 4 and 1"),
        ("[1, 4]", "[4, 4]", "for one value, write a list of one choice: `[4]`"),
        ("[1, 4]", "[1, 2.5]", "expected a whole number, found `2.5`"),
        ("!uniform", "!log", "the bounds of `!log` must be above 0"),
        ("!uniform [0, 1]", "[]", "expected a list of choices"),
        ("stage: fit", "stage: fitt", "unknown stage `fitt`; did you mean `fit`?"),
        ("method: tpe", "method: tep", "unknown method `tep`"),
        ("  method: tpe\n", "", "a random search has no use for a goal"),
        ("  goal: {stage: fit, min: loss}\n", "", "`tpe` needs a goal"),
    ] {
        let project = Project::new(TPE);
        project.edit(old, new);
        project.spawn("").finish().exits(2).says(message);
    }
}

#[test]
fn a_goal_that_no_trial_measures_ends_the_search_after_the_random_trials() {
    let run = Project::new(&TPE.replace("min: loss", "min: los")).fail("");
    assert_eq!(run.ran().len(), 12);
    run.says("has no metric `los`; did you mean `loss`?");
}

#[test]
fn a_plan_lists_the_trials_that_are_known_and_says_that_more_follow() {
    let project = Project::new(TPE);
    let plan = project.plan("");
    assert_eq!(plan.with_status("outdated").len(), 12);
    assert_eq!(plan.json()["unknown"][0]["depends_on"], "what the search proposes");
    project.run("");
    let plan = project.plan("");
    assert_eq!(plan.with_status("cached").len(), 18);
    assert!(plan.json()["unknown"][0].is_null());

    let plan = with_method("random").plan("");
    assert_eq!(plan.with_status("outdated").len(), 18);
    assert!(plan.json()["unknown"][0].is_null());
}

#[test]
fn a_built_in_gets_the_setting_that_is_searched() {
    let project = Project::new(
        r#"
search:
  trials: 16
  method: tpe
  goal: {stage: weigh, max: bytes}
  space: {count: !int [1, 40]}
stages:
  signals: {uses: simulate, with: {waveform: pulse, length: 64, count: $count}}
  weigh:
    inputs: {signals: signals}
    run: |
      echo "$count" > "$out/count"
      echo "{\"bytes\": $(wc -c < "$signals/signals.npy")}" > "$out/metrics.json"
"#,
    );
    let run = project.run("");
    for trial in 0..16 {
        let count = run.read(&format!("weigh[trial={trial}]"), "count");
        let signals = std::fs::read(run.path(&format!("signals[trial={trial}]"), "signals.npy"));
        let shape = format!("({}, 64,", count.trim());
        assert!(String::from_utf8_lossy(&signals.unwrap()).contains(&shape), "{trial}: {shape}");
    }
}
