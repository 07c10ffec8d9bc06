//! A convolution or a dense layer as matrix products, with no copy of a series's patches.
//!
//! Both sides are matrices with a row for each position of the narrow side. A wide row is `stride`
//! positions, and a patch is the start of `reach` rows in a row. Each line of a sample ends in
//! `reach − 1` more rows, which are padding on the wide side and zeros on the narrow one, so the
//! whole batch is one long convolution. An image has a line for each narrow row, with the kernel's
//! rows side by side as channels.
//!
//! Patches overlap, which cuBLAS refuses. But every `reach`th does not, so a product is `reach`
//! interleaved ones.

use super::{command::LANES, layout::Layout, parameter::Arrangement, stream::Stream};
use crate::{
    Fault,
    geometry::{Geometry, Side},
};

/// cuBLAS gives a block about so many rows and columns of a result, and a card runs about so many
/// blocks at once.
const TILE: usize = 128;
const BLOCKS: usize = 128;
/// Channels are padded to a multiple of this, as tensor cores are fast only on rows that start at a
/// multiple of 16 bytes.
const ALIGNMENT: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    geometry: Geometry,
    /// The wide side's channels, with their padding.
    channels: usize,
    /// The columns of each side.
    pub wide: usize,
    pub narrow: usize,
    /// The values in a patch.
    pub depth: usize,
    pub reach: usize,
    /// In one line, and in one sample.
    line: usize,
    pub rows: usize,
    /// The interleaved products are dealt to so many lanes, which run at once.
    pub lanes: usize,
    /// Each lane sums a small weight gradient in so many shares of the batch, to fill the card.
    pub shares: usize,
}

impl Shape {
    pub fn new(&geometry: &Geometry) -> Self {
        let ([down, across], unit) =
            (geometry.axes(), if geometry.is_thin() { 1 } else { ALIGNMENT });
        let [channels, narrow] =
            [geometry.wide_channels, geometry.narrow_channels].map(|it| it.next_multiple_of(unit));
        let [wide, depth] = [across.stride, across.kernel].map(|it| it * down.kernel * channels);
        let reach = across.kernel.div_ceil(across.stride);
        let (line, lanes) = (across.narrow() + reach - 1, reach.min(LANES));
        let (rows, tiles) = (down.narrow() * line, depth.div_ceil(TILE) * narrow.div_ceil(TILE));
        let shares = (BLOCKS / (lanes * tiles)).clamp(1, rows);
        Self { geometry, channels, wide, narrow, depth, reach, line, rows, lanes, shares }
    }

    pub fn columns(&self, side: Side) -> usize {
        if side == Side::Wide { self.wide } else { self.narrow }
    }

    /// The rows of each interleaved product.
    pub fn part(&self, samples: usize) -> usize {
        (samples * self.rows).div_ceil(self.reach)
    }

    /// The values of an operand. Its spare rows are zero: `reach − 1` of them start the narrow side,
    /// and the others let a product run past the last sample.
    pub fn length(&self, side: Side, samples: usize) -> usize {
        self.reach * (self.part(samples).next_multiple_of(self.shares) + 2) * self.columns(side)
    }

    pub fn weights(&self) -> Arrangement {
        let ([down, across], it) = (self.geometry.axes(), self.geometry);
        let shape = [down.kernel, across.kernel, it.wide_channels, it.narrow_channels];
        Arrangement { shape, padded: [self.channels, self.narrow] }
    }

    /// The bytes of scratch memory that cuBLAS gets in one lane. It uses them to split a deep sum.
    pub fn workspace(&self) -> usize {
        (4 * size_of::<f32>() * self.depth * self.narrow)
            .clamp(64 << 10, 32 << 20)
            .next_power_of_two()
    }

    pub fn layout(&self, stream: &Stream, side: Side) -> Result<Layout, Fault> {
        let ([down, across], pitch) = (self.geometry.axes(), self.rows * self.columns(side));
        if side == Side::Narrow {
            let (channels, width) = (self.geometry.narrow_channels, across.narrow());
            return Layout::new(stream, [down.narrow() * width * channels, 1, pitch], |_, at| {
                let row = at / channels / width * self.line + at / channels % width;
                Some(row * self.narrow + at % channels)
            });
        }
        let channels = self.geometry.wide_channels;
        let (size, fan) = (down.wide * across.wide * channels, down.kernel.div_ceil(down.stride));
        Layout::new(stream, [size, fan, pitch], |copy, at| {
            let y = at / channels / across.wide + down.padding();
            let x = at / channels % across.wide + across.padding();
            let (line, tap) =
                ((y / down.stride).checked_sub(copy)?, y % down.stride + copy * down.stride);
            let place = line * self.line * self.wide + (x * down.kernel + tap) * self.channels;
            (line < down.narrow() && tap < down.kernel).then_some(place + at % channels)
        })
    }
}
