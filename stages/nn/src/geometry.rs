//! Which values of a sample a convolution or a crop touches. A series is an image of one row.

use std::ops::Range;

/// A convolution between a *wide* side and a *narrow* side that is smaller by the stride. A dense
/// layer is one on a single position. The weights are `[taps, wide_channels, narrow_channels]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Geometry {
    /// `None` for a series.
    pub down: Option<Axis>,
    pub across: Axis,
    pub wide_channels: usize,
    pub narrow_channels: usize,
    /// Whether the input is the narrow side.
    pub transposed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    /// The positions on the wide side.
    pub wide: usize,
    pub kernel: usize,
    pub stride: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Wide,
    Narrow,
}

impl Side {
    pub fn other(self) -> Self {
        if self == Self::Wide { Self::Narrow } else { Self::Wide }
    }
}

impl Axis {
    pub const POINT: Self = Self { wide: 1, kernel: 1, stride: 1 };

    pub fn narrow(self) -> usize {
        self.wide.div_ceil(self.stride)
    }

    /// The zeros before the wide side. As in TensorFlow's "same", an odd one goes after it.
    pub fn padding(self) -> usize {
        ((self.narrow() - 1) * self.stride + self.kernel).saturating_sub(self.wide) / 2
    }
}

impl Geometry {
    pub fn axes(&self) -> [Axis; 2] {
        [self.down.unwrap_or(Axis::POINT), self.across]
    }

    pub fn input(&self) -> Side {
        if self.transposed { Side::Narrow } else { Side::Wide }
    }

    /// Whether it is on one position, as a dense layer is.
    pub fn is_dense(&self) -> bool {
        self.axes() == [Axis::POINT; 2]
    }

    /// A thin layer keeps f32 at any precision. It is bound by memory, and is where a signal's
    /// fine detail enters or leaves.
    pub fn is_thin(&self) -> bool {
        self.wide_channels.min(self.narrow_channels) < 16
    }

    pub fn taps(&self) -> usize {
        self.axes().iter().map(|axis| axis.kernel).product()
    }

    /// On the narrow side.
    pub fn positions(&self) -> usize {
        self.axes().iter().map(|axis| axis.narrow()).product()
    }

    /// As Keras lays them out.
    pub fn weights(&self) -> Vec<usize> {
        let kernel = self.down.iter().chain([&self.across]).map(|axis| axis.kernel);
        kernel.chain([self.wide_channels, self.narrow_channels]).collect()
    }
}

/// Keeps `rows` runs of `run` values, the first at `start` and each `pitch` after the last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Crop {
    pub start: usize,
    pub rows: usize,
    pub run: usize,
    pub pitch: usize,
}

impl Crop {
    pub fn runs(self) -> impl Iterator<Item = Range<usize>> {
        (0..self.rows)
            .map(move |row| self.start + row * self.pitch)
            .map(move |at| at..at + self.run)
    }
}
