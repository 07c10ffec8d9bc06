//! What Slurm's reason for a pending job means for that job.
//!
//! Slurm's `src/common/job_state_reason.c` lists the reasons. The constants hold parts of them.

/// Slurm holds a job for these when its node could not start it.
const FAILED_LAUNCH: &[&str] = &["launch failed requeued held", "env retrieval failed"];
/// These are about the job itself, in whichever partition.
const BLOCKS_JOB: &[&str] = &["Held", "held", "JobHold", "NeverSatisfied", "ReservationInvalid"];
/// These say that a partition, or the QOS or association that goes with it, will never take the job.
///
/// `InvalidAccount` is not among them. `sbatch` rejects an account that is really invalid, and Slurm
/// 23.11 without slurmdbd shows this reason for as long as a sound job waits.
const BLOCKS_PARTITION: &[&str] = &[
    "PerJob",
    "PerNode",
    "QOSMin",
    "MaxMemPerLimit",
    "PartitionTimeLimit",
    "PartitionNodeLimit",
    "PartitionConfig",
    "PartitionInactive",
    "BadConstraints",
    "InvalidQOS",
    "NotAllowed",
];

/// What follows a comma is a detail, such as the names of nodes.
fn is_among(reason: &str, parts: &[&str]) -> bool {
    let name = reason.split(',').next().unwrap_or_default().replace('_', " ");
    parts.iter().any(|part| name.contains(part))
}

pub fn is_failed_launch(reason: &str) -> bool {
    is_among(reason, FAILED_LAUNCH)
}

/// Whether the job cannot start while this reason stands. Of a list of `partitions`, Slurm gives
/// only the reason of the one that it tried last, which says nothing about the others.
pub fn is_fatal(reason: &str, partitions: &str) -> bool {
    is_among(reason, BLOCKS_JOB) || !partitions.contains(',') && is_among(reason, BLOCKS_PARTITION)
}
