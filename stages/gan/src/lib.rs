//! The stages that train a WGAN with any set of critics, and generate signals with it.

mod architecture;
mod basis;
mod checkpoint;
mod fitness;
mod generate;
mod lens;
mod losses;
mod presets;
mod recipe;
mod train;
mod trainer;
mod view;

pub use architecture::Networks;
pub use generate::Generate;
pub use train::Train;
pub use trainer::Trainer;

/// The fingerprints of the code behind this crate's stages.
const CODE: &[&str] = &[env!("PIPE_CODE"), pipe_api::CODE, pipe_nn::CODE];
