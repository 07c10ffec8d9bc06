//! File-system steps that the cache, the jobs and publishing share.

use rustix::{
    fs::{Dir, DirEntry, Mode, OFlags},
    io::Errno,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::HashSet,
    fs::{self, File, Metadata, Permissions},
    io::{self, Read, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};
use walkdir::WalkDir;

/// The longest that a file system's clock stays on one value.
pub const COARSEST_TICK: Duration = Duration::from_secs(2);

/// A file's size, mtime, ctime and inode. While they match, its hash is reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature(u64, i64, i64, u64);

impl Signature {
    pub fn of(stat: &Metadata) -> Self {
        let nanos = |seconds: i64, nanos| seconds.wrapping_mul(1_000_000_000).wrapping_add(nanos);
        let modified = nanos(stat.mtime(), stat.mtime_nsec());
        Self(stat.len(), modified, nanos(stat.ctime(), stat.ctime_nsec()), stat.ino())
    }

    pub fn bytes(self) -> u64 {
        self.0
    }

    /// Whether both are of one inode.
    pub fn is_same_file(self, other: Self) -> bool {
        self.3 == other.3
    }

    /// Of the link itself, if `path` is one.
    pub fn at(path: &Path) -> Option<Self> {
        fs::symlink_metadata(path).ok().map(|stat| Self::of(&stat))
    }

    /// The signature of a file or folder of ours, taken so that any later write changes it.
    ///
    /// A write in the same clock tick as the last one would leave the times as they are. Setting
    /// a recent mtime back rules that out, so the signature can be trusted at once. There is none
    /// if that is not allowed. The step back is the smallest, so files keep their order in time.
    pub fn settle(file: &File) -> io::Result<Option<Self>> {
        Ok(Self::settle_with(file)?.0)
    }

    /// Like [`Self::settle`], and also gives the metadata from before.
    pub fn settle_with(file: &File) -> io::Result<(Option<Self>, Metadata)> {
        let (stat, past) = (file.metadata()?, SystemTime::now() - COARSEST_TICK);
        let modified = stat.modified()?;
        if modified <= past {
            return Ok((Some(Self::of(&stat)), stat));
        }
        // A file system rounds this down to its own unit. One that rounds up needs the longer step.
        for step in [Duration::from_nanos(1), COARSEST_TICK] {
            if file.set_modified(modified - step).is_err() {
                break;
            }
            let now = file.metadata()?;
            if now.modified()? < modified {
                return Ok((Some(Self::of(&now)), stat));
            }
        }
        Ok((None, stat))
    }
}

/// Whether each path, following links, still has its signature.
pub fn are_unchanged(files: &[(PathBuf, Signature)]) -> bool {
    files.iter().all(|(path, was)| fs::metadata(path).is_ok_and(|it| Signature::of(&it) == *was))
}

/// Seconds since 1970.
pub fn now() -> f64 {
    seconds(SystemTime::now())
}

pub fn seconds(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

pub fn is_executable(stat: &Metadata) -> bool {
    stat.mode() & 0o100 != 0
}

/// Replaces `path` in one step, by way of `temporary` on the same file system.
pub fn replace(path: &Path, temporary: &Path, bytes: &[u8]) -> io::Result<()> {
    File::create(temporary)?.write_all(bytes)?;
    in_parent(path, || fs::rename(temporary, path))
}

/// `top` with `path` added. Unlike `join`, it adds no slash for an empty path, so `top` may be a file.
pub fn below(top: &Path, path: impl AsRef<Path>) -> PathBuf {
    if path.as_ref().as_os_str().is_empty() { top.into() } else { top.join(path) }
}

/// Copies a file with its mtime and no wider a mode, and gives its metadata from after the reading.
/// The copy shares a large file's data where the file system can do that.
pub fn copy(from: &Path, to: &Path) -> io::Result<Metadata> {
    /// Up to this size, one read and one write are the quickest.
    const SMALL: u64 = 64 << 10;
    let source = File::open(from)?;
    let stat = source.metadata()?;
    let mut options = File::options();
    let copy = options.write(true).create_new(true).mode(stat.mode() & 0o777 | 0o400).open(to)?;
    if (1..=SMALL).contains(&stat.len()) {
        let mut bytes = Vec::with_capacity(stat.len() as usize);
        (&source).take(stat.len()).read_to_end(&mut bytes)?;
        (&copy).write_all(&bytes)?;
    } else if cfg!(target_os = "macos") {
        // Only a copy to a free name is a clone there.
        fs::remove_file(to).and_then(|()| fs::copy(from, to))?;
    } else {
        io::copy(&mut &source, &mut &copy)?;
    }
    copy.set_modified(stat.modified()?)?;
    // A process that another thread is starting holds a duplicate of our descriptor for a moment,
    // and a program that is open for writing cannot be run. The lock ends with the last duplicate.
    if is_executable(&stat) && copy.lock().is_ok() {
        drop(copy);
        File::open(to)?.lock_shared().ok();
    }
    source.metadata()
}

/// Copies a folder, with its links as links. It is an error if anything in it changes meanwhile.
pub fn copy_at_rest(from: &Path, to: &Path) -> io::Result<()> {
    let list = || -> io::Result<Vec<_>> {
        let all = WalkDir::new(from).follow_root_links(false).sort_by_file_name().into_iter();
        all.map(|it| Ok(it.map(|it| (Signature::at(it.path()), it.file_type(), it.into_path()))?))
            .collect()
    };
    let before = list()?;
    for (_, kind, path) in &before {
        let target = below(to, path.strip_prefix(from).map_err(io::Error::other)?);
        if kind.is_dir() {
            fs::create_dir(target)?;
        } else if kind.is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(path)?, target)?;
        } else if kind.is_file() {
            copy(path, &target)?;
        }
    }
    if list()? == before { Ok(()) } else { Err(io::Error::other("it changed while it was copied")) }
}

/// The bytes that the user can still write to the file system of `path`, if it says.
pub fn free(path: &Path) -> u64 {
    let stat = rustix::fs::statvfs(path).ok().filter(|it| it.f_blocks > 0);
    stat.map_or(u64::MAX, |it| it.f_bavail.saturating_mul(it.f_frsize))
}

/// Makes the next write to the file move its times, and says whether that is possible.
///
/// A write through a memory map moves them only if it is the first to its page since that page
/// was last written out. A file system in memory never writes a page out.
pub fn arm_times(file: &File) -> bool {
    #[cfg(target_os = "linux")]
    {
        use std::os::fd::AsRawFd;
        let kind = rustix::fs::fstatfs(file).map(|it| it.f_type);
        if kind == Ok(libc::TMPFS_MAGIC as _) {
            return false;
        }
        // This spares the flush of the disk's own cache, but does not reach below an overlay.
        if kind != Ok(libc::OVERLAYFS_SUPER_MAGIC as _) {
            let flags = libc::SYNC_FILE_RANGE_WAIT_BEFORE
                | libc::SYNC_FILE_RANGE_WRITE
                | libc::SYNC_FILE_RANGE_WAIT_AFTER;
            #[expect(unsafe_code, reason = "a system call that rustix lacks")]
            // SAFETY: the descriptor is open, and the call takes no pointer.
            if unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, flags) } == 0 {
                return true;
            }
        }
    }
    // A file system that cannot sync, as a read-only one, has nothing to write out.
    matches!(rustix::fs::fsync(file), Ok(()) | Err(Errno::INVAL | Errno::ROFS | Errno::BADF))
}

/// Waits until a file or folder is on the disk, as far as its file system can promise that.
///
/// On macOS `sync_all` is `F_FULLFSYNC`, which network shares refuse though they take an `fsync`.
/// Other file systems refuse to sync a folder, or anything. A failure to write is still an error.
pub fn sync(file: &File) -> io::Result<()> {
    let synced = match file.sync_all() {
        Err(error) if is_unsupported(&error) => rustix::fs::fsync(file).map_err(io::Error::from),
        synced => synced,
    };
    synced.or_else(|error| if is_unsupported(&error) { Ok(()) } else { Err(error) })
}

/// Whether a call on an open file failed because its file system does not have that operation.
pub fn is_unsupported(error: &io::Error) -> bool {
    let refusals = [Errno::NOSYS, Errno::NOTSUP, Errno::OPNOTSUPP, Errno::INVAL, Errno::NOTTY];
    Errno::from_io_error(error).is_some_and(|errno| refusals.contains(&errno))
}

/// Does `create`, making the folder around `path` first if that turns out to be missing.
pub fn in_parent<T>(path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match (create(), path.parent()) {
        (Err(error), Some(parent)) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(parent)?;
            create()
        }
        (result, _) => result,
    }
}

/// Removes a file, a link or a folder, even one with read-only folders in it. It follows no link.
pub fn remove(path: &Path) -> io::Result<()> {
    let removed = fs::remove_dir(path).or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => Ok(()),
        io::ErrorKind::NotADirectory => fs::remove_file(path),
        _ => fs::remove_dir_all(path),
    });
    removed.or_else(|_| {
        // A folder can be listed only once it has been opened up.
        let mut pending = vec![path.to_owned()];
        while let Some(next) = pending.pop() {
            if fs::symlink_metadata(&next).is_ok_and(|stat| stat.is_dir()) {
                fs::set_permissions(&next, Permissions::from_mode(0o700))?;
                pending.extend(children(&next));
            }
        }
        fs::remove_dir_all(path)
    })
}

/// What a folder holds. A missing folder holds nothing, and so does a link to one.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).follow_root_links(false).min_depth(1).max_depth(1);
    entries.into_iter().flatten().map(walkdir::DirEntry::into_path).collect()
}

/// False also if the folder cannot be read. It spares the large buffer of `fs::read_dir`.
pub fn is_empty(folder: &Path) -> bool {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let is_dots = |entry: DirEntry| [c".", c".."].contains(&entry.file_name());
    let entries = rustix::fs::open(folder, flags, Mode::empty()).and_then(Dir::new);
    entries.is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_dots)))
}

/// The bytes in the files at or below `path`, following no link.
pub fn size(path: &Path) -> u64 {
    let all = WalkDir::new(path).follow_root_links(false).into_iter().flatten();
    all.filter_map(|entry| entry.metadata().ok()).filter(Metadata::is_file).map(|it| it.len()).sum()
}

/// The last part of a path that `pipe` named.
pub fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// A job's folder name, such as `dataset=bbh,seed=0`: its labels in the order of their axes' names.
pub fn folder_name<'a>(axes: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let mut axes: Vec<_> = axes.into_iter().collect();
    axes.sort_unstable();
    let parts: Vec<_> =
        axes.iter().map(|(axis, label)| escape(axis) + "=" + &escape(label)).collect();
    let name = parts.join(",");
    if name.len() <= 200 {
        return name;
    }
    format!("{}~{}", &name[..name.floor_char_boundary(180)], &crate::Digest::of(&name).hex()[..16])
}

/// Makes a name differ from those taken, even where the file system does not tell `a` from `A`.
pub fn distinct(mut name: String, taken: &mut HashSet<String>) -> String {
    while !taken.insert(name.to_lowercase()) {
        name.push('~');
    }
    name
}

/// Percent-encodes whatever means something to a file system or a shell.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for (index, letter) in text.char_indices() {
        if letter.is_alphanumeric() || "_+-".contains(letter) || (letter == '.' && index > 0) {
            escaped.push(letter);
        } else {
            escaped.extend(letter.to_string().bytes().map(|byte| format!("%{byte:02X}")));
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_label_makes_one_short_folder_name_of_its_own() {
        assert_eq!(
            folder_name([("seed", "0.5"), ("data", "../a b")]),
            "data=%2E.%2Fa%20b,seed=0.5"
        );
        let long = |end: &str| folder_name([("x", ("é".repeat(300) + end).as_str())]);
        assert!(long("a").len() <= 200);
        assert_ne!(long("a"), long("b"));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_folder_that_cannot_be_synced_is_no_error_but_any_other_failure_is() {
        let folder = File::open("/proc").unwrap();
        assert!(folder.sync_all().is_err() && sync(&folder).is_ok());
        let path_only = File::options().read(true).custom_flags(libc::O_PATH).open("/").unwrap();
        assert!(sync(&path_only).is_err());
    }

    #[test]
    fn a_write_right_after_settling_changes_the_signature() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(b"a").unwrap();
        let settled = Signature::settle(&file).unwrap().unwrap();
        std::os::unix::fs::FileExt::write_at(&file, b"b", 0).unwrap();
        assert_ne!(settled.1, Signature::of(&file.metadata().unwrap()).1);
    }
}
