//! Figure 5: the joint t-SNE embedding of real and generated signals.

use super::{
    Comparison, Gallery, Kind, Slot,
    scatter::{self, Cloud},
};
use crate::{
    compare::Findings,
    plot::{Drawing, INK, Point, Scale, Sheet, Swatch},
    told::Role,
};
use anyhow::Result;
use pipe_format_table::Table;
use std::path::Path;

/// The real points, then the generated.
type Embedding = [Vec<Point>; 2];

pub fn draw(gallery: &mut Gallery, findings: &Findings) -> Result<()> {
    Comparison {
        kind: Kind { section: "Diversity", number: "5", file: "tsne" },
        role: Role::Embedding,
        title: "t-SNE",
        about: "The data set and the generated signals embedded together, with each set's \
            distribution along both sides. Each panel is its own embedding, in arbitrary units: \
            compare the two sets within a panel, not positions between panels.",
        read,
        draw: picture,
    }
    .add_to(gallery, findings)
}

fn read(file: &Path) -> Result<Embedding> {
    let table = Table::read(file)?;
    let mut sets = Embedding::default();
    for (point, &generated) in
        scatter::points(&table, "x", "y")?.into_iter().zip(table.column("generated")?)
    {
        sets[usize::from(generated != 0.0)].push(point);
    }
    Ok(sets)
}

fn picture(slots: &[Slot<Embedding>]) -> Result<Drawing> {
    let mut legend = vec![(Swatch::Ring(INK), "Data set".into())];
    legend.extend(scatter::generated(slots, "Generated"));
    Sheet::draw(&legend, scatter::grid(slots.len()), |sheet| {
        for (index, slot) in slots.iter().enumerate() {
            let cell = scatter::cell(sheet, index, &slot.title)?;
            match &slot.content {
                Ok(sets @ [real, generated]) => {
                    let x = Scale::around("t-SNE 1", sets.iter().flatten().map(|point| point.0));
                    let y = Scale::around("t-SNE 2", sets.iter().flatten().map(|point| point.1));
                    let clouds = [
                        Cloud { points: real, color: INK, rings: true },
                        Cloud { points: generated, color: slot.color, rings: false },
                    ];
                    scatter::draw(sheet, cell, &x, &y, &clouds)?;
                }
                Err(gap) => sheet.gap(cell, gap)?,
            }
        }
        Ok(())
    })
}
