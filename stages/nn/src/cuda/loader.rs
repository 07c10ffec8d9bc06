//! Makes cudarc load the real driver, `libcuda.so.1`.
//!
//! cudarc asks for `libcuda.so` first, and cannot be given another name. But that is also the name
//! of the CUDA toolkit's stub, which is only for linking and is often on the library path. Only then
//! do we load an alias: an empty library that is named `libcuda.so` and depends on `libcuda.so.1`.
//! The system's loader gives cudarc the alias, and looks up each symbol in its dependency.

#![expect(unsafe_code, reason = "system calls that load a library from memory")]

use std::{
    ffi::CString,
    fs::File,
    io::{self, Read, Write},
    os::fd::{AsRawFd, FromRawFd},
    sync::Once,
};

/// If this fails, as it does where there is no driver, cudarc searches in its own way.
pub(super) fn prefer_real_driver() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| drop(is_stub_in_the_way().then(load_alias)));
}

/// Whether the two names lead to different libraries. The driver is opened first, since the stub
/// also answers to its name once it is loaded.
fn is_stub_in_the_way() -> bool {
    // SAFETY: both are NVIDIA's libraries, which cudarc would load anyway. No symbol is taken from
    // the one that is closed.
    unsafe {
        let [driver, found] =
            [c"libcuda.so.1", c"libcuda.so"].map(|it| libc::dlopen(it.as_ptr(), libc::RTLD_LAZY));
        !driver.is_null() && !found.is_null() && driver != found && libc::dlclose(found) == 0
    }
}

fn load_alias() -> io::Result<()> {
    let mut own_header = [0; HEADER];
    File::open("/proc/self/exe")?.read_exact(&mut own_header)?;
    // SAFETY: the name ends with a NUL.
    let descriptor = unsafe { libc::memfd_create(c"libcuda.so".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: it was just opened, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(&alias(own_header))?;
    let path = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    // SAFETY: the alias has no code, so only NVIDIA's library is run. It is never unloaded.
    unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) };
    Ok(())
}

/// The sizes of the parts of a 64-bit ELF file, in bytes. See elf(5).
const HEADER: usize = 64;
const SEGMENT: usize = 56;
const DYNAMIC_ENTRY: usize = 16;
const SYMBOL: usize = 24;

/// The alias as a little-endian ELF file, for the machine that `header` names. It holds the header,
/// three segment headers, the dynamic section, one null symbol, and the two names.
fn alias(mut header: [u8; HEADER]) -> Vec<u8> {
    const DT_NULL: usize = 0;
    const DT_NEEDED: usize = 1;
    const DT_STRTAB: usize = 5;
    const DT_SYMTAB: usize = 6;
    const DT_STRSZ: usize = 10;
    const DT_SONAME: usize = 14;
    let names = "\0libcuda.so\0libcuda.so.1\0";
    let (own_name, needed_name) = (1, "\0libcuda.so\0".len());
    let dynamic_at = HEADER + 3 * SEGMENT;
    let symbols_at = dynamic_at + 6 * DYNAMIC_ENTRY;
    let names_at = symbols_at + SYMBOL;

    header[16..18].copy_from_slice(&libc::ET_DYN.to_le_bytes()); // e_type
    header[24..48].fill(0); // e_entry, e_phoff and e_shoff
    header[32] = HEADER as u8; // e_phoff
    header[56..].fill(0); // e_phnum, and no sections
    header[56] = 3;

    let mut file = header.to_vec();
    let word = |value: usize| (value as u64).to_le_bytes();
    for (kind, start, size, alignment) in [
        (libc::PT_LOAD, 0, names_at + names.len(), 1 << 16),
        (libc::PT_DYNAMIC, dynamic_at, symbols_at - dynamic_at, 8),
        // Without this the loader would make the stack executable.
        (libc::PT_GNU_STACK, 0, 0, 16),
    ] {
        file.extend([kind, libc::PF_R | libc::PF_W].into_iter().flat_map(u32::to_le_bytes));
        file.extend([start, start, start, size, size, alignment].into_iter().flat_map(word));
    }
    let dynamic = [
        [DT_SONAME, own_name],
        [DT_NEEDED, needed_name],
        [DT_SYMTAB, symbols_at],
        [DT_STRTAB, names_at],
        [DT_STRSZ, names.len()],
        [DT_NULL, 0],
    ];
    file.extend(dynamic.into_iter().flatten().flat_map(word));
    file.extend([0; SYMBOL]);
    file.extend(names.bytes());
    file
}
