//! Vectors of sixteen floats on each instruction set, and the choice between those at run time.
#![expect(unsafe_code, reason = "vector instructions and the floating-point control register")]

/// The floats in a [`Line`]: one cache line.
pub(crate) const LINE: usize = 16;

pub(crate) type Floats = [f32; LINE];

/// Sixteen floats in registers. An implementation is named only where the CPU is known to have
/// its instructions, as in [`with_lines`]. Whatever uses one must be `#[inline(always)]`, and so not a closure,
/// to be compiled with those instructions.
pub(crate) trait Line: Copy {
    /// How many lines wide a tile of six rows can be and still stay in registers.
    const TILE: usize;
    fn splat(value: f32) -> Self;
    fn load(from: &Floats) -> Self;
    fn store(self, to: &mut Floats);
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    /// `self · factor + addend`; for a line of bf16 pairs, with both halves' products.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
}

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Isa {
    /// Slowest first.
    pub fn available() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let faster = {
            let avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
            [(avx2, Level::Avx2), (avx2 && is_x86_feature_detected!("avx512f"), Level::Avx512)]
        };
        #[cfg(not(target_arch = "x86_64"))]
        let faster = [];
        let levels = [(true, Level::Portable)].into_iter().chain(faster);
        levels.filter_map(|(present, level)| present.then_some(Self(level))).collect()
    }

    pub fn best() -> Self {
        *Self::available().last().expect("the portable path is always there")
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "AVX2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => "AVX-512",
        }
    }

    /// Whether it can multiply bf16 directly.
    pub fn has_bf16(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return self.0 == Level::Avx512 && is_x86_feature_detected!("avx512bf16");
        #[cfg(not(target_arch = "x86_64"))]
        false
    }

    /// As [`Self::run`], for work on [`x86::Avx512Pairs`].
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(crate) fn run_bf16(self, work: impl FnOnce()) {
        assert!(self.has_bf16());
        let _flush = FlushDenormals::new();
        // SAFETY: just asserted.
        unsafe { x86::avx512_bf16(work) }
    }

    pub(crate) fn level(self) -> Level {
        self.0
    }

    /// Runs `work` with denormals taken as zero, compiled for this instruction set if it is
    /// `#[inline(always)]`. It must not call rayon, whose other tasks would inherit that mode.
    #[inline(always)]
    pub(crate) fn run<T>(self, work: impl FnOnce() -> T) -> T {
        let _flush = FlushDenormals::new();
        match self.0 {
            Level::Portable => portable(work),
            // SAFETY: an `Isa` holds only a level that `available` has detected.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { x86::avx2(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { x86::avx512(work) },
        }
    }
}

#[inline(never)]
fn portable<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Evaluates `$body` under [`Isa::run`], with `$line` as that instruction set's [`Line`].
macro_rules! with_lines {
    ($isa:expr, $line:ident => $body:expr) => {{
        use $crate::cpu::kernels::simd;
        match $isa.level() {
            simd::Level::Portable => with_lines!(@ $isa, $line = simd::Portable<1>, $body),
            #[cfg(target_arch = "x86_64")]
            simd::Level::Avx2 => with_lines!(@ $isa, $line = simd::x86::Avx2, $body),
            #[cfg(target_arch = "x86_64")]
            simd::Level::Avx512 => with_lines!(@ $isa, $line = simd::x86::Avx512, $body),
        }
    }};
    (@ $isa:expr, $line:ident = $type:ty, $body:expr) => {
        $isa.run(#[inline(always)] || {
            type $line = $type;
            $body
        })
    };
}
pub(crate) use with_lines;

/// Plain loops, which the compiler turns into NEON on Arm and SSE2 on older x86. With `PAIRS` it
/// spells out the bf16 instruction, so that its users can be tested on any CPU.
#[derive(Clone, Copy)]
pub(crate) struct Portable<const TILE: usize, const PAIRS: bool = false>(Floats);

impl<const TILE: usize, const PAIRS: bool> Line for Portable<TILE, PAIRS> {
    const TILE: usize = TILE;

    #[inline(always)]
    fn splat(value: f32) -> Self {
        Self([value; LINE])
    }

    #[inline(always)]
    fn load(from: &Floats) -> Self {
        Self(*from)
    }

    #[inline(always)]
    fn store(self, to: &mut Floats) {
        *to = self.0;
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane] + other.0[lane]))
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane] - other.0[lane]))
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(std::array::from_fn(|lane| {
            let (a, b, c) = (self.0[lane], factor.0[lane], addend.0[lane]);
            if PAIRS {
                let upper = |pair: f32| f32::from_bits(pair.to_bits() & 0xffff_0000);
                let lower = |pair: f32| f32::from_bits(pair.to_bits() << 16);
                return c + upper(a) * upper(b) + lower(a) * lower(b);
            }
            // Without the instruction, a fused multiply-add is a slow library call.
            if cfg!(target_arch = "aarch64") { a.mul_add(b, c) } else { a * b + c }
        }))
    }
}

#[cfg(target_arch = "x86_64")]
pub(crate) mod x86 {
    use super::{Floats, Line};
    use std::arch::x86_64::*;

    #[inline(never)]
    #[target_feature(enable = "avx2,fma")]
    pub(super) fn avx2<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(never)]
    #[target_feature(enable = "avx2,fma,avx512f")]
    pub(super) fn avx512<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(never)]
    #[target_feature(enable = "avx2,fma,avx512f,avx512bf16")]
    pub(super) fn avx512_bf16(work: impl FnOnce()) {
        work()
    }

    #[inline]
    #[target_feature(enable = "avx512f,avx512bf16")]
    fn dot_pairs(a: __m512, b: __m512, sums: __m512) -> __m512 {
        // SAFETY: both types are 64 bytes in which any bits are valid.
        let (a, b) = unsafe { std::mem::transmute::<[__m512; 2], [__m512bh; 2]>([a, b]) }.into();
        _mm512_dpbf16_ps(sums, a, b)
    }

    /// A [`Line`] of one or two registers.
    macro_rules! line {
        ($name:ident, $tile:literal, $register:ty, [$($part:literal),+], $splat:ident, $add:ident, $sub:ident, $fma:ident) => {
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
            }
        };
    }

    line!(Avx2, 1, __m256, [0, 1], _mm256_set1_ps, _mm256_add_ps, _mm256_sub_ps, _mm256_fmadd_ps);
    line!(Avx512, 4, __m512, [0], _mm512_set1_ps, _mm512_add_ps, _mm512_sub_ps, _mm512_fmadd_ps);
    line!(Avx512Pairs, 4, __m512, [0], _mm512_set1_ps, _mm512_add_ps, _mm512_sub_ps, dot_pairs);
}

/// While it lives, this thread takes denormal floats as zero. The tails of a pulse and the moments
/// of an idle unit are full of them, and each can cost an x86 core a hundred cycles. Arm cores
/// handle them at full speed.
struct FlushDenormals {
    #[cfg(target_arch = "x86_64")]
    saved: u32,
}

#[cfg(target_arch = "x86_64")]
impl FlushDenormals {
    #[inline(always)]
    fn new() -> Self {
        const FLUSH_TO_ZERO_AND_DENORMALS_ARE_ZERO: u32 = 0x8040;
        let mut saved = 0u32;
        // SAFETY: writes four bytes to `saved`.
        unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut saved, options(nostack)) };
        Self::set(saved | FLUSH_TO_ZERO_AND_DENORMALS_ARE_ZERO);
        Self { saved }
    }

    #[inline(always)]
    fn set(control: u32) {
        // SAFETY: only the handling of denormals changes, and only around a call, never inlined,
        // to kernels in which no index or branch on memory depends on a float's value.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const control, options(nostack)) };
    }
}

#[cfg(target_arch = "x86_64")]
impl Drop for FlushDenormals {
    #[inline(always)]
    fn drop(&mut self) {
        Self::set(self.saved);
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl FlushDenormals {
    fn new() -> Self {
        Self {}
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use std::hint::black_box;

    #[test]
    fn denormals_are_zero_inside_a_kernel_only() {
        let tiny = || (black_box(f32::MIN_POSITIVE) * black_box(0.25)).to_bits();
        assert_eq!(Isa::best().run(tiny), 0);
        assert_ne!(tiny(), 0);
    }
}
