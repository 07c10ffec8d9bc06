//! What would doom a training, but shows only on the machine and the data that it runs on.

use crate::Networks;
use anyhow::{Result, ensure};
use pipe_format_signals::Signals;
use pipe_nn::cpu::Cpu;

/// A network starts out making values near 1, and learns nothing of signals far from that scale.
pub fn check_scale(signals: &Signals) -> Result<()> {
    let peak = signals.peak();
    ensure!(
        (1e-3..=1e4).contains(&peak),
        "the signals' largest magnitude is {peak:e}; `preprocess` them with the step `normalize`"
    );
    Ok(())
}

/// A failed allocation would end the whole run, and not only this job.
pub fn check_memory(networks: &Networks, batch: usize, there: u64) -> Result<()> {
    let critics = networks.critics.values().map(|critic| Cpu::memory(&critic.plan, batch, false));
    let needed = Cpu::memory(&networks.generator, batch, true) + critics.sum::<u64>();
    let [needed_gib, there_gib] = [needed, there].map(|bytes| bytes as f64 / f64::from(1 << 30));
    ensure!(
        needed <= there,
        "this training needs at least {needed_gib:.1} GiB of memory, and the machine has \
         {there_gib:.1}; lower `schedule.batch_size`, or use smaller networks"
    );
    Ok(())
}
