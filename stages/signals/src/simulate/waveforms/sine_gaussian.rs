//! exp(−(t − t0)² / τ²) sin(2π f0 (t − t0) + φ), where τ = Q / (√2 π f0).

use super::{
    Built, Definition, Grid, Parameters,
    ringdown::{self, Envelope},
};

pub(super) const DEFINITION: Definition =
    Definition { name: "sine-gaussian", grid: Grid::ONE_SECOND, new };

fn new(grid: Grid, parameters: &mut Parameters) -> Built {
    ringdown::enveloped(grid, parameters, [3.0, 20.0], Envelope::Gaussian)
}
