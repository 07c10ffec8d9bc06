//! Intel's AMX: eight matrix registers, and an instruction that multiplies them as bf16.
#![expect(unsafe_code, reason = "AMX has no stable intrinsics, and Linux must be asked for it")]

use super::tiled::{Registers, Shape};
use std::{arch::asm, sync::LazyLock};

/// Whether this process may use AMX. Linux grants it from 5.16 on.
pub(super) fn granted() -> bool {
    static GRANTED: LazyLock<bool> = LazyLock::new(|| {
        const ARCH_REQ_XCOMP_PERM: libc::c_long = 0x1023;
        const XFEATURE_XTILEDATA: libc::c_long = 18;
        let features = raw_cpuid::CpuId::new().get_extended_feature_info();
        features.is_some_and(|cpu| cpu.has_amx_tile() && cpu.has_amx_bf16())
            // SAFETY: the call takes no pointer, and only makes room for the registers.
            && unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA) } == 0
    });
    *GRANTED
}

/// `asm!` that may change the matrix registers.
macro_rules! tile_asm {
    ($($arguments:tt)+) => {
        asm!(
            $($arguments)+,
            out("tmm0") _, out("tmm1") _, out("tmm2") _, out("tmm3") _,
            out("tmm4") _, out("tmm5") _, out("tmm6") _, out("tmm7") _,
        )
    };
}

impl Shape {
    #[inline(always)]
    fn extent(self, pitch: usize) -> usize {
        (self.rows - 1) * pitch + self.columns
    }
}

/// What `ldtilecfg` reads.
#[repr(C, align(64))]
struct Configuration {
    palette: u8,
    reserved: [u8; 15],
    row_bytes: [u16; 16],
    rows: [u8; 16],
}

/// This thread's matrix registers. The compiler never uses them, so they keep their values from one
/// instruction here to the next.
pub(super) struct Amx([Shape; 8]);

impl Registers for Amx {
    #[inline(always)]
    unsafe fn open(shapes: [Shape; 8]) -> Self {
        assert!(granted());
        let mut configuration =
            Configuration { palette: 1, reserved: [0; _], row_bytes: [0; _], rows: [0; _] };
        for (register, Shape { rows, columns }) in shapes.into_iter().enumerate() {
            configuration.rows[register] = rows as u8;
            configuration.row_bytes[register] = (columns * size_of::<f32>()) as u16;
        }
        // SAFETY: AMX is granted, and this reads the 64 bytes of `configuration`.
        unsafe {
            tile_asm!("ldtilecfg [{}]", in(reg) &raw const configuration, options(nostack, readonly))
        };
        Self(shapes)
    }

    #[inline(always)]
    fn zero<const TO: usize>(&mut self) {
        // SAFETY: it touches no memory.
        unsafe { tile_asm!("tilezero tmm{}", const TO, options(nostack, nomem)) };
    }

    #[inline(always)]
    fn load<const TO: usize>(&mut self, from: &[f32], pitch: usize) {
        let (from, pitch) = (from[..self.0[TO].extent(pitch)].as_ptr(), pitch * size_of::<f32>());
        // SAFETY: it reads the register's shape, which was just cut from the slice.
        unsafe {
            tile_asm!("tileloadd tmm{}, [{} + {}]", const TO, in(reg) from, in(reg) pitch, options(nostack, readonly));
        }
    }

    #[inline(always)]
    fn store<const FROM: usize>(&mut self, to: &mut [f32], pitch: usize) {
        let (to, pitch) = (to[..self.0[FROM].extent(pitch)].as_mut_ptr(), pitch * size_of::<f32>());
        // SAFETY: as for `load`.
        unsafe {
            tile_asm!("tilestored [{} + {}], tmm{}", in(reg) to, in(reg) pitch, const FROM, options(nostack));
        }
    }

    #[inline(always)]
    fn mul_add<const C: usize, const A: usize, const B: usize>(&mut self) {
        // SAFETY: it touches no memory.
        unsafe {
            tile_asm!("tdpbf16ps tmm{}, tmm{}, tmm{}", const C, const A, const B, options(nostack, nomem));
        }
    }
}

impl Drop for Amx {
    /// While they are in use, Linux must save 8 KiB more at each switch of threads.
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: it touches no memory.
        unsafe { tile_asm!("tilerelease", options(nostack, nomem)) };
    }
}
