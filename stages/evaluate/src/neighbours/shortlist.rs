//! The points that may still turn out to be among one point's nearest.

use super::{Neighbour, Query, Rank, points::square_bounds};
use pipe_vectors::{sums::squared_distance, widest};

/// Beyond twice the wanted number, a list takes so many candidates before it is pruned.
const SPARE: usize = 32;

pub(super) struct Shortlist<'a> {
    query: &'a Query<'a>,
    /// The number of the point whose neighbours these are.
    point: usize,
    /// The numbers and cosines of candidates whose distances are only bounded so far.
    candidates: Vec<(u32, f32)>,
    /// The nearest of those whose distances have been summed, nearest first.
    measured: Vec<Neighbour>,
    /// No wanted neighbour has a greater key.
    reach: f64,
}

impl<'a> Shortlist<'a> {
    pub fn new(query: &'a Query, point: usize) -> Self {
        Self { query, point, candidates: Vec::new(), measured: Vec::new(), reach: f64::MAX }
    }

    /// Considers the points from `first` on, which have these cosines.
    pub fn offer(&mut self, first: usize, cosines: &[f32]) {
        let Query { from, to, wanted, .. } = *self.query;
        let capacity = 2 * wanted + SPARE;
        self.candidates.reserve_exact(capacity - self.candidates.len());
        for (first, cosines) in (first..).step_by(64).zip(cosines.chunks(64)) {
            let mut near = self.within_reach(first, cosines);
            while near != 0 {
                let at = near.trailing_zeros() as usize;
                near &= near - 1;
                if first + at != self.point || !std::ptr::eq(from, to) {
                    self.candidates.push(((first + at) as u32, cosines[at]));
                }
                if self.candidates.len() == capacity {
                    self.prune();
                    // The bounds cannot tell these apart, as when many signals are equal.
                    if self.candidates.len() > wanted.midpoint(capacity) {
                        self.measure();
                    }
                }
            }
        }
    }

    /// Has a bit set for each of up to 64 points that its lower bound does not rule out.
    fn within_reach(&self, first: usize, cosines: &[f32]) -> u64 {
        // Each arm is compiled to a loop of its own, with no branch in it.
        let flags = widest(
            #[inline(always)]
            || match self.query.rank {
                Rank::Square => self.flags(Rank::Square, first, cosines),
                Rank::Relative | Rank::RelativeToDifferent => {
                    self.flags(Rank::Relative, first, cosines)
                }
                Rank::BeyondBall(radii) => self.flags(Rank::BeyondBall(radii), first, cosines),
            },
        );
        // This product gathers the lowest bits of eight bytes in its highest byte.
        let pack =
            |&bytes: &[u8; 8]| u64::from_le_bytes(bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        flags.as_chunks().0.iter().rfold(0, |bits, bytes| bits << 8 | pack(bytes))
    }

    /// As [`Self::within_reach`], with a byte for each point.
    #[inline(always)]
    fn flags(&self, rank: Rank, first: usize, cosines: &[f32]) -> [u8; 64] {
        let (Query { from, to, .. }, reach) = (self.query, self.reach);
        let (size, own, norms) = (from.rows[0].len(), from.norms[self.point], &to.norms[first..]);
        let radii = if let Rank::BeyondBall(radii) = rank { &radii[first..] } else { norms };
        let mut flags = [0; 64];
        for (((flag, &cosine), &norm), &radius) in
            flags.iter_mut().zip(cosines).zip(norms).zip(radii)
        {
            let [least, _] = square_bounds(size, own, norm, cosine);
            *flag = u8::from(rank.key(least, [own, norm], || radius) <= reach);
        }
        flags
    }

    /// The least and the greatest key that a candidate may have.
    fn bounds(&self, (other, cosine): (u32, f32)) -> [f64; 2] {
        let (Query { from, to, rank, .. }, other) = (self.query, other as usize);
        let [least, most] =
            square_bounds(from.rows[0].len(), from.norms[self.point], to.norms[other], cosine);
        let most = if rank.leaves_out(least) { f64::INFINITY } else { most };
        [least, most].map(|square| self.query.key(self.point, other, square))
    }

    /// Drops the candidates that enough others are sure to beat.
    pub fn prune(&mut self) {
        let bounds = Vec::from_iter(self.candidates.iter().map(|&it| self.bounds(it)));
        let measured = self.measured.iter().map(|it| it.key);
        let mut uppers = Vec::from_iter(bounds.iter().map(|it| it[1]).chain(measured));
        if uppers.len() >= self.query.wanted {
            let last = *uppers.select_nth_unstable_by(self.query.wanted - 1, f64::total_cmp).1;
            self.reach = self.reach.min(last);
        }
        // Written without a branch, which would be mispredicted half the time.
        let mut kept = 0;
        for (at, [lower, _]) in bounds.into_iter().enumerate() {
            self.candidates[kept] = self.candidates[at];
            kept += usize::from(lower <= self.reach);
        }
        self.candidates.truncate(kept);
    }

    /// Sums the distance of each candidate.
    fn measure(&mut self) {
        let Query { from, to, rank, wanted } = *self.query;
        self.measured.reserve_exact(self.candidates.len());
        for index in self.candidates.drain(..).map(|(other, _)| other as usize) {
            let square = squared_distance(from.rows[self.point], to.rows[index]);
            if !rank.leaves_out(square) {
                let key = self.query.key(self.point, index, square);
                self.measured.push(Neighbour { key, index });
            }
        }
        self.measured.sort_unstable_by(|a, b| a.key.total_cmp(&b.key).then(a.index.cmp(&b.index)));
        self.measured.truncate(wanted);
    }

    /// Points with the same lowest candidate tend to share most of their others too.
    pub fn lowest_candidate(&self) -> Option<u32> {
        self.candidates.iter().map(|&(other, _)| other).min()
    }

    /// Once all points have been offered, gives the number of this one and its neighbours.
    pub fn finish(mut self) -> (usize, Vec<Neighbour>) {
        self.measure();
        (self.point, self.measured)
    }
}
