//! The `preprocess` stage.

mod bandpass;
mod chain;
mod denoise;
mod energy;
pub(crate) mod input;
pub(crate) mod resample;
mod savgol;
mod split;
mod step;

use crate::{
    input::{label::fold, quoted, some_of},
    samples::{MAX_COUNT, MAX_SAMPLES, rows_per_chunk, store},
    scratch::Scratch,
};
use anyhow::{Context, Result, ensure};
use chain::Chain;
use energy::Energy;
use input::Input;
use pipe_api::{InputSpec, Job, Outline, Outlines, SettingError, Stage, WARNINGS};
use pipe_format_signals::{HOLDOUT, HOLDOUT_PARAMS, Meta, PARAMS, SIGNALS, Source};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use split::{Split, rank};
use std::{collections::HashSet, fs};
use step::Step;
use twox_hash::XxHash3_128;

/// Filters and rescales signals, and sets some aside for evaluation.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Preprocess {
    /// Applied to each signal in this order, such as `[denoise, {crop: {length: 938}}, normalize]`.
    #[serde(deserialize_with = "step::flatten")]
    #[schemars(with = "Vec<step::Entry>")]
    steps: Vec<Step>,
    /// How many signals go to `holdout.npy`, where no model trains on them. Below 1, their share.
    /// Each class gives its part, whatever the order of the rows.
    holdout: Holdout,
    /// Leaves out what the input has held out, so that this `holdout` is a validation set without it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    validation: bool,
    /// `true` also shuffles the rows that are written. `false` holds out the last rows.
    shuffle: Option<bool>,
    /// Draws the holdout, and the shuffle.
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

/// Longer signals go through the steps one by one, since a group of them would take much memory.
const LONGEST_IN_GROUPS: usize = 1 << 16;

/// The signals that came through the steps, numbered from 0.
struct Processed {
    samples: Scratch<f32>,
    /// Each one's row in the input.
    rows: Vec<usize>,
    /// The [`rank`] of each one's samples before the steps, so that other steps give the same split.
    ranks: Vec<u64>,
    /// A hash of each one's samples after the steps.
    hashes: Vec<u128>,
    /// For one after another, the share of its energy that each step kept.
    shares: Vec<f32>,
}

impl Processed {
    /// Drops each held-out signal that equals a training signal, and gives a note if there are any.
    fn drop_held_copies(&self, split: &mut Split) -> Option<String> {
        let training: HashSet<u128> = split.training.iter().map(|&it| self.hashes[it]).collect();
        let held = split.held.len();
        split.held.retain(|&it| !training.contains(&self.hashes[it]));
        let copies = held - split.held.len();
        (copies > 0).then(|| {
            format!("dropped {copies} of {held} held-out signals that equal a training signal")
        })
    }

    /// A warning if all signals of some class are held out.
    fn untrained_classes(&self, input: &mut Input, split: &Split) -> Result<String> {
        let classes = input.params.as_mut().and_then(|table| Some((table.class_column()?, table)));
        let Some((column, table)) = classes else { return Ok(String::new()) };
        let (mut seen, mut untrained) = (HashSet::new(), Vec::new());
        for (place, &signal) in split.training.iter().chain(&split.held).enumerate() {
            let class = &table.row(self.rows[signal])?[column];
            if seen.insert(fold(class)) && place >= split.training.len() {
                untrained.push(quoted(class));
            }
        }
        if untrained.is_empty() {
            return Ok(String::new());
        }
        Ok(format!(
            "holdout: no signal of class {} is left to train on; remove `shuffle: false` to hold \
             out a share of each class\n",
            some_of(untrained)
        ))
    }
}

impl Preprocess {
    /// The outline before each step, and after the last.
    fn outlines(&self, input: Outline) -> Result<Vec<Outline>, SettingError> {
        let mut outlines = vec![input];
        for (index, step) in self.steps.iter().enumerate() {
            if let Step::Denoise(denoise) = step
                && denoise.min_snr > 0.0
                && let Some(filter) = self.steps[..index].iter().find(|it| it.is_filter())
            {
                let message = format!(
                    "`denoise` tells signals from white noise, and `{}` has filtered the noise; \
                     put `denoise` first, or set its `min_snr` to 0",
                    filter.name()
                );
                return Err(SettingError::new(&format!("steps.{index}"), message));
            }
            outlines.push(step.check(&format!("steps.{index}"), outlines[index].clone())?);
        }
        Ok(outlines)
    }

    /// Takes all of the input through the steps, which leave signals of `size` samples.
    fn process(&self, job: &Job, input: &Input, chain: &Chain, size: usize) -> Result<Processed> {
        let total = input.total;
        ensure!(
            total <= MAX_COUNT && size * total <= MAX_SAMPLES,
            "it would make {total} signals of {size} samples; the limits are {MAX_COUNT} signals \
             and {MAX_SAMPLES} samples in all"
        );
        let samples = Scratch::create(job, SIGNALS)?;
        let mut done = Processed {
            samples,
            rows: Vec::new(),
            ranks: Vec::new(),
            hashes: Vec::new(),
            shares: Vec::new(),
        };
        let input_size: usize = input.shape.iter().product();
        let longest = size.max(input_size);
        let group = if longest <= LONGEST_IN_GROUPS { bandpass::LANES } else { 1 };
        let rows = rows_per_chunk(longest, longest * self.steps.len()).next_multiple_of(group);
        let work = |(before, after): (&[f32], &mut [f32])| {
            let signals = chain.apply(before.chunks(input_size));
            let rows = before.chunks(input_size).zip(after.chunks_mut(size));
            signals
                .into_iter()
                .zip(rows)
                .map(|(signal, (before, after))| {
                    if !signal.is_kept? {
                        return Ok(None);
                    }
                    store(&signal.samples, after)?;
                    let hash = XxHash3_128::oneshot(bytemuck::cast_slice(after));
                    anyhow::Ok(Some((
                        rank(self.seed, bytemuck::cast_slice(before)),
                        hash,
                        signal.shares,
                    )))
                })
                .collect::<Vec<_>>()
        };
        input.chunks(rows, |first, before| {
            let mut after = vec![0.0; before.len() / input_size * size];
            let groups =
                before.par_chunks(group * input_size).zip(after.par_chunks_mut(group * size));
            let results: Vec<_> = job.parallel(|| groups.flat_map_iter(work).collect());
            let end = first + results.len();
            for ((row, result), stored) in (first..).zip(results).zip(after.chunks(size)) {
                let result = result.with_context(|| input.describe(row))?;
                let Some((rank, hash, shares)) = result else { continue };
                done.samples.push(stored)?;
                done.rows.push(row);
                done.ranks.push(rank);
                done.hashes.push(hash);
                done.shares.extend(shares);
            }
            Ok(job.progress(end, total)?)
        })?;
        Ok(done)
    }

    /// Splits the first `count` of the processed signals.
    fn split(
        &self,
        input: &mut Input,
        meta: &Meta,
        done: &Processed,
        count: usize,
    ) -> Result<Split> {
        let held = self.holdout.of(Some(count))?.unwrap_or(0);
        if self.shuffle == Some(false) {
            return Ok(Split::last(count, held, None));
        }
        let shuffle = self.shuffle == Some(true);
        let mut classes = vec![0; count];
        match input.params.as_mut().and_then(|table| Some((table.class_column()?, table))) {
            Some((column, table)) => {
                for (class, &row) in classes.iter_mut().zip(&done.rows) {
                    *class = rank(self.seed, fold(&table.row(row)?[column]).as_bytes());
                }
            }
            // The rows of `simulate` are independent draws, so its last ones are a fair sample.
            None if meta.waveform.is_some() && (shuffle || self.seed == 0) => {
                return Ok(Split::last(count, held, shuffle.then_some(self.seed)));
            }
            None => {}
        }
        Ok(Split::stratified(&done.ranks[..count], &classes, held, shuffle))
    }
}

impl Stage for Preprocess {
    const NAME: &'static str = "preprocess";
    const ABOUT: &'static str = "Filters and rescales signals, and holds some out";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../../meanings/preprocess.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&["signals"]);

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        let message = "with `shuffle: false` every seed holds out the same signals";
        SettingError::unless(self.shuffle != Some(false) || self.seed == 0, "seed", message)?;
        let mut input = inputs.get("signals");
        if self.validation {
            input.holdout = Some(0);
        }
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
        let (mut input, mut meta) = (Input::open(folder)?, Meta::read(folder)?);
        if self.validation {
            input.leave_out_holdout();
        }
        let (count, total) = (input.count, input.total);
        self.holdout.of(Some(count))?;
        let outlines = self.outlines(Outline {
            shape: Some(input.shape.clone()),
            sample_rate: meta.sample_rate.map(Into::into),
            ..Outline::default()
        })?;
        let rateless = self.steps.iter().position(Step::needs_rate);
        if let Some(index) = rateless.filter(|_| meta.sample_rate.is_none()) {
            anyhow::bail!(
                "steps.{index}: the signals have no sample rate; set `load`'s `sample_rate`, in hertz"
            );
        }
        meta.preprocessing.extend(self.steps.iter().map(|step| serde_json::json!(step)));
        if total > count {
            job.log(format!("the {} signals that were held out stay so", total - count));
        }
        let (chain, last) = (Chain::new(&self.steps, &outlines), &outlines[self.steps.len()]);
        let shape = last.shape.as_ref().expect("the input's shape is known");
        let mut done = self.process(job, &input, &chain, shape.iter().product())?;

        let (dropped, min_snr) = (total - done.rows.len(), chain.min_snr);
        let dropped = (dropped > 0).then(|| {
            format!("dropped {dropped} of {total} signals as noise, with a recovered SNR below {min_snr}")
        });
        let not_yet_held = done.rows.partition_point(|&row| row < count);
        ensure!(
            not_yet_held > 0,
            "no signal is left to train on: {}. If they are signals, lower `denoise`'s `min_snr` or \
             `threshold`",
            dropped.unwrap_or_default()
        );
        let mut split = self.split(&mut input, &meta, &done, not_yet_held)?;
        let mut warnings = match self.shuffle {
            Some(false) => done.untrained_classes(&mut input, &split)?,
            _ => String::new(),
        };
        split.held.extend(not_yet_held..done.rows.len());
        // Equal rows of `simulate` are independent draws, as when all its parameters are fixed.
        let may_leak = meta.waveform.is_none() && !split.held.is_empty();
        let copies = if may_leak { done.drop_held_copies(&mut split) } else { None };
        for (signals, table) in [(&split.training, PARAMS), (&split.held, HOLDOUT_PARAMS)] {
            if !signals.is_empty() {
                let rows = Vec::from_iter(signals.iter().map(|&signal| done.rows[signal]));
                input.copy_params(job, table, &rows)?;
            }
        }
        if !split.held.is_empty() {
            done.samples.save(job, HOLDOUT, shape, &split.held)?;
        }
        done.samples.finish(job, SIGNALS, shape, &split.training)?;

        let energy = Energy::new(&self.steps, &done.shares);
        energy.write(job.out)?;
        // Filters on simulated signals are part of their recipe, and damage no measurement.
        if meta.source != Some(Source::Simulated) {
            warnings += &energy.warnings();
        }
        if !warnings.is_empty() {
            fs::write(job.out.join(WARNINGS), warnings)?;
        }
        for note in dropped.into_iter().chain(copies).chain(energy.note()) {
            job.log(&note);
            meta.notes.push(note);
        }
        meta.sample_rate = last.sample_rate.map(Into::into);
        meta.write(job.out)
    }
}
