//! The best candidate on each goal and problem, and whether its lead is established.

use super::{
    search::TRIAL,
    test::{Difference, Verdict, holm},
};
use crate::{
    results::{Cell, Series},
    study::{Axes, Labels},
    told::Goal,
};
use indexmap::IndexMap;
use ordered_float::OrderedFloat;
use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

/// The rounds in which the pairs' own effects are fitted, where some candidates lack some pairs.
const ROUNDS: usize = 50;

type Candidate<'a> = (&'a Labels, &'a Cell<'a>);

pub struct Answer<'a> {
    pub series: &'a Series<'a>,
    pub goal: Goal,
    pub problem: Labels,
    /// Two or more groups, best first. Of equals, the first in the order of the labels.
    pub ranked: Vec<Candidate<'a>>,
    /// The groups that have no value at all.
    pub absent: Vec<&'a Labels>,
    /// The places of the best's rivals: the other models' groups or, if there are none, all others.
    rivals: Vec<usize>,
    /// How far each rival falls short of the best.
    leads: Vec<Difference>,
    /// The greatest of the p-values against the rivals, before and after the correction.
    p: Option<f64>,
    pub corrected: Option<f64>,
}

/// Each cell's mean. Where cells are paired, it is what the cell would have over all the pairs, so
/// that lacking a hard one is no advantage.
fn comparable_means(cells: &[Candidate]) -> Vec<f64> {
    let mut effects: HashMap<usize, (f64, f64)> = HashMap::new();
    let means = |effects: &HashMap<usize, (f64, f64)>| {
        let mean = |(_, cell): &Candidate| {
            let effect = |pair| effects.get(pair).map_or(0.0, |(sum, count)| sum / count);
            let sum: f64 = cell.pairs.iter().map(|(pair, value)| value - effect(pair)).sum();
            if cell.pairs.is_empty() {
                cell.mean().unwrap_or(f64::NAN)
            } else {
                sum / cell.pairs.len() as f64
            }
        };
        Vec::from_iter(cells.iter().map(mean))
    };
    let pairs = |cell: &Cell| Vec::from_iter(cell.pairs.iter().map(|it| it.0));
    let is_ragged = cells.iter().any(|it| pairs(it.1) != pairs(cells[0].1));
    for _ in 0..if is_ragged { ROUNDS } else { 0 } {
        let fitted = means(&std::mem::take(&mut effects));
        for ((_, cell), mean) in cells.iter().zip(fitted) {
            for (pair, value) in &cell.pairs {
                let (sum, count) = effects.entry(*pair).or_default();
                (*sum, *count) = (*sum + value - mean, *count + 1.0);
            }
        }
    }
    means(&effects)
}

/// Sorts cells that have a value, best first.
pub fn rank<'a>(axes: &Axes, goal: Goal, cells: Vec<Candidate<'a>>) -> Vec<Candidate<'a>> {
    let mut scored = Vec::from_iter(comparable_means(&cells).into_iter().zip(cells));
    scored.sort_by_cached_key(|(mean, (group, _))| {
        (OrderedFloat(goal.shortfall(*mean)), axes.order(group))
    });
    scored.into_iter().map(|it| it.1).collect()
}

impl<'a> Answer<'a> {
    fn new(
        axes: &Axes,
        series: &'a Series<'a>,
        goal: Goal,
        problem: Labels,
        cells: Vec<Candidate<'a>>,
    ) -> Option<Self> {
        let (valued, absent): (Vec<_>, Vec<_>) =
            cells.into_iter().partition(|it| it.1.spread.is_some());
        let ranked = Some(rank(axes, goal, valued)).filter(|it| it.len() > 1)?;
        let is_other_model =
            |&place: &usize| axes.model(ranked[place].0) != axes.model(ranked[0].0);
        let mut rivals = Vec::from_iter((1..ranked.len()).filter(is_other_model));
        if rivals.is_empty() {
            rivals.extend(1..ranked.len());
        }
        let origin = if let Goal::Value(best) = goal { best } else { 0.0 };
        let behind = |&place: &usize| {
            let cells = [ranked[place].1, ranked[0].1];
            Difference::of(axes, cells, cells.map(|it| goal.sign(it.mean().unwrap_or(0.0))), origin)
        };
        let leads = Vec::from_iter(rivals.iter().map(behind));
        // A rival further down that never varies, as the best does not, is simply worse.
        let is_plainly_worse =
            |it: &Difference| it.has_enough && it.test.is_none() && it.mean > 0.0;
        let tested = leads[..1].iter().chain(leads[1..].iter().filter(|it| !is_plainly_worse(it)));
        // On the pairs that both have, a rival may even be ahead.
        let mut each = tested.map(|it| it.p().map(|p| if it.mean > 0.0 { p } else { 1.0 }));
        let p = each.try_fold(0.0, |greatest: f64, p| Some(greatest.max(p?)));
        let absent = absent.into_iter().map(|it| it.0).collect();
        Some(Self { series, goal, problem, ranked, absent, rivals, leads, p, corrected: p })
    }

    /// How far the best of the rivals falls short.
    pub fn lead(&self) -> &Difference {
        &self.leads[0]
    }

    /// The best of the rivals.
    pub fn next(&self) -> Candidate<'a> {
        self.ranked[self.rivals[0]]
    }

    /// The first rival that has too few values for a test, or too few in common with the best.
    pub fn untested(&self) -> Option<&'a Labels> {
        self.leads.iter().position(|it| !it.has_enough).map(|at| self.ranked[self.rivals[at]].0)
    }

    /// The best model's second-best swept setting, if the rivals are other models.
    pub fn second_setting(&self) -> Option<Candidate<'a>> {
        (1..self.ranked.len())
            .find(|it| self.rivals.binary_search(it).is_err())
            .map(|it| self.ranked[it])
    }

    /// The best, and the rivals that it does not lead.
    pub fn winners(&self) -> impl Iterator<Item = &'a Labels> {
        let level = self.rivals.iter().zip(&self.leads).take_while(|it| it.1.mean <= 0.0);
        [0].into_iter().chain(level.map(|it| *it.0)).map(|place| self.ranked[place].0)
    }

    pub fn verdict(&self) -> Verdict {
        Verdict::of(self.untested().is_none(), self.p, self.corrected)
    }
}

/// First the goals that the settings list. Of those of one name, the last round of a search, which
/// has the fewest trials, and else the input furthest downstream.
pub fn all<'a>(axes: &Axes, series: &'a [Series<'a>]) -> Vec<Answer<'a>> {
    let mut goals = Vec::from_iter(series.iter().filter(|it| it.is_main() && !it.first.is_floor()));
    goals.sort_by_key(|it| {
        let trials =
            HashSet::<_>::from_iter(it.cells.groups().filter_map(|it| it.get(TRIAL))).len();
        let depth = Reverse(it.first.member.lineage.len());
        it.listed.map_or((usize::MAX, 0, Reverse(0)), |at| (at, trials, depth))
    });
    let mut answers = Vec::new();
    for (series, goal) in goals.into_iter().filter_map(|it| Some((it, it.told.goal?))) {
        let mut problems: IndexMap<Labels, Vec<_>> = IndexMap::new();
        for (group, cell) in series.cells.iter() {
            problems.entry(axes.problem(group)).or_default().push((group, cell));
        }
        problems.sort_by_cached_key(|problem, _| axes.order(problem));
        answers.extend(
            problems
                .into_iter()
                .filter_map(|(problem, cells)| Answer::new(axes, series, goal, problem, cells)),
        );
    }
    holm(answers.iter_mut().filter_map(|it| it.corrected.as_mut()).collect());
    answers
}
