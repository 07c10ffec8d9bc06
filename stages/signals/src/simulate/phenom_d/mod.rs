//! IMRPhenomD for black holes without spin: Husa et al. (2016) and Khan et al. (2016).
//!
//! Frequencies are in units of the inverse total mass, so the symmetric mass ratio η is the
//! model's one parameter. Amplitude and phase each have three pieces (inspiral, intermediate,
//! merger and ringdown) that meet with equal values and slopes.

mod amplitude;
mod fits;
mod phase;

use amplitude::Amplitude;
use fits::Remnant;
use phase::Phase;
use pipe_fft::num_complex::Complex64;
use pipe_vectors::elementary::phasor;
use std::{f64::consts::TAU, ops::Mul};

/// G M☉ / c³, in seconds.
pub(super) const SOLAR_MASS: f64 = 4.925_490_947_641_267e-6;
/// The model is zero from this frequency on.
pub(super) const CUTOFF: f64 = 0.2;

pub(super) struct PhenomD {
    amplitude: Amplitude,
    phase: Phase,
}

impl PhenomD {
    pub fn new(eta: f64) -> Self {
        let remnant = Remnant::new(eta);
        Self { amplitude: Amplitude::new(eta, remnant), phase: Phase::new(eta, remnant) }
    }

    /// h̃(f) f^(7/6) in LAL's sign convention, up to a constant factor and a shift in time.
    #[inline(always)]
    pub fn at(&self, f: Frequency) -> Complex64 {
        phasor(self.phase.at(f) * -TAU.recip()) * self.amplitude.at(f)
    }
}

/// A frequency with the functions of it that the model needs. Those of a product follow from the
/// factors', so they are computed once for each bin and once for each mass.
#[derive(Clone, Copy)]
pub(super) struct Frequency {
    pub value: f64,
    cube_root: f64,
    three_quarters: f64,
    ln: f64,
}

impl Frequency {
    pub fn new(value: f64) -> Self {
        Self { value, cube_root: value.cbrt(), three_quarters: value.powf(0.75), ln: value.ln() }
    }
}

impl Mul for Frequency {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self {
            value: self.value * other.value,
            cube_root: self.cube_root * other.cube_root,
            three_quarters: self.three_quarters * other.three_quarters,
            ln: self.ln + other.ln,
        }
    }
}

/// Σ terms[k] x^k
#[inline(always)]
fn polynomial<const N: usize>(terms: [f64; N], x: f64) -> f64 {
    terms.iter().rev().fold(0.0, |sum, term| sum * x + term)
}

/// A piece's value and slope. The central difference is good to about nine digits.
fn tangent(piece: impl Fn(Frequency) -> f64, f: f64) -> (f64, f64) {
    let (at, step) = (|f| piece(Frequency::new(f)), 1e-5 * f);
    (at(f), (at(f + step) - at(f - step)) / (2.0 * step))
}
