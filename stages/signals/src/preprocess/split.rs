//! Chooses the signals that are held out.

use rand::{SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use twox_hash::XxHash3_128;

/// A number that is as good as random, but depends only on the `content` and the `seed`.
pub(super) fn rank(seed: u64, content: &[u8]) -> u64 {
    XxHash3_128::oneshot_with_seed(seed, content) as u64
}

/// The numbers of the signals in each part, in the order in which they are written.
pub(super) struct Split {
    pub training: Vec<usize>,
    pub held: Vec<usize>,
}

impl Split {
    /// Holds out the last `held` of `count` signals, after a shuffle if there is a seed for one.
    pub fn last(count: usize, held: usize, shuffle: Option<u64>) -> Self {
        let mut training = Vec::from_iter(0..count);
        if let Some(seed) = shuffle {
            training.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
        }
        Self { held: training.split_off(count - held), training }
    }

    /// Holds out `held` signals, and of each class its share to within one signal. The arguments
    /// have the [`rank`] of each signal's samples and of its class, so the choice does not depend
    /// on the order of the signals. With `shuffle`, nor does the order within each part.
    pub fn stratified(ranks: &[u64], classes: &[u64], held: usize, shuffle: bool) -> Self {
        let count = ranks.len();
        let mut by_class = Vec::from_iter(0..count);
        by_class.sort_by_key(|&signal| (classes[signal], ranks[signal]));
        // Evenly spaced places in that order give each class its share.
        let held_before = |place: usize| (place * held + count / 2) / count;
        let mut split = Self { training: Vec::new(), held: Vec::new() };
        for (place, signal) in by_class.into_iter().enumerate() {
            let is_held = held_before(place + 1) > held_before(place);
            if is_held { &mut split.held } else { &mut split.training }.push(signal);
        }
        for part in [&mut split.training, &mut split.held] {
            part.sort_by_key(|&signal| if shuffle { ranks[signal] } else { signal as u64 });
        }
        split
    }
}
