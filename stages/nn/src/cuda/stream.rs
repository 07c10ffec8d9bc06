//! One job's queue of work for a card.
//!
//! Commands are queued, and sent together at the end of a step. A list of commands that comes a
//! second time becomes a [`Graph`], and from then on is sent with one call. Only an equal list uses
//! that graph, so a step that differs in any way, such as an epoch's short last batch, is still right.

#![expect(unsafe_code, reason = "calls into the CUDA driver")]

use super::{
    card::Card,
    command::{Argument, Command, Product, Variables},
    driver::Driver,
    graph::Graph,
    memory::{Buffer, Pool},
    staging::{self, Staging},
};
use crate::Fault;
use bytemuck::Pod;
use cudarc::driver::result;
use std::{
    ops::Range,
    sync::{Arc, Mutex, MutexGuard},
};

/// A step with more commands is sent in parts.
const MOST_COMMANDS: usize = 4096;
/// The number of different lists that are remembered.
const REMEMBERED: usize = 8;

#[derive(Clone, Debug)]
pub(super) struct Stream {
    driver: Arc<Driver>,
    pool: Arc<Pool>,
    queue: Arc<Mutex<Queue>>,
}

#[derive(Debug)]
struct Queue {
    commands: Vec<Command>,
    variables: Variables,
    /// Keeps the variables' place on the card.
    _room: Buffer,
    staging: Staging,
    /// Earlier steps, with the latest last.
    steps: Vec<(Vec<Command>, Option<Graph>)>,
}

impl Stream {
    pub fn new(card: &'static Card) -> Result<Self, Fault> {
        let driver = Arc::new(Driver::new(card)?);
        let (pool, staging) = (Pool::new(driver.clone()), Staging::new(driver.clone())?);
        let _room = pool.take(staging::ROOM)?;
        let variables = Variables { address: _room.at(0), bytes: Vec::new() };
        let queue = Queue { commands: Vec::new(), variables, _room, staging, steps: Vec::new() };
        Ok(Self { driver, pool, queue: Mutex::new(queue).into() })
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect("nothing panics under this lock")
    }

    /// Room for so many f32, with anything in it.
    pub fn empty(&self, length: usize) -> Result<Buffer, Fault> {
        self.pool.take(length.max(1) * size_of::<f32>())
    }

    pub fn zeros(&self, length: usize) -> Result<Buffer, Fault> {
        let buffer = self.empty(length)?;
        let (address, bytes) = (buffer.at(0), buffer.length() * size_of::<f32>());
        self.push(|_| Command::Clear { address, bytes }).map(|()| buffer)
    }

    /// The kernel gets `threads` as its first argument.
    pub fn launch(
        &self,
        kernel: &str,
        threads: usize,
        arguments: &[&dyn Argument],
    ) -> Result<(), Fault> {
        let kernel = self.driver.card.kernel(kernel);
        assert_eq!(1 + arguments.len(), kernel.parameters.len());
        self.push(|variables| {
            let all = [&threads as &dyn Argument].into_iter().chain(arguments.iter().copied());
            Command::Launch(kernel, all.map(|it| it.slot(variables)).collect())
        })
    }

    pub fn multiply(&self, product: Product) -> Result<(), Fault> {
        self.push(|_| Command::Multiply(product))
    }

    fn push(&self, command: impl FnOnce(&mut Variables) -> Command) -> Result<(), Fault> {
        let mut queue = self.queue();
        let command = command(&mut queue.variables);
        queue.commands.push(command);
        // The other half is left for the next command's variables.
        let is_full = queue.commands.len() >= MOST_COMMANDS
            || queue.variables.bytes.len() > staging::ROOM / 2;
        drop(queue);
        if is_full { self.submit() } else { Ok(()) }
    }

    /// Sends the queue as a step, which is likely to come again.
    pub fn submit(&self) -> Result<(), Fault> {
        let mut queue = self.queue();
        let commands = self.take_commands(&mut queue)?;
        let Some(known) = queue.steps.iter().position(|(earlier, _)| *earlier == commands) else {
            // This also lets cuBLAS load its kernels, which it should not do during a capture.
            commands.iter().try_for_each(|command| self.driver.issue(command))?;
            if queue.steps.len() == REMEMBERED {
                queue.steps.remove(0);
            }
            queue.steps.push((commands, None));
            return Ok(());
        };
        let graph = match queue.steps.remove(known).1 {
            Some(graph) => graph,
            None => Graph::capture(&self.driver, &self.pool, &commands)?,
        };
        graph.launch()?;
        queue.steps.push((commands, Some(graph)));
        Ok(())
    }

    /// Sends the queue, command by command.
    fn flush(&self, queue: &mut Queue) -> Result<(), Fault> {
        self.take_commands(queue)?.iter().try_for_each(|command| self.driver.issue(command))
    }

    /// Binds the card and sends the variables, after which the commands can be issued.
    fn take_commands(&self, queue: &mut Queue) -> Result<Vec<Command>, Fault> {
        self.driver.card.bind()?;
        if !queue.variables.bytes.is_empty() {
            queue.staging.send(&queue.variables)?;
            queue.variables.bytes.clear();
        }
        self.pool.release_held_back();
        Ok(std::mem::take(&mut queue.commands))
    }

    /// It may wait for all earlier work, so it is not for what changes with each step.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer, Fault> {
        self.flush(&mut self.queue())?;
        let buffer = self.empty(size_of_val(values).div_ceil(size_of::<f32>()))?;
        // SAFETY: the buffer has room, and the driver has copied pageable memory when it returns.
        unsafe { result::memcpy_htod_async(buffer.at(0), values, self.driver.stream) }?;
        Ok(buffer)
    }

    /// It waits for all earlier work.
    pub fn download(&self, buffer: &Buffer) -> Result<Vec<f32>, Fault> {
        self.download_part(buffer, 0..buffer.length())
    }

    pub fn download_part(&self, buffer: &Buffer, part: Range<usize>) -> Result<Vec<f32>, Fault> {
        assert!(part.end <= buffer.length());
        let (mut queue, mut values) = (self.queue(), vec![0.0; part.len()]);
        self.flush(&mut queue)?;
        let address = buffer.at(part.start * size_of::<f32>());
        // SAFETY: the part is within the buffer, and the copy has ended before `values` is touched.
        unsafe { result::memcpy_dtoh_async(&mut values, address, self.driver.stream) }?;
        queue.staging.wait().map(|()| values)
    }
}
