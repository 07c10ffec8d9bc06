//! The files of the job's environment, for which its key stands.
//!
//! They are observed like any others, since they tell what Python imported and from where. But no
//! fact may be about them: the environment need not exist where the record is checked.

use super::Rules;
use crate::seen::{
    record::{Answer, Question},
    spelling::Place,
};

impl Rules<'_> {
    pub(super) fn pass_over_pinned_files(&mut self) {
        if let Some(pinned) = &self.observations.job.pinned {
            self.others.retain(|(path, _)| !pinned.holds(path));
            self.own.retain(|(path, _)| !pinned.holds(path));
        }
    }

    pub(super) fn drop_pinned_facts(&mut self) {
        let Some(pinned) = &self.observations.job.pinned else { return };
        let is_in = |place: &Place| self.asker.path(place).is_some_and(|it| pinned.holds(&it));
        let is_above =
            |place: &Place| self.asker.path(place).is_some_and(|it| pinned.is_below(&it));
        self.record.packages.retain(|site, _| !is_in(site));
        self.record.facts.retain(|fact| match fact {
            (Question::Presence(place) | Question::Link(place), _) if is_above(place) => false,
            (Question::Link(_), Answer::Places(ends)) if ends.iter().all(is_in) => false,
            (question, _) => !question.place().is_some_and(is_in),
        });
    }
}
