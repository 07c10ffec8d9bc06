//! Figure 6: the masses of the best-matching templates.

use super::{
    Comparison, Gallery, Kind, Slot,
    scatter::{self, Cloud},
};
use crate::{
    compare::Findings,
    plot::{Drawing, GREY, INK, Point, Scale, Sheet, Swatch},
    told::Role,
};
use anyhow::Result;
use pipe_format_table::Table;
use std::path::Path;

struct Masses {
    bank: Vec<Point>,
    training: Vec<Point>,
    matched: Vec<Point>,
}

pub fn draw(gallery: &mut Gallery, findings: &Findings) -> Result<()> {
    Comparison {
        kind: Kind { section: "Masses", number: "6", file: "masses" },
        role: Role::Masses,
        title: "Masses",
        about: "The component masses of the template that best matches each generated signal, \
            beside as many templates from the bank and training signals, with each set's \
            distribution along both sides. A faithful generator's points fall like the \
            training set's.",
        read,
        draw: picture,
    }
    .add_to(gallery, findings)
}

fn read(file: &Path) -> Result<Masses> {
    let masses = |file: &Path| scatter::points(&Table::read(file)?, "m1", "m2");
    let matched = masses(file)?;
    // A user's training set may have no known masses.
    let as_many = |name: &str| -> Result<Vec<Point>> {
        let file = file.with_file_name(name);
        let all = if file.exists() { masses(&file)? } else { Vec::new() };
        let count = matched.len().min(all.len());
        Ok((0..count).map(|at| all[at * all.len() / count]).collect())
    };
    Ok(Masses {
        bank: as_many("bank_masses.csv")?,
        training: as_many("training_masses.csv")?,
        matched,
    })
}

fn picture(slots: &[Slot<Masses>]) -> Result<Drawing> {
    let all = || slots.iter().filter_map(|slot| slot.content.as_ref().ok());
    let mut legend = Vec::new();
    if all().any(|masses| !masses.bank.is_empty()) {
        legend.push((Swatch::Dot(GREY), "Template bank".into()));
    }
    if all().any(|masses| !masses.training.is_empty()) {
        legend.push((Swatch::Ring(INK), "Training set".into()));
    }
    legend.extend(scatter::generated(slots, "Best match"));
    let points = all().flat_map(|it| [&it.bank, &it.training, &it.matched]).flatten();
    let x = Scale::around("m₁ (M☉)", points.flat_map(|&point| <[f64; 2]>::from(point)));
    let mut y = x.clone();
    y.title = "m₂ (M☉)".into();

    Sheet::draw(&legend, scatter::grid(slots.len()), |sheet| {
        for (index, slot) in slots.iter().enumerate() {
            let cell = scatter::cell(sheet, index, &slot.title)?;
            match &slot.content {
                Ok(masses) => {
                    let clouds = [
                        Cloud { points: &masses.bank, color: GREY, rings: false },
                        Cloud { points: &masses.training, color: INK, rings: true },
                        Cloud { points: &masses.matched, color: slot.color, rings: false },
                    ];
                    scatter::draw(sheet, cell, &x, &y, &clouds)?;
                }
                Err(gap) => sheet.gap(cell, gap)?,
            }
        }
        Ok(())
    })
}
