//! From the document to checked stages, sweeps and a search.

pub mod command;
pub mod declaration;
pub mod dotted;
pub mod environment;
pub mod foreign;
mod scripts;
pub mod search;
pub mod select;
pub mod sweep;
pub mod tpe;
pub mod unread;
