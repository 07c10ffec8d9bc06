//! The things that a command must not alter, and how each is copied.

use super::{copies::SHARE, guard::Member};
use crate::{
    Digest,
    disk::{self, Signature},
    execute::{
        Gathered, Venue,
        attempt::{Edited, Tainted},
        part_name,
    },
    sources::Snapshot,
    store::{self, Entry, Scratch},
};
use anyhow::{Result, anyhow, bail, ensure};
use rayon::prelude::*;
use rustix::{
    fs::{Access, access},
    io::Errno,
    process::geteuid,
};
use std::{
    collections::HashSet,
    fs,
    os::unix::fs::{MetadataExt, symlink},
    path::{Path, PathBuf},
};
use walkdir::{DirEntry, WalkDir};

/// A member of a gathered input is cheaper to copy than to mount up to this size.
const NOT_WORTH_A_MOUNT: Size = Size { bytes: 256 << 10, files: 20 };
/// So many such members are copied in parallel, before the next look at whether the job is stopped.
const SMALL_MEMBERS_AT_ONCE: usize = 1024;

#[derive(Clone, Copy, Default)]
pub struct Size {
    pub bytes: u64,
    pub files: usize,
}

impl Size {
    pub fn fits(self, limit: Self) -> bool {
        self.bytes <= limit.bytes && self.files <= limit.files
    }

    fn of(entry: &Entry) -> Self {
        Self { bytes: entry.artifact.bytes(), files: entry.artifact.files().count() }
    }
}

impl std::ops::Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { bytes: self.bytes.saturating_add(other.bytes), files: self.files + other.files }
    }
}

#[derive(Clone, Copy)]
pub enum Original<'a> {
    Declared(&'a Snapshot),
    /// An upstream result, with its folder.
    Result(&'a Entry, &'a Path),
    /// See [`Supply::Part`](crate::execute::Supply::Part).
    ResultPart(&'a Entry, &'a Path),
    /// A part of a result whose copy has only links, for a mount to cover.
    LinkedPart(&'a Entry, &'a Path),
    Gathered(&'a Gathered),
    /// A gathered input whose copy has links for its large members, for mounts to cover.
    GatheredInPart(&'a Gathered),
}

/// The original is no longer what the job was keyed with.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Differs(String);

impl Original<'_> {
    /// For an input whose folder exists only for the job, the form in which it is copied so that
    /// its [`Self::members`] can be mounted in it. `None` for what can be read where it lies.
    pub fn as_mount_points(self) -> Option<Self> {
        match self {
            Self::Declared(_) | Self::Result(..) => None,
            Self::ResultPart(entry, folder) | Self::LinkedPart(entry, folder) => {
                Some(Self::LinkedPart(entry, folder))
            }
            Self::Gathered(it) | Self::GatheredInPart(it) => Some(Self::GatheredInPart(it)),
        }
    }

    /// Whether the folder that the command sees is put together for it, and lies nowhere else.
    pub fn is_assembled(self) -> bool {
        self.as_mount_points().is_some()
    }

    /// Whether its copy has links that mounts are to cover.
    pub fn has_mount_points(self) -> bool {
        matches!(self, Self::LinkedPart(..) | Self::GatheredInPart(_))
    }

    /// What is to be mounted in its copy at `place`.
    pub fn members(self, place: &Path) -> Vec<Member> {
        match self {
            Self::LinkedPart(entry, folder) => {
                let name = part_name(entry);
                vec![Member { source: folder.join(name), place: place.join(name) }]
            }
            Self::GatheredInPart(gathered) => (gathered.results().zip(gathered.names()))
                .filter(|((entry, _), _)| is_worth_a_mount(entry))
                .map(|((_, folder), name)| Member {
                    source: folder.into(),
                    place: place.join(name),
                })
                .collect(),
            _ => Vec::new(),
        }
    }

    pub fn size(self) -> Size {
        match self {
            Self::Declared(file) => Size { bytes: file.bytes(), files: file.files.len() },
            Self::Result(entry, _) | Self::ResultPart(entry, _) | Self::LinkedPart(entry, _) => {
                Size::of(entry)
            }
            Self::Gathered(it) | Self::GatheredInPart(it) => {
                it.entries.iter().fold(Size::default(), |sum, entry| sum + Size::of(entry))
            }
        }
    }

    /// Whether reading it in place would show the command something that is not in its key.
    pub fn is_always_copied(self) -> bool {
        match self {
            Self::Declared(file) => file.is_copied,
            Self::Result(entry, _) | Self::ResultPart(entry, _) | Self::LinkedPart(entry, _) => {
                entry.artifact.has_strays()
            }
            Self::Gathered(_) | Self::GatheredInPart(_) => false,
        }
    }

    /// False if it has what a copy lacks: a link, an empty folder, a special file, or Git's records
    /// anywhere but in a folder at its top.
    pub fn equals_its_copy(self, root: &Path) -> bool {
        let Self::Declared(file) = self else { return true };
        let is_shown_anyway = |entry: &DirEntry| {
            let is_git = entry.depth() == 1 && entry.file_name() == ".git";
            entry.file_type().is_dir() && (is_git || entry.file_name() == "__pycache__")
                || file.tagged.iter().any(|it| it == entry.path())
        };
        let is_copied = |entry: DirEntry| {
            let has_entries = || fs::read_dir(entry.path()).is_ok_and(|mut it| it.next().is_some());
            let kind = entry.file_type();
            entry.file_name() != ".git" && (kind.is_file() || kind.is_dir() && has_entries())
        };
        let all = WalkDir::new(root.join(&file.declared)).min_depth(1).into_iter();
        all.filter_entry(|it| !is_shown_anyway(it)).all(|it| it.is_ok_and(is_copied))
    }

    /// Two copies with the same identity can stand in for each other.
    pub fn identity(self) -> Digest {
        Digest::of(match self {
            Self::Declared(file) => format!("declared {:?} {}", file.declared, file.digest),
            Self::Result(entry, _) => format!("result {}", entry.result),
            Self::ResultPart(entry, _) => format!("part {} {}", entry.result, part_name(entry)),
            Self::LinkedPart(entry, _) => format!("links {} {}", entry.result, part_name(entry)),
            Self::Gathered(it) => format!("gathered {}", it.number),
            Self::GatheredInPart(it) => format!("gathered in part {}", it.number),
        })
    }

    /// The paths of its files, where they lie.
    pub fn files(self) -> Vec<PathBuf> {
        match self {
            Self::Declared(file) => file.files.iter().map(|(path, _)| path.clone()).collect(),
            Self::Result(entry, folder)
            | Self::ResultPart(entry, folder)
            | Self::LinkedPart(entry, folder) => {
                entry.artifact.files().map(|it| folder.join(it)).collect()
            }
            Self::Gathered(it) | Self::GatheredInPart(it) => {
                it.results().flat_map(|(entry, at)| Original::Result(entry, at).files()).collect()
            }
        }
    }

    /// False for data on a read-only file system, and for another user's that this one may only read.
    pub fn can_be_altered(self, root: &Path) -> bool {
        let top = match self {
            Self::Declared(file) => root.join(&file.declared),
            _ => return true,
        };
        let is_open = |path: &Path| match access(path, Access::WRITE_OK) {
            Err(Errno::ROFS) => false,
            // An owner can give itself the permission.
            Err(Errno::ACCESS) => {
                !fs::metadata(path).is_ok_and(|it| it.uid() != geteuid().as_raw())
            }
            _ => true,
        };
        // A file's own folder decides whether it can be removed.
        let outermost = if top.is_dir() { &top } else { top.parent().unwrap_or(&top) };
        let (files, mut seen) = (self.files(), HashSet::new());
        let paths =
            files.iter().flat_map(|it| it.ancestors().filter(|it| it.starts_with(outermost)));
        paths.chain([outermost]).any(|path| seen.insert(path) && is_open(path))
    }

    /// Whether a copy would share its data with the original, as on XFS and Btrfs, and so be cheap.
    #[cfg(target_os = "linux")]
    pub fn can_be_cloned(self, scratch: &Scratch) -> bool {
        let trial = scratch.temporary();
        let clone = |file: &PathBuf| -> std::io::Result<()> {
            Ok(rustix::fs::ioctl_ficlone(fs::File::create(&trial)?, fs::File::open(file)?)?)
        };
        let cloned = self.size().files <= super::BUDGET.files
            && self.files().first().is_some_and(|file| clone(file).is_ok());
        fs::remove_file(&trial).ok();
        cloned
    }

    /// APFS clones each file that is copied within one volume.
    #[cfg(not(target_os = "linux"))]
    pub fn can_be_cloned(self, scratch: &Scratch) -> bool {
        let device = |path: &Path| fs::metadata(path).ok().map(|it| it.dev());
        let ours = scratch.temporary().parent().and_then(device);
        self.files().first().is_some_and(|file| device(file) == ours)
    }

    /// Makes a copy at `place`, and checks that it holds what the job was keyed with.
    pub fn write(self, venue: &Venue, place: &Path, stopped: &dyn Fn() -> bool) -> Result<()> {
        match self {
            Self::Declared(file) => {
                write_declared(file, &venue.sources.root.join(&file.declared), place, stopped)
            }
            Self::LinkedPart(entry, folder) => Ok(entry.artifact.link(folder, place)?),
            Self::Result(entry, folder) | Self::ResultPart(entry, folder) => {
                venue.scratch.make_folder(place)?;
                let damage = entry.artifact.copy(folder, place, stopped)?;
                let folders = entry.artifact.0.iter().skip(1).filter(|it| it.content.is_none());
                folders.for_each(|it| copy_time(&folder.join(&*it.path), &place.join(&*it.path)));
                damage.map_or(Ok(()), |damage| bail!(Differs(damage)))
            }
            Self::Gathered(gathered) | Self::GatheredInPart(gathered) => {
                fs::create_dir(place)?;
                gathered.write_index(place)?;
                let members = gathered.results().zip(gathered.names());
                let (small, large): (Vec<_>, Vec<_>) =
                    members.partition(|((entry, _), _)| Size::of(entry).fits(NOT_WORTH_A_MOUNT));
                for batch in small.chunks(SMALL_MEMBERS_AT_ONCE).take_while(|_| !stopped()) {
                    batch.par_iter().with_min_len(SHARE).try_for_each(
                        |&((entry, folder), name)| {
                            Original::Result(entry, folder)
                                .write(venue, &place.join(name), &|| false)
                        },
                    )?;
                }
                for ((entry, folder), name) in large {
                    if matches!(self, Self::GatheredInPart(_)) && is_worth_a_mount(entry) {
                        // The mount hides these links. They serve a program that the command has
                        // another process start, as `srun` and `docker` do.
                        entry.artifact.link(folder, &place.join(name))?;
                    } else {
                        Original::Result(entry, folder).write(venue, &place.join(name), stopped)?;
                    }
                }
                Ok(())
            }
        }
    }

    /// Makes the job's failure out of an error of [`Self::write`].
    pub fn blame(self, name: &Path, error: anyhow::Error) -> anyhow::Error {
        let name = name.display();
        match (self, error.downcast_ref::<Differs>()) {
            (Self::Declared(file), Some(_)) => anyhow!(Edited(file.declared.clone())),
            (_, Some(damage)) => {
                anyhow!(Tainted(format!(
                    "its input `{name}` was written to before it ran: {damage}"
                )))
            }
            (_, None) => error.context(format!("cannot copy `{name}`")),
        }
    }

    pub fn remove_copy(self, place: &Path, scratch: &Scratch) {
        // Most copies hold what they were made with, which spares listing them.
        if let Self::Result(entry, _) | Self::ResultPart(entry, _) = self
            && entry.artifact.0.iter().all(|item| !item.path.contains('/'))
            && !place.is_symlink()
        {
            entry.artifact.files().for_each(|name| drop(fs::remove_file(place.join(name))));
        }
        scratch.discard(place);
    }
}

fn write_declared(
    file: &Snapshot,
    top: &Path,
    place: &Path,
    stopped: &dyn Fn() -> bool,
) -> Result<()> {
    if file.files.first().is_none_or(|(first, _)| first != top) {
        fs::create_dir_all(place)?;
    }
    for (path, signature) in file.files.iter().take_while(|_| !stopped()) {
        let copy = disk::below(place, path.strip_prefix(top)?);
        let stat = disk::in_parent(&copy, || disk::copy(path, &copy));
        let is_same = match stat {
            Err(_) if !path.exists() => false,
            stat => Signature::of(&stat?) == *signature,
        };
        ensure!(is_same, Differs(String::new()));
    }
    let above = file.files.iter().flat_map(|(path, _)| path.ancestors().skip(1));
    for folder in HashSet::<&Path>::from_iter(above.filter(|it| it.starts_with(top) && *it != top))
    {
        copy_time(folder, &place.join(folder.strip_prefix(top)?));
    }
    // These are in the key of a large folder, and a job may add to them.
    let is_shown = |cache: &&PathBuf| !file.is_copied && !store::is_cache(cache);
    for cache in file.tagged.iter().filter(is_shown).filter(|_| file.declared.is_relative()) {
        let link = place.join(cache.strip_prefix(top)?);
        disk::in_parent(&link, || symlink(cache, &link))?;
    }
    // Without its own records, Git would answer for a repository around the cache.
    if !file.is_copied && file.declared.is_relative() && top.join(".git").exists() {
        disk::copy_at_rest(&top.join(".git"), &place.join(".git"))?;
    }
    Ok(())
}

/// Gives a copied folder its original's mtime, by which a command may pick the newest checkpoint.
fn copy_time(original: &Path, copy: &Path) {
    let modified = fs::metadata(original).and_then(|stat| stat.modified());
    // If either is missing, the caller finds that out by itself.
    modified.and_then(|time| fs::File::open(copy)?.set_modified(time)).ok();
}

fn is_worth_a_mount(entry: &Entry) -> bool {
    !Size::of(entry).fits(NOT_WORTH_A_MOUNT) && !entry.artifact.has_strays()
}
