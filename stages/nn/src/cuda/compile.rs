//! Compiles the kernels with NVRTC, which needs no GPU.

#![expect(unsafe_code, reason = "calls into NVRTC")]

use super::command::Access;
use crate::Fault;
use cudarc::nvrtc::{result, sys};
use std::ffi::{CStr, CString};

pub const SOURCE: &str = concat!(
    include_str!("kernels/common.cu"),
    include_str!("kernels/batch.cu"),
    include_str!("kernels/layer.cu"),
    include_str!("kernels/norm.cu"),
    include_str!("kernels/loss.cu"),
    include_str!("kernels/learn.cu"),
);

/// Each kernel's name, and what it does to the memory behind each of its parameters.
pub(super) fn kernels() -> impl Iterator<Item = (&'static str, Vec<Option<Access>>)> {
    let access = |parameter: &str| match parameter.split_whitespace().next() {
        Some("u32" | "u64" | "float") => None,
        Some("const") => Some(Access::Read),
        _ => Some(Access::Write),
    };
    SOURCE.split("\nKERNEL ").skip(1).filter_map(move |text| {
        let (name, parameters) = text.split_once(')')?.0.split_once('(')?;
        Some((name, parameters.split(',').map(access).collect()))
    })
}

/// Machine code for a compute capability, such as 90. Unlike PTX, it loads under a driver that is
/// older than NVRTC.
pub fn compile(capability: i32) -> Result<Vec<u8>, Fault> {
    // SAFETY: it only loads NVIDIA's library, if that is there.
    if !unsafe { sys::is_culib_present() } {
        return Err(Fault::missing("libnvrtc"));
    }
    let failed =
        |what: String| Fault::Failed(format!("NVRTC cannot build for sm_{capability}: {what}"));
    let source = CString::new(SOURCE).expect("the kernels hold no NUL");
    let program = result::create_program(&source, None).map_err(|it| failed(it.to_string()))?;
    // SAFETY: the program lives until the last call, and the image has the size that NVRTC gave.
    unsafe {
        let build = || {
            result::compile_program(program, &[format!("--gpu-architecture=sm_{capability}")])?;
            let mut size = 0;
            sys::nvrtcGetCUBINSize(program, &mut size).result()?;
            let mut image = vec![0u8; size];
            sys::nvrtcGetCUBIN(program, image.as_mut_ptr().cast()).result().map(|()| image)
        };
        let image = build().map_err(|error| {
            let log = result::get_program_log(program).unwrap_or_default();
            let log = CStr::from_bytes_until_nul(bytemuck::cast_slice(&log)).unwrap_or_default();
            failed(format!("{:?} {}", error.0, log.to_string_lossy().trim()))
        });
        result::destroy_program(program).ok();
        image
    }
}
