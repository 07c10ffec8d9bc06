//! A `run:` stage and the variables that its jobs get.

use super::{
    declaration::DeclaredInput,
    fault::{Result, Span},
    limits,
    node::Node,
    params::Params,
    reference::{is_identifier, mentions},
    scope::Scope,
};
use std::collections::{BTreeMap, BTreeSet};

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
    /// The variables that the text expands and the stage does not define: params, inherited axes
    /// or the script's own.
    pub mentions: BTreeSet<String>,
    span: Span,
    /// What each of the stage's own names is, apart from those in `with`.
    names: BTreeMap<String, &'static str>,
    axes: Vec<String>,
}

impl Command {
    pub fn read(
        run: &Node,
        body: &Node,
        inputs: &[DeclaredInput],
        params: &Params,
    ) -> Result<Self> {
        let text = run.scalar("a command")?;
        let tools = body.field("tools").map_or(&[][..], Node::items);
        let fixed = |name| body.field(name).map(|value| params.fixed(value)).transpose();
        let mut command = Self {
            text: variable("run", text, run.span)?,
            env: Vec::new(),
            tools: tools.iter().map(|tool| tool.scalar("a command")).collect::<Result<_>>()?,
            pass_env: Vec::new(),
            watch: fixed("watch")?.map_or(Ok(true), |value| value.flag())?,
            mentions: BTreeSet::new(),
            span: run.span,
            names: BTreeMap::new(),
            axes: Vec::new(),
        };
        for input in inputs {
            command.claim(&input.name, "an input", input.span)?;
        }
        for (axis, entry) in body.field("matrix").and_then(Node::entries).into_iter().flatten() {
            command.claim(axis, "an axis", entry.key)?;
            command.axes.push(axis.clone());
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
        for name in self.axes.iter().chain(&self.mentions) {
            let text = if let Some(point) = scope.point(name) {
                variable(name, point.parts[0].coordinate.label.clone(), point.parts[0].value.span)?
            } else if params.has(name) {
                value(name, &scope.look_up(name, self.span)?)?
            } else {
                continue;
            };
            variables.insert(name.clone(), text);
        }
        for (name, entry) in with.mapping("variables")? {
            self.check_free(name, "a `with` entry", entry.key)?;
            variables.insert(name.clone(), value(name, &entry.value)?);
        }
        Ok(variables)
    }

    /// One entry of `pass_env`.
    fn read_pattern(&mut self, entry: &Node) -> Result<String> {
        let pattern = entry.scalar("a variable's name").map_err(|fault| {
            fault.hint("`pass_env` lists the caller's variables that pass; `with` sets values")
        })?;
        if !pattern.contains('*') {
            self.claim(&pattern, PASS_ENV, entry.span)?;
        } else if !is_identifier(&pattern.replace('*', "_")) {
            let message =
                format!("`{pattern}` matches no variable; use letters, digits, `_` and `*`");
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
