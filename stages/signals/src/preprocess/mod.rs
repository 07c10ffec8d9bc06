//! The `preprocess` stage.

mod params;
mod savgol;

use crate::samples::{map_rows, normalize, store};
use anyhow::{Context, Result, ensure};
use pipe_api::{
    InputSpec, Job, Outline, Outlines, SettingError, Stage, npy,
    signals::{HOLDOUT, Meta, SIGNALS, Signals},
};
use savgol::Savgol;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Filters and rescales signals, and sets some aside for evaluation.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Preprocess {
    /// Applied to each signal in this order, such as `[{savgol: {window: 21, order: 3}}, normalize]`.
    #[serde(default)]
    steps: Vec<Step>,
    /// How many of the last signals go to `holdout.npy`, where no model trains on them.
    #[serde(default)]
    holdout: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Step {
    /// Divides each signal by its largest magnitude.
    Normalize,
    Savgol(Savgol),
}

/// A step, ready for one signal after another.
type Operation = Box<dyn Fn(&mut [f64]) -> Result<()> + Sync>;

impl Step {
    fn operation(&self) -> Operation {
        match self {
            Self::Normalize => Box::new(normalize),
            Self::Savgol(savgol) => {
                let filter = savgol.filter();
                Box::new(move |samples| {
                    filter.apply(samples);
                    Ok(())
                })
            }
        }
    }
}

impl Preprocess {
    fn outline(&self, input: Outline) -> Result<Outline, SettingError> {
        for (index, step) in self.steps.iter().enumerate() {
            if let Step::Savgol(savgol) = step {
                savgol.check(&format!("steps.{index}.savgol"), input.shape.as_deref())?;
            }
        }
        if let Some(count) = input.count {
            let message = format!(
                "holding out {} of {count} signals leaves none to train on; hold out fewer",
                self.holdout
            );
            SettingError::unless(self.holdout < count, "holdout", message)?;
        }
        Ok(Outline {
            shape: input.shape,
            count: input.count.map(|count| count - self.holdout),
            holdout: input.holdout.map(|count| count.saturating_add(self.holdout)),
        })
    }

    /// Applies the steps to `signals`, whose rows from `count` on were held out already.
    fn apply(&self, job: &Job, signals: &mut Signals, count: usize) -> Result<()> {
        let operations: Vec<Operation> = self.steps.iter().map(Step::operation).collect();
        let size = signals.size();
        map_rows(job, &mut signals.values, size, size, |index, row| {
            let mut samples: Vec<f64> = row.iter().copied().map(f64::from).collect();
            let result = operations.iter().try_for_each(|operation| operation(&mut samples));
            result.and_then(|()| store(&samples, row)).with_context(|| {
                match index.checked_sub(count) {
                    None => format!("row {index} of {SIGNALS}"),
                    Some(index) => format!("row {index} of {HOLDOUT}"),
                }
            })
        })?;
        Ok(())
    }
}

impl Stage for Preprocess {
    const NAME: &'static str = "preprocess";
    const ABOUT: &'static str = "Filters and rescales signals, and holds some out";
    const CODE: &'static [&'static str] = &[pipe_api::CODE, crate::CODE];
    const INPUTS: InputSpec = InputSpec::Named(&["signals"]);

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        self.outline(inputs.get("signals"))
    }

    fn run(&self, job: &Job) -> Result<()> {
        let folder = job.input("signals")?;
        let mut signals = Signals::read(folder)?;
        let (shape, count) = (signals.shape.clone(), signals.count());
        self.outline(Outline { shape: Some(shape.clone()), count: Some(count), holdout: None })?;
        if folder.join(HOLDOUT).exists() {
            let held = npy::read(&folder.join(HOLDOUT))?;
            ensure!(
                held.shape == shape,
                "the signals of {HOLDOUT} have shape {:?}, and those of {SIGNALS} {shape:?}",
                held.shape
            );
            job.log(format!("the {} signals that were held out stay so", held.count()));
            signals.values.extend(held.values);
        }
        let kept = count - self.holdout;
        params::split(job, folder, count, signals.count() - count, kept)?;

        self.apply(job, &mut signals, count)?;
        let values = signals.values.split_off(kept * signals.size());
        if !values.is_empty() {
            npy::write(&job.out.join(HOLDOUT), &Signals { shape, values })?;
        }
        signals.write(job.out)?;
        Meta::read(folder)?.write(job.out)
    }
}
