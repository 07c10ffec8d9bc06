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

include!(concat!(env!("OUT_DIR"), "/code.rs"));

fn diverged(message: String) -> pipe_api::Caused {
    pipe_api::Caused { cause: "diverged", message }
}
