//! The CUDA backend: cuBLAS's products, and kernels for all that lies between them.
//!
//! The driver, NVRTC and cuBLAS are loaded at run time, so the binary needs none of them. A whole
//! batch goes through each layer at once. A step's commands are queued and sent as one graph, and
//! its losses stay on the card until they are read.

mod card;
mod check;
mod command;
mod compile;
mod demand;
mod driver;
mod graph;
mod layout;
mod linear;
#[cfg(all(target_os = "linux", target_pointer_width = "64", target_endian = "little"))]
mod loader;
mod losses;
mod memory;
mod network;
mod norm;
mod objective;
mod order;
mod parameter;
mod peak;
mod program;
mod shape;
mod staging;
mod stream;
mod sum;
mod transfer;
mod transform;
mod unit;

pub use card::Card;
pub use compile::compile;
pub use demand::{gains, memory};
pub use losses::Mean;
pub use network::Network;

use crate::{Arrays, Backend, Draws, Fault, Mode, Plan, Precision, State, Term, Transform, Update};
use command::Varying;
use layout::{Layout, View};
use memory::Buffer;
use network::Learning;
use std::{collections::HashMap, ops::Range, sync::Mutex};
use stream::Stream;

/// What a job's stream, graphs and cuBLAS handle take, with a margin.
const OVERHEAD: usize = 256 << 20;

/// What the operands of products are rounded to, in layers with at least 16 channels on both sides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Products {
    Exact,
    /// Eleven significant bits.
    Tf32,
    Bf16,
}

impl From<Precision> for Products {
    fn from(precision: Precision) -> Self {
        if precision == Precision::Bf16 { Self::Bf16 } else { Self::Tf32 }
    }
}

/// One job's use of a card.
#[derive(Debug)]
pub struct Cuda {
    card: &'static Card,
    stream: Stream,
    products: Products,
    losses: losses::Pages,
    /// The tables of the Fourier transform, by its length.
    turns: Mutex<HashMap<usize, Buffer>>,
}

#[derive(Clone, Debug)]
pub struct Batch {
    values: Buffer,
    rows: usize,
    /// Of one sample.
    size: usize,
}

impl Batch {
    fn empty(stream: &Stream, rows: usize, size: usize) -> Result<Self, Fault> {
        Ok(Self { values: stream.empty(rows * size)?, rows, size })
    }

    fn view(&self) -> View {
        Layout::plain(self.size).over(&self.values)
    }
}

impl Cuda {
    pub fn new(card: &'static Card, products: Products) -> Result<Self, Fault> {
        let stream = Stream::new(card)?;
        Ok(Self { card, stream, products, losses: Default::default(), turns: Mutex::default() })
    }

    pub fn open(ordinal: usize, products: Products) -> Result<Self, Fault> {
        Self::new(Card::open(ordinal)?, products)
    }
}

impl Backend for Cuda {
    type Batch = Batch;
    type Network = Network;
    type Mean = Mean;
    const QUEUES: bool = true;

    fn upload(&self, values: Vec<f32>, size: usize) -> Result<Batch, Fault> {
        assert!(!values.is_empty() && values.len().is_multiple_of(size));
        Ok(Batch { values: self.stream.upload(&values)?, rows: values.len() / size, size })
    }

    fn download(&self, batch: Batch) -> Result<Vec<f32>, Fault> {
        self.stream.download(&batch.values)
    }

    fn select(&self, batch: &Batch, rows: &[usize]) -> Result<Batch, Fault> {
        assert!(rows.iter().all(|&row| row < batch.rows));
        let (to, size) = (Batch::empty(&self.stream, rows.len(), batch.size)?, batch.size);
        let rows = Vec::from_iter(rows.iter().map(|&row| row as u64));
        self.stream.launch(
            "pick",
            to.rows * size,
            &[&size, &Varying(&rows), &batch.values, &to.values],
        )?;
        Ok(to)
    }

    fn normal(&self, rows: Range<usize>, size: usize, draws: Draws) -> Result<Batch, Fault> {
        let to = Batch::empty(&self.stream, rows.len(), size)?;
        self.stream.launch(
            "normal",
            to.rows * size,
            &[&size, &Varying(&[rows.start as u64]), &draws, &to.values],
        )?;
        Ok(to)
    }

    fn lerp(&self, a: &Batch, b: &Batch, shares: &[f32]) -> Result<Batch, Fault> {
        assert_eq!((a.rows, a.size, a.rows), (b.rows, b.size, shares.len()));
        let to = Batch::empty(&self.stream, a.rows, a.size)?;
        self.stream.launch(
            "interpolate",
            a.rows * a.size,
            &[&a.size, &Varying(shares), &a.values, &b.values, &to.values],
        )?;
        Ok(to)
    }

    fn transform(&self, batch: &Batch, transform: Transform) -> Result<Batch, Fault> {
        transform::apply(self, transform, batch)
    }

    fn affine(&self, batch: &Batch, map: &Batch) -> Result<Batch, Fault> {
        assert_eq!(map.rows, batch.size + 1);
        let to = Batch::empty(&self.stream, batch.rows, map.size)?;
        self.stream.launch(
            "affine",
            to.rows * to.size,
            &[&batch.size, &to.size, &map.values, &batch.values, &to.values],
        )?;
        Ok(to)
    }

    fn transform_gradient(
        &self,
        batch: &Batch,
        parts: &[(Transform, Batch)],
    ) -> Result<Batch, Fault> {
        let sum = Batch { values: self.stream.zeros(batch.rows * batch.size)?, ..*batch };
        for (transform, gradient) in parts {
            transform::add_gradient(self, *transform, batch, gradient, &sum)?;
        }
        Ok(sum)
    }

    fn network(&self, plan: &Plan, state: &State) -> Result<Network, Fault> {
        Network::new(&self.stream, (self.products, self.card.has_tf32()), plan, state)
    }

    fn state(&self, network: &Network) -> Result<State, Fault> {
        network.state()
    }

    fn gradient(&self, network: &Network) -> Result<Arrays, Fault> {
        network.gradient()
    }

    fn forward(
        &self,
        network: &mut Network,
        inputs: &[&Batch],
        mode: Mode,
    ) -> Result<Batch, Fault> {
        let draws = mode.draws();
        let draws = draws.as_ref().map(std::slice::from_ref);
        network.forward(&[inputs], draws, matches!(mode, Mode::Learn(_)))
    }

    fn backward(&self, network: &mut Network, gradient: &Batch) -> Result<(), Fault> {
        network.backward(gradient, Learning::All)
    }

    fn add_gradient(
        &self,
        network: &mut Network,
        terms: &[Term<Batch>],
    ) -> Result<Vec<Mean>, Fault> {
        objective::add_gradient(self, network, terms)
    }

    fn input_gradient(
        &self,
        network: &mut Network,
        term: &Term<Batch>,
    ) -> Result<(Mean, Batch), Fault> {
        objective::input_gradient(self, network, term)
    }

    fn submit(&self) -> Result<(), Fault> {
        self.stream.submit()
    }

    fn read(&self, means: &[Mean]) -> Result<Vec<f64>, Fault> {
        losses::read(&self.stream, means)
    }

    fn update(&self, network: &mut Network, update: Update) -> Result<(), Fault> {
        network.update(update)
    }
}
