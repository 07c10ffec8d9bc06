//! exp(−(t − t0)² / τ²)

use super::{Built, Definition, Grid, Parameters, Rng, Waveform};
use crate::simulate::distribution::Distribution::{self, Uniform};

pub(super) const DEFINITION: Definition = Definition { name: "pulse", grid: Grid::ONE_SECOND, new };

struct Pulse {
    grid: Grid,
    t0: Distribution,
    tau: Distribution,
}

fn new(grid: Grid, parameters: &mut Parameters) -> Built {
    let t0 = parameters.time(grid, 0.4, 0.6)?;
    let tau = parameters.positive("tau", Uniform(0.01, 0.05))?;
    Ok(Box::new(Pulse { grid, t0, tau }))
}

impl Waveform for Pulse {
    fn columns(&self) -> &'static [&'static str] {
        &["t0", "tau"]
    }

    fn draw(&self, rng: &mut Rng) -> (Vec<f64>, Vec<f64>) {
        let (t0, tau) = (self.t0.draw(rng), self.tau.draw(rng));
        (vec![t0, tau], self.grid.gaussian(t0, tau))
    }
}
