//! Counts what a classifier calls the signals of each class.

use anyhow::Result;
use pipe_format_table::inert;
use std::path::Path;

/// For each true class, how many of its signals were called each class.
pub(super) struct Confusion(Vec<Vec<usize>>);

impl Confusion {
    pub fn count(class_count: usize, classes: &[usize], predicted: &[usize]) -> Self {
        let mut counts = vec![vec![0; class_count]; class_count];
        classes.iter().zip(predicted).for_each(|(&class, &called)| counts[class][called] += 1);
        Self(counts)
    }

    /// The share of a class's signals that were called `predicted`, if it has any.
    fn share(&self, class: usize, predicted: usize) -> Option<f64> {
        let total: usize = self.0[class].iter().sum();
        (total > 0).then(|| self.0[class][predicted] as f64 / total as f64)
    }

    pub fn accuracy(&self, class: usize) -> Option<f64> {
        self.share(class, class)
    }

    /// The mean of these classes' accuracies, if there are any and each has signals.
    pub fn balanced_accuracy(&self, classes: &[usize]) -> Option<f64> {
        let sum: f64 = classes.iter().map(|&class| self.accuracy(class)).sum::<Option<_>>()?;
        (!classes.is_empty()).then(|| sum / classes.len() as f64)
    }
}

/// Writes a row for each named set and each pair of classes.
pub(super) fn write(path: &Path, names: &[String], sets: &[(&str, &Confusion)]) -> Result<()> {
    let mut writer = csv::Writer::from_path(path)?;
    writer.write_record(["set", "class", "predicted", "share", "count"])?;
    for (set, confusion) in sets {
        for (class, counts) in confusion.0.iter().enumerate() {
            for (predicted, count) in counts.iter().enumerate() {
                let share = confusion.share(class, predicted).unwrap_or(0.0);
                let [class, predicted] = [class, predicted].map(|at| inert(&names[at]));
                writer.serialize((set, class, predicted, share, count))?;
            }
        }
    }
    Ok(writer.flush()?)
}
