//! A job's memory on the card. It is taken from the driver once, and then used again and again.

use super::driver::Driver;
use crate::Fault;
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard},
};

/// Two commands that use the same memory cannot run side by side. So a freed buffer of up to
/// `SMALL` bytes is not given out again until the queue has been sent, while all that are held back
/// take at most `HELD_BACK`. A command on a larger buffer fills the card by itself.
const SMALL: usize = 8 << 20;
pub(super) const HELD_BACK: usize = 128 << 20;

#[derive(Debug)]
pub(super) struct Pool {
    driver: Arc<Driver>,
    lists: Mutex<Lists>,
}

#[derive(Debug, Default)]
struct Lists {
    /// The size of every allocation, by its address.
    sizes: BTreeMap<u64, usize>,
    /// The addresses that no buffer has, by size. The lowest is given out first, so that each step
    /// of a training gets the addresses that the last one had, and can use its graph.
    spare: HashMap<usize, BTreeSet<u64>>,
    held_back: Vec<(u64, usize)>,
    held_bytes: usize,
}

/// Memory on the card. A clone is the same memory.
#[derive(Clone, Debug)]
pub(super) struct Buffer(Arc<Allocation>);

#[derive(Debug)]
struct Allocation {
    address: u64,
    bytes: usize,
    pool: Arc<Pool>,
}

impl Pool {
    pub fn new(driver: Arc<Driver>) -> Arc<Self> {
        Self { driver, lists: Mutex::default() }.into()
    }

    fn lists(&self) -> MutexGuard<'_, Lists> {
        self.lists.lock().expect("nothing panics under this lock")
    }

    /// Commands that are still queued may use the same memory. They come first, so that is safe.
    pub fn take(self: &Arc<Self>, bytes: usize) -> Result<Buffer, Fault> {
        let mut lists = self.lists();
        let address = match lists.spare.get_mut(&bytes).and_then(BTreeSet::pop_first) {
            Some(address) => address,
            None => {
                let address = self.driver.allocate(bytes)?;
                lists.sizes.insert(address, bytes);
                address
            }
        };
        Ok(Buffer(Allocation { address, bytes, pool: self.clone() }.into()))
    }

    pub fn release_held_back(&self) {
        let Lists { spare, held_back, held_bytes, .. } = &mut *self.lists();
        for (address, bytes) in held_back.drain(..) {
            spare.entry(bytes).or_default().insert(address);
        }
        *held_bytes = 0;
    }

    /// The start of the allocation that an address lies in, if it is one of this pool's.
    pub fn allocation(&self, address: u64) -> Option<u64> {
        let lists = self.lists();
        let (&start, &bytes) = lists.sizes.range(..=address).next_back()?;
        (address < start + bytes as u64).then_some(start)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.driver.free(self.lists().sizes.keys().copied());
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let mut lists = self.pool.lists();
        if self.bytes <= SMALL && lists.held_bytes + self.bytes <= HELD_BACK {
            lists.held_back.push((self.address, self.bytes));
            lists.held_bytes += self.bytes;
        } else {
            lists.spare.entry(self.bytes).or_default().insert(self.address);
        }
    }
}

impl Buffer {
    /// The address so many bytes in.
    pub fn at(&self, bytes: usize) -> u64 {
        self.0.address + bytes as u64
    }

    /// The number of f32 that it has room for.
    pub fn length(&self) -> usize {
        self.0.bytes / size_of::<f32>()
    }

    pub fn has_clones(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}
