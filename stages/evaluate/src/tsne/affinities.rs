//! How strongly each signal wants each of its neighbours close.

use crate::neighbours::Neighbour;
use rayon::prelude::*;

/// Neighbours with their affinities.
pub(super) type Row = Vec<(u32, f32)>;

/// Neighbours whose pulls are worked out together.
pub(super) const LANES: usize = 16;

/// A part of a row. The last part is filled up with affinities of 0.
#[derive(Default)]
pub(super) struct Links {
    pub others: [u32; LANES],
    pub affinities: [f32; LANES],
}

/// The joint distribution P, row by row: symmetric, and with a sum of 1.
pub(super) struct Affinities(pub Vec<Vec<Links>>);

impl Affinities {
    /// It uses rayon.
    pub fn new(conditional: Vec<Row>) -> Self {
        let scale = 0.5 / conditional.len() as f32;
        let mut rows = vec![Row::new(); conditional.len()];
        for (point, row) in conditional.into_iter().enumerate() {
            // What is dropped moves nothing, and its products would be denormal.
            for (other, p) in row.into_iter().filter(|&(_, p)| p > 1e-12) {
                rows[point].push((other, p * scale));
                rows[other as usize].push((point as u32, p * scale));
            }
        }
        Self(rows.into_par_iter().map(links).collect())
    }
}

/// Adds up the affinities of a neighbour that is listed twice.
fn links(mut row: Row) -> Vec<Links> {
    row.sort_unstable_by_key(|&(other, _)| other);
    let pairs = Vec::from_iter(row.chunk_by(|a, b| a.0 == b.0));
    let parts = pairs.chunks(LANES).map(|part| {
        let mut links = Links::default();
        for (lane, pair) in part.iter().enumerate() {
            links.others[lane] = pair[0].0;
            links.affinities[lane] = pair.iter().map(|&(_, p)| p).sum();
        }
        links
    });
    parts.collect()
}

/// A Gaussian over neighbours at these squared distances, as wide as gives the perplexity.
pub(super) fn conditional(nearest: &[Neighbour], perplexity: f64) -> Row {
    let squares = || nearest.iter().map(|it| it.key);
    let least = squares().fold(f64::INFINITY, f64::min);
    let span = squares().fold(f64::MIN_POSITIVE, |span, square| span.max(square - least));
    let gaps: Vec<f64> = squares().map(|square| (square - least) / span).collect();

    // The entropy falls as the precision rises. This is Newton's method on the logarithm of the
    // precision, which halves the range that is left whenever a step would leave it.
    let (mut low, mut guess, mut high) = (-10.0, 1.5f64, 60.0);
    let (mut weights, mut sum) = (Vec::new(), 0.0);
    for _ in 0..50 {
        let precision = guess.exp();
        weights = gaps.iter().map(|gap| (-precision * gap).exp()).collect();
        sum = weights.iter().sum::<f64>();
        let [mean, square] = [1, 2].map(|power| {
            let terms = gaps.iter().zip(&weights);
            terms.map(|(gap, weight)| (precision * gap).powi(power) * weight).sum::<f64>() / sum
        });
        let excess = sum.ln() + mean - perplexity.ln();
        match excess {
            1e-5.. => low = guess,
            ..-1e-5 => high = guess,
            _ => break,
        }
        let next = guess + (excess / (square - mean * mean)).clamp(-3.0, 3.0);
        guess = if low < next && next < high { next } else { f64::midpoint(low, high) };
    }
    let shares = weights.into_iter().map(|weight| (weight / sum) as f32);
    nearest.iter().map(|it| it.index as u32).zip(shares).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn a_row_has_the_perplexity_at_any_scale() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for _ in 0..100 {
            let (perplexity, scale) =
                (rng.random_range(1.5..50.0), rng.random_range(-30.0..10f32).exp());
            let key = |_| f64::from(scale * rng.random::<f32>().powi(4));
            let keys = (0..=(3.0 * perplexity) as u32).map(key).enumerate();
            let nearest = Vec::from_iter(keys.map(|(index, key)| Neighbour { key, index }));
            let row = conditional(&nearest, perplexity);
            let chances = row.iter().map(|&(_, p)| f64::from(p)).filter(|&p| p > 0.0);
            let entropy: f64 = chances.map(|p| -p * p.ln()).sum();
            assert!((entropy.exp() / perplexity - 1.0).abs() < 1e-4);
        }
    }
}
