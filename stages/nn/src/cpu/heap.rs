//! Keeps freed memory in the process, so that the next step does not fault it in again.
#![expect(unsafe_code, reason = "a call into the C library's allocator")]

/// The tape makes and frees tensors of a few hundred kilobytes for each block. By default glibc
/// gives those back to the system, which costs a step on images a twentieth of its time. These are
/// the thresholds that glibc moves to by itself, once a program has freed 32 MiB at once.
pub(super) fn retain() {
    for (setting, bytes) in [(libc::M_MMAP_THRESHOLD, 32 << 20), (libc::M_TRIM_THRESHOLD, 64 << 20)]
    {
        // SAFETY: it only sets a number, under the allocator's own lock.
        unsafe { libc::mallopt(setting, bytes) };
    }
}
