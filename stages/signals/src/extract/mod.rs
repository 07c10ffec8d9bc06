//! The `extract` stage.

pub(crate) mod strain;
pub(crate) mod triggers;
pub(crate) mod whiten;

use crate::{
    input::{List, label::Label, paths},
    params::Params,
    samples::{MAX_LENGTH, MAX_SAMPLES, store},
    scratch::Scratch,
};
use anyhow::{Context, Result, ensure};
use pipe_api::{InputSpec, Job, Outline, Outlines, SettingError, Stage};
use pipe_format_signals::{Meta, PARAMS, SIGNALS, Source};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    ops::Range,
    path::{Path, PathBuf},
};
use strain::Strain;
use triggers::Trigger;
use whiten::{Whitened, Whitener};

/// A row of float64 for each signal. The PSD of strain is too small for float32.
pub(crate) const PSD: &str = "psd.npy";
/// The input that stands in for `strain` and `triggers`: a job of `inject`.
const INJECTED: &str = "injected";
/// The least data for a PSD, in lengths of its FFT: seven half-overlapping segments.
const FEWEST_FFTS: f64 = 4.0;
/// The most samples around one trigger, and about the most that are held at once.
pub(crate) const MAX_STRETCH: usize = 1 << 24;
/// So many triggers are whitened between two looks at the job's cores.
const BATCH: usize = 16;

/// Cuts whitened glitches from GWOSC strain, at the triggers of a Gravity Spy table.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Extract {
    /// GWOSC HDF5 files: a file, a folder, a pattern such as `strain/*.hdf5`, or a list.
    #[serde(default)]
    strain: Option<List<PathBuf>>,
    /// Gravity Spy's CSV files, named likewise.
    #[serde(default)]
    triggers: Option<List<PathBuf>>,
    /// Keeps the triggers of this class, or of these. By default all.
    #[serde(default)]
    label: Option<List<Label>>,
    /// The least confidence in the label, from 0 to 1.
    #[serde(default)]
    confidence: f64,
    /// Keeps the triggers of this detector, such as `H1`, or of these. By default all.
    #[serde(default)]
    detector: Option<List<String>>,
    /// The samples of each signal, at the strain's rate. The trigger is at `length / 2`.
    #[serde(default = "length")]
    length: usize,
    #[serde(default)]
    whitening: Whitening,
}

fn length() -> usize {
    8192
}

/// How the noise around each trigger is measured and flattened.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Whitening {
    /// The seconds of strain that give the PSD, where there are so many.
    segment: f64,
    /// The seconds in each of the PSD's half-overlapping FFTs, and in the whitening filter.
    fft: f64,
    /// What lies below so many hertz is removed.
    highpass: f64,
}

impl Default for Whitening {
    fn default() -> Self {
        Self { segment: 64.0, fft: 2.0, highpass: 10.0 }
    }
}

/// Why a trigger gives no signal. Of several files' reasons, the last in this order is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Skip {
    Outside,
    Edge,
    NoData,
    Gap,
    Injection,
    Short,
    Flat,
}

impl Skip {
    pub fn words(self) -> &'static str {
        match self {
            Self::Outside => "outside the strain files",
            Self::Edge => "too near a file's edge",
            Self::NoData => "in or beside seconds that fail the DATA flag",
            Self::Gap => "in or beside a gap",
            Self::Injection => "on a hardware injection",
            Self::Short => "with too little data for a PSD",
            Self::Flat => "in strain without noise",
        }
    }
}

/// Where one trigger's samples lie in a file.
struct Cut {
    trigger: usize,
    /// The window, and as much to each side as the filter reaches.
    needed: Range<usize>,
    /// What gives the PSD. It holds `needed`.
    stretch: Range<usize>,
}

/// What one trigger gives.
struct Glitch {
    signal: Vec<f32>,
    psd: Vec<f64>,
}

/// The files of a setting or, without it, the one that the input `injected` has in their place.
fn files(
    job: &Job,
    (setting, name): (&Option<List<PathBuf>>, &str),
    injected: &str,
    extensions: &[&str],
) -> Result<Vec<paths::UserFile>> {
    match (setting, job.optional_input(INJECTED)?) {
        (Some(paths), _) => paths::list(job, &paths.0, extensions),
        (None, Some(folder)) => Ok(vec![paths::UserFile::new(folder, injected.as_ref())]),
        (None, None) => anyhow::bail!("set `{name}`, or give the input `{INJECTED}`"),
    }
}

impl Stage for Extract {
    const NAME: &'static str = "extract";
    const ABOUT: &'static str =
        "Cuts whitened glitches from GWOSC strain at Gravity Spy's triggers";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../../meanings/extract.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&[INJECTED]);
    const OPTIONAL_INPUTS: &[&str] = &[INJECTED];

    fn files(&self) -> Vec<&Path> {
        self.strain
            .iter()
            .chain(&self.triggers)
            .flat_map(|it| &it.0)
            .map(PathBuf::as_path)
            .collect()
    }

    fn check(&self, _: &Outlines) -> Result<Outline, SettingError> {
        let Whitening { segment, fft, highpass } = self.whitening;
        let rules = [
            ((0.0..=1.0).contains(&self.confidence), "confidence", "expected 0 to 1".into()),
            (
                (2..=MAX_LENGTH).contains(&self.length),
                "length",
                format!("expected 2 to {MAX_LENGTH}"),
            ),
            (fft > 0.0, "whitening.fft", "must be above 0".into()),
            (
                segment >= FEWEST_FFTS * fft,
                "whitening.segment",
                format!("must be {FEWEST_FFTS} times `fft` or more"),
            ),
            (highpass >= 0.0, "whitening.highpass", "must be 0 or more".into()),
        ];
        rules
            .into_iter()
            .try_for_each(|(holds, at, message)| SettingError::unless(holds, at, message))?;
        Ok(Outline { shape: Some(vec![self.length]), holdout: Some(0), ..Outline::default() })
    }

    fn run(&self, job: &Job) -> Result<()> {
        let (triggers, mut notes) = triggers::read(job, self)?;
        let files =
            files(job, (&self.strain, "strain"), crate::inject::STRAIN, &["hdf5", "h5", "hdf"])?;
        let mut by_time = Vec::from_iter(0..triggers.len());
        by_time.sort_by(|&a, &b| triggers[a].time.total_cmp(&triggers[b].time));
        let (mut signals, mut psds) = (Scratch::create(job, SIGNALS)?, Scratch::create(job, PSD)?);
        // For each trigger, its row in both of those.
        let mut results = vec![Err(Skip::Outside); triggers.len()];
        let (mut rate, mut spans, mut psd_bins) = (None, BTreeMap::new(), 0);
        for (index, file) in files.iter().enumerate() {
            let mut work = || {
                let strain = Strain::open(&file.path)?;
                let first = *rate.get_or_insert(strain.rate);
                ensure!(
                    strain.rate == first,
                    "it is sampled at {} Hz, and {} at {first} Hz",
                    strain.rate,
                    files[0].name
                );
                let times = strain.times();
                let span = spans.entry(strain.detector.clone()).or_insert(times.clone());
                *span = span.start.min(times.start)..span.end.max(times.end);
                ensure!(
                    spans.len() == 1 || triggers.iter().all(|it| it.detector.is_some()),
                    "the strain is of several detectors, but the triggers have no column `ifo`"
                );
                let [from, to] = [times.start, times.end]
                    .map(|time| by_time.partition_point(|&at| triggers[at].time < time));
                let is_own = |&at: &usize| {
                    triggers[at].detector.as_ref().is_none_or(|it| *it == strain.detector)
                };
                let own = by_time[from..to].iter().copied().filter(is_own);
                let own: Vec<usize> = own.filter(|&at| results[at].is_err()).collect();
                let progress = |done: usize| {
                    job.progress(100 * index + 100 * done / own.len().max(1), 100 * files.len())
                };
                progress(0)?;
                self.cut(job, &strain, &triggers, &own, progress, |trigger, result| {
                    results[trigger] = match result {
                        Ok(Glitch { signal, psd }) => {
                            psd_bins = psd.len();
                            psds.push(&psd)?;
                            let row = signals.push(&signal)?;
                            ensure!(
                                (row + 1) * self.length <= MAX_SAMPLES,
                                "the signals have over {MAX_SAMPLES} samples"
                            );
                            Ok(row)
                        }
                        Err(skip) => Err(skip.max(results[trigger].err().unwrap_or(Skip::Outside))),
                    };
                    Ok(())
                })
            };
            work().with_context(|| format!("cannot use {}", file.name))?;
        }

        let mut skipped = BTreeMap::<Skip, usize>::new();
        let (mut rows, mut params) = (Vec::new(), Params::default());
        for (trigger, result) in triggers.iter().zip(results) {
            match result {
                Ok(row) => {
                    let mut cells = trigger.cells();
                    cells.push(("psd_row".into(), rows.len().to_string()));
                    params.push(cells);
                    rows.push(row);
                }
                Err(skip) => *skipped.entry(skip).or_default() += 1,
            }
        }
        let skipped = skipped.iter().map(|(skip, count)| format!("{count} {}", skip.words()));
        notes.extend(
            Some(skipped.collect::<Vec<_>>().join(", "))
                .filter(|it| !it.is_empty())
                .map(|it| format!("skipped {it}")),
        );
        let spans =
            spans.iter().map(|(name, span)| format!("{name} from {} to {}", span.start, span.end));
        ensure!(
            !rows.is_empty(),
            "no trigger is left: {}. The triggers run from GPS {} to {}; the strain is {}",
            notes.join("; "),
            triggers[by_time[0]].time,
            triggers[by_time[by_time.len() - 1]].time,
            spans.collect::<Vec<_>>().join(", ")
        );
        notes.iter().for_each(|note| job.log(note));
        job.log(format!("extracted {} signals", params.rows.len()));
        signals.finish(job, SIGNALS, &[self.length], &rows)?;
        psds.finish(job, PSD, &[psd_bins], &rows)?;
        params.write(&job.out.join(PARAMS))?;
        Meta { sample_rate: rate, source: Some(Source::Real), notes, ..Meta::default() }
            .write(job.out)
    }
}

impl Extract {
    /// Tells `done` of each of a file's `own` triggers, which are in order of time. Strain that
    /// neighbours share is read once.
    fn cut(
        &self,
        job: &Job,
        strain: &Strain,
        triggers: &[Trigger],
        own: &[usize],
        progress: impl Fn(usize) -> Result<(), pipe_api::Interrupted>,
        mut done: impl FnMut(usize, Result<Glitch, Skip>) -> Result<()>,
    ) -> Result<()> {
        let segment = (self.whitening.segment * strain.rate) as usize;
        ensure!(segment <= MAX_STRETCH, "`whitening.segment` is over {MAX_STRETCH} samples");
        let whitener = Whitener::new(&self.whitening, strain.rate, self.length)?;
        let mut cuts = Vec::new();
        for &trigger in own {
            match strain.place(triggers[trigger].time, self.length, whitener.reach(), segment) {
                Ok((needed, stretch)) => cuts.push(Cut { trigger, needed, stretch }),
                Err(skip) => done(trigger, Err(skip))?,
            }
        }
        let (mut start, mut samples, mut rest) = (0, Vec::new(), &cuts[..]);
        while let Some(first) = rest.first() {
            let joins = |pair: &[Cut]| {
                pair[1].stretch.start <= pair[0].stretch.end
                    && pair[1].stretch.end - first.stretch.start <= MAX_STRETCH / 4
            };
            let batch;
            (batch, rest) = rest
                .split_at(1 + rest.windows(2).take(BATCH - 1).take_while(|it| joins(it)).count());
            samples.drain(..samples.len().min(first.stretch.start - start));
            start = first.stretch.start;
            samples.extend(strain.read(start + samples.len()..batch[batch.len() - 1].stretch.end)?);

            let whiten = |cut: &Cut| {
                let stretch = &samples[cut.stretch.start - start..cut.stretch.end - start];
                let needed =
                    cut.needed.start - cut.stretch.start..cut.needed.end - cut.stretch.start;
                let mut signal = vec![0.0; self.length];
                let Whitened { samples, psd } = whitener.whiten(stretch, needed)?;
                store(&samples, &mut signal).map_err(|_| Skip::Flat)?;
                Ok(Glitch { signal, psd })
            };
            let signals: Vec<_> = job.parallel(|| batch.par_iter().map(whiten).collect());
            batch.iter().zip(signals).try_for_each(|(cut, signal)| done(cut.trigger, signal))?;
            progress(own.len() - rest.len())?;
        }
        Ok(())
    }
}
