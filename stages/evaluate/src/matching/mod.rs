//! The `evaluate.match` stage.

mod bank;
mod filter;
mod ks;
mod masses;

use crate::{
    floor::{Evaluation, Subject},
    sets::{self, map_chunks},
};
use anyhow::{Context, Result, ensure};
use bank::{Bank, Best};
use filter::Filter;
use foldhash::HashSet;
use pipe_api::{
    InputSpec, Job, Outline, Outlines, SettingError, Stage,
    metrics::{self, Metrics},
};
use pipe_format_signals::Signals;
use pipe_format_table::Table;
use pipe_vectors::sums::squared_distance;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const COMPARED: [&str; 2] = ["fake", "templates"];

/// Finds the template that best matches each generated signal, and compares those templates'
/// masses with the training set's.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Match {
    /// At most this many generated signals are matched: the first ones.
    count: usize,
    /// Whether shifts between whole samples count too.
    subsample: bool,
    /// Draws the masses that are plotted beside the matched ones. No metric depends on it.
    seed: u64,
}

impl Default for Match {
    fn default() -> Self {
        Self { count: 500, subsample: false, seed: 0 }
    }
}

fn check_shapes(shapes: [Option<&[usize]>; 2]) -> Result<(), SettingError> {
    sets::same_shape(COMPARED, shapes)?;
    match shapes[0].or(shapes[1]) {
        None | Some([(3..)]) => Ok(()),
        Some(shape) => Err(SettingError::new(
            "",
            format!("a match needs time series of 3 samples or more, not the shape {shape:?}"),
        )),
    }
}

impl Match {
    /// `None` for a signal that is constant, and so matches nothing.
    fn search(&self, job: &Job, fake: &Signals, templates: &Signals) -> Result<Vec<Option<Best>>> {
        let count = self.count.min(fake.count());
        let filter = Filter::new(fake.size(), self.subsample);
        let rows = |samples: usize| samples.div_ceil(fake.size());
        let spectrum = |row| filter.spectrum(templates.row(row));
        let spectra = map_chunks(job, templates.count(), rows(1 << 23), spectrum, |_| {
            job.progress(0, count)
        })?;
        let spectra = spectra.into_iter().enumerate().map(|(row, spectrum)| {
            spectrum.with_context(|| format!("row {row} of `templates` is constant"))
        });
        let spectra = spectra.collect::<Result<_>>()?;
        let bank = job.parallel(|| Bank::new(spectra));

        let best = |row| Some(bank.best(&filter, &filter.spectrum(fake.row(row))?));
        let found = map_chunks(job, count, 16, best, |done| job.progress(done, count))?;
        let tried: usize = found.iter().flatten().map(|best| best.tried).sum();
        job.log(format!(
            "matched {count} signals against {} templates; {tried} pairs had to be filtered",
            templates.count()
        ));
        let constant = found.iter().filter(|best| best.is_none()).count();
        if constant > 0 {
            job.log(format!("{constant} signals are constant; each counts as a match of 0"));
        }
        Ok(found)
    }
}

impl Stage for Match {
    const NAME: &'static str = "evaluate.match";
    const ABOUT: &'static str = "Matches generated signals against a template bank";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../../meanings/match.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&["real", "fake", "templates"]);

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        SettingError::unless(self.count > 0, "count", "expected 1 or more")?;
        let [fake, templates] = COMPARED.map(|input| inputs.get(input).shape);
        check_shapes([fake.as_deref(), templates.as_deref()])?;
        Ok(Outline::default())
    }

    fn run(&self, job: &Job) -> Result<()> {
        self.measure(job, Subject::Generated)
    }
}

impl Evaluation for Match {
    const FLOOR: &str = "floor.match";
    const FLOOR_ABOUT: &str = "Gives evaluate.match's metrics for real signals";
    const FLOOR_INPUTS: &[&str] = &["real", "templates"];

    fn measure(&self, job: &Job, subject: Subject) -> Result<()> {
        sets::same_sample_rate(job, [subject.input(), "templates"])?;
        let fake = match subject {
            Subject::Generated => sets::read(job, "fake", Signals::read)?,
            Subject::Real => sets::read(job, "real", Signals::read_held_out)?,
        };
        let templates = sets::read(job, "templates", Signals::read)?;
        check_shapes([Some(&fake.shape), Some(&templates.shape)])?;
        if subject == Subject::Real {
            refuse_copies(&fake, &templates)?;
        }
        let masses = masses::Comparison::read(job, templates.count())?;
        let found = self.search(job, &fake, &templates)?;
        let found: Vec<Best> = found.into_iter().map(Option::unwrap_or_default).collect();

        let mut table = Table::default();
        for (row, best) in found.iter().enumerate() {
            table.push("signal", row as f64);
            table.push("template", best.template as f64);
            table.push("match", best.peak.height);
            table.push("rmse", rmse(fake.row(row), templates.row(best.template)));
            table.push("shift", best.peak.lag);
        }
        let mut metrics = Metrics::new();
        for name in ["match", "rmse", "shift"] {
            let sum: f64 = table.column(name)?.iter().map(|value| value.abs()).sum();
            metrics.insert(name.into(), sum / found.len() as f64);
        }
        let matched: Vec<usize> = found.iter().map(|best| best.template).collect();
        masses.compare(&matched, &mut table, &mut metrics);
        if subject == Subject::Generated {
            masses.write_samples(job.out, matched.len(), self.seed)?;
            table.write(&job.out.join("matches.csv"))?;
        }
        metrics::write(job.out, &metrics)
    }
}

/// Two `simulate` stages with the same settings and seed draw the same signals.
fn refuse_copies(held: &Signals, templates: &Signals) -> Result<()> {
    let held: HashSet<&[u8]> = held.rows().map(bytemuck::cast_slice).collect();
    let copies = templates.rows().filter(|row| held.contains(bytemuck::cast_slice(row))).count();
    ensure!(
        copies == 0,
        "{copies} templates are held-out signals, which no model could match so well; give the bank another `seed`"
    );
    Ok(())
}

fn rmse(a: &[f32], b: &[f32]) -> f64 {
    (squared_distance(a, b) / a.len() as f64).sqrt()
}
