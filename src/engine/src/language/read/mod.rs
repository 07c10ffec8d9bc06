//! From files and arguments to one merged document.

pub mod additions;
pub mod argument;
pub mod document;
pub mod fields;
pub mod patch;
pub mod schema;
pub mod site;
pub mod sources;
pub mod yaml;
