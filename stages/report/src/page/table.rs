//! The layout of one table of metrics.

use super::{MAX_ROWS, left_out};
use crate::{
    floors,
    study::{Axes, Labels, join, most_specific, only},
    summary::Series,
};
use maud::{Markup, html};
use std::collections::BTreeSet;

/// With more models or metrics than these, they go down a table and not across.
const MAX_MODELS: usize = 8;
const MAX_METRICS: usize = 6;
/// A table with more values in a row than this is set closer, with the bounds under each mean.
const ROOMY: usize = 5;

pub const SHARED: &str =
    "† Does not depend on every setting of its row: the same jobs stand in other rows.";

/// A row or a column. Where they cross, one of them names the metric.
struct Line<'a> {
    labels: Labels,
    metric: Option<&'a Series<'a>>,
}

/// Metrics of one input. The models go across if there are few, or else the metrics may.
pub struct Table<'a> {
    axes: &'a Axes,
    rows: Vec<Line<'a>>,
    columns: Vec<Line<'a>>,
    /// Whether each row must say which metric it holds.
    names_metrics: bool,
    has_floor: bool,
}

fn cross<'a>(row: &Line<'a>, column: &Line<'a>) -> (&'a Series<'a>, Labels) {
    let metric = row.metric.or(column.metric).expect("rows or columns name the metrics");
    (metric, join(&row.labels, &column.labels))
}

pub fn spread([mean, above, below]: &[String; 3], bounded: bool, shared: bool) -> Markup {
    html! {
        (mean) @if shared { sup { "†" } }
        @if bounded { " " span.bounds { span { (above) } " " span { (below) } } }
    }
}

/// What a cell says. With neither, it has no job.
#[derive(Default)]
pub struct Value {
    /// The mean and its bounds.
    pub texts: Option<[String; 3]>,
    pub shortfall: Option<String>,
    pub bounded: bool,
    pub shared: bool,
}

impl Value {
    fn of(series: &Series, labels: &Labels) -> Self {
        series.at(labels).map_or(Self::default(), |(group, cell)| Self {
            texts: cell.spread.map(|it| it.texts(series.decimals())),
            shortfall: cell.shortfall(),
            bounded: cell.values.len() > 1,
            shared: group.len() < labels.len(),
        })
    }

    /// One job stands for all models and seeds of a row, if it was measured as they were.
    fn floor<'a>(row: &Line<'a>, columns: &[Line<'a>]) -> Option<Self> {
        let floor = row.metric?.floor.as_ref()?;
        let (group, own) = floor.at(&row.labels)?;
        let crossings = columns.iter().map(|column| cross(row, column));
        let mut cells = crossings.filter_map(|(series, at)| Some(series.at(&at)?.1));
        cells.all(|cell| floors::fits(own, cell)).then(|| Self::of(floor, group))
    }

    pub fn is_absent(&self) -> bool {
        self.texts.is_none() && self.shortfall.is_none()
    }

    fn html(&self, is_papers: bool) -> Markup {
        html! {
            td.paper[is_papers].absent[!is_papers && self.is_absent()] {
                @if self.is_absent() { "–" }
                @if let Some(texts) = &self.texts { (spread(texts, self.bounded, self.shared)) }
                @if let Some(shortfall) = &self.shortfall { span.shortfall { (shortfall) } }
            }
        }
    }
}

/// What a table holds, for any format.
pub struct Grid {
    /// Of the columns of labels.
    pub heads: Vec<String>,
    /// Each title, and whether it spans two columns: ours, and the paper's.
    pub columns: Vec<(String, bool)>,
    pub rows: Vec<Row>,
}

pub struct Row {
    /// Those that the row above has too are empty.
    pub labels: Vec<String>,
    pub values: Vec<Value>,
    /// Whether it is the first of several with the same labels.
    pub opens: bool,
}

impl Grid {
    fn html(&self) -> Markup {
        let pairs = self.columns.iter().filter(|(_, paired)| *paired).count();
        let depth = if pairs > 0 { 2 } else { 1 };
        let of_paper = || {
            self.columns
                .iter()
                .flat_map(|&(_, paired)| [false, true].into_iter().take(1 + usize::from(paired)))
        };
        html! {
            thead {
                tr {
                    @for head in &self.heads { th.label rowspan=(depth) { (head) } }
                    @for (title, paired) in &self.columns {
                        @if *paired { th.pair colspan="2" { (title) } } @else { th rowspan=(depth) { (title) } }
                    }
                }
                @if pairs > 0 { tr { @for _ in 0..pairs { th { "Ours" } th.paper { "Paper" } } } }
            }
            tbody { @for row in &self.rows {
                tr.first[row.opens] {
                    @for label in &row.labels { th.label { (label) } }
                    @for (value, is_papers) in row.values.iter().zip(of_paper()) { (value.html(is_papers)) }
                }
            } }
        }
    }

    pub fn has_shared(&self) -> bool {
        self.rows.iter().flat_map(|row| &row.values).any(|it| it.shared && it.texts.is_some())
    }
}

impl<'a> Table<'a> {
    pub fn new(axes: &'a Axes, series: &[&'a Series<'a>]) -> Self {
        let all: BTreeSet<&Labels> = series.iter().flat_map(|it| it.cells.keys()).collect();
        let mut models = axes.distinct(all.iter().map(|it| only(it, |axis| axes.is_model(axis))));
        if models.len() > MAX_MODELS {
            models = vec![Labels::new()];
        }
        let across = models.iter().any(|model| !model.is_empty());
        let groups = all.iter().map(|it| only(it, |axis| !(across && axes.is_model(axis))));
        let groups = most_specific(axes.distinct(groups));

        let plain = |all: Vec<Labels>| -> Vec<Line> {
            all.into_iter().map(|labels| Line { labels, metric: None }).collect()
        };
        let each_metric = |labels: Labels| {
            series.iter().map(move |&it| Line { labels: labels.clone(), metric: Some(it) })
        };
        let has_floor = series.iter().any(|it| it.floor.is_some());
        if !across && !has_floor && groups.len() > 1 && series.len() <= MAX_METRICS {
            let columns = each_metric(Labels::new()).collect();
            return Self { axes, rows: plain(groups), columns, names_metrics: false, has_floor };
        }
        // A lone metric of Table I is named by the caption.
        let names_metrics = series.len() > 1 || series[0].paper.is_none() || groups[0].is_empty();
        let columns = plain(models);
        let has_a_cell = |row: &Line<'a>| {
            columns.iter().map(|it| cross(row, it)).any(|(metric, at)| metric.at(&at).is_some())
        };
        let rows = groups.into_iter().flat_map(each_metric).filter(has_a_cell).collect();
        Self { axes, rows, columns, names_metrics, has_floor }
    }

    fn published(&self, row: &Line<'a>, column: &Line<'a>) -> Option<[String; 3]> {
        let (series, labels) = cross(row, column);
        if series.at(&labels).is_some_and(|(_, cell)| cell.is_other_method) {
            return None;
        }
        series.paper?.published(self.axes.data_set(&labels)?, self.axes.model(&labels)?)
    }

    /// `heads` are the axes that tell rows apart; `paired` marks the columns that the paper has.
    fn row(&self, index: usize, heads: &[&String], paired: &[bool]) -> Row {
        let row = &self.rows[index];
        let shares_labels = |other: &Line| other.labels == row.labels;
        let repeated = self.rows[..index].last().is_some_and(shares_labels);
        let name = |axis: &&String| match row.labels.get(*axis) {
            _ if repeated => String::new(),
            label => label.map_or("–".into(), |label| self.axes.name(axis, label)),
        };
        let metric = row.metric.filter(|_| self.names_metrics).map(Series::title);
        let mut values = Vec::new();
        for (column, &paired) in self.columns.iter().zip(paired) {
            let (series, labels) = cross(row, column);
            values.push(Value::of(series, &labels));
            values.extend(paired.then(|| Value {
                texts: self.published(row, column),
                bounded: true,
                ..Value::default()
            }));
        }
        values.extend(self.has_floor.then(|| Value::floor(row, &self.columns).unwrap_or_default()));
        let opens = !repeated && self.rows.get(index + 1).is_some_and(shares_labels);
        Row { labels: heads.iter().map(name).chain(metric).collect(), values, opens }
    }

    pub fn grid(&self) -> Grid {
        let rows = &self.rows[..self.rows.len().min(MAX_ROWS)];
        let is_used = |axis: &&String| rows.iter().any(|row| row.labels.contains_key(*axis));
        let heads: Vec<&String> = self.axes.labels.keys().filter(is_used).collect();
        let in_paper = |column| rows.iter().any(|row| self.published(row, column).is_some());
        let paired: Vec<bool> = self.columns.iter().map(in_paper).collect();
        let head = |axis: &&String| {
            if self.axes.is_data(axis) { "Data set".into() } else { axis.to_string() }
        };
        let title = |column: &Line| match column.metric {
            Some(metric) => metric.title(),
            None if column.labels.is_empty() => "Value".into(),
            None => self.axes.describe(&column.labels),
        };
        let columns = self.columns.iter().map(title).zip(paired.iter().copied());
        Grid {
            heads: heads
                .iter()
                .map(head)
                .chain(self.names_metrics.then(|| "Metric".into()))
                .collect(),
            columns: columns.chain(self.has_floor.then(|| ("Floor".into(), false))).collect(),
            rows: (0..rows.len()).map(|index| self.row(index, &heads, &paired)).collect(),
        }
    }

    pub fn render(&self, caption: Markup) -> Markup {
        let grid = self.grid();
        let is_wide = grid.rows.first().is_some_and(|row| row.values.len() > ROOMY);
        html! {
            .table {
                p.caption { (caption) }
                .scroll { table.numbers.wide[is_wide] { (grid.html()) } }
                @if grid.has_shared() {
                    p.note { (SHARED) }
                }
                @if self.has_floor {
                    p.note {
                        "Floor: real signals in place of generated ones, which is what a perfect "
                        "model would get. It is one draw, so a model may pass it by chance. A row has "
                        "none if the floor had other settings, inputs or numbers of signals."
                    }
                }
                (left_out(self.rows.len(), MAX_ROWS, "rows"))
            }
        }
    }
}
