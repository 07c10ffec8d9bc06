//! The noise that Advanced LIGO was designed to have.

/// An analytic fit to its one-sided PSD from 10 Hz up, in units of 1e-48 / Hz.
pub(crate) fn aligo_design(frequency: f64) -> f64 {
    let x = frequency / 245.4;
    0.0152 * x.powi(-4) + 0.2935 * x.powf(2.25) + 2.7951 * x.powf(1.5) - 6.5080 * x.powf(0.75)
        + 17.7622
}
