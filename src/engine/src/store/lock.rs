//! Locks between the runs that share a cache.
//!
//! Each is a POSIX lock on one byte of one file. They cost no inode, work over NFS, are not
//! inherited by jobs, and end with their process, so there is never anything to unlock by hand.
//! They belong to the whole process, which must open the file only once.

use crate::{Digest, disk};
use std::{fs::File, io, os::fd::AsRawFd, path::Path, sync::Arc};

pub(super) struct Locks(Arc<File>);

/// Releases its byte when dropped.
pub struct Lock(Arc<File>, i64);

/// The byte that `gc` holds alone while it picks what to take, and runs share while they pin.
const GATE: i64 = 0;

impl Locks {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        Ok(Self(Arc::new(file)))
    }

    /// Such locks can only be asked about.
    pub fn open_to_read(path: &Path) -> io::Result<Self> {
        Ok(Self(Arc::new(File::open(path)?)))
    }

    /// Whether another process holds it.
    pub fn is_held(&self, name: Digest) -> bool {
        let found = set(&self.0, libc::F_GETLK, libc::F_WRLCK as _, byte(name));
        found.is_ok_and(|kind| kind != libc::F_UNLCK as libc::c_short)
    }

    /// `None` if another process holds it.
    pub fn try_lock(&self, name: Digest) -> io::Result<Option<Lock>> {
        match self.take(libc::F_SETLK, libc::F_WRLCK as _, byte(name)) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => {
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    pub fn lock(&self, name: Digest) -> io::Result<Lock> {
        self.take(libc::F_SETLKW, libc::F_WRLCK as _, byte(name))
    }

    pub fn share_gate(&self) -> io::Result<Lock> {
        self.take(libc::F_SETLKW, libc::F_RDLCK as _, GATE)
    }

    pub fn close_gate(&self) -> io::Result<Lock> {
        self.take(libc::F_SETLKW, libc::F_WRLCK as _, GATE)
    }

    fn take(&self, command: libc::c_int, kind: libc::c_short, byte: i64) -> io::Result<Lock> {
        set(&self.0, command, kind, byte).map(|_| Lock(self.0.clone(), byte)).map_err(explain)
    }
}

/// Names the cause if the file system has no locks. Going on without them is never safe: one run
/// would take another for dead, and clear its work away.
fn explain(error: io::Error) -> io::Error {
    if !disk::is_unsupported(&error) && error.raw_os_error() != Some(libc::ENOLCK) {
        return error;
    }
    io::Error::other(format!(
        "its file system refuses file locks, which keep runs from spoiling each other's work: \
         {error}; put the cache elsewhere with `--cache`, or have locks turned on (Lustre's mount \
         option `flock`, NFS's lock service)"
    ))
}

impl Drop for Lock {
    fn drop(&mut self) {
        // If this fails, the lock ends with the process.
        set(&self.0, libc::F_SETLK, libc::F_UNLCK as _, self.1).ok();
    }
}

fn byte(name: Digest) -> i64 {
    (name.prefix() >> 2) as i64 + 1
}

/// Gives the kind of the lock, which `F_GETLK` replaces with that of the one in its way.
fn set(
    file: &File,
    command: libc::c_int,
    kind: libc::c_short,
    byte: i64,
) -> io::Result<libc::c_short> {
    let mut range = libc::flock {
        l_type: kind,
        l_whence: libc::SEEK_SET as _,
        l_start: byte,
        l_len: 1,
        l_pid: 0,
    };
    loop {
        #[expect(unsafe_code, reason = "a system call; rustix locks only whole files")]
        // SAFETY: the descriptor is open, and these commands touch only `range`, which outlives the call.
        if unsafe { libc::fcntl(file.as_raw_fd(), command, &mut range) } == 0 {
            return Ok(range.l_type);
        }
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
}
