//! The sets of signals that the models learn from and are tested on.

use super::{Column, Grid, Value};
use crate::{
    number,
    study::{Entry, Study},
    text::phrase,
    told::Role,
};
use indexmap::IndexSet;
use pipe_format_signals::{HOLDOUT, Source, npy::Array};

fn row(name: &str, entry: &Entry) -> Vec<Value> {
    let source = match entry.source {
        Some(Source::Simulated) => "simulated",
        Some(Source::Real) => "real",
        None => "not stated",
    };
    let held_out = entry.open(Role::Signals, |file| Array::open(&file.with_file_name(HOLDOUT)));
    let (count, shape) = match entry.open(Role::Signals, Array::open) {
        Ok(signals) => (Value::count(signals.count), Value::text(number::shape(&signals.shape))),
        Err(fault) => {
            (Value { shortfall: Some(fault.status.into()), ..Value::default() }, Value::default())
        }
    };
    let rate = entry.meta.sample_rate.map(|it| Value::text(number::brief(it))).unwrap_or_default();
    vec![
        Value::text(name),
        Value::text(source),
        count,
        held_out.map(|it| Value::count(it.count)).unwrap_or_default(),
        shape,
        rate,
    ]
}

pub fn grid(study: &Study) -> Grid {
    let axes = &study.axes;
    let real = study.real().into_iter().map(|entry| match axes.data_set(&entry.group) {
        Some(_) => (axes.describe(&entry.group), entry),
        None => (phrase([entry.input, &axes.describe(&entry.group)]), entry),
    });
    let others = study
        .other_signals()
        .into_iter()
        .map(|it| (phrase([&*axes.describe(&it.group), it.input]), it));
    let all = Vec::from_iter(real.chain(others));
    let columns = ["Data set", "Source"].map(Column::texts).into_iter();
    let columns = columns
        .chain(["Training", "Held out", "Shape", "Rate (Hz)"].map(Column::numbers))
        .collect();
    let mut grid = Grid::new(
        "data",
        &axes.heading("The signals"),
        columns,
        all.iter().map(|it| row(&it.0, it.1)).collect(),
    );
    let noted = all.iter().filter(|it| !it.1.meta.notes.is_empty());
    grid.notes
        .extend(noted.map(|(name, entry)| format!("{name}: {}.", entry.meta.notes.join("; "))));
    let data = all.iter().flat_map(|it| study.meanings.data(&it.1.member.lineage));
    grid.notes.extend(IndexSet::<_>::from_iter(data.filter_map(|it| it.stand_in.clone())));
    grid
}
