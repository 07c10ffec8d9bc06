//! Loops over samples, written so that the compiler turns them into vector instructions.
//!
//! Outside [`products`], nothing fuses a multiplication with an addition, and each sum has a fixed
//! order. So a result does not depend on the instruction set that the CPU has.

pub mod elementary;
pub mod products;
pub mod sums;

include!(concat!(env!("OUT_DIR"), "/code.rs"));

/// Evaluates a block with the widest vector instructions that this CPU has.
///
/// The block is compiled once for each instruction set. A function that its loops call must be
/// `#[inline(always)]` to be compiled with it. Variables are moved into the block.
#[macro_export]
macro_rules! vectorised {
    ($work:expr) => {
        $crate::widest(
            #[inline(always)]
            move || $work,
        )
    };
}

/// As [`vectorised`], for a closure, which must be `#[inline(always)]`.
#[cfg_attr(
    target_arch = "x86_64",
    expect(unsafe_code, reason = "calls into detected instructions")
)]
#[inline(always)]
pub fn widest<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f,avx512dq")]
        fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
            work()
        }

        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }

        if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq") {
            // SAFETY: the CPU has these instructions.
            return unsafe { with_avx512(work) };
        }
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the CPU has these instructions.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}
