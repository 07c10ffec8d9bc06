//! Exact Euclidean neighbours, found with matrix products.
//!
//! |a|² + |b|² − 2 a·b cancels just where it matters, between near neighbours. So the product only
//! bounds each distance, and those that the bounds cannot rule out are summed term by term in f64.
//! No result depends on how the product rounds, or on the order in which its blocks are done.
//!
//! Each pair of points is multiplied once, and serves every query in both directions.

mod points;
mod shortlist;
#[cfg(test)]
mod tests;

pub(crate) use points::{Points, mean_signal};

use crate::sets::map_chunks;
use pipe_api::{Interrupted, Job};
use rayon::prelude::*;
use shortlist::Shortlist;
use std::{ptr, sync::Mutex};

/// Matrix products between two reports of progress.
const PRODUCTS: usize = 128;
/// Points whose last distances are summed between two reports of progress.
const FINISHED: usize = 4096;

/// What decides which points are nearest: a *key* that grows with the distance.
#[derive(Clone, Copy)]
pub(crate) enum Rank<'a> {
    /// The squared distance.
    Square,
    /// The square of the relative distance, which is |a − b| / √(|a − c|² + |b − c|²) for the
    /// centre c. It is 0 for equal signals, and about 1 for unrelated ones and for the centre
    /// itself, so a signal gains nothing by being quiet or blurred.
    Relative,
    /// The same, among the signals that differ from the point's own.
    RelativeToDifferent,
    /// The squared distance less the other point's squared radius, so 0 or less within its ball.
    /// A point with a radius of −∞ is never found.
    BeyondBall(&'a [f64]),
}

impl Rank<'_> {
    /// `norms` are the two points' distances from the centre.
    #[inline(always)]
    fn key(self, square: f64, [a, b]: [f64; 2], radius: impl Fn() -> f64) -> f64 {
        match self {
            Self::Square => square,
            Self::Relative | Self::RelativeToDifferent => {
                square / (a * a + b * b + f64::MIN_POSITIVE)
            }
            Self::BeyondBall(_) => square - radius(),
        }
    }

    fn leaves_out(self, square: f64) -> bool {
        matches!(self, Self::RelativeToDifferent) && square <= 0.0
    }
}

/// Asks for the `wanted` points of `to` that are nearest to each point of `from`. If those are one
/// set, a point is not its own neighbour.
#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub from: &'a Points<'a>,
    pub to: &'a Points<'a>,
    pub rank: Rank<'a>,
    pub wanted: usize,
}

impl<'a> Query<'a> {
    /// Asks for each point's nearest others in its own set.
    pub fn within(points: &'a Points, wanted: usize) -> Self {
        Self { from: points, to: points, rank: Rank::Square, wanted }
    }

    fn key(&self, point: usize, other: usize, square: f64) -> f64 {
        let radius = || if let Rank::BeyondBall(radii) = self.rank { radii[other] } else { 0.0 };
        self.rank.key(square, [self.from.norms[point], self.to.norms[other]], radius)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Neighbour {
    /// See [`Rank`].
    pub key: f64,
    /// Its place in its set.
    pub index: usize,
}

/// For each point its neighbours, nearest first. Of equally near ones the earlier wins. A list is
/// shorter than was wanted only if there are no more.
pub(crate) type Found = Vec<Vec<Neighbour>>;

/// Answers queries that are all between the same two sets, in either direction, or all within one.
/// `done` hears what share of the work is done.
pub(crate) fn search<const N: usize>(
    job: &Job,
    queries: [Query; N],
    done: impl Fn(f64) -> Result<(), Interrupted>,
) -> Result<[Found; N], Interrupted> {
    let Query { from: left, to: right, .. } = queries[0];
    let is_within = ptr::eq(left, right);
    let pairs = Vec::from_iter((0..left.blocks()).flat_map(|row| {
        (if is_within { row } else { 0 }..right.blocks()).map(move |column| (row, column))
    }));
    // For each query, the shortlists of each block of its points.
    let lists = queries.each_ref().map(|query| {
        let block = |block| query.from.block(block).map(|point| Shortlist::new(query, point));
        Vec::from_iter((0..query.from.blocks()).map(|at| Mutex::new(Vec::from_iter(block(at)))))
    });
    let offer = |from: &Points, own: usize, theirs: usize, cosines: &[f32]| {
        for (query, lists) in queries.iter().zip(&lists).filter(|it| ptr::eq(it.0.from, from)) {
            let (mut lists, others) = (lists[own].lock().expect(POISON), query.to.block(theirs));
            for (list, cosines) in lists.iter_mut().zip(cosines.chunks(others.len())) {
                list.offer(others.start, cosines);
            }
        }
    };
    let is_two_way = queries.iter().any(|query| ptr::eq(query.from, right));
    let multiply = |pair: usize| {
        let (row, column) = pairs[pair];
        let cosines = left.cosines(row, right, column);
        offer(left, row, column, &cosines);
        if is_two_way && !(is_within && row == column) {
            offer(right, column, row, &transpose(&cosines, right.block(column).len()));
        }
    };
    map_chunks(job, pairs.len(), PRODUCTS, multiply, |at| done(at as f64 / pairs.len() as f64))?;

    let mut found = [const { Found::new() }; N];
    for (found, blocks) in found.iter_mut().zip(lists) {
        let lists = blocks.into_iter().flat_map(|block| block.into_inner().expect(POISON));
        *found = finish(job, lists.collect(), || done(1.0))?;
    }
    Ok(found)
}

const POISON: &str = "no thread has panicked";

/// Sums the distances that are still needed.
fn finish(
    job: &Job,
    mut lists: Vec<Shortlist>,
    go_on: impl Fn() -> Result<(), Interrupted>,
) -> Result<Found, Interrupted> {
    job.parallel(|| lists.par_iter_mut().for_each(Shortlist::prune));
    // In this order, most of a point's candidates are still in the cache from the point before.
    lists.sort_by_cached_key(Shortlist::lowest_candidate);
    let mut found = vec![Vec::new(); lists.len()];
    while !lists.is_empty() {
        let part = lists.split_off(lists.len().saturating_sub(FINISHED)).into_par_iter();
        for (point, nearest) in job.parallel(|| part.map(Shortlist::finish).collect::<Vec<_>>()) {
            found[point] = nearest;
        }
        go_on()?;
    }
    Ok(found)
}

/// Of a matrix with rows of `width` values. It goes in strips, which stay in the cache.
fn transpose(matrix: &[f32], width: usize) -> Vec<f32> {
    const STRIP: usize = 16;
    let (height, mut out) = (matrix.len() / width, vec![0.0; matrix.len()]);
    for (strip, rows) in matrix.chunks(STRIP * width).enumerate() {
        for (column, out) in out.chunks_exact_mut(height).enumerate() {
            for (out, row) in out[strip * STRIP..].iter_mut().zip(rows.chunks_exact(width)) {
                *out = row[column];
            }
        }
    }
    out
}
