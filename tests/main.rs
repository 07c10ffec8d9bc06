//! Drives the `pipe` binary as a user does.

mod cases;
mod clusters;
mod commands;
mod docs;
mod environments;
mod explaining;
mod exporting;
mod failures;
mod gpu;
mod live_page;
mod model;
mod project;
mod promises;
mod publishing;
mod quick_jobs;
mod releases;
mod remote;
mod reporting;
mod shell;
mod shipped;
mod studies;
mod values;
#[cfg(target_os = "linux")]
mod watching;
