//! Which rows a `select` keeps.

use super::{Expansion, Table, facts::Facts};
use crate::{
    language::{
        check::{declaration::Declaration, select::Select},
        values::{
            axes::{AxisId, PointId},
            fault::{Result, Span},
            params::Params,
        },
    },
    pipeline::{Asks, JobId},
    words,
};
use indexmap::IndexMap;

/// Until the winners are known, so many candidates stand for them, which lets the later stages be checked.
const GUESSES: usize = 1000;
/// The most winners of one stage that are announced.
const ANNOUNCED: usize = 8;
const NAMED_LOSERS: usize = 3;
/// Axes that are usually averaged over.
const REPEATS: [&str; 2] = ["seed", "fold"];

/// For each combination of the labels of `per`, the rows of each candidate.
type Contests = IndexMap<Vec<PointId>, IndexMap<Vec<PointId>, Vec<usize>>>;

impl Expansion {
    fn contests(
        &self,
        select: &Select,
        table: &Table,
        jobs: &[JobId],
        params: &Params,
    ) -> Result<Contests> {
        let named = |names: &[(String, Span)]| -> Result<Vec<AxisId>> {
            let live = names.iter().filter(|(name, _)| !params.cancelled.contains(name));
            let find = |(name, span): &(String, Span)| {
                let axis =
                    self.axes.find(name).map(|it| it.0).filter(|axis| table.axes.contains(axis));
                axis.ok_or_else(|| span.unknown("axis", name, self.axes.all_names(&table.axes)))
            };
            live.map(find).collect()
        };
        let (over, per) = (named(&select.over)?, table.columns(&named(&select.per)?));
        let rest = table.columns(table.axes.iter().filter(|axis| !over.contains(axis)));
        let mut contests = Contests::new();
        for row in (0..table.len()).filter(|&row| self.stays[jobs[row].0 as usize]) {
            let [contest, candidate] =
                [&per, &rest].map(|columns| table.labels(row, columns, &self.axes));
            contests.entry(contest).or_default().entry(candidate).or_default().push(row);
        }
        Ok(contests)
    }

    /// Keeps the winners' rows of `table`, and says whether they are known. They cannot be unless
    /// `is_ready`.
    pub(super) fn keep_winners(
        &mut self,
        (select, table): (&Select, &mut Table),
        is_ready: bool,
        all: &[Declaration],
        params: &Params,
        facts: &Facts,
    ) -> Result<bool> {
        let (stage, jobs) = (self.stages.len(), Vec::from_iter(Self::input_jobs(table, 0)));
        let (name, goal, contests) =
            (&all[stage].name, &select.goal, self.contests(select, table, &jobs, params)?);
        let jobs_of = |rows: &[usize]| Vec::from_iter(rows.iter().map(|&row| jobs[row]));
        let entered =
            Vec::from_iter(contests.values().flat_map(IndexMap::values).flat_map(|it| jobs_of(it)));
        let is_known = is_ready && self.is_answered(stage, Asks::Metrics, &entered, all, facts);

        let (mut kept, mut losers, mut announced) = (Vec::new(), Vec::new(), 0);
        for candidates in contests.values() {
            if !is_known {
                kept.extend(candidates.values().take(GUESSES).flatten());
                continue;
            }
            let sizes = || candidates.values().map(Vec::len);
            if let Some((least, most)) = sizes().min().zip(sizes().max()).filter(|it| it.0 != it.1)
            {
                self.warnings.push(format!(
                    "`{name}` compares means over different numbers of jobs, from {least} to {most}"
                ));
            }
            let mut ranked = Vec::new();
            for (labels, rows) in candidates {
                match self.mean(&jobs_of(rows), goal, all, facts) {
                    Ok(mean) => ranked.push((mean, labels, rows)),
                    Err((job, lack)) => losers.push(format!(
                        "{} {}",
                        self.name(job, all),
                        lack.describe(&goal.metric)
                    )),
                }
            }
            if ranked.is_empty() {
                let first = &losers[losers.len() - candidates.len()];
                return Err(goal.span.fault(format!(
                    "`{name}` has no winner, as no candidate has a value: {first}"
                )));
            }
            // The sort is stable, so of equals the first that the pipeline lists wins.
            ranked.sort_by(|a, b| (goal.loss(a.0) + 0.0).total_cmp(&(goal.loss(b.0) + 0.0)));
            for (place, &(mean, labels, rows)) in ranked.iter().enumerate().take(select.top) {
                kept.extend(rows);
                announced += 1;
                let is_last = place + 1 == select.top;
                let tie = if is_last && ranked.get(place + 1).is_some_and(|it| it.0 == mean) {
                    ", the first of a tie"
                } else {
                    ""
                };
                let winner = self.axes.job_name(name, labels);
                self.notes.extend((announced <= ANNOUNCED).then(|| {
                    format!("{winner} wins with {} {}{tie}", goal.metric, words::figures(mean))
                }));
            }
        }
        if !losers.is_empty() {
            let count = words::count(losers.len(), "candidate");
            let more = if losers.len() > NAMED_LOSERS { "; and more" } else { "" };
            losers.truncate(NAMED_LOSERS);
            self.warnings.push(format!("`{name}` leaves out {count}: {}{more}", losers.join("; ")));
        }
        let is_told = |axis: &str| select.over.iter().chain(&select.per).any(|it| it.0 == axis);
        for axis in
            self.axes.all_names(&table.axes).filter(|it| REPEATS.contains(it) && !is_told(it))
        {
            self.warnings.push(format!(
                "`{name}` picks the luckiest {axis}; `over: [{axis}]` compares the means instead"
            ));
        }
        kept.sort_unstable();
        table.keep_rows(&kept);
        Ok(is_known)
    }
}
