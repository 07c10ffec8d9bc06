//! How a convolution becomes matrix products.
//!
//! A sample on either side is *lowered* to rows of some planes. Each plane is multiplied by its
//! weights, which gives the other side's planes, and those are *raised* to a sample. Raising is the
//! transpose of lowering, so the same few kernels serve a convolution, its transpose and all their
//! gradients.

use super::kernels::{
    frame::Frame,
    planes::{Planes, View},
    simd::{Isa, LINE, with_lines},
    squares::{self, Squares},
    window::Window,
    winograd::{self, Tiles},
};
use crate::geometry::{Axis, Geometry, Side};
use std::ops::Range;

/// The longest rows that are multiplied where they lie. Longer ones are copied to planes, whose
/// rows do not fight for the same sets of the cache.
const FLAT: usize = 256;

#[derive(Clone, Copy, Debug)]
enum Method {
    Patches { wide: Window, narrow: Window },
    Winograd { wide: Tiles, narrow: Tiles },
    Image { wide: Frame, narrow: Window },
    Squares { wide: Squares, narrow: Squares },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Lowering {
    method: Method,
    pub geometry: Geometry,
    pub wide_columns: usize,
    pub narrow_columns: usize,
    /// In each plane, for one sample.
    pub rows: usize,
}

impl Lowering {
    pub fn new(geometry: &Geometry) -> Self {
        let &Geometry { wide_channels, narrow_channels, across, down, .. } = geometry;
        let whole_lines =
            wide_channels.is_multiple_of(LINE) && narrow_channels.is_multiple_of(LINE);
        let has_three_taps = across.kernel.div_ceil(across.stride) == 3;
        let has_two_taps =
            |axis: Axis| axis.kernel == 2 * axis.stride && axis.narrow() >= squares::TILE;
        match down {
            _ if !whole_lines => Self::direct(geometry),
            None if has_three_taps && across.narrow() >= winograd::TILE => Self::winograd(geometry),
            Some(down) if has_two_taps(down) && has_two_taps(across) => Self::squares(geometry),
            _ => Self::direct(geometry),
        }
    }

    fn direct(geometry: &Geometry) -> Self {
        let &Geometry { wide_channels, narrow_channels, across, down, .. } = geometry;
        let (rows, width) = (geometry.positions(), geometry.taps() * wide_channels);
        let (step, before) = (across.stride * wide_channels, across.padding() * wide_channels);
        let narrow = Window { rows, width: narrow_channels, step: narrow_channels, before: 0 };
        let method = match down {
            Some(_) => Method::Image { wide: Frame::new(geometry), narrow },
            None => Method::Patches { wide: Window { rows, width, step, before }, narrow },
        };
        Self {
            method,
            geometry: *geometry,
            wide_columns: width,
            narrow_columns: narrow_channels,
            rows,
        }
    }

    fn winograd(geometry: &Geometry) -> Self {
        let &Geometry { wide_channels, narrow_channels: narrow_columns, across, .. } = geometry;
        let (tiles, lines) = (across.narrow().div_ceil(winograd::TILE), wide_channels / LINE);
        let (before, last) =
            (across.padding() * lines, (across.kernel - 2 * across.stride) * lines);
        let wide = Tiles { tiles, lines: across.stride * lines, before, last };
        let narrow =
            Tiles { tiles, lines: narrow_columns / LINE, before: 0, last: narrow_columns / LINE };
        let (method, wide_columns) = (Method::Winograd { wide, narrow }, wide.lines * LINE);
        Self { method, geometry: *geometry, wide_columns, narrow_columns, rows: tiles }
    }

    fn squares(geometry: &Geometry) -> Self {
        let tiles = geometry.axes().map(|axis| axis.narrow().div_ceil(squares::TILE));
        // Of each axis, and across in lines.
        let measure = |channels: usize, positions: fn(Axis) -> usize| {
            let [down, across] = geometry.axes().map(positions);
            [down, across * channels / LINE]
        };
        let (channels, narrow_columns) = (geometry.wide_channels, geometry.narrow_channels);
        let wide = Squares {
            tiles,
            image: measure(channels, |axis| axis.wide),
            cell: measure(channels, |axis| axis.stride),
            before: measure(channels, Axis::padding),
        };
        let (image, cell) = (measure(narrow_columns, Axis::narrow), measure(narrow_columns, |_| 1));
        Self {
            method: Method::Squares {
                wide,
                narrow: Squares { tiles, image, cell, before: [0; 2] },
            },
            geometry: *geometry,
            wide_columns: wide.cell[0] * wide.cell[1] * LINE,
            narrow_columns,
            rows: tiles[0] * tiles[1],
        }
    }

    /// For each plane, its weights as a sum of the taps.
    pub fn shares(&self) -> impl ExactSizeIterator<Item = &'static [f32]> + use<> {
        let all: &[f32] = match self.method {
            Method::Patches { .. } | Method::Image { .. } => &[1.0],
            Method::Winograd { .. } => winograd::TAPS.as_flattened(),
            Method::Squares { .. } => squares::TAPS.as_flattened(),
        };
        all.chunks_exact(self.taps())
    }

    pub fn taps(&self) -> usize {
        match self.method {
            Method::Patches { .. } | Method::Image { .. } => 1,
            Method::Winograd { .. } => winograd::TAPS[0].len(),
            Method::Squares { .. } => squares::TAPS[0].len(),
        }
    }

    /// How many there are in all the planes.
    pub fn weights(&self) -> usize {
        self.shares().len() * self.wide_columns * self.narrow_columns
    }

    /// The rows of the weights that multiply these wide `columns` in one tap. A series' last tap
    /// may have fewer.
    pub fn weight_rows(&self, tap: usize, columns: Range<usize>) -> impl Iterator<Item = usize> {
        let row = move |column: usize| {
            let Method::Squares { wide: Squares { cell, .. }, .. } = self.method else {
                return tap * self.wide_columns + column;
            };
            // A row of the kernel is as long as two cells.
            let width = cell[1] * LINE;
            ((tap / 2 * cell[0] + column / width) * 2 + tap % 2) * width + column % width
        };
        columns.map(row).filter(|&row| row < self.geometry.taps() * self.geometry.wide_channels)
    }

    /// Whether samples of that side are their own plane, so that nothing is copied. The wide side
    /// is read a value at a time, so its rows need not be whole lines.
    pub fn is_flat(&self, side: Side) -> bool {
        let is_direct = matches!(self.method, Method::Patches { .. } | Method::Image { .. });
        let (columns, is_cut_as_is) =
            (self.columns(side), side == Side::Narrow || self.geometry.is_dense());
        let is_readable = side == Side::Wide || columns.is_multiple_of(LINE);
        is_direct && is_cut_as_is && is_readable && columns <= FLAT
    }

    /// The planes of `samples`, of `size` values each. It writes to `planes` if it must.
    pub fn lower<'a>(
        &self,
        isa: Isa,
        side: Side,
        samples: &'a [f32],
        size: usize,
        planes: &'a mut Planes,
    ) -> View<'a> {
        if !self.is_flat(side) {
            self.shape(side, samples.len() / size, planes);
            with_lines!(isa, L => for (index, sample) in samples.chunks_exact(size).enumerate() {
                let first = index * self.rows;
                match (self.method, side) {
                    (Method::Patches { wide: window, .. }, Side::Wide)
                    | (Method::Patches { narrow: window, .. } | Method::Image { narrow: window, .. }, Side::Narrow) => window.lower::<L>(sample, planes, first),
                    (Method::Image { wide, .. }, Side::Wide) => wide.lower(sample, planes, first),
                    (Method::Winograd { wide, .. }, Side::Wide) => wide.lower_wide::<L>(sample, planes, first),
                    (Method::Winograd { narrow, .. }, Side::Narrow) => narrow.lower_narrow::<L>(sample, planes, first),
                    (Method::Squares { wide, .. }, Side::Wide) => wide.lower_wide::<L>(sample, planes, first),
                    (Method::Squares { narrow, .. }, Side::Narrow) => narrow.lower_narrow::<L>(sample, planes, first),
                }
            });
        }
        self.lowered(side, samples, planes)
    }

    /// What [`Self::lower`] gave for these.
    pub fn lowered<'a>(&self, side: Side, samples: &'a [f32], planes: &'a Planes) -> View<'a> {
        if self.is_flat(side) { Planes::over(samples, self.columns(side)) } else { planes.view() }
    }

    /// Overwrites `samples`, of `size` values each, from the planes that `fill` writes. Those are
    /// `planes`, unless they can be the samples themselves.
    pub fn raise(
        &self,
        isa: Isa,
        side: Side,
        planes: &mut Planes,
        samples: &mut [f32],
        size: usize,
        fill: impl FnOnce(Planes<&mut [f32]>),
    ) {
        if self.is_flat(side) && self.columns(side).is_multiple_of(LINE) {
            return fill(Planes::over(samples, self.columns(side)));
        }
        self.shape(side, samples.len() / size, planes);
        fill(planes.view_mut());
        if self.geometry.is_dense() {
            let rows = planes.at(0, 0, 0).chunks(planes.pitch);
            return samples
                .chunks_exact_mut(size)
                .zip(rows)
                .for_each(|(sample, row)| sample.copy_from_slice(&row[..size]));
        }
        with_lines!(isa, L => for (index, sample) in samples.chunks_exact_mut(size).enumerate() {
            let first = index * self.rows;
            match (self.method, side) {
                (Method::Patches { wide: window, .. }, Side::Wide)
                | (Method::Patches { narrow: window, .. } | Method::Image { narrow: window, .. }, Side::Narrow) => window.raise::<L>(planes, first, sample),
                (Method::Image { wide, .. }, Side::Wide) => wide.raise(planes, first, sample),
                (Method::Winograd { wide, .. }, Side::Wide) => wide.raise_wide::<L>(planes, first, sample),
                (Method::Winograd { narrow, .. }, Side::Narrow) => narrow.raise_narrow::<L>(planes, first, sample),
                (Method::Squares { wide, .. }, Side::Wide) => wide.raise_wide::<L>(planes, first, sample),
                (Method::Squares { narrow, .. }, Side::Narrow) => narrow.raise_narrow::<L>(planes, first, sample),
            }
        });
    }

    fn columns(&self, side: Side) -> usize {
        if side == Side::Wide { self.wide_columns } else { self.narrow_columns }
    }

    /// Shapes `planes` for that many samples of one side.
    fn shape(&self, side: Side, samples: usize, planes: &mut Planes) {
        planes.reuse(self.shares().len(), samples * self.rows, self.columns(side));
    }
}
