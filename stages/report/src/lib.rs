//! The pipe stage that makes tables, figures and an HTML page.

/// The fingerprint of this crate's code.
pub const CODE: &str = env!("PIPE_CODE");
