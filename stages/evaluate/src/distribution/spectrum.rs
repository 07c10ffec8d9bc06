//! How far two sets' mean power spectra lie apart.

use realfft::RealFftPlanner;

/// Of the real spectrum's peak: −80 dB. Without it, bins that hold only rounding would decide.
const QUIET: f64 = 1e-8;

fn mean_power(rows: &[&[f32]]) -> Vec<f64> {
    let fft = RealFftPlanner::<f64>::new().plan_fft_forward(rows[0].len());
    let mut spectrum = fft.make_output_vec();
    let mut power = vec![0.0; spectrum.len()];
    for row in rows {
        let mut samples: Vec<f64> = row.iter().copied().map(f64::from).collect();
        fft.process(&mut samples, &mut spectrum).expect("the lengths fit");
        for (power, bin) in power.iter_mut().zip(&spectrum) {
            *power += bin.norm_sqr() / rows.len() as f64;
        }
    }
    power
}

/// The root mean square over frequency of the spectra's ratio, in decibels.
pub(super) fn error(real: &[&[f32]], fake: &[&[f32]]) -> f64 {
    let (real, fake) = (mean_power(real), mean_power(fake));
    let quiet = QUIET * real.iter().copied().fold(0.0, f64::max);
    let decibels = real.iter().zip(fake).map(|(a, b)| 10.0 * ((b + quiet) / (a + quiet)).log10());
    (decibels.map(|it| it * it).sum::<f64>() / real.len() as f64).sqrt()
}
