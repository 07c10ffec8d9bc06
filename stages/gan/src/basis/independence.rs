//! Whether a signal's shift has anything to do with its shape.
//!
//! If it has not, the networks need not learn it, and it is drawn on its own. Two tests look for a
//! dependence: one for a linear trend with any coordinate, and one for a dependence of any form.

/// A statistic that is this many standard errors from zero shows a dependence.
const SIGNIFICANT: f64 = 4.0;
/// Fewer signals than this could hide even a strong dependence.
const FEWEST: usize = 200;

/// `shapes` has a row of coordinates for each of the `shifts`.
pub fn is_independent(shifts: &[f64], shapes: &[Vec<f64>]) -> bool {
    if shifts.len() < FEWEST {
        return false;
    }
    let coordinate = |at: usize| Vec::from_iter(shapes.iter().map(|shape| shape[at]));
    // If the shape tells the shift, signals that look alike have similar shifts, or similar spreads.
    let mean = shifts.iter().sum::<f64>() / shifts.len() as f64;
    let spreads = Vec::from_iter(shifts.iter().map(|shift| (shift - mean).abs()));
    let nearest = nearest_neighbours(shapes);
    let of_nearest = |values: &[f64]| Vec::from_iter(nearest.iter().map(|&row| values[row]));
    let mut correlations = (0..shapes[0].len())
        .map(|at| correlation(shifts, &coordinate(at)))
        .chain([shifts, &spreads].map(|values| correlation(values, &of_nearest(values))));
    correlations.all(|it| it.abs() * (shifts.len() as f64).sqrt() < SIGNIFICANT)
}

fn nearest_neighbours(points: &[Vec<f64>]) -> Vec<usize> {
    let square = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
    let nearest = |row: usize| {
        let others = (0..points.len()).filter(|&other| other != row);
        let squares = others.map(|other| (square(&points[row], &points[other]), other));
        squares.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(row, |it| it.1)
    };
    (0..points.len()).map(nearest).collect()
}

/// Pearson's, or 0 if either is constant.
fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let [a, b] = [a, b].map(|values| {
        let values = nalgebra::DVector::from_column_slice(values);
        values.add_scalar(-values.mean())
    });
    a.dot(&b) / (a.norm() * b.norm()).max(f64::MIN_POSITIVE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use pipe_nn::Draws;

    #[test]
    fn a_trend_a_curve_or_a_spread_that_follows_the_shape_is_found() {
        let test = |count: usize, shift: fn(f64, f64) -> f64| {
            let normal = |row, column| f64::from(Draws::new(0).at(row).at(column).normal());
            let shapes = Vec::from_iter((0..count).map(|row| vec![normal(row, 0), normal(row, 1)]));
            let shifts =
                Vec::from_iter((0..count).map(|row| shift(shapes[row][1], normal(row, 2))));
            is_independent(&shifts, &shapes)
        };
        assert!(test(2000, |_, noise| noise));
        assert!(!test(2000, |shape, noise| 0.15 * shape + noise));
        assert!(!test(2000, |shape, noise| (3.0 * shape).cos() + noise));
        assert!(!test(2000, |shape, noise| shape * noise));
        assert!(!test(50, |_, noise| noise));
    }
}
