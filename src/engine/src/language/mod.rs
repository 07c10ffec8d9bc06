//! From a pipeline file and the command line's overrides to a checked [`Pipeline`]. Each folder
//! uses only those above it:
//!
//! | Folder | Holds |
//! |---|---|
//! | `values` | values that know where they were written, and the params, axes and tags that they refer to |
//! | `read` | the files and the arguments, and their merging into one document |
//! | `check` | the stages in order, the sweeps and the search |
//! | `expand` | rows of labels, and from those the jobs |
//!
//! Where jobs depend on what others give, the stages are expanded again each time that a run has
//! found more out. Until then guesses stand for those jobs, so that their stages can be checked.
//! While an adaptive search goes on, that is done for only the trials of its current round.

mod check;
mod expand;
mod read;
#[cfg(test)]
mod tests;
mod values;

pub use read::{schema::schema, site};

use crate::pipeline::{Found, Growth, Loaded, Pipeline};
use check::{
    declaration::{self, Declaration},
    search::Search,
    sweep, unread,
};
use expand::{
    Expansion,
    assemble::{self, Assembler},
    facts::Facts,
    narrow::Narrowing,
    spec::Specs,
};
use pipe_api::Builtin;
use read::{
    argument::{self, Argument},
    document::Document,
    sources::Sources,
};
use std::{
    io,
    path::{Path, PathBuf},
};
use values::{
    axes::Axes,
    fault::{Fault, Place, Result},
    params::Params,
};

/// What the command line adds to a pipeline file, as typed.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// `--profile`, weakest first.
    pub profiles: Vec<String>,
    /// `--set a.b=v`.
    pub set: Vec<String>,
    /// `--sweep a=v,w`.
    pub sweep: Vec<String>,
    /// `--where axis=label`.
    pub narrow: Vec<String>,
}

/// A fault in a pipeline or in its overrides. It displays as the whole diagnostic.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Diagnostic(String);

/// All that it takes to expand the stages.
struct Blueprint {
    stages: Vec<Declaration>,
    params: Params,
    /// Those of the sweeps and the search.
    axes: Axes,
    search: Option<Search>,
    narrowing: Narrowing,
    facts: Facts,
    assembler: Assembler,
    /// Whether the next expansion may leave out the trials of the search's other rounds.
    expands_by_round: bool,
}

/// Reads, expands and checks a pipeline.
pub fn load(
    file: &Path,
    overrides: &Overrides,
    builtins: &[Builtin],
) -> Result<Loaded, Diagnostic> {
    let mut sources = Sources::default();
    let (pipeline, blueprint) =
        build(file, overrides, builtins, &mut sources).map_err(|fault| sources.render(fault))?;
    let grows = pipeline.stages.iter().any(|stage| stage.unknown.is_some());
    Ok(Loaded {
        pipeline,
        growth: grows.then(|| Box::new((blueprint, sources)) as Box<dyn Growth>),
    })
}

fn build(
    file: &Path,
    overrides: &Overrides,
    builtins: &[Builtin],
    sources: &mut Sources,
) -> Result<(Pipeline, Blueprint)> {
    let mut document = Document::read(file, sources)?;
    let start = document.span();
    let (absolute, root) = locate(file).map_err(|error| {
        Fault::new(Place::Nowhere, format!("cannot find the folder of {}: {error}", file.display()))
    })?;
    for profile in &overrides.profiles {
        document.apply_profile(profile, sources.argument("--profile", profile))?;
    }
    for argument in Argument::parse(sources, "--set", "param=value", &overrides.set)? {
        document.apply_set(&argument)?;
    }
    let sweeps = Argument::parse(sources, "--sweep", "param=value,value", &overrides.sweep)?;
    let narrowing =
        Narrowing::new(&Argument::parse(sources, "--where", "axis=label", &overrides.narrow)?);
    let (params, axes, search) = sweep::apply(&mut document, &sweeps, &root)?;
    let stages =
        declaration::declare(&document.section("stages"), &document.defaults(), &params, builtins)?;
    if stages.is_empty() {
        return Err(start.fault("the pipeline has no `stages`"));
    }

    let grows = stages.iter().any(Declaration::waits_for_results)
        || search.as_ref().is_some_and(|it| it.adaptive.is_some());
    let assembler = Assembler::new(Specs::new(&root), grows);
    let mut blueprint = Blueprint {
        stages,
        params,
        axes,
        search,
        narrowing,
        facts: Facts::new(),
        assembler,
        expands_by_round: false,
    };
    let mut expansion = blueprint.expand()?;
    let Blueprint { stages, params, search, .. } = &blueprint;
    params.check_used(&document.overridden, &expansion.axes)?;
    unread::check(&document.additions, stages, params)?;
    let goal = search.as_ref().map(|it| expansion.goal_jobs(it, stages)).transpose()?.flatten();
    let mut pipeline = Pipeline {
        file: absolute,
        root,
        publish_name: argument::publish_name(file, overrides),
        params: params.json(&expansion.axes),
        stages: assemble::stages(stages, &expansion, params, goal.map(|it| it.0)),
        ..Pipeline::default()
    };
    blueprint.assemble(&mut expansion, &mut pipeline)?;
    Ok((pipeline, blueprint))
}

impl Blueprint {
    /// With each trial that the facts let the search propose.
    fn expand(&mut self) -> Result<Expansion> {
        let mut warnings = Vec::new();
        loop {
            let mut axes = self.axes.clone();
            let mut trials = 0..0;
            if let Some(search) = &self.search {
                trials =
                    search.round().filter(|_| self.expands_by_round).unwrap_or(0..search.trials);
                search.add_points(trials.clone(), &mut axes);
            }
            let mut expansion =
                expand::expand(&self.stages, &self.params, axes, &self.narrowing, &self.facts)?;
            expansion.warnings.append(&mut warnings);
            let Some(search) = &mut self.search else { return Ok(expansion) };
            let Some(losses) = expansion.losses(search, trials.start, &self.stages, &self.facts)?
            else {
                return Ok(expansion);
            };
            search.propose(losses);
            warnings = expansion.warnings;
        }
    }

    fn assemble(&mut self, expansion: &mut Expansion, pipeline: &mut Pipeline) -> Result<()> {
        self.narrowing.finish(expansion, &self.stages, self.search.as_ref())?;
        self.assembler.add(pipeline, expansion, &self.stages, &self.params)?;
        self.expands_by_round = !expansion.has_uneven_trials && self.narrowing.is_empty();
        pipeline.warnings.extend(expansion.warnings.drain(..));
        pipeline.notes.extend(expansion.notes.drain(..));
        Ok(())
    }
}

impl Growth for (Blueprint, Sources) {
    fn grow(&mut self, pipeline: &mut Pipeline, found: Vec<Found>) -> anyhow::Result<()> {
        let (blueprint, sources) = self;
        blueprint
            .facts
            .extend(found.into_iter().map(|it| ((pipeline.identity(it.job), it.asks), it.finding)));
        let grown = blueprint.expand().and_then(|mut it| blueprint.assemble(&mut it, pipeline));
        Ok(grown.map_err(|fault| sources.render(fault))?)
    }
}

/// The file's absolute path and the project root. A linked file belongs where the link is.
pub fn locate(file: &Path) -> io::Result<(PathBuf, PathBuf)> {
    let file = std::path::absolute(file)?;
    let folder = file.parent().unwrap_or(&file).canonicalize()?;
    let root = folder.parent().filter(|_| folder.ends_with("pipelines")).unwrap_or(&folder);
    Ok((folder.join(file.file_name().unwrap_or_default()), root.to_owned()))
}
