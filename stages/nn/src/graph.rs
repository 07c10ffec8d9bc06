//! Builds a [`Plan`] from lists of layers, and joins what they give.

use crate::{
    Activation, Branch, Conv, Dense, Layer, Plan, Row,
    geometry::{Axis, Crop, Geometry},
    plan::{Operation, Step, Value},
};

const MAX_LAYERS: usize = 200;
/// Of one sample in one layer, as it is and as the patches that a convolution reads.
const MAX_VALUES: usize = 1 << 26;
const MAX_PARAMETERS: usize = 1 << 29;

/// A list of layers that cannot be built.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct PlanError {
    /// The position in the list of the layer at fault.
    pub layer: usize,
    pub message: String,
}

/// A value of a [`Graph`], and the shape that it is read in.
#[derive(Clone, Debug)]
pub struct Node {
    value: Value,
    /// `[units]`, `[length, channels]` or `[height, width, channels]`.
    pub shape: Vec<usize>,
}

/// A plan in the making. What is added last is its output.
#[derive(Debug)]
pub struct Graph {
    plan: Plan,
    /// What `crop` keeps.
    signal: Vec<usize>,
    /// The layers so far, with those within others.
    layers: usize,
    /// The steps that are in the layer table.
    tabled: usize,
}

impl Plan {
    /// A network that is just these layers, on one `input` with its channels last.
    pub fn of(layers: &[Layer], input: &[usize]) -> Result<Self, PlanError> {
        let mut graph = Graph::new(split(input).0);
        let input = graph.input(input);
        graph.layers(layers, input)?;
        graph.finish()
    }
}

impl Node {
    /// Its axes and its channels.
    pub fn split(&self) -> (&[usize], usize) {
        split(&self.shape)
    }

    /// Whether it is at least as large as `axes` along each.
    pub fn covers(&self, axes: &[usize]) -> bool {
        let own = self.split().0;
        own.len() == axes.len() && own.iter().zip(axes).all(|(own, other)| own >= other)
    }
}

impl Graph {
    /// `signal` is the shape that a `crop` keeps: a length, or a height and a width.
    pub fn new(signal: &[usize]) -> Self {
        Self { plan: Plan::default(), signal: signal.into(), layers: 0, tabled: 0 }
    }

    /// All inputs come before anything else is added.
    pub fn input(&mut self, shape: &[usize]) -> Node {
        assert!(self.plan.steps.is_empty());
        self.plan.inputs.push(volume(shape));
        Node { value: self.plan.inputs.len() - 1, shape: shape.into() }
    }

    pub fn layers(&mut self, layers: &[Layer], from: Node) -> Result<Node, PlanError> {
        self.plan.layers.extend_from_slice(layers);
        self.list(layers, from)
    }

    /// The units of one flat value, and then those of another.
    pub fn concat(&mut self, first: &Node, second: &Node) -> Node {
        let shape = [volume(&first.shape) + volume(&second.shape)];
        self.push(self.layers, Operation::Concat(second.value), first, &shape)
    }

    /// One number: the sum of the values' products with an input of as many `weights`.
    pub fn dot(&mut self, values: &Node, weights: &Node) -> Node {
        assert!(self.plan.is_input(weights.value));
        assert_eq!(volume(&values.shape), volume(&weights.shape));
        self.push(self.layers, Operation::Dot(weights.value), values, &[1])
    }

    pub fn finish(self) -> Result<Plan, PlanError> {
        match self.plan.parameters() {
            0 => {
                Err(PlanError { layer: 0, message: "the network has no layer with weights".into() })
            }
            _ => Ok(self.plan),
        }
    }

    fn list(&mut self, layers: &[Layer], from: Node) -> Result<Node, PlanError> {
        layers.iter().enumerate().try_fold(from, |from, (position, layer)| {
            self.layer(layer, from).map_err(|message| PlanError { layer: position, message })
        })
    }

    /// Adds a layer's steps, and its row of the table.
    fn layer(&mut self, layer: &Layer, from: Node) -> Result<Node, String> {
        let number = self.layers;
        self.layers += 1;
        let result = match layer {
            Layer::Dense(dense) => self.dense(number, dense, &from)?,
            Layer::Conv(conv) => self.conv(number, conv, &from, false)?,
            Layer::TransposedConv(conv) => self.conv(number, conv, &from, true)?,
            Layer::Reshape(to) => self.reshape(to, from)?,
            Layer::Crop => self.crop(number, &from)?,
            Layer::Average if from.shape.len() < 2 => {
                return Err("`average` needs positions, and follows a dense layer here".into());
            }
            Layer::Average => self.push(number, Operation::Average, &from, &[from.split().1]),
            Layer::Residual(branch) => self.residual(number, branch, &from)?,
            Layer::Concat(branch) => self.beside(number, branch, &from)?,
        };
        let arrays = self.plan.steps[self.tabled..].iter().flat_map(Step::arrays);
        let parameters = arrays.map(|(_, shape)| volume(&shape)).fold(0, usize::saturating_add);
        if parameters > MAX_PARAMETERS - self.plan.parameters() || self.layers > MAX_LAYERS {
            return Err(format!(
                "a network has at most {MAX_LAYERS} layers and {MAX_PARAMETERS} parameters"
            ));
        }
        self.tabled = self.plan.steps.len();
        let (operation, output) = (layer.to_string(), result.shape.clone());
        self.plan.rows.push(Row { operation, output, parameters });
        Ok(result)
    }

    fn reshape(&self, to: &[usize], from: Node) -> Result<Node, String> {
        let (shape, size) = (&from.shape, volume(&from.shape));
        if matches!(to.len(), 1..=3) && volume(to) == size {
            return Ok(Node { shape: to.into(), ..from });
        }
        let form = if self.signal.len() == 1 { "length" } else { "height, width" };
        Err(format!(
            "cannot reshape {shape:?} to {to:?}: give [{form}, channels] with a product of {size}"
        ))
    }

    fn crop(&mut self, layer: usize, from: &Node) -> Result<Node, String> {
        let ((axes, channels), signal) = (from.split(), &self.signal[..]);
        if !from.covers(signal) {
            return Err(format!("cannot crop {:?} to the signals' shape, {signal:?}", from.shape));
        }
        let [(height, width), (rows, kept)] =
            [axes, signal].map(|it| (volume(&it[..it.len() - 1]), it[it.len() - 1]));
        let start = ((height - rows) / 2 * width + (width - kept) / 2) * channels;
        let crop = Crop { start, rows, run: kept * channels, pitch: width * channels };
        Ok(self.push(layer, Operation::Crop(crop), from, &[signal, &[channels]].concat()))
    }

    /// It is a convolution on one position, with all of its input as channels.
    fn dense(&mut self, layer: usize, dense: &Dense, from: &Node) -> Result<Node, String> {
        let &Dense { units: channels, batch_norm, activation, dropout } = dense;
        let conv = Conv { channels, kernel: 1, stride: 1, batch_norm, activation, dropout };
        let flat = Node { shape: vec![1, volume(&from.shape)], ..*from };
        Ok(Node { shape: vec![channels], ..self.conv(layer, &conv, &flat, false)? })
    }

    fn conv(
        &mut self,
        layer: usize,
        conv: &Conv,
        from: &Node,
        transposed: bool,
    ) -> Result<Node, String> {
        let (&Conv { kernel, stride, .. }, (axes, channels)) = (conv, from.split());
        if [conv.channels, kernel, stride].contains(&0) {
            return Err("units, channels, kernel and stride must be at least 1".into());
        }
        let growth = if transposed { stride } else { 1 };
        let axis = |&size: &usize| Axis { wide: size.saturating_mul(growth), kernel, stride };
        let all: Vec<Axis> = axes.iter().map(axis).collect();
        let (wide_channels, narrow_channels) =
            if transposed { (conv.channels, channels) } else { (channels, conv.channels) };
        let sizes = all.iter().map(|it| if transposed { it.wide } else { it.narrow() });
        let shape = Vec::from_iter(sizes.chain([conv.channels]));
        let patches = all.iter().flat_map(|axis| [axis.narrow(), kernel.max(stride)]);
        check_size(volume(&shape).max(patches.fold(wide_channels, usize::saturating_mul)))?;
        let (down, across) = ((all.len() == 2).then(|| all[0]), all[all.len() - 1]);
        let geometry = Geometry { down, across, wide_channels, narrow_channels, transposed };
        let mut result = self.push(layer, Operation::Linear(geometry), from, &shape);
        if conv.batch_norm {
            result = self.push(layer, Operation::Norm, &result, &shape);
        }
        self.activate(layer, result, conv.activation, conv.dropout)
    }

    fn branch(&mut self, branch: &Branch, from: &Node) -> Result<Node, String> {
        let within = |error: PlanError| format!("in its layer {}: {error}", error.layer);
        let result = self.list(&branch.layers, from.clone()).map_err(within)?;
        if result.value == from.value {
            return Err("its `layers` compute nothing".into());
        }
        Ok(result)
    }

    /// Where the branch changes the shape, the shortcut is projected, as in He et al. (2016).
    fn residual(&mut self, layer: usize, branch: &Branch, from: &Node) -> Result<Node, String> {
        let result = self.branch(branch, from)?;
        let batch_norm = branch.layers.last().is_some_and(|it| it.ending().batch_norm);
        let ((before, _), (after, channels)) = (from.split(), result.split());
        let shortcut = if from.shape == result.shape {
            from.clone()
        } else if let [units] = result.shape[..] {
            self.dense(layer, &Dense { units, batch_norm, ..Dense::default() }, from)?
        } else {
            let grows = volume(after) > volume(before);
            let resized = |&size: &usize, by| if grows { size * by } else { size.div_ceil(by) };
            let fits = |&by: &usize| before.iter().map(|it| resized(it, by)).eq(after.to_vec());
            let most = before.iter().chain(after).copied().max().unwrap_or(1);
            let stride = (1..=most).find(fits).ok_or_else(|| {
                format!(
                    "no stride takes {:?} to what its layers give, {:?}",
                    from.shape, result.shape
                )
            })?;
            let kernel = if grows { stride } else { 1 };
            let conv = Conv { channels, kernel, stride, batch_norm, ..Conv::default() };
            self.conv(layer, &conv, from, grows)?
        };
        let sum = self.push(layer, Operation::Sum(shortcut.value), &result, &result.shape);
        self.activate(layer, sum, branch.activation, branch.dropout)
    }

    /// The input's channels, and then the branch's.
    fn beside(&mut self, layer: usize, branch: &Branch, from: &Node) -> Result<Node, String> {
        let result = self.branch(branch, from)?;
        let (mut shape, last) = (result.shape.clone(), result.shape.len() - 1);
        if last > 0 && from.split().0 != &shape[..last] {
            return Err(format!(
                "its layers give {shape:?} from {:?}; only the channels may differ",
                from.shape
            ));
        }
        shape[last] += volume(&from.shape) / volume(&shape[..last]);
        check_size(volume(&shape))?;
        let both = self.push(layer, Operation::Concat(result.value), from, &shape);
        self.activate(layer, both, branch.activation, branch.dropout)
    }

    /// Follows the step that has just made `node`, or is made part of it.
    fn activate(
        &mut self,
        layer: usize,
        mut node: Node,
        activation: Activation,
        dropout: f64,
    ) -> Result<Node, String> {
        if !(0.0..1.0).contains(&dropout) {
            return Err(format!("dropout must be at least 0 and under 1, not {dropout}"));
        }
        let stages = match activation.is_fused() {
            true => [(activation, dropout), (Activation::Linear, 0.0)],
            false => [(activation, 0.0), (Activation::Linear, dropout)],
        };
        for (activation, dropout) in
            stages.into_iter().filter(|it| *it != (Activation::Linear, 0.0))
        {
            let last = self.plan.steps.last().map(|step| step.operation);
            if !activation.is_fused()
                || !matches!(last, Some(Operation::Linear(_) | Operation::Norm))
            {
                node = self.push(layer, Operation::Activate, &node, &node.shape);
            }
            let step = self.plan.steps.last_mut().expect("a step has made the node");
            (step.activation, step.dropout) = (activation, dropout as f32);
        }
        Ok(node)
    }

    fn push(&mut self, layer: usize, operation: Operation, from: &Node, shape: &[usize]) -> Node {
        self.plan.steps.push(Step {
            layer,
            operation,
            from: from.value,
            input: volume(&from.shape),
            output: volume(shape),
            channels: shape[shape.len() - 1],
            activation: Activation::Linear,
            dropout: 0.0,
        });
        Node { value: self.plan.values() - 1, shape: shape.into() }
    }
}

fn check_size(values: usize) -> Result<(), String> {
    match values {
        0..=MAX_VALUES => Ok(()),
        _ => Err(format!("a layer handles at most {MAX_VALUES} values for one signal")),
    }
}

/// A shape's axes and its channels. A dense layer's units are a series of one channel.
fn split(shape: &[usize]) -> (&[usize], usize) {
    match shape {
        [axes @ .., channels] if !axes.is_empty() => (axes, *channels),
        _ => (shape, 1),
    }
}

fn volume(shape: &[usize]) -> usize {
    shape.iter().copied().fold(1, usize::saturating_mul)
}
