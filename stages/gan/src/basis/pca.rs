//! Principal components. Each column of a matrix is one signal.

use nalgebra::{DMatrix, DMatrixView};
use pipe_nn::Draws;

/// The search carries so many more components than it gives, which makes the last ones accurate.
const SPARE: usize = 8;
const ITERATIONS: usize = 2;
/// One column in so many is set aside, to test the components of the others.
const FOLDS: usize = 5;

pub struct Components {
    /// Orthonormal columns, from the largest variance down.
    pub directions: DMatrix<f64>,
    /// The mean square of the signals along each.
    pub variances: Vec<f64>,
    /// That along all directions together, including those that were not found.
    pub total: f64,
}

impl Components {
    /// At most `most` of them, by randomised subspace iteration (Halko, Martinsson and Tropp 2011).
    /// The signals are taken as they are, so centre them first.
    pub fn of(signals: DMatrixView<f64>, most: usize) -> Self {
        let (size, count) = signals.shape();
        let width = (most + SPARE).min(size).min(count);
        let draws = Draws::new(0).named("components");
        let mut weights = DMatrix::from_fn(width, count, |row, column| {
            f64::from(draws.at(column).at(row).uniform()) - 0.5
        });
        let mut subspace = DMatrix::zeros(0, 0);
        for _ in 0..=ITERATIONS {
            subspace = (signals * weights.transpose()).qr().q();
            weights = subspace.transpose() * signals;
        }
        let eigen = (&weights * weights.transpose() / count as f64).symmetric_eigen();
        let mut order = Vec::from_iter(0..width);
        order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        order.truncate(most);
        Self {
            directions: subspace * eigen.eigenvectors.select_columns(&order),
            variances: order.iter().map(|&at| eigen.eigenvalues[at].max(0.0)).collect(),
            total: signals.norm_squared() / count as f64,
        }
    }

    /// Only as many as carry over to other signals. A direction that was fitted to these signals'
    /// own noise holds far less of others' variance. The columns must be in a random order.
    pub fn general(signals: &DMatrix<f64>, most: usize) -> Self {
        let (all, aside) = (Self::of(signals.as_view(), most), signals.ncols() / FOLDS);
        if aside == 0 {
            return all;
        }
        let fitted = Self::of(signals.columns(aside, signals.ncols() - aside), most);
        let others = fitted.directions.transpose() * signals.columns(0, aside);
        let pairs = others.row_iter().zip(&fitted.variances);
        let holds = pairs.filter(|(row, own)| row.norm_squared() / aside as f64 > 0.5 * **own);
        all.first(holds.count().max(1))
    }

    pub fn first(mut self, count: usize) -> Self {
        self.variances.truncate(count);
        Self { directions: self.directions.columns(0, self.variances.len()).into(), ..self }
    }

    /// The variance that the first `count` leave.
    pub fn left_by(&self, count: usize) -> f64 {
        (self.total - self.variances.iter().take(count).sum::<f64>()).max(0.0)
    }

    /// The fewest that leave at most this variance, if these are enough.
    pub fn needed(&self, variance: f64) -> Option<usize> {
        (1..=self.variances.len()).find(|&count| self.left_by(count) <= variance)
    }
}

/// Takes the mean signal out of each, and gives it.
pub fn center(signals: &mut DMatrix<f64>) -> Vec<f64> {
    let mean = signals.column_mean();
    signals.column_iter_mut().for_each(|mut signal| signal -= &mean);
    mean.data.into()
}
