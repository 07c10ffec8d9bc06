//! Plans of Fourier transforms.
//!
//! RustFFT's planners are generic, so each crate that made one would compile all of its algorithms
//! again. Here they are compiled once for each type. Every plan comes from a new planner, since one
//! that has made other plans may choose other algorithms, which round differently.

pub use realfft::{ComplexToReal, RealToComplex};
pub use rustfft::{Fft, num_complex};

use realfft::RealFftPlanner;
use rustfft::{FftDirection, FftPlanner};
use std::sync::Arc;

include!(concat!(env!("OUT_DIR"), "/code.rs"));

/// The type of a transform's numbers. No transform is normalised.
pub trait Float: Sized {
    fn forward(length: usize) -> Arc<dyn Fft<Self>>;
    fn inverse(length: usize) -> Arc<dyn Fft<Self>>;
    fn real_forward(length: usize) -> Arc<dyn RealToComplex<Self>>;
    fn real_inverse(length: usize) -> Arc<dyn ComplexToReal<Self>>;
}

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Float for $float {
            #[inline(never)]
            fn forward(length: usize) -> Arc<dyn Fft<Self>> {
                FftPlanner::new().plan_fft(length, FftDirection::Forward)
            }

            #[inline(never)]
            fn inverse(length: usize) -> Arc<dyn Fft<Self>> {
                FftPlanner::new().plan_fft(length, FftDirection::Inverse)
            }

            #[inline(never)]
            fn real_forward(length: usize) -> Arc<dyn RealToComplex<Self>> {
                RealFftPlanner::new().plan_fft_forward(length)
            }

            #[inline(never)]
            fn real_inverse(length: usize) -> Arc<dyn ComplexToReal<Self>> {
                RealFftPlanner::new().plan_fft_inverse(length)
            }
        }
    )*};
}

floats!(f32, f64);
