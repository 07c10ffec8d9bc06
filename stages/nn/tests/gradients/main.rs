//! Every layer and loss, on every instruction set that this CPU has, against a naive network in
//! f64 and its finite differences.

mod cases;
mod gpu;
mod reference;

use cases::{LENGTH, Loss, critic};
use pipe_nn::{
    Arrays, Backend, Draws, Formula, Graph, Initialization, Layer, Mode, Plan, Precision, State,
    Term, Transform,
    cpu::{Batch, Cpu, Isa},
    plan::Operation,
};
use reference::{Samples, Weights, widen};
use serde_json::Value;

fn layers(list: Value) -> Vec<Layer> {
    serde_json::from_value(list).unwrap()
}

fn generator(list: Value, latent: usize, shape: &[usize]) -> Plan {
    let mut graph = Graph::new(shape);
    let noise = graph.input(&[latent]);
    graph.layers(&layers(list), noise).unwrap();
    graph.finish().unwrap()
}

/// The initial state with every value moved, so that no bias is zero.
fn state(plan: &Plan, seed: u64) -> State {
    let mut weights = State::initial(plan, Initialization::Glorot, Draws::new(seed)).weights;
    for (name, array) in &mut weights.0 {
        for (index, value) in array.values.iter_mut().enumerate() {
            *value += 0.03 * Draws::new(seed).named(name).at(index).normal();
        }
    }
    State::with_weights(plan, weights).unwrap()
}

fn samples(values: &[f32], size: usize) -> Samples {
    values.chunks(size).map(|row| row.iter().map(|&value| value.into()).collect()).collect()
}

fn random(rows: usize, size: usize, seed: u64) -> (Batch, Samples) {
    let cpu = Cpu::default();
    let batch = cpu.normal(0..rows, size, Draws::new(seed)).unwrap();
    (batch.clone(), samples(&cpu.download(batch).unwrap(), size))
}

fn assert_close(found: &Samples, expected: &Samples, what: &str) {
    let largest = expected.iter().flatten().fold(0.0, |most, value| value.abs().max(most));
    assert_eq!(found.concat().len(), expected.concat().len(), "{what}");
    for (found, expected) in found.iter().flatten().zip(expected.iter().flatten()) {
        assert!((found - expected).abs() <= 2e-5 * largest, "{what}: {found} is not {expected}");
    }
}

/// Compares each array's gradient with central differences of `loss` along two random directions.
fn assert_gradients(
    gradients: &[Arrays],
    weights: &Weights,
    step: f64,
    loss: impl Fn(&Weights) -> f64,
    what: &str,
) {
    let trained =
        weights.keys().filter(|name| !name.ends_with("mean") && !name.ends_with("variance"));
    for (name, seed) in trained.flat_map(|name| [(name, 0), (name, 1)]) {
        let direction = |index| f64::from(Draws::new(seed).at(index).normal());
        let moved = |by: f64| {
            let mut weights = weights.clone();
            let values = weights.get_mut(name).unwrap().iter_mut();
            values.enumerate().for_each(|(index, value)| *value += by * direction(index));
            loss(&weights)
        };
        let expected = (moved(step) - moved(-step)) / (2.0 * step);
        for gradient in gradients.iter().map(widen) {
            let found: f64 =
                gradient[name].iter().enumerate().map(|(index, it)| it * direction(index)).sum();
            let length = |values: &[f64]| values.iter().map(|it| it * it).sum::<f64>().sqrt();
            let whole = length(&gradient.values().flatten().copied().collect::<Vec<_>>());
            let tolerance = 1e-4 * length(&gradient[name]) + 2e-5 * whole;
            assert!(
                (found - expected).abs() <= tolerance,
                "{what}, {name}: {found} is not {expected}"
            );
        }
    }
}

fn check_generator(list: Value, latent: usize, shape: &[usize], rows: usize) {
    let (plan, length) = (generator(list.clone(), latent, shape), shape.iter().product());
    let (state, draws, what) = (state(&plan, 1), Draws::new(2), list.to_string());
    let (weights, (input, noise), (seed, factors)) =
        (widen(&state.weights), random(rows, latent, 3), random(rows, length, 4));
    let gradients = Vec::from_iter(Isa::available().into_iter().map(|isa| {
        let cpu = Cpu::new(isa, Precision::F32);
        let mut network = cpu.network(&plan, &state).unwrap();
        assert_eq!(
            cpu.state(&network).unwrap(),
            State { average: state.weights.clone(), ..state.clone() }
        );
        for (mode, draws) in [(Mode::Infer, None), (Mode::Learn(draws), Some(draws))] {
            let output = samples(
                &cpu.download(cpu.forward(&mut network, &[&input], mode).unwrap()).unwrap(),
                length,
            );
            assert_close(&output, &reference::forward(&plan, &weights, &noise, draws, 0), &what);
        }
        cpu.backward(&mut network, &seed).unwrap();
        cpu.gradient(&network).unwrap()
    }));
    let loss = |weights: &Weights| {
        let output = reference::forward(&plan, weights, &noise, Some(draws), 0);
        output.concat().iter().zip(factors.concat()).map(|(a, b)| a * b).sum()
    };
    assert_gradients(&gradients, &weights, 1e-8, loss, &what);
}

#[test]
fn convolutions_of_random_shapes() {
    cases::convolutions_of_random_shapes(check_generator);
}

#[test]
fn convolutions_of_random_images() {
    cases::convolutions_of_random_images(check_generator);
}

#[test]
fn weights_of_several_slabs_and_batches_of_several_lanes() {
    cases::weights_of_several_slabs_and_batches_of_several_lanes(check_generator);
}

#[test]
fn batch_norm_dropout_crop_and_every_activation() {
    cases::batch_norm_dropout_crop_and_every_activation(check_generator);
}

#[test]
fn residual_sums_concatenation_averages_and_smooth_activations() {
    cases::residual_sums_concatenation_averages_and_smooth_activations(check_generator);
}

/// Random values for each of a plan's inputs.
fn inputs(plan: &Plan, rows: usize) -> (Vec<Batch>, Vec<Samples>) {
    plan.inputs.iter().zip(7..).map(|(&size, seed)| random(rows, size, seed)).unzip()
}

/// The reference network, with a second input either joined to the first or weighting the output.
fn outputs(plan: &Plan, weights: &Weights, inputs: &[Samples], draws: Draws) -> Samples {
    let forward = |input: &Samples| reference::forward(plan, weights, input, Some(draws), 0);
    let [first, second] = inputs else { return forward(&inputs[0]) };
    if plan.steps[0].operation == Operation::Concat(1) {
        return forward(&first.iter().zip(second).map(|(a, b)| [&a[..], b].concat()).collect());
    }
    let dot = |(a, b): (&Vec<f64>, &Vec<f64>)| vec![a.iter().zip(b).map(|(a, b)| a * b).sum()];
    forward(first).iter().zip(second).map(dot).collect()
}

/// The gradient of each sample's output by its first input, by central differences.
fn slopes(plan: &Plan, weights: &Weights, inputs: &[Samples], draws: Draws) -> Samples {
    let moved = |element: usize, by: f64| {
        let mut moved = inputs.to_vec();
        moved[0].iter_mut().for_each(|sample| sample[element] += by);
        outputs(plan, weights, &moved, draws).concat()
    };
    let ends =
        Vec::from_iter((0..LENGTH).map(|element| [4e-6, -4e-6].map(|by| moved(element, by))));
    let of_row = |row: usize| ends.iter().map(|[up, down]| (up[row] - down[row]) / 8e-6).collect();
    (0..inputs[0].len()).map(of_row).collect()
}

fn term<'a, Batch>(
    inputs: &'a [&'a Batch],
    loss: &'a Formula,
    weight: f32,
    draws: Draws,
) -> Term<'a, Batch> {
    Term { inputs, loss, targets: &[], weight, draws }
}

fn check_loss(plan: &Plan, (loss, of_sample): &Loss) {
    let (state, draws, (batches, rows)) = (state(plan, 5), Draws::new(6), inputs(plan, 5));
    let (targets, batches) = (&cases::targets(plan, 5, draws), &Vec::from_iter(&batches));
    let mean = |weights: &Weights| {
        let slopes = loss.reads(&Formula::Steepness).then(|| slopes(plan, weights, &rows, draws));
        let steepness = |row: usize| {
            slopes.iter().flat_map(|it| &it[row]).map(|it| it * it).sum::<f64>().sqrt()
        };
        let samples =
            outputs(plan, weights, &rows, draws).into_iter().zip(targets.chunks(plan.output()));
        let losses =
            samples.enumerate().map(|(row, (output, own))| of_sample(&output, own, steepness(row)));
        losses.sum::<f64>() / 5.0
    };
    let weights = widen(&state.weights);
    let gradients = Vec::from_iter(Isa::available().into_iter().map(|isa| {
        let cpu = Cpu::new(isa, Precision::F32);
        let mut network = cpu.network(plan, &state).unwrap();
        let factors: &[f32] = if plan.has_norm() { &[3.0] } else { &[4.0, -1.0] };
        let terms =
            factors.iter().map(|&weight| Term { targets, ..term(batches, loss, weight, draws) });
        let values = cpu.add_gradient(&mut network, &Vec::from_iter(terms)).unwrap();
        assert_close(&vec![values], &vec![vec![mean(&weights); factors.len()]], "the loss");
        cpu.gradient(&network).unwrap()
    }));
    assert_gradients(&gradients, &weights, 3e-6, |it| 3.0 * mean(it), &format!("{loss:?}"));
}

#[test]
fn every_formula_of_one_output_and_of_its_steepness() {
    for plan in cases::critics() {
        cases::losses_of_one_output().iter().for_each(|loss| check_loss(&plan, loss));
    }
}

#[test]
fn the_cross_entropy_of_several_classes_with_and_without_batch_norm() {
    for batch_norm in [false, true] {
        check_loss(&cases::classifier(batch_norm), &cases::cross_entropy_of_classes());
    }
}

#[test]
fn the_gradient_of_the_input() {
    for (plan, isa) in
        Isa::available().into_iter().flat_map(|isa| cases::critics().map(|it| (it, isa)))
    {
        let (cpu, state, draws) = (Cpu::new(isa, Precision::F32), state(&plan, 8), Draws::new(9));
        let (batches, rows) = inputs(&plan, 4);
        let (batches, mut network) =
            (Vec::from_iter(&batches), cpu.network(&plan, &state).unwrap());
        let term = term(&batches, &Formula::Output, 4.0, draws);
        let found = cpu.download(cpu.input_gradient(&mut network, &term).unwrap().1).unwrap();
        let expected = slopes(&plan, &widen(&state.weights), &rows, draws);
        assert_close(&samples(&found, LENGTH), &expected, isa.name());
    }
}

#[test]
fn a_zero_input_gradient_gives_no_nan() {
    let (cpu, plan, penalty) = (Cpu::default(), critic(), cases::penalty());
    let mut state = state(&plan, 11);
    state.weights.0.get_mut("0.weight").unwrap().values.fill(0.0);
    let (mut network, input) = (cpu.network(&plan, &state).unwrap(), [&random(4, LENGTH, 12).0]);
    let term = term(&input, &penalty, 10.0, Draws::new(0));
    assert_eq!(cpu.add_gradient(&mut network, &[term]).unwrap(), [1.0]);
    assert!(cpu.gradient(&network).unwrap().is_finite());
}

#[test]
fn each_sample_is_interpolated_by_its_own_share() {
    let cpu = Cpu::default();
    let [a, b] =
        [vec![0.0, 4.0, 1.0, 1.0], vec![8.0, 0.0, 3.0, 5.0]].map(|it| cpu.upload(it, 2).unwrap());
    assert_eq!(
        cpu.download(cpu.lerp(&a, &b, &[0.25, 1.0]).unwrap()).unwrap(),
        [2.0, 3.0, 3.0, 5.0]
    );
}

#[test]
fn bf16_differs_from_f32_by_its_rounding_alone() {
    let (plan, input, penalty) = (critic(), [&random(20, LENGTH, 14).0], cases::penalty());
    for isa in Isa::available() {
        let [exact, rounded] = [Precision::F32, Precision::Bf16].map(|precision| {
            let cpu = Cpu::new(isa, precision);
            let mut network = cpu.network(&plan, &state(&plan, 15)).unwrap();
            let terms =
                [&Formula::Output, &penalty].map(|loss| term(&input, loss, 1.0, Draws::new(16)));
            cpu.add_gradient(&mut network, &terms).unwrap();
            Vec::from_iter(widen(&cpu.gradient(&network).unwrap()).into_values().flatten())
        });
        let error: f64 = exact.iter().zip(rounded).map(|(a, b)| (a - b).powi(2)).sum();
        let relative = (error / exact.iter().map(|a| a * a).sum::<f64>()).sqrt();
        assert!((1e-4..0.1).contains(&relative), "{}: {relative}", isa.name());
    }
}

#[test]
fn transforms_and_their_gradients() {
    let transforms = [Transform::Filter(&[1.0, -3.0, 0.5]), Transform::Amplitude { floor: 0.1 }];
    let both = (Transform::Filters { taps: &[1.0, -3.0, 0.5], width: 5 }, 20);
    for (transform, size) in transforms.into_iter().flat_map(|it| [(it, 12), (it, 7)]).chain([both])
    {
        let (cpu, output) = (Cpu::default(), transform.size(size));
        let ((input, rows), (seed, factors)) = (random(3, size, 17), random(3, output, 18));
        let expected = rows.iter().map(|row| reference::transform(transform, row)).collect();
        assert_close(
            &samples(&cpu.download(cpu.transform(&input, transform).unwrap()).unwrap(), output),
            &expected,
            "its value",
        );

        let slope = |row: usize, element: usize| {
            let [up, down] = [1e-6, -1e-6].map(|by| {
                let mut moved = rows[row].clone();
                moved[element] += by;
                reference::transform(transform, &moved)
                    .iter()
                    .zip(&factors[row])
                    .map(|(a, b)| a * b)
                    .sum::<f64>()
            });
            (up - down) / 2e-6
        };
        let twice = (0..3)
            .map(|row| (0..size).map(|element| 2.0 * slope(row, element)).collect())
            .collect();
        let found = cpu
            .transform_gradient(&input, &[(transform, seed.clone()), (transform, seed)])
            .unwrap();
        assert_close(&samples(&cpu.download(found).unwrap(), size), &twice, "its gradient");
    }
}
