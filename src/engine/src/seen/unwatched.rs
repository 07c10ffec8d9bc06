//! What a job depends on when it cannot be watched: the variables that find programs, and the
//! active Python's installed packages.

use super::{
    asking::{Asker, Found},
    python,
    record::{Question, Record},
    spelling::Spelling,
    variables::{self, Variables},
};
use crate::{disk, sources::Sources};
use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Mutex, PoisonError},
};

/// `secrets` names the variables whose values must not be stored.
pub fn unwatched(reason: &str, sources: &Sources, secrets: &[String]) -> Record {
    let variables = Variables::current();
    let spelling = Spelling::new(&sources.root, secrets, &variables);
    record(reason, &Asker::new(spelling, &variables, sources))
}

pub(super) fn record(reason: &str, asker: &Asker) -> Record {
    let variables = variables::names().filter(|name| *name != "HOME");
    let questions =
        variables.map(|name| Question::Variable(name.into())).chain([Question::Packages]);
    let mut record = Record {
        root: asker.spelling.absolute_root(),
        concealed: asker.spelling.secret_names(),
        unwatched: Some(reason.into()),
        facts: questions.map(|it| (it.clone(), asker.answer(&it))).collect(),
        ..Record::default()
    };
    record.sort();
    record
}

/// Those that the Python on `PATH` imports from, and that of the project's `.venv`, which `uv run`
/// uses without its being active.
pub(super) fn folders(variables: &Variables, root: &Path) -> Vec<PathBuf> {
    let versions = disk::children(&root.join(".venv/lib"));
    let own = versions.into_iter().map(|version| version.join("site-packages"));
    import_path(variables).into_iter().chain(own).collect()
}

pub(super) fn packages(variables: &Variables, root: &Path) -> Vec<String> {
    let folders = folders(variables, root);
    let mut packages: Vec<_> = folders.iter().flat_map(|folder| python::packages(folder)).collect();
    packages.sort_unstable();
    packages.dedup();
    packages
}

/// Only Python itself knows it, as `python` may be a shim. It is asked once in each process.
fn import_path(variables: &Variables) -> Vec<PathBuf> {
    const SCRIPT: &str = "import os, site, sys\n\
        paths = sys.path + [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)\n\
        os.write(1, b'\\0' + b'\\0'.join(map(os.fsencode, paths)))";
    type Values = Vec<(&'static str, OsString)>;
    static KNOWN: Mutex<BTreeMap<Values, Vec<PathBuf>>> = Mutex::new(BTreeMap::new());

    let ask = || {
        let folders = variables.folders("PATH").iter();
        let mut candidates = folders.flat_map(|it| ["python3", "python"].map(|name| it.join(name)));
        let mut command = Command::new(candidates.find(|it| Found::at(it) == Found::Executable)?);
        command.args(["-B", "-c", SCRIPT]).env_clear().envs(variables.all());
        let printed = command.current_dir("/").stdin(Stdio::null()).output().ok()?.stdout;
        let paths = printed.split(|byte| *byte == 0).map(|it| PathBuf::from(OsStr::from_bytes(it)));
        Some(paths.filter(|path| path.is_absolute()).collect())
    };
    let values = variables.all().map(|(name, value)| (name, value.clone())).collect();
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known.entry(values).or_insert_with(|| ask().unwrap_or_default()).clone()
}
