//! A basis's arrays among a generator's weights, each under `basis.` and its name.

use anyhow::{Context, Result, ensure};
use nalgebra::DMatrix;
use pipe_nn::{Array, Arrays};

pub struct Stored<'a>(pub &'a mut Arrays);

impl Stored<'_> {
    pub fn put(&mut self, name: &str, values: &[f64]) {
        self.insert(name, vec![values.len()], values);
    }

    /// Each column becomes a row.
    pub fn put_columns(&mut self, name: &str, matrix: &DMatrix<f64>) {
        self.insert(name, vec![matrix.ncols(), matrix.nrows()], matrix.as_slice());
    }

    pub fn take(&mut self, name: &str, length: usize) -> Result<Vec<f64>> {
        let (shape, values) = self.remove(name)?;
        ensure!(shape == [length], "`basis.{name}` is {shape:?}, not [{length}]");
        Ok(values)
    }

    /// One or more columns of `size` values.
    pub fn take_columns(&mut self, name: &str, size: usize) -> Result<DMatrix<f64>> {
        let (shape, values) = self.remove(name)?;
        let fits = matches!(shape[..], [rows, length] if rows > 0 && length == size);
        ensure!(fits, "`basis.{name}` is {shape:?}, not rows of {size}");
        Ok(DMatrix::from_vec(size, shape[0], values))
    }

    fn insert(&mut self, name: &str, shape: Vec<usize>, values: &[f64]) {
        let values = values.iter().map(|&it| it as f32).collect();
        self.0.0.insert(format!("basis.{name}"), Array { shape, values });
    }

    fn remove(&mut self, name: &str) -> Result<(Vec<usize>, Vec<f64>)> {
        let name = format!("basis.{name}");
        let array =
            self.0.0.remove(&name).with_context(|| format!("the array `{name}` is missing"))?;
        Ok((array.shape, array.values.into_iter().map(f64::from).collect()))
    }
}
