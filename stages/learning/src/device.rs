//! Whether a job runs on the CPU or on a GPU.

use anyhow::Result;
use pipe_api::{GpuUse, Job};
use pipe_nn::{
    Plan, Precision,
    cpu::{Cpu, Isa},
    cuda::{self, Cuda, Products},
};

/// What a job asks of a device.
pub struct Demand<'a> {
    /// Each with the sum of the sizes of batch that it is given.
    pub networks: Vec<(&'a Plan, usize)>,
    /// The numbers of data that stay on the device.
    pub values: usize,
    pub steps: usize,
    /// The floating-point operations in one step.
    pub operations: f64,
    /// On a GPU. The CPU has no TF32, and takes f32 in its place.
    pub products: Products,
}

pub enum Device {
    Cpu(Cpu),
    Cuda(Cuda),
}

impl Device {
    /// It may wait for room on a GPU.
    pub fn choose(job: &Job, demand: Demand) -> Result<Self> {
        let bytes = cuda::memory(demand.networks, demand.values);
        let gains = cuda::gains(demand.steps, demand.operations);
        Ok(match (job.gpu(GpuUse { bytes, gains })?, demand.products) {
            (Some(gpu), products) => Self::Cuda(Cuda::open(gpu, products)?),
            (None, Products::Bf16) => Self::Cpu(Cpu::new(Isa::best(), Precision::Bf16)),
            (None, _) => Self::Cpu(Cpu::default()),
        })
    }
}

/// Evaluates code that is generic over the backend, with the one that a [`Device`] holds.
#[macro_export]
macro_rules! on_device {
    ($device:expr, $backend:ident => $work:expr) => {
        match &$device {
            $crate::Device::Cpu($backend) => $work,
            $crate::Device::Cuda($backend) => $work,
        }
    };
}
