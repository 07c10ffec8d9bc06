//! Gravity Spy's tables, under the names of the public release or the older ones.

use super::Extract;
use crate::{
    input::{
        label::Classes,
        quoted, some_of,
        table::Table,
        text::{Row, number},
    },
    samples::MAX_COUNT,
};
use anyhow::{Context, Result, ensure};
use pipe_api::Job;
use std::{collections::BTreeSet, path::Path};

pub const TIME: &[&str] = &["event_time", "GPStime", "peak_time", "gps", "time"];
const LABEL: &[&str] = &["ml_label", "label"];
const CONFIDENCE: &[&str] = &["ml_confidence", "confidence"];
pub const DETECTOR: &[&str] = &["ifo", "detector"];
/// A column that starts with one of these holds detectors, whatever its name.
const CODES: &[&str] = &["H1", "L1", "V1", "K1", "G1"];
/// Two triggers of one detector that are nearer, in seconds, are one glitch.
const SAME: f64 = 0.1;

pub struct Trigger {
    /// In GPS seconds.
    pub time: f64,
    pub detector: Option<String>,
    label: Option<String>,
    confidence: Option<f64>,
    snr: Option<f64>,
}

impl Trigger {
    /// For `params.csv`.
    pub fn cells(&self) -> Vec<(String, String)> {
        let cells = [
            ("time", Some(self.time.to_string())),
            ("detector", self.detector.clone()),
            ("label", self.label.clone()),
            ("confidence", self.confidence.map(|it| it.to_string())),
            ("snr", self.snr.map(|it| it.to_string())),
        ];
        cells.into_iter().filter_map(|(name, cell)| Some((name.into(), cell?))).collect()
    }
}

/// The triggers that the settings keep, at least one and in the files' order, and words on the rest.
pub fn read(job: &Job, extract: &Extract) -> Result<(Vec<Trigger>, Vec<String>)> {
    let mut classes = extract.label.as_ref().map(|wanted| Classes::new(&wanted.0));
    let wanted: Option<Vec<String>> = extract
        .detector
        .as_ref()
        .map(|it| it.0.iter().map(|it| it.trim().to_uppercase()).collect());
    let (mut kept, mut detectors) = (Vec::new(), BTreeSet::new());
    let [mut total, mut labels, mut unsure, mut elsewhere] = [0; 4];
    for file in super::files(
        job,
        (&extract.triggers, "triggers"),
        crate::inject::TRUTH,
        &["csv", "tsv", "txt"],
    )? {
        let read = each(&file.path, extract, |mut trigger| {
            job.progress(0, 1)?;
            total += 1;
            if let (None, Some([only])) = (&trigger.detector, wanted.as_deref()) {
                trigger.detector = Some(only.clone());
            }
            detectors.extend(trigger.detector.clone());
            if classes
                .as_mut()
                .zip(trigger.label.as_ref())
                .is_some_and(|(it, label)| !it.takes(label))
            {
                labels += 1;
            } else if trigger.confidence.is_some_and(|it| it < extract.confidence) {
                unsure += 1;
            } else if wanted
                .as_ref()
                .zip(trigger.detector.as_ref())
                .is_some_and(|(all, it)| !all.contains(it))
            {
                elsewhere += 1;
            } else {
                kept.push(trigger);
                ensure!(kept.len() <= MAX_COUNT, "it has more than {MAX_COUNT} triggers");
            }
            Ok(())
        });
        read.with_context(|| format!("cannot read the triggers in {}", file.name))?;
    }
    ensure!(total > 0, "no trigger is left: the table has a header, but no rows");
    classes.as_ref().map(Classes::check_all_seen).transpose()?;
    if let Some(absent) =
        wanted.iter().flatten().find(|it| !detectors.is_empty() && !detectors.contains(*it))
    {
        anyhow::bail!(
            "no trigger is of the detector `{absent}`; there are: {}",
            some_of(detectors)
        );
    }
    let repeats = drop_repeats(&mut kept);

    let below = format!("with a confidence below {}", extract.confidence);
    let others = [
        (labels, "with another label"),
        (unsure, &below),
        (elsewhere, "of another detector"),
        (repeats, "that repeat another"),
    ];
    let others = others.iter().filter(|it| it.0 > 0).map(|(count, why)| format!("{count} {why}"));
    let others = others.collect::<Vec<_>>().join(", ");
    let mut notes = vec![format!("chose {} of {total} triggers", kept.len())];
    if !others.is_empty() {
        notes[0] += &format!(", leaving {others}");
    }
    ensure!(!kept.is_empty(), "no trigger is left: {}", notes[0]);
    if kept.iter().all(|trigger| trigger.time.fract() == 0.0) {
        notes.push("the times are whole seconds, as if a spreadsheet had rounded them".into());
    }
    Ok((kept, notes))
}

/// Keeps the earliest of each cluster, so that no glitch is both trained on and held out.
fn drop_repeats(triggers: &mut Vec<Trigger>) -> usize {
    let mut order = Vec::from_iter(0..triggers.len());
    order.sort_by(|&a, &b| {
        let (a, b) = (&triggers[a], &triggers[b]);
        a.detector.cmp(&b.detector).then(a.time.total_cmp(&b.time))
    });
    order.dedup_by(|&mut later, &mut kept| {
        let (later, kept) = (&triggers[later], &triggers[kept]);
        later.detector == kept.detector && later.time - kept.time < SAME
    });
    order.sort_unstable();
    let (total, mut index) = (triggers.len(), 0..);
    triggers.retain(|_| index.next().is_some_and(|at| order.binary_search(&at).is_ok()));
    total - triggers.len()
}

fn each(path: &Path, extract: &Extract, mut take: impl FnMut(Trigger) -> Result<()>) -> Result<()> {
    let mut table = Table::open(path, TIME)?.ok_or_else(|| Table::lacks(path, TIME))?;
    let column = |names, needed| match needed {
        true => table.require(names).map(Some),
        false => table.column(names),
    };
    let time = table.require(TIME)?;
    // In Omicron's own tables the fraction of a second has a column of its own.
    let nanoseconds = table.column(&[&format!("{}_ns", table.names[time])])?;
    let (label, detector) = (column(LABEL, extract.label.is_some())?, column(DETECTOR, false)?);
    let detector = detector.or_else(|| {
        let is_code = |cell: &String| CODES.contains(&&*cell.to_uppercase());
        table.ahead.as_ref()?.cells.iter().take(table.names.len()).position(is_code)
    });
    let (confidence, snr) =
        (column(CONFIDENCE, extract.confidence > 0.0)?, column(&["snr"], false)?);
    let names = table.names.clone();
    while let Some(row) = table.next_row()? {
        let Row { line, cells, .. } = &row;
        let fault = |at: usize, what: &str| {
            let cell = if cells[at].is_empty() { "nothing".into() } else { quoted(&cells[at]) };
            format!("line {line} has {cell} under `{}`; expected {what}", names[at])
        };
        let finite = |at: usize| number(&cells[at]).filter(|it| it.is_finite());
        let text = |at: usize, what| {
            Some(cells[at].clone()).filter(|it| !it.is_empty()).with_context(|| fault(at, what))
        };
        let share = |at: usize| {
            let percent = cells[at].strip_suffix('%').and_then(|it| number(it.trim()));
            let share = percent.map(|it| it / 100.0).or(finite(at));
            share.filter(|it| (0.0..=1.0).contains(it)).with_context(|| fault(at, "0 to 1"))
        };

        let seconds = finite(time).with_context(|| fault(time, "a GPS time in seconds"))?;
        let digits = cells[time].split_once(['e', 'E']).map(|(digits, _)| digits.len());
        ensure!(
            digits.is_none_or(|digits| digits > 12),
            fault(
                time,
                "a GPS time with its milliseconds, which a spreadsheet may have rounded off"
            )
        );
        let fraction = nanoseconds.map(|at| finite(at).with_context(|| fault(at, "a number")));
        take(Trigger {
            time: seconds + fraction.transpose()?.unwrap_or(0.0) * 1e-9,
            detector: detector
                .map(|at| text(at, "a detector"))
                .transpose()?
                .map(|it| it.to_uppercase()),
            label: match label.map(|at| text(at, "a label")).transpose() {
                Err(error) if extract.label.is_some() => return Err(error),
                label => label.ok().flatten(),
            },
            confidence: match confidence.map(share).transpose() {
                Err(error) if extract.confidence > 0.0 => return Err(error),
                confidence => confidence.ok().flatten(),
            },
            snr: snr.and_then(finite),
        })?;
    }
    Ok(())
}
