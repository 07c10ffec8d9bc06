//! Sums in a fixed order.

use super::{memory::Buffer, stream::Stream};
use crate::Fault;

/// The most values that one thread adds.
const RUN: usize = 64;

/// Sums the rows of each of some matrices, after multiplying by `factors` value by value.
pub(super) struct Sum<'a> {
    pub values: &'a Buffer,
    pub factors: Option<&'a Buffer>,
    /// Matrices, rows and columns.
    pub shape: [usize; 3],
}

impl Sum<'_> {
    pub fn take(self, stream: &Stream) -> Result<Buffer, Fault> {
        let sums = stream.empty(self.shape[0] * self.shape[2])?;
        self.write_to(stream, &sums).map(|()| sums)
    }

    pub fn write_to(self, stream: &Stream, sums: &Buffer) -> Result<(), Fault> {
        self.write(stream, sums, false)
    }

    pub fn add_to(self, stream: &Stream, sums: &Buffer) -> Result<(), Fault> {
        self.write(stream, sums, true)
    }

    fn write(self, stream: &Stream, sums: &Buffer, add: bool) -> Result<(), Fault> {
        let Self { values, factors, shape: [count, rows, columns] } = self;
        let (left, length) = (rows.div_ceil(RUN), rows * columns);
        let width = left * columns;
        if left == 1 {
            return stream.launch(
                "fold",
                count * width,
                &[&length, &width, values, &factors, sums, &add],
            );
        }
        let part = &stream.empty(count * width)?;
        stream.launch("fold", count * width, &[&length, &width, values, &factors, part, &false])?;
        Sum { values: part, factors: None, shape: [count, left, columns] }.write(stream, sums, add)
    }
}
