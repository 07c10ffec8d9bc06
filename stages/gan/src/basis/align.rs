//! Rolls each signal along its last axis, so that a landmark lies at the same place in all.

use super::pca::{self, Components};
use nalgebra::DMatrix;
use pipe_format_signals::Signals;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A landmark is judged by the components that leave this share of the signals' energy...
const LEFT: f64 = 1e-3;
/// ...or, if so many are not enough, by the energy that the first few leave.
const MOST: usize = 64;
const FEW: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Landmark {
    /// The signals stay where they are.
    None,
    /// The centre of the energy.
    Center,
    /// Where 0.01% of the energy has passed.
    Onset,
    /// Where 10% of the energy has passed.
    Rise,
    /// Where the signal is furthest from its background.
    Peak,
}

impl Landmark {
    const ALL: [Self; 5] = [Self::None, Self::Center, Self::Onset, Self::Rise, Self::Peak];

    pub fn name(self) -> &'static str {
        serde_variant::to_variant_name(&self).expect("a landmark is a unit variant")
    }

    /// The one that makes these rows simplest. Of two that do as well, the earlier.
    pub fn best<E>(
        signals: &Signals,
        rows: &[usize],
        proceed: impl Fn() -> Result<(), E>,
    ) -> Result<Self, E> {
        let width = signals.shape[signals.shape.len() - 1];
        // An image's profile is the sum of its rows.
        let of_row = |&row: &usize| energies(signals.row(row), width).iter().sum::<f64>();
        let energy =
            rows.iter().map(of_row).sum::<f64>() / (rows.len() * signals.size() / width) as f64;
        let mut best = (Self::None, (usize::MAX, f64::INFINITY));
        for landmark in Self::ALL {
            proceed()?;
            let mut aligned = aligned(signals, rows, &landmark.shifts(signals, rows).0);
            pca::center(&mut aligned);
            let components = Components::of(aligned.as_view(), MOST);
            // Any few signals lie in the span of as many components, which says nothing.
            let needed = components.needed(LEFT * energy).filter(|&it| it <= rows.len() / 2);
            let left = components.left_by(FEW.min(rows.len() / 4));
            let cost = needed.map_or((usize::MAX, left), |count| (count, 0.0));
            if cost < best.1 {
                best = (landmark, cost);
            }
        }
        Ok(best.0)
    }

    /// How far each of these rows lies to the right of its aligned form. Shifts are counted from
    /// the widest gap between the landmarks, so that a cluster across the ends stays one. It also gives
    /// the landmark's place in the aligned signals.
    pub fn shifts(self, signals: &Signals, rows: &[usize]) -> (Vec<isize>, isize) {
        let width = signals.shape[signals.shape.len() - 1];
        let places = Vec::from_iter(rows.iter().map(|&row| self.find(signals.row(row), width)));
        let mut sorted = places.clone();
        sorted.sort_unstable();
        let gap = |at: usize| {
            sorted[at]
                - if at == 0 { sorted[rows.len() - 1] - width as isize } else { sorted[at - 1] }
        };
        let first = (0..rows.len()).rev().max_by_key(|&at| gap(at)).expect("there is a signal");
        let unwrapped = |place: isize| (place - sorted[first]).rem_euclid(width as isize);
        let origin = sorted[(first + rows.len() / 2) % rows.len()];
        (places.into_iter().map(|place| unwrapped(place) - unwrapped(origin)).collect(), origin)
    }

    fn find(self, signal: &[f32], width: usize) -> isize {
        if self == Self::None {
            return 0;
        }
        let energies = energies(signal, width);
        let energy = || energies.iter().copied();
        let total: f64 = energy().sum();
        let passed = |share: f64| {
            let mut sum = 0.0;
            energy()
                .position(|it| {
                    sum += it;
                    sum >= share * total
                })
                .unwrap_or(0)
        };
        let place = match self {
            Self::Onset => passed(1e-4),
            Self::Rise => passed(0.1),
            Self::Peak => {
                energy().enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |it| it.0)
            }
            // That of a silent signal is not a number, which becomes 0.
            _ => (energy().enumerate().map(|(at, it)| at as f64 * it).sum::<f64>() / total).round()
                as usize,
        };
        place as isize
    }
}

/// The square of a signal's distance from its background, at each place along the last axis. A
/// series's background is its median. An image counts as the sum of its rows, about their mean.
fn energies(signal: &[f32], width: usize) -> Vec<f64> {
    let mut profile = vec![0.0; width];
    for row in signal.chunks(width) {
        profile.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value));
    }
    let background = if signal.len() > width {
        profile.iter().sum::<f64>() / width as f64
    } else {
        *profile.clone().select_nth_unstable_by(width / 2, f64::total_cmp).1
    };
    profile.iter().map(|value| (value - background).powi(2)).collect()
}

/// These rows as columns, each rolled to the left by its shift.
pub fn aligned(signals: &Signals, rows: &[usize], shifts: &[isize]) -> DMatrix<f64> {
    let (size, width) = (signals.size(), signals.shape[signals.shape.len() - 1]);
    let mut values = Vec::with_capacity(rows.len() * size);
    for (&row, &shift) in rows.iter().zip(shifts) {
        values.extend(signals.row(row).iter().map(|&value| f64::from(value)));
        let start = values.len() - size;
        roll(&mut values[start..], width, -shift);
    }
    DMatrix::from_vec(size, rows.len(), values)
}

/// Rolls each line of `width` values to the right.
pub fn roll<T>(signal: &mut [T], width: usize, shift: isize) {
    let shift = shift.rem_euclid(width as isize) as usize;
    signal.chunks_mut(width).for_each(|line| line.rotate_right(shift));
}
