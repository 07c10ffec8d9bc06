//! `output: strain`: signals in one long series, and the table of the truth.

use super::{
    Inject,
    background::{Background, Gaussian},
    columns::renamed,
    estimates::Estimates,
    losses,
    psd::{Named, PsdSetting},
    schedule::{self, Timeline, misplaced},
    series_length,
    shaping::{Preparation, Response, Shaper, known_rate},
    strain_file::StrainFile,
};
use crate::{
    extract::{Skip, strain::Strain, triggers},
    input::paths::UserFile,
    params::{ParamsReader, write_row},
    samples::MAX_LENGTH,
};
use anyhow::{Context, Result, anyhow, ensure};
use pipe_api::Job;
use pipe_format_signals::{Meta, PARAMS, SIGNALS, not_finite, npy::Array};
use std::{fs::File, ops::Range};

pub const TRUTH: &str = "truth.csv";
const COLUMNS: [&str; 7] = ["time", "detector", "snr", "snr_reached", "scale", "row", "psd_row"];
/// The highest sample rate in hertz, which bounds the padding and the segments of Gaussian noise.
const MAX_RATE: f64 = (MAX_LENGTH / 16) as f64;

pub(super) fn run(inject: &Inject, job: &Job) -> Result<()> {
    let folder = job.input("signals")?;
    let signals =
        Array::open(&folder.join(SIGNALS)).with_context(|| format!("cannot read {SIGNALS}"))?;
    let length = series_length(&signals.shape)?;
    let count = inject.injections(signals.count)?;
    let own_rate = known_rate(Meta::read(folder)?.sample_rate)?;
    let strain = inject.strain.as_ref().map(|path| {
        let file = UserFile::new(job.root, path);
        ensure!(file.path.is_file(), "`strain` takes one file, and {} is none", file.name);
        Strain::open(&file.path).with_context(|| format!("cannot use {}", file.name))
    });
    let strain = strain.transpose()?;
    let rate = strain.as_ref().map(|it| it.rate).or(inject.sample_rate).unwrap_or(own_rate);
    ensure!(rate <= MAX_RATE, "the sample rate of {rate} Hz is over the limit of {MAX_RATE} Hz");
    ensure!(inject.low_frequency < rate / 2.0, "`low_frequency` is not below half of {rate} Hz");
    let preparation = Preparation::new(length, inject.taper, Some(own_rate), Some(rate))?;
    let shaper = Shaper::new(preparation, rate, inject.low_frequency, inject.whitened);
    if rate != own_rate {
        job.log(format!("resampled the signals from {own_rate} to {rate} Hz"));
    }

    let load = |psd: &PsdSetting| psd.load(job.root, rate, inject.low_frequency);
    let (timeline, detector, background, mut spectrum) = match &strain {
        Some(strain) => {
            let Range { start, end } = strain.times();
            let spectrum = match &inject.psd {
                Some(psd) => Spectrum::Given(shaper.response(&load(psd)?)),
                None => Spectrum::Estimated(Box::new(Estimates::new(inject, job, strain)?)),
            };
            let timeline = Timeline::new(start, rate, end - start)?;
            (timeline, strain.detector.clone(), Background::Real(strain), spectrum)
        }
        None => {
            let psd = load(inject.psd.as_ref().unwrap_or(&PsdSetting::Named(Named::AligoDesign)))?;
            (
                Timeline::of_noise(inject, rate, count, shaper.length() as f64 / rate)?,
                format!("{:?}", inject.detector.unwrap_or_default()),
                Background::Gaussian(Gaussian::new(inject, &psd, rate)),
                Spectrum::Given(shaper.response(&psd)),
            )
        }
    };
    let middles = schedule::middles(inject, &timeline, count, shaper.length(), shaper.padding)?;

    let params = ParamsReader::open(folder, PARAMS, signals.count)?;
    let mut truth = Truth::create(job, params, matches!(spectrum, Spectrum::Estimated(_)))?;
    let mut output = StrainFile::create(job, background, &timeline, &detector)?;
    let mut mostly_lost = 0;
    let mut add = |row: usize, signal: &[f32]| {
        if let Some(fault) = not_finite(signal) {
            return Err(anyhow!("its signal {fault}"));
        }
        let time = timeline.time(middles[row]);
        if let Some(strain) = &strain {
            strain.place(time, shaper.length(), shaper.padding, 0).map_err(misplaced)?;
        }
        let (response, psd_row) = spectrum.at(time, &shaper)?;
        let (mut injection, kept) = shaper.shape(signal, response);
        mostly_lost += usize::from(losses::check(kept)?);
        let snr = inject.draw_snr(row);
        let scale = snr / shaper.snr(injection.clone(), response);
        ensure!(scale.is_normal(), "its signal has no power above `low_frequency` once tapered");
        injection.iter_mut().for_each(|sample| *sample *= scale);

        let noise = output.add(middles[row] - shaper.length() / 2 - shaper.padding, &injection)?;
        ensure!(noise.iter().all(|sample| sample.is_finite()), misplaced(Skip::Gap));
        let rounded = noise.iter().zip(injection).map(|(noise, added)| (noise + added) - noise);
        let reached = shaper.snr(rounded.collect(), response);
        let cells = [time.to_string(), detector.clone(), snr.to_string(), reached.to_string()];
        let cells = cells.into_iter().chain([format!("{scale:e}"), row.to_string()]);
        truth.push(row, cells.chain(psd_row.map(|it| it.to_string())).collect())
    };
    signals.scan(&Vec::from_iter(0..count), |row, signal| {
        let time = timeline.time(middles[row]);
        add(row, signal).with_context(|| format!("injection {row} at GPS {time}"))
    })?;
    losses::warn(job, mostly_lost, count)?;
    output.finish()?;
    truth.writer.flush()?;
    job.log(format!("injected {count} signals into {} s of strain", timeline.length as f64 / rate));
    match spectrum {
        Spectrum::Estimated(estimates) => estimates.save(),
        Spectrum::Given(_) => Ok(()),
    }
}

/// Writes `truth.csv`.
struct Truth {
    writer: csv::Writer<File>,
    params: Option<ParamsReader>,
}

impl Truth {
    fn create(job: &Job, params: Option<ParamsReader>, has_psd_row: bool) -> Result<Self> {
        let mut writer = csv::Writer::from_path(job.out.join(TRUTH))?;
        let own = COLUMNS[..COLUMNS.len() - usize::from(!has_psd_row)].iter().map(|&it| it.into());
        // `extract` must find our times and detectors, not those that a real signal came with.
        let taken = [&COLUMNS[..], triggers::TIME, triggers::DETECTOR, &["time_ns"]].concat();
        let theirs = params.iter().flat_map(|table| renamed(&table.names, &taken));
        write_row(&mut writer, own.chain(theirs))?;
        Ok(Self { writer, params })
    }

    /// Writes `cells`, and then the parameters of the signal in `row`.
    fn push(&mut self, row: usize, cells: Vec<String>) -> Result<()> {
        let params = self.params.as_mut().map(|table| table.row(row)).transpose()?;
        let cells = cells.iter().map(String::as_str).chain(params.into_iter().flatten());
        write_row(&mut self.writer, cells)
    }
}

/// Where each injection's PSD comes from.
enum Spectrum<'a> {
    Given(Response),
    Estimated(Box<Estimates<'a>>),
}

impl Spectrum<'_> {
    /// Also gives an estimate's row in `psd.npy`.
    fn at(&mut self, time: f64, shaper: &Shaper) -> Result<(&Response, Option<usize>)> {
        match self {
            Self::Given(response) => Ok((response, None)),
            Self::Estimated(estimates) => {
                let estimate = estimates.at(time, shaper)?;
                Ok((&estimate.response, Some(estimate.row)))
            }
        }
    }
}
