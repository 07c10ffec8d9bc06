//! Keeps each row of parameters with its signal. Cells are copied as they are, text included.

use anyhow::{Context, Result, ensure};
use csv::ByteRecord;
use pipe_api::{
    Job,
    signals::{HOLDOUT_PARAMS, PARAMS},
};
use std::path::Path;

struct Rows {
    header: ByteRecord,
    rows: Vec<ByteRecord>,
}

/// Of the `count` signals in `folder`, the first `kept` stay, and the others go in front of the
/// `held` that were held out already.
pub(super) fn split(
    job: &Job,
    folder: &Path,
    count: usize,
    held: usize,
    kept: usize,
) -> Result<()> {
    let mut moved = None;
    if let Some(mut params) = read(folder, PARAMS, count)? {
        moved = Some(Rows { header: params.header.clone(), rows: params.rows.split_off(kept) });
        write(&job.out.join(PARAMS), &params)?;
    }
    let earlier = if held > 0 { read(folder, HOLDOUT_PARAMS, held)? } else { None };
    let holdout = match (moved, earlier) {
        (_, earlier) if kept == count => earlier,
        (moved, _) if held == 0 => moved,
        (None, None) => None,
        (Some(mut moved), Some(earlier)) if moved.header == earlier.header => {
            moved.rows.extend(earlier.rows);
            Some(moved)
        }
        _ => {
            job.log(format!(
                "no {HOLDOUT_PARAMS} is written: the signals held out here and those held out \
                 before do not have the same parameters"
            ));
            None
        }
    };
    holdout.map_or(Ok(()), |holdout| write(&job.out.join(HOLDOUT_PARAMS), &holdout))
}

fn read(folder: &Path, name: &str, count: usize) -> Result<Option<Rows>> {
    let path = folder.join(name);
    if !path.exists() {
        return Ok(None);
    }
    let read = || -> csv::Result<Rows> {
        let mut reader = csv::Reader::from_path(&path)?;
        let header = reader.byte_headers()?.clone();
        Ok(Rows { header, rows: reader.byte_records().collect::<Result<_, _>>()? })
    };
    let params = read().with_context(|| format!("cannot read {name}"))?;
    ensure!(
        params.rows.len() == count,
        "{name} has {} rows under its header, for {count} signals; it needs one for each",
        params.rows.len()
    );
    Ok(Some(params))
}

fn write(path: &Path, params: &Rows) -> Result<()> {
    let mut writer = csv::Writer::from_path(path)?;
    for record in std::iter::once(&params.header).chain(&params.rows) {
        writer.write_byte_record(record)?;
    }
    Ok(writer.flush()?)
}
