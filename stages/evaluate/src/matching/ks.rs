//! The two-sided, two-sample Kolmogorov-Smirnov test.

/// The largest product of the samples' sizes for which the p-value is exact.
const EXACT: usize = 250_000_000;

/// The greatest distance between the samples' distribution functions, and the chance of one so
/// great if both came from one continuous distribution. Neither sample may be empty.
pub(super) fn test(a: &[f64], b: &[f64]) -> (f64, f64) {
    let [a, b] = [a, b].map(|sample| {
        let mut sorted = sample.to_vec();
        sorted.sort_by(f64::total_cmp);
        sorted
    });
    let (m, n) = (a.len(), b.len());
    // In units of 1 / (m n), so that equal distances compare equal.
    let up_to = |sample: &[f64], value: f64| sample.partition_point(|&other| other <= value);
    let gaps = a.iter().chain(&b).map(|&at| (up_to(&a, at) * n).abs_diff(up_to(&b, at) * m));
    let gap = gaps.max().unwrap_or(0);
    let distance = gap as f64 / (m * n) as f64;
    (distance, if m * n <= EXACT { exact(m, n, gap) } else { asymptotic(m, n, distance) })
}

/// Each way to interleave the samples is a path through an m × n lattice. This is the share of
/// paths that stray by `gap` or more, summed as such so that a tiny share keeps its digits.
fn exact(m: usize, n: usize, gap: usize) -> f64 {
    let mut strayed = vec![0.0; n + 1];
    for i in 0..=m {
        let mut left = 0.0;
        for (j, share) in strayed.iter_mut().enumerate() {
            *share = match (i * n).abs_diff(j * m) >= gap {
                true => 1.0,
                false => (i as f64 * *share + j as f64 * left) / (i + j).max(1) as f64,
            };
            left = *share;
        }
    }
    strayed[n]
}

/// Kolmogorov's limit, with Stephens's correction for finite samples.
fn asymptotic(m: usize, n: usize, distance: f64) -> f64 {
    let root = ((m * n) as f64 / (m + n) as f64).sqrt();
    // Below 0.2 the sum is 1 to twelve digits, and slow to converge.
    let x = (distance * (root + 0.12 + 0.11 / root)).max(0.2);
    let terms = (1..=30).map(|k| (-1f64).powi(k + 1) * (-2.0 * (f64::from(k) * x).powi(2)).exp());
    (2.0 * terms.sum::<f64>()).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_scipy() {
        #[derive(serde::Deserialize)]
        struct Case {
            sizes: [u32; 2],
            offset: f64,
            levels: f64,
            distance: f64,
            p: f64,
        }
        let cases = include_str!("../../tests/fixtures/ks.json");
        for case in serde_json::from_str::<Vec<Case>>(cases).unwrap() {
            let ramp = |size: u32, offset: f64| -> Vec<f64> {
                let values = (0..size).map(|at| f64::from(at) / f64::from(size) + offset);
                values.map(|value| (value * case.levels).floor()).rev().collect()
            };
            let (distance, p) = test(&ramp(case.sizes[0], 0.0), &ramp(case.sizes[1], case.offset));
            // Above 10,000 values SciPy approximates.
            let tolerance = if case.sizes[1] <= 10_000 { 1e-10 } else { 1e-2 };
            assert!((distance - case.distance).abs() < 1e-12, "{distance} for {}", case.distance);
            assert!((p / case.p - 1.0).abs() < tolerance, "{p} for {}", case.p);
        }
    }
}
