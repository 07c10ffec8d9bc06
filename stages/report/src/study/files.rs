//! Which of a job's files the report reads, and which it shows as they are.

use crate::told::{Meaning, Report, Role};
use glob::Pattern;
use pipe_format_model::WEIGHTS;
use pipe_measures::log::{self, Log};
use std::path::Path;
use walkdir::WalkDir;

/// Of one job's output, so many files are looked at, down to this depth.
pub const MOST_FILES: usize = 5000;
const DEPTH: usize = 8;
/// What is shown unless `show` says otherwise. A PDF cannot be, and the page says so.
const USUAL: [&str; 10] = ["png", "jpg", "jpeg", "gif", "webp", "svg", "md", "csv", "tsv", "pdf"];

pub struct Sorter<'a> {
    roles: Vec<(Pattern, Role)>,
    shown: Option<Vec<Pattern>>,
    pub report: &'a Report,
}

#[derive(Default)]
pub struct Files {
    /// Paths in the job's folder.
    pub read: Vec<(Role, String)>,
    pub shown: Vec<String>,
    /// Whether there were more than [`MOST_FILES`].
    pub is_cut_short: bool,
}

/// A pattern without a slash also matches in any folder.
pub fn matches(pattern: &Pattern, path: &str) -> bool {
    pattern.matches(path) || path.rsplit_once('/').is_some_and(|(_, name)| pattern.matches(name))
}

pub fn extension(path: &str) -> String {
    Path::new(path).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl<'a> Sorter<'a> {
    pub fn new(report: &'a Report) -> Self {
        let pattern = |text: &String| Pattern::new(text).expect("the settings have been checked");
        Self {
            roles: report.files.0.iter().map(|(text, role)| (pattern(text), *role)).collect(),
            shown: report.show.as_ref().map(|all| all.iter().map(pattern).collect()),
            report,
        }
    }

    pub fn sort(&self, folder: &Path, meaning: &Meaning, is_command: bool) -> Files {
        let walk = WalkDir::new(folder).max_depth(DEPTH).sort_by_file_name().into_iter();
        let walk = walk.filter_entry(|it| {
            it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b".")
        });
        let found = walk.flatten().filter(|it| !it.file_type().is_dir());
        let mut paths =
            found.filter_map(|it| Some(it.path().strip_prefix(folder).ok()?.to_str()?.to_owned()));
        let mut listed = Vec::from_iter(paths.by_ref().take(MOST_FILES));
        let mut files = Files { is_cut_short: paths.next().is_some(), ..Files::default() };
        if files.is_cut_short {
            // The usual files count, however many come before them.
            let usual = meaning.files.keys().map(String::as_str).chain(log::NAMES);
            let missed = usual
                .filter(|name| folder.join(name).is_file() && !listed.iter().any(|it| it == name));
            listed.extend(Vec::from_iter(missed.map(String::from)));
        }
        for path in listed {
            let declared = meaning.files.get(&path).copied();
            let role =
                if is_command { self.role_in_command(folder, &path, declared) } else { declared };
            let role = role.filter(|&role| role != Role::Other);
            let is_shown = match &self.shown {
                Some(patterns) => patterns.iter().any(|it| matches(it, &path)),
                None => is_command && role.is_none() && USUAL.contains(&&*extension(&path)),
            };
            files.shown.extend(is_shown.then(|| path.clone()));
            files.read.extend(role.map(|role| (role, path)));
        }
        files
    }

    fn role_in_command(&self, folder: &Path, path: &str, usual: Option<Role>) -> Option<Role> {
        if let Some((_, role)) = self.roles.iter().find(|it| matches(&it.0, path)) {
            return Some(*role);
        }
        let name = path.rsplit('/').next().unwrap_or(path);
        let has_time = || Log::read(&folder.join(path)).is_ok_and(|it| it.time.is_some());
        if log::NAMES.contains(&name) || name == log::MAYBE && has_time() {
            return Some(Role::Curves);
        }
        // Other libraries have a `model.json` too.
        usual.filter(|&role| role != Role::Model || folder.join(WEIGHTS).exists())
    }
}
