//! Sorting in place and in linear time: by the leading digits of the keys, until the parts are short.
//!
//! One thread owns the keys meanwhile, so all accesses are relaxed.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const DIGIT_BITS: u32 = 8;
const BUCKETS: usize = 1 << DIGIT_BITS;

/// Returns how many bytes it has read or written.
pub(super) fn sort(keys: &[AtomicU64]) -> usize {
    if keys.len() <= BUCKETS {
        sort_short(keys);
        return 2 * size_of_val(keys);
    }
    let values = || keys.iter().map(|key| key.load(Relaxed));
    let (least, most) = values().fold((u64::MAX, 0), |(least, most), key| (key.min(least), key.max(most)));
    let Some(top_bit) = (most - least).checked_ilog2() else { return size_of_val(keys) };
    let shift = (top_bit + 1).saturating_sub(DIGIT_BITS);
    let ends = distribute(keys, |key| ((key - least) >> shift) as usize);
    let starts = std::iter::once(&0).chain(&ends);
    let buckets = starts.zip(&ends).map(|(&start, &end)| &keys[start as usize..end as usize]);
    4 * size_of_val(keys) + buckets.map(sort).sum::<usize>()
}

/// Moves each key to its bucket, and returns where those end.
#[inline(never)]
fn distribute(keys: &[AtomicU64], bucket_of: impl Fn(u64) -> usize) -> [u32; BUCKETS] {
    let (mut unplaced, mut ends, mut total) = ([0; BUCKETS], [0; BUCKETS], 0);
    keys.iter().for_each(|key| ends[bucket_of(key.load(Relaxed))] += 1);
    for (start, end) in unplaced.iter_mut().zip(&mut ends) {
        *start = total;
        total += *end;
        *end = total;
    }
    // Each swap places one key. The one that it displaces waits for the next round, so no swap waits for the last.
    while unplaced != ends {
        for bucket in 0..BUCKETS {
            for here in &keys[unplaced[bucket] as usize..ends[bucket] as usize] {
                let key = here.load(Relaxed);
                let place = &mut unplaced[bucket_of(key)];
                let there = &keys[*place as usize];
                here.store(there.load(Relaxed), Relaxed);
                there.store(key, Relaxed);
                *place += 1;
            }
        }
    }
    ends
}

#[inline(never)]
fn sort_short(keys: &[AtomicU64]) {
    if keys.len() > 1 {
        let copy = &mut [0; BUCKETS][..keys.len()];
        copy.iter_mut().zip(keys).for_each(|(copy, key)| *copy = key.load(Relaxed));
        copy.sort_unstable();
        keys.iter().zip(copy).for_each(|(key, copy)| key.store(*copy, Relaxed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_of_any_spread_are_sorted_with_bounded_work() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let spreads: [fn(&mut fastrand::Rng) -> u64; 4] =
            [|rng| rng.u64(..), |rng| rng.u64(..) >> rng.u32(..64), |rng| rng.u64(7..10), |_| u64::MAX];
        for length in [0, 1, 2, BUCKETS, BUCKETS + 1, 100_000] {
            for spread in spreads {
                let mut expected: Vec<_> = (0..length).map(|_| spread(rng)).collect();
                let keys: Vec<_> = expected.iter().map(|&key| AtomicU64::new(key)).collect();
                assert!(sort(&keys) <= (4 * 64 / DIGIT_BITS as usize + 2) * size_of_val(&keys[..]));
                expected.sort();
                assert!(keys.into_iter().map(AtomicU64::into_inner).eq(expected));
            }
        }
    }
}
