//! The networks that are tested.

use crate::{layers, reference::sigmoid};
use pipe_nn::{
    Draws,
    Formula::{self, LogSoftmax, Output, Steepness, Target},
    Graph, Plan,
};
use serde_json::{Value, json};

/// Takes a generator's layers, its latent size, its signals' shape and a number of rows.
pub type Check = fn(Value, usize, &[usize], usize);

pub fn convolutions_of_random_shapes(check: Check) {
    for case in 0..48 {
        let pick = |what, from: &[usize]| {
            from[(Draws::new(case).named(what).uniform() * from.len() as f32) as usize]
        };
        let (length, stride) =
            (pick("length", &[1, 2, 7, 13, 16, 21]), pick("stride", &[1, 2, 3, 4]));
        // Every other pair of cases has three taps and whole lines, and so goes Winograd's way.
        let (kernel, channels): (_, &[usize]) = match case % 4 < 2 {
            true => (2 * stride + 1 + pick("kernel", &[0, 1, 2, 3]) % stride, &[16, 32, 48]),
            false => (pick("kernel", &[1, 2, 4, 5, 9, 12]), &[1, 3, 16, 17, 40]),
        };
        let (from, to) = (pick("from", channels), pick("to", channels));
        let kind = if case % 2 == 0 { "conv" } else { "transposed_conv" };
        let list = json!([
            {"dense": {"units": length * from}},
            {"reshape": [length, from]},
            {kind: {"channels": to, "kernel": kernel, "stride": stride, "activation": "leaky_relu"}},
            {"dense": {"units": 5}},
        ]);
        check(list, 3, &[5], pick("rows", &[1, 3, 9]));
    }
}

pub fn convolutions_of_random_images(check: Check) {
    for case in 0..40 {
        let pick = |what, from: &[usize]| {
            from[(Draws::new(case).named(what).uniform() * from.len() as f32) as usize]
        };
        let [height, width] = ["height", "width"].map(|axis| pick(axis, &[1, 2, 5, 6]));
        let [from, to] = ["from", "to"].map(|side| pick(side, &[1, 2, 3, 16, 17]));
        let (kernel, stride) = (pick("kernel", &[1, 3, 4, 4, 7]), pick("stride", &[1, 2, 2, 3]));
        let kind = if case % 2 == 0 { "conv" } else { "transposed_conv" };
        let list = json!([
            {"dense": {"units": height * width * from}},
            {"reshape": [height, width, from]},
            {kind: {"channels": to, "kernel": kernel, "stride": stride, "activation": "leaky_relu"}},
            {"dense": {"units": 5}},
        ]);
        check(list, 3, &[5], pick("rows", &[1, 3]));
    }
    // These go Winograd's way, in whole tiles and not. The last has a slab that ends within a cell's row.
    for (height, width, from, stride) in
        [(5, 9, 16, 2), (12, 18, 32, 2), (7, 11, 16, 3), (4, 3, 16, 1), (13, 7, 80, 2)]
    {
        let conv = |channels| json!({"channels": channels, "kernel": 2 * stride, "stride": stride, "activation": "leaky_relu"});
        let list = json!([
            {"dense": {"units": height * width * from}},
            {"reshape": [height, width, from]},
            {"conv": conv(16)},
            {"transposed_conv": conv(from)},
            {"dense": {"units": 5}},
        ]);
        check(list, 3, &[5], 3);
    }
    let list = json!([
        {"dense": {"units": 3 * 4 * 20}},
        {"reshape": [3, 4, 20]},
        {"transposed_conv": {"channels": 20, "kernel": 4, "stride": 2, "batch_norm": true, "activation": "relu"}},
        {"transposed_conv": {"channels": 1, "kernel": 4, "stride": 2}},
        "crop",
    ]);
    check(list, 3, &[9, 14], 4);
}

pub fn weights_of_several_slabs_and_batches_of_several_lanes(check: Check) {
    let list = json!([
        {"dense": {"units": 9 * 144}},
        {"reshape": [9, 144]},
        {"conv": {"channels": 16, "kernel": 5, "stride": 2}},
        {"transposed_conv": {"channels": 144, "kernel": 5, "stride": 2}},
        {"dense": {"units": 2}},
    ]);
    check(list, 2, &[2], 3);
    // Large layers: the first goes ahead, and the gradients of both wait for the update.
    let dense = |units| json!({"dense": {"units": units, "activation": "tanh"}});
    check(json!([dense(530), dense(520), dense(1)]), 515, &[1], 18);
    check(
        json!([
            {"dense": {"units": 7, "batch_norm": true}},
            {"dense": {"units": 5, "activation": "relu", "dropout": 0.3}},
            {"dense": {"units": 2, "batch_norm": true}},
        ]),
        4,
        &[2],
        150,
    );
}

pub fn batch_norm_dropout_crop_and_every_activation(check: Check) {
    let list = json!([
        {"dense": {"units": 96, "activation": "relu", "dropout": 0.2}},
        {"reshape": [6, 16]},
        {"transposed_conv": {"channels": 16, "kernel": 5, "stride": 2, "batch_norm": true, "activation": "relu", "dropout": 0.3}},
        {"conv": {"channels": 3, "kernel": 3, "activation": "sigmoid", "dropout": 0.1}},
        {"conv": {"channels": 5, "kernel": 2, "batch_norm": true, "activation": {"leaky": 0.1}}},
        {"transposed_conv": {"channels": 1, "kernel": 12, "stride": 4, "activation": "tanh"}},
        "crop",
    ]);
    check(list, 4, &[43], 19);
}

pub fn residual_sums_concatenation_averages_and_smooth_activations(check: Check) {
    let conv = |channels, stride, batch_norm, activation| json!({"conv": {"channels": channels, "kernel": 3, "stride": stride, "batch_norm": batch_norm, "activation": activation}});
    let series = |batch_norm| {
        let grown = json!({"transposed_conv": {"channels": 3, "kernel": 4, "stride": 2, "activation": "silu", "dropout": 0.2}});
        json!([
            {"residual": {"layers": [{"dense": {"units": 4, "activation": "gelu"}}]}},
            {"residual": {"layers": [{"dense": {"units": 40, "batch_norm": batch_norm}}], "activation": "tanh"}},
            {"reshape": [10, 4]},
            {"residual": {"layers": [conv(4, 1, batch_norm, "relu"), conv(4, 1, batch_norm, "linear")], "activation": "relu", "dropout": 0.1}},
            {"residual": {"layers": [conv(16, 2, batch_norm, "gelu"), {"residual": {"layers": [conv(16, 1, false, "linear")]}}], "activation": "silu"}},
            {"concat": {"layers": [conv(5, 1, batch_norm, "leaky_relu")], "activation": "gelu", "dropout": 0.3}},
            {"residual": {"layers": [grown]}},
            "average",
            {"concat": {"layers": [{"dense": {"units": 2}}]}},
        ])
    };
    // So many rows have their forward pass repeated.
    for (batch_norm, rows) in [(false, 3), (true, 7), (true, 270)] {
        check(series(batch_norm), 4, &[5], rows);
    }
    let image = json!([
        {"dense": {"units": 6 * 8 * 2}},
        {"reshape": [6, 8, 2]},
        {"residual": {"layers": [conv(16, 2, true, "relu"), conv(16, 1, true, "linear")], "activation": "relu"}},
        {"concat": {"layers": [conv(4, 1, false, "silu")]}},
        "average",
    ]);
    check(image, 3, &[20], 5);
}

pub const LENGTH: usize = 15;

pub fn critic() -> Plan {
    let list = json!([
        {"conv": {"channels": 16, "kernel": 5, "stride": 2, "activation": "leaky_relu", "dropout": 0.25}},
        {"conv": {"channels": 16, "kernel": 5, "stride": 2, "activation": "leaky_relu", "dropout": 0.5}},
        {"dense": {"units": 7, "activation": "leaky_relu"}},
        {"dense": {"units": 1}},
    ]);
    Plan::of(&layers(list), &[LENGTH, 1]).unwrap()
}

/// Takes the same values as an image.
pub fn image_critic() -> Plan {
    let list = json!([
        {"reshape": [3, 5, 1]},
        {"conv": {"channels": 16, "kernel": 4, "stride": 2, "activation": {"leaky": 0.1}, "dropout": 0.25}},
        {"conv": {"channels": 5, "kernel": 3, "stride": 2, "activation": "leaky_relu"}},
        {"dense": {"units": 1}},
    ]);
    Plan::of(&layers(list), &[LENGTH, 1]).unwrap()
}

/// Its channels and units are no multiples of eight, and it crops what a transposed convolution made.
pub fn padded_critic() -> Plan {
    let list = json!([
        {"transposed_conv": {"channels": 20, "kernel": 9, "stride": 2, "activation": "leaky_relu"}},
        "crop",
        {"conv": {"channels": 18, "kernel": 3, "stride": 2, "activation": "leaky_relu", "dropout": 0.25}},
        {"dense": {"units": 20, "activation": "leaky_relu"}},
        {"dense": {"units": 1}},
    ]);
    Plan::of(&layers(list), &[LENGTH, 1]).unwrap()
}

/// Its input is read twice, and its second input weights its three scores.
pub fn branching_critic() -> Plan {
    let conv = |channels, stride| json!({"conv": {"channels": channels, "kernel": 3, "stride": stride, "activation": "leaky_relu"}});
    let list = json!([
        {"concat": {"layers": [conv(3, 1)]}},
        {"residual": {"layers": [conv(16, 2), conv(16, 1)], "activation": "leaky_relu", "dropout": 0.25}},
        {"residual": {"layers": [conv(16, 1)]}},
        "average",
        {"dense": {"units": 3}},
    ]);
    let mut graph = Graph::new(&[LENGTH]);
    let (signal, weights) = (graph.input(&[LENGTH, 1]), graph.input(&[3]));
    let scores = graph.layers(&layers(list), signal).unwrap();
    graph.dot(&scores, &weights);
    graph.finish().unwrap()
}

pub fn critics() -> [Plan; 4] {
    [critic(), image_critic(), padded_critic(), branching_critic()]
}

/// It gives three logits, and its first layer takes two inputs end to end.
pub fn classifier(batch_norm: bool) -> Plan {
    let block = json!({"dense": {"units": 6, "batch_norm": batch_norm, "activation": "gelu"}});
    let list =
        json!([block, {"residual": {"layers": [block], "dropout": 0.2}}, {"dense": {"units": 3}}]);
    let mut graph = Graph::new(&[LENGTH]);
    let (signal, more) = (graph.input(&[LENGTH]), graph.input(&[2]));
    let both = graph.concat(&signal, &more);
    graph.layers(&layers(list), both).unwrap();
    graph.finish().unwrap()
}

/// A formula, and its value from one sample's output, targets and steepness.
pub type Loss = (Formula, fn(&[f64], &[f32], f64) -> f64);

pub fn losses_of_one_output() -> Vec<Loss> {
    vec![
        (Output, |output, _, _| output[0]),
        (Output.sigmoid(), |output, _, _| sigmoid(output[0])),
        ((Output * Output + 0.5 - Target).relu(), |output, target, _| {
            (output[0].powi(2) + 0.5 - f64::from(target[0])).max(0.0)
        }),
        (Output.cross_entropy(Target), |output, target, _| {
            let (chance, target) = (sigmoid(output[0]), f64::from(target[0]));
            -target * chance.ln() - (1.0 - target) * (1.0 - chance).ln()
        }),
        (penalty(), |_, _, steepness| (steepness - 1.0).powi(2)),
        (
            (Steepness * Output.sigmoid() * (-Output).sigmoid() - 1.0).square(),
            |output, _, steepness| {
                (steepness * sigmoid(output[0]) * sigmoid(-output[0]) - 1.0).powi(2)
            },
        ),
    ]
}

pub fn penalty() -> Formula {
    (Steepness - 1.0).square()
}

pub fn cross_entropy_of_classes() -> Loss {
    (-(Target * LogSoftmax), |output, targets, _| {
        let total: f64 = output.iter().map(|it| it.exp()).sum();
        output
            .iter()
            .zip(targets)
            .map(|(it, &target)| -f64::from(target) * (it.exp() / total).ln())
            .sum()
    })
}

/// Values from 0 to 1 for so many samples.
pub fn targets(plan: &Plan, rows: usize, draws: Draws) -> Vec<f32> {
    (0..rows * plan.output()).map(|at| draws.named("targets").at(at).uniform()).collect()
}
