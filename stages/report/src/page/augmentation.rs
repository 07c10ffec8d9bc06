//! The classifier's scores without and with generated positives, beside the pulsar paper's.

use super::{MAX_ROWS, MAX_TABLES, left_out, metrics::averaging, table::spread};
use crate::{
    catalogue::{AUGMENTATION, ROLLED},
    number, paper,
    study::{Axes, Labels, Study, only},
    summary::{Cell, Series, by_input},
    text::phrase,
};
use maud::{Markup, html};

const METRICS: [(&str, &str); 4] =
    [("precision", "Precision"), ("recall", "Recall"), ("f1", "F1"), ("auc", "AUC")];

struct Row<'a> {
    data: Labels,
    training: String,
    cells: [Option<&'a Cell>; 4],
    /// The paper's F1 for its CNN and its ResNet.
    published: Option<[f64; 2]>,
}

/// The two trainings without generated signals stand once for all models that share them.
fn rows<'a>(axes: &Axes, series: &[&'a Series]) -> Vec<Row<'a>> {
    let groups = axes.distinct(series.iter().flat_map(|it| it.cells.keys().cloned()));
    let mut rows: Vec<Row> = Vec::new();
    for groups in groups.chunk_by(|a, b| axes.data_set(a) == axes.data_set(b)) {
        let (data, first) = (only(&groups[0], |axis| axes.is_data(axis)), rows.len());
        let published = axes.data_set(&data).and_then(|label| paper::pulsar_f1(label));
        let trainings = [
            ("imbalanced", "As they are", Some(0)),
            ("oversampled", "Repeated", None),
            ("generated", "With generated", Some(1)),
        ];
        for (training, title, column) in trainings {
            let cells = |group: &Labels| {
                let of =
                    |metric| series.iter().find(|it| it.name == format!("{metric}_{training}"));
                METRICS.map(|(metric, _)| of(metric)?.cells.get(group))
            };
            let values = |group: &Labels| cells(group).map(|cell| cell.map(|it| &it.values));
            let shared =
                training != "generated" && groups.iter().all(|it| values(it) == values(&groups[0]));
            for group in &groups[..if shared { 1 } else { groups.len() }] {
                let own = axes.describe(&only(group, |axis| !shared && !axes.is_data(axis)));
                let is_wgan = axes.model(group).is_none_or(|model| model == "wgan")
                    && cells(group).iter().flatten().all(|cell| !cell.is_other_method);
                let is_papers = shared || is_wgan;
                // Rolled images are real ones, and their label says so.
                let is_rolled = axes.model(group).is_some_and(|model| model == ROLLED);
                let title = if training == "generated" && is_rolled { "" } else { title };
                let published =
                    published.zip(column.filter(|_| is_papers)).map(|(f1, at)| f1.map(|it| it[at]));
                if cells(group).iter().any(Option::is_some) {
                    let data = if rows.len() == first { data.clone() } else { Labels::new() };
                    rows.push(Row {
                        data,
                        training: phrase([title, &own]),
                        cells: cells(group),
                        published,
                    });
                }
            }
        }
    }
    rows
}

fn cell(cell: Option<&Cell>) -> Markup {
    let Some(cell) = cell else { return html! { td.absent { "–" } } };
    html! {
        td {
            @if let Some(values) = cell.spread { (spread(&values.texts(Some(3)), cell.values.len() > 1, false)) }
            @if let Some(shortfall) = cell.shortfall() { span.shortfall { (shortfall) } }
        }
    }
}

fn table(axes: &Axes, series: &[&Series]) -> Markup {
    let rows = rows(axes, series);
    let (named, compared) = (axes.data.is_some(), rows.iter().any(|row| row.published.is_some()));
    html! {
        .table {
            p.caption { b { "A classifier of the rare class, by its training positives." } " " (averaging(axes, series)) }
            .scroll { table.numbers.dense {
                thead { tr {
                    @if named { th.label { "Data set" } }
                    th.label { "Positives" }
                    @for (_, title) in METRICS { th { (title) } }
                    @if compared { th.paper { "Paper's F1:" br; "CNN" } th.paper { "ResNet" } }
                } }
                tbody { @for row in rows.iter().take(MAX_ROWS) {
                    tr.first[!row.data.is_empty()] {
                        @if named { th.label { (axes.describe(&row.data)) } }
                        th.label { (row.training) }
                        @for it in row.cells { (cell(it)) }
                        @if compared { @for at in 0..2 {
                            td.paper { (row.published.map_or("–".into(), |f1| number::fixed(f1[at], 3))) }
                        } }
                    }
                } }
            } }
            (left_out(rows.len(), MAX_ROWS, "rows"))
            @if compared {
                p.note {
                    "Paper: Bao et al. (2022), on real HTRU candidates and with its own classifiers. "
                    "Compare the gains, and not the levels."
                }
            }
        }
    }
}

pub fn tables(study: &Study, series: &[Series]) -> Markup {
    let inputs = by_input(series.iter().filter(|it| it.uses == AUGMENTATION));
    html! {
        @for series in inputs.iter().take(MAX_TABLES) { (table(&study.axes, series)) }
        @if !inputs.is_empty() {
            p.note {
                "Each training takes the same steps, and is tested on as many held-out positives as "
                "negatives. Repeating the positives adds nothing new and mostly "
                "moves the classifier's threshold, so it is the control that generated ones must beat. "
                "AUC does not depend on that threshold."
            }
        }
    }
}
