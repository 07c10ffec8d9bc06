//! Takes the signals of one file after another: selects, crops and checks them, and drops copies.

use super::{Direction, Duplicates, Load, edges::Edges, labels::Labels, times::Rate};
use crate::{
    input::{label::Classes, paths::UserFile},
    params::Params,
    samples::{MAX_COUNT, MAX_LENGTH, MAX_SAMPLES, centre, check_sample_rate, flush},
};
use anyhow::{Result, bail, ensure};
use pipe_api::Job;
use pipe_format_signals::{self as signals, Meta, PARAMS, SIGNALS, npy};
use std::collections::HashSet;
use twox_hash::XxHash3_128;

/// The shape that the settings `length` and `shape` give a signal.
pub fn final_shape(shape: &[usize], load: &Load) -> Result<Vec<usize>> {
    ensure!(
        shape.iter().fold(1usize, |size, &axis| size.saturating_mul(axis)) <= MAX_LENGTH,
        "a signal of shape {shape:?} has more than {MAX_LENGTH} samples; `extract` cuts up strain"
    );
    if let Some(image @ [height, width]) = load.shape {
        let fits = shape == image || shape == [height.saturating_mul(width)];
        ensure!(fits, "its signals have shape {shape:?}, which `shape` {image:?} does not fit");
        return Ok(image.into());
    }
    match (shape, load.length) {
        (_, None) => Ok(shape.to_vec()),
        (&[has], Some(length)) if length <= has => Ok(vec![length]),
        (&[has], Some(length)) => bail!("its signals have {has} samples, and `length` is {length}"),
        _ => bail!("it holds images of shape {shape:?}, and `length` crops only series"),
    }
}

pub struct Collector<'a> {
    load: &'a Load,
    job: &'a Job<'a>,
    files: &'a [UserFile],
    /// How many of them are started.
    started: usize,
    /// From `labels`, for all files.
    labels: Option<Labels>,
    classes: Option<Classes>,
    /// The rows that were offered, and those that were wanted.
    offered: usize,
    wanted: usize,
    seen: HashSet<u128>,
    writer: npy::Writer,
    /// Of the signals written.
    count: usize,
    shape: Vec<usize>,
    /// The last one.
    signal: Vec<f32>,
    params: Params,
    /// The first sample rate that a file has stated, and which. One with a unit goes before others.
    rate: Option<(Rate, &'a str)>,
    /// For the report, if a tall matrix was read as rows by default.
    orientation_note: Option<String>,
    /// Of the array being read: its own labels, and the number of its first row among all, and
    /// among its file's.
    own: Option<Labels>,
    first: usize,
    first_of_file: usize,
    /// Its edges so far, and its last wanted row, at which they are checked.
    edges: Edges,
    last: Option<usize>,
    /// The setting, or else what the current file says.
    pub signals_in: Option<Direction>,
}

impl<'a> Collector<'a> {
    pub fn new(
        load: &'a Load,
        job: &'a Job<'a>,
        labels: Option<Labels>,
        files: &'a [UserFile],
    ) -> Result<Self> {
        Ok(Self {
            load,
            job,
            files,
            started: 0,
            labels,
            classes: load.label.as_ref().map(|wanted| Classes::new(&wanted.0)),
            offered: 0,
            wanted: 0,
            seen: HashSet::new(),
            writer: npy::Writer::create(&job.out.join(SIGNALS))?,
            count: 0,
            shape: Vec::new(),
            signal: Vec::new(),
            params: Params::default(),
            rate: None,
            orientation_note: None,
            own: None,
            first: 0,
            first_of_file: 0,
            edges: Edges::default(),
            last: None,
            signals_in: None,
        })
    }

    pub fn start(&mut self) {
        self.started += 1;
        self.signals_in = self.load.signals_in;
        self.first_of_file = self.offered;
    }

    /// Shows that `done` of the file's `total` rows are read, and fails once the run is stopping.
    pub fn progress(&self, done: usize, total: usize) -> Result<()> {
        let done = 100 * (self.started - 1) + 100 * done / total;
        Ok(self.job.progress(done, 100 * self.files.len())?)
    }

    fn file(&self) -> &'a UserFile {
        &self.files[self.started - 1]
    }

    /// Holds the current file's own sample rate to the setting, or else to the other files'.
    pub fn check_rate(&mut self, own: Rate) -> Result<()> {
        let first = *self.rate.get_or_insert((own, &self.file().name));
        if own.has_unit && !first.0.has_unit {
            self.rate = Some((own, &self.file().name));
        }
        let (other, whose) =
            self.load.sample_rate.map_or(first, |it| (Rate::exact(it), "`sample_rate`"));
        ensure!(
            own.agrees_with(other),
            "it is sampled at {} Hz if its times are seconds, but {whose} says {} Hz",
            own.hertz as f32,
            other.hertz as f32
        );
        Ok(())
    }

    /// Starts an array, and says which of its rows to [`Self::add`].
    pub fn offer(
        &mut self,
        count: usize,
        shape: &[usize],
        own: Option<Labels>,
    ) -> Result<Vec<usize>> {
        ensure!(count <= MAX_COUNT, "it has {count} rows; at most {MAX_COUNT} are read");
        let own = own.filter(|it| self.load.needs_classes() || it.check_count(count).is_ok());
        let has_classes = self.labels.is_some() || own.as_ref().is_some_and(Labels::has_classes);
        ensure!(
            has_classes || !self.load.needs_classes(),
            "it has no classes: set `labels`, or `label_column` to a name that it has, \
             or in text to a position"
        );
        if let (&[length], None, None) = (shape, self.signals_in, self.load.shape) {
            // Rows this short are hardly signals, unless each has a class.
            ensure!(
                !(length < 8 && count > length
                    || length < 64 && count >= 4 * length && !has_classes),
                "its signals may be its {count} rows or its {length} columns; set `signals_in`"
            );
            if count > length && !has_classes {
                self.orientation_note.get_or_insert(format!(
                    "read {count} rows of {length} samples; if the signals are the columns, set \
                     `signals_in: columns`"
                ));
            }
        }
        let shape = final_shape(shape, self.load)?;
        let earlier = &self.shape;
        ensure!(
            earlier.is_empty() || *earlier == shape,
            "row 0 has shape {shape:?}, and the signals before it {earlier:?}{}",
            if earlier.len() + shape.len() == 2 {
                "; `length` crops all alike".into()
            } else {
                format!(", from {} on", self.files[0].name)
            }
        );
        if let Some(own) = &own {
            own.check_count(count)?;
        }
        (self.shape, self.own, self.first) = (shape, own, self.offered);
        self.offered += count;

        let mut rows = Vec::from_iter(0..count);
        if let Some(mut classes) = self.classes.take() {
            let mut class = |row| {
                let class = self.described(row)?.and_then(|(labels, at)| labels.class(at));
                anyhow::Ok(class.is_some_and(|it| classes.takes(it)))
            };
            let taken = (0..count).map(&mut class).collect::<Result<Vec<_>>>()?;
            rows.retain(|&row| taken[row]);
            self.classes = Some(classes);
        }
        self.wanted += rows.len();
        (self.edges, self.last) = (Edges::default(), rows.last().copied());
        ensure!(
            self.wanted * self.shape.iter().product::<usize>() <= MAX_SAMPLES,
            "the signals have more than {MAX_SAMPLES} samples; keep fewer with `label` or `length`"
        );
        Ok(rows)
    }

    /// The labels that describe a row of the current array, and its place in them.
    fn described(&self, row: usize) -> Result<Option<(&Labels, usize)>> {
        let Some(labels) = &self.labels else { return Ok(self.own.as_ref().map(|it| (it, row))) };
        let among_all = self.first + row;
        Ok(Some((labels, labels.find(self.file(), among_all - self.first_of_file, among_all)?)))
    }

    /// `place` names the row in an error.
    pub fn add(&mut self, row: usize, signal: &[f32], place: impl Fn() -> String) -> Result<()> {
        self.progress(row, self.offered - self.first)?;
        let kept = centre(signal.len(), self.shape.iter().product());
        self.signal.clear();
        self.signal.extend(signal[kept.clone()].iter().copied().map(flush));
        if signals::not_finite(&self.signal).is_some() {
            // The message counts samples from the start of the row, not of the crop.
            let padded = [&vec![0.0; kept.start][..], &self.signal].concat();
            bail!("{} {}", place(), signals::not_finite(&padded).unwrap_or_default());
        }
        ensure!(
            self.signal.iter().any(|&sample| sample != 0.0),
            "{} is all zero, or below float32's least value of 1.2e-38",
            place()
        );
        if self.shape.len() == 1 {
            self.edges.see(row, signal);
        }
        if Some(row) == self.last {
            self.edges.check(self.load, self.signals_in == Some(Direction::Columns))?;
        }
        let signal = &self.signal;
        if self.load.duplicates == Duplicates::Drop
            && !self.seen.insert(XxHash3_128::oneshot(bytemuck::cast_slice(signal)))
        {
            return Ok(());
        }
        self.writer.push(signal)?;
        self.count += 1;

        let mut cells = vec![("row".into(), (self.first + row - self.first_of_file).to_string())];
        if self.files.len() > 1 {
            cells.insert(0, ("file".into(), self.file().name.clone()));
        }
        if let Some((labels, at)) = self.described(row)? {
            cells.extend(labels.cells(at));
        }
        self.params.push(cells);
        Ok(())
    }

    /// Writes the signals, their parameters, and notes on what was left out.
    pub fn finish(self) -> Result<()> {
        self.labels.as_ref().map(|labels| labels.check_count(self.offered)).transpose()?;
        self.classes.as_ref().map(Classes::check_all_seen).transpose()?;
        let (count, mut notes) = (self.count, Vec::new());
        if let Some(wanted) = &self.load.label {
            let wanted = wanted.0.iter().map(|label| label.text()).collect::<Vec<_>>().join(" or ");
            notes.push(format!("{} of {} rows have the label {wanted}", self.wanted, self.offered));
        }
        if let dropped @ 1.. = self.wanted - count {
            notes.push(format!("dropped {dropped} of {} rows as duplicates", self.wanted));
        }
        notes.extend(self.orientation_note);
        let Load { mut sample_rate, source, .. } = *self.load;
        if let (None, Some((Rate { hertz, has_unit: true, .. }, file))) = (sample_rate, self.rate) {
            // A time step that was rounded gives a rate just beside a whole number.
            let hertz =
                if (hertz.round() / hertz - 1.0).abs() < 1e-5 { hertz.round() } else { hertz };
            sample_rate = check_sample_rate(hertz).is_ok().then_some(hertz);
            self.job.log(format!("{file} states a sample rate of {hertz} Hz"));
        }
        notes.iter().for_each(|note| self.job.log(note));
        self.job.log(format!("read {count} signals of shape {:?}", self.shape));
        self.writer.finish(count, &self.shape)?;
        self.params.write(&self.job.out.join(PARAMS))?;
        Meta { sample_rate, source: Some(source), notes, ..Meta::default() }.write(self.job.out)
    }
}
