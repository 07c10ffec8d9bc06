//! The field `environment`.

use crate::{
    language::{
        read::fields::{self, ENVIRONMENT},
        values::{fault::Result, node::Node},
    },
    pipeline::{Manager, Recipe},
};
use pipe_api::files::tidy;
use std::path::Path;

/// Gives the recipe, with the node of its path. An empty mapping means no environment.
pub fn read(value: &Node) -> Result<Option<(Recipe, &Node)>> {
    let entries = value.mapping("`uv`, `conda` or `container` to a path, such as `{uv: .}`")?;
    fields::check(entries, ENVIRONMENT)?;
    let mut given = Manager::ALL.into_iter().filter_map(|it| Some((it, value.field(it.word())?)));
    let Some((manager, node)) = given.next() else { return Ok(None) };
    if let Some((other, _)) = given.next() {
        let message =
            format!("an environment has `{}` or `{}`, not both", manager.word(), other.word());
        return Err(entries[other.word()].key.fault(message));
    }
    let path = node.scalar("a path")?;
    if path.contains("://") {
        let hint = match manager {
            Manager::Container => format!("`apptainer pull image.sif {path}` makes a file of it"),
            _ => "download it into the project".into(),
        };
        return Err(node.span.fault("an environment is made from a path, not a URL").hint(hint));
    }
    Ok(Some((Recipe { manager, path: tidy(Path::new(&path)) }, node)))
}
