//! `pipe shell`, and what a run says of a job that needs it or that has saved nothing.

use crate::project::{NOTHING, Project, is_dead, tree};
use rustix::process::Signal;

const STUDY: &str = r#"
params: {rate: 0.5}
stages:
  data: {run: 'echo 7 > "$out/x"'}
  fit:
    inputs: {data: data}
    matrix: {seed: [0, 1], model: [mlp, big net]}
    files: [fit.sh]
    run: |
      bash fit.sh "$rate" "$seed" > "$out/result"
      echo "{\"score\": $seed}" > "$out/metrics.json"
  best: {inputs: {runs: fit}, select: {max: score}}
  signals: {uses: load, with: {path: rows.txt}}
"#;
const SHELL: &str = "pipe shell p.yaml fit --where seed=1 --where model=mlp";

fn study() -> Project {
    let project = Project::new(STUDY).with("fit.sh", r#"echo "$@" "$(cat "$data/x")""#);
    let project = project.with("rows.txt", "1 2 3 4\n");
    project.run("data");
    project
}

fn is_clean(project: &Project) -> bool {
    std::fs::read_dir(project.root.join("cache/v1/work")).unwrap().next().is_none()
}

#[test]
fn a_shell_has_the_jobs_folder_and_variables_and_caches_nothing() {
    let project = study();
    let typed = r#"ls; echo "$model ${SECRET-unset}"; cd /; run; cat "$out/result"; exit 5"#;
    let output = project.sh(&format!("echo '{typed}' | SECRET=1 {SHELL}")).exits(5);
    assert_eq!(output.stdout, "fit.sh\nmlp unset\n0.5 1 7\n");
    output.says("in fit[").says("seed=1").says("`run` runs").says("    bash fit.sh \"$rate\"");
    assert!(is_clean(&project));
    assert_eq!(project.run("fit").ran().len(), 4);
}

#[test]
fn a_program_gets_its_arguments_as_they_are_and_gives_its_status() {
    let project = study();
    let printed = project.sh(&format!("{SHELL} -- printf '%s|' 'a b' '$out' ''")).exits(0);
    assert_eq!(printed.stdout, "a b|$out||");
    project.sh(&format!("{SHELL} -- bash -c 'kill -KILL $$'")).exits(137);
    project.sh(&format!("{SHELL} -- no-such-program")).exits(127).says("no-such-program");
    project.write("fit.sh", "exit 9");
    project.sh(&format!("{SHELL} -- run")).exits(9);
}

#[test]
fn a_shell_alters_no_result_original_or_checkpoint() {
    let project = study();
    project.write("fit.sh", r#"echo 1 > "$checkpoint/step"; [ "$2" = 0 ]"#);
    project.fail("fit --keep-going");
    let state =
        || ["results", "checkpoints"].map(|it| tree(&project.root.join("cache/v1").join(it)));
    let before = state();
    assert!(!before[1].is_empty());
    let vandal = r#"bash -ec 'echo 8 > "$data/x"; rm fit.sh; echo 2 > "$checkpoint/step"'"#;
    for seed in ["seed=0", "seed=1"] {
        project.sh(&format!("{} -- {vandal}", SHELL.replace("seed=1", seed))).exits(0);
    }
    assert!(state() == before && project.has("fit.sh"));
}

#[test]
fn gc_spares_the_inputs_of_an_open_shell() {
    let project = study();
    let input = project.run("data").path("data", "x");
    let shell = project.start(&format!("exec {SHELL} -- hold open"));
    project.await_marks("open", 1);
    project.sh("pipe cache gc --max-size 0").exits(0);
    assert!(input.exists());
    project.release("open");
    shell.finish().exits(0);
    project.sh("pipe cache gc --max-size 0").exits(0);
    assert!(!input.exists());
}

#[test]
fn ctrl_c_leaves_pipe_alone_and_term_ends_the_program_too() {
    let project = study();
    let program = r#"bash -c 'echo $$ >> "$TMPDIR/pid"; exec hold open'"#;
    let shell = project.start(&format!("exec {SHELL} -- {program}"));
    project.await_marks("open", 1);
    shell.signal(Signal::INT);
    shell.signal(Signal::TERM);
    shell.finish().exits(143);
    assert!(is_dead(&project.marks("pid")[0]) && is_clean(&project));
}

#[test]
fn a_job_of_a_fan_out_has_its_entry() {
    let project = Project::new(
        r#"
stages:
  split: {run: 'touch "$out/a" "$out/b"'}
  each: {inputs: {parts: split}, matrix: {part: !each parts}, run: 'ls "$parts"'}
"#,
    );
    project.sh("pipe shell p.yaml each").exits(2).says("not known yet").says("pipe run");
    project.run("split");
    assert_eq!(project.sh("pipe shell p.yaml each --where part=b -- run").exits(0).stdout, "b\n");
}

#[test]
fn a_shell_that_cannot_open_says_what_to_do() {
    let project = study();
    let refusal = |arguments: &str| project.sh(&format!("pipe shell p.yaml {arguments}")).exits(2);
    let several = refusal("fit").says("4 jobs of `fit` match").says("--where 'model=big net'");
    let choices = Vec::from_iter(several.stderr.lines().filter(|it| it.starts_with("  --where")));
    assert_eq!(choices.len(), 4);
    for choice in choices {
        project.sh(&format!("pipe shell p.yaml fit {choice} -- run")).exits(0);
    }
    refusal("fit --where model=mlp").says("\n  --where seed=0\n  --where seed=1");
    refusal("signals").says("the built-in `load`");
    refusal("best").says("open a job of `fit` instead");
    project.edit("echo 7", "echo 8");
    project.sh(SHELL).exits(2).says("needs data, which has no result").says("run FILE data");
}

#[test]
fn a_job_that_wanted_an_answer_points_to_the_shell() {
    for run in ["echo bdb.BdbQuit >&2; exit 1", "read -r answer"] {
        let project = Project::new(&format!("stages: {{ask: {{run: '{run}'}}}}"));
        project.fail("").says("`pipe shell");
    }
    let other = Project::new("stages: {ask: {run: 'read -r answer < /dev/null'}}").fail("");
    assert!(!other.stderr.contains("pipe shell"), "{}", other.stderr);
}

#[test]
#[ignore = "needs python3, and script from util-linux"]
fn a_breakpoint_stops_on_the_terminal_though_stdout_goes_to_a_file() {
    let yaml =
        r#"stages: {fit: {files: [fit.py], run: 'python3 fit.py > "$out/x"; cat "$out/x"'}}"#;
    let project = Project::new(yaml).with("fit.py", "x = 6 * 7\nbreakpoint()\nprint(x + 1)\n");
    project.fail("").says("`pipe shell FILE fit`");
    project.edit(r#"cat "$out/x""#, r#"echo "saved $(cat "$out/x")""#);
    let typing = r"printf 'p x\nc\n' | script -qec 'pipe shell p.yaml fit -- run' /dev/null";
    let screen = project.sh(typing).exits(0).stdout;
    assert!(screen.contains("(Pdb) 42") && screen.contains("saved 43"), "{screen}");
}

#[test]
fn a_command_that_saves_beside_out_is_told_so_once() {
    let run =
        "echo $seed > model$seed.pt; echo 1 >> data/old; mkdir plots; touch plots/{a,b} .lock";
    let yaml =
        format!("stages: {{fit: {{matrix: {{seed: [0, 1]}}, files: [data], run: '{run}'}}}}");
    let project = Project::new(&yaml).with("data/old", "").with("data/read", "");
    let run = project.run("").says("left `$out` empty, but wrote `data/old`, `model");
    let run = run.says(".pt`, `plots/a` and 1 more into its working folder");
    assert_eq!(run.stderr.matches("left `$out` empty").count(), 1);
    assert_eq!(project.sh("pipe log p.yaml fit").stdout.matches("left `$out` empty").count(), 2);
    assert_eq!(project.run("").ran(), NOTHING);
}

#[test]
fn a_check_and_a_command_with_temporary_files_are_not() {
    let yaml = r#"
stages:
  check: {files: [data], run: 'test -e data/x; mkdir __pycache__; touch __pycache__/a.pyc'}
  fit: {run: 'touch temporary "$out/model"'}
"#;
    let run = Project::new(yaml).with("data/x", "1").run("");
    assert!(!run.stderr.contains("working folder"), "{}", run.stderr);
}
