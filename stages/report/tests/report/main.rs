//! Drives the stage with made-up artifacts.

mod ablation;
mod answer;
mod any_pipeline;
mod classes;
mod evidence;
mod fixture;
mod models;
mod own_work;
mod random;
mod search;
mod sweeps;
mod told;
