//! `pipe graph`.

use super::Exit;
use crate::{
    cli::{Format, Graph},
    json,
    terminal::{plain, table},
};
use anyhow::Result;
use indexmap::IndexSet;
use pipe_engine::{
    pipeline::{Input, JobId, Pipeline},
    words::count,
};
use serde::Serialize;
use std::io::Write;

#[derive(Serialize)]
struct Node {
    name: String,
    about: String,
    /// Places in the list of nodes.
    inputs: Vec<usize>,
}

pub fn graph(graph: &Graph, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let pipeline = graph.source.load()?.pipeline;
    let nodes = if graph.jobs { jobs(&pipeline) } else { stages(&pipeline) };
    if json {
        json::print(out, &serde_json::json!({"nodes": nodes}))?;
    } else if graph.format == Format::Dot {
        let quote = |text: &str| {
            plain(text).replace('&', "&amp;").replace('\\', "\\\\").replace('"', "\\\"")
        };
        writeln!(out, "digraph pipeline {{\n  rankdir=LR;\n  node [shape=box];")?;
        for (index, Node { name, about, inputs }) in nodes.iter().enumerate() {
            let about =
                if about.is_empty() { String::new() } else { format!("\\n{}", quote(about)) };
            writeln!(out, "  {index} [label=\"{}{about}\"];", quote(name))?;
            inputs.iter().try_for_each(|input| writeln!(out, "  {input} -> {index};"))?;
        }
        writeln!(out, "}}")?;
    } else {
        let row = |node: &Node| {
            let inputs: Vec<_> =
                node.inputs.iter().map(|&input| nodes[input].name.as_str()).collect();
            let inputs = if inputs.is_empty() {
                String::new()
            } else {
                format!("← {}", inputs.join(", "))
            };
            [&node.name, &node.about, &inputs].map(|cell| plain(cell)).to_vec()
        };
        table(out, "<<<", &nodes.iter().map(row).collect::<Vec<_>>())?;
    }
    Ok(Exit::Success)
}

fn stages(pipeline: &Pipeline) -> Vec<Node> {
    let mut sizes = vec![(0, IndexSet::new()); pipeline.stages.len()];
    for job in &pipeline.jobs {
        let (jobs, axes) = &mut sizes[job.stage.0 as usize];
        *jobs += 1;
        axes.extend(job.axes.iter().map(|at| &*at.axis));
    }
    let nodes = pipeline.stages.iter().zip(sizes).map(|(stage, (jobs, axes))| {
        let over = if axes.is_empty() {
            String::new()
        } else {
            format!(" over {}", Vec::from_iter(axes).join(", "))
        };
        let inputs = stage.inputs.iter().map(|input| input.0 as usize).collect();
        let about = match &stage.unknown {
            None => count(jobs, "job") + &over,
            Some(on) if jobs == 0 => format!("its jobs depend on {on}"),
            Some(on) => format!("{}{over}, and more that depend on {on}", count(jobs, "job")),
        };
        Node { name: stage.name.clone(), about, inputs }
    });
    nodes.collect()
}

/// A gathered input is a node of its own, so that the edges stay linear in the jobs.
fn jobs(pipeline: &Pipeline) -> Vec<Node> {
    let place = |input: Input| match input {
        Input::Job(job) => job.0 as usize,
        Input::Gathered(group) => pipeline.jobs.len() + group.0 as usize,
    };
    let jobs = (0..).zip(&pipeline.jobs).map(|(id, job)| {
        let inputs = job.inputs.iter().map(|(_, input)| place(*input)).collect();
        Node { name: pipeline.name(JobId(id)), about: String::new(), inputs }
    });
    let groups = (1..).zip(&pipeline.groups).map(|(number, group)| {
        let inputs = group.members.iter().map(|&job| place(Input::Job(job))).collect();
        Node { name: format!("(gather {number})"), about: String::new(), inputs }
    });
    jobs.chain(groups).collect()
}
