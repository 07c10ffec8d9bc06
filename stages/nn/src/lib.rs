//! Networks built at run time from a list of layers, and the devices that train them.
//!
//! A list of [`Layer`]s and an input shape make a [`Plan`]. A plan and a [`State`], which names no
//! device, make a [`Backend`]'s network. Algorithms are written once, over that trait. This crate
//! knows no pipeline.

mod backend;
pub mod cpu;
pub mod cuda;
mod draws;
mod geometry;
mod layer;
mod optimizer;
mod plan;
mod state;
mod transform;

pub use backend::{Backend, Fault, Loss, Mode, Precision, Term};
pub use draws::Draws;
pub use layer::{Activation, Conv, Dense, Layer};
pub use optimizer::{Optimizer, Update};
pub use plan::{Plan, PlanError, Row};
pub use state::{Array, Arrays, Initialization, State};
pub use transform::Transform;

include!(concat!(env!("OUT_DIR"), "/code.rs"));
