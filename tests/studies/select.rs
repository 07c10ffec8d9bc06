//! `select`: the jobs that win go on.

use crate::project::{NOTHING, Project};

/// Each of `scores` is a model's, and `fail` makes its job fail.
fn study(scores: &str, select: &str) -> Project {
    Project::new(&format!(
        r#"stages:
  fit:
    matrix: {{model: {scores}}}
    with: {{score: $model}}
    run: |
      [ "$score" != fail ]
      echo "{{\"score\": $score}}" > "$out/metrics.json"
  best: {{inputs: {{runs: fit}}, select: {select}}}
  final: {{inputs: {{winner: best}}, run: cp "$winner/metrics.json" "$out"; echo "$model" > "$out/name"}}"#
    ))
}

fn finals(run: &crate::project::Output) -> Vec<String> {
    run.jobs().into_keys().filter(|name| name.starts_with("final")).collect()
}

#[test]
fn the_best_go_on_with_their_own_outputs_and_the_first_listed_wins_a_tie() {
    for (select, winners) in [
        ("{max: score}", &["final[model=c]"][..]),
        ("{min: score}", &["final[model=d]"]),
        ("{max: score, top: 2}", &["final[model=a]", "final[model=c]"]),
    ] {
        let project = study("{d: -1, c: 3, b: 2, a: 3}", select);
        let run = project.run("");
        assert_eq!(finals(&run), winners);
        assert_eq!(project.run("").ran(), NOTHING);
    }
    let project = study("{b: 2, a: 2}", "{max: score}");
    let run = project.run("").says("the first of a tie");
    assert_eq!(run.read("final[model=b]", "metrics.json"), "{\"score\": 2}\n");
}

#[test]
fn a_candidate_without_a_value_is_left_out_aloud_and_never_wins() {
    for (score, why, code) in [
        ("NaN", "is not finite", 0),
        ("Infinity", "is not finite", 0),
        (r#"'"high"'"#, "no numbers", 0),
        ("fail", "fit[model=bad] failed", 1),
    ] {
        let project = study(&format!("{{bad: {score}, good: 1}}"), "{max: score}");
        let run = project.spawn("").finish().exits(code).says("leaves out 1 candidate").says(why);
        assert_eq!(finals(&run), ["final[model=good]"]);
        assert!(run.ran().contains(&"final[model=good]".into()));
    }
}

#[test]
fn without_any_value_there_is_no_winner() {
    let run = study("{a: 1, b: 2}", "{max: scroe}").fail("").says("did you mean `score`?");
    assert_eq!(finals(&run), NOTHING);
    study("{a: NaN}", "{max: score}").fail("").says("has no winner");
}

#[test]
fn a_bad_select_is_refused_before_any_job_runs() {
    for (select, says) in [
        ("{max: score, min: score}", "either `max` or `min`"),
        ("{max: score, over: [modle]}", "did you mean `model`?"),
        ("{max: score, top: 0}", "1"),
        ("{max: score, over: [model], per: [model]}", "both `over` and `per`"),
    ] {
        assert!(study("{a: 1}", select).spawn("").finish().exits(2).says(says).jobs().is_empty());
    }
}

#[test]
fn it_averages_over_seeds_and_picks_within_each_label() {
    let project = Project::new(
        r#"stages:
  fit:
    matrix: {data: [0, 1], model: [0, 1], seed: [0, 1]}
    run: |
      scores=(9 0 5 5  1 1 0 1)
      echo "{\"score\": ${scores[4 * data + 2 * model + seed]}}" > "$out/metrics.json"
  best: {inputs: {runs: fit}, select: {max: score, over: [seed], per: [data]}}
  final: {inputs: {runs: best}, gather: [seed], run: cp "$runs/index.csv" "$out"}"#,
    );
    let run = project.run("");
    assert_eq!(finals(&run), ["final[data=0,model=1]", "final[data=1,model=0]"]);
    assert_eq!(run.read("final[data=0,model=1]", "index.csv").lines().count(), 3);
}

#[test]
fn a_new_winner_replaces_the_published_one() {
    let project = study("{a: 1, b: 2}", "{max: score}");
    project.edit("final: {", "final: {publish: true, ");
    project.run("");
    project.edit("a: 1", "a: 3");
    assert_eq!(project.run("").ran(), ["final[model=a]", "fit[model=a]"]);
    let names = project.sh("find reports -name name -exec cat {} +").exits(0);
    assert_eq!(names.stdout, "a\n");
}

#[test]
fn the_winners_of_two_selects_can_be_one_input() {
    let project = study("{a: 1, b: 2, c: 3}", "{max: score}");
    project.edit("  final: {inputs: {winner: best}", "  worst: {inputs: {runs: fit}, select: {min: score}}\n  final: {inputs: {winner: [best, worst]}");
    assert_eq!(finals(&project.run("")), ["final[model=a]", "final[model=c]"]);
}

#[test]
fn a_stage_that_gathers_the_winner_cannot_use_its_swept_param() {
    let project = Project::new(
        r#"params: {rate: 0}
sweep: {rate: [1, 2]}
stages:
  fit: {run: 'echo "{\"score\": $rate}" > "$out/metrics.json"'}
  best: {inputs: {runs: fit}, select: {max: score}}
  final: {inputs: {winner: best}, gather: all, run: echo "$rate"}"#,
    );
    project.spawn("").finish().exits(2).says("gathers the axis `rate`, yet uses");
    project.edit("gather: all, ", "");
    assert_eq!(finals(&project.run("")), ["final[rate=2]"]);
}

#[test]
fn an_unfair_contest_gets_a_warning() {
    let project = study("{a: 1, b: 2}, seed: [0, 1]", "{max: score}");
    project.run("").says("picks the luckiest seed");
    project.edit("max: score", "max: score, over: [seed]");
    assert!(!project.run("").stderr.contains("warning"));
    project.edit("    with:", "    exclude: {model: b, seed: 1}\n    with:");
    project.run("").says("different numbers of jobs, from 1 to 2");
}
