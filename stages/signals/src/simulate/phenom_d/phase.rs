//! IMRPhenomD's phase, up to a straight line.

use super::{
    Frequency,
    fits::{self, Remnant},
    polynomial, tangent,
};
use pipe_vectors::elementary::atan;
use std::f64::consts::{EULER_GAMMA, PI};

const INSPIRAL_END: f64 = 0.018;
const CUBE_ROOT_OF_PI: f64 = 1.464_591_887_561_523_4;

/// The pieces leave out their common factor 1 / η. The later two also leave out the straight
/// lines of their ansatz, which the joins determine.
pub(super) struct Phase {
    eta: f64,
    remnant: Remnant,
    /// TaylorF2's series in v = (πf)^(1/3), without its logarithms.
    taylor: [f64; 8],
    sigma: [f64; 4],
    beta: [f64; 2],
    alpha: [f64; 4],
    /// The line added to the intermediate piece, and that added to the merger.
    lines: [[f64; 2]; 2],
}

impl Phase {
    pub fn new(eta: f64, remnant: Remnant) -> Self {
        let mut phase = Self {
            eta,
            remnant,
            taylor: taylor(eta),
            sigma: fits::at(fits::SIGMA, eta),
            beta: fits::at(fits::BETA, eta),
            alpha: fits::at(fits::ALPHA, eta),
            lines: [[0.0; 2]; 2],
        };
        phase.lines[0] = line(|f| phase.inspiral(f) - phase.intermediate(f), INSPIRAL_END);
        phase.lines[1] = line(|f| phase.intermediate(f) - phase.merger(f), phase.merger_start());
        phase
    }

    #[inline(always)]
    pub fn at(&self, f: Frequency) -> f64 {
        let piece = if f.value < INSPIRAL_END {
            self.inspiral(f)
        } else if f.value < self.merger_start() {
            self.intermediate(f)
        } else {
            self.merger(f)
        };
        piece / self.eta
    }

    fn merger_start(&self) -> f64 {
        self.remnant.ringdown / 2.0
    }

    #[inline(always)]
    fn inspiral(&self, f: Frequency) -> f64 {
        let (v, ln_v) = (CUBE_ROOT_OF_PI * f.cube_root, (PI.ln() + f.ln) / 3.0);
        let logarithms = (3.0 * self.taylor[5] - 6848.0 / 21.0 * v) * ln_v;
        let [s1, s2, s3, s4] = self.sigma;
        3.0 / 128.0 * (polynomial(self.taylor, v) / v.powi(5) + logarithms)
            + f.value * polynomial([s1, 0.75 * s2, 0.6 * s3, 0.5 * s4], f.cube_root)
    }

    #[inline(always)]
    fn intermediate(&self, f: Frequency) -> f64 {
        let [b2, b3] = self.beta;
        polynomial(self.lines[0], f.value) + b2 * f.ln - b3 / (3.0 * f.value.powi(3))
    }

    #[inline(always)]
    fn merger(&self, f: Frequency) -> f64 {
        let [a2, a3, a4, a5] = self.alpha;
        let Remnant { ringdown, damping } = self.remnant;
        polynomial(self.lines[1], f.value) - a2 / f.value
            + 4.0 / 3.0 * a3 * f.three_quarters
            + a4 * atan((f.value - a5 * ringdown) / damping)
    }
}

/// The straight line that touches `gap` at `f`.
fn line(gap: impl Fn(Frequency) -> f64, f: f64) -> [f64; 2] {
    let (value, slope) = tangent(gap, f);
    [value - slope * f, slope]
}

fn taylor(eta: f64) -> [f64; 8] {
    let sixth = [
        11583231236531.0 / 4694215680.0
            - 640.0 / 3.0 * PI * PI
            - 6848.0 / 21.0 * (EULER_GAMMA + 4f64.ln()),
        -15737765635.0 / 3048192.0 + 2255.0 / 12.0 * PI * PI,
        76055.0 / 1728.0,
        -127825.0 / 1296.0,
    ];
    [
        1.0,
        0.0,
        polynomial([3715.0 / 756.0, 55.0 / 9.0], eta),
        -16.0 * PI,
        polynomial([15293365.0 / 508032.0, 27145.0 / 504.0, 3085.0 / 72.0], eta),
        PI * polynomial([38645.0 / 756.0, -65.0 / 9.0], eta),
        polynomial(sixth, eta),
        PI * polynomial([77096675.0 / 254016.0, 378515.0 / 1512.0, -74045.0 / 756.0], eta),
    ]
}
