//! The most arithmetic that a card can do, for benchmarks to compare with.

use super::{
    Cuda, Products,
    command::{Arithmetic, Matrices, Product},
};
use crate::{Draws, Fault};
use std::time::Instant;

const ROUNDS: usize = 20;
/// What the manual of cuBLAS recommends for Hopper.
const WORKSPACE: usize = 32 << 20;

impl Cuda {
    /// The rate, in FLOP/s, of products of random `size × size` matrices.
    pub fn measure_peak(&self, size: usize) -> Result<f64, Fault> {
        let arithmetic = match (self.products, self.card.has_tf32()) {
            (Products::Tf32, true) => Arithmetic::Tf32,
            (Products::Bf16, true) => Arithmetic::Bf16,
            _ => Arithmetic::F32,
        };
        let values = (0..size * size).map(|at| Draws::new(0).at(at).uniform() - 0.5);
        let (stream, halve) = (&self.stream, |value: f32| (value.to_bits() >> 16) as u16);
        let operand = match arithmetic {
            Arithmetic::Bf16 => stream.upload(&Vec::from_iter(values.map(halve))),
            _ => stream.upload(&Vec::from_iter(values)),
        }?;
        let (result, fence) = (stream.empty(size * size)?, stream.zeros(1)?);
        let workspace = stream.empty(WORKSPACE / size_of::<f32>())?;
        // With the sums along both operands' rows, which tensor cores like best.
        let [a, b, c] =
            [(&operand, false), (&operand, true), (&result, false)].map(|(it, transposed)| {
                Matrices { address: it.at(0), pitch: size, stride: 0, transposed }
            });
        let rate = || {
            let start = Instant::now();
            for _ in 0..ROUNDS {
                let product = Product {
                    a,
                    b,
                    c,
                    lane: 0,
                    workspace: (workspace.at(0), WORKSPACE),
                    count: 1,
                    rows: size,
                    depth: size,
                    columns: size,
                    arithmetic,
                    add: false,
                };
                stream.multiply(product)?;
            }
            stream.download(&fence)?;
            Ok((2 * ROUNDS * size.pow(3)) as f64 / start.elapsed().as_secs_f64())
        };
        // The first time, cuBLAS loads its kernels.
        rate().and_then(|_| rate())
    }
}
