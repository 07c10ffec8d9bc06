//! What every built-in stage shares: the [`Stage`] trait, and the [`Job`] that it is handed. It
//! knows no science, and a change here reruns every built-in.

mod builtin;
mod error;
pub mod files;
mod job;
pub mod metrics;
mod outline;
mod stage;
pub mod testing;

pub use builtin::{Builtin, Checked};
pub use error::{Caused, Interrupted, SettingError, nearest};
pub use job::{GpuUse, Host, Input, Job, Member, Origin};
pub use outline::{Outline, Outlines};
pub use stage::{InputSpec, Stage, WARNINGS};

include!(concat!(env!("OUT_DIR"), "/code.rs"));
