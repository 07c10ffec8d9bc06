//! Values that know where they were written, and the params, axes and tags that they refer to.

pub mod amounts;
pub mod axes;
pub mod fault;
pub mod limits;
pub mod node;
pub mod params;
pub mod reference;
pub mod scope;
pub mod spelling;
pub mod tags;
