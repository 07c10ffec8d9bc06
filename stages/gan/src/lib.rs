//! The pipe stages that train a WGAN or DVGAN and generate signals.

/// The fingerprint of this crate's code.
pub const CODE: &str = env!("PIPE_CODE");
