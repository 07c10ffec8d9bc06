//! The figures. Each module draws what the artifacts allow, which may be nothing.

mod choice;
mod curves;
mod features;
mod heat_map;
mod images;
mod losses;
mod masses;
mod overlay;
mod q_transform;
mod sample;
mod scatter;
mod spectra;
mod spectrograms;
mod stability;
mod sweep;
mod tsne;
mod waveforms;

use crate::{
    plot::{Picture, RGBColor},
    study::Study,
    summary::Series,
    text::phrase,
};
use anyhow::Result;
use choice::Choice;
use pipe_api::Job;
use std::path::Path;

pub struct Figure {
    /// The heading of its part of the page.
    pub section: &'static str,
    /// Such as `Figure 3a`.
    pub name: String,
    /// Without an extension.
    pub file: String,
    /// The heading in the picture.
    pub title: String,
    pub caption: String,
    pub picture: Picture,
}

/// The figures so far.
struct Gallery<'a> {
    job: &'a Job<'a>,
    figures: Vec<Figure>,
}

/// What the figures of one kind share.
struct Kind {
    section: &'static str,
    /// The paper's number, or `S` for sweeps.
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
        picture: Picture,
    ) -> Result<()> {
        let words = subject.split(|letter: char| !letter.is_ascii_alphanumeric());
        let words = ["figure", kind.number, kind.file].into_iter().chain(words);
        let mut stem =
            words.filter(|it| !it.is_empty()).collect::<Vec<_>>().join("-").to_lowercase();
        stem.truncate(80);
        let mut files = (1..).map(|n| if n == 1 { stem.clone() } else { format!("{stem}-{n}") });
        let file =
            files.find(|file| self.figures.iter().all(|it| it.file != *file)).unwrap_or_default();
        let name = format!("Figure {}", kind.number);
        self.figures.push(Figure { section: kind.section, name, file, title, caption, picture });
        // How many figures there will be is not known; the ablation has about this many.
        Ok(self.job.progress(self.figures.len(), 12.max(self.figures.len() + 1))?)
    }
}

pub fn draw<'a>(
    study: &Study,
    series: &[Series],
    seed: u64,
    job: &'a Job<'a>,
) -> Result<Vec<Figure>> {
    let mut gallery = Gallery { job, figures: Vec::new() };
    sweep::draw(&mut gallery, study, series)?;
    spectrograms::draw(&mut gallery, study, seed)?;
    losses::draw(&mut gallery, study)?;
    stability::draw(&mut gallery, &study.axes, series)?;
    waveforms::draw(&mut gallery, study, seed)?;
    images::draw(&mut gallery, study, seed)?;
    tsne::draw(&mut gallery, study)?;
    masses::draw(&mut gallery, study)?;
    spectra::draw(&mut gallery, study)?;
    features::draw(&mut gallery, study)?;
    for section in gallery.figures.chunk_by_mut(|a, b| a.section == b.section) {
        if section.len() > 1 {
            section.iter_mut().zip('a'..).for_each(|(figure, letter)| figure.name.push(letter));
        }
    }
    Ok(gallery.figures)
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
    /// The file that a job must hold to take part.
    file: &'static str,
    title: &'static str,
    about: &'static str,
    read: fn(&Path) -> Result<T>,
    /// Takes the heading.
    draw: fn(&str, &[Slot<T>]) -> Result<Picture>,
}

impl<T> Comparison<T> {
    fn add_to(&self, gallery: &mut Gallery, study: &Study) -> Result<()> {
        let axes = &study.axes;
        let choice = Choice::of(axes, study.holding(self.file));
        let mut about = self.about;
        for data in &choice.data_sets {
            let mut reader = choice.reader();
            let slots = reader.slots(&choice, data, self.read);
            if !slots.is_empty() {
                let title = axes.heading(&phrase([self.title, &axes.describe(data)]));
                let picture = (self.draw)(&title, &slots)?;
                let subject = axes.data_set(data).map_or("", |label| label);
                gallery.add(&self.kind, subject, title, reader.caption(about), picture)?;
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
