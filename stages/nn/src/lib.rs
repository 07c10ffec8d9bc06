//! Networks that are built at run time as graphs of operations, and the devices that train them.
//!
//! A [`Graph`] turns lists of [`Layer`]s into a [`Plan`]. A plan and a [`State`], which names no
//! device, make a [`Backend`]'s network, and a loss is a [`Formula`] of its output. Algorithms are
//! written once, over that trait. This crate knows no pipeline and no GAN.

mod backend;
pub mod cpu;
pub mod cuda;
mod draws;
mod formula;
pub mod geometry;
mod graph;
mod layer;
mod optimizer;
pub mod plan;
mod state;
mod transform;

pub use backend::{Backend, Fault, Mode, Precision, Term};
pub use draws::Draws;
pub use formula::Formula;
pub use graph::{Graph, Node, PlanError};
pub use layer::{Activation, Branch, Conv, Dense, Ending, Layer};
pub use optimizer::{Optimizer, Update};
pub use plan::{Plan, Row};
pub use state::{Array, Arrays, Initialization, State};
pub use transform::Transform;

include!(concat!(env!("OUT_DIR"), "/code.rs"));
