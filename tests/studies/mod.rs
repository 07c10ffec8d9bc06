//! Whole studies in one file, and the commands that look into them.

mod debugging;
mod fan_out;
mod history;
mod language;
mod model;
mod newcomers;
mod parts;
mod results;
mod search;
mod select;
