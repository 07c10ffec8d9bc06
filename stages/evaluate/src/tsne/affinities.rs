//! How strongly each signal wants each of its neighbours close.

/// Neighbours with their affinities.
pub(super) type Row = Vec<(u32, f32)>;

/// The joint distribution P: symmetric, and with a sum of 1.
pub(super) struct Affinities(pub Vec<Row>);

impl Affinities {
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
        for row in &mut rows {
            row.sort_by_key(|&(other, _)| other);
            let pairs = row.chunk_by(|a, b| a.0 == b.0);
            *row = pairs.map(|pair| (pair[0].0, pair.iter().map(|&(_, p)| p).sum())).collect();
        }
        Self(rows)
    }
}

/// A Gaussian over neighbours at these squared distances, as wide as gives the perplexity.
pub(super) fn conditional(nearest: &[(u32, f32)], perplexity: f64) -> Row {
    let squares = || nearest.iter().map(|&(_, square)| f64::from(square));
    let least = squares().fold(f64::INFINITY, f64::min);
    let span = squares().fold(f64::MIN_POSITIVE, |span, square| span.max(square - least));
    let gaps: Vec<f64> = squares().map(|square| (square - least) / span).collect();

    // The entropy falls as the precision rises. This halves a range of its logarithm.
    let (mut low, mut high) = (-10.0, 60.0);
    let (mut weights, mut sum) = (Vec::new(), 0.0);
    for _ in 0..30 {
        let middle: f64 = (low + high) / 2.0;
        let precision = middle.exp();
        weights = gaps.iter().map(|gap| (-precision * gap).exp()).collect();
        sum = weights.iter().sum::<f64>();
        let moment: f64 = gaps.iter().zip(&weights).map(|(gap, weight)| gap * weight).sum();
        match sum.ln() + precision * moment / sum - perplexity.ln() {
            1e-5.. => low = middle,
            ..-1e-5 => high = middle,
            _ => break,
        }
    }
    nearest
        .iter()
        .zip(weights)
        .map(|(&(other, _), weight)| (other, (weight / sum) as f32))
        .collect()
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
            let others = 0..=(3.0 * perplexity) as u32;
            let nearest: Row = others.map(|at| (at, scale * rng.random::<f32>().powi(4))).collect();
            let row = conditional(&nearest, perplexity);
            let chances = row.iter().map(|&(_, p)| f64::from(p)).filter(|&p| p > 0.0);
            let entropy: f64 = chances.map(|p| -p * p.ln()).sum();
            assert!((entropy.exp() / perplexity - 1.0).abs() < 1e-4);
        }
    }
}
