//! The warnings that stages and users attach to metrics.

use super::{Findings, test::ALPHA};
use crate::{
    number::significant,
    results::{Cell, Series},
    study::Axes,
    text::list,
    told::Alarm,
};

pub struct Notice {
    pub is_warning: bool,
    pub headline: String,
    pub rest: String,
}

/// A group's greatest value, and whether chance explains it.
fn worst(series: &Series, alarm: &Alarm, cell: &Cell) -> Option<(f64, bool)> {
    let values = cell.entries.iter().filter_map(|it| Some((*it.metrics.get(series.name)?, it)));
    let (value, entry) = values.filter(|it| it.0.is_finite()).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let p = alarm.p.as_ref().and_then(|name| entry.metrics.get(name));
    Some((value, alarm.unsure.is_some() && p.is_some_and(|&p| p >= ALPHA)))
}

fn of_series(axes: &Axes, series: &Series, alarm: &Alarm) -> Vec<Notice> {
    let mut groups = Vec::from_iter(
        series.cells.iter().filter_map(|it| Some((it, worst(series, alarm, it.1)?))),
    );
    groups.sort_by_cached_key(|((group, _), _)| axes.order(group));
    let (raised, calm): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(|(_, it)| it.0 >= alarm.from);
    let mut notices = Vec::new();
    for (is_sure, headline) in [(true, Some(&alarm.sure)), (false, alarm.unsure.as_ref())] {
        let places =
            raised.iter().filter(|(_, it)| it.1 != is_sure).map(|((group, cell), (value, _))| {
                let name =
                    if group.is_empty() { series.input().into() } else { axes.describe(group) };
                format!(
                    "{name} ({}{})",
                    if cell.values.len() > 1 { "up to " } else { "" },
                    significant(*value, 2)
                )
            });
        let (places, why) = (list(places), alarm.why.as_deref().unwrap_or_default());
        if let Some(headline) = headline.filter(|_| !places.is_empty()) {
            let doubt = if is_sure { "" } else { " Here chance may explain it." };
            let rest = format!(" in: {places}. {why}{doubt}");
            notices.push(Notice { is_warning: is_sure, headline: headline.clone(), rest });
        }
    }
    if let Some((clear, most)) =
        alarm.clear.as_ref().zip(calm.iter().map(|(_, it)| it.0).reduce(f64::max))
    {
        let headline = format!("{clear}{}.", if raised.is_empty() { "" } else { " elsewhere" });
        let rest =
            format!(" {} is at most {} in any job.", series.full_title(), significant(most, 2));
        notices.push(Notice { is_warning: false, headline, rest });
    }
    notices
}

pub fn all(findings: &Findings) -> Vec<Notice> {
    let alarms = findings.series.iter().filter(|it| !it.first.is_floor());
    let alarms = alarms.filter_map(|it| Some((it, it.told.alarm.as_ref()?)));
    alarms.flat_map(|(series, alarm)| of_series(&findings.study.axes, series, alarm)).collect()
}
