//! All that a network has learnt, as plain arrays that name no device.

use crate::{
    Draws, Plan,
    plan::{Operation, Step},
};
use anyhow::{Context, Result, ensure};
use safetensors::{
    Dtype,
    tensor::{Metadata, TensorInfo, TensorView},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fs::File, io::Read, path::Path};

#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

/// Arrays by name. A network's are `<layer>.weight` and `.bias`, and with batch norm `.scale`,
/// `.shift`, `.mean` and `.variance`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arrays(pub BTreeMap<String, Array>);

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub weights: Arrays,
    /// The moving average of the weights; equal to them where none is kept. It is empty until a
    /// backend has had the state, which spares a generator a copy.
    pub average: Arrays,
    /// The optimiser's running means of the gradient and of its square.
    pub moments: [Arrays; 2],
    /// How often the optimiser has stepped.
    pub updates: u32,
}

/// How the first weights are drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Initialization {
    /// Keras's default: uniform, with a variance of 2 / (fan-in + fan-out).
    #[default]
    Glorot,
    /// PyTorch's `kaiming_normal_`: normal, with a variance of 2 / fan-in.
    Kaiming,
}

impl Arrays {
    /// Every array of `plan`, each value from `fill(step, array's kind, position)`.
    pub(crate) fn filled(plan: &Plan, fill: impl Fn(&Step, &str, usize) -> f32) -> Self {
        Self::made(plan, |step, kind, length| (0..length).map(|at| fill(step, kind, at)).collect())
    }

    fn made(plan: &Plan, make: impl Fn(&Step, &str, usize) -> Vec<f32>) -> Self {
        let mut arrays = BTreeMap::new();
        for step in &plan.steps {
            let statistics: &[&str] =
                if step.operation == Operation::Norm { &["mean", "variance"] } else { &[] };
            let statistics = statistics.iter().map(|&kind| (kind, vec![step.channels]));
            for (kind, shape) in step.arrays().into_iter().chain(statistics) {
                let values = make(step, kind, shape.iter().product());
                arrays.insert(step.name(kind), Array { shape, values });
            }
        }
        Self(arrays)
    }

    pub(crate) fn zeros(plan: &Plan) -> Self {
        Self::made(plan, |_, _, length| vec![0.0; length])
    }

    pub(crate) fn values_mut(&mut self, name: &str) -> &mut [f32] {
        &mut self.0.get_mut(name).expect("the arrays were made for this plan").values
    }

    /// Adds all of `part`, each under `name`, a slash and its own name.
    pub fn insert(&mut self, name: &str, part: Self) {
        self.0.extend(part.0.into_iter().map(|(key, array)| (format!("{name}/{key}"), array)));
    }

    /// A copy of what [`Self::insert`] added under `name`.
    pub fn under(&self, name: &str) -> Self {
        let own = |(key, array): (&String, &Array)| {
            Some((key.strip_prefix(name)?.strip_prefix('/')?.into(), array.clone()))
        };
        Self(self.0.iter().filter_map(own).collect())
    }

    pub fn is_finite(&self) -> bool {
        self.0.values().all(|array| array.values.iter().all(|value| value.is_finite()))
    }

    pub fn to_safetensors(&self) -> Result<Vec<u8>> {
        let views = self.0.iter().map(|(name, array)| {
            Ok((
                name,
                TensorView::new(
                    Dtype::F32,
                    array.shape.clone(),
                    bytemuck::cast_slice(&array.values),
                )?,
            ))
        });
        Ok(safetensors::serialize(views.collect::<Result<Vec<_>>>()?, None)?)
    }

    pub fn from_safetensors(bytes: &[u8]) -> Result<Self> {
        Self::from_reader(bytes, bytes.len() as u64)
    }

    /// Reads a safetensors file.
    pub fn read(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        Self::from_reader(&file, file.metadata()?.len())
    }

    /// Each array is read straight into its own memory, as a large model's are most of its time.
    fn from_reader(mut reader: impl Read, length: u64) -> Result<Self> {
        let (mut start, mut header) = ([0; 8], Vec::new());
        reader.read_exact(&mut start).context("it is cut short")?;
        let rest =
            length.checked_sub(u64::from_le_bytes(start)).context("it is not safetensors")?;
        reader.by_ref().take(u64::from_le_bytes(start)).read_to_end(&mut header)?;
        let listed: Metadata = serde_json::from_slice(&header).context("its header is damaged")?;
        ensure!(
            rest.checked_sub(8) == Some(listed.data_len() as u64),
            "it is not as long as its header says"
        );
        let arrays = listed.offset_keys().into_iter().map(|name| {
            let TensorInfo { dtype, shape, .. } = listed.info(&name).expect("it is listed").clone();
            ensure!(dtype == Dtype::F32, "`{name}` is {dtype:?}, not F32");
            let mut values = vec![0.0; shape.iter().product()];
            reader.read_exact(bytemuck::cast_slice_mut(&mut values))?;
            Ok((name, Array { shape, values }))
        });
        arrays.collect::<Result<_>>().map(Self)
    }

    /// Takes out the arrays of `plan`, stored under `prefix`, and checks their shapes.
    fn take(&mut self, prefix: &str, plan: &Plan) -> Result<Self> {
        let mut taken = Self::zeros(plan);
        for (name, slot) in &mut taken.0 {
            let name = format!("{prefix}{name}");
            let array =
                self.0.remove(&name).with_context(|| format!("the array `{name}` is missing"))?;
            ensure!(
                array.shape == slot.shape,
                "`{name}` is {:?}, not {:?}",
                array.shape,
                slot.shape
            );
            *slot = array;
        }
        Ok(taken)
    }
}

impl State {
    const PARTS: [&str; 4] = ["weights", "average", "moment1", "moment2"];

    /// Biases start at zero.
    pub fn initial(plan: &Plan, initialization: Initialization, draws: Draws) -> Self {
        let weights = Arrays::filled(plan, |step, kind, index| match (step.operation, kind) {
            (Operation::Linear(it), "weight") => {
                let draws = draws.at(step.layer).at(index);
                let [wide, narrow] = [it.wide_channels, it.narrow_channels].map(|n| n * it.taps());
                match initialization {
                    Initialization::Glorot => {
                        (2.0 * draws.uniform() - 1.0) * (6.0 / (wide + narrow) as f32).sqrt()
                    }
                    Initialization::Kaiming => draws.normal() * (2.0 / wide as f32).sqrt(),
                }
            }
            (_, "scale" | "variance") => 1.0,
            _ => 0.0,
        });
        Self::start(plan, weights)
    }

    /// A state with these weights, which are checked against the plan.
    pub fn with_weights(plan: &Plan, mut weights: Arrays) -> Result<Self> {
        Ok(Self::start(plan, weights.take("", plan)?))
    }

    /// For a backend to fill in.
    pub(crate) fn blank(plan: &Plan, updates: u32) -> Self {
        Self { updates, average: Arrays::zeros(plan), ..Self::start(plan, Arrays::zeros(plan)) }
    }

    fn start(plan: &Plan, weights: Arrays) -> Self {
        Self {
            weights,
            average: Arrays::default(),
            moments: [Arrays::zeros(plan), Arrays::zeros(plan)],
            updates: 0,
        }
    }

    /// The moving average, if it has begun.
    pub(crate) fn averaged(&self) -> Option<&Arrays> {
        Some(&self.average).filter(|it| !it.0.is_empty())
    }

    /// Adds the whole state, as a backend gives it, to `arrays`, under `name`.
    pub fn store(self, name: &str, arrays: &mut Arrays) {
        let [first, second] = self.moments;
        for (part, stored) in Self::PARTS.iter().zip([self.weights, self.average, first, second]) {
            arrays.insert(&format!("{name}/{part}"), stored);
        }
        // In two halves, as an f32 holds whole numbers only up to 2²⁴.
        let values = vec![(self.updates >> 16) as f32, (self.updates & 0xffff) as f32];
        arrays.0.insert(format!("{name}/updates"), Array { shape: vec![2], values });
    }

    /// Takes out what [`Self::store`] added.
    pub fn restore(name: &str, plan: &Plan, arrays: &mut Arrays) -> Result<Self> {
        let [weights, average, first, second] =
            Self::PARTS.map(|part| arrays.take(&format!("{name}/{part}/"), plan));
        let halves =
            arrays.0.remove(&format!("{name}/updates")).context("the update count is missing")?;
        let updates = halves.values.iter().fold(0, |high, &half| high << 16 | half as u32);
        Ok(Self { weights: weights?, average: average?, moments: [first?, second?], updates })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrays_come_back_whole_or_not_at_all() {
        let array =
            |shape: &[usize], values: &[f32]| Array { shape: shape.into(), values: values.into() };
        let arrays = Arrays(BTreeMap::from([
            ("b".into(), array(&[2, 1], &[1.0, -2.0])),
            ("empty".into(), array(&[0], &[])),
            ("a".into(), array(&[], &[0.5])),
        ]));
        let bytes = arrays.to_safetensors().unwrap();
        assert_eq!(Arrays::from_safetensors(&bytes).unwrap(), arrays);
        for length in 0..bytes.len() {
            assert!(Arrays::from_safetensors(&bytes[..length]).is_err(), "{length} bytes");
        }
        assert!(Arrays::from_safetensors(&[&bytes[..], &[0]].concat()).is_err());
        assert!(Arrays::from_safetensors(&[0xff; 64]).is_err());
    }
}
