//! Reads a signals artifact piece by piece. Its rows are numbered through `signals.npy`, and
//! then on through `holdout.npy`.

use crate::params::{ParamsReader, write_row};
use anyhow::{Context, Result, bail, ensure};
use pipe_api::Job;
use pipe_format_signals::{HOLDOUT, HOLDOUT_PARAMS, PARAMS, SIGNALS, not_finite, npy::Array};
use std::path::Path;

pub(crate) struct Input<'a> {
    folder: &'a Path,
    pub shape: Vec<usize>,
    /// The rows of `signals.npy`.
    pub count: usize,
    /// Those and the rows of `holdout.npy`.
    pub total: usize,
    pub params: Option<ParamsReader>,
    holdout_params: Option<ParamsReader>,
}

fn open(folder: &Path, name: &str) -> Result<Array<'static>> {
    Array::open(&folder.join(name)).with_context(|| format!("cannot read {name}"))
}

impl<'a> Input<'a> {
    pub fn open(folder: &'a Path) -> Result<Self> {
        let Array { count, shape, .. } = open(folder, SIGNALS)?;
        let (mut total, mut holdout_params) = (count, None);
        if folder.join(HOLDOUT).exists() {
            let held = open(folder, HOLDOUT)?;
            ensure!(
                held.shape == shape,
                "the signals of {HOLDOUT} have shape {:?}, and those of {SIGNALS} {shape:?}",
                held.shape
            );
            total += held.count;
            holdout_params = ParamsReader::open(folder, HOLDOUT_PARAMS, held.count)?;
        }
        let params = ParamsReader::open(folder, PARAMS, count)?;
        Ok(Self { folder, shape, count, total, params, holdout_params })
    }

    pub fn leave_out_holdout(&mut self) {
        (self.total, self.holdout_params) = (self.count, None);
    }

    /// Names a row in a message.
    pub fn describe(&self, row: usize) -> String {
        match row.checked_sub(self.count) {
            None => format!("row {row} of {SIGNALS}"),
            Some(row) => format!("row {row} of {HOLDOUT}"),
        }
    }

    /// Shows `each` all rows in order, at most `rows` at a time, with the number of the first.
    pub fn chunks(
        &self,
        rows: usize,
        mut each: impl FnMut(usize, &[f32]) -> Result<()>,
    ) -> Result<()> {
        let size = self.shape.iter().product();
        let arrays = [(SIGNALS, 0..self.count), (HOLDOUT, self.count..self.total)];
        for (name, numbers) in arrays.into_iter().filter(|it| !it.1.is_empty()) {
            open(self.folder, name)?.scan_blocks(rows, |first, chunk| {
                for (row, signal) in (first..).zip(chunk.chunks(size)) {
                    if let Some(fault) = not_finite(signal) {
                        bail!("cannot read {name}: row {row} {fault}");
                    }
                }
                each(numbers.start + first, chunk)
            })?;
        }
        Ok(())
    }

    /// Copies the parameters of `rows` to the job's table `name`, if they have any.
    pub fn copy_params(&mut self, job: &Job, name: &str, rows: &[usize]) -> Result<()> {
        let (count, tables) = (self.count, [&mut self.params, &mut self.holdout_params]);
        let table_of = |row: usize| usize::from(row >= count);
        let names = tables.each_ref().map(|table| table.as_ref().map(|it| it.names.clone()));
        let first = &names[table_of(rows[0])];
        if rows.iter().any(|&row| names[table_of(row)] != *first) {
            job.log(format!(
                "no {name} is written: the signals held out here and those held out before do not \
                 have the same parameters"
            ));
            return Ok(());
        }
        let Some(names) = first else { return Ok(()) };
        let mut writer = csv::Writer::from_path(job.out.join(name))?;
        write_row(&mut writer, names)?;
        for (done, &row) in rows.iter().enumerate() {
            job.progress(done, rows.len())?;
            let table = tables[table_of(row)].as_mut().expect("a table with names is there");
            write_row(&mut writer, table.row(row.checked_sub(count).unwrap_or(row))?)?;
        }
        Ok(writer.flush()?)
    }
}
