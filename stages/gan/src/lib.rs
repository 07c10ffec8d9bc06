//! The stages that train a WGAN with any set of critics, and generate signals with it.

mod architecture;
mod basis;
mod critic;
mod data;
mod fitness;
mod generate;
mod generator;
mod job;
mod lens;
mod losses;
mod mixtures;
mod monitor;
mod presets;
mod recipe;
mod start;
mod train;
mod trainer;
mod view;

pub use architecture::Networks;
pub use basis::{Description as BasisDescription, Landmark};
pub use data::TrainingSet;
pub use generate::Generate;
pub use generator::Generator;
pub use train::Train;
pub use trainer::{Beginning, Trainer};

include!(concat!(env!("OUT_DIR"), "/code.rs"));

fn diverged(message: String) -> pipe_api::Caused {
    pipe_api::Caused { cause: "diverged", message }
}
