//! What every built-in stage shares: the [`Stage`] trait, the [`Job`] it is handed, and the
//! formats of the artifacts that stages exchange.

mod builtin;
mod error;
pub mod files;
mod job;
pub mod metrics;
pub mod model;
pub mod npy;
mod outline;
pub mod signals;
mod stage;
pub mod table;
pub mod testing;

pub use builtin::{Builtin, Checked};
pub use error::{Interrupted, SettingError, nearest};
pub use job::{GpuUse, Host, Input, Job, Member, Origin};
pub use outline::{Outline, Outlines};
pub use stage::{InputSpec, Stage};

/// The fingerprint of this crate's code. Every stage lists it in [`Stage::CODE`].
pub const CODE: &str = env!("PIPE_CODE");
