//! The pipe stages that measure generated signals.

mod augmentation;
mod classes;
mod classifier;
mod distribution;
mod drawn;
mod features;
mod floor;
mod matching;
mod neighbours;
mod network;
mod profile;
mod score;
mod sets;
mod tsne;

pub use augmentation::Augmentation;
pub use classes::{ClassAugmentation, Classes, Repeat};
pub use distribution::Distribution;
pub use features::Features;
pub use floor::Floor;
pub use matching::Match;
pub use score::Score;
pub use tsne::Tsne;

include!(concat!(env!("OUT_DIR"), "/code.rs"));
