//! The networks that are tested.

use crate::layers;
use pipe_nn::{Draws, Plan};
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
    // These go Winograd's way, the last with a slab that ends within a band.
    for (height, width, from, stride) in
        [(5, 9, 16, 2), (2, 16, 32, 2), (4, 11, 16, 3), (3, 7, 48, 2)]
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

pub const LENGTH: usize = 15;

pub fn critic(head: &str) -> Plan {
    let list = json!([
        {"conv": {"channels": 16, "kernel": 5, "stride": 2, "activation": "leaky_relu", "dropout": 0.25}},
        {"conv": {"channels": 16, "kernel": 5, "stride": 2, "activation": "leaky_relu", "dropout": 0.5}},
        {"dense": {"units": 7, "activation": "leaky_relu"}},
        {"dense": {"units": 1, "activation": head}},
    ]);
    Plan::scorer(&layers(list), &[LENGTH, 1]).unwrap()
}

/// Takes the same values as an image.
pub fn image_critic() -> Plan {
    let list = json!([
        {"reshape": [3, 5, 1]},
        {"conv": {"channels": 16, "kernel": 4, "stride": 2, "activation": {"leaky": 0.1}, "dropout": 0.25}},
        {"conv": {"channels": 5, "kernel": 3, "stride": 2, "activation": "leaky_relu"}},
        {"dense": {"units": 1}},
    ]);
    Plan::scorer(&layers(list), &[LENGTH, 1]).unwrap()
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
    Plan::scorer(&layers(list), &[LENGTH, 1]).unwrap()
}
