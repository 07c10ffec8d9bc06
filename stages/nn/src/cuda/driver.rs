//! One job's handles from the driver and cuBLAS, and the calls that give them a command.

#![expect(unsafe_code, reason = "calls into the CUDA driver and cuBLAS")]

use super::{
    card::Card,
    command::{Arithmetic, Command, Matrices, Product},
};
use crate::Fault;
use cudarc::{
    cublas::{
        self,
        result::CublasError,
        sys::{cublasComputeType_t::*, cublasOperation_t::*, cudaDataType_t::*},
    },
    driver::{result, sys},
};
use std::ffi::c_void;

/// Threads in a block.
const BLOCK: usize = 256;

#[derive(Debug)]
pub(super) struct Driver {
    pub card: &'static Card,
    pub stream: sys::CUstream,
    /// cuBLAS repeats its results only if each stream has its own.
    blas: cublas::sys::cublasHandle_t,
}

// SAFETY: the driver and cuBLAS may be called from any thread, and the handles are never changed.
unsafe impl Send for Driver {}
// SAFETY: as above. Commands are issued only under the lock of the job's queue.
unsafe impl Sync for Driver {}

impl Driver {
    pub fn new(card: &'static Card) -> Result<Self, Fault> {
        card.bind()?;
        let stream = result::stream::create(result::stream::StreamKind::NonBlocking)?;
        let mut driver = Self { card, stream, blas: std::ptr::null_mut() };
        let created = {
            let _no_capture = card.exclusive();
            cublas::result::create_handle()
        };
        // cuBLAS gives one code for both causes.
        driver.blas = created.map_err(|error| match result::mem_get_info() {
            Ok((free, _)) if free < super::OVERHEAD => Fault::OutOfMemory,
            _ => Fault::Failed(format!(
                "cuBLAS does not start ({:?}); it may be too new for the driver",
                error.0
            )),
        })?;
        // SAFETY: both were just made.
        unsafe { cublas::result::set_stream(driver.blas, stream.cast()) }?;
        Ok(driver)
    }

    /// Waits for all the work that was sent.
    pub fn wait(&self) -> Result<(), Fault> {
        self.card.bind()?;
        // SAFETY: the stream lives as long as `self`.
        Ok(unsafe { result::stream::synchronize(self.stream) }?)
    }

    /// Memory from the driver's pool can be freed without waiting for every other job on the card.
    pub fn allocate(&self, bytes: usize) -> Result<u64, Fault> {
        self.card.bind()?;
        // SAFETY: the memory is the card's, only this stream uses it, and no Rust reference is ever
        // made to it.
        Ok(unsafe {
            if self.card.has_pool {
                result::malloc_async(self.stream, bytes)
            } else {
                result::malloc_sync(bytes)
            }
        }?)
    }

    /// Takes addresses that nothing will use again. Errors here repeat one that the job has had.
    pub fn free(&self, addresses: impl Iterator<Item = u64>) {
        self.wait().ok();
        let _no_capture = self.card.exclusive();
        for address in addresses {
            // SAFETY: it came from `allocate`, and the stream's work has ended.
            unsafe {
                if self.card.has_pool {
                    result::free_async(address, self.stream)
                } else {
                    result::free_sync(address)
                }
            }
            .ok();
        }
    }

    /// The card must be bound to this thread.
    pub fn issue(&self, command: &Command) -> Result<(), Fault> {
        match command {
            Command::Launch(kernel, slots) => {
                let blocks = int((slots[0][0] as usize).div_ceil(BLOCK))? as u32;
                let mut pointers =
                    Vec::from_iter(slots.iter().map(|it| it.as_ptr() as *mut c_void));
                let (grid, block) = ((blocks, 1, 1), (BLOCK as u32, 1, 1));
                // SAFETY: each of the kernel's parameters finds a slot of at least its size, which
                // is only read. The kernels touch only the card's memory.
                Ok(unsafe {
                    result::launch_kernel(
                        kernel.function,
                        grid,
                        block,
                        0,
                        self.stream,
                        &mut pointers,
                    )
                }?)
            }
            Command::Multiply(product) => self.multiply(product),
            &Command::Clear { address, bytes } => {
                // SAFETY: that memory is the card's.
                Ok(unsafe { result::memset_d8_async(address, 0, bytes, self.stream) }?)
            }
        }
    }

    /// cuBLAS counts down the columns, so it is asked for `cᵀ = bᵀ·aᵀ`.
    fn multiply(&self, product: &Product) -> Result<(), Fault> {
        let &Product { a, b, c, workspace: (workspace, bytes), .. } = product;
        let (operands, compute) = match product.arithmetic {
            Arithmetic::F32 => (CUDA_R_32F, CUBLAS_COMPUTE_32F),
            Arithmetic::Tf32 => (CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32),
            Arithmetic::Bf16 => (CUDA_R_16BF, CUBLAS_COMPUTE_32F),
        };
        let operation = |it: Matrices| if it.transposed { CUBLAS_OP_T } else { CUBLAS_OP_N };
        let factors = [1.0, f32::from(product.add)];
        // SAFETY: the factors are read during the call, and all else is in the card's memory.
        Ok(unsafe {
            cublas::sys::cublasSetWorkspace_v2(self.blas, workspace as _, bytes).result()?;
            cublas::result::gemm_strided_batched_ex(
                self.blas,
                operation(b),
                operation(a),
                int(product.columns)?,
                int(product.rows)?,
                int(product.depth)?,
                (&raw const factors[0]).cast(),
                b.address as _,
                operands,
                int(b.pitch)?,
                b.stride as i64,
                a.address as _,
                operands,
                int(a.pitch)?,
                a.stride as i64,
                (&raw const factors[1]).cast(),
                c.address as _,
                CUDA_R_32F,
                int(c.pitch)?,
                c.stride as i64,
                int(product.count)?,
                compute,
                cublas::sys::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            )
        }?)
    }
}

/// What is too large for that has no room on a card either.
fn int(size: usize) -> Result<i32, Fault> {
    size.try_into().map_err(|_| Fault::OutOfMemory)
}

impl Drop for Driver {
    /// Errors here repeat one that the job has had.
    fn drop(&mut self) {
        self.wait().ok();
        let _no_capture = self.card.exclusive();
        // SAFETY: the stream's work has ended, and nothing else has the handles.
        unsafe {
            if !self.blas.is_null() {
                cublas::result::destroy_handle(self.blas).ok();
            }
            result::stream::destroy(self.stream).ok();
        }
    }
}

impl From<CublasError> for Fault {
    fn from(error: CublasError) -> Self {
        match error.0 {
            cublas::sys::cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED => Self::OutOfMemory,
            code => Self::Failed(format!("cuBLAS reports {code:?}")),
        }
    }
}
