//! A sample cut into the rows of a matrix, which may overlap: a convolution's patches.

use super::{
    planes::Planes,
    simd::{LINE, Line},
};
use std::ops::Range;

/// Row `r` holds the `width` values from `r·step − before` on, with zeros outside the sample.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub rows: usize,
    pub width: usize,
    pub step: usize,
    pub before: usize,
}

impl Window {
    /// The part of a sample of `size` values that `row` covers, and its first column in the row.
    #[inline(always)]
    fn clip(&self, row: usize, size: usize) -> (Range<usize>, usize) {
        let start = row * self.step;
        let end = (start + self.width).saturating_sub(self.before).min(size);
        (
            start.saturating_sub(self.before).min(end)..end,
            self.before.saturating_sub(start).min(self.width),
        )
    }

    /// The whole lines that cover `row`, if they lie within the sample.
    #[inline(always)]
    fn inside(&self, row: usize, size: usize) -> Option<Range<usize>> {
        let start = (row * self.step).checked_sub(self.before)?;
        let end = start + self.width.next_multiple_of(LINE);
        (end <= size).then_some(start..end)
    }

    /// Writes `sample` to the rows from `first` on.
    #[inline(always)]
    pub fn lower<L: Line>(&self, sample: &[f32], planes: &mut Planes, first: usize) {
        let pitch = planes.pitch;
        let rows = planes.at_mut(0, first, 0).chunks_exact_mut(pitch).take(self.rows);
        for (row, to) in rows.enumerate() {
            if let Some(span) = self.inside(row, sample.len()) {
                if self.width <= LINE {
                    L::load(&sample[span].as_chunks().0[0]).store(&mut to.as_chunks_mut().0[0]);
                } else {
                    to[..span.len()].copy_from_slice(&sample[span]);
                }
            } else {
                let (span, column) = self.clip(row, sample.len());
                to[..self.width].fill(0.0);
                to[column..][..span.len()].copy_from_slice(&sample[span]);
            }
        }
    }

    /// The transpose of [`Self::lower`]: sums the rows into `sample`. Their spare columns are zero.
    #[inline(always)]
    pub fn raise<L: Line>(&self, planes: &Planes, first: usize, sample: &mut [f32]) {
        let (values, pitch) = (planes.at(0, first, 0), planes.pitch);
        if (self.step, pitch, self.before, self.rows * pitch)
            == (self.width, self.width, 0, sample.len())
        {
            return sample.copy_from_slice(&values[..sample.len()]);
        }
        sample.fill(0.0);
        // Rows that overlap go far apart in time, or each load would wait for the last store.
        let apart = self.width.next_multiple_of(LINE).div_ceil(self.step).min(self.rows);
        for start in 0..apart {
            for row in (start..self.rows).step_by(apart) {
                let from = &values[row * pitch..][..pitch];
                if let Some(span) = self.inside(row, sample.len()) {
                    for (to, from) in
                        sample[span].as_chunks_mut().0.iter_mut().zip(from.as_chunks().0)
                    {
                        L::load(to).add(L::load(from)).store(to);
                    }
                } else {
                    let (span, column) = self.clip(row, sample.len());
                    for (to, from) in sample[span].iter_mut().zip(&from[column..]) {
                        *to += from;
                    }
                }
            }
        }
    }
}
