//! Random edits, kills, damage and `gc` calls on a study whose graph grows: a glob, a fan-out, a
//! search and two `select`s. After each, the jobs and their results must be those of a run from an
//! empty cache. `PIPE_MODEL_SEEDS` asks for more studies.

use crate::{
    model::{damage, disturb, gc, seeds},
    project::{Project, tree},
};
use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use std::{fs, path::Path};

const STEPS: usize = 8;
const STAGES: [&str; 5] = ["read", "split", "each", "fit", "refit"];

/// Every output holds all that its job is given, and every score is a checksum of that.
const STUDY: &str = r#"
x-score: &score |
  echo "$rate $kind $salt $seed $(cat "$from/x")" > "$out/x"
  echo "{\"score\": $(( $(cksum < "$out/x" | cut -d' ' -f1) % 7 ))}" > "$out/metrics.json"
defaults: {publish: true}
search:
  trials: $trials
  method: $method
  round: 3
  goal: {stage: fit, max: score}
  space: {rate: !log [0.1, 10], kind: [a, b]}
stages:
  read:
    matrix: {table: !glob data/*}
    run: cat "$table" > "$out/x"
  split:
    inputs: {tables: read}
    gather: all
    run: echo > "$out/x"; for word in $(cat "$tables"/*/x); do echo "$word" >> "$out/${word:0:1}"; done
  each:
    inputs: {parts: split}
    matrix: {part: !each parts}
    run: cat "$parts"/* > "$out/x"
  join: {inputs: {parts: each}, gather: all, run: cat "$parts"/*/x > "$out/x"}
  fit: {inputs: {from: join}, matrix: {seed: !range 1}, run: *score}
  finalist: {inputs: {trials: fit}, select: {max: score, top: $top}}
  refit: {inputs: {from: finalist}, run: *score}
  winner: {inputs: {trials: refit}, select: {min: score}}
  final: {inputs: {from: winner}, run: cp "$from/x" "$out"}
"#;

struct Model {
    random: ChaCha8Rng,
    project: Project,
    /// The values of `trials`, `method`, `top` and `salt`.
    params: [&'static str; 4],
}

impl Model {
    fn edit(&mut self) {
        const CHOICES: [&[&str]; 4] =
            [&["3", "13", "15"], &["random", "tpe"], &["1", "2"], &["x", "y"]];
        let random = &mut self.random;
        let file = format!("data/{}", random.random_range(1..4));
        match random.random_range(0..7) {
            param @ 0..4 => self.params[param] = CHOICES[param].choose(random).unwrap(),
            4 => drop(fs::remove_file(self.project.root.join(file))),
            _ => self.project.write(&file, ["a1\n", "a2 b1\n", "c1\n"].choose(random).unwrap()),
        }
        let [trials, method, top, salt] = self.params;
        let params =
            format!("params: {{trials: {trials}, method: {method}, top: {top}, salt: {salt}}}");
        self.project.write("p.yaml", &(params + STUDY));
    }

    fn check(&self, context: &str) {
        let fresh = tempfile::tempdir().unwrap();
        let options =
            format!("-j 1 --cache {0}/cache --reports {0}/reports", fresh.path().display());
        let (expected, found) = (self.project.run(&options), self.project.run("-j 3"));
        assert!(found.jobs().keys().eq(expected.jobs().keys()), "at {context}: {found:?}");
        for job in expected.jobs().keys() {
            assert_eq!(found.read(job, "x"), expected.read(job, "x"), "{job} at {context}");
        }
        let published = |root: &Path| {
            let mut files = tree(&root.join("reports/p"));
            files.retain(|path, _| path.ends_with("x"));
            files
        };
        assert_eq!(published(&self.project.root), published(fresh.path()), "at {context}");
        self.project.plan("--check");
    }
}

#[test]
fn a_study_that_grows_always_equals_a_run_from_an_empty_cache() {
    for seed in seeds(2) {
        let project = Project::new("").with("data/0", "a0\n");
        let params = ["13", ["tpe", "random"][seed as usize % 2], "2", "x"];
        let mut model = Model { random: ChaCha8Rng::seed_from_u64(seed), project, params };
        for step in 0..STEPS {
            model.edit();
            for _ in 0..2 {
                let forced = STAGES.choose(&mut model.random).unwrap();
                disturb(&model.project, &mut model.random, forced, 50);
            }
            if model.random.random_bool(0.25) {
                gc(&model.project, &mut model.random);
            }
            model.check(&format!("seed {seed}, step {step}"));
            damage(&model.project, &mut model.random);
        }
    }
}
