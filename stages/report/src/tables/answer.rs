//! The best candidate on each goal and problem.

use super::{Column, Grid, Value};
use crate::{
    compare::{
        Findings,
        answer::Answer,
        test::{ALPHA, Verdict},
    },
    number::significant,
    study::Axes,
};

/// The winner, or the word for there being several.
fn best(axes: &Axes, answer: &Answer) -> Value {
    match answer.winners().count() {
        1 => Value {
            shortfall: answer.ranked[0].1.shortfall(),
            ..Value::candidate(axes, answer.ranked[0].0)
        },
        count => Value::text(format!("a tie of {count}")),
    }
}

fn method() -> String {
    format!(
        "A lead is established if the best differs from every rival, which is each setting of each other model if there is one, at a p-value under {ALPHA} after Holm's \
         correction for all the goals and problems. It is suggestive if it does so only before."
    )
}

/// A row for each goal and problem.
pub fn in_full(findings: &Findings) -> Grid {
    let axes = &findings.study.axes;
    let titles = axes
        .per
        .iter()
        .map(|axis| axes.title(axis))
        .chain(["Goal", "Best", "Verdict"].map(String::from));
    let mut columns = Vec::from_iter(titles.map(Column::texts));
    columns.extend([Column::numbers("Value"), Column::texts("Next")]);
    columns.extend(["Lead", "95% interval", "Corrected p"].map(Column::numbers));
    let row = |it: &Answer| {
        let problem = axes.per.iter().map(|axis| Value::label(axes, axis, &it.problem));
        let verdict = Value {
            is_strong: it.verdict() == Verdict::Established,
            ..Value::text(it.verdict().words())
        };
        let rest = [
            Value { aside: Some(it.goal.describe()), ..Value::text(it.series.full_title()) },
            best(axes, it),
            verdict,
            Value { shortfall: None, ..Value::cell(it.series, it.ranked[0].1) },
            Value::candidate(axes, it.next().0),
            Value::significant(Some(it.lead().mean), 3),
            super::contrasts::interval(it.lead()),
            Value::significant(it.corrected, 2),
        ];
        problem.chain(rest).collect()
    };
    let rows = findings.answers.iter().map(row).collect();
    Grid {
        notes: vec![method()],
        ..Grid::new("answer", &axes.heading("The best on each goal"), columns, rows)
    }
}

/// A row for each goal, and a column for each problem.
pub fn in_brief(findings: &Findings) -> Grid {
    let axes = &findings.study.axes;
    let problems = axes.distinct(findings.answers.iter().map(|it| it.problem.clone()));
    let titles =
        problems.iter().map(|it| if it.is_empty() { "Best".into() } else { axes.describe(it) });
    let columns = ["Goal".into()].into_iter().chain(titles).map(Column::texts).collect();
    let row = |answers: &[Answer]| {
        let cell = |it: &Answer| Value {
            aside: (it.lead().mean > 0.0).then(|| {
                format!("by {}, {}", significant(it.lead().mean, 2), it.verdict().words())
            }),
            is_strong: it.verdict() == Verdict::Established,
            ..best(axes, it)
        };
        let cells = problems
            .iter()
            .map(|problem| answers.iter().find(|it| it.problem == *problem).map(cell));
        let goal = Value {
            aside: Some(answers[0].goal.describe()),
            ..Value::text(answers[0].series.full_title())
        };
        [goal].into_iter().chain(cells.map(Option::unwrap_or_default)).collect()
    };
    let rows =
        findings.answers.chunk_by(|a, b| std::ptr::eq(a.series, b.series)).map(row).collect();
    Grid {
        about: "With its lead over the next. Bold where that is established.".into(),
        notes: vec![method()],
        ..Grid::new("answer in brief", &axes.heading("The best on each goal"), columns, rows)
    }
}
