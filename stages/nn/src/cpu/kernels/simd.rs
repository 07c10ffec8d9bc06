//! Vectors of sixteen floats, and the choice of their instruction set at run time.
#![cfg_attr(
    target_arch = "x86_64",
    expect(unsafe_code, reason = "calls into detected instructions")
)]

use super::denormals::FlushDenormals;
#[cfg(target_arch = "x86_64")]
use super::registers::x86;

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
    /// The floats of both in turn, starting with the first of `self`.
    fn zip(self, other: Self) -> [Self; 2];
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
    #[cfg(target_arch = "aarch64")]
    Neon,
}

impl Isa {
    /// Slowest first.
    pub fn available() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let faster = {
            let avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
            [(avx2, Level::Avx2), (avx2 && is_x86_feature_detected!("avx512f"), Level::Avx512)]
        };
        #[cfg(target_arch = "aarch64")]
        let faster = [(cfg!(target_feature = "neon"), Level::Neon)];
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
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
            #[cfg(target_arch = "aarch64")]
            Level::Neon => "NEON",
        }
    }

    /// Whether it has AMX, and may use it. The first call asks the system for that.
    pub(crate) fn has_amx(self) -> bool {
        #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
        return self.0 == Level::Avx512 && super::amx::granted();
        #[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
        false
    }

    /// Whether its vectors can multiply bf16 directly.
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
            Level::Portable => baseline(work),
            // SAFETY: an `Isa` holds only a level that `available` has detected.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { x86::avx2(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { x86::avx512(work) },
            #[cfg(target_arch = "aarch64")]
            Level::Neon => baseline(work),
        }
    }
}

#[inline(never)]
fn baseline<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Evaluates `$body` under [`Isa::run`], with `$line` as that instruction set's [`Line`].
macro_rules! with_lines {
    ($isa:expr, $line:ident => $body:expr) => {{
        use $crate::cpu::kernels::{self, simd};
        match $isa.level() {
            simd::Level::Portable => with_lines!(@ $isa, $line = simd::Portable<1>, $body),
            #[cfg(target_arch = "x86_64")]
            simd::Level::Avx2 => with_lines!(@ $isa, $line = kernels::registers::x86::Avx2, $body),
            #[cfg(target_arch = "x86_64")]
            simd::Level::Avx512 => with_lines!(@ $isa, $line = kernels::registers::x86::Avx512, $body),
            #[cfg(target_arch = "aarch64")]
            simd::Level::Neon => with_lines!(@ $isa, $line = kernels::registers::arm::Neon, $body),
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

/// Plain loops, for any other CPU. With `PAIRS` it spells out the bf16 instruction, so that its
/// users can be tested without it.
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
            a * b + c
        }))
    }

    #[inline(always)]
    fn zip(self, other: Self) -> [Self; 2] {
        let both = [self.0, other.0];
        [0, LINE / 2]
            .map(|first| Self(std::array::from_fn(|lane| both[lane % 2][first + lane / 2])))
    }
}
