//! How many independent numbers it takes to place a point on the sheet that some points lie on.

/// The estimate looks at so many points, and so many neighbours of each.
const POINTS: usize = 1000;
const NEIGHBOURS: usize = 10;

/// Levina and Bickel's (2004) estimate, from how quickly the distance to the nth neighbour grows.
/// `points` are rows of `size` values, in a random order.
pub fn estimate(points: &[f32], size: usize) -> f64 {
    let points = Vec::from_iter(points.chunks(size).take(POINTS));
    let (mut terms, mut sum) = (0.0, 0.0);
    for point in &points {
        let square =
            |other: &&[f32]| point.iter().zip(*other).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
        // The point itself is left out, and so are its copies.
        let mut squares = Vec::from_iter(points.iter().map(square).filter(|&it| it > 0.0));
        squares.sort_unstable_by(f32::total_cmp);
        squares.truncate(NEIGHBOURS);
        if let Some((last, nearer)) = squares.split_last() {
            sum += nearer.iter().map(|it| f64::from(last / it).ln() / 2.0).sum::<f64>();
            terms += nearer.len() as f64;
        }
    }
    if sum > 0.0 { (terms / sum).min(size as f64) } else { 1.0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pipe_nn::Draws;

    #[test]
    fn a_curved_sheet_has_as_many_dimensions_as_it_has_parameters() {
        for dimension in [1, 2, 4] {
            let value = |at: usize| {
                let parameter =
                    |which: usize| Draws::new(1).at(at / 12).at(which % dimension).uniform();
                (parameter(at % 12) * (1 + at % 12 / 4) as f32 + parameter(at % 12 + 1) / 3.0).sin()
            };
            let found = estimate(&Vec::from_iter((0..12_000).map(value)), 12);
            assert!((found / dimension as f64 - 1.0).abs() < 0.2, "{found} for {dimension}");
        }
    }
}
