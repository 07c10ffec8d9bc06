//! The dot product of each row of one matrix with each row of another.
#![expect(unsafe_code, reason = "vector instructions, and a matrix product that takes pointers")]

const LANES: usize = 16;

/// As many floats as fill a cache line, and the widest vector.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Line([f32; LANES]);

/// Each row is filled up with zeros to whole lines.
pub struct Matrix {
    lines: Vec<Line>,
    /// Of a row, in lines.
    width: usize,
}

impl Matrix {
    /// Has room for so many rows of `size` values, and holds none yet.
    pub fn new(rows: usize, size: usize) -> Self {
        let width = size.div_ceil(LANES);
        Self { lines: Vec::with_capacity(rows * width), width }
    }

    pub fn push(&mut self, row: &[f32]) {
        let (whole, rest) = row.as_chunks();
        self.lines.extend(whole.iter().copied().map(Line));
        if !rest.is_empty() {
            self.lines.push(Line(std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0.0))));
        }
    }

    fn rows(&self) -> usize {
        self.lines.len() / self.width
    }

    /// For each of its own rows, the products with all rows of `other`.
    pub fn products(&self, other: &Self) -> Vec<f32> {
        assert_eq!(self.width, other.width);
        #[cfg(target_arch = "x86_64")]
        if self.width >= avx512::NARROWEST && is_x86_feature_detected!("avx512f") {
            // SAFETY: the CPU has just been found to have these instructions.
            return unsafe { avx512::products(self, other) };
        }
        self.portable_products(other)
    }

    fn portable_products(&self, other: &Self) -> Vec<f32> {
        let (m, n, size) = (self.rows(), other.rows(), self.width * LANES);
        let mut out = vec![0.0; m * n];
        let (a, b, c) = (self.lines.as_ptr().cast(), other.lines.as_ptr().cast(), out.as_mut_ptr());
        let (stride, width) = (size as isize, n as isize);
        // SAFETY: `a` holds m rows and `b` n rows of `size` floats, and `out`, apart from both, m of n.
        unsafe {
            matrixmultiply::sgemm(m, size, n, 1.0, a, stride, 1, b, 1, stride, 0.0, c, width, 1)
        };
        out
    }
}

/// `matrixmultiply` copies both matrices at each call, and its AVX-512 kernel waits for its loads.
/// This one multiplies the rows where they lie.
#[cfg(target_arch = "x86_64")]
mod avx512 {
    use super::{Line, Matrix};
    use std::arch::x86_64::*;

    /// With fewer lines in a row, adding up each vector's lanes takes too large a share of the time.
    pub const NARROWEST: usize = 12;
    /// The rows of each matrix whose 24 products are summed in registers at once.
    const OWN: usize = 6;
    const OTHERS: usize = 4;
    /// The lines of a row that are multiplied in one pass. [`OWN`] of them fit the L1 cache.
    const DEPTH: usize = 64;

    #[target_feature(enable = "avx512f")]
    pub fn products(a: &Matrix, b: &Matrix) -> Vec<f32> {
        let (m, n) = (a.rows(), b.rows());
        let mut out = vec![0.0; m * n];
        let depth = a.width.div_ceil(a.width.div_ceil(DEPTH));
        for first in (0..a.width).step_by(depth) {
            let depth = depth.min(a.width - first);
            for (row, out) in (0..).step_by(OWN).zip(out.chunks_mut(OWN * n)) {
                let own = tile_rows(a, row, first);
                for column in (0..n).step_by(OTHERS) {
                    let others = tile_rows(b, column, first);
                    for (out, sums) in out.chunks_mut(n).zip(tile(own, others, depth)) {
                        match out[column..].first_chunk_mut::<OTHERS>() {
                            Some(out) => (0..OTHERS).for_each(|at| out[at] += sums[at]),
                            None => out[column..].iter_mut().zip(sums).for_each(|(a, b)| *a += b),
                        }
                    }
                }
            }
        }
        out
    }

    /// `N` rows from `row` on, each from its line `first` on. A tile at the edge repeats the last
    /// row, and those products are not used.
    #[inline(always)]
    fn tile_rows<const N: usize>(matrix: &Matrix, row: usize, first: usize) -> [&[Line]; N] {
        let (mut rows, last) = ([&[][..]; N], matrix.lines.len() - matrix.width);
        for (at, lines) in rows.iter_mut().enumerate() {
            *lines = &matrix.lines[((row + at) * matrix.width).min(last) + first..];
        }
        rows
    }

    /// The products over the first `depth` lines of each slice.
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn tile(own: [&[Line]; OWN], others: [&[Line]; OTHERS], depth: usize) -> [[f32; OTHERS]; OWN] {
        assert!(own.iter().chain(&others).all(|row| row.len() >= depth));
        let mut sums = [[_mm512_setzero_ps(); OTHERS]; OWN];
        for line in 0..depth {
            // SAFETY: each row has that line, as asserted, and a line is an aligned vector.
            let load = |row: &[Line]| unsafe { _mm512_load_ps(row.as_ptr().add(line).cast()) };
            let theirs = [load(others[0]), load(others[1]), load(others[2]), load(others[3])];
            for row in 0..OWN {
                let values = load(own[row]);
                for column in 0..OTHERS {
                    sums[row][column] = _mm512_fmadd_ps(values, theirs[column], sums[row][column]);
                }
            }
        }
        let mut products = [[0.0; OTHERS]; OWN];
        for row in 0..OWN {
            products[row] = add_lanes(sums[row]);
        }
        products
    }

    /// The sum of each vector's lanes.
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn add_lanes([a, b, c, d]: [__m512; 4]) -> [f32; 4] {
        let fold = |a, b| _mm512_add_ps(_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b));
        // Each quarter of this holds a part of the sums of a, b, c and d, in that order.
        let quarters = fold(fold(a, c), fold(b, d));
        let halves = _mm512_add_ps(quarters, _mm512_shuffle_f32x4::<0b1110>(quarters, quarters));
        let sums = _mm_add_ps(_mm512_castps512_ps128(halves), _mm512_extractf32x4_ps::<1>(halves));
        bytemuck::cast(sums)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn both_kernels_agree_with_plain_loops_on_odd_shapes() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for size in [1, 16, 17, 191, 192, 938, 1024, 1025, 2304].repeat(3) {
            // Products of small whole numbers are exact in any order.
            let rows = [(); 2].map(|()| {
                let count = rng.random_range(1..20) * size;
                Vec::from_iter((0..count).map(|_| f32::from(rng.random_range(-9..10i8))))
            });
            let [a, b] = rows.each_ref().map(|values| {
                let mut matrix = Matrix::new(0, size);
                values.chunks(size).for_each(|row| matrix.push(row));
                matrix
            });
            let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
            let of_row = |own| rows[1].chunks(size).map(move |other| dot(own, other));
            let expected = Vec::from_iter(rows[0].chunks(size).flat_map(of_row));
            assert_eq!(a.products(&b), expected);
            assert_eq!(a.portable_products(&b), expected);
        }
    }
}
