//! What one job does: its settings, variables, files and resources, resolved and checked.

use super::{
    declaration::{Declaration, Work},
    fault::{Fault, Result, Span, suggestion},
    node::{Entries, Kind, Node},
    params::Params,
    scope::Scope,
};
use crate::pipeline::{Resources, Spec};
use indexmap::IndexSet;
use pipe_api::{
    Builtin, Outline, Outlines, SettingError,
    files::{self, tidy},
};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs, io,
    path::{Component, Path, PathBuf},
    sync::Arc,
    time::Duration,
};

/// The default stands for an output of which nothing is known.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct OutlineId(u32);

/// A built-in, its settings as written and its inputs' outlines.
type Request = (&'static str, String, Vec<OutlineId>);

pub struct Specs<'a> {
    root: &'a Path,
    params: &'a Params,
    outlines: IndexSet<Outline>,
    checked: HashMap<Request, (Arc<Spec>, OutlineId)>,
    present: HashSet<PathBuf>,
}

impl<'a> Specs<'a> {
    pub fn new(root: &'a Path, params: &'a Params) -> Self {
        let outlines = IndexSet::from([Outline::default()]);
        Self { root, params, outlines, checked: HashMap::new(), present: HashSet::new() }
    }

    /// `inputs` are in the order of the stage's.
    pub fn build(
        &mut self,
        stage: &Declaration,
        scope: &mut Scope,
        inputs: &[OutlineId],
    ) -> Result<(Arc<Spec>, OutlineId)> {
        let mut field = |name| {
            let value = stage.body.field(name).map(|value| scope.resolve(value)).transpose()?;
            Ok(value.filter(|value| !value.is_null()))
        };
        let with = field("with")?.unwrap_or_else(|| Node::from_entries(Entries::new(), stage.span));
        let files = field("files")?;
        let resources = resources(field)?;
        match &stage.work {
            Work::Builtin(builtin) => self.builtin(builtin, stage, &with, resources, inputs),
            Work::Command(command) => {
                let variables = command.variables(&with, scope, self.params)?;
                let files = files.iter().flat_map(Node::items).map(|file| self.declared(file));
                let files = sorted(files.collect::<Result<_>>()?);
                let (watch, pass_env) = (command.watch, command.pass_env.clone());
                let spec = Spec {
                    settings: with.json_as_typed(),
                    variables,
                    files,
                    resources,
                    watch,
                    pass_env,
                };
                Ok((Arc::new(spec), OutlineId::default()))
            }
        }
    }

    fn builtin(
        &mut self,
        builtin: &Builtin,
        stage: &Declaration,
        with: &Node,
        resources: Resources,
        inputs: &[OutlineId],
    ) -> Result<(Arc<Spec>, OutlineId)> {
        let mut given = with.mapping("settings")?.clone();
        given.retain(|_, entry| !entry.value.is_null());
        let given = Node::from_entries(given, with.span);
        let key = (builtin.name, given.label(), inputs.to_vec());
        if let Some(known) = self.checked.get(&key).filter(|it| it.0.resources == resources) {
            return Ok(known.clone());
        }
        let named = stage.inputs.iter().zip(inputs).filter(|_| !stage.takes_only_groups());
        let named = named.map(|(input, id)| (input.name.as_str(), &self.outlines[id.0 as usize]));
        let outlines = Outlines { root: self.root, inputs: named.collect() };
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
            if !files::is_pattern(self.root, file) {
                self.require(file, span)?;
            } else if let Err(error) = files::matches(self.root, file) {
                let fault = span.fault(format!("cannot use `{}`: {error}", file.display()));
                return Err(fault.hint(format!("paths start from {}", self.root.display())));
            }
        }
        let files = sorted(checked.files.iter().map(|file| tidy(file)).collect());
        let spec = Spec {
            settings: checked.settings,
            variables: BTreeMap::new(),
            files,
            resources,
            watch: true,
            pass_env: Vec::new(),
        };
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
        self.require(&path, file.span)?;
        Ok(path)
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
                    fault.hint("a command's `files` take no patterns; name the folder")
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

fn resources(mut field: impl FnMut(&'static str) -> Result<Option<Node>>) -> Result<Resources> {
    let count = |value: Option<Node>, least: u32| {
        let read = |value: Node| {
            let count = value.json().as_u64().and_then(|count| u32::try_from(count).ok());
            let expected = || value.expected(&format!("a whole number, {least} or more"));
            count.filter(|&count| count >= least).ok_or_else(expected)
        };
        value.map(read).transpose()
    };
    Ok(Resources {
        cores: count(field("cores")?, 1)?.map(|cores| cores as usize),
        memory: field("memory")?.map_or(Ok(0), |value| memory(&value))?,
        gpus: count(field("gpus")?, 0)?.unwrap_or(0) as usize,
        retries: count(field("retries")?, 0)?.unwrap_or(0),
        timeout: field("timeout")?.map(|value| duration(&value)).transpose()?,
        local: field("local")?.map_or(Ok(false), |value| value.flag())?,
    })
}

/// A bare number is refused: other tools read it as megabytes.
pub fn memory(value: &Node) -> Result<u64> {
    let text = value.label();
    let size =
        text.parse::<bytesize::ByteSize>().ok().filter(|_| text.ends_with(char::is_alphabetic));
    size.map(|size| size.as_u64()).ok_or_else(|| value.expected("a size such as `500MB` or `4GiB`"))
}

pub fn duration(value: &Node) -> Result<Duration> {
    let duration = match &value.kind {
        Kind::Number(seconds) => {
            seconds.as_f64().and_then(|it| Duration::try_from_secs_f64(it).ok())
        }
        _ => humantime::parse_duration(&value.label()).ok(),
    };
    // Adding a far longer one to the present time would overflow.
    let sane = |duration: &Duration| !duration.is_zero() && duration.as_secs() <= u32::MAX.into();
    duration.filter(sane).ok_or_else(|| value.expected("a time such as `30s`, `90m` or `2h 30m`"))
}
