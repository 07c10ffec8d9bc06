//! A built-in for the engine's tests.

use pipe_api::{Builtin, InputSpec, Job, Outline, Outlines, SettingError, Stage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fs;

pub const BUILTINS: &[Builtin] = &[Builtin::of::<Toy>()];

/// Counts its steps into `steps.txt`, and logs where it started and on how many threads.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Toy {
    steps: usize,
    /// Unless it has resumed, it stays on this step until it is interrupted.
    stall: Option<usize>,
    panics: bool,
    /// How long a fake executor has it take.
    seconds: Option<u64>,
}

impl Stage for Toy {
    const NAME: &'static str = "toy";
    const ABOUT: &'static str = "Counts";
    const CODE: u128 = 1;
    const INPUTS: InputSpec = InputSpec::Named(&[]);

    fn check(&self, _: &Outlines) -> Result<Outline, SettingError> {
        Ok(Outline::default())
    }

    fn run(&self, job: &Job) -> anyhow::Result<()> {
        assert!(!self.panics, "as asked");
        let saved = job.checkpoint.join("steps.txt");
        let mut text = fs::read_to_string(&saved).unwrap_or_default();
        let first = text.lines().count();
        job.log(format!(
            "from step {first} on {} threads",
            job.parallel(rayon::current_num_threads)
        ));
        let mut step = first;
        while step < self.steps {
            if let Err(interrupted) = job.progress(step, self.steps) {
                fs::create_dir_all(job.checkpoint)?;
                fs::write(saved, text)?;
                return Err(interrupted.into());
            }
            if first > 0 || self.stall != Some(step) {
                text += &format!("{step}\n");
                step += 1;
            }
            std::thread::yield_now();
        }
        Ok(fs::write(job.out.join("steps.txt"), text)?)
    }
}
