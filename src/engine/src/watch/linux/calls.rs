//! The system calls that are watched, and what each says about its paths.

use super::{filter::NATIVE, process::Process};
use crate::watch::{Access, Observer, normalize};
use libc::{c_int, c_long, seccomp_data};
use std::{io, path::PathBuf};

/// The arguments that name a path: that of the folder it starts from, if any, and its own.
#[derive(Clone, Copy)]
pub struct PathArguments(Option<usize>, usize);

const fn plain(path: usize) -> PathArguments {
    PathArguments(None, path)
}

const fn at(folder: usize) -> PathArguments {
    PathArguments(Some(folder), folder + 1)
}

#[derive(Clone, Copy)]
pub enum Call {
    One(Access, PathArguments),
    /// The flags are the argument after the path.
    Open(PathArguments),
    /// The argument after the path points to the flags.
    OpenHow(PathArguments),
    /// With the argument that holds its flags. The filter passes over `fstat` and `lstat`, which
    /// C libraries make through these calls: they are most of all calls, and say the least.
    Stat(PathArguments, usize),
    List,
    Rename(PathArguments, PathArguments),
    HardLink(PathArguments, PathArguments),
    /// The link's own path. The first argument is where it leads.
    SymbolicLink(PathArguments),
    ChangeGroup,
}

/// The `libc` crate lacks this number for arm64 with glibc.
const SYS_RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

pub const CALLS: &[(c_long, Call)] = &[
    (libc::SYS_openat, Call::Open(at(0))),
    (libc::SYS_newfstatat, Call::Stat(at(0), 3)),
    (libc::SYS_statx, Call::Stat(at(0), 2)),
    (libc::SYS_openat2, Call::OpenHow(at(0))),
    (libc::SYS_execve, Call::One(Access::Run, plain(0))),
    (libc::SYS_execveat, Call::One(Access::Run, at(0))),
    (libc::SYS_faccessat, Call::One(Access::Probe, at(0))),
    (libc::SYS_faccessat2, Call::One(Access::Probe, at(0))),
    (libc::SYS_readlinkat, Call::One(Access::ReadLink, at(0))),
    (libc::SYS_chdir, Call::One(Access::Enter, plain(0))),
    (libc::SYS_getdents64, Call::List),
    (libc::SYS_mkdirat, Call::One(Access::MakeFolder, at(0))),
    (libc::SYS_unlinkat, Call::One(Access::Write, at(0))),
    (libc::SYS_truncate, Call::One(Access::Write, plain(0))),
    (SYS_RENAMEAT, Call::Rename(at(0), at(2))),
    (libc::SYS_renameat2, Call::Rename(at(0), at(2))),
    (libc::SYS_linkat, Call::HardLink(at(0), at(2))),
    (libc::SYS_symlinkat, Call::SymbolicLink(at(1))),
    (libc::SYS_setpgid, Call::ChangeGroup),
    (libc::SYS_setsid, Call::ChangeGroup),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Call::Open(plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, Call::One(Access::Write, plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_stat, Call::One(Access::Probe, plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_access, Call::One(Access::Probe, plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_readlink, Call::One(Access::ReadLink, plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_getdents, Call::List),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mkdir, Call::One(Access::MakeFolder, plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, Call::One(Access::Write, plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, Call::Rename(plain(0), plain(1))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, Call::HardLink(plain(0), plain(1))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_symlink, Call::SymbolicLink(plain(1))),
];

/// Tells the observer of one call. It fails if the process does not let us see its paths.
pub fn report(
    process: Process,
    data: &seccomp_data,
    observer: &mut impl Observer,
) -> io::Result<()> {
    let known = CALLS.iter().find(|(number, _)| *number == c_long::from(data.nr));
    let Some((_, call)) = known.filter(|_| data.arch == NATIVE) else {
        return Err(io::ErrorKind::Unsupported.into());
    };
    let path = |PathArguments(folder, path)| {
        let folder = folder.map_or(libc::AT_FDCWD, |folder| data.args[folder] as c_int);
        process.path(folder, data.args[path])
    };
    observer.switch_to(process.0);
    let mut tell = |access, path: Option<PathBuf>| {
        if let Some(path) = path {
            observer.observe(access, &path, &|| process.program().ok());
        }
    };
    match *call {
        Call::One(access, arguments) => tell(access, path(arguments)?),
        Call::Stat(arguments, _) => tell(Access::Probe, path(arguments)?),
        Call::Open(arguments) => {
            tell(access_of(data.args[arguments.1 + 1] as c_int), path(arguments)?);
        }
        Call::OpenHow(arguments) => {
            if let Some(flags) = process.word(data.args[arguments.1 + 1])? {
                tell(access_of(flags as c_int), path(arguments)?);
            }
        }
        Call::List => tell(Access::List, process.folder(data.args[0] as c_int)?),
        Call::Rename(from, to) => {
            tell(Access::Write, path(from)?);
            tell(Access::Replace, path(to)?);
        }
        Call::HardLink(from, to) => {
            tell(Access::Read, path(from)?);
            tell(Access::Write, path(to)?);
        }
        Call::SymbolicLink(link) => {
            let (link, target) = (path(link)?, process.text(data.args[0])?);
            let folder = link.as_ref().and_then(|link| link.parent());
            let target = folder.zip(target).map(|(folder, target)| normalize(&folder.join(target)));
            tell(Access::Write, link);
            tell(Access::LinkTo, target);
        }
        Call::ChangeGroup => observer.change_group(),
    }
    Ok(())
}

/// What the flags of an `open` call ask for.
fn access_of(flags: c_int) -> Access {
    let has = |flag| flags & flag != 0;
    match flags & libc::O_ACCMODE {
        _ if has(libc::O_DIRECTORY) => Access::Enter,
        _ if has(libc::O_PATH) => Access::Probe,
        _ if has(libc::O_TRUNC) => Access::Write,
        _ if has(libc::O_CREAT) && has(libc::O_EXCL) => Access::Write,
        _ if has(libc::O_APPEND) => Access::Amend,
        libc::O_RDONLY if !has(libc::O_CREAT) => Access::Read,
        libc::O_WRONLY => Access::Amend,
        _ => Access::Update,
    }
}
