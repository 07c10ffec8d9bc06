//! Networks on dfdx with tuned CPU kernels, for pipe's stages.

/// The fingerprint of this crate's code.
pub const CODE: &str = env!("PIPE_CODE");
