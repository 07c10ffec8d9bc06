//! Fixed, differentiable functions of one sample.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transform {
    /// `y[i] = Σ taps[j]·x[i + j]`, wherever all the taps fit.
    Filter(&'static [f32]),
    /// `y[k] = √(|X[k]|² / n + floor²)`, from 0 to the Nyquist frequency, where `X` is the Fourier
    /// transform of the `n` values. The floor keeps it smooth at zero.
    Amplitude { floor: f32 },
}

impl Transform {
    /// The size of the result for a sample of `size`, if that is long enough to have one.
    pub fn output(self, size: usize) -> Option<usize> {
        match self {
            Self::Filter(taps) => size.checked_sub(taps.len()).map(|rest| rest + 1),
            Self::Amplitude { .. } => Some(size / 2 + 1),
        }
    }
}
