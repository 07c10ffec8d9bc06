//! The best candidate on each goal and problem, and whether its lead is established.

use super::test::{Difference, Verdict, holm};
use crate::{
    results::{Cell, Series},
    study::{Axes, Labels},
    told::Goal,
};
use indexmap::IndexMap;
use ordered_float::OrderedFloat;
use std::cmp::Reverse;

pub struct Answer<'a> {
    pub series: &'a Series<'a>,
    pub goal: Goal,
    pub problem: Labels,
    /// Two or more groups, best first. Of equals, the first in the order of the labels.
    pub ranked: Vec<(&'a Labels, &'a Cell<'a>)>,
    /// The places of the best's rivals: the other models' groups or, if there are none, all others.
    rivals: Vec<usize>,
    /// How far the first rival falls short of the best.
    pub lead: Difference,
    /// Whether the best and each rival have enough values for a test.
    has_enough: bool,
    /// The greatest of the p-values against each rival, before and after the correction.
    pub p: Option<f64>,
    pub corrected: Option<f64>,
}

impl<'a> Answer<'a> {
    fn new(
        axes: &Axes,
        series: &'a Series<'a>,
        goal: Goal,
        problem: Labels,
        mut ranked: Vec<(&'a Labels, &'a Cell<'a>)>,
    ) -> Self {
        ranked.sort_by_cached_key(|(group, cell)| {
            (OrderedFloat(shortfall(goal, cell)), axes.order(group))
        });
        let origin = if let Goal::Value(best) = goal { best } else { 0.0 };
        let behind = |rival: &(&Labels, &Cell)| {
            let cells = [rival.1, ranked[0].1];
            Difference::of(axes, cells, cells.map(|it| goal.sign(it.mean().unwrap_or(0.0))), origin)
        };
        let is_other_model =
            |&place: &usize| axes.model(ranked[place].0) != axes.model(ranked[0].0);
        let mut rivals = Vec::from_iter((1..ranked.len()).filter(is_other_model));
        if rivals.is_empty() {
            rivals.extend(1..ranked.len());
        }
        let (mut has_enough, mut p) = (true, Some(0.0f64));
        for difference in rivals.iter().map(|&place| behind(&ranked[place])) {
            has_enough &= difference.has_enough;
            // On the pairs that both have, a rival may even be ahead.
            let own = difference.p().map(|p| if difference.mean > 0.0 { p } else { 1.0 });
            p = p.zip(own).map(|(a, b)| a.max(b));
            if !has_enough {
                break;
            }
        }
        Self {
            series,
            goal,
            problem,
            lead: behind(&ranked[rivals[0]]),
            ranked,
            rivals,
            has_enough,
            p,
            corrected: p,
        }
    }

    /// How much worse the first rival's mean is.
    pub fn margin(&self) -> f64 {
        shortfall(self.goal, self.next().1) - shortfall(self.goal, self.ranked[0].1)
    }

    /// The best of the rivals.
    pub fn next(&self) -> (&'a Labels, &'a Cell<'a>) {
        self.ranked[self.rivals[0]]
    }

    /// The best model's second-best swept setting, if the rivals are other models.
    pub fn second_setting(&self) -> Option<(&'a Labels, &'a Cell<'a>)> {
        (1..self.ranked.len())
            .find(|it| self.rivals.binary_search(it).is_err())
            .map(|it| self.ranked[it])
    }

    /// The best, and the rivals that have the same mean.
    pub fn winners(&self) -> impl Iterator<Item = &'a Labels> {
        let best = shortfall(self.goal, self.ranked[0].1);
        let all = [0].iter().chain(&self.rivals).map(|&place| self.ranked[place]);
        all.take_while(move |it| shortfall(self.goal, it.1) == best).map(|it| it.0)
    }

    pub fn verdict(&self) -> Verdict {
        Verdict::of(self.has_enough, self.p, self.corrected)
    }
}

pub fn shortfall(goal: Goal, cell: &Cell) -> f64 {
    cell.mean().map_or(f64::INFINITY, |mean| goal.shortfall(mean))
}

/// First the goals that the settings list; of those of one name, the input furthest downstream.
pub fn all<'a>(axes: &Axes, series: &'a [Series<'a>]) -> Vec<Answer<'a>> {
    let mut goals = Vec::from_iter(series.iter().filter(|it| it.is_main() && !it.first.is_floor()));
    goals.sort_by_key(|it| {
        it.listed
            .map_or((usize::MAX, Reverse(0)), |at| (at, Reverse(it.first.member.lineage.len())))
    });
    let mut answers = Vec::new();
    for (series, goal) in goals.into_iter().filter_map(|it| Some((it, it.told.goal?))) {
        let mut problems: IndexMap<Labels, Vec<_>> = IndexMap::new();
        for (group, cell) in series.cells.iter().filter(|it| it.1.spread.is_some()) {
            problems.entry(axes.problem(group)).or_default().push((group, cell));
        }
        problems.sort_by_cached_key(|problem, _| axes.order(problem));
        let contested = problems.into_iter().filter(|it| it.1.len() > 1);
        answers.extend(
            contested.map(|(problem, cells)| Answer::new(axes, series, goal, problem, cells)),
        );
    }
    holm(answers.iter_mut().filter_map(|it| it.corrected.as_mut()).collect());
    answers
}
