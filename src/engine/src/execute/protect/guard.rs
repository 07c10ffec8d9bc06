//! The ways in which a system can let a command read an original without letting it write there.

// Other systems have no guard, and so no use for what a guard is told.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unreachable_code, unused_variables))]

use super::original::Original;
#[cfg(target_os = "linux")]
use super::{landlock::Rules, mounts::Namespace};
use crate::{disk, execute::Trial, outcome::log_tail, sources::Sources, store};
use anyhow::{Result, bail};
use std::{
    collections::HashSet,
    fs, io,
    os::unix::fs::{MetadataExt, symlink},
    path::{Component, Path, PathBuf},
    process::Command,
};

const VARIABLE: &str = "PIPE_PROTECTION";

/// The means of protecting an original, the best first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protection {
    Mounts,
    Landlock,
    Copies,
}

impl Protection {
    /// The first to try. The user can pass over those that a command does not work with.
    pub fn best() -> Result<Self> {
        match &*std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy() {
            "" | "mounts" => Ok(Self::Mounts),
            "landlock" => Ok(Self::Landlock),
            "copies" => Ok(Self::Copies),
            other => bail!("{VARIABLE} is `{other}`; expected `mounts`, `landlock` or `copies`"),
        }
    }
}

/// A result that is to appear at `place` in a gathered input, or the one part of a result that is
/// to appear in a folder of its own.
pub struct Member {
    pub source: PathBuf,
    pub place: PathBuf,
}

/// An original that a command reads by its own path. No path in here passes through a link.
pub struct Guarded {
    pub path: PathBuf,
    pub is_result: bool,
    /// A private copy that can be shown in its place.
    pub copy: Option<PathBuf>,
    /// Where in the job's folder it is to be shown too.
    pub place: Option<PathBuf>,
    /// Whether it has a relative link to something outside it, which would break in another place.
    pub leads_out: bool,
    /// What the links in it lead to, outside it.
    pub linked: Vec<PathBuf>,
    /// The folders in it that the command may still write to: other tools' caches.
    pub writable: Vec<PathBuf>,
    /// What is in it, but neither in a copy nor in an overlay of it.
    pub attached: Vec<PathBuf>,
    /// The mode of each of its files and folders.
    pub modes: Vec<(PathBuf, u32)>,
}

impl Guarded {
    pub fn survey(original: Original, sources: &Sources, copy: Option<PathBuf>) -> Result<Self> {
        let (top, tagged) = match original {
            Original::Declared(file) => (sources.root.join(&file.declared), &*file.tagged),
            Original::Result(_, folder) => (folder.into(), &[][..]),
            _ => bail!("an input that is put together for its job has no path of its own"),
        };
        let path = top.canonicalize()?;
        let tagged =
            tagged.iter().flat_map(|it| it.canonicalize()).filter(|it| it.starts_with(&path));
        let (mut attached, writable): (Vec<_>, _) = tagged.partition(|it| store::is_cache(it));
        attached.extend(Some(path.join(".git")).filter(|it| copy.is_some() && it.is_dir()));
        let reports = sources.reports.canonicalize().ok().filter(|_| copy.is_some());
        attached.extend(reports.filter(|it| it.starts_with(&path) && *it != path));
        // The `.git` of a submodule is a file that holds such a link.
        let mut leads_out = path.join(".git").is_file();

        let (mut linked, mut modes, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let (files, device) = (original.files(), fs::metadata(&path)?.dev());
        let inside =
            files.iter().flat_map(|it| it.ancestors().take_while(|it| it.starts_with(&top)));
        for item in inside.filter(|item| seen.insert(*item)) {
            let stat = fs::symlink_metadata(item)?;
            if stat.is_symlink() {
                leads_out |= item != top && climbs_out(item, &top)?;
                linked.extend(Some(item.canonicalize()?).filter(|it| !it.starts_with(&path)));
                modes.push((item.into(), fs::metadata(item)?.mode()));
                continue;
            }
            if copy.is_none() && item != top && is_mount_point(item, &stat, device) {
                attached.extend(Some(item.canonicalize()?).filter(|it| it.starts_with(&path)));
            }
            modes.push((item.into(), stat.mode()));
        }
        linked.sort();
        linked.dedup_by(|inner, outer| inner.starts_with(outer));
        let is_result = matches!(original, Original::Result(..));
        Ok(Self {
            path,
            is_result,
            copy,
            place: None,
            leads_out,
            linked,
            writable,
            attached,
            modes,
        })
    }

    /// Makes the point at which it is to be mounted. The mount hides the links that this leaves.
    /// They serve a program that the command has another process start, as `srun` does.
    pub fn show_at(&mut self, place: &Path) -> io::Result<()> {
        self.place = Some(place.into());
        if !self.path.is_dir() {
            return disk::in_parent(place, || symlink(&self.path, place));
        }
        fs::create_dir_all(place)?;
        let link = |entry: fs::DirEntry| symlink(entry.path(), place.join(entry.file_name()));
        fs::read_dir(&self.path)?.try_for_each(|entry| link(entry?))
    }
}

/// Whether a link in `top` has more `..` than there are folders between the two.
fn climbs_out(link: &Path, top: &Path) -> io::Result<bool> {
    let steps = fs::read_link(link)?.components().filter(|it| *it == Component::ParentDir).count();
    Ok(link.ancestors().nth(steps + 1).is_none_or(|it| !it.starts_with(top)))
}

/// A Btrfs subvolume has another device too, but is no mount.
fn is_mount_point(path: &Path, stat: &fs::Metadata, around: u64) -> bool {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};
        if let Ok(it) = statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty())
            && it.stx_attributes_mask.contains(StatxAttributes::MOUNT_ROOT)
        {
            return it.stx_attributes.contains(StatxAttributes::MOUNT_ROOT);
        }
    }
    stat.is_dir() && stat.dev() != around
}

pub enum Guard {
    #[cfg(target_os = "linux")]
    Mounts(Namespace),
    #[cfg(target_os = "linux")]
    Landlock(Rules),
}

impl Guard {
    /// False where [`Self::mounts`] is sure to fail, so that nothing need be prepared for it.
    pub fn may_mount() -> bool {
        cfg_select! {
            target_os = "linux" => Namespace::is_available(),
            _ => false,
        }
    }

    /// `None` if the system cannot do it.
    pub fn mounts(members: &[Member], guarded: &[Guarded], trial: &Trial) -> Option<Self> {
        cfg_select! {
            target_os = "linux" => Namespace::new(members, guarded, trial).ok().map(Self::Mounts),
            _ => None,
        }
    }

    /// `None` if the system cannot do it.
    pub fn landlock(guarded: &[Guarded], trial: &Trial) -> Option<Self> {
        cfg_select! {
            target_os = "linux" => Rules::new(guarded, trial).ok().map(Self::Landlock),
            _ => None,
        }
    }

    /// Puts a command that starts in `folder` behind the guard, which must outlive its start.
    pub fn apply(&self, command: &mut Command, folder: &Path) -> Result<()> {
        match *self {
            #[cfg(target_os = "linux")]
            Self::Mounts(ref namespace) => namespace.apply(command, folder),
            #[cfg(target_os = "linux")]
            Self::Landlock(ref rules) => rules.apply(command),
        }
    }

    /// Where this process can read what the command saw at `path`, with all links followed.
    pub fn locate(&self, path: &Path) -> io::Result<PathBuf> {
        match *self {
            #[cfg(target_os = "linux")]
            Self::Mounts(ref namespace) => namespace.locate(path),
            #[cfg(target_os = "linux")]
            Self::Landlock(_) => path.canonicalize(),
        }
    }

    /// The folder that has taken the command's writes to an original, if an overlay covered it.
    pub fn upper_layer(&self, original: &Path) -> Option<&Path> {
        match *self {
            #[cfg(target_os = "linux")]
            Self::Mounts(ref namespace) => namespace.upper_layer(original),
            #[cfg(target_os = "linux")]
            Self::Landlock(_) => None,
        }
    }

    /// Tidies up after the command. If it seems to have failed because of the guard, says so.
    pub fn finish(&self, succeeded: bool, log: &Path) -> Option<String> {
        let (errors, rule): (&[&str], &str) = match *self {
            #[cfg(target_os = "linux")]
            Self::Mounts(_) => (
                &["Read-only file system", "resource busy", "cross-device link"],
                "large inputs and declared absolute paths are mounted, and may be read-only",
            ),
            #[cfg(target_os = "linux")]
            Self::Landlock(ref rules) => {
                rules.restore_modes();
                (
                    &["Permission denied", "cross-device link"],
                    "large inputs and declared absolute paths are read-only, \
                     and the folders around them take no new entry",
                )
            }
        };
        let is_cause = |line: &String| errors.iter().any(|error| line.contains(error));
        (!succeeded && log_tail(log).iter().any(is_cause))
            .then(|| format!("{rule}; write to $out, or run with {VARIABLE}=copies"))
    }
}
