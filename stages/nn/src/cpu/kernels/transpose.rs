//! Turns sixteen rows into columns, in registers.

use super::simd::{LINE, Line};

/// Writes each of the first `columns` of `strip`, which is sixteen rows of whole lines, as a line of
/// `to`. Both pitches are from one row to the next, in floats.
#[inline(always)]
pub(crate) fn transpose<L: Line>(
    strip: &[f32],
    pitch: usize,
    columns: usize,
    to: &mut [f32],
    to_pitch: usize,
) {
    let (strip, to) = (strip.as_chunks().0, to.as_chunks_mut().0);
    let (pitch, to_pitch) = (pitch / LINE, to_pitch / LINE);
    for line in 0..columns.div_ceil(LINE) {
        let mut square = [L::splat(0.0); LINE];
        for (row, values) in square.iter_mut().enumerate() {
            *values = L::load(&strip[row * pitch + line]);
        }
        let square = riffle(riffle(riffle(riffle(square))));
        for (index, values) in square.into_iter().enumerate() {
            let column = line * LINE + index;
            if column < columns {
                values.store(&mut to[column * to_pitch]);
            }
        }
    }
}

/// Moves each value to where its eight bits of row and column, rotated by one, point. Four of these
/// swap the row with the column.
#[inline(always)]
fn riffle<L: Line>(square: [L; LINE]) -> [L; LINE] {
    let mut result = square;
    for row in 0..LINE / 2 {
        [result[2 * row], result[2 * row + 1]] = square[row].zip(square[row + LINE / 2]);
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::kernels::simd::{Isa, with_lines};

    #[test]
    fn writes_the_columns_and_nothing_else() {
        let (pitch, to_pitch) = (3 * LINE, 2 * LINE);
        let strip = Vec::from_iter((0..LINE * pitch).map(|at| at as f32));
        for (isa, columns) in Isa::available()
            .into_iter()
            .flat_map(|isa| (1..=pitch).map(move |columns| (isa, columns)))
        {
            let mut to = vec![-1.0; pitch * to_pitch];
            with_lines!(isa, L => transpose::<L>(&strip, pitch, columns, &mut to, to_pitch));
            for (at, value) in to.into_iter().enumerate() {
                let (column, row) = (at / to_pitch, at % to_pitch);
                let inside = column < columns && row < LINE;
                assert_eq!(
                    value,
                    if inside { strip[row * pitch + column] } else { -1.0 },
                    "{}",
                    isa.name()
                );
            }
        }
    }
}
