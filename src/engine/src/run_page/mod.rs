//! `run.html` while a run goes on, and the parts that it shares with the page of an ended run.
//!
//! The page is drawn from a [`Snapshot`], which is plain data. This module knows no pipeline and
//! no scheduler, and does not decide where the page is written.

mod curves;
mod frame;
mod live;
mod logs;
pub mod seal;
mod snapshot;
mod writer;

pub use frame::{Phase, failures, frame};
pub use snapshot::{Failed, MOST_FAILURES, MOST_ROWS, Row, Running, Snapshot, StageCounts, State};
pub use writer::Writer;
