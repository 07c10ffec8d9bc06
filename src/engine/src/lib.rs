//! The engine of `pipe`: YAML to jobs, keys, a schedule and a cache. It knows no science.
//!
//! [`language::load`] makes a [`Pipeline`](pipeline::Pipeline). A [`Project`] plans or runs it:
//! `resolve` gives each job whose inputs are there a key and looks that up in the [`store`],
//! `schedule` hands the outdated jobs to an executor from `execute` or [`cluster`], and `publish` copies results
//! out. `watch` tells what a command reads and runs, and `seen` makes its result depend on that.
//! `run_page` draws a run while it goes on, from what `snapshots` tells it.

pub mod cluster;
mod digest;
mod disk;
mod execute;
mod failures;
pub mod history;
mod key;
pub mod language;
pub mod machine;
mod outcome;
pub mod pipeline;
mod project;
mod publish;
mod resolve;
mod run_page;
mod schedule;
mod script;
mod seen;
mod snapshots;
mod sources;
pub mod store;
#[cfg(test)]
mod testing;
mod watch;
pub mod words;

pub use digest::Digest;
pub use execute::{Device, Gpu, NoGpu, Probe};
pub use outcome::{Failure, Outcome, Status};
pub use project::{Finished, Options, Plan, Project};
pub use publish::Published;
pub use schedule::{Estimate, Event, Progress, RunningJob};
