//! What a job depends on when it cannot be watched: the variables that find programs, and the
//! active Python's installed packages.

use super::{
    asking::{Asker, Found},
    observations::Job,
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

/// The same for a job on this machine, which may have an environment.
pub fn unwatched_job(reason: &str, job: &Job) -> Record {
    let variables = Variables::of_job(job.pinned.is_some());
    let spelling = Spelling::new(&job.sources.root, &job.secrets, &variables);
    of_job(reason, &Asker::new(spelling, &variables, &job.sources), job)
}

/// A job in a container sees no file that its key does not cover, and so has no facts.
pub fn contained(job: &Job) -> Record {
    let spelling = Spelling::new(&job.sources.root, &job.secrets, &Variables::current());
    let reason = "it ran in a container, which shows it only what its stage declares";
    Record {
        root: spelling.absolute_root(),
        concealed: spelling.secret_names(),
        unwatched: Some(reason.into()),
        ..Record::default()
    }
}

/// The key has the packages of an environment, but for the sources of the editable ones.
pub(super) fn of_job(reason: &str, asker: &Asker, job: &Job) -> Record {
    let Some(pinned) = &job.pinned else { return record(reason, asker) };
    let files = pinned.editable_files(&job.sources).into_iter();
    let questions = files.map(|path| Question::Content(asker.spelling.place(&path)));
    Record { is_isolated: true, ..with_variables(reason, asker, questions) }
}

pub(super) fn record(reason: &str, asker: &Asker) -> Record {
    with_variables(reason, asker, [Question::Packages].into_iter())
}

fn with_variables(reason: &str, asker: &Asker, others: impl Iterator<Item = Question>) -> Record {
    let variables = variables::names().filter(|name| *name != "HOME");
    let questions = variables.map(|name| Question::Variable(name.into())).chain(others);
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
