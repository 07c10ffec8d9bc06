//! A list of commands as a CUDA graph. One call launches it, and the card runs its independent
//! commands side by side.

#![expect(unsafe_code, reason = "calls into the CUDA driver")]

use super::{command::Command, driver::Driver, memory::Pool, order};
use crate::Fault;
use cudarc::driver::sys::{self, CUgraph, CUgraphNode, CUresult, CUstream};
use std::{ptr::null_mut, sync::Arc};

#[derive(Debug)]
pub(super) struct Graph {
    driver: Arc<Driver>,
    executable: sys::CUgraphExec,
}

// SAFETY: the driver may be called from any thread.
unsafe impl Send for Graph {}

impl Graph {
    /// Runs nothing. The card must be bound to this thread.
    pub fn capture(driver: &Arc<Driver>, pool: &Pool, commands: &[Command]) -> Result<Self, Fault> {
        let buffers = |command: &Command| {
            let accesses = command.accesses().into_iter();
            accesses.filter_map(|(at, access)| Some((pool.allocation(at)?, access))).collect()
        };
        let dependencies = order::dependencies(&Vec::from_iter(commands.iter().map(buffers)));
        let (stream, mode) =
            (driver.stream, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
        let record = || {
            // cuBLAS may make several nodes of one command. These are the last ones of each.
            let mut ends: Vec<Vec<CUgraphNode>> = Vec::new();
            for (command, earlier) in commands.iter().zip(&dependencies) {
                follow(stream, earlier.iter().flat_map(|&it| ends[it].clone()).collect())?;
                driver.issue(command)?;
                ends.push(last_nodes(stream)?);
            }
            Ok::<_, Fault>(())
        };
        let _only_capture = driver.card.exclusive();
        let (mut graph, mut executable) = (null_mut(), null_mut());
        // SAFETY: the capture is ended whatever happens in it, and its graph is not used after it
        // has been destroyed.
        unsafe {
            sys::cuStreamBeginCapture_v2(stream, mode).result()?;
            let recorded = record();
            let ended = sys::cuStreamEndCapture(stream, &mut graph).result();
            let made = recorded.and_then(|()| {
                ended?;
                Ok(sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0).result()?)
            });
            if !graph.is_null() {
                sys::cuGraphDestroy(graph);
            }
            made.map(|()| Self { driver: driver.clone(), executable })
        }
    }

    /// The card must be bound to this thread.
    pub fn launch(&self) -> Result<(), Fault> {
        // SAFETY: both handles are alive, and the commands touch only the card's memory.
        Ok(unsafe { sys::cuGraphLaunch(self.executable, self.driver.stream) }.result()?)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        self.driver.card.bind().ok();
        // SAFETY: nothing else has the handle. The driver lets a launch that is under way finish.
        unsafe { sys::cuGraphExecDestroy(self.executable) };
    }
}

/// Makes the next captured command wait for these nodes, and for no others.
fn follow(stream: CUstream, mut nodes: Vec<CUgraphNode>) -> Result<(), Fault> {
    type Update = unsafe extern "C" fn(CUstream, *mut CUgraphNode, usize, u32) -> CUresult;
    let flags = sys::CUstreamUpdateCaptureDependencies_flags::CU_STREAM_SET_CAPTURE_DEPENDENCIES;
    // SAFETY: that is the function's type in cuda.h, and the nodes are read during the call.
    Ok(unsafe {
        let update: Update = function("cuStreamUpdateCaptureDependencies")?;
        update(stream, nodes.as_mut_ptr(), nodes.len(), flags as u32).result()
    }?)
}

/// The nodes that the next captured command would wait for.
fn last_nodes(stream: CUstream) -> Result<Vec<CUgraphNode>, Fault> {
    type Nodes = *const CUgraphNode;
    type Ask = unsafe extern "C" fn(
        CUstream,
        *mut u32,
        *mut u64,
        *mut CUgraph,
        *mut Nodes,
        *mut usize,
    ) -> CUresult;
    let (mut status, mut nodes, mut count) = (0, std::ptr::null(), 0);
    // SAFETY: that is the function's type in cuda.h. Its list is valid until the stream is next used.
    unsafe {
        let ask: Ask = function("cuStreamGetCaptureInfo_v2")?;
        ask(stream, &mut status, null_mut(), null_mut(), &mut nodes, &mut count).result()?;
        Ok((0..count).map(|index| *nodes.add(index)).collect())
    }
}

/// cudarc binds only the newer forms of those two functions, which drivers before CUDA 12.3 lack.
///
/// # Safety
///
/// `T` must be the function's type.
unsafe fn function<T: Copy>(name: &str) -> Result<T, Fault> {
    // SAFETY: the library is never unloaded, and the caller vouches for the type.
    let symbol = unsafe { sys::culib().get::<T>(name.as_bytes()) };
    symbol.map(|it| *it).map_err(|_| Fault::Failed(format!("the CUDA driver has no {name}")))
}
