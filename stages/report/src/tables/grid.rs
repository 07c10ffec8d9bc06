//! What a table holds, for any format.

use crate::{
    figures::choice::model_color,
    number::{self, Spread},
    plot::RGBColor,
    results::{Cell, Series},
    study::{Axes, Labels, numeric},
};

pub const SHARED: &str =
    "† Does not depend on every setting of its row: the same jobs stand in other rows.";

#[derive(Default)]
pub struct Grid {
    /// What its files are named after.
    pub subject: String,
    /// A file that it shares with other tables, without an extension.
    pub shared_file: Option<String>,
    pub number: Option<String>,
    pub title: String,
    /// The rest of its caption.
    pub about: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Value>>,
    /// Paragraphs for below it.
    pub notes: Vec<String>,
}

impl Grid {
    pub fn new(subject: &str, title: &str, columns: Vec<Column>, rows: Vec<Vec<Value>>) -> Self {
        Self { subject: subject.into(), title: title.into(), columns, rows, ..Self::default() }
    }

    pub fn has_shared(&self) -> bool {
        self.rows.iter().flatten().any(|it| it.is_shared)
    }
}

#[derive(Clone)]
pub struct Column {
    pub title: String,
    /// It is then set flush left.
    pub is_text: bool,
    /// The title of the reference whose values it holds.
    pub reference: Option<String>,
}

impl Column {
    pub fn texts(title: impl Into<String>) -> Self {
        Self { title: title.into(), is_text: true, reference: None }
    }

    pub fn numbers(title: impl Into<String>) -> Self {
        Self { is_text: false, ..Self::texts(title) }
    }

    pub fn full_title(&self) -> String {
        crate::text::phrase([&*self.title, self.reference.as_deref().unwrap_or_default()])
    }
}

/// What a cell says. The default has no job.
#[derive(Clone, Default)]
pub struct Value {
    pub text: String,
    /// In full, for sorting and for CSV.
    pub number: Option<f64>,
    /// What the CSV file has, where that is neither `number` nor `text`.
    pub in_full: Option<String>,
    /// The distances up and down as they are printed, and the least and the greatest value.
    pub bounds: Option<Box<([String; 2], [f64; 2])>>,
    /// Which jobs gave no value.
    pub shortfall: Option<String>,
    /// A second, smaller line.
    pub aside: Option<String>,
    pub is_shared: bool,
    pub is_strong: bool,
    /// That of the model that it names.
    pub color: Option<RGBColor>,
}

impl Value {
    /// A number stays as it is spelt, and sorts by its value.
    pub fn text(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { number: numeric(&text), text, ..Self::default() }
    }

    pub fn significant(number: Option<f64>, digits: usize) -> Self {
        let text = number.map(|it| number::significant(it, digits)).unwrap_or_default();
        Self { text, number, ..Self::default() }
    }

    pub fn count(count: usize) -> Self {
        Self { text: number::count(count), number: Some(count as f64), ..Self::default() }
    }

    pub fn spread(series: &Series, spread: Spread, is_bounded: bool) -> Self {
        let [text, above, below] = series.texts(spread);
        let bounds = is_bounded.then(|| Box::new(([above, below], spread.ends())));
        Self { text, number: Some(spread.mean), bounds, ..Self::default() }
    }

    pub fn cell(series: &Series, cell: &Cell) -> Self {
        let value = cell.spread.map(|it| Self::spread(series, it, cell.values.len() > 1));
        Self { shortfall: cell.shortfall(), ..value.unwrap_or_default() }
    }

    /// One of some labels.
    pub fn label(axes: &Axes, axis: &str, labels: &Labels) -> Self {
        let Some(label) = labels.get(axis) else { return Self::default() };
        Self {
            color: axes.is_model(axis).then(|| model_color(axes, labels)),
            ..Self::text(axes.name(axis, label))
        }
    }

    /// A model with its swept labels.
    pub fn candidate(axes: &Axes, group: &Labels) -> Self {
        let color = axes.model(group).map(|_| model_color(axes, group));
        Self { color, ..Self::text(axes.describe(&axes.candidate(group))) }
    }

    pub fn is_absent(&self) -> bool {
        self.text.is_empty() && self.shortfall.is_none()
    }
}

/// The axes that any of these labels have, in order.
pub fn used_axes<'a, 'l>(
    axes: &'a Axes,
    labels: impl Iterator<Item = &'l Labels> + Clone,
) -> Vec<&'a String> {
    axes.labels.keys().filter(|axis| labels.clone().any(|it| it.contains_key(*axis))).collect()
}
