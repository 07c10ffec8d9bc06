//! Figure 5: the joint t-SNE embedding of real and generated signals.

use super::{
    Comparison, Gallery, Kind, Slot,
    scatter::{self, Cloud},
};
use crate::{
    plot::{INK, Picture, Point, Scale, Sheet, Swatch},
    study::{EMBEDDING, Study},
};
use anyhow::Result;
use pipe_api::table::Table;
use std::path::Path;

/// The real points, then the generated.
type Embedding = [Vec<Point>; 2];

pub fn draw(gallery: &mut Gallery, study: &Study) -> Result<()> {
    Comparison {
        kind: Kind { section: "Diversity", number: "5", file: "tsne" },
        file: EMBEDDING,
        title: "t-SNE",
        about: "The data set and the generated signals embedded together, with each set's \
            distribution along both sides. Each panel is its own embedding, in arbitrary units: \
            compare the two sets within a panel, not positions between panels.",
        read,
        draw: picture,
    }
    .add_to(gallery, study)
}

fn read(folder: &Path) -> Result<Embedding> {
    let table = Table::read(&folder.join(EMBEDDING))?;
    let mut sets = Embedding::default();
    for (point, &generated) in
        scatter::points(&table, "x", "y")?.into_iter().zip(table.column("generated")?)
    {
        sets[usize::from(generated != 0.0)].push(point);
    }
    Ok(sets)
}

fn picture(heading: &str, slots: &[Slot<Embedding>]) -> Result<Picture> {
    let mut legend = vec![(Swatch::Ring(INK), "Data set".into())];
    legend.extend(scatter::generated(slots, "Generated"));
    let sheet = Sheet::new(heading, &legend, scatter::grid(slots.len()))?;
    for (index, slot) in slots.iter().enumerate() {
        let cell = scatter::cell(&sheet, index, &slot.title)?;
        match &slot.content {
            Ok(sets @ [real, generated]) => {
                let x = Scale::around("t-SNE 1", sets.iter().flatten().map(|point| point.0));
                let y = Scale::around("t-SNE 2", sets.iter().flatten().map(|point| point.1));
                let clouds = [
                    Cloud { points: real, color: INK, rings: true },
                    Cloud { points: generated, color: slot.color, rings: false },
                ];
                scatter::draw(&sheet, cell, &x, &y, &clouds)?;
            }
            Err(gap) => sheet.gap(cell, gap)?,
        }
    }
    sheet.finish()
}
