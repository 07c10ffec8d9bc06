//! What one job does: its settings, variables, files and resources, resolved and checked.

use crate::language::{
    check::{
        declaration::{Declaration, Work},
        environment,
    },
    values::{
        amounts::{count, duration, memory},
        fault::{Fault, Result, Span, suggestion},
        node::{Entries, Kind, Node},
        params::Params,
        scope::Scope,
    },
};
use crate::pipeline::{Resources, Spec};
use indexmap::IndexSet;
use pipe_api::{
    Builtin, Outline, Outlines, SettingError,
    files::{self, tidy},
};
use std::{
    collections::{HashMap, HashSet},
    fs, io,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

/// The default stands for an output of which nothing is known.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct OutlineId(u32);

/// A built-in, its settings as written and its inputs' outlines.
type Request = (&'static str, String, Vec<OutlineId>);

pub struct Specs {
    root: PathBuf,
    outlines: IndexSet<Outline>,
    checked: HashMap<Request, (Arc<Spec>, OutlineId)>,
    present: HashSet<PathBuf>,
}

impl Specs {
    pub fn new(root: &Path) -> Self {
        let outlines = IndexSet::from([Outline::default()]);
        Self { root: root.into(), outlines, checked: HashMap::new(), present: HashSet::new() }
    }

    /// `inputs` are in the order of the stage's, without those that only lend their axes.
    pub fn build(
        &mut self,
        stage: &Declaration,
        scope: &mut Scope,
        params: &Params,
        inputs: &[OutlineId],
    ) -> Result<(Arc<Spec>, OutlineId)> {
        let mut field = |name| {
            let value = stage.body.field(name).map(|value| scope.resolve(value)).transpose()?;
            Ok(value.filter(|value| !value.is_null()))
        };
        let with = field("with")?.unwrap_or_else(|| Node::from_entries(Entries::new(), stage.span));
        let (files, environment) = (field("files")?, field("environment")?);
        let (resources, retry_memory) = resources(field)?;
        let part = |(axis, slot): &(String, usize)| {
            Some((
                stage.inputs[*slot].name.clone(),
                scope.point(axis)?.parts[0].coordinate.label.clone(),
            ))
        };
        let parts = stage.each.iter().filter_map(part).collect();
        let base = Spec {
            settings: with.json_as_typed(),
            resources,
            retry_memory,
            parts,
            watch: true,
            ..Spec::default()
        };
        match &stage.work {
            Work::Builtin(builtin) => self.builtin(builtin, stage, &with, base, inputs),
            Work::Select(_) => Ok((Arc::new(base), inputs[0])),
            Work::Command(command) => {
                let variables = command.variables(&with, scope, params)?;
                // A `!glob` in the list gives a list in its place.
                let listed = files.iter().flat_map(Node::items).flat_map(|it| {
                    if it.items().iter().all(|it| it.is_found) {
                        it.items()
                    } else {
                        std::slice::from_ref(it)
                    }
                });
                let found = command.found_paths(&with, scope, params)?;
                let mut files: Vec<_> =
                    listed.chain(&found).map(|file| self.declared(file)).collect::<Result<_>>()?;
                for script in &command.scripts {
                    if !files.iter().any(|file| script.starts_with(file)) && self.is_file(script) {
                        files.push(script.clone());
                    }
                }
                let files = sorted(files);
                let environment =
                    environment.as_ref().map(environment::read).transpose()?.flatten();
                if let Some((recipe, path)) = &environment {
                    self.require(&recipe.path, path.span)?;
                }
                let environment = environment.map(|(recipe, _)| recipe);
                let (watch, pass_env) = (command.watch, command.pass_env.clone());
                Ok((
                    Arc::new(Spec { variables, files, watch, pass_env, environment, ..base }),
                    OutlineId::default(),
                ))
            }
        }
    }

    fn builtin(
        &mut self,
        builtin: &Builtin,
        stage: &Declaration,
        with: &Node,
        base: Spec,
        inputs: &[OutlineId],
    ) -> Result<(Arc<Spec>, OutlineId)> {
        let mut given = with.mapping("settings")?.clone();
        given.retain(|_, entry| !entry.value.is_null());
        let given = Node::from_entries(given, with.span);
        let key = (builtin.name, given.label(), inputs.to_vec());
        if let Some(known) = self.checked.get(&key).filter(|it| {
            (&it.0.resources, &it.0.retry_memory, &it.0.parts)
                == (&base.resources, &base.retry_memory, &base.parts)
        }) {
            return Ok(known.clone());
        }
        let named = stage
            .inputs
            .iter()
            .filter(|it| !it.only_lends_axes)
            .zip(inputs)
            .filter(|_| !stage.takes_only_groups());
        let named = named.map(|(input, id)| (input.name.as_str(), &self.outlines[id.0 as usize]));
        let outlines = Outlines { root: &self.root, inputs: named.collect() };
        // Some settings take a word or a number, so `--set` on a text param may mean either.
        let check = |as_typed| {
            let mut settings = given.plain(as_typed);
            if !builtin.keeps_order {
                settings.sort_all_objects();
            }
            (builtin.check)(&settings, &outlines)
        };
        let checked = check(false).or_else(|error| check(true).or(Err(error)));
        let checked = checked.map_err(|error| blame(&error, with))?;
        for file in &checked.files {
            let mut span = with.span;
            with.walk(&mut |node| match &node.kind {
                Kind::Text(text) if Path::new(text) == file => span = node.span,
                _ => {}
            });
            if !files::is_pattern(&self.root, file) {
                self.require(file, span)?;
            } else if let Err(error) = files::matches(&self.root, file) {
                let fault = span.fault(format!("cannot use `{}`: {error}", file.display()));
                return Err(fault.hint(format!("paths start from {}", self.root.display())));
            }
        }
        let files = sorted(checked.files.iter().map(|file| tidy(file)).collect());
        let spec = Spec { settings: checked.settings, files, ..base };
        let outline = OutlineId(self.outlines.insert_full(checked.outline).0 as u32);
        Ok(self.checked.entry(key).insert_entry((Arc::new(spec), outline)).get().clone())
    }

    /// One of a command's `files`.
    fn declared(&mut self, file: &Node) -> Result<PathBuf> {
        let path = tidy(Path::new(&file.scalar("a path")?));
        let climbs = path.is_relative() && path.components().any(|it| it == Component::ParentDir);
        if climbs || path == Path::new(".") {
            let message = format!("`{}` is not a path inside the project", file.label());
            let hint = "name a file or folder below the project root, or give an absolute path";
            return Err(file.span.fault(message).hint(hint));
        }
        if !file.is_found {
            self.require(&path, file.span)?;
        }
        Ok(path)
    }

    fn is_file(&mut self, path: &Path) -> bool {
        self.present.contains(path)
            || self.root.join(path).is_file() && self.present.insert(path.to_owned())
    }

    fn require(&mut self, path: &Path, span: Span) -> Result<()> {
        if self.present.contains(path) {
            return Ok(());
        }
        let (full, shown) = (self.root.join(path), path.display().to_string());
        match fs::metadata(&full) {
            Ok(_) => self.present.insert(path.to_owned()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(span.fault(format!("cannot read `{shown}`: {error}")));
            }
            Err(_) => {
                let siblings = full.parent().and_then(|folder| fs::read_dir(folder).ok());
                let siblings = siblings.into_iter().flatten().flatten();
                let siblings: Vec<_> =
                    siblings.flat_map(|it| it.file_name().into_string()).collect();
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let near = pipe_api::nearest(&name, siblings.iter().map(String::as_str));
                let near = near.filter(|near| *near != name).map(|near| suggestion(&name, [near]));
                let fault =
                    span.fault(format!("`{shown}` does not exist{}", near.unwrap_or_default()));
                return Err(if shown.contains('*') {
                    fault.hint(format!("for a pattern, write `!glob {shown}`"))
                } else if path.is_relative() {
                    fault.hint(format!("paths start from {}", self.root.display()))
                } else {
                    fault
                });
            }
        };
        Ok(())
    }
}

fn sorted(mut files: Vec<PathBuf>) -> Vec<PathBuf> {
    files.sort();
    files.dedup();
    files
}

/// Points at the deepest part of the refused setting that the user wrote.
fn blame(error: &SettingError, with: &Node) -> Fault {
    let (mut node, mut key) = (with, None);
    for name in &error.path {
        let Some(child) = node.child(name) else { break };
        let named =
            error.message.starts_with("unknown") && error.message.contains(&format!("`{name}`;"));
        key = node.entries().filter(|_| named).map(|entries| entries[name].key);
        node = child;
    }
    key.unwrap_or(node.span).fault(error.to_string())
}

/// With the memory of each retry, if `memory` is a list.
fn resources(
    mut field: impl FnMut(&'static str) -> Result<Option<Node>>,
) -> Result<(Resources, Vec<u64>)> {
    let counted = |value: Option<Node>, least| value.map(|it| count(&it, least)).transpose();
    let given = field("memory")?;
    if let Some(empty) = given.as_ref().filter(|it| it.items().is_empty()) {
        return Err(empty.span.fault("`memory` needs a size, such as `4GiB`"));
    }
    let sizes = given.iter().flat_map(Node::items).map(memory).collect::<Result<Vec<_>>>()?;
    let (first, later) = sizes.split_first().unwrap_or((&0, &[]));
    let resources = Resources {
        cores: counted(field("cores")?, 1)?.map(|cores| cores as usize),
        memory: *first,
        gpus: counted(field("gpus")?, 0)?.unwrap_or(0) as usize,
        retries: counted(field("retries")?, 0)?.unwrap_or(later.len() as u32),
        timeout: field("timeout")?.map(|value| duration(&value)).transpose()?,
        local: field("local")?.map_or(Ok(false), |value| value.flag())?,
    };
    Ok((resources, later.into()))
}
