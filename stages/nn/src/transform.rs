//! Fixed, differentiable functions of one sample.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transform {
    /// `y[i] = Σ taps[j]·x[i + j]`, wherever all the taps fit.
    Filter(&'static [f32]),
    /// That filter down an image of this width and across it, as two channels, wherever both fit.
    Filters { taps: &'static [f32], width: usize },
    /// `y[k] = √(|X[k]|² / n + floor²)`, from 0 to the Nyquist frequency, where `X` is the Fourier
    /// transform of the `n` values. The floor keeps it smooth at zero.
    Amplitude { floor: f32 },
}

impl Transform {
    pub const IDENTITY: Self = Self::Filter(&[1.0]);

    /// The result's shape with its channels, if a signal of `shape` is large enough to have one.
    pub fn shape(self, shape: &[usize]) -> Option<Vec<usize>> {
        let filtered = |taps: &[f32], channels| {
            let axes = shape.iter().map(|axis| Some(axis.checked_sub(taps.len())? + 1));
            axes.chain([Some(channels)]).collect()
        };
        match (self, shape) {
            (Self::Filter(taps @ [_]), _) | (Self::Filter(taps), [_]) => filtered(taps, 1),
            (Self::Filters { taps, .. }, [_, _]) => filtered(taps, 2),
            (Self::Amplitude { .. }, [length]) => Some(vec![length / 2 + 1, 1]),
            _ => None,
        }
    }

    /// The number of values that it makes of so many, which must be enough.
    pub fn size(self, size: usize) -> usize {
        let shape = match self {
            Self::Filters { width, .. } => self.shape(&[size / width, width]),
            _ => self.shape(&[size]),
        };
        shape.expect("the samples are large enough").iter().product()
    }
}
