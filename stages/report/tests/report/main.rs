//! Drives the stage with made-up artifacts.

mod ablation;
mod any_pipeline;
mod evidence;
mod fixture;
mod models;
mod random;
mod sweeps;
