//! What the results say: which candidate is best, and which differences are established.

pub mod alarms;
pub mod answer;
pub mod contrast;
pub mod search;
pub mod test;

use crate::{
    results::Series,
    study::{Labels, Study, agree},
};
use answer::Answer;
use search::Ranking;
use std::collections::HashMap;

/// A candidate that lacks some of the ranked ones' axes is looked for among so many of the best.
const LEADERS: usize = 8;

/// All that tables and figures are made from.
pub struct Findings<'a> {
    pub study: &'a Study<'a>,
    pub series: &'a [Series<'a>],
    /// Those of the leading goal come first.
    pub answers: Vec<Answer<'a>>,
    /// One for each input that holds the trials of a search.
    pub rankings: Vec<Ranking<'a>>,
    /// Each candidate's best place on the leading goal.
    places: HashMap<Labels, usize>,
}

impl<'a> Findings<'a> {
    pub fn of(study: &'a Study<'a>, series: &'a [Series<'a>]) -> Self {
        let mut found = Self {
            study,
            series,
            answers: answer::all(&study.axes, series),
            rankings: search::rankings(study, series),
            places: HashMap::new(),
        };
        let mut places = HashMap::new();
        for (place, (group, _)) in
            found.leading().iter().flat_map(|it| it.ranked.iter().enumerate())
        {
            let best = places.entry(study.axes.candidate(group)).or_insert(place);
            *best = place.min(*best);
        }
        found.places = places;
        found
    }

    /// The answers on the leading goal, one for each problem.
    pub fn leading(&self) -> &[Answer<'a>] {
        self.answers.chunk_by(|a, b| std::ptr::eq(a.series, b.series)).next().unwrap_or_default()
    }

    /// A group's best place on the leading goal, from 0.
    pub fn place(&self, group: &Labels) -> Option<usize> {
        let candidate = self.study.axes.candidate(group);
        let among_leaders =
            |it: &Answer| it.ranked.iter().take(LEADERS).position(|it| agree(it.0, &candidate));
        self.places
            .get(&candidate)
            .copied()
            .or_else(|| self.leading().iter().filter_map(among_leaders).min())
    }

    pub fn is_ranked(&self, series: &Series) -> bool {
        self.rankings.iter().any(|it| it.series[0].input() == series.input())
    }
}
