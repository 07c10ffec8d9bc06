//! The stages for signals that come in classes.

mod augmentation;
mod confusion;
mod labelled;
mod prediction;
mod recognition;
mod repeat;

pub use augmentation::ClassAugmentation;
pub use recognition::Classes;
pub use repeat::Repeat;
