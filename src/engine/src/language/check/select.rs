//! A `select` stage, and the goal that it shares with an adaptive search.

use crate::language::{
    read::fields::{self, SELECT},
    values::{
        amounts::count,
        fault::{Result, Span},
        node::Node,
    },
};

#[derive(Clone)]
pub struct Goal {
    pub metric: String,
    pub is_max: bool,
    pub span: Span,
}

impl Goal {
    /// From a mapping's `max` or `min`.
    pub fn read(fields: &Node) -> Result<Self> {
        match (fields.field("max"), fields.field("min")) {
            (Some(metric), None) | (None, Some(metric)) => Ok(Self {
                metric: metric.scalar("a metric's name")?,
                is_max: fields.field("max").is_some(),
                span: metric.span,
            }),
            _ => Err(fields.span.fault("expected either `max` or `min`, with a metric's name")),
        }
    }

    /// Less is better.
    pub fn loss(&self, value: f64) -> f64 {
        if self.is_max { -value } else { value }
    }
}

pub struct Select {
    pub goal: Goal,
    /// The axes to average, and those within each of whose labels it picks.
    pub over: Vec<(String, Span)>,
    pub per: Vec<(String, Span)>,
    pub top: usize,
}

impl Select {
    /// `select` has its references resolved.
    pub fn read(select: &Node) -> Result<Self> {
        fields::check(select.mapping("fields, such as `{max: accuracy}`")?, SELECT)?;
        let axes = |name| {
            let listed = select.field(name).map_or(&[][..], Node::items).iter();
            listed.map(|axis| Ok((axis.scalar("an axis")?, axis.span))).collect::<Result<Vec<_>>>()
        };
        let (over, per) = (axes("over")?, axes("per")?);
        if let Some((name, span)) = per.iter().find(|it| over.iter().any(|other| other.0 == it.0)) {
            return Err(span.fault(format!("`{name}` is in both `over` and `per`")));
        }
        let top = select.field("top").map_or(Ok(1), |it| count(it, 1))? as usize;
        Ok(Self { goal: Goal::read(select)?, over, per, top })
    }
}
