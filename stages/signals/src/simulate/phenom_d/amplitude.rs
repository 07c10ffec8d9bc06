//! IMRPhenomD's amplitude, over the leading order's f^(−7/6).

use super::{
    Frequency,
    fits::{self, Remnant},
    polynomial, tangent,
};
use pipe_vectors::elementary::exp;
use std::f64::consts::PI;

const INSPIRAL_END: f64 = 0.014;

pub(super) struct Amplitude {
    /// A series in f^(1/3).
    inspiral: [f64; 10],
    /// A quartic in the fraction of the way from the inspiral's end to the peak.
    intermediate: [f64; 5],
    peak: f64,
    merger: Merger,
}

/// A Lorentzian about the ringdown frequency, times an exponential.
struct Merger {
    ringdown: f64,
    width: f64,
    height: f64,
    decay: f64,
}

impl Merger {
    #[inline(always)]
    fn at(&self, f: f64) -> f64 {
        let x = (f - self.ringdown) / self.width;
        self.height * exp(-self.decay * x) / (x * x + 1.0)
    }

    fn peak(&self) -> f64 {
        let root = (1.0 - self.decay * self.decay).max(0.0).sqrt();
        self.ringdown + self.width * (root - 1.0) / self.decay
    }
}

impl Amplitude {
    pub fn new(eta: f64, remnant: Remnant) -> Self {
        let [gamma1, gamma2, gamma3] = fits::at(fits::GAMMA, eta);
        let width = gamma3 * remnant.damping;
        let merger =
            Merger { ringdown: remnant.ringdown, width, height: gamma1 / width, decay: gamma2 };
        let (inspiral, peak) = (inspiral(eta), merger.peak());

        // The cubic with both neighbours' values and slopes, plus as much of u²(1 − u)² as takes
        // it through the fitted value halfway.
        let span = peak - INSPIRAL_END;
        let (v0, d0) = tangent(|f| polynomial(inspiral, f.cube_root), INSPIRAL_END);
        let (v1, d1) = tangent(|f| merger.at(f.value), peak);
        let (d0, d1, rise) = (d0 * span, d1 * span, v1 - v0);
        let (square, cube) = (3.0 * rise - 2.0 * d0 - d1, d0 + d1 - 2.0 * rise);
        let halfway = polynomial(fits::HALFWAY_AMPLITUDE, eta);
        let bump = 16.0 * (halfway - polynomial([v0, d0, square, cube], 0.5));
        let intermediate = [v0, d0, square + bump, cube - 2.0 * bump, bump];
        Self { inspiral, intermediate, peak, merger }
    }

    #[inline(always)]
    pub fn at(&self, f: Frequency) -> f64 {
        if f.value < INSPIRAL_END {
            polynomial(self.inspiral, f.cube_root)
        } else if f.value < self.peak {
            polynomial(self.intermediate, (f.value - INSPIRAL_END) / (self.peak - INSPIRAL_END))
        } else {
            self.merger.at(f.value)
        }
    }
}

/// The post-Newtonian series in (πf)^(1/3) to the third order, then three fitted terms.
fn inspiral(eta: f64) -> [f64; 10] {
    let a2 = polynomial([-323.0 / 224.0, 451.0 / 168.0], eta);
    let a4 = polynomial([-27312085.0 / 8128512.0, -1975055.0 / 338688.0, 105271.0 / 24192.0], eta);
    let a5 = 85.0 * PI / 64.0 * (4.0 * eta - 1.0);
    let a6 = [
        -177520268561.0 / 8583708672.0,
        545384828789.0 / 5007163392.0 - 205.0 * PI * PI / 48.0,
        -3248849057.0 / 178827264.0,
        34473079.0 / 6386688.0,
    ];
    let term = |a: f64, order: i32| a * PI.cbrt().powi(order);
    let (a2, a4, a5, a6) = (term(a2, 2), term(a4, 4), term(a5, 5), term(polynomial(a6, eta), 6));
    let [rho1, rho2, rho3] = fits::at(fits::RHO, eta);
    [1.0, 0.0, a2, 0.0, a4, a5, a6, rho1, rho2, rho3]
}
