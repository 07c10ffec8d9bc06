//! The `evaluate.features` stage.

use crate::{
    drawn::Drawn,
    floor::{Evaluation, Subject},
    profile::{Profile, Profiler},
    sets::{self, COMPARED, median},
};
use anyhow::Result;
use pipe_api::{
    InputSpec, Job, Outline, Outlines, SettingError, Stage,
    metrics::{self, Metrics},
};
use pipe_format_table::Table;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The features of every signal that was drawn.
const FEATURES: &str = "features.csv";
/// The samples that are held in memory at a time. So many stay in the cache.
const HELD: usize = 1 << 17;
/// Each feature, with its column's unit if the sample rate is known, and if it is not.
const NAMES: [(&str, [&str; 2]); 4] = [
    ("peak_frequency", ["_hertz", "_cycles_per_sample"]),
    ("bandwidth", ["_hertz", "_cycles_per_sample"]),
    ("duration", ["_seconds", "_samples"]),
    ("amplitude", ["", ""]),
];

/// Compares the peak frequency, bandwidth, duration and amplitude of generated and real series.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Features {
    /// At most this many signals of each side. Both sides get as many as the smaller has.
    count: usize,
    /// Draws the signals.
    seed: u64,
}

impl Default for Features {
    fn default() -> Self {
        Self { count: 2000, seed: 0 }
    }
}

fn check_series(shape: &[usize]) -> Result<(), SettingError> {
    let message = format!("it measures only series, and these are images of shape {shape:?}");
    SettingError::unless(shape.len() == 1, "", message)
}

impl Stage for Features {
    const NAME: &str = "evaluate.features";
    const ABOUT: &str = "Compares peak frequency, bandwidth, duration and amplitude";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../meanings/features.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&COMPARED);

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        sets::check_count(self.count)?;
        let [real, fake] = COMPARED.map(|input| inputs.get(input).shape);
        sets::same_shape(COMPARED, [real.as_deref(), fake.as_deref()])?;
        real.or(fake).as_deref().map(check_series).transpose()?;
        Ok(Outline::default())
    }

    fn run(&self, job: &Job) -> Result<()> {
        self.measure(job, Subject::Generated)
    }
}

impl Evaluation for Features {
    const FLOOR: &str = "floor.features";
    const FLOOR_ABOUT: &str = "Gives evaluate.features's metrics for real signals";

    fn measure(&self, job: &Job, subject: Subject) -> Result<()> {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        let drawn = Drawn::new(job, subject, self.count, &mut rng)?;
        check_series(&drawn.shape)?;
        let (side, length, sample_rate) = (drawn.side(), drawn.shape[0], drawn.sample_rate);
        if let Some(too_few) = sets::too_few(job, side, "metrics") {
            return metrics::write(job.out, &too_few);
        }
        let rate = sample_rate.unwrap_or(1.0);
        let values: Vec<_> =
            profiles(job, drawn)?.iter().map(|it| features(it, length, rate)).collect();

        let mut metrics = Metrics::from([("signals".into(), side as f64)]);
        let mut table = Table::default();
        table.0.insert("generated".into(), [vec![0.0; side], vec![1.0; side]].concat());
        // One frequency bin, or one sample. An amplitude has no such least step.
        let resolutions = [rate / length as f64, rate / length as f64, 1.0 / rate, 0.0];
        for (at, (name, units)) in NAMES.into_iter().enumerate() {
            let mut column: Vec<f64> = values.iter().map(|features| features[at]).collect();
            let unit = units[usize::from(sample_rate.is_none())];
            table.0.insert(format!("{name}{unit}"), column.clone());
            column.chunks_mut(side).for_each(|values| values.sort_unstable_by(f64::total_cmp));
            let (real, generated) = column.split_at(side);
            metrics.insert(format!("{name}_median"), median(generated));
            metrics.insert(format!("{name}_error"), error(real, generated, resolutions[at]));
        }
        if subject == Subject::Generated {
            table.write(&job.out.join(FEATURES))?;
        }
        metrics::write(job.out, &metrics)
    }
}

/// Of the real series, and then of the generated ones.
fn profiles(job: &Job, drawn: Drawn) -> Result<Vec<Profile>> {
    let (profiler, length, count) = (Profiler::new(&drawn.shape), drawn.shape[0], 2 * drawn.side());
    let (mut held, mut profiles) = (Vec::new(), Vec::with_capacity(count));
    drawn.scan(|signal| {
        held.extend_from_slice(signal);
        let before = profiles.len();
        if held.len() >= HELD || before + held.len() / length == count {
            let rows = Vec::from_iter(held.chunks(length));
            profiles.extend(profiler.describe(job, &rows, |at| job.progress(before + at, count))?);
            held.clear();
        }
        Ok(())
    })?;
    Ok(profiles)
}

/// In the order of [`NAMES`], for a signal of `length` samples.
fn features(profile: &Profile, length: usize, rate: f64) -> [f64; 4] {
    let bin = rate / length as f64;
    let span = |[start, _, end]: [f64; 3]| end - start;
    let peak_frequency = profile.peak_frequency as f64 * bin;
    [peak_frequency, span(profile.frequencies) * bin, span(profile.times) / rate, profile.peak]
}

/// The Wasserstein distance of two equally long, ascending lists, as a share of the real mean.
///
/// Every real pulse peaks at 0 Hz, so a mean under the `resolution` is replaced by that. A
/// Kolmogorov-Smirnov distance would not do: every normalised signal has an amplitude of exactly 1,
/// and against those the slightest error would count as much as silence.
fn error(real: &[f64], generated: &[f64], resolution: f64) -> f64 {
    let count = real.len() as f64;
    let distance = real.iter().zip(generated).map(|(a, b)| (a - b).abs()).sum::<f64>() / count;
    distance / (real.iter().sum::<f64>() / count).max(resolution)
}
