//! Notices signals of which little is left before they are scaled to their SNR.

use anyhow::{Result, ensure};
use pipe_api::{Job, WARNINGS};
use std::fs;

/// Less of a signal's energy than this is only what the filters let through by mistake.
const LEAST: f64 = 0.01;
const CAUSES: &str = "the `taper`, the `sample_rate` and `low_frequency`";

/// Takes the share of a signal's energy that is left, and says whether most of it is lost.
pub(super) fn check(kept: f64) -> Result<bool> {
    ensure!(kept.is_finite(), "its signal is zero throughout, so it cannot be scaled to an SNR");
    ensure!(kept >= LEAST, "{CAUSES} leave only {:.2}% of its signal's energy", 100.0 * kept);
    Ok(kept < 0.5)
}

pub(super) fn warn(job: &Job, mostly_lost: usize, total: usize) -> Result<()> {
    if mostly_lost > 0 {
        let line =
            format!("{CAUSES} remove over half the energy of {mostly_lost} of {total} signals\n");
        fs::write(job.out.join(WARNINGS), line)?;
    }
    Ok(())
}
