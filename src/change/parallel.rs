//! Spreads work on many files over the machine's cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

/// Each thread holds a syntax tree, so this also bounds memory.
const MAX_THREADS: usize = 8;

/// `work` applied to each of `inputs`, in their order.
pub fn map<T: Sync, U: Send>(inputs: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).min(inputs.len());
    let next = AtomicUsize::new(0);
    let drain = || {
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .map_while(|index| Some((index, work(inputs.get(index)?))))
            .collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        let others: Vec<_> =
            (1..threads).filter_map(|_| thread::Builder::new().spawn_scoped(scope, drain).ok()).collect();
        let mut results = drain();
        for other in others {
            results.extend(other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        results
    });
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
