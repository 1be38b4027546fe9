//! Lines up two sequences by a key, within a bound on the work.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp};

/// The work grows with the square of the differences. Beyond this many, only a common start and end are found.
const MAX_DIFFERENCES: usize = 4000;
/// Catches what counting cannot see, such as a shuffle.
const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub enum Step<T> {
    Both(T, T),
    Old(T),
    New(T),
}

/// Every element of both sides once, in order. Those in a [`Step::Both`] have equal keys.
pub fn align<T: Copy, K: Eq + Hash>(
    old: &[T],
    new: &[T],
    key: impl Fn(T) -> K,
    deadline: Instant,
) -> Vec<Step<T>> {
    let mut ids = HashMap::new();
    let mut id_of = |element: &T| {
        let next = ids.len();
        *ids.entry(key(*element)).or_insert(next)
    };
    let old_ids: Vec<usize> = old.iter().map(&mut id_of).collect();
    let new_ids: Vec<usize> = new.iter().map(&mut id_of).collect();

    let mut steps = Vec::new();
    let mut next_old = 0;
    let mut next_new = 0;
    for (in_old, in_new) in matches(&old_ids, &new_ids, ids.len(), deadline) {
        if in_old >= next_old && in_new >= next_new && old_ids[in_old] == new_ids[in_new] {
            steps.extend(old[next_old..in_old].iter().copied().map(Step::Old));
            steps.extend(new[next_new..in_new].iter().copied().map(Step::New));
            steps.push(Step::Both(old[in_old], new[in_new]));
            (next_old, next_new) = (in_old + 1, in_new + 1);
        }
    }
    steps.extend(old[next_old..].iter().copied().map(Step::Old));
    steps.extend(new[next_new..].iter().copied().map(Step::New));
    steps
}

/// Pairs of positions. What only one side has cannot match, and is kept out of the search.
fn matches(old: &[usize], new: &[usize], distinct: usize, deadline: Instant) -> Vec<(usize, usize)> {
    let [old_counts, new_counts] = [old, new].map(|ids| {
        let mut counts = vec![0_usize; distinct];
        ids.iter().for_each(|&id| counts[id] += 1);
        counts
    });
    let is_shared = |id: usize| old_counts[id] > 0 && new_counts[id] > 0;
    let shared = |ids: &[usize]| -> (Vec<usize>, Vec<usize>) {
        ids.iter().copied().enumerate().filter(|&(_, id)| is_shared(id)).unzip()
    };
    let (old_positions, old) = shared(old);
    let (new_positions, new) = shared(new);

    let differences: usize =
        (0..distinct).filter(|&id| is_shared(id)).map(|id| old_counts[id].abs_diff(new_counts[id])).sum();
    let time = if differences > MAX_DIFFERENCES { Duration::ZERO } else { TIMEOUT };
    let deadline = deadline.min(Instant::now() + time);
    let mut pairs = Vec::new();
    for operation in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline)) {
        if let DiffOp::Equal { old_index, new_index, len } = operation {
            let in_old = old_positions.iter().copied().skip(old_index);
            pairs.extend(in_old.zip(new_positions.iter().copied().skip(new_index)).take(len));
        }
    }
    pairs
}
