//! Every operation of the CUDA backend against the CPU's. `tests/gpu/run` runs these.

use crate::{
    cases::{self, critic},
    generator, state, term,
};
use pipe_nn::{
    Arrays, Backend, Draws, Fault, Formula, Mode, Optimizer, Plan, State, Term, Transform, Update,
    cpu::Cpu,
    cuda::{Card, Cuda, Products, compile},
};
use serde_json::Value;

/// What an operation gave, under its name.
type Results = Vec<(String, Vec<f32>)>;

/// Calls a function that is generic over the backend on both, and compares the results.
macro_rules! agree {
    ($function:ident($($argument:expr),*), $what:expr) => {{
        let found = $function(&Cuda::open(0, Products::Exact).unwrap(), $($argument),*).unwrap();
        let (error, name) = worst(&found, &$function(&Cpu::default(), $($argument),*).unwrap());
        assert!(error < 2e-4, "{name} is off by {error} in {}", $what);
    }};
}

/// A bias before a batch norm has a gradient of mere rounding, hence the floor.
fn worst(found: &Results, expected: &Results) -> (f32, String) {
    assert_eq!(found.len(), expected.len());
    let errors = found.iter().zip(expected).map(|((name, found), (_, expected))| {
        assert_eq!(found.len(), expected.len());
        let error: f32 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
        let floor = if name.ends_with("bias") { 1.0 } else { 1e-12 };
        (
            (error / expected.iter().map(|it| it * it).sum::<f32>().max(floor)).sqrt().abs(),
            name.clone(),
        )
    });
    errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
}

fn named(part: &str, arrays: Arrays) -> impl Iterator<Item = (String, Vec<f32>)> {
    arrays.0.into_iter().map(move |(name, array)| (format!("{part} {name}"), array.values))
}

fn generate<B: Backend>(backend: &B, plan: &Plan, rows: usize) -> Result<Results, Fault> {
    let (draws, first) = (Draws::new(2), state(plan, 1));
    let (mut network, mut results) = (backend.network(plan, &first)?, Results::new());
    assert_eq!(backend.state(&network)?, State { average: first.weights.clone(), ..first });
    // Another number of rows comes first, whose values must not linger.
    for (rows, mode) in
        [(rows + 2, Mode::Sample(draws)), (rows, Mode::Infer), (rows, Mode::Learn(draws))]
    {
        let output = backend.forward(
            &mut network,
            &[&backend.normal(5..5 + rows, plan.inputs[0], draws)?],
            mode,
        )?;
        results.push((format!("{mode:?}"), backend.download(output)?));
    }
    backend.backward(&mut network, &backend.normal(0..rows, plan.output(), draws)?)?;
    results.extend(named("gradient", backend.gradient(&network)?));
    results.extend(named("state", backend.state(&network)?.weights));
    Ok(results)
}

fn check_generator(list: Value, latent: usize, shape: &[usize], rows: usize) {
    let plan = generator(list.clone(), latent, shape);
    agree!(generate(&plan, rows), list);
}

#[test]
#[ignore = "needs a GPU"]
fn every_layer() {
    cases::convolutions_of_random_shapes(check_generator);
    cases::convolutions_of_random_images(check_generator);
    cases::weights_of_several_slabs_and_batches_of_several_lanes(check_generator);
    cases::batch_norm_dropout_crop_and_every_activation(check_generator);
    cases::residual_sums_concatenation_averages_and_smooth_activations(check_generator);
}

fn inputs<B: Backend>(backend: &B, plan: &Plan, rows: usize, draws: Draws) -> Vec<B::Batch> {
    plan.inputs.iter().map(|&size| backend.normal(0..rows, size, draws.at(size)).unwrap()).collect()
}

fn learn<B: Backend>(
    backend: &B,
    plan: &Plan,
    loss: &Formula,
    update: Update,
) -> Result<Results, Fault> {
    let (mut network, mut results) = (backend.network(plan, &state(plan, 5))?, Results::new());
    for draws in (0..3).map(Draws::new) {
        let (batches, targets) =
            (inputs(backend, plan, 11, draws), &cases::targets(plan, 11, draws));
        let (batches, mut means) = (&Vec::from_iter(&batches), Vec::new());
        if !plan.has_norm() {
            let (score, slopes) = backend
                .input_gradient(&mut network, &term(batches, &Formula::Output, 4.0, draws))?;
            results.push(("slopes".into(), backend.download(slopes)?));
            means.push(score);
        }
        let terms =
            [4.0, -1.0].map(|weight| Term { targets, ..term(batches, loss, weight, draws) });
        means.extend(
            backend.add_gradient(&mut network, &terms[..2 - usize::from(plan.has_norm())])?,
        );
        results
            .push(("losses".into(), backend.read(&means)?.iter().map(|&it| it as f32).collect()));
        results.extend(named("gradient", backend.gradient(&network)?));
        backend.update(&mut network, update)?;
    }
    let State { weights, average, moments: [first, second], updates } = backend.state(&network)?;
    assert_eq!(updates, 3);
    let parts = [("weights", weights), ("average", average), ("first", first), ("second", second)];
    results.extend(parts.into_iter().flat_map(|(part, arrays)| named(part, arrays)));
    Ok(results)
}

const ADAM: Update = Update::plain(Optimizer::Adam { betas: [0.5, 0.9], epsilon: 1e-3 }, 0.01);

#[test]
#[ignore = "needs a GPU"]
fn every_loss_and_optimizer() {
    let rmsprop = Update::plain(Optimizer::RmsProp { rho: 0.9, epsilon: 1e-4 }, 0.01);
    for plan in cases::critics() {
        for (loss, _) in cases::losses_of_one_output() {
            agree!(learn(&plan, &loss, ADAM), format!("{loss:?}"));
        }
        for update in [Update { l2: 0.1, clip: Some(0.2), keep: 0.7, ..ADAM }, rmsprop] {
            agree!(learn(&plan, &cases::penalty(), update), format!("{update:?}"));
        }
    }
    for batch_norm in [false, true] {
        let (plan, loss) = (cases::classifier(batch_norm), cases::cross_entropy_of_classes().0);
        agree!(learn(&plan, &loss, ADAM), format!("batch norm: {batch_norm}"));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn tf32_and_bf16_differ_by_their_rounding_alone() {
    let slopes = |products| {
        let cuda = Cuda::open(0, products).unwrap();
        learn(&cuda, &critic(), &cases::penalty(), ADAM).unwrap()[..1].to_vec()
    };
    let [tf32, bf16] =
        [Products::Tf32, Products::Bf16].map(|it| worst(&slopes(it), &slopes(Products::Exact)).0);
    assert!(tf32 < 0.03 && (1e-4..0.1).contains(&bf16), "{tf32}, {bf16}");
}

/// Steps on all kinds of term at once, with a short batch among them. Only the last result is
/// waited for. Without `submits`, every command is issued by itself and in order.
fn steps<B: Backend>(backend: &B, plan: &Plan, submits: bool) -> Result<Results, Fault> {
    let (mut network, mut means) = (backend.network(plan, &state(plan, 5))?, Vec::new());
    for step in 0..12 {
        let (draws, rows) = (Draws::new(step), if step % 4 == 3 { 5 } else { 9 });
        let targets = &cases::targets(plan, rows, draws);
        let inputs = [0, 1, 2].map(|at| inputs(backend, plan, rows, draws.at(at)));
        let batches = inputs.each_ref().map(Vec::from_iter);
        let losses =
            [Formula::Output, cases::penalty(), Formula::Output.cross_entropy(Formula::Target)];
        let terms = [0, 1, 2].map(|at| Term {
            inputs: &batches[at],
            loss: &losses[at],
            targets,
            weight: 1.0 + draws.at(at).uniform(),
            draws: draws.named("dropout").at(at),
        });
        means.extend(backend.add_gradient(&mut network, &terms)?);
        backend.update(&mut network, Update { rate: 0.01 / (step + 1) as f64, ..ADAM })?;
        drop(inputs);
        if submits {
            backend.submit()?;
        }
    }
    let losses = ("losses".into(), backend.read(&means)?.iter().map(|&it| it as f32).collect());
    Ok(named("weights", backend.state(&network)?.weights).chain([losses]).collect())
}

#[test]
#[ignore = "needs a GPU"]
fn steps_as_graphs_agree_with_the_cpu_and_give_the_bytes_of_commands_in_order() {
    for plan in cases::critics() {
        agree!(steps(&plan, true), "steps");
        for products in [Products::Tf32, Products::Bf16] {
            let run = |submits| steps(&Cuda::open(0, products).unwrap(), &plan, submits).unwrap();
            assert!(run(true) == run(false), "{products:?}");
        }
    }
}

fn transform<B: Backend>(backend: &B, transform: Transform, size: usize) -> Result<Results, Fault> {
    let draws = Draws::new(17);
    let data = backend.upload((0..4 * size).map(|at| (at as f32).sin()).collect(), size)?;
    let input = backend.lerp(
        &backend.select(&data, &[3, 0, 3])?,
        &backend.normal(0..3, size, draws)?,
        &[0.25, 0.0, 0.9],
    )?;
    let part =
        |seed| Ok((transform, backend.normal(0..3, transform.size(size), Draws::new(seed))?));
    let parts: [Result<_, Fault>; 2] = [1, 2].map(part);
    let gradient = backend.transform_gradient(&input, &parts.map(Result::unwrap))?;
    let output = backend.transform(&input, transform)?;
    Ok(vec![
        ("value".into(), backend.download(output)?),
        ("gradient".into(), backend.download(gradient)?),
    ])
}

#[test]
#[ignore = "needs a GPU"]
fn every_transform() {
    let (taps, amplitude) = (&[1.0, -3.0, 0.5], Transform::Amplitude { floor: 0.1 });
    for it in [Transform::Filter(&[1.0]), Transform::Filter(taps), amplitude] {
        for size in [3, 12, 301] {
            agree!(transform(it, size), format!("{it:?} of {size}"));
        }
    }
    for (width, size) in [(5, 20), (3, 21), (7, 21)] {
        agree!(transform(Transform::Filters { taps, width }, size), width);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_card_passes_its_self_check() {
    assert_eq!(Card::open(0).unwrap().check(), Ok(()));
}

#[test]
#[ignore = "needs NVRTC"]
fn every_kernel_compiles_for_turing_ampere_and_hopper() {
    for capability in [75, 80, 90] {
        assert!(compile(capability).unwrap().starts_with(b"\x7fELF"));
    }
    assert!(compile(1).unwrap_err().to_string().starts_with("NVRTC cannot build for sm_1"));
}
