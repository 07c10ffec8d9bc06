//! The figures. Each module draws what the artifacts allow, which may be nothing.

mod along;
mod answer;
pub mod choice;
mod classes;
mod confusion;
mod curves;
mod features;
mod heat_map;
mod hybrids;
mod images;
mod masses;
mod overlay;
mod q_transform;
mod sample;
mod scatter;
mod search;
mod spectra;
mod spectrograms;
mod stability;
mod sweep;
mod thumbnails;
mod tsne;
mod waveforms;

use crate::{
    compare::Findings,
    plot::{Drawing, GREY, INK, Picture, RGBColor},
    text::{file_stem, phrase},
    told::Role,
};
use anyhow::Result;
use choice::Choice;
use pipe_api::Job;
use rayon::prelude::*;
use std::{collections::HashSet, path::Path};

/// The section of the figure that leads the page.
pub const ANSWER: &str = "Answer";
const STAMP: &str = "Smoke test: these are not results";

pub struct Figure<P = Picture> {
    /// The heading of its part of the page.
    pub section: &'static str,
    /// Such as `Figure 3a`.
    pub name: String,
    /// Without an extension.
    pub file: String,
    pub title: String,
    pub caption: String,
    pub picture: P,
}

/// The figures so far.
struct Gallery<'a> {
    job: &'a Job<'a>,
    figures: Vec<Figure<Drawing>>,
    files: HashSet<String>,
}

/// What the figures of one kind share.
struct Kind {
    section: &'static str,
    /// It stays the same whichever other figures there are.
    number: &'static str,
    file: &'static str,
}

impl Gallery<'_> {
    /// Adds a figure. Its file is named after `subject`, as far as that is safe in a path.
    fn add(
        &mut self,
        kind: &Kind,
        subject: &str,
        title: String,
        caption: String,
        picture: Drawing,
    ) -> Result<()> {
        let file =
            file_stem(&format!("figure {} {} {subject}", kind.number, kind.file), &mut self.files);
        let name = format!("Figure {}", kind.number);
        self.figures.push(Figure { section: kind.section, name, file, title, caption, picture });
        Ok(self.job.progress(0, 1)?)
    }
}

pub fn draw<'a>(findings: &Findings, job: &'a Job<'a>) -> Result<Vec<Figure>> {
    let mut gallery = Gallery { job, figures: Vec::new(), files: HashSet::new() };
    let kinds = [
        answer::draw,
        search::draw,
        sweep::draw,
        confusion::draw,
        curves::draw,
        stability::draw,
        classes::draw,
        waveforms::draw,
        images::draw,
        hybrids::draw,
        tsne::draw,
        masses::draw,
        spectra::draw,
        features::draw,
        spectrograms::draw,
    ];
    kinds.iter().try_for_each(|draw| draw(&mut gallery, findings))?;
    for section in gallery.figures.chunk_by_mut(|a, b| a.name == b.name).filter(|it| it.len() > 1) {
        section.iter_mut().zip('a'..='z').for_each(|(figure, letter)| figure.name.push(letter));
    }

    let (stamp, total) = (findings.study.report.smoke_test.then_some(STAMP), gallery.figures.len());
    let render = |Figure { section, name, file, title, caption, picture }: Figure<Drawing>| {
        Ok(Figure { section, name, file, title, caption, picture: picture.render(stamp)? })
    };
    let (mut waiting, mut done) = (gallery.figures.into_iter(), Vec::new());
    while done.len() < total {
        job.progress(done.len(), total)?;
        let some = Vec::from_iter(waiting.by_ref().take(8));
        done.extend(job.parallel(|| some.into_par_iter().map(render).collect::<Result<Vec<_>>>())?);
    }
    Ok(done)
}

/// One model's panel in the figure of a data set.
struct Slot<T> {
    title: String,
    color: RGBColor,
    /// Or the words for the gap.
    content: Result<T, String>,
}

/// A figure for each data set, with the models side by side.
struct Comparison<T> {
    kind: Kind,
    /// That of the file that a job must hold to take part.
    role: Role,
    title: &'static str,
    about: &'static str,
    read: fn(&Path) -> Result<T>,
    draw: fn(&[Slot<T>]) -> Result<Drawing>,
}

impl<T> Comparison<T> {
    fn add_to(&self, gallery: &mut Gallery, findings: &Findings) -> Result<()> {
        let axes = &findings.study.axes;
        let choice = Choice::of(findings, findings.study.holding(self.role));
        let mut about = self.about;
        for data in &choice.data_sets {
            let mut reader = choice.reader();
            let slots = reader.slots(&choice, data, self.role, self.read);
            if !slots.is_empty() {
                let title = axes.heading(&phrase([self.title, &axes.describe(data)]));
                let subject = axes.data_set(data).map_or("", |label| label);
                gallery.add(
                    &self.kind,
                    subject,
                    title,
                    reader.caption(about),
                    (self.draw)(&slots)?,
                )?;
                about = "As above.";
            }
        }
        Ok(())
    }
}

/// How many columns suit so many panels.
fn columns(panels: usize) -> usize {
    if panels == 3 || panels > 4 { 3 } else { panels.clamp(1, 2) }
}

/// The colour of a metric's level, such as its floor, by its place among them.
fn level_color(index: usize) -> RGBColor {
    [INK, GREY][index % 2]
}
