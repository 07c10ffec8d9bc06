//! Finds a signal's best template without trying them all.
//!
//! Shifts and phases keep norms and form a group, so the angle arccos(match) obeys the triangle
//! inequality. If a signal is at the angle θ from one template, and others lie within r of that
//! one, none of them matches better than cos(θ − r). The bank is a tree of such balls. The search
//! opens them, most promising first, until none can beat the best match so far, and so gives the
//! answer of an exhaustive search.

use super::filter::{Filter, Peak, Spectrum};
use std::{collections::BinaryHeap, ops::Range};

/// More than rounding the spectra to f32 can change a match by.
const ROUNDING: f64 = 3e-7;

/// Each ball is a range of nodes: its centre, then the two smaller balls of [`halves`].
pub(super) struct Bank(Vec<Node>);

struct Node {
    template: usize,
    spectrum: Spectrum,
    /// How far this node's ball reaches from the centre of the ball around it.
    reach: f64,
    /// While the tree is built: the angles to the two ends of the ball at hand.
    angles: [f64; 2],
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Best {
    /// The first of equally good ones.
    pub template: usize,
    pub peak: Peak,
    /// How many templates were filtered.
    pub tried: usize,
}

impl Bank {
    pub fn new(spectra: Vec<Spectrum>) -> Self {
        let node = |(template, spectrum)| Node { template, spectrum, reach: 0.0, angles: [0.0; 2] };
        let mut nodes: Vec<Node> = spectra.into_iter().enumerate().map(node).collect();
        measure(&mut nodes, 0, 0);
        arrange(&mut nodes);
        Self(nodes)
    }

    pub fn best(&self, filter: &Filter, signal: &Spectrum) -> Best {
        let (mut best, mut space) = (Best::default(), filter.workspace());
        // The bits of positive floats sort as their values do.
        let mut balls = BinaryHeap::from([(f64::INFINITY.to_bits(), 0, self.0.len())]);
        while let Some((bound, start, end)) = balls.pop()
            && f64::from_bits(bound) >= best.peak.height
        {
            let Node { template, ref spectrum, .. } = self.0[start];
            best.tried += 1;
            let height = match filter.upper_bound(signal, spectrum, &mut space) {
                Some(bound) if bound < best.peak.height => bound,
                _ => {
                    let peak = filter.peak(signal, spectrum, &mut space);
                    if (peak.height, best.template) > (best.peak.height, template) {
                        best = Best { template, peak, ..best };
                    }
                    peak.height
                }
            };
            let angle = (height + ROUNDING).min(1.0).acos();
            for half in halves(start..end).into_iter().filter(|half| !half.is_empty()) {
                let own = (angle - self.0[half.start].reach).max(0.0).cos() + ROUNDING;
                balls.push((own.to_bits().min(bound), half.start, half.end));
            }
        }
        best
    }
}

fn halves(ball: Range<usize>) -> [Range<usize>; 2] {
    let middle = ball.start + 1 + (ball.len() - 1) / 2;
    [ball.start + 1..middle, middle..ball.end]
}

/// Sets each node's `angles[slot]` to at least its angle from the node `from`.
fn measure(nodes: &mut [Node], from: usize, slot: usize) {
    for at in 0..nodes.len() {
        let overlap =
            if at == from { 1.0 } else { nodes[at].spectrum.overlap(&nodes[from].spectrum) };
        nodes[at].angles[slot] = (overlap - ROUNDING).min(1.0).acos();
    }
}

fn greatest(nodes: &[Node], key: impl Fn([f64; 2]) -> f64) -> usize {
    let keys = nodes.iter().map(|node| key(node.angles)).enumerate();
    keys.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(at, _)| at)
}

/// Makes a ball of nodes whose `angles[0]` are those from the centre of the ball around it.
fn arrange(nodes: &mut [Node]) {
    if nodes.is_empty() {
        return;
    }
    let farthest = greatest(nodes, |[angle, _]| angle);
    let reach = nodes[farthest].angles[0];
    if nodes.len() > 2 {
        line_up(nodes, farthest);
    }
    nodes[0].reach = reach;
    measure(nodes, 0, 0);

    let [first, _] = halves(0..nodes.len());
    let (first, second) = nodes[1..].split_at_mut(first.len());
    rayon::join(|| arrange(first), || arrange(second));
}

/// Sorts the nodes from `end` to the one farthest from it, but puts the one nearest to both first.
fn line_up(nodes: &mut [Node], end: usize) {
    measure(nodes, end, 0);
    measure(nodes, greatest(nodes, |[angle, _]| angle), 1);
    nodes.swap(0, greatest(nodes, |[a, b]| -a.max(b)));
    let position = |node: &Node| node.angles[0].powi(2) - node.angles[1].powi(2);
    nodes[1..].sort_by(|a, b| position(a).total_cmp(&position(b)));
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    fn chirp(rng: &mut ChaCha8Rng, length: usize, spread: f32, noise: f32) -> Vec<f32> {
        let (frequency, sweep) = (rng.random_range(0.4..1.2), rng.random_range(0.0..0.01));
        let centre = length as f32 / 2.0 + spread * rng.random_range(-1.0..1.0);
        let times = (0..length).map(|at| at as f32 - centre);
        let clean = times.map(|t| (-t * t / 60.0).exp() * (frequency * t + sweep * t * t).cos());
        clean.map(|sample| sample + noise * rng.random_range(-1.0..1.0)).collect()
    }

    #[test]
    fn pruning_gives_the_exhaustive_answer() {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        for case in 0..24 {
            let (length, count) = ([64, 47][case % 2], [1, 2, 3, 20, 400, 400][case / 4]);
            let filter = Filter::new(length, case % 4 >= 2);
            // The last banks are not aligned in time. All but the least hold a template twice.
            let spread = if case >= 20 { 5.0 } else { 0.0 };
            let mut rows: Vec<_> =
                (0..count).map(|_| chirp(&mut rng, length, spread, 0.0)).collect();
            rows[count - 1] = rows[count / 3].clone();
            let spectra = || rows.iter().map(|row| filter.spectrum(row).unwrap()).collect();
            let (bank, spectra): (_, Vec<_>) = (Bank::new(spectra()), spectra());

            let noises = [0.0, 0.001, 0.03, 0.3, 3.0, 100.0].repeat(2).into_iter();
            let signals = noises.map(|noise| chirp(&mut rng, length, 8.0, noise));
            let mut tried = 0;
            for signal in signals.chain([rows[count - 1].clone()]) {
                let (signal, mut space) = (filter.spectrum(&signal).unwrap(), filter.workspace());
                let peaks = spectra.iter().map(|it| filter.peak(&signal, it, &mut space));
                let exhaustive = peaks.enumerate().min_by(|a, b| b.1.height.total_cmp(&a.1.height));
                let best = bank.best(&filter, &signal);
                assert_eq!(Some((best.template, best.peak)), exhaustive, "case {case}");
                tried += best.tried;
            }
            assert!(count < 400 || spread > 0.0 || tried < 13 * count / 2, "{tried} were tried");
        }
    }
}
