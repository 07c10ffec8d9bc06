//! The pipe stages that simulate, load, extract, preprocess and inject signals, and the controls that make
//! new signals from them without a model.

mod candidate;
mod controls;
mod extract;
mod inject;
mod input;
mod load;
mod noise_curve;
mod normal;
mod params;
mod preprocess;
mod samples;
mod scratch;
mod simulate;
mod spectrum;
mod taps;

pub use controls::{Blend, Roll};
pub use extract::Extract;
pub use inject::Inject;
pub use load::Load;
pub use preprocess::Preprocess;
pub use simulate::Simulate;

include!(concat!(env!("OUT_DIR"), "/code.rs"));
