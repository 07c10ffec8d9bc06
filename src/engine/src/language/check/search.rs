//! `search:`, which adds the axis `trial`, and gives each trial a value of each param in its space.

use super::{
    select::Goal,
    tpe::{self, Side},
};
use crate::{
    digest::Hasher,
    language::{
        read::fields::{self, GOAL, SEARCH},
        values::{
            amounts::count,
            axes::{Axes, AxisId},
            fault::{Result, Span},
            limits,
            node::{Kind, Node},
            params::{Params, Swept},
            tags::Tag,
        },
    },
};
use serde_json::Number;

pub const TRIAL: &str = "trial";
/// The trials that an adaptive search proposes at once, unless it says otherwise.
const ROUND: usize = 4;

enum Dimension {
    Uniform(f64, f64),
    Log(f64, f64),
    /// Both ends are included.
    Int(i64, i64),
    Choice(Vec<Node>),
}

pub struct Search {
    pub axis: AxisId,
    pub trials: usize,
    seed: u32,
    span: Span,
    /// Each param's path, with its values.
    space: Vec<(String, Dimension)>,
    pub adaptive: Option<Adaptive>,
    /// The trials so far, each with a number from 0 to 1 for each param.
    proposed: Vec<Vec<f64>>,
    /// Of the first of them; `None` for one that failed.
    losses: Vec<Option<f64>>,
}

pub struct Adaptive {
    pub stage: (String, Span),
    pub goal: Goal,
    round: usize,
}

impl Dimension {
    fn read(written: &Node, params: &Params) -> Result<Self> {
        let tag = written.tag.filter(|it| matches!(it, Tag::Log | Tag::Uniform | Tag::Int));
        let value =
            params.fixed(&if tag.is_some() { written.untagged() } else { written.clone() })?;
        let Some(tag) = tag else {
            return match &value.kind {
                Kind::List(choices) if !choices.is_empty() => Ok(Self::Choice(choices.clone())),
                _ => Err(value.expected(
                    "a list of choices, or `!uniform`, `!log` or `!int` before [least, greatest]",
                )),
            };
        };
        let [low, high] = value.items() else { return Err(value.expected("[least, greatest]")) };
        let number = |it: &Node| it.json().as_f64().ok_or_else(|| it.expected("a number"));
        let whole = |it: &Node| {
            it.json()
                .as_i64()
                .filter(|it| it.abs() < 1 << 48)
                .ok_or_else(|| it.expected("a whole number"))
        };
        let (least, greatest) = (number(low)?, number(high)?);
        if least >= greatest || !(greatest - least).is_finite() {
            let (low, high) = (low.label(), high.label());
            return Err(value.span.fault(format!(
                "the first bound must be the lesser, and these are {low} and {high}"
            )));
        }
        match tag {
            Tag::Log if least <= 0.0 => Err(low
                .span
                .fault("the bounds of `!log` must be above 0")
                .hint("they are the values themselves, not their logarithms")),
            Tag::Log => Ok(Self::Log(least, greatest)),
            Tag::Int => Ok(Self::Int(whole(low)?, whole(high)?)),
            _ => Ok(Self::Uniform(least, greatest)),
        }
    }

    fn side(&self) -> Side {
        match self {
            Self::Choice(choices) => Side::Choices(choices.len()),
            Self::Int(least, greatest) => Side::Steps((greatest - least + 1) as usize),
            _ => Side::Continuous,
        }
    }

    /// The value at `share` of the way. A float keeps six digits of the span, so that it is short,
    /// and the same on machines whose logarithms differ in the last bit.
    fn at(&self, share: f64, span: Span) -> Node {
        let step = |count: usize| ((share * count as f64) as usize).min(count - 1);
        let float = |value: f64, least: f64, greatest: f64| {
            let finer = (value.abs() / (greatest - least)).log10().ceil().clamp(0.0, 11.0) as usize;
            let rounded: f64 = format!("{value:.*e}", 5 + finer).parse().unwrap_or(value);
            Number::from_f64(rounded.clamp(least, greatest)).expect("the bounds are finite")
        };
        let number = match *self {
            Self::Choice(ref choices) => return choices[step(choices.len())].clone(),
            Self::Int(least, greatest) => {
                (least + step((greatest - least + 1) as usize) as i64).into()
            }
            Self::Uniform(least, greatest) => {
                float(least + share * (greatest - least), least, greatest)
            }
            Self::Log(least, greatest) => {
                float((least.ln() + share * (greatest.ln() - least.ln())).exp(), least, greatest)
            }
        };
        Node::new(Kind::Number(number), span)
    }
}

impl Search {
    /// Makes the params of its space follow a new axis, but for those that `is_taken` by an override.
    /// If none is left, there is no search.
    pub fn declare(
        section: &Node,
        is_taken: impl Fn(&str) -> bool,
        params: &mut Params,
        axes: &mut Axes,
    ) -> Result<Option<Self>> {
        if section.keys().next().is_none() {
            return Ok(None);
        }
        let (entries, span) = (section.mapping("fields")?, section.span);
        fields::check(entries, SEARCH)?;
        let needed = |name| {
            section.field(name).ok_or_else(|| span.fault(format!("a search needs `{name}`")))
        };
        let fixed = |name| section.field(name).map(|it| params.fixed(it)).transpose();
        let given = params.fixed(needed("trials")?)?;
        let (trials, seed) =
            (count(&given, 1)? as usize, fixed("seed")?.map_or(Ok(0), |it| count(&it, 0))?);
        let adaptive = match fixed("method")? {
            Some(method) if method.label() == "tpe" => {
                let goal = fixed("goal")?.ok_or_else(|| {
                    method
                        .span
                        .fault("`tpe` needs a goal, such as `goal: {stage: fit, max: accuracy}`")
                })?;
                fields::check(
                    goal.mapping("fields, such as `{stage: fit, max: accuracy}`")?,
                    GOAL,
                )?;
                let stage = goal.field("stage").ok_or_else(|| {
                    goal.span.fault("the goal needs the `stage` that measures it")
                })?;
                let round = fixed("round")?.map_or(Ok(ROUND as u32), |it| count(&it, 1))? as usize;
                Some(Adaptive {
                    stage: (stage.scalar("a stage's name")?, stage.span),
                    goal: Goal::read(&goal)?,
                    round,
                })
            }
            Some(method) if method.label() != "random" => {
                return Err(method.span.unknown("method", &method.label(), ["random", "tpe"]));
            }
            None if section.field("goal").is_some() => {
                return Err(entries["goal"]
                    .key
                    .fault("a random search has no use for a goal")
                    .hint("add `method: tpe`, or say `method: random`"));
            }
            _ => None,
        };
        let most = if adaptive.is_some() { limits::ADAPTIVE_TRIALS } else { limits::JOBS };
        if trials > most {
            return Err(given.span.fault(format!("this search can have at most {most} trials")));
        }

        let (mut space, mut spans) = (Vec::new(), Vec::new());
        let written = needed("space")?.mapping("params, such as `{rate: !log [1e-4, 1e-1]}`")?;
        for (path, entry) in written.iter().filter(|it| !it.1.value.is_null()) {
            crate::language::read::argument::check_path(path, entry.key)?;
            let dimension = Dimension::read(&entry.value, params)?;
            if is_taken(path) {
                continue;
            } else if params.swept.iter().any(|it| it.path == *path) {
                return Err(entry.key.fault(format!("`{path}` is both swept and searched")));
            }
            space.push((path.clone(), dimension));
            spans.push(entry.key);
        }
        if written.is_empty() {
            return Err(entries["space"].key.fault("the space has no params"));
        } else if space.is_empty() {
            params.cancelled.push(TRIAL.into());
            return Ok(None);
        } else if params.has(TRIAL) || space.iter().any(|it| it.0 == TRIAL) {
            return Err(
                span.fault("a search adds the axis `trial`, so no param can have that name")
            );
        }
        let axis = axes.add_sweep(&[TRIAL]);
        let paths =
            [(TRIAL, span)].into_iter().chain(space.iter().map(|it| it.0.as_str()).zip(spans));
        params.swept.extend(paths.enumerate().map(|(part, (path, span))| Swept {
            path: path.into(),
            span,
            axis,
            part,
        }));
        params.swept.sort_by_key(|swept| swept.path.len());
        params.searched = Some(axis);
        // No stage need mention the trial's number.
        params.trace([TRIAL], |_| None);

        let mut search = Self {
            axis,
            trials,
            seed,
            span,
            space,
            adaptive,
            proposed: Vec::new(),
            losses: Vec::new(),
        };
        let at_random = search
            .adaptive
            .as_ref()
            .map_or(trials, |it| tpe::FIRST.next_multiple_of(it.round).min(trials));
        search.proposed = (0..at_random).map(|trial| search.at_random(trial)).collect();
        Ok(Some(search))
    }

    /// A number from 0 to 1 that depends only on the seed, the trial, the param and `index`.
    fn draw(&self, trial: usize, path: &str, index: u64) -> f64 {
        let mut hasher = Hasher::default();
        hasher
            .part(self.seed.to_le_bytes())
            .part((trial as u64).to_le_bytes())
            .part(path)
            .part(index.to_le_bytes());
        let bits =
            u64::from_str_radix(&hasher.finish().hex()[..13], 16).expect("a digest is hexadecimal");
        (bits as f64 + 0.5) / (1u64 << 52) as f64
    }

    fn at_random(&self, trial: usize) -> Vec<f64> {
        self.space.iter().map(|(path, _)| self.draw(trial, path, 0)).collect()
    }

    /// The trials whose results the next round waits for. There are none once all are proposed.
    pub fn awaited(&self) -> std::ops::Range<usize> {
        if self.proposed.len() < self.trials {
            self.losses.len()..self.proposed.len()
        } else {
            0..0
        }
    }

    /// How many trials come before the round in which `trial` is proposed.
    pub fn guides(&self, trial: usize) -> usize {
        let round = self.adaptive.as_ref().map_or(usize::MAX, |it| it.round);
        Some(trial / round * round).filter(|&before| before >= tpe::FIRST).unwrap_or(0)
    }

    /// Proposes the next round, given the loss of each of the [`Self::awaited`] trials.
    pub fn propose(&mut self, losses: Vec<Option<f64>>) {
        self.losses.extend(losses);
        let sides = Vec::from_iter(self.space.iter().map(|it| it.1.side()));
        let round = self.adaptive.as_ref().map_or(0, |it| it.round);
        for trial in self.proposed.len()..self.trials.min(self.proposed.len() + round) {
            let mut index = 0;
            let mut draw = || {
                index += 1;
                self.draw(trial, "", index)
            };
            let proposal = tpe::propose(&sides, &self.proposed, &self.losses, &mut draw);
            self.proposed.push(proposal);
        }
    }

    /// Adds each trial's point. One that is not proposed yet gets random values, as a guess.
    pub fn add_points(&self, axes: &mut Axes) {
        for trial in 0..self.trials {
            let shares = self.proposed.get(trial).cloned().unwrap_or_else(|| self.at_random(trial));
            let values = self.space.iter().zip(shares).map(|(it, share)| it.1.at(share, self.span));
            let label = Node::new(Kind::Number(trial.into()), self.span);
            axes.add_trial(self.axis, label, values, trial >= self.proposed.len());
        }
    }
}
