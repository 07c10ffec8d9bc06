//! The engine of `pipe`: YAML to jobs, keys, a schedule and a cache. It knows no science.

pub mod language;
pub mod pipeline;
