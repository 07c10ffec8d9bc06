//! A [`Line`] in the registers of each instruction set.
#![expect(unsafe_code, reason = "vector instructions")]

use super::simd::{Floats, Line};

/// A [`Line`] of as many registers as it takes.
macro_rules! line {
    ($name:ident, $tile:literal, $register:ty, [$($part:literal),+], $splat:ident, $add:ident, $sub:ident, $fma:ident, $zip:ident) => {
        #[derive(Clone, Copy)]
        pub(crate) struct $name([$register; [$($part),+].len()]);

        impl Line for $name {
            const TILE: usize = $tile;

            #[inline(always)]
            fn splat(value: f32) -> Self {
                // SAFETY: this type is named only under an `Isa` that has the instruction.
                Self([unsafe { $splat(value) }; _])
            }

            #[inline(always)]
            fn load(from: &Floats) -> Self {
                // SAFETY: the registers are 64 bytes of plain floats too.
                Self(unsafe { from.as_ptr().cast::<[$register; _]>().read_unaligned() })
            }

            #[inline(always)]
            fn store(self, to: &mut Floats) {
                // SAFETY: as for `load`.
                $(unsafe { to.as_mut_ptr().cast::<$register>().add($part).write_unaligned(self.0[$part]) };)+
            }

            #[inline(always)]
            fn add(self, other: Self) -> Self {
                // SAFETY: as for `splat`.
                unsafe { Self([$($add(self.0[$part], other.0[$part])),+]) }
            }

            #[inline(always)]
            fn sub(self, other: Self) -> Self {
                // SAFETY: as for `splat`.
                unsafe { Self([$($sub(self.0[$part], other.0[$part])),+]) }
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                // SAFETY: as for `splat`.
                unsafe { Self([$($fma(self.0[$part], factor.0[$part], addend.0[$part])),+]) }
            }

            #[inline(always)]
            fn zip(self, other: Self) -> [Self; 2] {
                // SAFETY: as for `splat`, and the same registers in the same order are two lines.
                unsafe { std::mem::transmute([$($zip(self.0[$part], other.0[$part])),+]) }
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
pub(crate) mod x86 {
    use super::{Floats, Line};
    use std::arch::x86_64::*;

    #[inline(never)]
    #[target_feature(enable = "avx2,fma")]
    pub(crate) fn avx2<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(never)]
    #[target_feature(enable = "avx2,fma,avx512f")]
    pub(crate) fn avx512<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(never)]
    #[target_feature(enable = "avx2,fma,avx512f,avx512bf16")]
    pub(crate) fn avx512_bf16(work: impl FnOnce()) {
        work()
    }

    #[inline]
    #[target_feature(enable = "avx512f,avx512bf16")]
    fn dot_pairs(a: __m512, b: __m512, sums: __m512) -> __m512 {
        // SAFETY: both types are 64 bytes in which any bits are valid.
        let (a, b) = unsafe { std::mem::transmute::<[__m512; 2], [__m512bh; 2]>([a, b]) }.into();
        _mm512_dpbf16_ps(sums, a, b)
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn zip8(a: __m256, b: __m256) -> [__m256; 2] {
        let (low, high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
        [_mm256_permute2f128_ps::<0x20>(low, high), _mm256_permute2f128_ps::<0x31>(low, high)]
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn zip16(a: __m512, b: __m512) -> [__m512; 2] {
        let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
        [_mm512_permutex2var_ps(a, low, b), _mm512_permutex2var_ps(a, high, b)]
    }

    line!(
        Avx2,
        1,
        __m256,
        [0, 1],
        _mm256_set1_ps,
        _mm256_add_ps,
        _mm256_sub_ps,
        _mm256_fmadd_ps,
        zip8
    );
    line!(
        Avx512,
        4,
        __m512,
        [0],
        _mm512_set1_ps,
        _mm512_add_ps,
        _mm512_sub_ps,
        _mm512_fmadd_ps,
        zip16
    );
    line!(
        Avx512Pairs,
        4,
        __m512,
        [0],
        _mm512_set1_ps,
        _mm512_add_ps,
        _mm512_sub_ps,
        dot_pairs,
        zip16
    );
}

/// Left to itself, the compiler makes scalar code of the taller tiles on Arm.
#[cfg(target_arch = "aarch64")]
pub(crate) mod arm {
    use super::{Floats, Line};
    use std::arch::aarch64::*;

    #[inline]
    #[target_feature(enable = "neon")]
    fn mul_add(a: float32x4_t, b: float32x4_t, sums: float32x4_t) -> float32x4_t {
        vfmaq_f32(sums, a, b)
    }

    #[inline]
    #[target_feature(enable = "neon")]
    fn zip(a: float32x4_t, b: float32x4_t) -> [float32x4_t; 2] {
        [vzip1q_f32(a, b), vzip2q_f32(a, b)]
    }

    line!(Neon, 1, float32x4_t, [0, 1, 2, 3], vdupq_n_f32, vaddq_f32, vsubq_f32, mul_add, zip);
}
