//! A folder under `reports/`, and its list of the files that `pipe` wrote there.

use super::PAGE;
use crate::{
    Digest,
    disk::{self, Signature},
    run_page::seal,
};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, HashSet},
    fs::{self, File},
    io,
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Component, Path, PathBuf},
};

const LIST: &str = ".published-v1.json";
const DRAFT: &str = ".publishing";

pub struct Wanted<'a> {
    pub hash: Digest,
    pub source: Source,
    /// Tells whose file it is.
    pub place: &'a str,
}

pub enum Source {
    File(PathBuf),
    /// A file, and the bytes that are published in its place.
    Rewritten(PathBuf, Vec<u8>),
    Text(String),
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Written {
    place: String,
    /// While a file is being replaced, both its old hash and its new one are ours.
    hashes: Vec<Digest>,
    /// While this matches, the file has the last of `hashes`.
    signature: Option<Signature>,
    /// How many of the folders around it, from the top, someone else made.
    #[serde(default)]
    foreign_folders: usize,
}

impl Written {
    /// The folders that `pipe` made around the file `name`, the innermost first.
    fn own_folders<'a>(&self, name: &'a str) -> impl Iterator<Item = &'a Path> + use<'a> {
        folders(name).take(folders(name).count().saturating_sub(self.foreign_folders))
    }
}

/// The folders around a file, the innermost first.
fn folders(name: &str) -> impl Iterator<Item = &Path> {
    Path::new(name).ancestors().skip(1).filter(|it| !it.as_os_str().is_empty())
}

/// What is at a path now.
#[derive(Clone, Copy, PartialEq)]
enum Found {
    Nothing,
    File(Digest),
    Other,
}

pub struct Folder<'a> {
    path: &'a Path,
    files: BTreeMap<String, Written>,
}

impl<'a> Folder<'a> {
    /// Without a list, every file counts as someone else's.
    pub fn open(path: &'a Path) -> Self {
        let list =
            fs::read(path.join(LIST)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let mut files: BTreeMap<String, Written> = list.unwrap_or_default();
        files.retain(|name, _| {
            Path::new(name).components().all(|it| matches!(it, Component::Normal(_)))
        });
        Self { path, files }
    }

    pub fn holds_any_of(&self, places: &HashSet<&str>) -> bool {
        self.files
            .iter()
            .any(|(name, file)| places.contains(&*file.place) && self.path.join(name).exists())
    }

    /// Whether `run.html` is missing, or is the page of a run and has not been edited.
    pub fn may_replace_page(&self) -> bool {
        let found = self.find(PAGE);
        found == Found::Nothing || (self.is_ours(PAGE, found) && self.page_place().is_none())
    }

    /// The place of the job whose own file is published as `run.html`, if there is one.
    pub fn page_place(&self) -> Option<&str> {
        let place = self.files.get(PAGE).map(|file| &*file.place);
        place.filter(|&place| place != PAGE && self.path.join(PAGE).exists())
    }

    /// Those that it holds files of.
    pub fn places(&self) -> HashSet<String> {
        self.files.values().map(|file| file.place.to_string()).collect()
    }

    /// Writes the wanted files and prunes our others, but for those of the `unmade` places. Gives
    /// the wanted paths that hold something of someone else's, which stays.
    pub fn update(
        mut self,
        wanted: &BTreeMap<String, Wanted>,
        unmade: &HashSet<&str>,
    ) -> Result<Vec<String>> {
        let own_folders = self.files.iter().flat_map(|(name, file)| file.own_folders(name));
        let own_folders: HashSet<PathBuf> = own_folders.map(PathBuf::from).collect();
        let top = self.path;
        let is_foreign =
            |folder: &&Path| !own_folders.contains(*folder) && top.join(folder).exists();
        let spare = |(name, file): &(&String, &Written)| {
            !wanted.contains_key(*name) && !unmade.contains(&*file.place)
        };
        let spare: Vec<String> =
            self.files.iter().filter(spare).map(|(name, _)| name.clone()).collect();
        spare.iter().try_for_each(|name| self.prune(name))?;

        let (mut kept, mut changed) = (Vec::new(), Vec::new());
        for (name, file) in wanted {
            match self.find(name) {
                found @ Found::File(hash) if hash == file.hash => {
                    // Someone else's file serves as it is, but does not become ours by being equal.
                    if self.is_ours(name, found) {
                        self.note(name, file)?;
                    }
                }
                found if found == Found::Nothing || self.is_ours(name, found) => {
                    let written = self.files.entry(name.clone()).or_default();
                    written.hashes.push(file.hash);
                    (written.place, written.signature) = (file.place.into(), None);
                    written.foreign_folders =
                        folders(name).skip_while(|it| !is_foreign(it)).count();
                    changed.push((name, file));
                }
                _ => kept.push(name.clone()),
            }
        }
        // The list comes first, so that a kill leaves no file of ours that it does not know.
        self.save()?;
        for (name, file) in changed {
            self.write(name, file).with_context(|| format!("cannot write {name}"))?;
            self.note(name, file)?;
        }
        self.save()?;
        Ok(kept)
    }

    fn find(&self, name: &str) -> Found {
        let path = self.path.join(name);
        let Ok(stat) = fs::symlink_metadata(&path) else { return Found::Nothing };
        let known =
            self.files.get(name).filter(|file| file.signature == Some(Signature::of(&stat)));
        match known.and_then(|file| file.hashes.last()) {
            Some(hash) => Found::File(*hash),
            None if stat.is_file() => Digest::of_file(&path).map_or(Found::Other, Found::File),
            None => Found::Other,
        }
    }

    fn is_ours(&self, name: &str, found: Found) -> bool {
        self.files
            .get(name)
            .is_some_and(|file| file.hashes.iter().any(|hash| found == Found::File(*hash)))
            || (name == PAGE && seal::is_intact(&self.path.join(name)))
    }

    fn prune(&mut self, name: &str) -> Result<()> {
        if self.is_ours(name, self.find(name)) {
            fs::remove_file(self.path.join(name))?;
            // Only an empty folder can be removed.
            let around = self.files[name].own_folders(name);
            around.map(|folder| fs::remove_dir(self.path.join(folder))).find(Result::is_err);
        }
        self.files.remove(name);
        Ok(())
    }

    fn write(&self, name: &str, file: &Wanted) -> Result<()> {
        let (draft, path) = (self.path.join(DRAFT), self.path.join(name));
        let write = || -> Result<()> {
            disk::remove(&draft)?;
            match &file.source {
                Source::Text(text) => fs::write(&draft, text)?,
                Source::File(source) | Source::Rewritten(source, _) => {
                    // Its mode follows the user's umask, not the cache's. What is private in the
                    // cache, and so narrower than its folder there, stays private.
                    let around = fs::metadata(source.parent().unwrap_or(source))?.mode();
                    let mut source = File::open(source)?;
                    let stat = source.metadata()?;
                    let mut mode = if disk::is_executable(&stat) { 0o777 } else { 0o666 };
                    if around & 0o044 & !stat.mode() != 0 {
                        mode &= stat.mode();
                    }
                    let mut copy =
                        File::options().write(true).create_new(true).mode(mode).open(&draft)?;
                    match &file.source {
                        Source::Rewritten(_, bytes) => io::copy(&mut &bytes[..], &mut copy)?,
                        _ => io::copy(&mut source, &mut copy)?,
                    };
                    ensure!(
                        Digest::of_file(&draft)? == file.hash,
                        "its result was changed during the run; run again"
                    );
                }
            }
            Ok(disk::in_parent(&path, || fs::rename(&draft, &path))?)
        };
        write().inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    fn note(&mut self, name: &str, file: &Wanted) -> Result<()> {
        let path = self.path.join(name);
        let known = self
            .files
            .get(name)
            .and_then(|it| it.signature)
            .filter(|it| Some(*it) == Signature::at(&path));
        let signature =
            if known.is_some() { known } else { Signature::settle(&File::open(path)?)? };
        let written = self.files.entry(name.into()).or_default();
        (written.place, written.hashes) = (file.place.into(), vec![file.hash]);
        written.signature = signature;
        Ok(())
    }

    fn save(&self) -> Result<()> {
        let draft = self.path.join(DRAFT);
        disk::remove(&draft)?;
        Ok(disk::replace(&self.path.join(LIST), &draft, &serde_json::to_vec(&self.files)?)?)
    }
}
