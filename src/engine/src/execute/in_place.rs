//! Tells whether the declared files that a job reads where they lie have held still.

use super::attempt::changed;
use crate::sources::Snapshot;
use anyhow::Result;

pub struct InPlace<'a> {
    files: Vec<&'a Snapshot>,
    writes: writes::Listener,
}

impl<'a> InPlace<'a> {
    /// Call it before the job starts.
    pub fn new(files: Vec<&'a Snapshot>) -> Self {
        let paths = files.iter().flat_map(|it| &it.files).map(|(path, _)| path.as_path());
        Self { writes: writes::Listener::new(paths), files }
    }

    /// A file that was only touched has held still. One that was changed and changed back has not,
    /// since the job may have read it in between. `look_again` gives a file as it is now if its
    /// content is the same, and nothing if it no longer matters.
    pub fn check(self, look_again: impl Fn(&Snapshot) -> Result<Option<Snapshot>>) -> Result<()> {
        let was_written = self.writes.finish();
        for before in self.files {
            let Some(now) = look_again(before)? else { continue };
            let mut pairs = before.files.iter().zip(&now.files).filter(|(old, new)| old != new);
            if pairs.any(|((path, old), (_, new))| !old.is_same_file(*new) || was_written(path)) {
                return Err(changed(before));
            }
        }
        Ok(())
    }
}

/// A file's times are the same after a `touch` as after a write, but inotify tells the two apart.
/// It does not hear of a write that another machine makes.
#[cfg(target_os = "linux")]
mod writes {
    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use std::{
        collections::{HashMap, HashSet},
        ffi::OsStr,
        mem::MaybeUninit,
        os::{fd::OwnedFd, unix::ffi::OsStrExt},
        path::{Path, PathBuf},
        sync::{Mutex, MutexGuard},
    };

    /// So many watches are removed at a time. Each leaves an event, and those must not fill the queue.
    const BATCH: usize = 1024;

    /// The instances that no job is using, which have no watches. They stay open, since closing one
    /// waits for milliseconds unless its watches have been gone for a while.
    fn idle() -> MutexGuard<'static, Vec<OwnedFd>> {
        static IDLE: Mutex<Vec<OwnedFd>> = Mutex::new(Vec::new());
        IDLE.lock().expect("nothing panics under this lock")
    }

    #[derive(Default)]
    pub struct Listener {
        inotify: Option<OwnedFd>,
        /// The number that inotify knows each folder by.
        folders: HashMap<PathBuf, Option<i32>>,
    }

    impl Listener {
        pub fn new<'a>(files: impl Iterator<Item = &'a Path>) -> Self {
            let folders: HashSet<&Path> = files.filter_map(Path::parent).collect();
            let flags = CreateFlags::CLOEXEC | CreateFlags::NONBLOCK;
            let start = || idle().pop().or_else(|| inotify::init(flags).ok());
            let Some(inotify) = (!folders.is_empty()).then(start).flatten() else {
                return Self::default();
            };
            let events = WatchFlags::MODIFY | WatchFlags::CREATE | WatchFlags::MOVED_TO;
            let add =
                |folder: &Path| (folder.into(), inotify::add_watch(&inotify, folder, events).ok());
            Self { folders: folders.into_iter().map(add).collect(), inotify: Some(inotify) }
        }

        /// Gives a function that says whether a file has been written or replaced.
        pub fn finish(self) -> impl Fn(&Path) -> bool {
            let (mut written, mut has_overflowed) = (HashSet::new(), false);
            if let Some(inotify) = self.inotify {
                let mut buffer = [MaybeUninit::uninit(); 4096];
                let mut reader = inotify::Reader::new(&inotify, &mut buffer);
                for watches in Vec::from_iter(self.folders.values().flatten()).chunks(BATCH) {
                    // A folder that has been removed has lost its watch already.
                    for &&watch in watches {
                        inotify::remove_watch(&inotify, watch).ok();
                    }
                    while let Ok(event) = reader.next() {
                        has_overflowed |= event.events().contains(ReadFlags::QUEUE_OVERFLOW);
                        let name =
                            event.file_name().map(|it| OsStr::from_bytes(it.to_bytes()).to_owned());
                        written.insert((Some(event.wd()), name));
                    }
                }
                idle().push(inotify);
            }
            move |file| {
                let folder = file.parent().and_then(|it| *self.folders.get(it)?);
                has_overflowed || written.contains(&(folder, file.file_name().map(OsStr::to_owned)))
            }
        }
    }
}

/// Without inotify, the same file with the same content counts as only touched.
#[cfg(not(target_os = "linux"))]
mod writes {
    use std::path::Path;

    pub struct Listener;

    impl Listener {
        pub fn new<'a>(_files: impl Iterator<Item = &'a Path>) -> Self {
            Self
        }

        pub fn finish(self) -> impl Fn(&Path) -> bool {
            |_| false
        }
    }
}
