//! Which GPU each built-in works on.
//!
//! Only a running built-in knows how much memory it needs, so it asks then. It gets the card with
//! the fewest jobs among those that have room. A job with `gpus` has its cards to itself.

use anyhow::{Result, anyhow};
use pipe_api::{GpuUse, Interrupted};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    sync::{Condvar, Mutex, MutexGuard, OnceLock},
    time::Duration,
};

/// How often a job that waits for a card looks whether it is stopped.
const TICK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Device {
    /// A GPU if a sound one is there, and the job gains from it.
    Auto,
    #[default]
    Cpu,
    Cuda,
}

/// A card that has passed its self-check.
#[derive(Clone, Debug)]
pub struct Gpu {
    pub name: String,
    /// The free bytes.
    pub memory: u64,
}

/// That a machine has no GPU is no news under [`Device::Auto`].
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoGpu(pub &'static str);

/// Checks each visible GPU, in CUDA's order.
pub type Probe = fn() -> Result<Vec<Result<Gpu>>>;

#[derive(Default)]
pub struct Devices {
    device: Device,
    probe: Option<Probe>,
    gpus: OnceLock<Result<BTreeMap<usize, Gpu>, String>>,
    ledger: Mutex<Ledger>,
    freed: Condvar,
    /// Held by the job whose turn it is, so that small jobs do not keep passing a large one.
    turn: Mutex<()>,
}

#[derive(Default)]
struct Ledger {
    loads: BTreeMap<usize, Load>,
    notes: Vec<String>,
}

#[derive(Clone, Copy, Default)]
struct Load {
    /// Of the jobs that share it.
    jobs: usize,
    bytes: u64,
    owned: bool,
}

/// What one job holds, until it is dropped.
pub struct Seat<'a> {
    devices: &'a Devices,
    owned: Vec<usize>,
    /// The card that it works on, and the bytes that it shares there.
    taken: OnceLock<(usize, Option<u64>)>,
}

impl Devices {
    pub fn new(device: Device, probe: Option<Probe>) -> Self {
        Self { device, probe, ..Self::default() }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("nothing panics under this lock")
    }

    /// Refuses, before any job starts, a [`Device::Cuda`] that cannot be had.
    pub fn admit(&self) -> Result<()> {
        if self.device == Device::Cuda { self.gpus().map(drop) } else { Ok(()) }
    }

    /// The sound ones. They are checked when this is first called.
    fn gpus(&self) -> Result<&BTreeMap<usize, Gpu>> {
        let gpus =
            self.gpus.get_or_init(|| self.survey().map_err(|it| format!("--device cuda: {it:#}")));
        gpus.as_ref().map_err(|message| anyhow!("{message}"))
    }

    fn survey(&self) -> Result<BTreeMap<usize, Gpu>> {
        let Some(probe) = self.probe.filter(|_| self.device != Device::Cpu) else {
            return Ok(BTreeMap::new());
        };
        let (mut sound, mut faults) = (BTreeMap::new(), Vec::new());
        match probe() {
            Ok(gpus) => gpus.into_iter().enumerate().for_each(|(number, gpu)| match gpu {
                Ok(gpu) => drop(sound.insert(number, gpu)),
                Err(error) => faults.push(error.context(format!("GPU {number} cannot be used"))),
            }),
            Err(error) => faults.push(error),
        }
        for fault in faults {
            if self.device == Device::Cuda {
                return Err(fault);
            } else if !fault.is::<NoGpu>() {
                let instead = if sound.is_empty() { "the CPU" } else { "the others" };
                self.ledger().notes.push(format!("{fault:#}; using {instead}"));
            }
        }
        Ok(sound)
    }

    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.ledger().notes)
    }

    /// Waits until the jobs that share the `owned` cards have left them.
    pub fn seat(
        &self,
        owned: Vec<usize>,
        stopped: &dyn Fn() -> bool,
    ) -> Result<Seat<'_>, Interrupted> {
        if !owned.is_empty() {
            // A check that came later would find the owner's card full. Its error is for those who ask.
            self.gpus().ok();
        }
        let seat = Seat { devices: self, owned, taken: OnceLock::new() };
        self.wait(stopped, |loads| {
            seat.owned.iter().for_each(|&gpu| loads.entry(gpu).or_default().owned = true);
            seat.owned.iter().all(|gpu| loads[gpu].jobs == 0).then_some(())
        })?;
        Ok(seat)
    }

    fn wait<T>(
        &self,
        stopped: &dyn Fn() -> bool,
        attempt: impl Fn(&mut BTreeMap<usize, Load>) -> Option<T>,
    ) -> Result<T, Interrupted> {
        let mut ledger = self.ledger();
        loop {
            match attempt(&mut ledger.loads) {
                Some(result) => return Ok(result),
                None if stopped() => return Err(Interrupted),
                None => {
                    ledger = self
                        .freed
                        .wait_timeout(ledger, TICK)
                        .expect("nothing panics under this lock")
                        .0
                }
            }
        }
    }
}

impl Seat<'_> {
    /// A job that is too large for every card may try its luck on the largest, alone.
    pub fn gpu(&self, wanted: GpuUse, stopped: &dyn Fn() -> bool) -> Result<Option<usize>> {
        if self.devices.device == Device::Auto && self.owned.is_empty() && !wanted.gains {
            return Ok(None);
        }
        let gpus = self.devices.gpus()?;
        let own = self.owned.iter().copied().find(|gpu| gpus.contains_key(gpu));
        let taken = match gpus.values().map(|gpu| gpu.memory).max() {
            Some(largest) if self.owned.is_empty() => {
                let bytes = wanted.bytes.min(largest);
                let take = |loads: &mut BTreeMap<usize, Load>| {
                    let load = |gpu: &usize| loads.get(gpu).copied().unwrap_or_default();
                    let fits = |gpu: &&usize| {
                        !load(gpu).owned && load(gpu).bytes + bytes <= gpus[gpu].memory
                    };
                    let gpu = *gpus.keys().filter(fits).min_by_key(|gpu| load(gpu).jobs)?;
                    let load = loads.entry(gpu).or_default();
                    (load.jobs, load.bytes) = (load.jobs + 1, load.bytes + bytes);
                    Some((gpu, Some(bytes)))
                };
                let _turn = self.devices.turn.lock().expect("nothing panics under this lock");
                Some(self.devices.wait(stopped, take)?)
            }
            _ => own.map(|gpu| (gpu, None)),
        };
        taken.into_iter().for_each(|it| self.taken.set(it).expect("a job asks for a GPU once"));
        Ok(taken.map(|(gpu, _)| gpu))
    }

    /// The card that a built-in has worked on.
    pub fn describe(&self) -> Option<String> {
        let (number, _) = self.taken.get()?;
        Some(format!("gpu {number} ({})", self.devices.gpus().ok()?[number].name))
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let loads = &mut self.devices.ledger().loads;
        self.owned.iter().for_each(|&gpu| loads.entry(gpu).or_default().owned = false);
        if let Some(&(gpu, Some(bytes))) = self.taken.get() {
            let load = loads.entry(gpu).or_default();
            (load.jobs, load.bytes) = (load.jobs - 1, load.bytes - bytes);
        }
        self.devices.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SMALL_JOB: GpuUse = GpuUse { bytes: 1, gains: false };

    fn cards() -> Result<Vec<Result<Gpu>>> {
        let gpu = |memory| Ok(Gpu { name: "card".into(), memory });
        Ok(vec![gpu(10), Err(anyhow!("it is faulty")), gpu(20)])
    }

    /// `None` where the job would have to wait.
    fn ask(devices: &Devices, bytes: u64) -> Option<(usize, Seat<'_>)> {
        let seat = devices.seat(Vec::new(), &|| true).unwrap();
        Some((seat.gpu(GpuUse { bytes, gains: true }, &|| true).ok()?.unwrap(), seat))
    }

    #[test]
    fn jobs_are_spread_and_share_a_card_while_it_has_room() {
        let devices = Devices::new(Device::Auto, Some(cards));
        let mut seats = Vec::from_iter(std::iter::from_fn(|| ask(&devices, 5)));
        assert_eq!(Vec::from_iter(seats.iter().map(|it| it.0)), [0, 2, 0, 2, 2, 2]);
        assert_eq!(devices.take_notes(), ["GPU 1 cannot be used: it is faulty; using the others"]);
        seats.retain(|(gpu, _)| *gpu == 0);
        let huge = ask(&devices, 1000).unwrap();
        assert!(huge.0 == 2 && ask(&devices, 1).is_none());
    }

    #[test]
    fn a_job_that_gains_nothing_gets_a_card_only_if_the_user_asks() {
        for (device, expected) in [(Device::Auto, None), (Device::Cuda, Some(0))] {
            let devices = Devices::new(device, Some(|| Ok(cards()?.into_iter().take(1).collect())));
            let seat = devices.seat(Vec::new(), &|| true).unwrap();
            assert_eq!(seat.gpu(SMALL_JOB, &|| true).unwrap(), expected);
            assert_eq!(devices.gpus.get().is_some(), expected.is_some(), "the cards were opened");
        }
    }

    #[test]
    fn an_owned_card_is_not_shared() {
        let devices = Devices::new(Device::Auto, Some(cards));
        let sharer = ask(&devices, 1).unwrap();
        assert!(devices.seat(vec![0], &|| true).is_err());
        drop(sharer);
        let owner = devices.seat(vec![0], &|| true).unwrap();
        assert_eq!(
            (owner.gpu(SMALL_JOB, &|| true).unwrap(), ask(&devices, 1).unwrap().0),
            (Some(0), 2)
        );
    }
}
