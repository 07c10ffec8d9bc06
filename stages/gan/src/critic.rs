//! A critic's network and its losses, with the rule that keeps its gradient penalty exact.
//!
//! The penalty's gradient is a second derivative. A backend gives it exactly, in one more pass, for
//! a network that takes each sample alone and is piecewise linear. So a critic has no batch norm
//! and no smooth activation, and a final sigmoid is moved from the network into the losses.

use pipe_nn::{
    Activation, Conv, Dense,
    Formula::{self, Output, Steepness},
    Graph, Layer, Plan, PlanError,
};

#[derive(Clone, Debug)]
pub struct Critic {
    /// It takes a view of a signal and, if there are classes, a weight for each.
    pub plan: Plan,
    /// As they were listed.
    pub layers: Vec<Layer>,
    pub(crate) score: Formula,
    /// `(‖∇ₓ score‖ − 1)²`, the norm taken over all of one sample's values.
    pub(crate) penalty: Formula,
}

impl Critic {
    /// `input` has its channels last. With `classes`, the last layer gives a score for each, and the
    /// signal's class picks one: the projection of Miyato and Koyama (2018).
    pub fn new(
        layers: &[Layer],
        input: &[usize],
        classes: Option<usize>,
    ) -> Result<Self, PlanError> {
        let numbers = Plan::of(layers, input)?.output();
        let mut exact = layers.to_vec();
        let last = layers.iter().rposition(|it| !matches!(it, Layer::Reshape(_))).unwrap_or(0);
        let (units, activation) = match &mut exact[last] {
            Layer::Dense(Dense { units, activation, dropout: 0.0, .. })
            | Layer::Conv(Conv { channels: units, activation, dropout: 0.0, .. })
            | Layer::TransposedConv(Conv { channels: units, activation, dropout: 0.0, .. })
                if numbers == 1 =>
            {
                (units, activation)
            }
            _ => {
                let message = "end it with one unit or channel that gives one number, with no dropout: `dense: {units: 1}`";
                return Err(PlanError { layer: layers.len() - 1, message: message.into() });
            }
        };
        let has_sigmoid = *activation == Activation::Sigmoid;
        *activation = if has_sigmoid { Activation::Linear } else { *activation };
        *units = classes.unwrap_or(1);
        exact.truncate(last + 1);
        for (layer, it) in exact.iter().enumerate() {
            check_exact(it).map_err(|message| PlanError { layer, message: message.into() })?;
        }

        let mut graph = Graph::new(&input[..input.len().max(2) - 1]);
        let (signal, class) = (graph.input(input), classes.map(|count| graph.input(&[count])));
        let scores = graph.layers(&exact, signal)?;
        if let Some(class) = class {
            graph.dot(&scores, &class);
        }
        let mut plan = graph.finish()?;
        let (score, steepness) = if has_sigmoid {
            plan.rows.last_mut().expect("a plan has a layer").operation += ", sigmoid";
            (Output.sigmoid(), Steepness * Output.sigmoid() * (-Output).sigmoid())
        } else {
            (Output, Steepness)
        };
        Ok(Self { plan, layers: layers.into(), score, penalty: (steepness - 1.0).square() })
    }
}

fn check_exact(layer: &Layer) -> Result<(), &'static str> {
    if layer.ending().batch_norm {
        return Err("batch norm mixes samples, but a critic is penalised for each one");
    }
    if layer.ending().activation.slope().is_none() {
        return Err("a critic's activations are linear, relu or leaky, but for a final sigmoid");
    }
    layer.within().iter().try_for_each(check_exact)
}
