//! Writes an ONNX graph an operator at a time. A value is known by its name, and the first axis of
//! any that is not a constant counts the signals.

use super::onnx::{self, Attribute, Dimension, Extent, Node, Tensor, ValueInfo};

pub type Name = String;

#[derive(Default)]
pub struct Builder {
    pub graph: onnx::Graph,
}

pub fn int(name: &str, value: i64) -> Attribute {
    Attribute { name: name.into(), int: Some(value), ints: Vec::new(), kind: onnx::INT }
}

pub fn ints(name: &str, values: &[usize]) -> Attribute {
    Attribute { name: name.into(), int: None, ints: signed(values), kind: onnx::INTS }
}

fn signed(values: &[usize]) -> Vec<i64> {
    values.iter().map(|&it| it as i64).collect()
}

/// Floats, with `shape` for each signal.
fn describe(name: &str, shape: &[usize]) -> ValueInfo {
    let extents = [Extent::Named("count".into())]
        .into_iter()
        .chain(signed(shape).into_iter().map(Extent::Fixed));
    let shape = onnx::Shape { dim: extents.map(|it| Dimension { extent: Some(it) }).collect() };
    let tensor_type = onnx::TensorType { elem_type: onnx::FLOAT, shape };
    ValueInfo { name: name.into(), kind: onnx::Type { tensor_type } }
}

impl Builder {
    pub fn input(&mut self, name: &str, size: usize) -> Name {
        self.graph.input.push(describe(name, &[size]));
        name.into()
    }

    pub fn output(&mut self, name: &str, value: &Name, shape: &[usize]) {
        self.reshape(value, shape);
        self.graph.node.last_mut().expect("it was just added").output = vec![name.into()];
        self.graph.output.push(describe(name, shape));
    }

    pub fn op(&mut self, operator: &str, inputs: &[&Name]) -> Name {
        self.op_with(operator, inputs, [])
    }

    pub fn op_with(
        &mut self,
        operator: &str,
        inputs: &[&Name],
        attributes: impl Into<Vec<Attribute>>,
    ) -> Name {
        let name = format!("{}_{}", operator.to_lowercase(), self.graph.node.len());
        self.graph.node.push(Node {
            input: inputs.iter().map(|&it| it.clone()).collect(),
            output: vec![name.clone()],
            op_type: operator.into(),
            attribute: attributes.into(),
        });
        name
    }

    /// An operator on a value and a constant of that `shape`.
    pub fn op_by(
        &mut self,
        operator: &str,
        value: &Name,
        shape: &[usize],
        constant: &[f32],
    ) -> Name {
        let constant = self.floats(shape, constant);
        self.op(operator, &[value, &constant])
    }

    /// An operator on a value and one number.
    pub fn op_scalar(&mut self, operator: &str, value: &Name, number: f32) -> Name {
        self.op_by(operator, value, &[], &[number])
    }

    pub fn floats(&mut self, shape: &[usize], values: &[f32]) -> Name {
        self.constant(shape, onnx::FLOAT, values.iter().flat_map(|it| it.to_le_bytes()).collect())
    }

    pub fn integers(&mut self, values: &[i64]) -> Name {
        self.constant(
            &[values.len()],
            onnx::INT64,
            values.iter().flat_map(|it| it.to_le_bytes()).collect(),
        )
    }

    /// Gives each signal's values this shape.
    pub fn reshape(&mut self, value: &Name, shape: &[usize]) -> Name {
        let shape = self.integers(&[&[-1], &signed(shape)[..]].concat());
        self.op("Reshape", &[value, &shape])
    }

    /// Those columns of a matrix.
    pub fn columns(&mut self, matrix: &Name, columns: impl IntoIterator<Item = usize>) -> Name {
        let columns = self.integers(&signed(&Vec::from_iter(columns)));
        self.op_with("Gather", &[matrix, &columns], [int("axis", 1)])
    }

    pub fn transpose(&mut self, value: &Name, order: &[usize]) -> Name {
        self.op_with("Transpose", &[value], [ints("perm", order)])
    }

    fn constant(&mut self, shape: &[usize], data_type: i32, raw_data: Vec<u8>) -> Name {
        let name = format!("constant_{}", self.graph.initializer.len());
        self.graph.initializer.push(Tensor {
            dims: signed(shape),
            data_type,
            name: name.clone(),
            raw_data,
        });
        name
    }
}
