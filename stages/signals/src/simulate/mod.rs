//! The `simulate` stage.

mod classes;
pub(crate) mod distribution;
mod parameters;
mod phenom_d;
mod segment;
mod waveforms;

use crate::candidate::Plot;
use crate::samples::{
    MAX_COUNT, MAX_LENGTH, MAX_SAMPLES, check_sample_rate, normalize, store, write_signals,
};
use anyhow::{Context, Result};
use classes::{Class, Classes};
use distribution::Distribution;
use parameters::Parameters;
use pipe_api::{InputSpec, Job, Outline, Outlines, SettingError, Stage};
use pipe_format_signals::{Meta, PARAMS, Source};
use rand::SeedableRng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer, ser::Error};
use std::collections::BTreeMap;
use waveforms::{Grid, Kind, Rng, Waveform};

/// Draws signals from a family of waveforms, each scaled to a peak of 1.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Simulate {
    /// The family.
    waveform: Kind,
    /// `glitch`: a list of classes, or each with its share. By default all four, in equal shares.
    classes: Option<Classes>,
    /// How many signals.
    #[serde(default = "default_count")]
    count: usize,
    /// Signal i depends on the seed and i, not on `count`.
    #[serde(default)]
    seed: u64,
    /// Samples in a signal: 1,024, or 938 for a glitch. For an image, each side: 48.
    length: Option<usize>,
    /// In hertz: 1,024, or 4,096 for a glitch.
    sample_rate: Option<f64>,
    /// The time of the peak, or of a ringdown's start, in seconds.
    t0: Option<Distribution>,
    /// `pulse`, `ringdown`, `sine-gaussian`, `noise-burst`: the time to fall by a factor of e, in seconds.
    tau: Option<Distribution>,
    /// `ringdown`, `sine-gaussian`, one class of glitch: the central frequency, in hertz.
    f0: Option<Distribution>,
    /// `ringdown`, `sine-gaussian`: the quality factor, which sets `tau`.
    q: Option<Distribution>,
    /// `ringdown`, `sine-gaussian`, `bbh`, one class of glitch: the phase at `t0`, in radians.
    phase: Option<Distribution>,
    /// `bbh`: one mass, in solar masses. The two are sorted once drawn.
    m1: Option<Distribution>,
    /// `bbh`: the other mass.
    m2: Option<Distribution>,
    /// `bbh`: each mass has the density m^(−mass_index) within its range; 0 is uniform.
    mass_index: Option<f64>,
    /// One class of glitch: how narrow the spectrum is, as the inverse of its variance in ln f.
    g: Option<Distribution>,
    /// Glitches: the chance that π is added to the phase, which turns the glitch upside down.
    flip: Option<f64>,
    /// `noise-burst`: where the noise's band starts, in hertz.
    f_low: Option<f64>,
    /// `noise-burst`: where it ends.
    f_high: Option<f64>,
    /// `pulsar`, `non-pulsar`: which of a candidate's two plots is made.
    plot: Option<Plot>,
    /// `pulsar`, `non-pulsar`: the signal-to-noise ratio of the folded pulse, or of the interference.
    snr: Option<Distribution>,
    /// `pulsar`, `non-pulsar`: the pulse's width at half height, in turns.
    duty: Option<Distribution>,
    /// `pulsar`: the standard deviation of the pulse's log brightness over time and over frequency.
    scintillation: Option<Distribution>,
    /// `pulsar`: the turns by which the lowest sub-band lags the highest.
    dispersion: Option<Distribution>,
    /// `pulsar`, `non-pulsar`: the turns by which the pulse moves during the observation.
    drift: Option<Distribution>,
}

fn default_count() -> usize {
    6000
}

/// The settings with the waveform's defaults filled in.
#[derive(Serialize)]
struct Resolved {
    waveform: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    classes: Option<Classes>,
    count: usize,
    seed: u64,
    length: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    sample_rate: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    plot: Option<Plot>,
    #[serde(flatten)]
    parameters: BTreeMap<&'static str, Distribution>,
    /// One for each class, or just one.
    #[serde(skip)]
    families: Vec<Box<dyn Waveform>>,
}

impl Simulate {
    fn resolve(&self) -> Result<Resolved, SettingError> {
        let Self { waveform, count, seed, .. } = *self;
        let definition = waveform.definition();
        let length = self.length.unwrap_or(definition.grid.length);
        let sample_rate = self.sample_rate.unwrap_or(definition.grid.sample_rate);
        check_sample_rate(sample_rate)?;
        let message = format!("expected 2 to {MAX_LENGTH} samples");
        SettingError::unless((2..=MAX_LENGTH).contains(&length), "length", message)?;
        let plot = waveform.is_image().then(|| self.plot.unwrap_or_default());
        let name = definition.name;
        SettingError::unless(
            self.plot.is_none() || plot.is_some(),
            "plot",
            format!("`{name}` is no image"),
        )?;
        SettingError::unless(
            self.sample_rate.is_none() || plot.is_none(),
            "sample_rate",
            "an image has none",
        )?;
        let is_mixed = matches!(waveform, Kind::Glitch);
        SettingError::unless(
            self.classes.is_none() || is_mixed,
            "classes",
            format!("`{name}` has none; `waveform: glitch` mixes classes"),
        )?;
        let classes = is_mixed.then(|| self.classes.clone().unwrap_or_default());
        let size = if plot.is_some() { length * length } else { length };
        SettingError::unless(
            size <= MAX_LENGTH,
            "length",
            format!("an image has at most {MAX_LENGTH} pixels"),
        )?;
        let most = MAX_COUNT.min(MAX_SAMPLES / size);
        let message = format!("expected 1 to {most} signals of {size} samples");
        SettingError::unless((1..=most).contains(&count), "count", message)?;

        let grid = Grid { length, sample_rate };
        let mut parameters = Parameters::new([
            ("t0", self.t0),
            ("tau", self.tau),
            ("f0", self.f0),
            ("q", self.q),
            ("phase", self.phase),
            ("m1", self.m1),
            ("m2", self.m2),
            ("mass_index", self.mass_index.map(Distribution::Fixed)),
            ("g", self.g),
            ("flip", self.flip.map(Distribution::Fixed)),
            ("f_low", self.f_low.map(Distribution::Fixed)),
            ("f_high", self.f_high.map(Distribution::Fixed)),
            ("snr", self.snr),
            ("duty", self.duty),
            ("scintillation", self.scintillation),
            ("dispersion", self.dispersion),
            ("drift", self.drift),
        ]);
        parameters.plot = plot.unwrap_or_default();
        let mut families = Vec::new();
        for class in classes.as_ref().map_or(vec![Class::default()], Classes::list) {
            parameters.class = class;
            families.push((definition.new)(grid, &mut parameters)?);
        }
        let parameters = parameters.finish(name)?;
        let sample_rate = plot.is_none().then_some(sample_rate);
        Ok(Resolved {
            waveform,
            classes,
            count,
            seed,
            length,
            sample_rate,
            plot,
            parameters,
            families,
        })
    }
}

impl Resolved {
    fn shape(&self) -> Vec<usize> {
        vec![self.length; if self.plot.is_some() { 2 } else { 1 }]
    }
}

impl Serialize for Simulate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.resolve().map_err(S::Error::custom)?.serialize(serializer)
    }
}

impl Stage for Simulate {
    const NAME: &'static str = "simulate";
    const ABOUT: &'static str =
        "Draws pulses, ringdowns, mergers, glitches, bursts or pulsar candidates";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../../meanings/simulate.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&[]);

    fn check(&self, _: &Outlines) -> Result<Outline, SettingError> {
        let resolved = self.resolve()?;
        Ok(Outline {
            shape: Some(resolved.shape()),
            count: Some(resolved.count),
            holdout: Some(0),
            sample_rate: resolved.sample_rate.map(Into::into),
        })
    }

    fn run(&self, job: &Job) -> Result<()> {
        let resolved = self.resolve()?;
        let (shape, sample_rate) = (resolved.shape(), resolved.sample_rate);
        let Resolved { waveform, classes, count, seed, families, .. } = resolved;
        let mixture = classes.map(|classes| (classes.list(), classes.interleave(count)));
        let columns = families[0].columns();
        let draw = |index: usize, row: &mut [f32]| {
            let mut rng = Rng::seed_from_u64(seed);
            rng.set_stream(index as u64);
            let place = mixture.as_ref().map_or(0, |(_, order)| order[index]);
            let label = mixture.as_ref().map(|(classes, _)| classes[place].label());
            let (parameters, mut samples) = families[place].draw(&mut rng);
            // A candidate's rows are scaled already, as a survey's are.
            let scaled = if waveform.is_image() { Ok(()) } else { normalize(&mut samples) };
            scaled.and_then(|()| store(&samples, row)).with_context(|| {
                let named = columns.iter().zip(&parameters);
                let named: Vec<_> = named.map(|(name, value)| format!("{name} {value}")).collect();
                format!("signal {index} ({})", named.join(", "))
            })?;
            Ok((parameters, label))
        };
        let mut params = csv::Writer::from_path(job.out.join(PARAMS))?;
        params.write_record(columns.iter().chain(mixture.as_ref().map(|_| &"label")))?;
        let cost = families[0].segment().unwrap_or(shape.iter().product());
        write_signals(job, count, &shape, cost, draw, |(parameters, label)| {
            Ok(params.write_record(
                parameters.iter().map(f64::to_string).chain(label.map(String::from)),
            )?)
        })?;
        params.flush()?;
        let meta = Meta {
            sample_rate,
            source: Some(Source::Simulated),
            waveform: Some(waveform.definition().name.into()),
            ..Meta::default()
        };
        meta.write(job.out)
    }
}
