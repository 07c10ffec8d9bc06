//! The pipe stage that makes tables, figures and an HTML page. It knows no other stage, label or
//! paper by name. Each module uses only those above it:
//!
//! ```text
//! told        what stages and users say that files, metrics and axes mean
//! study       the gathered jobs: what each holds, and what the axes stand for
//! provenance  the settings behind them
//! results     the tidy frame, and each metric's statistics, by polars
//! compare     the best on each goal, rankings, and tests of differences
//! plot        sheets, panels and scales, by plotters
//! figures     one module for each figure
//! tables      each table, as HTML, LaTeX and CSV
//! page        index.html
//! ```

mod compare;
mod figures;
mod number;
mod page;
mod plot;
mod provenance;
mod results;
mod study;
mod tables;
mod text;
mod told;

pub use told::Report;

use anyhow::{Result, bail};
use compare::Findings;
use pipe_api::{Input, InputSpec, Job, Outline, Outlines, SettingError, Stage, WARNINGS};
use results::Frame;
use std::fs;
use study::Study;
use tables::Tables;
use told::Meanings;

include!(concat!(env!("OUT_DIR"), "/code.rs"));

impl Stage for Report {
    const NAME: &str = "report";
    const ABOUT: &str = "Makes one HTML page of tables and figures, and results.csv";
    const CODE: u128 = crate::CODE;
    const INPUTS: InputSpec = InputSpec::Gathered;
    const KEEPS_ORDER: bool = true;

    fn check(&self, _: &Outlines) -> Result<Outline, SettingError> {
        self.check_settings().map(|()| Outline::default())
    }

    fn run(&self, job: &Job) -> Result<()> {
        let mut inputs = Vec::new();
        for (name, input) in job.inputs {
            let Input::Gathered(members) = input else {
                bail!("the input `{name}` must be gathered")
            };
            inputs.push((name.as_str(), members.as_slice()));
        }
        let meanings = Meanings::of(inputs.iter().flat_map(|it| it.1).flat_map(|it| &it.lineage))?;
        let study = Study::read(job, &inputs, self, &meanings)?;
        let frame = Frame::of(&study)?;
        frame.write_csv(&job.out.join("results.csv"))?;
        let series = frame.summarise()?;
        let findings = Findings::of(&study, &series);

        let write = |name: &str, bytes: &[u8]| fs::write(job.out.join(name), bytes);
        let figures = figures::draw(&findings, job)?;
        for figures::Figure { file, picture, .. } in &figures {
            write(&format!("{file}.png"), &picture.png)?;
            write(&format!("{file}.svg"), picture.svg.as_bytes())?;
            write(&format!("{file}.pdf"), &picture.pdf)?;
            picture.collisions.iter().for_each(|it| job.log(format!("{file}: {it}")));
        }
        let mut tables = Tables::new(&study);
        write("index.html", page::render(&findings, &mut tables, &figures)?.0.as_bytes())?;
        fs::create_dir(job.out.join(tables::FOLDER))?;
        tables.files.iter().try_for_each(|(name, text)| write(name, text.as_bytes()))?;
        let lines = String::from_iter(
            study.left_out().iter().map(|it| it.replace(char::is_control, " ") + "\n"),
        );
        if !lines.is_empty() {
            write(WARNINGS, lines.as_bytes())?;
        }
        Ok(())
    }
}
