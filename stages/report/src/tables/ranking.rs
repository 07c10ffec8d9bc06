//! The trials of a search, best first.

use super::{Column, Grid, Value, metrics};
use crate::{
    compare::{Findings, search::Ranking},
    figures::choice::model_color,
    number,
};

pub fn grid(findings: &Findings, ranking: &Ranking) -> Grid {
    let (axes, input, goal) = (&findings.study.axes, ranking.series[0].input(), ranking.goal());
    let columns = goal.iter().map(|_| Column::numbers("Rank"));
    let columns = columns.chain(ranking.params.iter().map(|it| {
        let is_text = it.values.iter().flatten().any(|it| crate::study::numeric(it).is_none());
        Column { is_text, ..Column::numbers(axes.title(&it.name)) }
    }));
    let columns =
        Vec::from_iter(columns.chain(ranking.series.iter().map(|it| Column::numbers(it.title()))));

    let (mut rows, mut rank) = (Vec::new(), 0);
    for (index, trial) in ranking.trials.iter().enumerate() {
        let is_new_problem =
            ranking.trials[..index].last().is_none_or(|it| axes.problem(it) != axes.problem(trial));
        rank = if is_new_problem { 1 } else { rank + 1 };
        let has_value = |it: &crate::results::Series| {
            it.cells.at(trial).is_some_and(|it| it.1.spread.is_some())
        };
        let rank = goal.map(|it| if has_value(it) { Value::count(rank) } else { Value::default() });
        let params = ranking.params.iter().map(|param| {
            let mut value = param.values[index].as_deref().map(Value::text).unwrap_or_default();
            // A value drawn at random has seventeen digits, which the CSV file keeps.
            if let Some(number) =
                value.number.filter(|it| it.fract() != 0.0 && value.text.len() > 8)
            {
                value.text = number::brief(number);
            }
            Value { color: axes.is_model(&param.name).then(|| model_color(axes, trial)), ..value }
        });
        let metrics = ranking.series.iter().map(|it| {
            it.cells.at(trial).map(|(_, cell)| Value::cell(it, cell)).unwrap_or_default()
        });
        rows.push(rank.into_iter().chain(params).chain(metrics).collect());
    }
    let order =
        goal.and_then(|it| Some(format!("By {}: {}. ", it.title(), it.told.goal?.describe())));
    Grid {
        about: order.unwrap_or_default() + &metrics::averaging(axes, &ranking.series[..1]),
        notes: Vec::from_iter(metrics::constants(findings.series, input)),
        ..Grid::new(
            input,
            &axes.heading(&format!("The {} trials of {input}", number::count(rows.len()))),
            columns,
            rows,
        )
    }
}
