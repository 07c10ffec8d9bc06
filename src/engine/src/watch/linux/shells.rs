//! Keeps the end of a child from failing a shell's system calls.
//!
//! A signal interrupts a stopped call until we have taken it from the kernel, and the call then
//! fails with `EINTR` unless the signal's handler asks for a restart. Bash's handler for `SIGCHLD`
//! does. That of dash, which is `/bin/sh` on Debian, does not, so `[ -e file ]` or a search of
//! `PATH` would now and then miss a file. These shells wait with `sigsuspend`, which is never
//! restarted, so adding the flag to their handler changes nothing else for them.

use super::{filter::NATIVE, process::Process};
use libc::seccomp_data;

const SHELLS: [&str; 4] = ["dash", "ash", "busybox", "sh"];

pub fn is_setting_child_handler(data: &seccomp_data) -> bool {
    data.arch == NATIVE && libc::c_long::from(data.nr) == libc::SYS_rt_sigaction
}

pub fn restart_after_child_signal(process: Process, data: &seccomp_data) {
    const RESTART: u64 = libc::SA_RESTART as u64;
    // The kernel's `struct sigaction` starts with the handler, and has the flags next.
    let (handler, flags) = (data.args[1], data.args[1].wrapping_add(8));
    if handler != 0
        && let Ok(Some(value)) = process.word(flags)
        && value & RESTART == 0
        && process.word(handler).is_ok_and(|handler| handler > Some(libc::SIG_IGN as u64))
        && process.program().is_ok_and(|program| SHELLS.iter().any(|it| program.ends_with(it)))
    {
        process.set_word(flags, value | RESTART);
    }
}
