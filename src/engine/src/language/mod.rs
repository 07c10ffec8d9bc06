//! From a pipeline file and the command line's overrides to a checked [`Pipeline`].
//!
//! | Step | Modules |
//! |---|---|
//! | Read values that know where they were written | `sources`, `yaml`, `node`, `argument` |
//! | Merge the overrides | `document`, `patch`, `additions`, `sweep`, `params` |
//! | Check the stages and put them in order | `declaration`, `command`, `dotted`, `fields` |
//! | Expand them into rows of labels | `expand`, `matrix`, `filter`, `table`, `axes`, `narrow` |
//! | Resolve and check what each job does | `assemble`, `spec`, `scope`, `reference`, `spelling` |

mod additions;
mod argument;
mod assemble;
mod axes;
mod command;
mod declaration;
mod document;
mod dotted;
mod expand;
mod fault;
mod fields;
mod filter;
mod limits;
mod matrix;
mod narrow;
mod node;
mod params;
mod patch;
mod reference;
mod schema;
mod scope;
pub mod site;
mod sources;
mod spec;
mod spelling;
mod sweep;
mod table;
#[cfg(test)]
mod tests;
mod yaml;

pub use schema::schema;

use crate::pipeline::Pipeline;
use argument::Argument;
use document::Document;
use fault::{Fault, Place, Result};
use pipe_api::Builtin;
use sources::Sources;
use std::{
    io,
    path::{Path, PathBuf},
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

/// Reads, expands and checks a pipeline.
pub fn load(
    file: &Path,
    overrides: &Overrides,
    builtins: &[Builtin],
) -> Result<Pipeline, Diagnostic> {
    let mut sources = Sources::default();
    build(file, overrides, builtins, &mut sources).map_err(|fault| sources.render(fault))
}

fn build(
    file: &Path,
    overrides: &Overrides,
    builtins: &[Builtin],
    sources: &mut Sources,
) -> Result<Pipeline> {
    let mut document = Document::read(file, sources)?;
    let start = document.span();
    for profile in &overrides.profiles {
        document.apply_profile(profile, sources.argument("--profile", profile))?;
    }
    for argument in Argument::parse(sources, "--set", "param=value", &overrides.set)? {
        document.apply_set(&argument)?;
    }
    let sweeps = Argument::parse(sources, "--sweep", "param=value,value", &overrides.sweep)?;
    let narrowing = Argument::parse(sources, "--where", "axis=label", &overrides.narrow)?;
    let (params, axes) = sweep::apply(&mut document, &sweeps)?;

    let stages = declaration::declare(&document.section("stages"), &params, builtins)?;
    if stages.is_empty() {
        return Err(start.fault("the pipeline has no `stages`"));
    }
    let expansion = expand::expand(&stages, &params, axes)?;
    params.check_used(&document.overridden, &expansion.axes)?;
    additions::check(&document.additions, &stages, &params)?;
    let stays = narrow::narrow(&expansion, &stages, &narrowing)?;

    let (absolute, root) = locate(file).map_err(|error| {
        Fault::new(Place::Nowhere, format!("cannot find the folder of {}: {error}", file.display()))
    })?;
    let (jobs, groups) = assemble::jobs(&expansion, &stages, &stays, &params, &root)?;
    let mut pipeline = Pipeline {
        file: absolute,
        root,
        publish_name: argument::publish_name(file, overrides),
        params: params.json(&expansion.axes),
        stages: stages.into_iter().map(assemble::stage).collect(),
        jobs,
        groups,
        graph: Default::default(),
    };
    pipeline.graph = assemble::graph(&pipeline);
    Ok(pipeline)
}

/// The file's absolute path and the project root. A linked file belongs where the link is.
pub fn locate(file: &Path) -> io::Result<(PathBuf, PathBuf)> {
    let file = std::path::absolute(file)?;
    let folder = file.parent().unwrap_or(&file).canonicalize()?;
    let root = folder.parent().filter(|_| folder.ends_with("pipelines")).unwrap_or(&folder);
    Ok((folder.join(file.file_name().unwrap_or_default()), root.to_owned()))
}
