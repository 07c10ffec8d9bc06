//! Times training steps, for `benches/training.py`.
//!
//! `step SETTINGS SHAPE THREADS|cuda` prints the networks as JSON. Then, for each number that it reads,
//! it takes that many steps and prints the seconds that one took.

use anyhow::{Result, bail};
use pipe_format_signals::Signals;
use pipe_gan::{Beginning, Train, Trainer};
use pipe_nn::{Backend, cpu::Isa, cuda::Card};
use serde_json::{Map, json};
use std::{env, io, time::Instant};

const SIGNALS: usize = 512;
/// The side of the matrices that a card's peak is measured on.
const PEAK_SIZE: usize = 8192;

fn main() -> Result<()> {
    let [_, settings, shape, threads] = &env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: step SETTINGS SHAPE THREADS|cuda");
    };
    let (settings, shape): (Train, Vec<usize>) =
        (serde_json::from_str(settings)?, serde_json::from_str(shape)?);
    let (networks, length): (_, usize) = (settings.networks(&shape, None)?, shape.iter().product());
    let critics = networks.critics.iter().map(|(view, it)| (view.name().into(), json!(it.layers)));
    let layers =
        [("generator".into(), json!(networks.generator.layers))].into_iter().chain(critics);
    let cuda = (threads == "cuda").then(|| settings.cuda(0)).transpose()?;
    let (hardware, peak) = match &cuda {
        Some(cuda) => (Card::open(0)?.name.to_string(), cuda.measure_peak(PEAK_SIZE)?),
        None => (format!("{}, f32", Isa::best().name()), Isa::best().measure_peak()),
    };
    let greeting = json!({
        "hardware": hardware,
        "bf16": cuda.is_some() || Isa::best().has_bf16(),
        "bf16_instructions": Isa::best().bf16_name(),
        "peak": peak,
        "flop": settings.operations(&networks, SIGNALS),
        "latent": networks.generator.inputs[0],
        "networks": Map::from_iter(layers),
    });
    println!("{greeting}");

    // Pulses, whose tails run through the denormal floats.
    let pulse = |at: usize| {
        (-(((at % length) as f32 / length as f32 - 0.4 - (at / length) as f32 / 2560.0) / 0.03)
            .powi(2))
        .exp()
    };
    let signals = Signals { shape, values: (0..SIGNALS * length).map(pulse).collect() };
    rayon::ThreadPoolBuilder::new().num_threads(threads.parse().unwrap_or(1)).build_global()?;
    match &cuda {
        Some(cuda) => {
            serve(Trainer::new(cuda, &settings, &networks, signals.into(), Beginning::default())?)
        }
        None => serve(Trainer::new(
            &settings.cpu(),
            &settings,
            &networks,
            signals.into(),
            Beginning::default(),
        )?),
    }
}

fn serve(mut trainer: Trainer<impl Backend>) -> Result<()> {
    for line in io::stdin().lines() {
        let steps: usize = line?.parse()?;
        let (start, end) = (Instant::now(), trainer.step() + steps);
        // As in `train`, short steps follow each other on the pool's threads.
        rayon::scope(|_| {
            while trainer.step() < end {
                trainer.advance()?;
            }
            anyhow::Ok(())
        })?;
        // This waits for a GPU.
        trainer.losses()?;
        println!("{}", start.elapsed().as_secs_f64() / steps as f64);
    }
    Ok(())
}
