//! The matched filter for a flat PSD: the overlap of two signals at the best phase and shift.

use pipe_fft::{
    Fft, Float, RealToComplex,
    num_complex::{Complex32, Complex64},
};
use pipe_vectors::{
    sums::{LANES, largest, sum_pairs},
    widest,
};
use std::{
    f64::consts::{PI, TAU},
    sync::Arc,
};

/// Lags tried for each sample before the search between them.
const OVERSAMPLING: usize = 4;
/// Far more than a transform in f32 can change a match by, which is about 1e-6.
const SINGLE_PRECISION: f64 = 1e-4;

/// A signal's bins between 0 Hz and the Nyquist frequency, without either, scaled to a norm of 1.
/// It holds the real parts and then the imaginary ones, each followed by zeros up to whole vectors.
pub(super) struct Spectrum(Vec<f32>);

impl Spectrum {
    fn new(band: &[Complex64], norm: f64) -> Self {
        let mut values = vec![0.0; 2 * band.len().next_multiple_of(LANES)];
        let (half, scale) = (values.len() / 2, norm.recip());
        let (real, imaginary) = values.split_at_mut(half);
        for ((re, im), bin) in real.iter_mut().zip(imaginary).zip(band) {
            (*re, *im) = ((bin.re * scale) as f32, (bin.im * scale) as f32);
        }
        Self(values)
    }

    #[inline(always)]
    fn parts(&self) -> (&[f32], &[f32]) {
        self.0.split_at(self.0.len() / 2)
    }

    #[inline(always)]
    fn bins(&self) -> impl Iterator<Item = Complex32> {
        let (real, imaginary) = self.parts();
        real.iter().zip(imaginary).map(|(&re, &im)| Complex32::new(re, im))
    }

    fn products(&self, template: &Self) -> impl Iterator<Item = Complex64> {
        let wide = |value: Complex32| Complex64::new(value.re.into(), value.im.into());
        self.bins().zip(template.bins()).map(move |(own, other)| wide(own) * wide(other).conj())
    }

    /// At the best phase, with no shift. The match is never less.
    pub fn overlap(&self, other: &Self) -> f64 {
        let dot = |a, b| sum_pairs(a, b, |a: f32, b| f64::from(a) * f64::from(b));
        let ((own_re, own_im), (other_re, other_im)) = (self.parts(), other.parts());
        let imaginary = dot(own_im, other_re) - dot(own_re, other_im);
        Complex64::new(dot(&self.0, &other.0), imaginary).norm_sqr().sqrt()
    }
}

/// The match of two signals, and where it is reached.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Peak {
    pub height: f64,
    /// The samples by which the signal comes after the template, within half the length.
    pub lag: f64,
}

pub(super) struct Filter {
    forward: Arc<dyn RealToComplex<f64>>,
    inverse: Arc<dyn Fft<f64>>,
    /// For [`Self::upper_bound`].
    rough_inverse: Arc<dyn Fft<f32>>,
}

/// The buffers of one thread.
pub(super) struct Workspace {
    series: Vec<Complex64>,
    scratch: Vec<Complex64>,
    rough_series: Vec<Complex32>,
    rough_scratch: Vec<Complex32>,
}

impl Filter {
    pub fn new(length: usize, subsample: bool) -> Self {
        let lags = if subsample { length * OVERSAMPLING } else { length };
        Self {
            forward: Float::real_forward(length),
            inverse: Float::inverse(lags),
            rough_inverse: Float::inverse(length),
        }
    }

    /// `None` if the signal has nothing in the band but rounding errors.
    pub fn spectrum(&self, signal: &[f32]) -> Option<Spectrum> {
        let mut samples: Vec<f64> = signal.iter().copied().map(f64::from).collect();
        let mut bins = self.forward.make_output_vec();
        self.forward.process(&mut samples, &mut bins).expect("the signal has the filter's length");
        let norm = |bins: &[Complex64]| sum_pairs(bins, bins, |bin, _| bin.norm_sqr()).sqrt();
        let band = &bins[1..signal.len().div_ceil(2)];
        let scale = norm(band);
        (scale > 1e-12 * norm(&bins)).then(|| Spectrum::new(band, scale))
    }

    pub fn workspace(&self) -> Workspace {
        Workspace {
            series: Vec::with_capacity(self.inverse.len()),
            scratch: vec![Complex64::ZERO; self.inverse.get_inplace_scratch_len()],
            rough_series: vec![Complex32::ZERO; self.rough_inverse.len()],
            rough_scratch: vec![Complex32::ZERO; self.rough_inverse.get_inplace_scratch_len()],
        }
    }

    /// A little more than the height of the [`Self::peak`], in a fraction of its time. There is
    /// none if shifts between samples count.
    pub fn upper_bound(
        &self,
        signal: &Spectrum,
        template: &Spectrum,
        space: &mut Workspace,
    ) -> Option<f64> {
        if self.inverse.len() > self.rough_inverse.len() {
            return None;
        }
        let filled = signal.parts().0.len().min(space.rough_series.len());
        let (band, rest) = space.rough_series.split_at_mut(filled);
        widest(
            #[inline(always)]
            || {
                for ((product, own), other) in
                    band.iter_mut().zip(signal.bins()).zip(template.bins())
                {
                    *product = own * other.conj();
                }
            },
        );
        rest.fill(Complex32::ZERO);
        self.rough_inverse.process_with_scratch(&mut space.rough_series, &mut space.rough_scratch);
        let power = largest(&space.rough_series, |value| value.norm_sqr());
        Some(f64::from(power).sqrt() + SINGLE_PRECISION)
    }

    pub fn peak(&self, signal: &Spectrum, template: &Spectrum, space: &mut Workspace) -> Peak {
        // Every bin sits one place too low, which changes no magnitude.
        let (length, lags) = (self.forward.len(), self.inverse.len());
        space.series.clear();
        space.series.extend(signal.products(template));
        space.series.resize(lags, Complex64::ZERO);
        self.inverse.process_with_scratch(&mut space.series, &mut space.scratch);
        let powers = space.series.iter().map(Complex64::norm_sqr).enumerate();
        let (at, power) = powers.fold((0, 0.0), |best, it| if it.1 > best.1 { it } else { best });
        let mut peak = Peak { height: power.sqrt(), lag: (at * length) as f64 / lags as f64 };

        if lags > length {
            // The band is π wide, so by Bernstein's inequality the series falls from its highest
            // point no faster than cos(π lag / 2). A lower summit of the grid cannot hide it.
            let least = power * (PI / 4.0 / OVERSAMPLING as f64).cos().powi(2);
            let power = |at: usize| space.series[at % lags].norm_sqr();
            let products: Vec<_> = signal.products(template).collect();
            for at in (0..lags).filter(|&at| power(at) >= least) {
                if power(at) > power(at + lags - 1) && power(at) >= power(at + 1) {
                    let summit = climb(&products, length, at as f64 / OVERSAMPLING as f64);
                    peak = if summit.height > peak.height { summit } else { peak };
                }
            }
        }
        if peak.lag > length as f64 / 2.0 {
            peak.lag -= length as f64;
        }
        Peak { height: peak.height.min(1.0), ..peak }
    }
}

/// Newton's method on |z|², where z(lag) = Σ products[k] exp(2πi k lag / length).
fn climb(products: &[Complex64], length: usize, mut lag: f64) -> Peak {
    let (omega, reach) = (TAU / length as f64, 0.5 / OVERSAMPLING as f64);
    let mut peak = Peak::default();
    for _ in 0..20 {
        let (mut turn, step) = (Complex64::ONE, Complex64::cis(omega * lag));
        let [mut z, mut first, mut second] = [Complex64::ZERO; 3];
        for (bin, product) in products.iter().enumerate() {
            let (term, bin) = (product * turn, bin as f64);
            (z, first, second) = (z + term, first + term * bin, second + term * (bin * bin));
            turn *= step;
        }
        peak = Peak { height: z.norm(), lag };
        let slope = -(z.conj() * first).im;
        let curvature = omega * (first.norm_sqr() - (z.conj() * second).re);
        let step = if curvature < 0.0 { -slope / curvature } else { reach.copysign(slope) };
        if step.abs() < 1e-6 {
            break;
        }
        lag += step.clamp(-reach, reach);
    }
    peak
}
