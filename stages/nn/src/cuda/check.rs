//! The test that a card passes before it is given a job: one small training step, against the CPU's.

use super::{Card, Cuda, Products};
use crate::{
    Activation, Arrays, Backend, Conv, Dense, Draws, Fault, Formula, Graph, Initialization, Layer,
    Mode, Optimizer, Plan, Precision, State, Term, Transform, Update,
    cpu::{Cpu, Isa},
};

const ROWS: usize = 12;
const LATENT: usize = 16;
const LENGTH: usize = 62;

impl Card {
    /// Rounded operands put some values on the other side of a ReLU's kink, hence their wide bounds.
    pub fn check(&'static self) -> Result<(), Fault> {
        let expected = step(&Cpu::new(Isa::best(), Precision::F32))?;
        for (products, bound) in
            [(Products::Exact, 0.01), (Products::Tf32, 0.1), (Products::Bf16, 0.25)]
        {
            for ((name, found), (_, expected)) in
                step(&Cuda::new(self, products)?)?.iter().zip(&expected)
            {
                let length = |values: &mut dyn Iterator<Item = f32>| {
                    values.map(|it| it * it).sum::<f32>().sqrt()
                };
                let error = length(&mut found.iter().zip(expected).map(|(a, b)| a - b))
                    / length(&mut expected.iter().copied());
                if error.is_nan() || error > bound {
                    return Err(Fault::Failed(format!(
                        "in the self-check, {name} differs from the CPU's by {:.1}%",
                        100.0 * error
                    )));
                }
            }
        }
        Ok(())
    }
}

fn step<B: Backend>(backend: &B) -> Result<[(&'static str, Vec<f32>); 5], Fault> {
    let (draws, view) = (Draws::new(0), Transform::Filter(&[-1.0, 1.0]));
    let network =
        |plan: Plan| backend.network(&plan, &State::initial(&plan, Initialization::Glorot, draws));
    let [generator, critic] = plans().map(network);
    let (mut generator, mut critic) = (generator?, critic?);
    let noise = backend.normal(0..ROWS, LATENT, draws.named("noise"))?;
    let fake = backend.forward(&mut generator, &[&noise], Mode::Learn(draws))?;
    let (seen, real) = (
        backend.transform(&fake, view)?,
        backend.normal(0..ROWS, LENGTH - 1, draws.named("real"))?,
    );
    let shares = Vec::from_iter((0..ROWS).map(|row| draws.at(row).uniform()));
    let (mixed, steep) =
        (backend.lerp(&real, &seen, &shares)?, (Formula::Steepness - 1.0).square());
    let term = |inputs, loss, weight| Term { inputs, loss, targets: &[], weight, draws };
    let ([real, seen, mixed], output) = (&[[&real], [&seen], [&mixed]], &Formula::Output);
    let terms = [term(real, output, -1.0), term(seen, output, 1.0), term(mixed, &steep, 1.0)];
    let losses = backend.add_gradient(&mut critic, &terms)?;
    let of_critic = backend.gradient(&critic)?;
    backend.update(
        &mut critic,
        Update::plain(Optimizer::Adam { betas: [0.5, 0.9], epsilon: 0.1 }, 0.1),
    )?;
    let (_, gradient) = backend.input_gradient(&mut critic, &term(seen, output, -1.0))?;
    backend.backward(&mut generator, &backend.transform_gradient(&fake, &[(view, gradient)])?)?;
    let flat = |arrays: Arrays| arrays.0.into_values().flat_map(|array| array.values).collect();
    Ok([
        ("the generator's output", backend.download(fake)?),
        ("the loss", backend.read(&losses)?.into_iter().map(|loss| loss as f32).collect()),
        ("the critic's gradient", flat(of_critic)),
        ("the critic after its update", flat(backend.state(&critic)?.weights)),
        ("the generator's gradient", flat(backend.gradient(&generator)?)),
    ])
}

fn plans() -> [Plan; 2] {
    let activation = Activation::LeakyRelu;
    let conv = |channels| Conv { channels, kernel: 5, stride: 2, activation, ..Conv::default() };
    let dense = |units| Layer::Dense(Dense { units, ..Dense::default() });
    let generator = [
        dense(16 * 32),
        Layer::Reshape(vec![16, 32]),
        Layer::TransposedConv(Conv { batch_norm: true, ..conv(16) }),
        Layer::TransposedConv(Conv { activation: Activation::Tanh, ..conv(1) }),
        Layer::Crop,
    ];
    let critic = [Layer::Conv(conv(16)), Layer::Conv(Conv { dropout: 0.25, ..conv(32) }), dense(1)];
    let mut graph = Graph::new(&[LENGTH]);
    let noise = graph.input(&[LATENT]);
    [
        graph.layers(&generator, noise).and_then(|_| graph.finish()),
        Plan::of(&critic, &[LENGTH - 1, 1]),
    ]
    .map(|plan| plan.expect("these layers fit"))
}
