//! `search:`, which adds the axis `trial`, and gives each trial a value of each param in its space.

mod dimension;
#[cfg(test)]
mod tests;
mod trials;

use super::{select::Goal, tpe};
use crate::language::{
    read::fields::{self, GOAL, SEARCH},
    values::{
        amounts::count,
        axes::{Axes, AxisId},
        fault::{Result, Span},
        limits,
        node::{Kind, Node},
        params::{Params, Swept},
    },
};
use dimension::Dimension;
use std::ops::Range;
use trials::Trials;

pub const TRIAL: &str = "trial";
/// The trials that an adaptive search proposes at once, unless it says otherwise.
const ROUND: usize = 4;

pub struct Search {
    pub axis: AxisId,
    pub trials: usize,
    span: Span,
    /// Each param's path, with its values.
    space: Vec<(String, Dimension)>,
    pub adaptive: Option<Adaptive>,
    proposed: Trials,
    /// Each trial's values. One that is not proposed yet has random ones, as a guess.
    values: Vec<Vec<Node>>,
}

pub struct Adaptive {
    pub stage: (String, Span),
    pub goal: Goal,
    round: usize,
}

/// How many trials an adaptive search draws at random: whole rounds.
fn at_random(round: usize) -> usize {
    tpe::FIRST.next_multiple_of(round)
}

fn values_at(space: &[(String, Dimension)], point: &[f64], span: Span) -> Vec<Node> {
    space.iter().zip(point).map(|(it, &share)| it.1.at(share, span)).collect()
}

impl Search {
    /// Makes the params of its space follow a new axis, but for those that `is_taken` by an override.
    /// If none is left, there is no search.
    pub fn declare(
        section: &Node,
        is_taken: impl Fn(&str) -> bool,
        params: &mut Params,
        axes: &mut Axes,
    ) -> Result<Option<Self>> {
        if section.keys().next().is_none() {
            return Ok(None);
        }
        let (entries, span) = (section.mapping("fields")?, section.span);
        fields::check(entries, SEARCH)?;
        let needed = |name| {
            section.field(name).ok_or_else(|| span.fault(format!("a search needs `{name}`")))
        };
        let fixed = |name| section.field(name).map(|it| params.fixed(it)).transpose();
        let given = params.fixed(needed("trials")?)?;
        let (trials, seed) =
            (count(&given, 1)? as usize, fixed("seed")?.map_or(Ok(0), |it| count(&it, 0))?);
        let adaptive = match fixed("method")? {
            Some(method) if method.label() == "tpe" => {
                let goal = fixed("goal")?.ok_or_else(|| {
                    method
                        .span
                        .fault("`tpe` needs a goal, such as `goal: {stage: fit, max: accuracy}`")
                })?;
                fields::check(
                    goal.mapping("fields, such as `{stage: fit, max: accuracy}`")?,
                    GOAL,
                )?;
                let stage = goal.field("stage").ok_or_else(|| {
                    goal.span.fault("the goal needs the `stage` that measures it")
                })?;
                let round = fixed("round")?.map_or(Ok(ROUND as u32), |it| count(&it, 1))? as usize;
                Some(Adaptive {
                    stage: (stage.scalar("a stage's name")?, stage.span),
                    goal: Goal::read(&goal)?,
                    round,
                })
            }
            Some(method) if method.label() != "random" => {
                return Err(method.span.unknown("method", &method.label(), ["random", "tpe"]));
            }
            None if section.field("goal").is_some() => {
                return Err(entries["goal"]
                    .key
                    .fault("a random search has no use for a goal")
                    .hint("add `method: tpe`, or say `method: random`"));
            }
            _ => None,
        };
        let most = if adaptive.is_some() { limits::ADAPTIVE_TRIALS } else { limits::JOBS };
        if trials > most {
            return Err(given.span.fault(format!("this search can have at most {most} trials")));
        }

        let (mut space, mut spans) = (Vec::new(), Vec::new());
        let written = needed("space")?.mapping("params, such as `{rate: !log [1e-4, 1e-1]}`")?;
        for (path, entry) in written.iter().filter(|it| !it.1.value.is_null()) {
            crate::language::read::argument::check_path(path, entry.key)?;
            let dimension = Dimension::read(&entry.value, params)?;
            if is_taken(path) {
                continue;
            } else if params.swept.iter().any(|it| it.path == *path) {
                return Err(entry.key.fault(format!("`{path}` is both swept and searched")));
            }
            space.push((path.clone(), dimension));
            spans.push(entry.key);
        }
        if written.is_empty() {
            return Err(entries["space"].key.fault("the space has no params"));
        } else if space.is_empty() {
            params.cancelled.push(TRIAL.into());
            return Ok(None);
        } else if params.has(TRIAL) || space.iter().any(|it| it.0 == TRIAL) {
            return Err(
                span.fault("a search adds the axis `trial`, so no param can have that name")
            );
        }
        let axis = axes.add_sweep(&[TRIAL]);
        let paths =
            [(TRIAL, span)].into_iter().chain(space.iter().map(|it| it.0.as_str()).zip(spans));
        params.swept.extend(paths.enumerate().map(|(part, (path, span))| Swept {
            path: path.into(),
            span,
            axis,
            part,
        }));
        params.swept.sort_by_key(|swept| swept.path.len());
        params.searched = Some(axis);
        // No stage need mention the trial's number.
        params.trace([TRIAL], |_| None);

        let first = adaptive.as_ref().map_or(trials, |it| at_random(it.round).min(trials));
        let mut proposed = Trials::new(seed, space.iter().map(|it| (it.0.clone(), it.1.side())));
        let values = Vec::from_iter((0..trials).map(|trial| {
            if trial < first {
                values_at(&space, proposed.add(), span)
            } else {
                values_at(&space, &proposed.random_point(trial, 0), span)
            }
        }));
        Ok(Some(Self { axis, trials, span, space, adaptive, proposed, values }))
    }

    /// The trials whose results the next round waits for. There are none once all are proposed.
    pub fn awaited(&self) -> Range<usize> {
        if self.proposed.points.len() < self.trials {
            self.proposed.ranking.results..self.proposed.points.len()
        } else {
            0..0
        }
    }

    /// How many trials come before the round in which `trial` is proposed.
    pub fn guides(&self, trial: usize) -> usize {
        let round = self.adaptive.as_ref().map_or(usize::MAX, |it| it.round);
        Some(trial / round * round).filter(|&before| before >= tpe::FIRST).unwrap_or(0)
    }

    /// Proposes the next round, given the loss of each of the [`Self::awaited`] trials.
    pub fn propose(&mut self, losses: Vec<Option<f64>>) {
        self.proposed.ranking.extend(losses);
        let round = self.adaptive.as_ref().map_or(0, |it| it.round);
        for values in self.values[self.proposed.points.len()..].iter_mut().take(round) {
            *values = values_at(&self.space, self.proposed.add(), self.span);
        }
    }

    /// The [`Self::awaited`] trials, and one guess to stand for the later ones. `None` once all are
    /// proposed.
    pub fn round(&self) -> Option<Range<usize>> {
        Some(self.awaited()).filter(|it| !it.is_empty()).map(|it| it.start..it.end + 1)
    }

    /// Adds a point to the axis for each of these trials.
    pub fn add_points(&self, trials: Range<usize>, axes: &mut Axes) {
        for (trial, values) in trials.clone().zip(&self.values[trials]) {
            let values = self.space.iter().map(|it| it.0.clone()).zip(values.iter().cloned());
            let label = Node::new(Kind::Number(trial.into()), self.span);
            axes.add_trial(self.axis, label, values, trial >= self.proposed.points.len());
        }
    }
}
