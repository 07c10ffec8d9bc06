//! The inner loops. Each is written once over [`simd::Line`] and compiled for every instruction set.

pub(super) mod activation;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod amx;
mod denormals;
pub(super) mod frame;
pub(super) mod gemm;
pub(super) mod multiplier;
mod peak;
pub(super) mod planes;
pub(super) mod registers;
pub(super) mod simd;
pub(super) mod squares;
#[cfg(any(test, all(target_arch = "x86_64", target_os = "linux")))]
mod tiled;
pub(super) mod transpose;
pub(super) mod window;
pub(super) mod winograd;
