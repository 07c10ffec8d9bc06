//! A GPU with the kernels loaded. It stays open until the process ends.

#![expect(unsafe_code, reason = "calls into the CUDA driver")]

use super::{command::Access, compile};
use crate::Fault;
use cudarc::{
    cublas,
    driver::{
        DriverError, result,
        sys::{self, CUdevice_attribute::*, CUresult},
    },
};
use std::{
    collections::{BTreeMap, HashMap, btree_map::Entry},
    ffi::CString,
    sync::{Mutex, MutexGuard},
};

#[derive(Debug)]
pub struct Card {
    pub name: String,
    /// The bytes that were free when it was opened.
    pub memory: u64,
    /// Such as 90 for 9.0.
    capability: i32,
    /// Whether the driver keeps a pool of its memory, as it does for all but some virtual GPUs.
    pub(super) has_pool: bool,
    context: sys::CUcontext,
    kernels: HashMap<&'static str, Kernel>,
    exclusive: Mutex<()>,
}

#[derive(Debug)]
pub(super) struct Kernel {
    pub function: sys::CUfunction,
    /// What it does to the memory behind each parameter. A plain number has none.
    pub parameters: Vec<Option<Access>>,
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.function == other.function
    }
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Sync for Kernel {}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Sync for Card {}

impl Card {
    /// The number of visible GPUs, or `None` without a driver.
    pub fn count() -> Result<Option<usize>, Fault> {
        #[cfg(all(target_os = "linux", target_pointer_width = "64", target_endian = "little"))]
        super::loader::prefer_real_driver();
        // SAFETY: it only loads NVIDIA's library, if that is there.
        if !unsafe { sys::is_culib_present() } {
            return Ok(None);
        }
        match result::init() {
            // Only the toolkit's stub of the driver was found.
            Err(DriverError(CUresult::CUDA_ERROR_STUB_LIBRARY)) => Ok(None),
            Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => Ok(Some(0)),
            started => Ok(Some(started.and_then(|()| result::device::get_count())? as usize)),
        }
    }

    pub fn open(ordinal: usize) -> Result<&'static Self, Fault> {
        static CARDS: Mutex<BTreeMap<usize, &'static Card>> = Mutex::new(BTreeMap::new());
        match CARDS.lock().expect("nothing panics under this lock").entry(ordinal) {
            Entry::Occupied(card) => Ok(card.get()),
            Entry::Vacant(place) => Ok(place.insert(Box::leak(Self::load(ordinal)?.into()))),
        }
    }

    fn load(ordinal: usize) -> Result<Self, Fault> {
        if Self::count()?.is_none_or(|count| ordinal >= count) {
            return Err(Fault::Failed(format!("there is no GPU {ordinal}")));
        }
        let device = result::device::get(ordinal as i32)?;
        // SAFETY: the device exists, its context is current before the module is loaded, the image
        // is NVRTC's, and neither context nor module is ever released.
        unsafe {
            if !cublas::sys::is_culib_present() {
                return Err(Fault::missing("libcublas"));
            }
            let attribute = |name| result::device::get_attribute(device, name);
            let capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            let image = compile::compile(capability)?;
            let context = result::primary_ctx::retain(device)?;
            result::ctx::set_current(context)?;
            let module = result::module::load_data(image.as_ptr().cast())?;
            let kernel = |(name, parameters)| {
                let text = CString::new(name).expect("the kernels hold no NUL");
                result::module::get_function(module, text)
                    .map(|function| (name, Kernel { function, parameters }))
            };
            Ok(Self {
                name: result::device::get_name(device)?,
                kernels: compile::kernels().map(kernel).collect::<Result<_, _>>()?,
                memory: result::mem_get_info()?.0 as u64,
                capability,
                has_pool: attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0,
                context,
                exclusive: Mutex::default(),
            })
        }
    }

    /// Whether its tensor cores take TF32 and bf16, as Ampere's and later ones do.
    pub(super) fn has_tf32(&self) -> bool {
        self.capability >= 80
    }

    /// Directs this thread's calls to it.
    pub(super) fn bind(&self) -> Result<(), Fault> {
        // SAFETY: the context is never released.
        Ok(unsafe { result::ctx::set_current(self.context) }?)
    }

    pub(super) fn kernel(&self, name: &str) -> &Kernel {
        &self.kernels[name]
    }

    /// Held during a capture, and during calls that may wait for the whole card. Such a call in one
    /// job would spoil a capture in another.
    pub(super) fn exclusive(&self) -> MutexGuard<'_, ()> {
        self.exclusive.lock().expect("nothing panics under this lock")
    }
}

impl From<DriverError> for Fault {
    fn from(error: DriverError) -> Self {
        match error.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Self::OutOfMemory,
            code => Self::Failed(format!("the CUDA driver reports {code:?}")),
        }
    }
}

impl Fault {
    pub(super) fn missing(library: &str) -> Self {
        Self::Failed(format!(
            "{library} was not found; put that of CUDA 12 or 13 on LD_LIBRARY_PATH"
        ))
    }
}
