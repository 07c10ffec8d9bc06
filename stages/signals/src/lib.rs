//! The pipe stages that simulate, load and preprocess signals.

mod load;
mod preprocess;
mod samples;
mod simulate;

pub use load::Load;
pub use preprocess::Preprocess;
pub use simulate::Simulate;

/// The fingerprint of this crate's code.
pub const CODE: &str = env!("PIPE_CODE");
