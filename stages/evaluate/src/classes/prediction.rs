//! Trains a classifier on some labelled sets, and has it name the classes of others.

use super::labelled::{Labelled, largest};
use crate::{
    classifier::{Classifier, standardised},
    network::{Network, UPDATE},
    sets::{self, COMPARED},
};
use anyhow::Result;
use pipe_api::{Job, Outlines, SettingError};
use pipe_nn::Draws;

const MOST_STEPS: usize = 10_000_000;

pub(super) struct Recipe<'a> {
    pub network: &'a Network,
    pub steps: usize,
    pub seed: u64,
}

impl Recipe<'_> {
    /// Also checks the inputs `real` and `fake`.
    pub fn check(&self, inputs: &Outlines) -> Result<(), SettingError> {
        let message = format!("expected 1 to {MOST_STEPS}");
        SettingError::unless((1..=MOST_STEPS).contains(&self.steps), "steps", message)?;
        let [real, fake] = COMPARED.map(|input| inputs.get(input));
        sets::same_shape(COMPARED, [real.shape.as_deref(), fake.shape.as_deref()])?;
        SettingError::unless(real.holdout != Some(0), "", sets::no_holdout("real"))?;
        real.shape.map(|shape| self.network.plan(&shape, 2)).transpose()?;
        Ok(())
    }

    /// Trains afresh on the first of the `training` sets, then on the first two, and so on. After
    /// each training it gives the class that it predicts for each signal of the `tested` sets.
    pub fn predict(
        &self,
        job: &Job,
        class_count: usize,
        training: &[(&str, &Labelled)],
        tested: &[&Labelled],
    ) -> Result<Vec<Vec<usize>>> {
        let first = &training[0].1.signals;
        let plan = &self.network.plan(&first.shape, class_count)?;
        let (mut classes, mut trainings) = (Vec::new(), Vec::new());
        for &(name, set) in training {
            classes.extend(&set.classes);
            trainings.push((name, balanced_rows(&classes, class_count)));
        }
        let all = || training.iter().map(|(_, set)| set).chain(tested);
        let rows = Vec::from_iter(all().flat_map(|set| set.signals.rows()));
        let values = standardised(&rows, first.count());
        let targets = &Vec::from_iter(all().flat_map(|set| &set.shares).copied());
        let test = &Vec::from_iter(classes.len()..targets.len() / class_count);
        let (steps, draws) = (self.steps, Draws::new(self.seed).named("classes"));
        let classifier =
            Classifier { plan, update: UPDATE, decays: true, steps, draws, targets, test };
        let logits = classifier.run(job, values, &trainings)?;
        Ok(logits.iter().map(|it| it.chunks(class_count).map(largest).collect()).collect())
    }
}

/// All rows, with those of each class repeated until it has as many as the largest class.
fn balanced_rows(classes: &[usize], class_count: usize) -> Vec<usize> {
    let mut rows = vec![Vec::new(); class_count];
    classes.iter().enumerate().for_each(|(row, &class)| rows[class].push(row));
    let most = rows.iter().map(Vec::len).max().unwrap_or(0);
    rows.iter().flat_map(|rows| rows.iter().cycle().take(most)).copied().collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_small_class_is_repeated_up_to_the_largest() {
        assert_eq!(super::balanced_rows(&[1, 0, 1, 2, 1, 2], 3), [1, 1, 1, 0, 2, 4, 3, 5, 3]);
    }
}
