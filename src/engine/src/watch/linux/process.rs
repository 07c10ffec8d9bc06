//! The memory and the open folders of a process that is stopped in a system call.

use crate::watch::normalize;
use libc::c_int;
use std::{
    ffi::OsString,
    fs, io,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::PathBuf,
};

/// Most paths are shorter than this, so they take one read.
const CHUNK: usize = 256;
/// No page is smaller. A read must not run past a page that may be the last.
const PAGE: u64 = 4096;

/// The id of a thread.
#[derive(Clone, Copy)]
pub struct Process(pub u32);

impl Process {
    #[expect(unsafe_code, reason = "a system call")]
    pub fn current() -> Self {
        // SAFETY: it takes no argument, and cannot fail.
        Self(unsafe { libc::syscall(libc::SYS_gettid) } as u32)
    }

    /// The absolute form of the path at `address`, which starts from the descriptor `folder`.
    /// `None` where the call names no path but that folder, or is bound to fail.
    pub fn path(self, folder: c_int, address: u64) -> io::Result<Option<PathBuf>> {
        let Some(path) = self.text(address)? else { return Ok(None) };
        if path.as_os_str() == "." {
            return Ok(None);
        }
        if path.is_relative() {
            return Ok(self.folder(folder)?.map(|folder| normalize(&folder.join(path))));
        }
        let bytes = path.as_os_str().as_bytes();
        let is_odd = |pair: &[u8]| pair[0] == b'/' && matches!(pair[1], b'/' | b'.');
        let is_normal = !bytes.ends_with(b"/") && !bytes.windows(2).any(is_odd);
        Ok(Some(if is_normal { path } else { normalize(&path) }))
    }

    /// The path of an open folder, or of the working folder.
    pub fn folder(self, descriptor: c_int) -> io::Result<Option<PathBuf>> {
        let link = match descriptor {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.0),
            _ => format!("/proc/{}/fd/{descriptor}", self.0),
        };
        match fs::read_link(link) {
            Ok(folder) => Ok(Some(folder).filter(|folder| folder.is_absolute())),
            Err(error)
                if error.kind() == io::ErrorKind::NotFound && descriptor != libc::AT_FDCWD =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    pub fn program(self) -> io::Result<PathBuf> {
        fs::read_link(format!("/proc/{}/exe", self.0))
    }

    /// The C string at `address`, unless it is empty or no path can be so long.
    pub fn text(self, mut address: u64) -> io::Result<Option<PathBuf>> {
        let (mut text, mut chunk) = (Vec::new(), [0; CHUNK]);
        while text.len() < libc::PATH_MAX as usize {
            let chunk = &mut chunk[..CHUNK.min((PAGE - address % PAGE) as usize)];
            if !self.read(address, chunk)? {
                break;
            }
            let end = chunk.iter().position(|byte| *byte == 0);
            text.extend(&chunk[..end.unwrap_or(chunk.len())]);
            if end.is_some() {
                return Ok((!text.is_empty()).then(|| OsString::from_vec(text).into()));
            }
            address += chunk.len() as u64;
        }
        Ok(None)
    }

    pub fn word(self, address: u64) -> io::Result<Option<u64>> {
        let mut bytes = [0; 8];
        Ok(self.read(address, &mut bytes)?.then(|| u64::from_ne_bytes(bytes)))
    }

    /// Fills `buffer`, and says whether the process has such an address.
    #[expect(unsafe_code, reason = "a system call")]
    fn read(self, address: u64, buffer: &mut [u8]) -> io::Result<bool> {
        let ours = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let theirs = libc::iovec { iov_base: address as _, iov_len: buffer.len() };
        // SAFETY: it writes only to `buffer`. The kernel checks the other process's address.
        let count = unsafe { libc::process_vm_readv(self.0 as _, &ours, 1, &theirs, 1, 0) };
        if count >= 0 {
            return Ok(count as usize == buffer.len());
        }
        let error = io::Error::last_os_error();
        if error.raw_os_error() == Some(libc::EFAULT) { Ok(false) } else { Err(error) }
    }

    /// Does nothing if the address cannot be written to.
    #[expect(unsafe_code, reason = "a system call")]
    pub fn set_word(self, address: u64, word: u64) {
        let mut bytes = word.to_ne_bytes();
        let ours = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        let theirs = libc::iovec { iov_base: address as _, iov_len: bytes.len() };
        // SAFETY: it only reads `bytes`. The kernel checks the other process's address.
        unsafe { libc::process_vm_writev(self.0 as _, &ours, 1, &theirs, 1, 0) };
    }
}
