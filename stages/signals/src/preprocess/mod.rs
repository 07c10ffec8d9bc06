//! The `preprocess` stage.

mod bandpass;
mod denoise;
mod resample;
mod savgol;
mod step;

use crate::{
    params::Params,
    samples::{MAX_SAMPLES, map_rows, store},
};
use anyhow::{Context, Result, ensure};
use pipe_api::{InputSpec, Job, Outline, Outlines, SettingError, Stage};
use pipe_format_signals::{HOLDOUT, HOLDOUT_PARAMS, Meta, PARAMS, SIGNALS, Signals, npy};
use rand::{SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::Path;
use step::{Operation, Step};

/// Filters and rescales signals, and sets some aside for evaluation.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Preprocess {
    /// Applied to each signal in this order, such as `[denoise, {crop: {length: 938}}, normalize]`.
    steps: Vec<Step>,
    /// How many of the last signals go to `holdout.npy`, where no model trains on them. Below 1,
    /// their share.
    holdout: Holdout,
    /// Shuffles the signals before any is held out.
    shuffle: bool,
    /// Draws that order.
    seed: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a whole number, 0 or more, or a share below 1")]
enum Holdout {
    Count(usize),
    Share(f64),
}

impl Default for Holdout {
    fn default() -> Self {
        Self::Count(0)
    }
}

impl Holdout {
    /// How many are held out, if that can be told.
    fn of(self, count: Option<usize>) -> Result<Option<usize>, SettingError> {
        let held = match self {
            Self::Count(held) => Some(held),
            Self::Share(share) => {
                let message = "expected a whole number, 0 or more, or a share below 1";
                SettingError::unless((0.0..1.0).contains(&share), "holdout", message)?;
                count.map(|count| ((share * count as f64).round() as usize).min(count.max(1) - 1))
            }
        };
        if let Some((held, count)) = held.zip(count) {
            let message = format!(
                "holding out {held} of {count} signals leaves none to train on; hold out fewer, \
                 or a share such as 0.25"
            );
            SettingError::unless(held < count, "holdout", message)?;
        }
        Ok(held)
    }
}

impl Preprocess {
    /// The outline before each step, and after the last.
    fn outlines(&self, input: Outline) -> Result<Vec<Outline>, SettingError> {
        let mut outlines = vec![input];
        for (index, step) in self.steps.iter().enumerate() {
            outlines.push(step.check(&format!("steps.{index}"), outlines[index].clone())?);
        }
        Ok(outlines)
    }

    /// Applies the steps to `input`, whose rows from `count` on were held out already. Gives the
    /// results, and the rows in which anything is left.
    fn apply(
        &self,
        job: &Job,
        input: &Signals,
        count: usize,
        outlines: &[Outline],
    ) -> Result<(Signals, Vec<usize>)> {
        let operations: Vec<Operation> =
            self.steps.iter().zip(outlines).map(|(step, before)| step.operation(before)).collect();
        let shape = outlines[self.steps.len()].shape.clone().expect("the input's shape is known");
        let size: usize = shape.iter().product();
        ensure!(size * input.count() <= MAX_SAMPLES, "it would make over {MAX_SAMPLES} samples");
        let mut values = vec![0.0; size * input.count()];
        let denoised = self.steps.iter().position(|step| matches!(step, Step::Denoise(_)));
        let cost = size.max(input.size()) * self.steps.len().max(1);
        let left = map_rows(job, &mut values, size, cost, |index, row| {
            let mut samples: Vec<f64> = input.row(index).iter().copied().map(f64::from).collect();
            let mut work = || {
                for (at, operation) in operations.iter().enumerate() {
                    operation(&mut samples)?;
                    // Also where a later crop keeps none of what stood out.
                    if denoised.is_some_and(|first| first <= at)
                        && samples.iter().all(|&it| it == 0.0)
                    {
                        return Ok(false);
                    }
                }
                store(&samples, row).map(|()| true)
            };
            work().with_context(|| match index.checked_sub(count) {
                None => format!("row {index} of {SIGNALS}"),
                Some(index) => format!("row {index} of {HOLDOUT}"),
            })
        })?;
        Ok((Signals { shape, values }, (0..left.len()).filter(|&row| left[row]).collect()))
    }
}

impl Stage for Preprocess {
    const NAME: &'static str = "preprocess";
    const ABOUT: &'static str = "Filters and rescales signals, and holds some out";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../../meanings/preprocess.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&["signals"]);

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        let message = "without `shuffle: true` every seed holds out the same signals";
        SettingError::unless(self.shuffle || self.seed == 0, "seed", message)?;
        let input = inputs.get("signals");
        self.holdout.of(input.count)?;
        let last = self.outlines(input)?.pop().expect("the input's outline is there");
        let held = self.holdout.of(last.count)?;
        Ok(Outline {
            count: last.count.zip(held).map(|(count, held)| count - held),
            holdout: last.holdout.zip(held).map(|(earlier, held)| earlier.saturating_add(held)),
            ..last
        })
    }

    fn run(&self, job: &Job) -> Result<()> {
        let folder = job.input("signals")?;
        let (mut input, mut meta) = (Signals::read(folder)?, Meta::read(folder)?);
        let (shape, count) = (input.shape.clone(), input.count());
        self.holdout.of(Some(count))?;
        let outlines = self.outlines(Outline {
            shape: Some(shape.clone()),
            sample_rate: meta.sample_rate.map(Into::into),
            ..Outline::default()
        })?;
        let rateless = self.steps.iter().position(Step::needs_rate);
        if let Some(index) = rateless.filter(|_| meta.sample_rate.is_none()) {
            anyhow::bail!(
                "steps.{index}: the signals have no sample rate; set `load`'s `sample_rate`"
            );
        }
        if folder.join(HOLDOUT).exists() {
            let held = npy::read(&folder.join(HOLDOUT))?;
            ensure!(
                held.shape == shape,
                "the signals of {HOLDOUT} have shape {:?}, and those of {SIGNALS} {shape:?}",
                held.shape
            );
            job.log(format!("the {} signals that were held out stay so", held.count()));
            input.values.extend(held.values);
        }
        let total = input.count();
        let params = [
            Params::read(folder, PARAMS, count)?,
            if total > count { Params::read(folder, HOLDOUT_PARAMS, total - count)? } else { None },
        ];
        let (signals, mut rows) = self.apply(job, &input, count, &outlines)?;
        drop(input);

        if rows.len() < total {
            let note =
                format!("dropped {} of {total} signals that were only noise", total - rows.len());
            job.log(&note);
            meta.notes.push(note);
        }
        let free = rows.partition_point(|&row| row < count);
        ensure!(free > 0, "`denoise` finds only noise in every signal; lower its `threshold`");
        if self.shuffle {
            rows[..free].shuffle(&mut ChaCha8Rng::seed_from_u64(self.seed));
        }
        let (kept, held) = rows.split_at(free - self.holdout.of(Some(free))?.unwrap_or(0));
        for (rows, array, table) in [(kept, SIGNALS, PARAMS), (held, HOLDOUT, HOLDOUT_PARAMS)] {
            if !rows.is_empty() {
                let values = rows.iter().map(|&row| signals.row(row)).collect::<Vec<_>>().concat();
                npy::write(
                    &job.out.join(array),
                    &Signals { shape: signals.shape.clone(), values },
                )?;
                write_params(job, &job.out.join(table), &params, count, rows)?;
            }
        }
        meta.sample_rate = outlines[self.steps.len()].sample_rate.map(Into::into);
        meta.write(job.out)
    }
}

/// Writes the parameters of `rows`. The first of `tables` has those below `count`, and the second
/// the others.
fn write_params(
    job: &Job,
    path: &Path,
    tables: &[Option<Params>; 2],
    count: usize,
    rows: &[usize],
) -> Result<()> {
    let table = |row: usize| tables[usize::from(row >= count)].as_ref();
    let names = |row: usize| table(row).map(|table| &table.names);
    if rows.iter().any(|&row| names(row) != names(rows[0])) {
        job.log(format!(
            "no {HOLDOUT_PARAMS} is written: the signals held out here and those held out before \
             do not have the same parameters"
        ));
    } else if let Some(names) = names(rows[0]) {
        let cells =
            |&row: &usize| Some(table(row)?.rows[row.checked_sub(count).unwrap_or(row)].clone());
        Params { names: names.clone(), rows: rows.iter().filter_map(cells).collect() }
            .write(path)?;
    }
    Ok(())
}
