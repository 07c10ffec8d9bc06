//! The seccomp filter: a BPF program that picks the system calls to stop at.

use super::calls::{CALLS, Call};
use crate::watch::Unavailable;
use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, sock_filter};
use std::{
    io,
    mem::offset_of,
    os::fd::{FromRawFd, OwnedFd},
};

/// The kernel's `AUDIT_ARCH_*` name for this machine's calls, and the number of `exit_group` for
/// its 32-bit programs.
#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: (u32, u32) = (0xC000_003E, 252);
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: (u32, u32) = (0xC000_00B7, 248);
pub const NATIVE: u32 = ARCHITECTURE.0;

/// The first version of Linux that says when a filter has no process left, and has `close_range`.
const OLDEST: (u32, u32) = (5, 9);

/// Puts the filter on the calling thread, for good, and gives the descriptor that listens to it.
pub fn install() -> Result<OwnedFd, Unavailable> {
    let system = rustix::system::uname();
    if version(&system.release().to_string_lossy()).is_none_or(|version| version < OLDEST) {
        return Err(Unavailable(format!(
            "watching needs Linux {}.{} or later",
            OLDEST.0, OLDEST.1
        )));
    }
    let mut program = program();
    // Before Linux 5.16 a filter turns on slow mitigations, unless it says otherwise.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    let installed = renounce_privileges().and_then(|()| {
        // From Linux 5.19, a signal cannot interrupt a call that we have begun to look at.
        load(&mut program, flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
            .or_else(|_| load(&mut program, flags))
    });
    installed.map_err(|error| match error.raw_os_error() {
        Some(libc::EBUSY) => Unavailable("pipe itself is being watched".into()),
        _ => Unavailable(format!("the system refuses a seccomp filter: {error}")),
    })
}

fn version(release: &str) -> Option<(u32, u32)> {
    let mut numbers = release.split(|letter: char| !letter.is_ascii_digit());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

/// The kernel takes a filter only from a thread whose programs cannot gain privileges by setuid.
#[expect(unsafe_code, reason = "a system call")]
fn renounce_privileges() -> io::Result<()> {
    let [on, unused]: [libc::c_ulong; 2] = [1, 0];
    // SAFETY: this request takes only numbers.
    match unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, unused, unused, unused) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[expect(unsafe_code, reason = "a system call")]
fn load(program: &mut [sock_filter], flags: libc::c_ulong) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    // SAFETY: the kernel only reads the program, which outlives the call.
    let listener =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) };
    if listener < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: with `NEW_LISTENER` the call returns a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as _) })
}

fn program() -> Vec<sock_filter> {
    let (allow, stop) = (give(libc::SECCOMP_RET_ALLOW), give(libc::SECCOMP_RET_USER_NOTIF));
    let number = fetch(offset_of!(libc::seccomp_data, nr));
    // Both architectures are little-endian, so this is an argument's lower half.
    let argument = |index: usize| fetch(offset_of!(libc::seccomp_data, args) + 8 * index);

    // A 32-bit program has other numbers for its calls. Stopping at its exit tells us of it.
    let mut program =
        vec![fetch(offset_of!(libc::seccomp_data, arch)), jump(BPF_JEQ, NATIVE, 4, 0)];
    program.extend([number, jump(BPF_JEQ, ARCHITECTURE.1, 0, 1), stop, allow, number]);
    let mut on = |call: libc::c_long, steps: &[sock_filter]| {
        program.push(jump(BPF_JEQ, call as u32, 0, steps.len() as u8));
        program.extend(steps);
    };
    for &(call, shape) in CALLS {
        match shape {
            Call::Stat(_, flags) => {
                let passed_over = (libc::AT_EMPTY_PATH | libc::AT_SYMLINK_NOFOLLOW) as u32;
                on(call, &[argument(flags), jump(BPF_JSET, passed_over, 0, 1), allow, stop]);
            }
            _ => on(call, &[stop]),
        }
    }
    // Only where a handler is set and the old one is not asked for, as the shells in `shells` do.
    // Bash asks for it, and so is spared five stops for each command.
    #[rustfmt::skip]
    on(libc::SYS_rt_sigaction, &[
        argument(0), jump(BPF_JEQ, libc::SIGCHLD as u32, 0, 3),
        argument(2), jump(BPF_JEQ, 0, 0, 1),
        stop, allow,
    ]);
    program.push(allow);
    program
}

fn fetch(offset: usize) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset as u32 }
}

/// Skips `if_true` or `if_false` steps.
fn jump(test: u32, value: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | test) as u16, jt: if_true, jf: if_false, k: value }
}

fn give(verdict: u32) -> sock_filter {
    sock_filter { code: BPF_RET as u16, jt: 0, jf: 0, k: verdict }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_version_is_read_from_any_release_name() {
        assert_eq!(version("4.18.0-513.el8.x86_64"), Some((4, 18)));
        assert_eq!(version("6.12-rc3"), Some((6, 12)));
        assert_eq!(version("unknown"), None);
        assert!(version("5.14.0") > Some(OLDEST));
    }
}
