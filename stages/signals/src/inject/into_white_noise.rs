//! `output: signals`: each signal in its own stretch of white noise of variance 1.

use super::{Inject, columns::renamed, series_length, shaping::Preparation};
use crate::{
    normal::white_noise,
    params::{ParamsReader, write_row},
    preprocess::input::Input,
    samples::{MAX_SAMPLES, map_chunk, rows_per_chunk, store},
};
use anyhow::{Context, Result, ensure};
use pipe_api::Job;
use pipe_format_signals::{HOLDOUT, HOLDOUT_PARAMS, Meta, PARAMS, SIGNALS, npy};
use pipe_vectors::sums::energy;
use std::ops::Range;

pub(super) fn run(inject: &Inject, job: &Job) -> Result<()> {
    let folder = job.input("signals")?;
    let (input, mut meta) = (Input::open(folder)?, Meta::read(folder)?);
    let (old_length, total) = (series_length(&input.shape)?, input.total);
    let preparation =
        Preparation::new(old_length, inject.taper, meta.sample_rate, inject.sample_rate)?;
    let length = preparation.length;
    ensure!(length * total <= MAX_SAMPLES, "the signals would have over {MAX_SAMPLES} samples");

    let mut parts = vec![(0..input.count, SIGNALS, PARAMS)];
    parts.extend((total > input.count).then_some((input.count..total, HOLDOUT, HOLDOUT_PARAMS)));
    let create = |part: &(_, &str, _)| npy::Writer::create(&job.out.join(part.1));
    let mut writers = parts.iter().map(create).collect::<Result<Vec<_>>>()?;
    let mut mostly_lost = 0;
    input.chunks(rows_per_chunk(length.max(old_length), length), |first, before| {
        let rows = before.len() / old_length;
        let mut after = vec![0.0; rows * length];
        let are_lost = map_chunk(job, first, &mut after, length, |row, stored| {
            let signal = &before[(row - first) * old_length..][..old_length];
            add_noise(inject, &preparation, row, signal, stored)
                .with_context(|| input.describe(row))
        })?;
        mostly_lost += are_lost.into_iter().filter(|&it| it).count();
        writers[usize::from(first >= input.count)].push(&after)?;
        Ok(job.progress(first + rows, total)?)
    })?;
    for ((rows, _, table), writer) in parts.into_iter().zip(writers) {
        writer.finish(rows.len(), &[length])?;
        write_params(inject, job, table, rows)?;
    }
    super::losses::warn(job, mostly_lost, total)?;
    meta.sample_rate = inject.sample_rate.or(meta.sample_rate);
    meta.write(job.out)
}

/// Says whether most of the signal is lost.
fn add_noise(
    inject: &Inject,
    preparation: &Preparation,
    row: usize,
    signal: &[f32],
    stored: &mut [f32],
) -> Result<bool> {
    // Seeding by the samples keeps a training set and a test set from sharing their noise.
    let mut noisy = white_noise(&mut inject.rng(bytemuck::cast_slice(signal), row), stored.len());
    let (whole, signal) = (preparation.whole_energy(signal), preparation.apply(signal));
    let norm = energy(&signal).sqrt();
    let is_mostly_lost = super::losses::check(norm * norm / whole)?;
    let scale = inject.draw_snr(row) / norm;
    noisy.iter_mut().zip(signal).for_each(|(noisy, sample)| *noisy += scale * sample);
    store(&noisy, stored).map(|()| is_mostly_lost)
}

/// Copies the input's table `name`, if it has one, and adds the SNR of each of these `rows`.
fn write_params(inject: &Inject, job: &Job, name: &str, rows: Range<usize>) -> Result<()> {
    let mut table = ParamsReader::open(job.input("signals")?, name, rows.len())?;
    let mut writer = csv::Writer::from_path(job.out.join(name))?;
    let names = table.iter().flat_map(|table| renamed(&table.names, &["snr"]));
    write_row(&mut writer, names.chain(["snr".into()]))?;
    for (index, row) in rows.enumerate() {
        let cells = table.as_mut().map(|table| table.row(index)).transpose()?;
        let snr = inject.draw_snr(row).to_string();
        write_row(&mut writer, cells.into_iter().flatten().chain([snr.as_str()]))?;
    }
    Ok(writer.flush()?)
}
