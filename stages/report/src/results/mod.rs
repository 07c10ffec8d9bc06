//! The metrics: one tidy frame with a row for each metric of each job, and what polars makes of it.

mod frame;
mod levels;
mod rows;
mod series;

pub use frame::Frame;
pub use series::{Cell, Series, by_input};
