//! The engine of `pipe`: YAML to jobs, keys, a schedule and a cache. It knows no science.
//!
//! [`language::load`] makes a [`Pipeline`](pipeline::Pipeline), and a [`Project`] plans or runs it.
//! `resolve` gives each job whose inputs are there a key, looks that up in the [`store`], and lets the
//! pipeline grow by what the jobs have given. `schedule` hands the outdated jobs to an executor from
//! `execute` or [`cluster`]. Both write to a [`Ledger`], from which `publish` copies results out.
//! `watch` tells what a command reads and runs, and `seen` makes its result depend on that.
//! [`remote`] has the results of other machines, which `resolve` takes where it can.

pub mod cluster;
mod context;
mod digest;
mod disk;
mod environment;
mod execute;
mod failures;
mod finished;
pub mod history;
mod key;
pub mod language;
mod ledger;
pub mod machine;
mod outcome;
pub mod pipeline;
mod project;
mod project_remote;
mod project_shell;
mod publish;
pub mod remote;
mod resolve;
mod run_page;
mod schedule;
mod script;
mod seen;
pub mod site;
mod snapshots;
mod sources;
pub mod store;
#[cfg(test)]
mod testing;
mod watch;
pub mod words;

pub use digest::Digest;
pub use execute::{Device, Gpu, NoGpu, Probe, ShellEvent};
pub use finished::{Finished, Published};
pub use ledger::Ledger;
pub use outcome::{Failure, Outcome, Status};
pub use project::{Options, Plan, Project};
pub use schedule::{Estimate, Event, Progress, RunningJob};
