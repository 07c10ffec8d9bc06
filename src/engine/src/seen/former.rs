//! Finds a path again after the variable that was concealed in it has got another value.
//!
//! With `WANDB_PROJECT=glitches`, the record of a job that read `/data/glitches/a` says
//! `/data/${WANDB_PROJECT}/a`. The job may have used that name by chance, so the file still counts
//! when the variable changes. A fingerprint of the name picks it out among the entries of `/data`.

use super::{
    record::{Answer, Record},
    spelling::{Place, Spelling},
    variables::Variables,
};
use crate::digest::Hasher;
use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::Path,
};

/// Enough to tell the names in a folder apart, and too few to confirm a guess at a secret.
const DIGITS: usize = 5;

/// Where a label stands in a path.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Gap<'a> {
    before: &'a str,
    label: &'a str,
    /// Up to the next slash.
    after: &'a str,
}

impl Gap<'_> {
    fn sides(&self, spelling: &Spelling) -> Option<(Vec<u8>, Vec<u8>)> {
        let sides = [spelling.path(&Place::spelt(self.before))?, spelling.read_name(self.after)?];
        Some(sides.map(|side| side.into_os_string().into_vec()).into())
    }

    fn find(&self, fingerprints: &[String], spelling: &Spelling) -> Option<Vec<u8>> {
        let (mut path, after) = self.sides(spelling)?;
        let start = path.len();
        for (index, wanted) in fingerprints.iter().enumerate() {
            path.extend((index > 0).then_some(b'/'));
            if wanted.is_empty() {
                continue;
            }
            let (folder, prefix) = path.split_at(path.iter().rposition(|it| *it == b'/')? + 1);
            let suffix: &[u8] = if index + 1 == fingerprints.len() { &after } else { &[] };
            let piece = fs::read_dir(OsStr::from_bytes(folder)).ok()?.flatten().find_map(|it| {
                let name = it.file_name().into_vec();
                let piece = name.strip_prefix(prefix)?.strip_suffix(suffix)?;
                (fingerprint(self.label, piece) == *wanted).then(|| piece.to_vec())
            })?;
            path.extend(piece);
        }
        Some(path.split_off(start))
    }
}

fn fingerprint(label: &str, piece: &[u8]) -> String {
    match piece {
        [] => String::new(),
        _ => Hasher::default().part(label).part(piece).finish().hex()[..DIGITS].into(),
    }
}

/// One for each piece of the value between slashes.
fn fingerprints(label: &str, value: &[u8]) -> Vec<String> {
    value.split(|byte| *byte == b'/').map(|piece| fingerprint(label, piece)).collect()
}

impl Record {
    fn gaps(&self) -> BTreeSet<Gap<'_>> {
        let places = self.facts.iter().flat_map(|(question, answer)| {
            let found = if let Answer::Places(places) = answer { &places[..] } else { &[] };
            question.place().into_iter().chain(found).map(Place::as_str)
        });
        let gaps = places.flat_map(|text| {
            text.match_indices("${").filter_map(move |(start, _)| {
                let (label, rest) = text[start + 2..].split_once('}')?;
                Some(Gap { before: &text[..start], label, after: rest.split('/').next()? })
            })
        });
        gaps.collect()
    }

    /// Only a value that is in the name of an existing file or folder gets a fingerprint.
    pub(super) fn add_fingerprints(&mut self) {
        if self.concealed.is_empty() {
            return;
        }
        let Some(root) = self.root.path(Path::new("/")) else { return };
        let spelling = Spelling::new(&root, &self.concealed, &Variables::current());
        let of_gap = |gap: Gap| {
            let (value, (before, after)) = (spelling.value(gap.label)?, gap.sides(&spelling)?);
            let path = [&before[..], &value, &after].concat();
            fs::symlink_metadata(OsStr::from_bytes(&path)).ok()?;
            Some((gap.label.to_owned(), fingerprints(gap.label, &value)))
        };
        for (label, fingerprints) in Vec::from_iter(self.gaps().into_iter().filter_map(of_gap)) {
            self.fingerprints.entry(label).or_insert(fingerprints);
        }
    }

    /// The spelling with the values that the job had, if any of those differs from today's and is
    /// still found in a path.
    pub(super) fn former_spelling(&self, today: &Spelling) -> Option<Spelling> {
        let has_changed = |spelling: &Spelling, label: &str| {
            let now = || spelling.value(label).map(|value| fingerprints(label, &value));
            self.fingerprints.get(label).is_some_and(|then| now().as_ref() != Some(then))
        };
        self.fingerprints.keys().find(|label| has_changed(today, label))?;
        let mut former = None;
        for gap in self.gaps() {
            let spelling = former.as_ref().unwrap_or(today);
            if has_changed(spelling, gap.label)
                && let Some(value) = gap.find(&self.fingerprints[gap.label], spelling)
            {
                former = Some(spelling.with_value(gap.label, value));
            }
        }
        former
    }
}
