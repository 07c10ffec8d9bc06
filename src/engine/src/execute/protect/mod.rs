//! Gives a command its declared files and its inputs in such a way that it cannot alter them.
//!
//! A command gets private copies. Where a copy would cost too much, and for a declared absolute
//! path, which no copy can stand in for, it reads the original behind the best [`Guard`] that the
//! system has. On a system with none, it gets copies at any size.

mod backup;
mod copies;
mod guard;
#[cfg(target_os = "linux")]
mod landlock;
mod mentions;
#[cfg(target_os = "linux")]
mod mounts;
mod original;
mod strays;
mod written;

pub use copies::Copies;
pub use guard::Protection;
pub use strays::hide_strays;

use super::{Supply, attempt::Trial};
use crate::{disk, sources::Snapshot, words};
use anyhow::{Context, Result, ensure};
use copies::PrivateCopy;
use guard::{Guard, Guarded};
use mentions::Mentions;
use original::{Original, Size};
use pipe_api::Interrupted;
use std::{
    borrow::Cow,
    io::{self, Write},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

/// How much is copied for one job without a look for something cheaper.
const BUDGET: Size = Size { bytes: 256 << 20, files: 5000 };

/// A declared path or an input of the job.
struct Part<'a> {
    /// The declared path, or the input's name.
    name: Cow<'a, Path>,
    original: Original<'a>,
    /// Where the command finds it, or else where the copy of an absolute path is.
    place: PathBuf,
    is_large: bool,
    copy: Option<PrivateCopy>,
    /// Whether the command reads some of it where it lies.
    is_in_place: bool,
    /// Whether the guard shows the original at its `place`.
    is_mounted: bool,
}

impl Part<'_> {
    fn is_absolute(&self) -> bool {
        self.name.is_absolute()
    }

    /// Whether the command finds it in its own folder.
    fn is_in_folder(&self) -> bool {
        matches!(self.original, Original::Declared(_)) && !self.is_absolute()
    }

    fn fits_beside(&self, folder: &Path) -> bool {
        self.original.size().bytes <= disk::free(folder)
    }
}

/// What one command reads. Dropping it clears the copies of the inputs away.
pub struct Provisions<'a> {
    trial: &'a Trial<'a>,
    files: &'a [Snapshot],
    mentions: Mentions,
    parts: Vec<Part<'a>>,
    guard: Option<Guard>,
}

impl<'a> Provisions<'a> {
    /// Makes the command's folder and checkpoint, and puts its files and inputs in their places.
    pub fn new(
        trial: &'a Trial<'a>,
        files: &'a [Snapshot],
        stopped: &dyn Fn() -> bool,
    ) -> Result<Self> {
        trial.venue.scratch.make_folder(&trial.attempt.folder)?;
        if !trial.attempt.checkpoint.exists() {
            trial.venue.scratch.make_folder(&trial.attempt.checkpoint)?;
        }
        let has_relative = files.iter().any(|file| file.declared.is_relative());
        let mentions = if has_relative { Mentions::of(trial.task) } else { Mentions::default() };
        let parts = parts(trial, files, &mentions);
        let mut provisions = Self { trial, files, mentions, parts, guard: None };
        provisions.choose_guard(stopped)?;
        for index in 0..provisions.parts.len() {
            provisions.provide(index, stopped)?;
        }
        Ok(provisions)
    }

    fn choose_guard(&mut self, stopped: &dyn Fn() -> bool) -> Result<()> {
        let needs_guard = |part: &Part| part.is_large || part.is_absolute();
        if !self.parts.iter().any(needs_guard) {
            return Ok(());
        }
        let Trial { task, venue, attempt, .. } = *self.trial;
        if self.parts.iter().any(|it| it.is_large && it.is_in_folder()) {
            self.mentions.read_scripts(self.files);
        }
        // Both guards stop setuid programs, which is what a stage turns watching off for.
        let best = if task.spec.watch { Protection::best()? } else { Protection::Copies };
        // Data that cannot be altered needs no guard, but a mount makes it plain files.
        let (mut wanted, mut unalterable) = (Vec::new(), Vec::new());
        for (index, part) in self.parts.iter_mut().enumerate().filter(|(_, it)| needs_guard(it)) {
            let is_gathered = matches!(part.original, Original::Gathered(_));
            let is_replaced = part.is_in_folder() && self.mentions.replaces(&part.name);
            if is_replaced && part.fits_beside(&attempt.out) {
                continue;
            }
            if !is_gathered && !part.original.can_be_altered(&venue.sources.root) {
                part.is_in_place = true;
                unalterable.extend(part.is_in_folder().then_some(index));
            } else if !part.is_absolute() && part.original.can_be_cloned(venue.scratch) {
                part.is_large = false;
            } else {
                wanted.push(index);
            }
        }
        // A container cannot start behind a guard, but shows these read-only.
        if task.is_in_container() {
            wanted.retain(|&index| !self.parts[index].original.is_assembled());
            wanted.into_iter().for_each(|index| self.parts[index].is_in_place = true);
            return Ok(());
        }
        let mounted = [&unalterable[..], &wanted].concat();
        if best == Protection::Mounts && !mounted.is_empty() && Guard::may_mount() {
            self.try_mounts(&mounted, stopped)?;
        }
        // Under Landlock an assembled input could only be links, so it is copied.
        wanted.retain(|&index| !self.parts[index].original.is_assembled());
        if best != Protection::Copies && !wanted.is_empty() && self.guard.is_none() {
            let guarded = wanted.iter().map(|&index| self.guarded(&self.parts[index]));
            self.guard = Guard::landlock(&guarded.collect::<Result<Vec<_>>>()?, self.trial);
        }
        if self.guard.is_some() {
            wanted.into_iter().for_each(|index| self.parts[index].is_in_place = true);
        }
        Ok(())
    }

    fn try_mounts(&mut self, wanted: &[usize], stopped: &dyn Fn() -> bool) -> Result<()> {
        let (mut members, mut guarded) = (Vec::new(), Vec::new());
        let root = &self.trial.venue.sources.root;
        for &index in wanted {
            let original = self.parts[index].original;
            if let Some(points) = original.as_mount_points() {
                self.copy(index, points, stopped)?;
                members.extend(points.members(&self.parts[index].place));
                continue;
            }
            if !self.parts[index].is_large && original.equals_its_copy(root) {
                self.copy(index, original, stopped)?;
            }
            let mut original = self.guarded(&self.parts[index])?;
            if self.can_mount_in_folder(&self.parts[index]) && !original.leads_out {
                original.show_at(&self.parts[index].place)?;
                self.parts[index].is_mounted = true;
            }
            guarded.push(original);
        }
        self.guard = Guard::mounts(&members, &guarded, self.trial);
        for &index in wanted {
            let part = &mut self.parts[index];
            part.is_in_place |= self.guard.is_some();
            if self.guard.is_none() && (part.is_mounted || part.original.is_assembled()) {
                (part.copy, part.is_mounted) = (None, false);
                disk::remove(&part.place)?;
            }
        }
        Ok(())
    }

    fn can_mount_in_folder(&self, part: &Part) -> bool {
        let is_around =
            |other: &Part| other.place != part.place && part.place.starts_with(&other.place);
        let is_nested = part.place.exists() || self.parts.iter().any(is_around);
        // The listing of its folder still calls a mounted file a link, and `find` goes by that.
        let is_file_to_find = self.mentions.runs("find")
            && self.mentions.tells_links_apart(&part.name)
            && self.trial.venue.sources.root.join(&part.name).is_file();
        // Docker's daemon sees no mount of the job's, but can follow a link.
        part.is_in_folder() && !(is_nested || is_file_to_find || self.mentions.runs("docker"))
    }

    fn guarded(&self, part: &Part) -> Result<Guarded> {
        let copy = part.copy.as_ref().map(|_| part.place.clone());
        Guarded::survey(part.original, self.trial.venue.sources, copy)
            .with_context(|| format!("cannot read {}", part.name.display()))
    }

    fn provide(&mut self, index: usize, stopped: &dyn Fn() -> bool) -> Result<()> {
        let (part, venue) = (&mut self.parts[index], self.trial.venue);
        match part.original {
            // Without a guard, the copy of an absolute path is its backup.
            _ if part.is_absolute() && (part.is_in_place || part.copy.is_some()) => {
                part.is_in_place = true;
                return Ok(());
            }
            _ if part.copy.is_some() || part.is_mounted => return Ok(()),
            // Declared paths are sorted, so a folder comes before a declared file in it. That file
            // is then there already, and a copy must not be written through a link onto it.
            Original::Declared(_) if part.place.exists() => {
                let folder = self.trial.attempt.folder.canonicalize()?;
                part.is_in_place = !part.place.canonicalize()?.starts_with(folder);
                return Ok(());
            }
            Original::Declared(_)
                if part.is_in_place
                    && !(self.mentions.tells_links_apart(&part.name)
                        && part.fits_beside(&self.trial.attempt.out)) =>
            {
                let source = venue.sources.root.join(&part.name);
                return Ok(disk::in_parent(&part.place, || symlink(&source, &part.place))?);
            }
            Original::Result(_, folder) if part.is_in_place => {
                part.place = folder.into();
                return Ok(());
            }
            _ => part.is_in_place = part.is_absolute(),
        }
        let original = part.original;
        self.copy(index, original, stopped)
    }

    fn copy(&mut self, index: usize, original: Original, stopped: &dyn Fn() -> bool) -> Result<()> {
        let (part, venue) = (&mut self.parts[index], self.trial.venue);
        let name = part.name.display();
        let write = || {
            if part.is_large && !original.has_mount_points() {
                let (needed, free) = (original.size().bytes, disk::free(&self.trial.attempt.out));
                ensure!(
                    needed <= free,
                    "only a copy can protect `{name}` here, and its {} do not fit beside the cache",
                    words::bytes(needed)
                );
                venue.note(format!("copying `{name}`, as nothing cheaper can protect it here"));
            }
            let written = original.write(venue, &part.place, stopped);
            ensure!(!stopped(), Interrupted);
            written.map_err(|error| original.blame(&part.name, error))
        };
        part.copy = Some(venue.copies.provide(original, &part.place, write)?);
        Ok(())
    }

    pub fn is_guarded(&self) -> bool {
        self.guard.is_some()
    }

    pub fn files(&self) -> &'a [Snapshot] {
        self.files
    }

    /// The declared paths that the command reads where they lie.
    pub fn files_in_place(&self) -> Vec<&'a Snapshot> {
        let declared = |part: &Part<'a>| match part.original {
            Original::Declared(file) if part.is_in_place => Some(file),
            _ => None,
        };
        self.parts.iter().filter_map(declared).collect()
    }

    pub fn reads_input_in_place(&self, name: &str) -> bool {
        let is_input = |part: &Part| !matches!(part.original, Original::Declared(_));
        self.parts.iter().any(|it| it.is_in_place && is_input(it) && it.name == Path::new(name))
    }

    /// Whether a copy was mounted over one of the [`Self::files_in_place`] all along. The system
    /// takes the mount away when someone replaces the original, as many editors do.
    pub fn has_stood_in_for(&self, file: &Snapshot) -> bool {
        let identity = |path: &Path| disk::Signature::at(&self.locate(path).ok()?);
        let path = self.trial.venue.sources.root.join(&file.declared);
        let is_of_file = |part: &&Part| part.name == path || part.name == file.declared;
        self.parts.iter().filter(is_of_file).filter(|part| part.is_in_place).all(|part| {
            let copy = part.copy.as_ref().and_then(|_| identity(&part.place));
            copy.is_some() && copy == identity(&path)
        })
    }

    /// Where the declared paths and the inputs lie that the command reads in place.
    pub fn paths_in_place(&self) -> Vec<PathBuf> {
        let path = |part: &Part| match part.original {
            Original::Declared(_) => self.trial.venue.sources.root.join(&part.name),
            _ => part.place.clone(),
        };
        self.parts.iter().filter(|it| it.is_in_place).map(path).collect()
    }

    /// Tells the command where its inputs are.
    pub fn name_inputs(&self, command: &mut Command) {
        for part in self.parts.iter().filter(|it| !matches!(it.original, Original::Declared(_))) {
            command.env(&*part.name, &part.place);
        }
    }

    /// Starts the command in its folder, and puts it behind the guard.
    pub fn apply(&self, command: &mut Command) -> Result<()> {
        let folder = &self.trial.attempt.folder;
        command.current_dir(folder);
        self.guard.iter().try_for_each(|guard| guard.apply(command, folder))
    }

    /// Where this process can read what the command saw at `path`, with all links followed.
    pub fn locate(&self, path: &Path) -> io::Result<PathBuf> {
        self.guard.as_ref().map_or_else(|| path.canonicalize(), |guard| guard.locate(path))
    }

    /// Undoes what the command has been able to do to the originals, and says in its log what a
    /// user should know of that. The command has ended, and `succeeded` or not.
    pub fn finish(&self, succeeded: bool) {
        let mut remarks = Vec::new();
        match &self.guard {
            Some(guard) => {
                remarks.extend(guard.finish(succeeded, &self.trial.attempt.log));
                for remark in self.parts.iter().filter_map(|it| self.keep_written(it, guard)) {
                    self.trial.venue.note(format!("a job of `{}` {remark}", self.trial.task.stage));
                    remarks.push(format!("this job {remark}"));
                }
            }
            None => {
                for part in self.parts.iter().filter(|it| it.is_absolute() && it.copy.is_some()) {
                    let Original::Declared(file) = part.original else { continue };
                    remarks.extend(backup::restore(file, &part.name, &part.place));
                }
            }
        }
        for remark in remarks {
            writeln!(&mut &*self.trial.log, "pipe: {remark}").ok();
        }
    }

    fn keep_written(&self, part: &Part, guard: &Guard) -> Option<String> {
        let Original::Declared(file) = part.original else { return None };
        let layer = match part.copy {
            _ if !part.is_absolute() => return None,
            Some(_) => &part.place,
            None => guard.upper_layer(&part.name.canonicalize().ok()?)?,
        };
        let Trial { task, venue, .. } = *self.trial;
        let shelf = venue.watchers.shelf.join(format!("{}.written", task.key));
        written::keep(file, &part.name, layer, &shelf)
    }
}

impl Drop for Provisions<'_> {
    fn drop(&mut self) {
        self.guard = None;
        let venue = self.trial.venue;
        for part in self.parts.drain(..) {
            let is_in_folder = part.is_in_folder();
            let Some(copy) = part.copy else { continue };
            // The job's folder is kept if the job has failed, and removed as a whole if not.
            if !venue.copies.take_back(copy, &part.place, venue.scratch) && !is_in_folder {
                part.original.remove_copy(&part.place, venue.scratch);
            }
        }
    }
}

fn parts<'a>(trial: &'a Trial<'a>, files: &'a [Snapshot], mentions: &Mentions) -> Vec<Part<'a>> {
    let part = |name, original, place| Part {
        name,
        original,
        place,
        is_large: false,
        copy: None,
        is_in_place: false,
        is_mounted: false,
    };
    let temporary = || trial.venue.scratch.temporary();
    let inputs = trial.task.inputs.iter().map(|(name, supply)| {
        let original = match supply {
            Supply::One(entry, folder) => Original::Result(entry, folder),
            Supply::Part(entry, folder) => Original::ResultPart(entry, folder),
            Supply::Gathered(gathered) => Original::Gathered(gathered),
        };
        part(Path::new(&**name).into(), original, temporary())
    });
    let declared = files.iter().map(|file| {
        let place = match file.declared.is_absolute() {
            true => temporary(),
            false => trial.attempt.folder.join(&file.declared),
        };
        part(file.declared.as_path().into(), Original::Declared(file), place)
    });
    let mut parts: Vec<_> = inputs.chain(declared).collect();
    for file in files.iter().filter(|file| file.declared.is_relative()) {
        let path = trial.venue.sources.root.join(&file.declared);
        if mentions.spells_out(&path) {
            parts.push(part(path.into(), Original::Declared(file), temporary()));
        }
    }

    // The budget goes to the smallest first, so that scripts are copied whatever the data's size.
    let mut by_size: Vec<_> = parts.iter_mut().map(|it| (it.original.size(), it)).collect();
    by_size.sort_by_key(|(size, _)| size.bytes);
    let mut spent = Size::default();
    for (size, part) in by_size {
        // Git would find a copy of a repository changed, as a copy has files for its links.
        let is_repository = || {
            part.is_in_folder() && trial.venue.sources.root.join(&part.name).join(".git").exists()
        };
        part.is_large =
            !part.original.is_always_copied() && (!(spent + size).fits(BUDGET) || is_repository());
        if !part.is_large {
            spent = spent + size;
        }
    }
    parts
}
