//! The `evaluate.distribution` stage.

mod copying;
mod resemblance;
mod spectrum;
mod two_sample;

use crate::{
    floor::{Evaluation, Subject},
    sets::{self, COMPARED, FEWEST, Sides, draw_signals},
};
use anyhow::Result;
use pipe_api::{
    InputSpec, Interrupted, Job, Outline, Outlines, SettingError, Stage,
    metrics::{self, Metrics},
};
use pipe_format_signals::{HOLDOUT, Signals};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use spectrum::Spectra;

/// The mean spectra of both sides.
const SPECTRA: &str = "spectra.csv";
/// The search for copies draws this many real signals as its reference, even if `count` is less.
const REFERENCE: usize = 2000;
const MAX_NEIGHBOURS: usize = 20;

/// Compares generated with real signals by their nearest neighbours and their spectra.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Distribution {
    /// At most this many signals of each side. Both sides get as many as the smaller has.
    count: usize,
    /// For precision and recall, each signal's ball reaches so many others of its side.
    neighbours: usize,
    /// Draws the signals, and the shuffles behind the p-value.
    seed: u64,
}

impl Default for Distribution {
    fn default() -> Self {
        Self { count: 2000, neighbours: 3, seed: 0 }
    }
}

impl Stage for Distribution {
    const NAME: &str = "evaluate.distribution";
    const ABOUT: &str = "Tests generated signals for fidelity, coverage and memorisation";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../../meanings/distribution.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&COMPARED);

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        sets::check_count(self.count)?;
        let in_range = (1..=MAX_NEIGHBOURS).contains(&self.neighbours);
        SettingError::unless(in_range, "neighbours", format!("expected 1 to {MAX_NEIGHBOURS}"))?;
        let [real, fake] = COMPARED.map(|input| inputs.get(input).shape);
        sets::same_shape(COMPARED, [real.as_deref(), fake.as_deref()])?;
        Ok(Outline::default())
    }

    fn run(&self, job: &Job) -> Result<()> {
        self.measure(job, Subject::Generated)
    }
}

impl Evaluation for Distribution {
    const FLOOR: &str = "floor.distribution";
    const FLOOR_ABOUT: &str = "Gives evaluate.distribution's metrics for real signals";

    fn measure(&self, job: &Job, subject: Subject) -> Result<()> {
        let sides = Sides::read(job, subject)?;
        let has_holdout = job.input("real")?.join(HOLDOUT).exists();
        let apart = has_holdout.then(|| sets::read(job, "real", Signals::read)).transpose()?;
        let (metrics, spectra) = self.compare(job, &sides, apart.as_ref(), subject)?;
        if let Some(spectra) = spectra.filter(|_| subject == Subject::Generated) {
            spectra.table(sides.sample_rate).write(&job.out.join(SPECTRA))?;
        }
        metrics::write(job.out, &metrics)
    }
}

impl Distribution {
    pub(crate) fn new(count: usize, seed: u64) -> Self {
        Self { count, seed, ..Self::default() }
    }

    /// `apart` is the training set, if the real side is held out from it. Only series that are
    /// enough to compare have spectra.
    pub(crate) fn compare(
        &self,
        job: &Job,
        sides: &Sides,
        apart: Option<&Signals>,
        subject: Subject,
    ) -> Result<(Metrics, Option<Spectra>)> {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        let [real, fake] = sides.draw(job, self.count, &mut rng);
        let (side, drawn, shape) = (real.len(), [&real[..], &fake[..]], &sides.real.shape);
        // The first half of the progress is the comparison, and the second the search for copies.
        let done = |share: f64| job.progress((share * 1000.0) as usize, 1000);
        let has_spectra = side >= FEWEST && shape.len() == 1;
        let spectra = has_spectra.then(|| job.parallel(|| Spectra::of(drawn)));
        let mut metrics = match sets::too_few(job, side, "comparison but for copies") {
            Some(too_few) => too_few,
            None => {
                let resembles = resemblance::resemble_real(job, drawn, shape, || done(0.0))?;
                let unlike = resembles.iter().filter(|&&resembles| !resembles).count();
                job.log(format!("{unlike} resemble no real signal in size, length and frequency"));
                let done = |share| done(share / 2.0);
                let mut metrics =
                    two_sample::compare(job, drawn, &resembles, self.neighbours, &mut rng, done)?;
                metrics.insert("signals".into(), side as f64);
                metrics
            }
        };
        metrics.extend(spectra.as_ref().map(|it| ("spectral_error".into(), it.error())));
        metrics.extend(self.find_copies(job, sides, apart, subject, |it| done(0.5 + it / 2.0))?);
        Ok((metrics, spectra))
    }

    /// Works at any size, since a model of few signals is the most likely to copy them. Where few
    /// signals or none are held out, training signals join them as the reference.
    fn find_copies(
        &self,
        job: &Job,
        sides: &Sides,
        apart: Option<&Signals>,
        subject: Subject,
        done: impl Fn(f64) -> Result<(), Interrupted>,
    ) -> Result<Metrics> {
        let training = apart.unwrap_or(&sides.real);
        sets::same_shape(COMPARED, [Some(&training.shape), Some(&sides.fake.shape)])?;
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        let mut reference = draw_signals(&mut rng, &sides.real, self.count.max(REFERENCE));
        let generated = draw_signals(&mut rng, &sides.fake, self.count);
        if apart.is_some() && reference.len() < FEWEST {
            reference.extend(draw_signals(&mut rng, training, REFERENCE));
        }
        let sets = copying::Sets { training: training.rows().collect(), reference, generated };
        Ok(copying::measure(job, sets, subject, done)?)
    }
}
