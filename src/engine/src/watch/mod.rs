//! Reports the paths that a command and all of its children use. It knows no cache and no job.
//!
//! On Linux a seccomp filter stops each system call that names a path, until a thread of ours has
//! read that path and let the call go on. This needs no privileges and no preloaded library, so
//! static programs are seen too, and it leaves `ptrace` free for debuggers. It is not a sandbox:
//! no call is ever refused.

#[cfg_attr(
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")),
    path = "linux/mod.rs"
)]
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "unsupported.rs"
)]
mod system;

pub use system::Watcher;

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

/// What a process is about to do with a path. The call may still fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub enum Access {
    /// Opens it for reading.
    Read,
    /// Opens it for both reading and writing, and keeps its content.
    Update,
    /// Executes it.
    Run,
    /// Asks whether it exists, or what it is.
    Probe,
    /// Makes it the folder that later paths start from. Those are reported with links resolved.
    Enter,
    /// Reads the names in this folder.
    List,
    /// Asks where this link leads.
    ReadLink,
    /// Makes a symbolic link that leads here.
    LinkTo,
    /// Creates, overwrites or removes it.
    Write,
    /// Opens it for writing or appending only, and keeps its content.
    Amend,
    /// Creates this folder.
    MakeFolder,
    /// Renames something to this path.
    Replace,
}

/// Is told of each access while the process waits, so it sees the files as the process will.
///
/// It is called on a thread with descriptors of its own, so it must keep no file open between calls.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub trait Observer: Send + 'static {
    /// `path` is absolute, and has no `.` or `..` in it.
    /// `program` looks up what the process is running.
    fn observe(&mut self, access: Access, path: &Path, program: &dyn Fn() -> Option<PathBuf>);

    /// The accesses that follow are those of the thread with this id.
    fn switch_to(&mut self, _thread: u32) {}

    /// A process is about to move to another process group or session, or to move another.
    fn change_group(&mut self) {}

    /// Some process used paths that could not be read.
    fn miss(&mut self);
}

/// Why commands cannot be watched here.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(String);

/// Removes `.` and `..` from an absolute path. A link is followed only where `..` comes after it.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::with_capacity(path.as_os_str().len());
    for component in path.components() {
        if component != Component::ParentDir {
            normal.push(component);
            continue;
        }
        if normal.is_symlink()
            && let Ok(target) = fs::canonicalize(&normal)
        {
            normal = target;
        }
        normal.pop();
    }
    normal
}
