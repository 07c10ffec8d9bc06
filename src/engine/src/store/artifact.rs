//! The listing of a result's folder, by which damage is noticed.

use super::Entry;
use crate::{
    Digest,
    digest::Hasher,
    disk::{self, Signature},
};
use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    os::unix::fs::symlink,
    path::Path,
};
use walkdir::WalkDir;

/// What reading an artifact may leave in it. It is no part of the artifact.
const LITTER: [&str; 2] = ["__pycache__", ".DS_Store"];

/// A folder and everything in it, in a fixed order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Artifact(pub Box<[Item]>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    /// Empty for the artifact's own folder.
    pub path: Box<str>,
    /// A file's hash, and whether it is executable. A folder has none.
    pub content: Option<(Digest, bool)>,
    signature: Option<Signature>,
    /// Whether someone has since put something else in this folder. That does no damage, but no
    /// job may be shown it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_strays: bool,
}

impl Item {
    /// Of a result that is not on this machine.
    pub(crate) fn unread(path: &str, content: Option<(Digest, bool)>) -> Self {
        Self { path: path.into(), content, signature: None, has_strays: false }
    }

    fn read(folder: &Path, path: &str, kind: fs::FileType) -> Result<Self> {
        if !kind.is_file() && !kind.is_dir() {
            bail!("`{path}` is neither a file nor a folder");
        }
        let read = || -> io::Result<Self> {
            let file = File::open(disk::below(folder, path))?;
            let (signature, stat) = Signature::settle_with(&file)?;
            let hash = kind.is_file().then(|| Digest::of_reader(&file)).transpose()?;
            let content = hash.map(|hash| (hash, disk::is_executable(&stat)));
            Ok(Self { path: path.into(), content, signature, has_strays: false })
        };
        read().with_context(|| format!("`{path}` cannot be read"))
    }

    /// Hashes it again. Gives it with today's signature, or says what is wrong.
    fn read_again(&self, folder: &Path) -> Result<Self, String> {
        let path = &*self.path;
        let kind = match fs::symlink_metadata(disk::below(folder, path)).map(|it| it.file_type()) {
            Ok(kind) if !path.is_empty() || kind.is_dir() => kind,
            Err(_) if !path.is_empty() => return Err(format!("`{path}` is missing")),
            _ => return Err("its folder cannot be read".into()),
        };
        let found = Self::read(folder, path, kind).map_err(|error| error.to_string())?;
        if found.content == self.content { Ok(found) } else { Err(format!("`{path}` was changed")) }
    }
}

impl Entry {
    /// The same result, with a listing of only one [`Artifact::part`].
    pub(crate) fn part(&self, name: &str) -> Self {
        Self {
            artifact: self.artifact.part(name),
            result: self.result.clone(),
            seen: self.seen.clone(),
            manifest: self.manifest.clone(),
            ..*self
        }
    }
}

impl Artifact {
    /// Lists and hashes a folder.
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let walk = WalkDir::new(folder).follow_root_links(false).sort_by_file_name().into_iter();
        let items = walk.filter_entry(|entry| !LITTER.iter().any(|it| entry.file_name() == *it));
        let items = items.map(|entry| {
            let entry = entry.map_err(std::io::Error::from).context("its folder cannot be read")?;
            let path = entry.path().strip_prefix(folder)?;
            let path = path.to_str().with_context(|| format!("the name {path:?} is not UTF-8"))?;
            Item::read(folder, path, entry.file_type())
        });
        items.collect::<Result<_>>().map(Self)
    }

    /// The same with today's signatures, for a folder whose content is known to be as listed.
    pub(super) fn settled(&self, folder: &Path) -> io::Result<Self> {
        let settle = |item: &Item| {
            let signature = Signature::settle(&File::open(disk::below(folder, &*item.path))?)?;
            Ok(Item { signature, ..item.clone() })
        };
        self.0.iter().map(settle).collect::<io::Result<_>>().map(Self)
    }

    /// The names in its own folder that are not hidden, in order.
    pub fn entries(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .map(|it| &*it.path)
            .filter(|path| !path.is_empty() && !path.contains('/') && !path.starts_with('.'))
    }

    /// Its own folder, with only one of its [`Self::entries`].
    pub fn part(&self, entry: &str) -> Self {
        let top = |item: &Item| item.path.split('/').next().unwrap_or_default().cmp(entry);
        let own = &self.0[self.0.partition_point(|it| top(it).is_lt())
            ..self.0.partition_point(|it| top(it).is_le())];
        // A stray beside the entry is left out like any other neighbour.
        let folder = self.0.first().map(|it| Item { has_strays: false, ..it.clone() });
        Self(folder.into_iter().chain(own.iter().cloned()).collect())
    }

    /// The hash of its names and content.
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::default();
        for item in &self.0 {
            hasher.part(&*item.path);
            match item.content {
                Some((hash, executable)) => hasher.part([u8::from(executable)]).part(hash),
                None => hasher.part(""),
            };
        }
        hasher.finish()
    }

    /// Whether nothing in it has been touched. This reads no file.
    pub(super) fn is_untouched(&self, folder: &Path) -> bool {
        let untouched = |item: &Item| {
            item.signature.is_some() && item.signature == Signature::at(&folder.join(&*item.path))
        };
        !self.0.is_empty() && self.0.iter().all(untouched)
    }

    /// The paths of its files.
    pub(crate) fn files(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|item| item.content.is_some()).map(|item| &*item.path)
    }

    /// The size of its files, as far as it is known without a look at them.
    pub(crate) fn bytes(&self) -> u64 {
        let files = self.0.iter().filter(|item| item.content.is_some());
        files.filter_map(|item| item.signature).map(Signature::bytes).sum()
    }

    /// Whether its folder held more than is listed when it was last verified.
    pub(crate) fn has_strays(&self) -> bool {
        self.0.iter().any(|item| item.has_strays)
    }

    /// Hashes it again. Gives the listing with today's signatures, or says what is wrong.
    pub(super) fn verify(&self, folder: &Path) -> Result<Self, String> {
        if self.0.first().is_none_or(|top| !top.path.is_empty()) {
            return Err("its listing is damaged".into());
        }
        let listed: HashSet<&Path> = self.0.iter().map(|item| Path::new(&*item.path)).collect();
        let verify = |item: &Item| {
            let (found, full) = (item.read_again(folder)?, disk::below(folder, &*item.path));
            let is_stray = |child: &Path| {
                !LITTER.contains(&disk::name(child))
                    && !child.strip_prefix(folder).is_ok_and(|it| listed.contains(it))
            };
            let has_strays =
                found.content.is_none() && disk::children(&full).iter().any(|it| is_stray(it));
            Ok(Item { has_strays, ..found })
        };
        self.0.iter().map(verify).collect::<Result<_, _>>().map(Self)
    }

    /// Copies what is listed from `folder` into the empty folder `place`, until it is `stopped`. Says
    /// what is wrong if that was not as listed.
    pub(crate) fn copy(
        &self,
        folder: &Path,
        place: &Path,
        stopped: &dyn Fn() -> bool,
    ) -> io::Result<Option<String>> {
        for item in self.0.iter().skip(1).take_while(|_| !stopped()) {
            let copy = place.join(&*item.path);
            let Some(content) = item.content else {
                fs::create_dir(copy)?;
                continue;
            };
            let stat = match disk::copy(&folder.join(&*item.path), &copy) {
                Ok(stat) => stat,
                Err(error) => return self.check(folder).err().map(Some).ok_or(error),
            };
            if item.signature != Some(Signature::of(&stat))
                && content != (Digest::of_file(&copy)?, disk::is_executable(&stat))
            {
                return Ok(Some(format!("`{}` was changed", item.path)));
            }
        }
        Ok(None)
    }

    /// Makes its folders at `place`, with a link into `folder` for each file.
    pub(crate) fn link(&self, folder: &Path, place: &Path) -> io::Result<()> {
        self.0.iter().try_for_each(|item| match item.content {
            Some(_) => symlink(folder.join(&*item.path), place.join(&*item.path)),
            None => fs::create_dir_all(place.join(&*item.path)),
        })
    }

    /// Says what is wrong, if its content is no longer as listed. This looks at nothing that is not
    /// listed, so checking a [`Self::part`] costs the same however many others there are.
    pub(crate) fn check(&self, folder: &Path) -> Result<(), String> {
        if self.is_untouched(folder) {
            return Ok(());
        }
        self.0.iter().try_for_each(|item| item.read_again(folder).map(drop))
    }

    /// Waits until it is all on the disk.
    pub(crate) fn sync(&self, folder: &Path) -> std::io::Result<()> {
        self.0.iter().try_for_each(|item| crate::disk::sync(&File::open(folder.join(&*item.path))?))
    }
}
