//! Says in words what has changed of all that a job used. No hash is shown: a file may hold a secret.

use super::{
    python,
    record::{Answer, Question, Record},
    spelling::Place,
};
use crate::words::arrow;
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

/// What is said of a file whose content the job may have had in either of two states.
pub const UNSETTLED: &str = "changed while the job ran";

pub struct Change<'a> {
    pub question: &'a Question,
    pub old: &'a Answer,
    pub new: Answer,
}

/// What is installed in each `site-packages`.
pub type Packages = BTreeMap<Place, Vec<String>>;

/// A package whose version differs.
struct Upgrade {
    name: String,
    words: String,
    /// The names directly in `site-packages` that its files start with.
    tops: BTreeSet<String>,
}

impl Upgrade {
    fn owns(&self, change: &Change) -> bool {
        let top = match change.question {
            Question::ModuleIn(site, name) => {
                python::split_site(site.as_str()).map(|_| name.as_str())
            }
            question => {
                question.place().and_then(|it| python::split_site(it.as_str())).map(|it| it.1)
            }
        };
        top.is_some_and(|top| self.tops.contains(&stem(top)))
    }
}

/// `numpy` for `numpy/linalg/x.py`, `numpy.libs` and `numpy-2.3.5.dist-info`.
fn stem(path: &str) -> String {
    let path = path.strip_prefix("__editable__.").unwrap_or(path);
    path.split(['/', '.', '-', ',']).next().unwrap_or_default().to_lowercase()
}

/// Packages come first, each in place of all its files.
pub fn describe(changes: &[Change], old: &Packages, new: &Packages, root: &Path) -> Vec<String> {
    let mut upgrades = upgrades(old, new, root);
    upgrades.retain(|upgrade| changes.iter().any(|change| upgrade.owns(change)));
    let rest = changes.iter().filter(|change| !upgrades.iter().any(|it| it.owns(change)));
    upgrades.iter().map(|it| it.words.clone()).chain(rest.flat_map(words)).collect()
}

/// What differs between the records of two results of one job.
pub fn between(old: &Record, new: &Record) -> Vec<String> {
    let root = &new.root.path(Path::new("/")).unwrap_or_default();
    let answers: BTreeMap<_, _> = new.facts.iter().map(|(question, it)| (question, it)).collect();
    let upgrades = upgrades(&old.packages, &new.packages, root);
    let changes = old.facts.iter().filter_map(|(question, old)| match answers.get(question) {
        Some(&new) => (new != old).then(|| Change { question, old, new: new.clone() }),
        // The other result may have had the same package from another venv.
        None => Some(Change { question, old, new: Answer::Absent })
            .filter(|change| upgrades.iter().any(|it| it.owns(change))),
    });
    describe(&Vec::from_iter(changes), &old.packages, &new.packages, root)
}

fn upgrades(old: &Packages, new: &Packages, root: &Path) -> Vec<Upgrade> {
    let [before, after] = [old, new].map(|it| it.values().flatten().cloned().collect::<Vec<_>>());
    let sites: Vec<_> = old.keys().chain(new.keys()).filter_map(|site| site.path(root)).collect();
    let upgrade = |(name, words): (String, String)| {
        // A package's name need not be its module's, as with scikit-learn. Its list of files tells.
        let is_it = |package: &String| python::name_and_version(package).0 == name;
        let lists = sites.iter().flat_map(|site| {
            let installed = python::packages(site).into_iter().filter(is_it);
            installed.filter_map(|it| fs::read_to_string(site.join(it + ".dist-info/RECORD")).ok())
        });
        let mut tops = BTreeSet::from([name.clone()]);
        lists.for_each(|list| tops.extend(list.lines().map(stem).filter(|it| !it.is_empty())));
        Upgrade { name, words, tops }
    };
    let mut upgrades: Vec<_> = package_changes(&before, &after).into_iter().map(upgrade).collect();
    upgrades.sort_by(|a, b| a.name.cmp(&b.name));
    upgrades
}

/// The name of each package that differs, and the words that say how.
fn package_changes(old: &[String], new: &[String]) -> Vec<(String, String)> {
    let versions = |all: &[String]| -> BTreeMap<String, String> {
        all.iter()
            .map(|it| python::name_and_version(it))
            .map(|(name, it)| (name, it.into()))
            .collect()
    };
    let (old, new) = (versions(old), versions(new));
    let change = |name: &String| {
        let shown = name.replace('_', "-");
        let words = match (old.get(name), new.get(name)) {
            (Some(old), Some(new)) if old != new => {
                format!("package {shown} changed: {old} → {new}")
            }
            (Some(old), None) => format!("package {shown} {old} was removed"),
            (None, Some(new)) => format!("package {shown} {new} was installed"),
            _ => return None,
        };
        Some((name.clone(), words))
    };
    BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter().filter_map(change).collect()
}

fn words(Change { question, old, new }: &Change) -> Vec<String> {
    let subject = match question {
        Question::Program(name) => format!("program {name}"),
        Question::Variable(name) => format!("variable {name}"),
        Question::Setup => "the site's setup".into(),
        Question::Module(name) | Question::Namespace(name) => {
            format!("module {name} on PYTHONPATH")
        }
        Question::Archives => "the archives on PYTHONPATH".into(),
        Question::ModuleIn(_, name) => format!("module {name}"),
        Question::Library(name) => format!("library {name} on LD_LIBRARY_PATH"),
        Question::Packages => "the installed packages".into(),
        Question::Link(place) => format!("link {place}"),
        Question::Listing(place, _) | Question::CachedListing(place, _) => {
            format!("folder {place}")
        }
        Question::WriteAheadLog(place) => return vec![format!("database {place} changed")],
        Question::Presence(place) if [*old, new].contains(&&Answer::Folder) => {
            format!("folder {place}")
        }
        Question::Content(place)
        | Question::CachedContent(place)
        | Question::Stamp(place)
        | Question::Presence(place) => format!("file {place}"),
    };
    let shown = |answer: &Answer| match answer {
        Answer::Places(places) => Vec::from_iter(places.iter().map(Place::to_string)).join(":"),
        Answer::System => "the system's".into(),
        _ => "none".into(),
    };
    vec![match (old, new) {
        (Answer::Unsettled, _) | (_, Answer::Unsettled) => {
            format!("{subject} {UNSETTLED}")
        }
        (Answer::Packages(old), Answer::Packages(new)) => {
            return package_changes(old, new).into_iter().map(|(_, words)| words).collect();
        }
        (Answer::Places(_) | Answer::System, _) | (_, Answer::Places(_) | Answer::System) => {
            let (old, new) = (shown(old), shown(new));
            match question {
                Question::Variable(_) => {
                    format!("{subject} changed: {}", arrow(Some(&old), Some(&new)))
                }
                _ => format!("{subject} changed: {old} → {new}"),
            }
        }
        (Answer::Absent, _) => format!("{subject} has appeared"),
        (_, Answer::Absent) => format!("{subject} is gone, or cannot be read"),
        _ if matches!(question, Question::Listing(..) | Question::CachedListing(..)) => {
            format!("{subject} has other entries")
        }
        _ => format!("{subject} changed"),
    }]
}
