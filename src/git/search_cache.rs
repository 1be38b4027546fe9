//! Runs identical searches of one version of a repository once, and keeps the latest results.

use std::sync::{Arc, Mutex, PoisonError};

use tokio_util::sync::CancellationToken;

use super::search::{Match, Matches, Search};
use super::{Error, ReadError};

const MAX_SEARCHES: usize = 256;
const MAX_BYTES: usize = 16 << 20;

/// Locked while its search runs.
type Slot = Arc<tokio::sync::Mutex<Option<Cached>>>;

struct Cached {
    matches: Matches,
    bytes: usize,
}

#[derive(Default)]
pub struct SearchCache {
    /// The least recently used comes first.
    slots: Mutex<Vec<(Search, Slot)>>,
    dropped: CancellationToken,
}

impl SearchCache {
    /// `run` blocks. It goes on if its caller is cancelled, since another may want the result, and is told to stop
    /// when the cache is dropped. Errors are not cached.
    pub async fn get_or_run(
        &self,
        search: Search,
        run: impl FnOnce(&Search, &CancellationToken) -> Result<Matches, ReadError> + Send + 'static,
    ) -> Result<Matches, ReadError> {
        let mut slot = self.slot(&search).lock_owned().await;
        if let Some(cached) = slot.as_ref() {
            return Ok(cached.matches.clone());
        }
        let dropped = self.dropped.clone();
        let searching = tokio::task::spawn_blocking(move || {
            let matches = run(&search, &dropped)?;
            let size = |found: &Match| size_of::<Match>() + found.path.as_str().len() + found.text.len();
            *slot = Some(Cached { matches: matches.clone(), bytes: matches.matches.iter().map(size).sum() });
            Ok(matches)
        });
        let result = searching.await.map_err(Error::from)?;
        self.evict();
        result
    }

    fn slot(&self, search: &Search) -> Slot {
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = match slots.iter().position(|(known, _)| known == search) {
            Some(index) => slots.remove(index).1,
            None => Slot::default(),
        };
        slots.push((search.clone(), slot.clone()));
        slot
    }

    /// Drops the least recently used results that exceed the limits. A slot that is in use stays.
    fn evict(&self) {
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let mut count = 0;
        let mut bytes = 0;
        slots.reverse();
        slots.retain(|(_, slot)| {
            let Ok(cached) = slot.try_lock() else { return true };
            count += 1;
            bytes += cached.as_ref().map_or(0, |cached| cached.bytes);
            count <= MAX_SEARCHES && bytes <= MAX_BYTES
        });
        slots.reverse();
    }
}

impl Drop for SearchCache {
    fn drop(&mut self) {
        self.dropped.cancel();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures::FutureExt;
    use futures::future::join_all;

    use super::*;
    use crate::domain::RepoPath;

    fn search(pattern: &str) -> Search {
        Search { pattern: pattern.to_owned(), ..Search::default() }
    }

    fn one_match(bytes: usize) -> Matches {
        let found = Match { path: RepoPath::new("a"), line: 1, text: "x".repeat(bytes) };
        Matches { matches: vec![found], more: false }
    }

    /// Whether the search had to run.
    async fn runs(cache: &SearchCache, pattern: &str, bytes: usize) -> bool {
        let (ran, has_run) = mpsc::channel();
        let run = move |_: &Search, _: &CancellationToken| {
            ran.send(()).unwrap();
            Ok(one_match(bytes))
        };
        assert_eq!(cache.get_or_run(search(pattern), run).await.unwrap(), one_match(bytes));
        has_run.try_recv().is_ok()
    }

    #[tokio::test]
    async fn concurrent_searches_share_the_run_of_a_cancelled_caller() {
        let cache = SearchCache::default();
        let (release, released) = mpsc::channel();
        let first = cache.get_or_run(search("a"), move |_, cancel| {
            released.recv().unwrap();
            Ok(if cancel.is_cancelled() { Matches::default() } else { one_match(1) })
        });
        assert!(first.now_or_never().is_none());

        let others = join_all((0..5).map(|_| runs(&cache, "a", 1)));
        let (ran, ()) = tokio::join!(biased; others, async { release.send(()).unwrap() });

        assert_eq!(ran, [false; 5]);
        assert!(runs(&cache, "b", 1).await);
    }

    #[tokio::test]
    async fn dropping_the_cache_stops_its_searches() {
        let cache = SearchCache::default();
        let (report, reported) = tokio::sync::oneshot::channel();
        let (_never, pending) = mpsc::channel::<()>();
        let running = cache.get_or_run(search("a"), move |_, cancel| {
            report.send(cancel.clone()).unwrap();
            pending.recv().ok();
            Ok(Matches::default())
        });
        assert!(running.now_or_never().is_none());
        let cancel = reported.await.unwrap();

        drop(cache);

        assert!(cancel.is_cancelled());
    }

    #[tokio::test]
    async fn a_failed_search_is_run_again() {
        let cache = SearchCache::default();
        assert!(cache.get_or_run(search("a"), |_, _| Err(Error::MirrorLocked.into())).await.is_err());
        assert!(runs(&cache, "a", 1).await);
    }

    #[tokio::test]
    async fn the_least_recently_used_results_go_at_either_limit() {
        let cache = SearchCache::default();
        let large = MAX_BYTES * 2 / 5;
        let mut ran = Vec::new();
        for pattern in ["a", "b", "a", "c", "a", "b"] {
            ran.push(runs(&cache, pattern, large).await);
        }
        assert_eq!(ran, [true, true, false, true, false, true]);

        for number in 0..=MAX_SEARCHES {
            runs(&cache, &number.to_string(), 1).await;
        }
        assert!(!runs(&cache, "1", 1).await);
        assert!(runs(&cache, "0", 1).await);
    }
}
