//! Reads what a job has measured, as users' own programs write it: its [`metrics`], and the
//! [`log`] of a training. The engine and the report read them alike, and no other stage needs to.

pub mod log;
pub mod metrics;
pub mod rows;

include!(concat!(env!("OUT_DIR"), "/code.rs"));
