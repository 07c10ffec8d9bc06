//! Where jobs run, as a site file and the command line say.

use crate::Device;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scheduler {
    Slurm,
    Htcondor,
}

impl Scheduler {
    /// As `--executor` has it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Slurm => "slurm",
            Self::Htcondor => "htcondor",
        }
    }
}

impl std::fmt::Display for Scheduler {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(if *self == Self::Slurm { "Slurm" } else { "HTCondor" })
    }
}

/// A scheduler with the settings of a site file.
#[derive(Clone, Debug)]
pub struct Site {
    pub scheduler: Scheduler,
    pub partition: Option<String>,
    pub account: Option<String>,
    pub accounting_group: Option<String>,
    pub directives: Vec<String>,
    pub setup: String,
    pub program: Option<String>,
    pub max_jobs: usize,
    pub memory: Option<u64>,
    pub shared_file_system: bool,
    pub pass_env: bool,
    pub max_wait: Option<Duration>,
    pub poll: Duration,
    pub outage: Duration,
    pub file_wait: Duration,
    /// From the command line.
    pub(crate) device: Device,
}

impl Site {
    pub fn new(scheduler: Scheduler) -> Self {
        Self {
            scheduler,
            partition: None,
            account: None,
            accounting_group: None,
            directives: Vec::new(),
            setup: String::new(),
            program: None,
            max_jobs: 1000,
            memory: None,
            shared_file_system: false,
            pass_env: false,
            max_wait: None,
            poll: Duration::from_secs(30),
            outage: Duration::from_secs(600),
            file_wait: Duration::from_secs(90),
            device: Device::Cpu,
        }
    }
}
