//! The rules that turn gradients into steps.

/// Both start from zeroed moments, as Keras's and PyTorch's do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Optimizer {
    /// Keras's form: the step is `rate · g / √(mean square + epsilon)`.
    RmsProp { rho: f64, epsilon: f64 },
    /// PyTorch's form: the step is `rate · m̂ / (√v̂ + epsilon)`.
    Adam { betas: [f64; 2], epsilon: f64 },
}
