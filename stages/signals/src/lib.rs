//! The pipe stages that simulate, load and preprocess signals.

/// The fingerprint of this crate's code.
pub const CODE: &str = env!("PIPE_CODE");
