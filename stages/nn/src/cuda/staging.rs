//! Copies each step's [`Variables`] to the card, without waiting for the steps before it.
//!
//! Only a copy from page-locked memory is sure not to wait. The card reads that memory later, so
//! each copy takes a new part of it, until the host has waited for the card.

#![expect(unsafe_code, reason = "calls into the CUDA driver")]

use super::{command::Variables, driver::Driver};
use crate::Fault;
use cudarc::driver::result;
use std::sync::Arc;

/// The most bytes in one copy.
pub(super) const ROOM: usize = 2 << 20;

#[derive(Debug)]
pub(super) struct Staging {
    driver: Arc<Driver>,
    start: *mut u8,
    /// The bytes that the card may not have read yet.
    used: usize,
}

// SAFETY: it owns its memory.
unsafe impl Send for Staging {}

impl Staging {
    pub fn new(driver: Arc<Driver>) -> Result<Self, Fault> {
        driver.card.bind()?;
        // SAFETY: the memory is written before it is read.
        let start = unsafe { result::malloc_host(ROOM, 0) }?.cast();
        Ok(Self { driver, start, used: 0 })
    }

    /// The card must be bound to this thread.
    pub fn send(&mut self, Variables { address, bytes }: &Variables) -> Result<(), Fault> {
        assert!(bytes.len() <= ROOM);
        if self.used + bytes.len() > ROOM {
            self.wait()?;
        }
        // SAFETY: the part lies within the memory, and no copy that is under way reads it.
        unsafe {
            let part = self.start.add(self.used);
            part.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            let part = std::slice::from_raw_parts(part, bytes.len());
            result::memcpy_htod_async(*address, part, self.driver.stream)?;
        }
        self.used += bytes.len();
        Ok(())
    }

    /// Waits for all the work that was sent.
    pub fn wait(&mut self) -> Result<(), Fault> {
        self.driver.wait().map(|()| self.used = 0)
    }
}

impl Drop for Staging {
    /// Errors here repeat one that the job has had.
    fn drop(&mut self) {
        self.wait().ok();
        let _no_capture = self.driver.card.exclusive();
        // SAFETY: no copy is under way.
        unsafe { result::free_host(self.start.cast()) }.ok();
    }
}
