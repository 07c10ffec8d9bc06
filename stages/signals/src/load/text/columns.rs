//! Says which columns of a text hold samples, and which way its signals run.

use super::header::{is_word, stem};
use crate::{
    input::{
        label::{are_shuffled, fold, is_index, is_time, numbered},
        text::{Row, is_even, number},
    },
    load::{Direction, Load, edges, labels, times},
};
use anyhow::{Result, ensure};

pub struct Columns {
    pub is_sample: Vec<bool>,
    /// How many hold samples.
    pub width: usize,
    /// The names of the others.
    pub others: Vec<String>,
    /// Which of those others has the rows' times, or else their index.
    pub axis: Option<usize>,
    /// None if neither the settings nor the file say.
    pub signals_in: Option<Direction>,
}

impl Columns {
    /// `header` may be empty. `rows` are the first few under it.
    pub fn new(header: &[String], rows: &[Row], load: &Load) -> Result<Self> {
        let cells = |at: usize| rows.iter().filter_map(move |row| row.cells.get(at));
        let value = |cell: &String| number(cell).or_else(|| times::datetime(cell));
        let numbers = |at: usize| Vec::from_iter(cells(at).filter_map(value));
        let is_text =
            |at| cells(at).all(|it| number(it).is_none()) && cells(at).any(|it| is_word(it));
        let count = if header.is_empty() { rows[0].cells.len() } else { header.len() };
        let class = load.label_column.as_ref().and_then(|column| column.place(count));
        let is_placed =
            load.label_column.is_none() || load.label_name().is_some() || class.is_some();
        ensure!(is_placed, "`label_column` is none of its {count} columns, which count from 1");
        let numeric = Vec::from_iter((0..count).filter(|&at| !is_text(at) && Some(at) != class));
        let index = match (header, &numeric[..]) {
            ([name, ..], _) => load.index.unwrap_or(is_index(name)).then_some(0),
            ([], &[first, second, ref rest @ ..]) => {
                let column = numbers(first);
                let counts = matches!(column[..], [0.0, 1.0, ..] | [1.0, 2.0, ..])
                    && edges::are_codes(&column, &numbers(second));
                let is_index = edges::is_clock(&column) && (counts || rest.is_empty());
                load.index.unwrap_or(is_index).then_some(first)
            }
            _ => None,
        };
        // Samples are less than a second apart, and glitches, which have GPS times, more.
        let may_time_samples = |at: usize| {
            let (times, is_named) = (numbers(at), header.get(at).is_some_and(|it| is_time(it)));
            let step = times::mean_step(&times);
            times.is_sorted() && step > 0.0 && (step < 1.0 || is_named && times[0] < times::GPS)
        };
        let clock = header.iter().position(|name| is_time(name));
        let is_timed = clock.is_some_and(|at| may_time_samples(at) && is_even(&numbers(at)));
        let has_dates = |&at: &usize| cells(at).take(1).any(|it| times::datetime(it).is_some());
        let clock = clock.or_else(|| (0..count).find(has_dates));
        let signals_in = load.signals_in.or(is_timed.then_some(Direction::Columns));
        let in_rows = signals_in != Some(Direction::Columns);

        let stem = stem(header).filter(|_| in_rows);
        let is_label = |name: &str| {
            let mut known = labels::NAMES.iter().copied().chain(load.label_name());
            in_rows && name != "y" && known.any(|it| fold(it) == fold(name))
        };
        let is_sample = Vec::from_iter((0..count).map(|at| match header.get(at) {
            _ if [clock, index, class].contains(&Some(at)) => false,
            Some(name) if stem.is_some() => numbered(name) == stem,
            name => !name.is_some_and(|it| is_label(it)) && !is_text(at),
        }));
        let (samples, others): (Vec<_>, Vec<_>) = (0..count).partition(|&at| is_sample[at]);
        let mut names = samples.iter().filter_map(|&at| header.get(at));
        ensure!(!samples.is_empty(), "it has no column of samples");
        ensure!(
            stem.is_none() || !are_shuffled(names.clone()),
            "the numbers in its columns' names do not rise; put the columns in the samples' order"
        );
        let signals_in = signals_in.or((samples.len() == 1).then_some(Direction::Columns));
        let may_be_times = |&at: &usize| match header.get(at) {
            Some(name) if is_time(name) || fold(name).starts_with("time") => {
                is_text(at) || may_time_samples(at)
            }
            _ => [clock, index].contains(&Some(at)) && may_time_samples(at),
        };
        ensure!(
            signals_in.is_some()
                || names.all(|it| numbered(it).is_some()) && !others.iter().any(may_be_times),
            "its names or times suggest that its signals may be its columns; set `signals_in`"
        );
        // Without a header, a lone column of words holds the classes.
        let has_classes = class.is_none() && others.len() == 1 + usize::from(index.is_some());
        let unnamed = |at| if has_classes && Some(at) != index { "label" } else { "" };
        let given = |at: usize| header.get(at).map_or(unnamed(at), String::as_str);
        let name = |&at: &usize| if Some(at) == class { "label" } else { given(at) }.into();
        let axis = others.iter().position(|&at| Some(at) == clock.or(index));
        let others = others.iter().map(name).collect();
        Ok(Self { is_sample, width: samples.len(), others, axis, signals_in })
    }
}
