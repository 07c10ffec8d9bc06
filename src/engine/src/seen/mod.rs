//! What a command was seen to use, beyond what its stage declares.
//!
//! ```text
//! watch ─→ Observations ─ rules ─→ Record ─→ stored with the result ─→ Checker: does it still hold?
//! ```
//!
//! A [`Record`] is a list of facts. Each is a [`Question`] about the machine, such as "what is in
//! this file?" or "which `python` does `PATH` find?", with the answer that the job got. A result
//! is served only while every question still has the same answer.

mod asking;
mod check;
mod explain;
mod former;
mod journal;
mod listing;
mod node;
mod observations;
mod python;
mod record;
mod rules;
mod secrets;
mod spelling;
mod stored;
mod unwatched;
mod variables;
mod zones;

pub use check::{Checker, renew};
pub use explain::between;
pub use journal::{Resumed, copy_journal, enclose_journal};
pub use node::{Sender, adopt};
pub use observations::{Job, Observations};
pub use record::Record;
pub use secrets::redact;
pub use unwatched::{contained, unwatched, unwatched_job};
pub use zones::{CACHE_VARIABLES, CERTIFICATE_VARIABLES, is_in_system_folder};
