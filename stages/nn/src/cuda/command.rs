//! The work that a card is given, as plain values that can be queued and compared.

use super::{card::Kernel, memory::Buffer};
use crate::Draws;
use bytemuck::Pod;

/// The products of one layer go in up to so many lanes, which write different parts of a buffer.
pub(super) const LANES: usize = 3;

#[derive(Debug, PartialEq)]
pub(super) enum Command {
    /// The first argument is the number of threads.
    Launch(&'static Kernel, Vec<Slot>),
    Multiply(Product),
    Clear {
        address: u64,
        bytes: usize,
    },
}

/// `c = a·b`, for `count` pairs of matrices of `rows × depth` and `depth × columns` values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Product {
    pub a: Matrices,
    pub b: Matrices,
    pub c: Matrices,
    pub count: usize,
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
    pub arithmetic: Arithmetic,
    /// Whether it adds to `c`.
    pub add: bool,
    /// Products in different lanes share no value of `c` and no workspace, so they may run at once.
    pub lane: usize,
    /// The address and the size of cuBLAS's scratch memory.
    pub workspace: (u64, usize),
}

/// Matrices with their rows `pitch` values apart, each `stride` values after the last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Matrices {
    pub address: u64,
    pub pitch: usize,
    pub stride: usize,
    pub transposed: bool,
}

/// The results are f32 in each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Arithmetic {
    F32,
    Tf32,
    Bf16,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
    /// Writes only the part that belongs to this lane.
    WriteLane(usize),
}

impl Command {
    /// An address in each buffer that it uses.
    pub fn accesses(&self) -> Vec<(u64, Access)> {
        match self {
            Self::Launch(kernel, slots) => {
                let both = slots.iter().zip(&kernel.parameters);
                both.filter_map(|(slot, &access)| Some((slot[0], access?))).collect()
            }
            Self::Multiply(it) => vec![
                (it.a.address, Access::Read),
                (it.b.address, Access::Read),
                (it.c.address, Access::WriteLane(it.lane)),
                (it.workspace.0, Access::WriteLane(it.lane)),
            ],
            Self::Clear { address, .. } => vec![(*address, Access::Write)],
        }
    }
}

/// A parameter's bytes. A kernel reads as many as it declares, from the low end.
pub(super) type Slot = [u64; 4];

/// The values that differ from one step to the next: draws, rates, rows and labels. Kernels get
/// their address, so that the commands themselves stay the same. They are copied to the card in one
/// piece, just before the commands are sent.
#[derive(Debug)]
pub(super) struct Variables {
    /// Where they will be on the card.
    pub address: u64,
    pub bytes: Vec<u8>,
}

pub(super) trait Argument {
    fn slot(&self, variables: &mut Variables) -> Slot;
}

/// An argument that is passed among the [`Variables`]. An empty one is a null pointer.
pub(super) struct Varying<'a, T>(pub &'a [T]);

impl<T: Pod> Argument for Varying<'_, T> {
    fn slot(&self, Variables { address, bytes }: &mut Variables) -> Slot {
        let start = bytes.len().next_multiple_of(size_of::<u64>());
        bytes.resize(start, 0);
        bytes.extend_from_slice(bytemuck::cast_slice(self.0));
        [if self.0.is_empty() { 0 } else { *address + start as u64 }, 0, 0, 0]
    }
}

impl Argument for Draws {
    fn slot(&self, variables: &mut Variables) -> Slot {
        Varying(&[self.bits()]).slot(variables)
    }
}

macro_rules! arguments {
    ($($kind:ty: $bits:expr),*) => {$(
        impl Argument for $kind {
            fn slot(&self, _: &mut Variables) -> Slot {
                let bits: fn(&Self) -> u64 = $bits;
                [bits(self), 0, 0, 0]
            }
        }
    )*};
}

arguments!(
    u64: |&it| it,
    usize: |&it| it as u64,
    bool: |&it| it.into(),
    f32: |it| it.to_bits().into(),
    Buffer: |it| it.at(0),
    Option<&Buffer>: |it| it.map_or(0, |buffer| buffer.at(0))
);
