//! The pipe stages that measure generated signals.

/// The fingerprint of this crate's code.
pub const CODE: &str = env!("PIPE_CODE");
