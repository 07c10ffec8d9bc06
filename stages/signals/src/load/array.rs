//! The signals in one array of NumPy's or HDF5's.

use super::{
    Load,
    collect::Collector,
    labels::Labels,
    times::{self, Rate},
};
use crate::input::{
    hdf5::{self, Names},
    label::{is_time, may_be_seconds},
};
use anyhow::{Context, Result, bail, ensure};
use pipe_format_signals::{npy::Array, split_axes, transpose_axes};

/// About so many numbers of an HDF5 array are read at once.
const BLOCK: usize = 1 << 21;

pub fn read_npy(
    array: Array,
    load: &Load,
    own: Option<Labels>,
    collector: &mut Collector,
) -> Result<()> {
    let array = if load.in_columns() { array.transposed()? } else { array };
    let rows = offer(load, collector, array.count, &array.shape, own)?;
    array.scan(&rows, |row, signal| add(load, collector, row, signal))
}

/// How many signals, and how many samples of each, the index and the header take.
fn margins(load: &Load) -> (usize, usize) {
    let [index, header] = [load.index, load.header].map(|it| usize::from(it == Some(true)));
    if load.in_columns() { (index, header) } else { (header, index) }
}

/// As [`Collector::offer`], for an array that may have an index or a header.
fn offer(
    load: &Load,
    collector: &mut Collector,
    count: usize,
    shape: &[usize],
    own: Option<Labels>,
) -> Result<Vec<usize>> {
    let (signals, samples) = margins(load);
    let shape = match *shape {
        [length] if count > signals && length > samples => &[length - samples],
        _ if signals + samples == 0 => shape,
        _ => bail!("`index` or `header` is set, but it is no matrix of several rows and columns"),
    };
    Ok(collector.offer(count - signals, shape, own)?.into_iter().map(|row| row + signals).collect())
}

fn add(load: &Load, collector: &mut Collector, row: usize, signal: &[f32]) -> Result<()> {
    let (signals, samples) = margins(load);
    collector.add(row - signals, &signal[samples..], || format!("row {}", row - signals))
}

/// Checks the index of a table of pandas. If it runs `along` the signals, it must have no gaps.
fn check_index(
    index: &hdf5::Dataset,
    along: bool,
    load: &Load,
    collector: &mut Collector,
) -> Result<()> {
    // `N.` is a pickled `None`.
    let (kind, name) = (hdf5::text(index, "kind"), hdf5::text(index, "name").replace("N.", ""));
    let has_unit = kind.contains("time");
    if !along {
        let may_be_times = has_unit || kind == "float" || is_time(&name);
        ensure!(
            !may_be_times || load.signals_in.is_some(),
            "its index rises as times would; set `signals_in`"
        );
        return Ok(());
    }
    // An index may also hold names.
    let Ok(mut times) = hdf5::read_all(index) else { return Ok(()) };
    if has_unit {
        let units = [("[s]", 1.0), ("[ms]", 1e3), ("[us]", 1e6)];
        let per_second = units.iter().find(|it| kind.contains(it.0)).map_or(1e9, |it| it.1);
        times.iter_mut().for_each(|time| *time /= per_second);
    }
    if let Some(row) = times::jump(&times) {
        bail!("its times do not rise evenly at row {row}");
    }
    let rate = Rate::of(&times, has_unit).filter(|_| has_unit || may_be_seconds(&name));
    rate.map_or(Ok(()), |rate| collector.check_rate(rate))
}

pub fn read_hdf5(
    values: &hdf5::Values,
    load: &Load,
    own: Option<Labels>,
    collector: &mut Collector,
) -> Result<()> {
    let dataset = &values.dataset;
    hdf5::check_real(dataset)?;
    match (values.names, load.in_columns()) {
        (Names::MayBeTimes, _) | (Names::Mixed, false) => bail!(
            "its table of pandas may have columns that are no samples; save it with `to_csv`, or if \
             each is a signal, give them names and set `signals_in: columns`"
        ),
        (Names::Shuffled, false) => bail!(
            "the numbers in its columns' names do not rise; put the columns in the samples' order"
        ),
        _ => {}
    }
    if let Some(hertz) = hdf5::sample_rate(dataset) {
        collector.check_rate(Rate::exact(hertz))?;
    }
    let stored = hdf5::axes(dataset)?;
    if let Some(index) = &values.index {
        let is_one_signal = stored.get(1).is_none_or(|&columns| columns == 1);
        check_index(index, load.in_columns() || is_one_signal, load, collector)?;
    }
    let is_reversed = hdf5::is_matlabs(dataset) && stored.iter().filter(|&&it| it > 1).count() > 1;
    ensure!(
        !is_reversed || stored.len() == 2,
        "MATLAB has reversed its axes; put them in order with NumPy, and save that"
    );
    if let (true, None, [columns, rows]) = (is_reversed, load.signals_in, &stored[..]) {
        bail!("MATLAB shows it as {rows} × {columns}; set `signals_in` as it is shown there");
    }
    let transposed = load.in_columns() != is_reversed;
    let axes = if transposed { transpose_axes(&stored)? } else { stored.clone() };
    let (count, shape) = split_axes(&axes)?;
    let rows = offer(load, collector, count, &shape, own)?;
    let size: usize = shape.iter().product();
    let along = usize::from(transposed && count > 1);
    // Blocks of whole chunks, so that none is unpacked twice.
    let chunk = dataset.chunk_dims().map_or(1, |chunk| (chunk[along] as usize).max(1));
    let block = (BLOCK / size).max(1).next_multiple_of(chunk).min((64 * BLOCK / size).max(1));
    for rows in rows.chunk_by(|a, b| a / block == b / block) {
        let (first, span) = (rows[0], rows[rows.len() - 1] + 1 - rows[0]);
        let (mut start, mut extent) = (vec![0; stored.len()], dataset.shape()?);
        if count > 1 {
            (start[along], extent[along]) = (first as u64, span as u64);
        }
        let values = hdf5::read_region(dataset, &start, &extent);
        let values = values.with_context(|| format!("cannot read from row {first} on"))?;
        for &row in rows {
            let signal: Vec<f32> = match along {
                0 => values[(row - first) * size..][..size].to_vec(),
                _ => values[row - first..].iter().step_by(span).copied().collect(),
            };
            add(load, collector, row, &signal)?;
        }
    }
    Ok(())
}
