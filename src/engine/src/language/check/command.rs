//! A `run:` stage and the variables that its jobs get.

use super::{declaration::DeclaredInput, dotted::Dotted, scripts};
use crate::language::values::{
    axes::Part,
    fault::{Result, Span},
    limits,
    node::Node,
    params::Params,
    reference::{is_identifier, mentions},
    scope::Scope,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

/// The variables that `pipe` sets for every job.
const GIVEN: [&str; 4] = ["out", "checkpoint", "cores", "CUDA_VISIBLE_DEVICES"];
/// Those that pass from the caller, or that steer bash. Only `env` and `pass_env` may name them.
const AMBIENT: [&str; 7] = ["PATH", "HOME", "PWD", "TMPDIR", "IFS", "BASH_ENV", "SHELLOPTS"];

pub struct Command {
    pub text: String,
    pub env: Vec<String>,
    pub pass_env: Vec<String>,
    pub tools: Vec<String>,
    pub watch: bool,
    /// Those that the text plainly runs. One that the project has counts as declared.
    pub scripts: Vec<PathBuf>,
    /// The variables that the text expands and the stage does not define: params, inherited axes
    /// or the script's own.
    pub mentions: BTreeSet<String>,
    span: Span,
    /// What each of the stage's own names is, apart from those in `with`.
    names: BTreeMap<String, &'static str>,
    /// What the text expands as `$name.field`.
    dotted: Vec<Dotted>,
}

impl Command {
    pub fn read(
        run: &Node,
        body: &Node,
        inputs: &[DeclaredInput],
        params: &Params,
    ) -> Result<Self> {
        let text = variable("run", run.scalar("a command")?, run.span)?;
        let tools = body.field("tools").map_or(&[][..], Node::items);
        let fixed = |name| body.field(name).map(|value| params.fixed(value)).transpose();
        let mut command = Self {
            env: Vec::new(),
            tools: tools.iter().map(|tool| tool.scalar("a command")).collect::<Result<_>>()?,
            pass_env: Vec::new(),
            watch: fixed("watch")?.map_or(Ok(true), |value| value.flag())?,
            mentions: BTreeSet::new(),
            span: run.span,
            names: BTreeMap::new(),
            dotted: Dotted::find(&text),
            scripts: scripts::plainly_run(&text),
            text,
        };
        for input in inputs {
            command.claim(&input.name, "an input", input.span)?;
        }
        for (axis, entry) in body.field("matrix").and_then(Node::entries).into_iter().flatten() {
            command.claim(axis, AXIS, entry.key)?;
        }
        for entry in fixed("env")?.iter().flat_map(Node::items) {
            let name = entry.scalar("a variable's name").map_err(|fault| {
                fault.hint("`env` lists the caller's variables that pass; `with` sets values")
            })?;
            command.claim(&name, ENV, entry.span)?;
            command.env.push(name);
        }
        command.env.sort();
        for entry in fixed("pass_env")?.iter().flat_map(Node::items) {
            let pattern = command.read_pattern(entry)?;
            command.pass_env.push(pattern);
        }
        let with = |name: &str| body.field("with").is_some_and(|with| with.child(name).is_some());
        let own = |name: &str| command.names.contains_key(name) || with(name);
        let foreign = |name: &&str| !(own(name) || is_given(name) || AMBIENT.contains(name));
        command.mentions = mentions(&command.text).filter(foreign).map(String::from).collect();
        Ok(command)
    }

    /// The variables of the job that `scope` stands for, whose resolved `with` is given.
    pub fn variables(
        &self,
        with: &Node,
        scope: &mut Scope,
        params: &Params,
    ) -> Result<BTreeMap<String, String>> {
        let mut variables = BTreeMap::new();
        for point in scope.matrix_points() {
            let Part { coordinate, value, .. } = &point.parts[0];
            let name = &*coordinate.axis;
            // An inherited axis gives way to the stage's own names, and to those that `pipe` sets.
            let is_free =
                || !self.names.contains_key(name) && !is_given(name) && !AMBIENT.contains(&name);
            if self.names.get(name) == Some(&AXIS) || is_free() {
                variables
                    .insert(name.to_owned(), variable(name, coordinate.label.clone(), value.span)?);
            }
        }
        for name in self.mentions.iter().filter(|name| params.has(name)) {
            if scope.point(name).is_none() {
                variables.insert(name.clone(), value(name, &scope.look_up(name, self.span)?)?);
            }
        }
        for (name, entry) in with.mapping("variables")? {
            self.check_free(name, "a `with` entry", entry.key)?;
            variables.insert(name.clone(), value(name, &entry.value)?);
        }
        for dotted in self.dotted.iter().filter(|it| variables.contains_key(it.name())) {
            let name = dotted.name();
            let fault = match (with.child(name), scope.point(name)) {
                (Some(value), _) => dotted.refuse_on_value(value, self.span),
                (_, Some(point)) => dotted.refuse_on_axis(&point.parts[0].value, self.span),
                _ => dotted.refuse_on_value(&scope.look_up(name, self.span)?, self.span),
            };
            fault.map_or(Ok(()), Err)?;
        }
        Ok(variables)
    }

    /// The paths from `!glob` among the values that the job gets.
    pub fn found_paths(
        &self,
        with: &Node,
        scope: &mut Scope,
        params: &Params,
    ) -> Result<Vec<Node>> {
        let own = self.names.iter().filter(|it| *it.1 == AXIS).map(|it| it.0);
        let mut values = vec![with.clone()];
        for name in own.chain(&self.mentions) {
            match scope.point(name) {
                Some(point) => values.push(point.parts[0].value.clone()),
                None if params.has(name) => values.push(scope.look_up(name, self.span)?),
                None => {}
            }
        }
        let mut paths = Vec::new();
        values
            .iter()
            .for_each(|value| value.walk(&mut |it| paths.extend(it.is_found.then(|| it.clone()))));
        Ok(paths)
    }

    /// One entry of `pass_env`.
    fn read_pattern(&mut self, entry: &Node) -> Result<String> {
        let pattern = entry.scalar("a variable's name").map_err(|fault| {
            fault.hint("`pass_env` lists the caller's variables that pass; `with` sets values")
        })?;
        if !pattern.contains('*') {
            self.claim(&pattern, PASS_ENV, entry.span)?;
        } else if !is_identifier(&pattern.replace('*', "_")) || pattern.contains("**") {
            let message =
                format!("`{pattern}` is no pattern of names; write one such as `WANDB_*`");
            return Err(entry.span.fault(message));
        }
        Ok(pattern)
    }

    fn claim(&mut self, name: &str, what: &'static str, span: Span) -> Result<()> {
        self.check_free(name, what, span)?;
        self.names.insert(name.to_owned(), what);
        Ok(())
    }

    fn check_free(&self, name: &str, what: &str, span: Span) -> Result<()> {
        let message = if !is_identifier(name) {
            format!("`{name}` cannot name a variable; use letters, digits and `_`")
        } else if is_given(name) || (AMBIENT.contains(&name) && ![ENV, PASS_ENV].contains(&what)) {
            format!("the variable `{name}` is reserved, and cannot be {what}")
        } else if let Some(other) = self.names.get(name) {
            format!("the variable `{name}` is both {other} and {what}")
        } else {
            return Ok(());
        };
        Err(span.fault(message))
    }
}

const AXIS: &str = "an axis";
const ENV: &str = "an `env` entry";
const PASS_ENV: &str = "a `pass_env` entry";

/// The libraries' thread counts are set too, and their names all end alike.
fn is_given(name: &str) -> bool {
    GIVEN.contains(&name) || name.ends_with("_THREADS")
}

fn value(name: &str, value: &Node) -> Result<String> {
    variable(name, if value.is_null() { String::new() } else { value.label() }, value.span)
}

/// Refuses text that no program can be started with.
fn variable(name: &str, text: String, span: Span) -> Result<String> {
    if text.len() > limits::VARIABLE_BYTES {
        let limit = limits::VARIABLE_BYTES >> 10;
        let fault = span.fault(format!("`{name}` is longer than the limit of {limit} KiB"));
        Err(fault.hint("put it in a file, and name that in `files`"))
    } else if text.contains('\0') {
        Err(span.fault(format!("`{name}` holds a NUL character, which no command can be given")))
    } else {
        Ok(text)
    }
}
