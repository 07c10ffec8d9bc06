//! A generator's network as ONNX operators. Between steps, each signal's values are one row, with
//! their channels last.

use super::builder::{Builder, Name, int, ints};
use pipe_nn::{
    Activation, Arrays, Plan,
    geometry::{Axis, Geometry},
    plan::{NORM_EPSILON, Operation, Step},
};

/// Gives the network's output.
pub fn add(graph: &mut Builder, plan: &Plan, weights: &Arrays, inputs: Vec<Name>) -> Name {
    let mut values = inputs;
    for step in &plan.steps {
        let array = |kind: &str| &weights.0[&step.name(kind)].values[..];
        let (from, positions) = (&values[step.from], step.positions());
        let result = match step.operation {
            Operation::Linear(geometry) => {
                linear(graph, &geometry, from, array("weight"), array("bias"))
            }
            Operation::Norm => {
                norm(graph, step, from, ["mean", "variance", "scale", "shift"].map(array))
            }
            Operation::Crop(crop) => graph.columns(from, crop.runs().flatten()),
            Operation::Activate => from.clone(),
            Operation::Average => {
                let by_position = graph.reshape(from, &[step.input / step.output, step.output]);
                graph.op_with("ReduceMean", &[&by_position], [ints("axes", &[1])])
            }
            Operation::Sum(other) => graph.op("Add", &[from, &values[other]]),
            Operation::Concat(other) => {
                let [first, second] = [step.from, other].map(|value| {
                    graph.reshape(&values[value], &[positions, plan.size(value) / positions])
                });
                graph.op_with("Concat", &[&first, &second], [int("axis", 2)])
            }
            Operation::Dot(_) => unreachable!("only a critic has one"),
        };
        let result = graph.reshape(&result, &[step.output]);
        values.push(activate(graph, result, step.activation));
    }
    values.pop().expect("a plan has a step")
}

fn linear(
    graph: &mut Builder,
    geometry: &Geometry,
    from: &Name,
    weight: &[f32],
    bias: &[f32],
) -> Name {
    let (&Geometry { wide_channels: wide, narrow_channels: narrow, transposed, .. }, axes) =
        (geometry, geometry.axes());
    let bias = graph.floats(&[bias.len()], bias);
    if axes == [Axis::POINT; 2] && !transposed {
        let weight = graph.floats(&[wide, narrow], weight);
        return graph.op("Gemm", &[from, &weight, &bias]);
    }
    // ONNX has the channels first, and the narrow side's first among those.
    let taps = geometry.taps();
    let moved = (0..weight.len())
        .map(|at| weight[(at % taps * wide + at / taps % wide) * narrow + at / taps / wide]);
    let weight =
        graph.floats(&[narrow, wide, axes[0].kernel, axes[1].kernel], &Vec::from_iter(moved));
    let [height, width] = axes.map(|axis| if transposed { axis.narrow() } else { axis.wide });
    let image = graph.reshape(from, &[height, width, if transposed { narrow } else { wide }]);
    let image = graph.transpose(&image, &[0, 3, 1, 2]);

    // How far the last position's taps reach, from the start of the wide side.
    let reach = |axis: Axis| (axis.narrow() - 1) * axis.stride + axis.kernel - axis.padding();
    let pads = [axes.map(Axis::padding), axes.map(|axis| reach(axis).saturating_sub(axis.wide))];
    let mut attributes =
        vec![ints("strides", &axes.map(|it| it.stride)), ints("pads", pads.as_flattened())];
    if transposed {
        attributes
            .push(ints("output_padding", &axes.map(|axis| axis.wide.saturating_sub(reach(axis)))));
    }
    let operator = if transposed { "ConvTranspose" } else { "Conv" };
    let result = graph.op_with(operator, &[&image, &weight, &bias], attributes);
    graph.transpose(&result, &[0, 2, 3, 1])
}

fn norm(
    graph: &mut Builder,
    step: &Step,
    from: &Name,
    [mean, variance, scale, shift]: [&[f32]; 4],
) -> Name {
    let gain = |(variance, scale): (&f32, &f32)| scale / (variance + NORM_EPSILON as f32).sqrt();
    let gains = Vec::from_iter(variance.iter().zip(scale).map(gain));
    let by_position = graph.reshape(from, &[step.positions(), step.channels]);
    let steps = [("Sub", mean), ("Mul", &gains), ("Add", shift)];
    steps.into_iter().fold(by_position, |value, (operator, it)| {
        graph.op_by(operator, &value, &[step.channels], it)
    })
}

fn activate(graph: &mut Builder, x: Name, activation: Activation) -> Name {
    match (activation, activation.slope()) {
        (Activation::Linear, _) => x,
        (Activation::Relu, _) => graph.op("Relu", &[&x]),
        (_, Some(slope)) => graph.op_by("PRelu", &x, &[1], &[slope]),
        (Activation::Tanh, _) => graph.op("Tanh", &[&x]),
        (Activation::Sigmoid, _) => graph.op("Sigmoid", &[&x]),
        (Activation::Silu, _) => times_sigmoid(graph, &x, &x),
        _ => {
            // GELU's (1 + tanh u) / 2 is the sigmoid of 2u.
            let (square, factor) =
                (graph.op("Mul", &[&x, &x]), 2.0 * std::f32::consts::FRAC_2_PI.sqrt());
            let inner = graph.op_scalar("Mul", &square, 0.044715 * factor);
            let inner = graph.op_scalar("Add", &inner, factor);
            let inner = graph.op("Mul", &[&x, &inner]);
            times_sigmoid(graph, &x, &inner)
        }
    }
}

fn times_sigmoid(graph: &mut Builder, x: &Name, logit: &Name) -> Name {
    let gate = graph.op("Sigmoid", &[logit]);
    graph.op("Mul", &[x, &gate])
}
