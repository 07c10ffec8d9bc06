//! `pipe export`: a generator as one ONNX file.

mod basis;
mod builder;
mod network;
mod onnx;

use super::{Exit, chosen::Chosen};
use crate::{cli::Export, json, terminal::plain};
use anyhow::{Context, Result, bail, ensure};
use builder::Builder;
use pipe_format_model::{self as model, MODEL, Model, WEIGHTS};
use pipe_gan::Generator;
use pipe_nn::Arrays;
use prost::Message;
use serde_json::{Value, json};
use std::{fs, io::Write, path::Path};

const ABOUT: &str = "A generator of signals. `noise` is rows of standard normal numbers. If there is an \
                     input `classes`, it has a weight for each class in the metadata, with a sum of 1.";

pub fn export(wanted: &Export, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let source = &wanted.jobs.source.file;
    let bytes = if source.is_dir() {
        ensure!(wanted.jobs.stage.is_none(), "a model's folder has no stages");
        convert(source, wanted.snapshot)
            .with_context(|| format!("cannot export {}", source.display()))?
    } else {
        ensure!(wanted.jobs.stage.is_some(), "name the stage that trains the model");
        let chosen = Chosen::find_any(&wanted.jobs)?;
        let name = |at: usize| plain(&chosen.ledger.pipeline.name(chosen.jobs[at])).to_string();
        if let count @ 2.. = chosen.jobs.len() {
            bail!("there are {count} jobs, such as {}; pick one with --where", name(0));
        }
        let (name, chosen) = (name(0), chosen.fetched()?);
        let Some(entry) = chosen.outcomes().find_map(|(_, outcome)| outcome.entry.as_ref()) else {
            return Ok(chosen.complain("result", |_| true));
        };
        let folder = chosen.project.store().path(entry);
        convert(&folder, wanted.snapshot).with_context(|| format!("cannot export {name}"))?
    };
    let path = &wanted.output;
    fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
    match json {
        true => json::print(out, &json!({"path": path.to_string_lossy()}))?,
        false => writeln!(out, "{}", path.display())?,
    }
    Ok(Exit::Success)
}

fn convert(folder: &Path, snapshot: Option<usize>) -> Result<Vec<u8>> {
    ensure!(folder.join(MODEL).exists(), "it has no {MODEL}; only `train` makes a model");
    let folder = model::folder(folder, snapshot)?;
    let generator = Generator::read(&folder)?;
    let Generator { model, plan, state, .. } = &generator;

    let mut graph = Builder::default();
    let noise = graph.input("noise", model.latent);
    let mut inputs = vec![graph.columns(&noise, 0..plan.inputs[0])];
    inputs.extend(plan.inputs.get(1).map(|&count| graph.input("classes", count)));
    let mut signals = network::add(&mut graph, plan, &state.weights, inputs);
    if let Some(description) = generator.basis_description() {
        let arrays = &Arrays::read(&folder.join(WEIGHTS))?;
        let width = model.shape[model.shape.len() - 1];
        let height = model.shape.iter().product::<usize>() / width;
        let mut decoder = basis::Decoder { graph: &mut graph, description, arrays, height, width };
        signals = decoder.decode(&signals, &noise, plan.inputs[0]);
    }
    graph.output("signals", &signals, &model.shape);

    let file = onnx::Model {
        ir_version: onnx::IR_VERSION,
        producer_name: "pipe".into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        doc_string: ABOUT.into(),
        graph: onnx::Graph { name: "generator".into(), ..graph.graph },
        opset_import: vec![onnx::OperatorSet {
            domain: String::new(),
            version: onnx::OPERATOR_SET,
        }],
        metadata_props: metadata(model, snapshot),
    };
    ensure!(file.encoded_len() <= i32::MAX as usize, "an ONNX file holds at most 2 GiB");
    Ok(file.encode_to_vec())
}

/// Each value is JSON. What the model does not record is null.
fn metadata(
    Model { data, condition, training, .. }: &Model,
    snapshot: Option<usize>,
) -> Vec<onnx::Entry> {
    let entries: [(&str, Value); _] = [
        ("sample_rate", json!(data.sample_rate)),
        ("classes", json!(condition.as_ref().map(|it| it.names()))),
        ("source", json!(data.source)),
        ("preprocessing", json!(training.as_ref().map(|_| &data.preprocessing))),
        ("training", json!(training)),
        ("snapshot", json!(snapshot)),
    ];
    entries.map(|(key, value)| onnx::Entry { key: key.into(), value: value.to_string() }).into()
}
