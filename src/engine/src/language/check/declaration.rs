//! The stages as they are written, checked and put in order.

use super::{command::Command, select::Select};
use crate::language::{
    read::fields::{self, STAGE},
    values::{
        amounts::count,
        fault::{Result, Span, suggestion},
        node::{Entry, Node},
        params::Params,
        reference::references,
        tags::Tag,
    },
};
use petgraph::{algo::kosaraju_scc, graph::DiGraph, visit::DfsPostOrder};
use pipe_api::{Builtin, InputSpec};

/// The fields that are resolved for each job, beside `matrix`.
const PER_JOB: [&str; 9] =
    ["with", "files", "environment", "cores", "memory", "gpus", "retries", "timeout", "local"];

/// The fields that a built-in cannot have.
const FOR_COMMANDS: [&str; 6] = ["files", "env", "pass_env", "tools", "watch", "environment"];

/// A stage has one of these.
const KINDS: [&str; 3] = ["uses", "run", "select"];
/// All the fields that a `select` stage can have.
const FOR_SELECT: [&str; 5] = ["select", "inputs", "where", "exclude", "publish"];

pub struct Declaration {
    pub name: String,
    pub span: Span,
    /// All its fields, with their references unresolved.
    pub body: Node,
    pub work: Work,
    /// Sorted by name.
    pub inputs: Vec<DeclaredInput>,
    pub gather: Gather,
    pub partial: bool,
    pub publish: bool,
    pub max_jobs: Option<usize>,
    /// Each axis that is an `!each`, with the position of its input.
    pub each: Vec<(String, usize)>,
}

pub enum Work {
    Builtin(Builtin),
    Command(Command),
    Select(Select),
}

pub struct DeclaredInput {
    pub name: String,
    pub span: Span,
    /// The position of each stage of the union, and where it is named.
    pub stages: Vec<(usize, Span)>,
    /// The winners of a `select`, which a built-in takes only for their axes.
    pub only_lends_axes: bool,
}

pub enum Gather {
    All,
    Axes(Vec<(String, Span)>),
}

/// Reads `stages:`. Each stage comes after its inputs, and otherwise keeps its place.
pub fn declare(
    stages: &Node,
    defaults: &Node,
    params: &Params,
    builtins: &[Builtin],
) -> Result<Vec<Declaration>> {
    fields::check(defaults.mapping("fields")?, STAGE)?;
    if let Some((name, entry)) =
        defaults.mapping("fields")?.iter().find(|it| KINDS.contains(&it.0.as_str()))
    {
        return Err(entry.key.fault(format!("`{name}` cannot have a default")));
    }
    let read = |(name, entry): (&String, &Entry)| {
        let has_defaults = entry.value.field("run").is_some() && defaults.keys().next().is_some();
        let value =
            if has_defaults { Node::merge(defaults, &entry.value) } else { entry.value.clone() };
        read(name, &Entry { value, ..*entry }, stages, params, builtins)
    };
    sort(stages.mapping("stages")?.iter().map(read).collect::<Result<_>>()?)
}

impl Declaration {
    /// The paths that a job's settings, files, variables and resources are made from.
    pub fn references(&self) -> Vec<&str> {
        let fields = PER_JOB.iter().filter_map(|name| self.body.field(name));
        let mut paths: Vec<&str> = fields.flat_map(references).collect();
        if let Work::Command(command) = &self.work {
            paths.extend(command.mentions.iter().map(String::as_str));
        }
        paths
    }

    /// Whether its jobs depend on what its inputs' jobs give.
    pub fn waits_for_results(&self) -> bool {
        !self.each.is_empty() || matches!(self.work, Work::Select(_))
    }

    pub fn takes_only_groups(&self) -> bool {
        matches!(self.work, Work::Builtin(Builtin { inputs: InputSpec::Gathered, .. }))
    }
}

fn read(
    name: &str,
    Entry { key: span, value: body }: &Entry,
    stages: &Node,
    params: &Params,
    builtins: &[Builtin],
) -> Result<Declaration> {
    check_name("a stage", name, *span)?;
    let entries = body.mapping("fields such as `uses` or `run`")?;
    fields::check(entries, STAGE)?;
    let fixed = |name| body.field(name).map(|value| params.fixed(value)).transpose();
    let flag = |name| fixed(name)?.map_or(Ok(false), |value| value.flag());
    let mut inputs = fixed("inputs")?.map_or(Ok(Vec::new()), |it| read_inputs(&it, stages))?;
    let work = match (fixed("uses")?, body.field("run")) {
        _ if let Some(select) = fixed("select")? => {
            Work::Select(read_select(&select, body, &inputs)?)
        }
        (Some(uses), None) => {
            Work::Builtin(read_builtin(&uses, body, &mut inputs, stages, builtins)?)
        }
        (None, Some(run)) => Work::Command(Command::read(run, body, &inputs, params)?),
        (None, None) => return Err(span.fault(format!("`{name}` needs `uses` or `run`"))),
        (Some(_), Some(_)) => {
            return Err(entries["run"].key.fault("a stage has `uses` or `run`, not both"));
        }
    };
    let gather = match fixed("gather")? {
        None => Gather::Axes(Vec::new()),
        Some(axes) if inputs.is_empty() => {
            return Err(axes.span.fault(format!("`{name}` has no inputs to gather")));
        }
        Some(axes) if axes.label() == "all" => Gather::All,
        Some(axes) => {
            let named = axes.items().iter().map(|axis| Ok((axis.scalar("an axis")?, axis.span)));
            Gather::Axes(named.collect::<Result<_>>()?)
        }
    };
    let (partial, publish) = (flag("partial")?, flag("publish")?);
    let (max_jobs, each) = (
        fixed("max_jobs")?.map(|it| count(&it, 1)).transpose()?.map(|it| it as usize),
        read_each(body, &inputs)?,
    );
    let (name, span, body) = (name.to_owned(), *span, body.clone());
    let stage =
        Declaration { name, span, body, work, inputs, gather, partial, publish, max_jobs, each };
    if partial && stage.body.field("gather").is_none() && !stage.takes_only_groups() {
        return Err(entries["partial"].key.fault("`partial` needs `gather`"));
    }
    Ok(stage)
}

/// Names end up in paths and on command lines.
fn check_name(what: &str, name: &str, span: Span) -> Result<()> {
    let allowed = |it: char| it.is_alphanumeric() || "_-.".contains(it);
    if name.chars().all(allowed) && !name.starts_with(['-', '.']) && (1..=100).contains(&name.len())
    {
        return Ok(());
    }
    let fault = span.fault(format!("{what} cannot be named `{name}`"));
    Err(fault.hint("use up to 100 letters, digits and `_`, with `-` or `.` between them"))
}

fn read_inputs(inputs: &Node, stages: &Node) -> Result<Vec<DeclaredInput>> {
    let known = stages.mapping("stages")?;
    let mut declared = Vec::new();
    for (name, entry) in inputs.mapping("names to stages, such as `{data: simulate}`")? {
        check_name("an input", name, entry.key)?;
        let mut union: Vec<(usize, Span)> = Vec::new();
        for member in entry.value.items() {
            let stage = member.scalar("a stage's name")?;
            let unknown = || member.span.unknown("stage", &stage, stages.keys());
            let position = known.get_index_of(&stage).ok_or_else(unknown)?;
            if union.iter().any(|&(other, _)| other == position) {
                return Err(member.span.fault(format!("`{stage}` is given twice")));
            }
            union.push((position, member.span));
        }
        if union.is_empty() {
            return Err(entry.value.span.fault("an input needs at least one stage"));
        }
        declared.push(DeclaredInput {
            name: name.clone(),
            span: entry.key,
            stages: union,
            only_lends_axes: false,
        });
    }
    declared.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(declared)
}

fn read_select(select: &Node, body: &Node, inputs: &[DeclaredInput]) -> Result<Select> {
    let is_foreign =
        |it: &(&String, &Entry)| !FOR_SELECT.contains(&it.0.as_str()) && !it.1.value.is_null();
    if let Some((name, entry)) = body.mapping("fields")?.iter().find(is_foreign) {
        return Err(entry.key.fault(format!("a `select` stage runs nothing, and has no `{name}`")));
    }
    if inputs.len() != 1 {
        return Err(select
            .span
            .fault("a `select` stage has one input, as in `inputs: {runs: fit}`"));
    }
    Select::read(select)
}

fn read_each(body: &Node, inputs: &[DeclaredInput]) -> Result<Vec<(String, usize)>> {
    let mut each: Vec<(String, usize)> = Vec::new();
    for (axis, Entry { value, .. }) in
        body.field("matrix").and_then(Node::entries).into_iter().flatten()
    {
        if value.tag == Some(Tag::Each) {
            let (name, names) =
                (value.scalar("an input's name")?, inputs.iter().map(|it| it.name.as_str()));
            let slot = names
                .clone()
                .position(|it| it == name)
                .ok_or_else(|| value.span.unknown("input", &name, names))?;
            if each.iter().any(|it| it.1 == slot) {
                let fault = value.span.fault(format!("another axis already runs over `{name}`"));
                return Err(fault.hint("for pairs of entries, take the stage as two inputs"));
            }
            each.push((axis.clone(), slot));
        }
    }
    Ok(each)
}

fn read_builtin(
    uses: &Node,
    body: &Node,
    inputs: &mut [DeclaredInput],
    stages: &Node,
    builtins: &[Builtin],
) -> Result<Builtin> {
    let name = uses.scalar("a built-in stage")?;
    let Some(builtin) = builtins.iter().find(|builtin| builtin.name == name) else {
        return Err(uses.span.unknown("built-in", &name, builtins.iter().map(|it| it.name)));
    };
    let entries = body.mapping("fields")?;
    if let Some(field) = FOR_COMMANDS.into_iter().find(|it| body.field(it).is_some()) {
        return Err(entries[field].key.fault(format!("only a `run` stage has `{field}`")));
    }
    if let InputSpec::Named(names) = builtin.inputs {
        let declared = stages.mapping("stages")?;
        for input in inputs.iter_mut().filter(|input| !names.contains(&input.name.as_str())) {
            input.only_lends_axes =
                input.stages.iter().all(|it| declared[it.0].value.field("select").is_some());
        }
        if let Some(extra) =
            inputs.iter().find(|it| !names.contains(&it.name.as_str()) && !it.only_lends_axes)
        {
            let near = suggestion(&extra.name, names.iter().copied());
            return Err(extra.span.fault(format!("`{name}` has no input `{}`{near}", extra.name)));
        }
        let mut required = names.iter().filter(|it| !builtin.optional_inputs.contains(it));
        if let Some(missing) = required.find(|&&it| !inputs.iter().any(|got| got.name == it)) {
            let span = entries.get("inputs").map_or(uses.span, |entry| entry.key);
            return Err(span.fault(format!("`{name}` needs the input `{missing}`")));
        }
        if body.field("gather").is_some() && !inputs.iter().any(|it| it.only_lends_axes) {
            let message = format!("`{name}` cannot gather: each of its inputs is one job's output");
            return Err(entries["gather"].key.fault(message));
        }
    }
    Ok(*builtin)
}

fn sort(mut stages: Vec<Declaration>) -> Result<Vec<Declaration>> {
    let mut needs = DiGraph::<(), Span>::new();
    let nodes: Vec<_> = stages.iter().map(|_| needs.add_node(())).collect();
    for (stage, &node) in stages.iter().zip(&nodes) {
        for &(input, span) in stage.inputs.iter().flat_map(|input| &input.stages) {
            needs.add_edge(node, nodes[input], span);
        }
    }
    let is_cycle = |knot: &Vec<_>| knot.len() > 1 || needs.contains_edge(knot[0], knot[0]);
    if let Some(mut knot) = kosaraju_scc(&needs).into_iter().find(is_cycle) {
        knot.sort();
        let inside = |node: &_| knot.binary_search(node).is_ok();
        let next = |node| needs.neighbors(node).find(inside).expect("each is on a cycle");
        let (mut path, mut last) = (indexmap::IndexSet::new(), knot[0]);
        while path.insert(last) {
            last = next(last);
        }
        let cycle = path.iter().skip_while(|&&node| node != last).chain([&last]);
        let names: Vec<_> = cycle.map(|node| stages[node.index()].name.as_str()).collect();
        let edge = needs.find_edge(last, next(last)).expect("they are neighbours");
        return Err(needs[edge].fault(format!("a cycle of inputs: {}", names.join(" needs "))));
    }
    let (mut search, mut ranks, mut rank) = (DfsPostOrder::empty(&needs), vec![0; nodes.len()], 0);
    for node in nodes {
        search.move_to(node);
        while let Some(done) = search.next(&needs) {
            ranks[done.index()] = rank;
            rank += 1;
        }
    }
    let inputs = stages.iter_mut().flat_map(|stage| &mut stage.inputs);
    inputs.flat_map(|input| &mut input.stages).for_each(|(stage, _)| *stage = ranks[*stage]);
    let mut ranked: Vec<_> = ranks.into_iter().zip(stages).collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    Ok(ranked.into_iter().map(|(_, stage)| stage).collect())
}
