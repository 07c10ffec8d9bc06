//! Where a step wants each value of its input and its output.
//!
//! The kernels between two steps know no geometry. They look each value's places up in a table,
//! write it to all of them on the way in, and sum over them on the way out.

use super::{
    command::{Argument, Slot, Variables},
    memory::Buffer,
    stream::Stream,
};
use crate::Fault;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    F32,
    Bf16,
    /// For a card that cannot multiply bf16.
    Bf16InF32,
}

impl Format {
    pub fn bytes(self, values: usize) -> usize {
        values * if self == Self::Bf16 { 2 } else { 4 }
    }

    pub fn zeros(self, stream: &Stream, values: usize) -> Result<Buffer, Fault> {
        stream.zeros(self.bytes(values).div_ceil(size_of::<f32>()))
    }
}

#[derive(Debug)]
pub(super) struct Layout {
    /// `fan` tables of a place for each value, or -1 for none. Without them, the values are in
    /// order from `start` on.
    places: Option<Buffer>,
    start: usize,
    fan: usize,
    /// From one sample to the next.
    pitch: usize,
    /// Whether each four values in a row stay in a row, starting at a multiple of four.
    in_fours: bool,
}

impl Layout {
    pub fn plain(size: usize) -> Self {
        Self { places: None, start: 0, fan: 1, pitch: size, in_fours: size.is_multiple_of(4) }
    }

    /// `place` takes the number of a copy and that of a value.
    pub fn new(
        stream: &Stream,
        [size, fan, pitch]: [usize; 3],
        place: impl Fn(usize, usize) -> Option<usize>,
    ) -> Result<Self, Fault> {
        let entry = |at| place(at / size, at % size).map_or(-1, |place| place as i32);
        let places = Vec::from_iter((0..fan * size).map(entry));
        let is_run = |run: &[i32]| run[0] >= 0 && run.windows(2).all(|it| it[1] == it[0] + 1);
        let is_four = |four: &[i32]| four == [-1; 4] || is_run(four) && four[0] % 4 == 0;
        let in_fours =
            size.is_multiple_of(4) && pitch.is_multiple_of(4) && places.chunks(4).all(is_four);
        Ok(if fan == 1 && is_run(&places) {
            Self { places: None, start: places[0] as usize, fan, pitch, in_fours }
        } else {
            Self { places: Some(stream.upload(&places)?), start: 0, fan, pitch, in_fours }
        })
    }

    pub fn over(&self, buffer: &Buffer) -> View {
        self.within(buffer.at(0), Format::F32)
    }

    pub fn within(&self, address: u64, format: Format) -> View {
        let &Self { fan, pitch, in_fours, .. } = self;
        let address = address + format.bytes(self.start) as u64;
        let places = self.places.as_ref().map_or(0, |it| it.at(0));
        View { address, places, fan, pitch, format, in_fours }
    }
}

/// Memory with its layout, as a kernel takes it.
#[derive(Clone, Copy)]
pub(super) struct View {
    address: u64,
    places: u64,
    fan: usize,
    pitch: usize,
    format: Format,
    in_fours: bool,
}

impl View {
    /// Without its first samples.
    pub fn skip(self, samples: usize) -> Self {
        Self { address: self.address + self.format.bytes(samples * self.pitch) as u64, ..self }
    }

    /// Whether a kernel can move four values with one instruction.
    pub fn is_in_fours(&self) -> bool {
        self.in_fours && self.address.is_multiple_of(self.format.bytes(4) as u64)
    }
}

impl Argument for View {
    fn slot(&self, _: &mut Variables) -> Slot {
        [self.address, self.places, self.pitch as u64, self.fan as u64 | (self.format as u64) << 32]
    }
}
