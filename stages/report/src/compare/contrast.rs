//! Each model, and each value of a sweep, against its baseline.

use super::{
    Findings,
    search::TRIAL,
    test::{Difference, Verdict, holm},
};
use crate::{
    results::{Cell, Series},
    study::{Axes, Labels, agree, join, only},
    text::list,
    told::{Baseline, Label, setting},
};
use anyhow::{Result, bail};

/// The contrasts along the models' axis, or along one sweep.
pub struct Family<'a> {
    pub baseline: Labels,
    pub of_models: bool,
    pub contrasts: Vec<Contrast<'a>>,
}

/// One metric of one group, less the baseline's.
pub struct Contrast<'a> {
    pub series: &'a Series<'a>,
    /// What differs from the baseline, and the other labels of the two groups.
    pub subject: Labels,
    pub labels: Labels,
    /// The subject's, then the baseline's. Each has a value.
    pub cells: [&'a Cell<'a>; 2],
    pub difference: Difference,
    pub corrected: Option<f64>,
}

impl Contrast<'_> {
    pub fn verdict(&self) -> Verdict {
        Verdict::of(self.difference.has_enough, self.difference.p(), self.corrected)
    }

    /// What the subject is, beside the baseline.
    pub fn direction(&self) -> &'static str {
        let baseline = self.cells[1].mean().unwrap_or(0.0);
        let subject = baseline + self.difference.mean;
        match self.series.told.goal {
            Some(goal) if goal.shortfall(subject) < goal.shortfall(baseline) => "better",
            Some(_) => "worse",
            None if self.difference.mean > 0.0 => "higher",
            None => "lower",
        }
    }
}

fn along<'a>(axes: &Axes, series: &'a Series<'a>, baseline: &Labels) -> Vec<Contrast<'a>> {
    let valued = || series.cells.iter().filter(|it| it.1.spread.is_some());
    let has_axes = |group: &Labels| baseline.keys().all(|axis| group.contains_key(axis));
    let rest = |group: &Labels| only(group, |axis| !baseline.contains_key(axis));
    let baselines = Vec::from_iter(valued().filter(|it| has_axes(it.0) && agree(it.0, baseline)));
    let scale = |cell: &Cell<'a>| {
        series.told.scale.as_ref().map(|it| setting(cell.entries[0].settings(), it))
    };
    let mut found = Vec::new();
    for (group, cell) in valued().filter(|it| has_axes(it.0) && !agree(it.0, baseline)) {
        // Where a model depends on one sweep and the baseline on another, each meets each.
        let own = rest(group);
        for (other, theirs) in
            baselines.iter().filter(|it| agree(it.0, &own) && scale(it.1) == scale(cell))
        {
            found.push(Contrast {
                series,
                subject: only(group, |axis| baseline.contains_key(axis)),
                labels: join(&own, &rest(other)),
                cells: [cell, theirs],
                difference: Difference::of(axes, [cell, theirs], [1.0; 2], 0.0),
                corrected: None,
            });
        }
    }
    found
}

/// The baseline's labels on axes that change together: the first that has the one in the settings.
fn baseline(findings: &Findings, along: &[String]) -> Result<Option<Labels>> {
    let (study, axes) = (findings.study, &findings.study.axes);
    let stops =
        study.entries.iter().map(|it| only(&it.group, |axis| along.iter().any(|it| it == axis)));
    let stops = axes.distinct(stops.filter(|it| it.len() == along.len()));
    let wanted = along.iter().find_map(|axis| match study.report.baseline.as_ref()? {
        Baseline::ByAxis(labels) => Some((axis, labels.get(axis)?.to_string())),
        Baseline::Label(label) => {
            (axes.is_model(axis) || axes.model.is_none()).then(|| (axis, label.to_string()))
        }
    });
    let Some((axis, label)) = wanted.filter(|_| stops.len() > 1) else {
        return Ok(stops.into_iter().next());
    };
    let found = stops.iter().find(|stop| Label::same(&stop[axis], &label));
    if found.is_none() && axes.is_model(axis) {
        bail!("baseline: no model is `{label}`; the models are: {}", list(&axes.labels[axis]));
    }
    Ok(found.or(stops.first()).cloned())
}

/// All are corrected together. The trials of a search are only ranked.
pub fn all<'a>(findings: &Findings<'a>) -> Result<Vec<Family<'a>>> {
    let (study, axes) = (findings.study, &findings.study.axes);
    let is_tested =
        |it: &&Series| it.is_main() && it.told.test != Some(false) && !findings.is_ranked(it);
    let mut families = Vec::new();
    for sweep in
        axes.model.iter().map(std::slice::from_ref).chain(axes.sweeps.iter().map(Vec::as_slice))
    {
        let Some(baseline) = baseline(findings, sweep)?.filter(|it| !it.contains_key(TRIAL)) else {
            continue;
        };
        let series = findings.series.iter().filter(is_tested);
        let mut contrasts =
            Vec::from_iter(series.flat_map(|series| along(axes, series, &baseline)));
        let has_value = |it: &Series| {
            it.cells.iter().any(|(group, cell)| agree(group, &baseline) && cell.spread.is_some())
        };
        let tested = || findings.series.iter().filter(is_tested);
        if tested().count() > 0 && !tested().any(has_value) {
            study.leave_out(format!(
                "Nothing is tested against {}, which has no value.",
                axes.describe(&baseline)
            ));
        }
        contrasts.sort_by_cached_key(|it| (axes.order(&it.subject), axes.order(&it.labels)));
        contrasts.iter_mut().for_each(|it| it.corrected = it.difference.p());
        families.push(Family { of_models: axes.is_model(&sweep[0]), baseline, contrasts });
    }
    let has = |axis: Option<&String>, label: &Label| {
        let axes = axes.labels.iter().filter(|it| axis.is_none_or(|axis| axis == it.0));
        axes.flat_map(|it| it.1).any(|it| Label::same(it, &label.to_string()))
    };
    let unknown = match &study.report.baseline {
        Some(Baseline::Label(label)) => Some(label).filter(|label| !has(None, label)),
        Some(Baseline::ByAxis(labels)) => {
            labels.iter().find(|it| !has(Some(it.0), it.1)).map(|it| it.1)
        }
        None => None,
    };
    // `--where` may have left it out, so this is no error.
    if let Some(label) = unknown {
        study.leave_out(format!(
            "No job has the baseline's label `{label}`, so the first label stands in."
        ));
    }
    families.retain(|family| !family.contrasts.is_empty());
    holm(
        families
            .iter_mut()
            .flat_map(|it| &mut it.contrasts)
            .filter_map(|it| it.corrected.as_mut())
            .collect(),
    );
    Ok(families)
}
