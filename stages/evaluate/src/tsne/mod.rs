//! The `evaluate.tsne` stage: t-SNE (van der Maaten and Hinton 2008) with scikit-learn's schedule.
//!
//! Every sum runs in an order fixed by the data, so the number of cores changes no byte.

mod affinities;
mod descent;
mod points;
mod repulsion;

use crate::sets::{self, draw_rows, map_chunks};
use affinities::Affinities;
use anyhow::Result;
use descent::Descent;
use pipe_api::{InputSpec, Job, Outline, Outlines, SettingError, Stage};
use pipe_format_signals::Signals;
use pipe_format_table::Table;
use points::Points;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const COMPARED: [&str; 2] = ["real", "fake"];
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

impl Tsne {
    /// The signals that each side gets, if the smaller side has `fewest`.
    fn side(&self, fewest: usize) -> Result<usize, SettingError> {
        let message = "an embedding needs 2 or more real signals, and as many generated ones";
        SettingError::unless(fewest >= 2, "", message)?;
        Ok(self.count.min(fewest))
    }

    fn points(&self, job: &Job, rng: &mut ChaCha8Rng) -> Result<Points> {
        sets::same_sample_rate(job, COMPARED)?;
        let real = sets::read(job, "real", Signals::read_held_out)?;
        let fake = sets::read(job, "fake", Signals::read)?;
        sets::same_shape(COMPARED, [Some(&real.shape), Some(&fake.shape)])?;
        let side = self.side(real.count().min(fake.count()))?;
        job.log(format!(
            "{side} each of {} real and {} generated signals",
            real.count(),
            fake.count()
        ));
        let mut values = Vec::with_capacity(2 * side * real.size());
        for set in [&real, &fake] {
            for row in draw_rows(rng, set.count(), side) {
                values.extend(set.row(row));
            }
        }
        Ok(Points::new(Signals { shape: real.shape, values }))
    }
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
        compared.into_iter().chain(fake.count).min().map(|fewest| self.side(fewest)).transpose()?;
        Ok(Outline::default())
    }

    fn run(&self, job: &Job) -> Result<()> {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        let points = self.points(job, &mut rng)?;
        let count = points.count();
        let perplexity = self.perplexity.min((count - 1) as f64 / 3.0);
        if perplexity < self.perplexity {
            job.log(format!("the perplexity is cut to {perplexity:.1} for only {count} signals"));
        }

        // For the progress, finding the neighbours counts as much as the descent.
        let total = 2 * self.iterations;
        let blocks = count.div_ceil(points::BLOCK);
        let neighbours = ((3.0 * perplexity) as usize + 1).min(count - 1);
        let rows = |block| -> Vec<_> {
            let nearest = points.nearest(block, neighbours).into_iter();
            nearest.map(|nearest| affinities::conditional(&nearest, perplexity)).collect()
        };
        let done = |done| job.progress(self.iterations * done / blocks, total);
        let rows = map_chunks(job, blocks, 16, rows, done)?;
        let affinities = Affinities::new(rows.into_iter().flatten().collect());

        let mut descent = Descent::new(&affinities, points.start(&mut rng), self.iterations);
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
