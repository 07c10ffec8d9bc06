//! Panels in which each model's curve is laid over the real signals' curve.

use super::{Slot, choice::Choice};
use crate::{
    compare::Findings,
    plot::{Drawing, Grid, INK, Panel, Point, Scale, Sheet, Swatch, stroke},
    text::{list, phrase},
    told::Role,
};
use anyhow::Result;
use std::path::Path;

/// What one job measured of the real and of the generated signals.
pub struct Curves {
    /// The title of the horizontal scale.
    pub quantity: String,
    pub real: Vec<Point>,
    pub generated: Vec<Point>,
}

/// One kind of figure, with some panels for each data set.
pub struct Overlay {
    /// That of the file that a job must hold to take part.
    pub role: Role,
    /// Gives a job's curves for each panel of its data set.
    pub read: fn(&Path) -> Result<Vec<Curves>>,
    /// Makes the horizontal scale from its title and every value on it.
    pub horizontal: fn(&str, Vec<f64>) -> Scale,
    /// The title of the vertical scale.
    pub vertical: &'static str,
    pub columns: usize,
    /// Of a panel, in points.
    pub height: f64,
}

/// A data set's name, and what each model has on it.
type DataSet = (String, Vec<Slot<Vec<Curves>>>);

impl Overlay {
    /// The picture and its caption, which starts with `about`. `None` if no job has a result.
    pub fn draw(&self, findings: &Findings, about: &str) -> Result<Option<(Drawing, String)>> {
        let study = findings.study;
        let choice = Choice::of(findings, study.holding(self.role)).told_apart();
        let mut reader = choice.reader();
        let data_sets: Vec<DataSet> = (choice.data_sets.iter())
            .map(|data| {
                (study.axes.describe(data), reader.slots(&choice, data, self.role, self.read))
            })
            .collect();
        let panels: Vec<(&DataSet, usize)> = (data_sets.iter())
            .flat_map(|set| {
                let first = set.1.iter().find_map(|slot| slot.content.as_ref().ok());
                (0..first.map_or(0, Vec::len)).map(move |index| (set, index))
            })
            .collect();
        if panels.is_empty() {
            return Ok(None);
        }

        let mut legend = vec![(Swatch::Line(INK), "Data set".to_owned())];
        legend.extend(choice.variants.iter().map(|variant| {
            let title = if variant.title.is_empty() { "Generated" } else { &variant.title };
            (Swatch::Line(variant.color), title.into())
        }));
        let grid = Grid::new(panels.len(), self.columns.min(panels.len()), self.height);
        let drawing = Sheet::draw(&legend, grid, |sheet| {
            let mut panels = panels.into_iter().enumerate();
            panels.try_for_each(|(place, (set, index))| self.panel(sheet, place, set, index))
        })?;

        let gaps = list(data_sets.iter().flat_map(|(name, slots)| {
            slots.iter().filter_map(move |slot| {
                let reason = slot.content.as_ref().err()?;
                Some(format!("{} ({reason})", phrase([name.as_str(), &slot.title])))
            })
        }));
        let gaps = if gaps.is_empty() { gaps } else { format!(" No result: {gaps}.") };
        Ok(Some((drawing, reader.caption(&format!("{about}{gaps}")))))
    }

    fn panel(
        &self,
        sheet: &Sheet,
        place: usize,
        (name, slots): &DataSet,
        index: usize,
    ) -> Result<()> {
        let drawn: Vec<_> = (slots.iter())
            .filter_map(|slot| Some((slot.color, slot.content.as_ref().ok()?.get(index)?)))
            .collect();
        let points = || drawn.iter().flat_map(|(_, it)| it.real.iter().chain(&it.generated));
        let x = (self.horizontal)(&drawn[0].1.quantity, points().map(|point| point.0).collect());
        let title = if place.is_multiple_of(self.columns) { self.vertical } else { "" };
        let y = Scale::around(title, points().map(|point| point.1));
        let panel = Panel::framed(sheet, sheet.title(sheet.cell(place), name, 0.0)?, &x, &y)?;
        // The real curve is wider and lies below, so that it shows beside a model that matches it.
        // Each job has its own, which differ where a sweep changes the real signals.
        for (_, curves) in &drawn {
            panel.line(&curves.real, stroke(INK, 1.8))?;
        }
        for (color, curves) in &drawn {
            panel.line(&curves.generated, stroke(*color, 0.8))?;
        }
        Ok(())
    }
}
