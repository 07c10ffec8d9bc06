//! The `evaluate.tsne` stage: t-SNE (van der Maaten and Hinton 2008) with openTSNE's learning rate.
//!
//! Every sum runs in an order fixed by the data, so the number of cores changes no byte.

mod affinities;
mod descent;
mod repulsion;
mod start;

use crate::{
    drawn::Drawn,
    floor::Subject,
    neighbours::{self, Points, Query, mean_signal},
    sets::{self, COMPARED, map_chunks},
};
use affinities::Affinities;
use anyhow::Result;
use descent::Descent;
use pipe_api::{InputSpec, Interrupted, Job, Outline, Outlines, SettingError, Stage};
use pipe_format_signals::Signals;
use pipe_format_table::Table;
use pipe_vectors::sums::largest;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Of each side. Finding neighbours takes time in its square.
const MAX_COUNT: usize = 50_000;

type Position = [f32; 2];

/// Lays out real and generated signals together in a plane, with alike ones close.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tsne {
    /// At most this many signals of each side. Both sides get as many as the smaller has.
    count: usize,
    /// About how many neighbours each signal keeps close.
    perplexity: f64,
    /// Steps of gradient descent.
    iterations: usize,
    /// Draws the signals, and the jitter of their starting positions.
    seed: u64,
}

impl Default for Tsne {
    fn default() -> Self {
        Self { count: 1000, perplexity: 40.0, iterations: 1000, seed: 0 }
    }
}

/// Refuses a side of so few signals that there is nothing to embed.
fn check_side(count: usize) -> Result<(), SettingError> {
    let message = "an embedding needs 2 or more real signals, and as many generated ones";
    SettingError::unless(count >= 2, "", message)
}

/// The real signals and then the generated. All are scaled by one factor, which t-SNE does not
/// notice, and what is too small to matter is dropped. Then no square overflows, vanishes or is a
/// slow denormal.
fn read_scaled(drawn: Drawn) -> Result<Signals> {
    let shape = drawn.shape.clone();
    let mut values = Vec::with_capacity(2 * drawn.side() * shape.iter().product::<usize>());
    drawn.scan(|signal| {
        values.extend_from_slice(signal);
        Ok(())
    })?;
    let peak = largest(&values, f32::abs);
    for value in &mut values {
        *value = if value.abs() > 1e-9 * peak { *value / peak } else { 0.0 };
    }
    Ok(Signals { shape, values })
}

/// `done` hears what share of the work is done.
fn affinities(
    job: &Job,
    rows: &[&[f32]],
    mean: &[f32],
    perplexity: f64,
    done: impl Fn(f64) -> Result<(), Interrupted>,
) -> Result<Affinities, Interrupted> {
    let wanted = ((3.0 * perplexity) as usize + 1).min(rows.len() - 1);
    let [found] =
        neighbours::search(job, [Query::within(&Points::new(job, rows, mean), wanted)], &done)?;
    let row = |point: usize| affinities::conditional(&found[point], perplexity);
    let conditional = map_chunks(job, rows.len(), 4096, row, |_| done(1.0))?;
    drop(found);
    Ok(job.parallel(|| Affinities::new(conditional)))
}

impl Stage for Tsne {
    const NAME: &'static str = "evaluate.tsne";
    const ABOUT: &'static str = "Embeds real and generated signals in one plane with t-SNE";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../../meanings/tsne.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&COMPARED);

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        let limits = [
            ("count", self.count as f64, 2.0, MAX_COUNT as f64),
            ("perplexity", self.perplexity, 1.0, 1000.0),
            ("iterations", self.iterations as f64, 1.0, 100_000.0),
        ];
        for (name, value, least, most) in limits {
            let message = format!("expected {least} to {most}");
            SettingError::unless((least..=most).contains(&value), name, message)?;
        }
        let [real, fake] = COMPARED.map(|input| inputs.get(input));
        sets::same_shape(COMPARED, [real.shape.as_deref(), fake.shape.as_deref()])?;
        let compared = if real.holdout == Some(0) { real.count } else { real.holdout };
        compared.into_iter().chain(fake.count).min().map(check_side).transpose()?;
        Ok(Outline::default())
    }

    fn run(&self, job: &Job) -> Result<()> {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        let drawn = Drawn::new(job, Subject::Generated, self.count, &mut rng)?;
        check_side(drawn.side())?;
        let signals = read_scaled(drawn)?;
        let count = signals.count();
        let perplexity = self.perplexity.min((count - 1) as f64 / 3.0);
        if perplexity < self.perplexity {
            job.log(format!("the perplexity is cut to {perplexity:.1} for only {count} signals"));
        }

        // For the progress, finding the neighbours counts as much as the descent.
        let total = 2 * self.iterations;
        let done = |share| job.progress((share * self.iterations as f64) as usize, total);
        let rows = Vec::from_iter(signals.rows());
        let mean = mean_signal(&rows);
        let affinities = affinities(job, &rows, &mean, perplexity, done)?;
        let positions = job.parallel(|| start::positions(signals, &mean, &mut rng));

        let mut descent = Descent::new(&affinities, positions, self.iterations);
        for iteration in 0..self.iterations {
            job.parallel(|| descent.step(iteration));
            job.progress(self.iterations + iteration + 1, total)?;
        }
        job.log(format!("KL divergence {:.4}", job.parallel(|| descent.divergence())));

        let mut table = Table::default();
        for (row, [x, y]) in descent.positions.into_iter().enumerate() {
            let rounded = |value: f32| (f64::from(value) * 1e6).round() / 1e6;
            table.push("generated", f64::from(row >= count / 2));
            table.push("x", rounded(x));
            table.push("y", rounded(y));
        }
        table.write(&job.out.join("embedding.csv"))
    }
}
