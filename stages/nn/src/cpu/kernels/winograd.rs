//! Winograd's F(4, 3): four outputs of a three-tap filter from six multiplications, not twelve.
//!
//! Folding `stride` positions of the wide side into one row makes a strided convolution a filter of
//! `⌈kernel / stride⌉` taps over those rows. With three taps, a tile of four outputs is
//! `Aᵀ[(G·w) ⊙ (Bᵀ·x)]`, and over all channels each of the six `⊙` is a matrix product: a plane.
//! Gradients use the transposes of the same transforms, so they save as much. The points are
//! 0, ±1, ±2 and ∞.

use super::{
    planes::Planes,
    simd::{Floats, LINE, Line},
};

pub(crate) const PLANES: usize = 6;
pub(crate) const TILE: usize = 4;

/// `G`: each plane's weights as a sum of the three taps.
pub(crate) const TAPS: [[f32; 3]; PLANES] = [
    [1.0 / 4.0, 0.0, 0.0],
    [-1.0 / 6.0, -1.0 / 6.0, -1.0 / 6.0],
    [-1.0 / 6.0, 1.0 / 6.0, -1.0 / 6.0],
    [1.0 / 24.0, 1.0 / 12.0, 1.0 / 6.0],
    [1.0 / 24.0, -1.0 / 12.0, 1.0 / 6.0],
    [0.0, 0.0, 1.0],
];

/// One side of the convolution, measured in lines.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiles {
    pub tiles: usize,
    /// In one row of the sample.
    pub lines: usize,
    /// Of padding before the sample.
    pub before: usize,
    /// In a row of the last plane, which is only as wide as the third tap.
    pub last: usize,
}

/// Line `index`, or zeros outside the sample. An index before the sample has wrapped around.
#[inline(always)]
fn get<L: Line>(sample: &[Floats], index: usize) -> L {
    match sample.get(index) {
        Some(line) => L::load(line),
        None => L::splat(0.0),
    }
}

#[inline(always)]
fn put<L: Line>(sample: &mut [Floats], index: usize, value: L) {
    if let Some(line) = sample.get_mut(index) {
        value.store(line);
    }
}

/// `factor·x + y`.
#[inline(always)]
fn scaled<L: Line>(factor: f32, x: L, y: L) -> L {
    x.mul_add(L::splat(factor), y)
}

impl Tiles {
    /// Where the rows of a tile lie in the sample, for one line of their width.
    #[inline(always)]
    fn rows(&self, tile: usize, line: usize) -> [usize; PLANES] {
        let first = (tile * TILE * self.lines + line).wrapping_sub(self.before);
        [0, 1, 2, 3, 4, 5].map(|row| first.wrapping_add(row * self.lines))
    }

    /// `Bᵀ·x`, into the planes' rows from `first` on.
    #[inline(always)]
    pub fn lower_wide<L: Line>(&self, sample: &[f32], planes: &mut Planes, first: usize) {
        let (sample, spacing) = (sample.as_chunks().0, planes.spacing / LINE);
        for tile in 0..self.tiles {
            let to = planes.at_mut(0, first + tile, 0).as_chunks_mut().0;
            for line in 0..self.lines {
                let at = self.rows(tile, line);
                let (x0, x1, x2): (L, L, L) =
                    (get(sample, at[0]), get(sample, at[1]), get(sample, at[2]));
                let (x3, x4, x5): (L, L, L) =
                    (get(sample, at[3]), get(sample, at[4]), get(sample, at[5]));
                scaled(4.0, x0, scaled(-5.0, x2, x4)).store(&mut to[line]);
                if line < self.last {
                    scaled(4.0, x1, scaled(-5.0, x3, x5)).store(&mut to[5 * spacing + line]);
                }
                let (even, odd) = (scaled(-4.0, x2, x4), scaled(-4.0, x1, x3));
                even.add(odd).store(&mut to[spacing + line]);
                even.sub(odd).store(&mut to[2 * spacing + line]);
                let (even, odd) = (x4.sub(x2), x3.sub(x1));
                scaled(2.0, odd, even).store(&mut to[3 * spacing + line]);
                scaled(-2.0, odd, even).store(&mut to[4 * spacing + line]);
            }
        }
    }

    /// `B·v`: the transpose of [`Self::lower_wide`]. It overwrites `sample`.
    #[inline(always)]
    pub fn raise_wide<L: Line>(&self, planes: &Planes, first: usize, sample: &mut [f32]) {
        let (sample, spacing, zero) =
            (sample.as_chunks_mut().0, planes.spacing / LINE, L::splat(0.0));
        for tile in 0..self.tiles {
            let from = planes.at(0, first + tile, 0).as_chunks().0;
            for line in 0..self.lines {
                let at = self.rows(tile, line);
                let (v1, v2) = (L::load(&from[spacing + line]), L::load(&from[2 * spacing + line]));
                let (v3, v4) =
                    (L::load(&from[3 * spacing + line]), L::load(&from[4 * spacing + line]));
                let (sum1, difference1, sum2, difference2) =
                    (v1.add(v2), v1.sub(v2), v3.add(v4), v3.sub(v4));
                // A tile's first two rows are the last two of the tile before.
                let v0 = L::load(&from[line]);
                let x0 = if tile > 0 { get(sample, at[0]) } else { zero };
                put(sample, at[0], scaled(4.0, v0, x0));
                put(sample, at[2], scaled(-5.0, v0, scaled(-4.0, sum1, zero.sub(sum2))));
                put(sample, at[4], v0.add(sum1).add(sum2));
                let v5 = if line < self.last { L::load(&from[5 * spacing + line]) } else { zero };
                let x1 = if tile > 0 { get(sample, at[1]) } else { zero };
                put(sample, at[1], scaled(4.0, v5.sub(difference1), scaled(-2.0, difference2, x1)));
                put(sample, at[3], scaled(-5.0, v5, scaled(2.0, difference2, difference1)));
                put(sample, at[5], v5);
            }
        }
    }

    /// `A·y`: the transpose of [`Self::raise_narrow`].
    #[inline(always)]
    pub fn lower_narrow<L: Line>(&self, sample: &[f32], planes: &mut Planes, first: usize) {
        let (sample, spacing) = (sample.as_chunks().0, planes.spacing / LINE);
        for tile in 0..self.tiles {
            let to = planes.at_mut(0, first + tile, 0).as_chunks_mut().0;
            for line in 0..self.lines {
                let at = self.rows(tile, line);
                let (y0, y1): (L, L) = (get(sample, at[0]), get(sample, at[1]));
                let (y2, y3): (L, L) = (get(sample, at[2]), get(sample, at[3]));
                y0.store(&mut to[line]);
                if line < self.last {
                    y3.store(&mut to[5 * spacing + line]);
                }
                let (even, odd) = (y0.add(y2), y1.add(y3));
                even.add(odd).store(&mut to[spacing + line]);
                even.sub(odd).store(&mut to[2 * spacing + line]);
                let (even, odd) = (scaled(4.0, y2, y0), scaled(4.0, y3, y1));
                scaled(2.0, odd, even).store(&mut to[3 * spacing + line]);
                scaled(-2.0, odd, even).store(&mut to[4 * spacing + line]);
            }
        }
    }

    /// `Aᵀ·m`, from the planes' rows from `first` on.
    #[inline(always)]
    pub fn raise_narrow<L: Line>(&self, planes: &Planes, first: usize, sample: &mut [f32]) {
        let (sample, spacing) = (sample.as_chunks_mut().0, planes.spacing / LINE);
        for tile in 0..self.tiles {
            let from = planes.at(0, first + tile, 0).as_chunks().0;
            for line in 0..self.lines {
                let at = self.rows(tile, line);
                let (m1, m2) = (L::load(&from[spacing + line]), L::load(&from[2 * spacing + line]));
                let (m3, m4) =
                    (L::load(&from[3 * spacing + line]), L::load(&from[4 * spacing + line]));
                let (sum1, difference1, sum2, difference2) =
                    (m1.add(m2), m1.sub(m2), m3.add(m4), m3.sub(m4));
                put(sample, at[0], L::load(&from[line]).add(sum1).add(sum2));
                put(sample, at[1], scaled(2.0, difference2, difference1));
                put(sample, at[2], scaled(4.0, sum2, sum1));
                let m5 = if line < self.last {
                    L::load(&from[5 * spacing + line])
                } else {
                    L::splat(0.0)
                };
                put(sample, at[3], scaled(8.0, difference2, difference1).add(m5));
            }
        }
    }
}
