//! Whether models, or the values of a sweep, differ from their baseline: in words and in a table.

use super::{Column, Grid, Value, grid::used_axes};
use crate::{
    compare::{
        contrast::{Contrast, Family},
        test::{ALPHA, Difference, FEWEST, Verdict},
    },
    number::{self, significant},
    study::{Axes, Labels},
    text::{list, phrase},
};
use indexmap::IndexMap;

pub fn interval(difference: &Difference) -> Value {
    let Some(ends) = difference.test.map(|test| test.interval()) else { return Value::default() };
    let [low, high] = ends.map(|end| significant(end, 3));
    Value {
        in_full: Some(format!("{:?} to {:?}", ends[0], ends[1])),
        ..Value::text(format!("{low} to {high}"))
    }
}

fn verdict(contrast: &Contrast) -> Value {
    let verdict = contrast.verdict();
    let text = match verdict {
        Verdict::Established | Verdict::Suggestive => {
            format!("{}: {}", verdict.words(), contrast.direction())
        }
        _ => verdict.words().into(),
    };
    let has_gaps = contrast.cells.iter().any(|cell| !cell.missing.is_empty());
    Value {
        is_strong: verdict == Verdict::Established,
        shortfall: has_gaps.then(|| "leaves out jobs without a value".into()),
        ..Value::text(text)
    }
}

fn in_words(axes: &Axes, contrasts: &[Contrast], names_subjects: bool) -> String {
    let with = |verdict| contrasts.iter().filter(move |it| it.verdict() == verdict);
    let tested = contrasts.iter().filter(|it| it.corrected.is_some()).count();
    let mut places: IndexMap<&str, Vec<String>> = IndexMap::new();
    for it in with(Verdict::Established) {
        let subject = if names_subjects { axes.describe(&it.subject) } else { String::new() };
        places.entry(it.direction()).or_default().push(phrase([
            &*axes.describe(&it.labels),
            &subject,
            &it.series.full_title(),
        ]));
    }
    let mut words = match with(Verdict::Established).count() {
        _ if with(Verdict::TooFew).count() == contrasts.len() => format!(
            "No difference can be established from fewer than {FEWEST} values a side: they do not tell an effect from luck."
        ),
        0 => format!(
            "No difference is established by the tests here ({tested}). That does not show equality: the intervals say how large one may be."
        ),
        count => format!("A difference is established by {count} of {tested} tests."),
    };
    words.extend(
        places
            .into_iter()
            .map(|(direction, places)| format!(" It is {direction} in: {}.", list(places))),
    );
    match with(Verdict::Suggestive).count() {
        0 => words,
        count => format!(
            "{words} Suggestive, but not beyond what so many tests may give by chance: {count} of {tested}."
        ),
    }
}

fn grid(axes: &Axes, family: &Family, contrasts: &[Contrast]) -> Grid {
    let subject = match family.of_models {
        true => axes.describe(&contrasts[0].subject),
        false => format!("Each value of {}", list(family.baseline.keys())),
    };
    let shown = |it: &Contrast| {
        if family.of_models {
            it.labels.clone()
        } else {
            crate::study::join(&it.labels, &it.subject)
        }
    };
    let labels: Vec<Labels> = contrasts.iter().map(shown).collect();
    let heads = used_axes(axes, labels.iter());
    let mut columns = Vec::from_iter(
        heads.iter().map(|axis| axes.title(axis)).chain(["Metric".into()]).map(Column::texts),
    );
    columns.extend(["Difference", "95% interval", "p", "Corrected"].map(Column::numbers));
    columns.push(Column::texts("Verdict"));
    let row = |(it, labels): (&Contrast, &Labels)| {
        let rest = [
            Value::text(it.series.full_title()),
            Value::significant(Some(it.difference.mean), 3),
            interval(&it.difference),
            Value::significant(it.difference.test.map(|test| test.p), 2),
            Value::significant(it.corrected, 2),
            verdict(it),
        ];
        heads.iter().map(|axis| Value::label(axes, axis, labels)).chain(rest).collect()
    };
    let title = format!("{subject} against {}", axes.describe(&family.baseline));
    Grid {
        about: in_words(axes, contrasts, !family.of_models),
        ..Grid::new(
            &title,
            &axes.heading(&title),
            columns,
            contrasts.iter().zip(&labels).map(row).collect(),
        )
    }
}

/// One for each model, and one for each sweep.
pub fn grids(axes: &Axes, families: &[Family]) -> Vec<Grid> {
    let of_family = |family: &Family| {
        let parts = family.contrasts.chunk_by(|a, b| !family.of_models || a.subject == b.subject);
        Vec::from_iter(parts.map(|contrasts| grid(axes, family, contrasts)))
    };
    families.iter().flat_map(of_family).collect()
}

pub fn method(axes: &Axes, families: &[Family]) -> String {
    let test = match axes.paired.join(" and ").as_str() {
        "" => "Welch's t interval for the difference of the means, each on its own. It takes the jobs as independent and \
               roughly normal, which a few of them cannot confirm, and it holds for these data.".into(),
        paired => format!(
            "The paired t interval, from the differences at each {paired}, each on its own. It takes the pairs as independent. \
             Folds of one data set share their training data, so for them it is somewhat too narrow."
        ),
    };
    let count =
        families.iter().flat_map(|it| &it.contrasts).filter(|it| it.corrected.is_some()).count();
    format!(
        "{test} A difference from a baseline is established if its p-value stays under {ALPHA} after Holm's correction for all \
         {} such tests, and suggestive if it is so only before.",
        number::count(count)
    )
}
