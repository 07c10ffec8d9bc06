//! The descriptor through which the kernel hands us stopped system calls. See `seccomp_unotify(2)`.

#![expect(unsafe_code, reason = "system calls")]

use crate::watch::Unavailable;
use libc::{c_uint, seccomp_data, seccomp_notif, seccomp_notif_resp};
use std::{
    io,
    marker::PhantomData,
    os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
};

/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`, of Linux 6.6: a process and our thread take turns on one
/// core, which makes a round trip several times cheaper.
const SYNC_WAKE_UP: libc::c_ulong = 1;
/// The milliseconds that the kernel gets to let go of a thread that has just ended.
const RELEASE: libc::c_int = 20;
const FOR_EVER: libc::c_int = -1;

/// It must stay on its thread.
pub struct Listener(OwnedFd, PhantomData<*const ()>);

impl Listener {
    /// Gives the calling thread a table of descriptors of its own, with a copy of `descriptor`. The
    /// original must then be closed.
    ///
    /// A new process holds copies of the usual table until its `execve`, which waits for us. Were
    /// the listener among them when `pipe` is killed, that process would wait for itself for ever.
    pub fn adopt(descriptor: RawFd) -> Result<Self, Unavailable> {
        const UNSHARE: c_uint = 2;
        let own = descriptor as c_uint;
        // SAFETY: each call closes only this thread's copies, none of which it uses.
        let closed = unsafe {
            libc::syscall(libc::SYS_close_range, own + 1, c_uint::MAX, UNSHARE) == 0
                && (own <= 3 || libc::syscall(libc::SYS_close_range, 3, own - 1, UNSHARE) == 0)
        };
        if !closed {
            let error = io::Error::last_os_error();
            return Err(Unavailable(format!("the system refuses `close_range`: {error}")));
        }
        // SAFETY: this request takes its flags by value. An older kernel refuses it, and is slower.
        unsafe { libc::ioctl(descriptor, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        // SAFETY: nothing else owns the copy in this thread's table.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(descriptor) }, PhantomData))
    }

    /// Waits for a call. `None` if the descriptor no longer works.
    pub fn receive(&self) -> Option<seccomp_notif> {
        loop {
            match self.try_receive() {
                Ok(call) => return Some(call),
                // A signal has come to this thread, or to the process before we could look.
                Err(error) if matches!(error.raw_os_error(), Some(libc::EINTR | libc::ENOENT)) => {}
                Err(_) => return None,
            }
        }
    }

    fn try_receive(&self) -> io::Result<seccomp_notif> {
        let data = seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut call = seccomp_notif { id: 0, pid: 0, flags: 0, data };
        // SAFETY: the request's number holds the size of the structure that it fills.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) }
        {
            0 => Ok(call),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Lets the kernel carry the call out.
    pub fn resume(&self, call: &seccomp_notif) {
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let mut response = seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
        let listener = self.0.as_raw_fd();
        // SAFETY: the request's number holds the size of the structure that it reads.
        // Any other error means that the process no longer waits.
        while unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) } != 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
    }

    /// Whether the process is still stopped in this call.
    pub fn is_waiting(&self, call: &seccomp_notif) -> bool {
        // SAFETY: the request only reads the id.
        unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) == 0
        }
    }

    /// Waits for a call, or for the last process with the filter to end.
    fn await_news(&self, milliseconds: libc::c_int) -> libc::c_short {
        let mut listener =
            libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: it is given one structure, and is told so.
        unsafe { libc::poll(&mut listener, 1, milliseconds) };
        listener.revents
    }

    /// A command may leave a daemon behind, such as a build server. Once nothing listens, each of
    /// its watched calls would fail. So a small process stays to resume them until it has ended.
    pub fn leave_to_survivors(self) {
        if self.await_news(RELEASE) & libc::POLLHUP != 0 {
            return;
        }
        // Unlike `fork`, this takes none of the allocator's locks, which a stopped thread may hold.
        // SAFETY: the child only makes system calls, and never returns into this program.
        if unsafe {
            libc::syscall(libc::SYS_clone, libc::SIGCHLD as usize, 0usize, 0usize, 0usize, 0usize)
        } != 0
        {
            return;
        }
        // SAFETY: the child lets go of the terminal, the working folder and the standard streams.
        unsafe {
            libc::setsid();
            libc::chdir(c"/".as_ptr());
            libc::signal(libc::SIGTERM, libc::SIG_DFL);
            libc::syscall(libc::SYS_close_range, 0, 2, 0);
        }
        loop {
            let news = self.await_news(FOR_EVER);
            if news & libc::POLLIN != 0 {
                self.try_receive().map(|call| self.resume(&call)).ok();
            } else if news & (libc::POLLHUP | libc::POLLNVAL) != 0 {
                // SAFETY: it ends the child without running any of the parent's clean-up.
                unsafe { libc::_exit(0) }
            }
        }
    }
}
