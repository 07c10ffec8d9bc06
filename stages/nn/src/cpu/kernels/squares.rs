//! Winograd's F(3 × 3, 2 × 2): nine outputs of an image's filter from 16 multiplications, not 36.
//!
//! Folding `stride × stride` positions of the wide side into one *cell* makes a kernel of twice the
//! stride a filter of 2 × 2 taps over cells. The transforms are those of F(3, 2), at the points 0,
//! ±1 and ∞, down and then across. They only add and subtract. [`super::winograd`] has the method.

use super::{
    planes::Planes,
    simd::{LINE, Line},
};

/// The side of a tile on the narrow side, and on the wide one.
pub(crate) const TILE: usize = 3;
const CELLS: usize = TILE + 1;

/// `G`: along one axis, each plane's weights as a sum of the two taps.
const G: [[f32; 2]; CELLS] = [[1.0, 0.0], [0.5, 0.5], [0.5, -0.5], [0.0, 1.0]];

/// Each plane's weights as a sum of the four taps. Both go row after row.
pub(crate) const TAPS: [[f32; 4]; CELLS * CELLS] = {
    let (mut taps, mut at) = ([[0.0; 4]; CELLS * CELLS], 0);
    while at < taps.len() {
        let (down, across) = (G[at / CELLS], G[at % CELLS]);
        taps[at] =
            [down[0] * across[0], down[0] * across[1], down[1] * across[0], down[1] * across[1]];
        at += 1;
    }
    taps
};

/// One side of the convolution. What goes across is measured in lines.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Squares {
    /// Down, and across. So are the next three.
    pub tiles: [usize; 2],
    pub image: [usize; 2],
    pub cell: [usize; 2],
    /// The padding above and to the left of the image.
    pub before: [usize; 2],
}

/// Applies a transform of one axis to both.
macro_rules! both_ways {
    ($transform:ident, $square:expr, $from:expr => $to:expr) => {{
        let (square, zero) = ($square, L::splat(0.0));
        let (mut turned, mut result) = ([[zero; $from]; $to], [[zero; $to]; $to]);
        for row in 0..$from {
            for (column, value) in $transform(square[row]).into_iter().enumerate() {
                turned[column][row] = value;
            }
        }
        for column in 0..$to {
            for (row, value) in $transform(turned[column]).into_iter().enumerate() {
                result[row][column] = value;
            }
        }
        result
    }};
}

/// `Bᵀ·x`.
#[inline(always)]
fn from_cells<L: Line>([x0, x1, x2, x3]: [L; CELLS]) -> [L; CELLS] {
    [x0.sub(x2), x1.add(x2), x2.sub(x1), x3.sub(x1)]
}

/// `B·v`.
#[inline(always)]
fn to_cells<L: Line>([v0, v1, v2, v3]: [L; CELLS]) -> [L; CELLS] {
    [v0, v1.sub(v2).sub(v3), v1.add(v2).sub(v0), v3]
}

/// `A·y`.
#[inline(always)]
fn from_tile<L: Line>([y0, y1, y2]: [L; TILE]) -> [L; CELLS] {
    [y0, y0.add(y2).add(y1), y0.add(y2).sub(y1), y2]
}

/// `Aᵀ·m`.
#[inline(always)]
fn to_tile<L: Line>([m0, m1, m2, m3]: [L; CELLS]) -> [L; TILE] {
    [m1.add(m2).add(m0), m1.sub(m2), m1.add(m2).add(m3)]
}

/// Added to a place, it leads past any image.
const OUTSIDE: usize = usize::MAX / 4;

/// One line of every cell of a tile.
struct Square<const SIDE: usize> {
    /// A line of the image is at the sum of one of these and one of the next.
    rows: [usize; SIDE],
    columns: [usize; SIDE],
    /// Its row and its column in the planes.
    tile: usize,
    column: usize,
}

impl<const SIDE: usize> Square<SIDE> {
    /// With zeros outside the image.
    #[inline(always)]
    fn read<L: Line>(&self, image: &[f32]) -> [[L; SIDE]; SIDE] {
        let (image, mut values) = (image.as_chunks().0, [[L::splat(0.0); SIDE]; SIDE]);
        for (values, row) in values.iter_mut().zip(self.rows) {
            for (value, column) in values.iter_mut().zip(self.columns) {
                if let Some(line) = image.get(row + column) {
                    *value = L::load(line);
                }
            }
        }
        values
    }

    /// It adds to the first row, and to the first column, where an earlier tile `shares` them.
    #[inline(always)]
    fn write<L: Line>(&self, values: [[L; SIDE]; SIDE], shares: [bool; 2], image: &mut [f32]) {
        let image = image.as_chunks_mut().0;
        for (y, values) in values.into_iter().enumerate() {
            for (x, value) in values.into_iter().enumerate() {
                if let Some(line) = image.get_mut(self.rows[y] + self.columns[x]) {
                    let is_shared = y == 0 && shares[0] || x == 0 && shares[1];
                    if is_shared { value.add(L::load(line)) } else { value }.store(line);
                }
            }
        }
    }

    #[inline(always)]
    fn load<L: Line>(&self, planes: &Planes, first: usize) -> [[L; CELLS]; CELLS] {
        let from = planes.at(0, first + self.tile, self.column).as_chunks().0;
        let mut values = [[L::splat(0.0); CELLS]; CELLS];
        for (plane, value) in values.as_flattened_mut().iter_mut().enumerate() {
            *value = L::load(&from[plane * (planes.spacing / LINE)]);
        }
        values
    }

    #[inline(always)]
    fn store<L: Line>(&self, values: [[L; CELLS]; CELLS], planes: &mut Planes, first: usize) {
        let spacing = planes.spacing / LINE;
        let to = planes.at_mut(0, first + self.tile, self.column).as_chunks_mut().0;
        for (plane, value) in values.as_flattened().iter().enumerate() {
            value.store(&mut to[plane * spacing]);
        }
    }
}

impl Squares {
    /// Where the cells of a tile lie along one axis, `within` each of them.
    #[inline(always)]
    fn places<const SIDE: usize>(&self, axis: usize, tile: usize, within: usize) -> [usize; SIDE] {
        let (mut places, pitch) = ([OUTSIDE; SIDE], if axis == 0 { self.image[1] } else { 1 });
        for (cell, place) in places.iter_mut().enumerate() {
            let at = (tile * TILE + cell) * self.cell[axis] + within;
            if (self.before[axis]..self.before[axis] + self.image[axis]).contains(&at) {
                *place = (at - self.before[axis]) * pitch;
            }
        }
        places
    }

    /// Visits each square, with whether a tile lies above it and one to its left.
    #[inline(always)]
    fn each<const SIDE: usize>(&self, mut visit: impl FnMut(Square<SIDE>, [bool; 2])) {
        for y in 0..self.tiles[0] {
            for x in 0..self.tiles[1] {
                for row in 0..self.cell[0] {
                    let (rows, tile) = (self.places(0, y, row), y * self.tiles[1] + x);
                    for line in 0..self.cell[1] {
                        let (columns, column) =
                            (self.places(1, x, line), (row * self.cell[1] + line) * LINE);
                        visit(Square { rows, columns, tile, column }, [y > 0, x > 0]);
                    }
                }
            }
        }
    }

    /// Writes `sample` to the planes' rows from `first` on.
    #[inline(always)]
    pub fn lower_wide<L: Line>(&self, sample: &[f32], planes: &mut Planes, first: usize) {
        self.each::<CELLS>(
            #[inline(always)]
            |square, _| {
                let values = both_ways!(from_cells, square.read::<L>(sample), CELLS => CELLS);
                square.store(values, planes, first);
            },
        );
    }

    /// The transpose of [`Self::lower_wide`]. It overwrites `sample`.
    #[inline(always)]
    pub fn raise_wide<L: Line>(&self, planes: &Planes, first: usize, sample: &mut [f32]) {
        self.each::<CELLS>(
            #[inline(always)]
            |square, shares| {
                let values = both_ways!(to_cells, square.load::<L>(planes, first), CELLS => CELLS);
                square.write(values, shares, sample);
            },
        );
    }

    /// The transpose of [`Self::raise_narrow`].
    #[inline(always)]
    pub fn lower_narrow<L: Line>(&self, sample: &[f32], planes: &mut Planes, first: usize) {
        self.each::<TILE>(
            #[inline(always)]
            |square, _| {
                let values = both_ways!(from_tile, square.read::<L>(sample), TILE => CELLS);
                square.store(values, planes, first);
            },
        );
    }

    /// Overwrites `sample` from the planes' rows from `first` on.
    #[inline(always)]
    pub fn raise_narrow<L: Line>(&self, planes: &Planes, first: usize, sample: &mut [f32]) {
        self.each::<TILE>(
            #[inline(always)]
            |square, _| {
                let values = both_ways!(to_tile, square.load::<L>(planes, first), CELLS => TILE);
                square.write(values, [false; 2], sample);
            },
        );
    }
}
