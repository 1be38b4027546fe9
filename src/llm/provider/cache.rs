//! Keeps a cloud's credential until it is about to expire. Nothing is loaded before the first request.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use super::CredentialError;

const LOAD_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Expiring<T> {
    pub value: T,
    pub expires: SystemTime,
}

pub struct Cache<T> {
    latest: Mutex<Option<Expiring<T>>>,
    /// Held while loading, so that requests which start together load once.
    loading: tokio::sync::Mutex<()>,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self { latest: Mutex::default(), loading: tokio::sync::Mutex::default() }
    }
}

impl<T: Clone> Cache<T> {
    /// The cached credential if it lasts for `lifetime`, or else what `load` gives.
    pub async fn get(
        &self,
        lifetime: Duration,
        load: impl Future<Output = Result<Expiring<T>, CredentialError>>,
    ) -> Result<T, CredentialError> {
        if let Some(cached) = self.valid_for(lifetime) {
            return Ok(cached);
        }
        let refresh = async {
            let _loading = self.loading.lock().await;
            if let Some(cached) = self.valid_for(lifetime) {
                return Ok(cached);
            }
            let loaded = load.await?;
            *self.latest.lock().unwrap_or_else(PoisonError::into_inner) = Some(loaded.clone());
            Ok(loaded.value)
        };
        let error = match tokio::time::timeout(LOAD_TIMEOUT, refresh).await {
            Ok(Ok(loaded)) => return Ok(loaded),
            Ok(Err(error)) => error,
            Err(_) => CredentialError::Unavailable(format!("no answer in {} s", LOAD_TIMEOUT.as_secs())),
        };
        match (self.latest(), error) {
            (Some(old), _) if old.expires > SystemTime::now() => Ok(old.value),
            // A metadata service that is down looks like one that does not exist, but this one has answered before.
            (Some(_), CredentialError::Missing(cause)) => Err(CredentialError::Unavailable(cause)),
            (_, error) => Err(error),
        }
    }

    fn latest(&self) -> Option<Expiring<T>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn valid_for(&self, lifetime: Duration) -> Option<T> {
        self.latest()
            .filter(|cached| cached.expires > SystemTime::now() + lifetime)
            .map(|cached| cached.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    async fn loads(value: u8, expires: SystemTime) -> Result<Expiring<u8>, CredentialError> {
        Ok(Expiring { value, expires })
    }

    async fn finds_none() -> Result<Expiring<u8>, CredentialError> {
        Err(CredentialError::Missing("none".to_owned()))
    }

    #[tokio::test]
    async fn a_credential_is_replaced_only_when_it_would_not_last() {
        let (cache, expires) = (Cache::default(), SystemTime::now() + HOUR);
        assert_eq!(cache.get(HOUR / 2, loads(1, expires)).await.unwrap(), 1);
        assert_eq!(cache.get(HOUR / 2, loads(2, expires)).await.unwrap(), 1);
        assert_eq!(cache.get(HOUR * 2, loads(3, expires)).await.unwrap(), 3);
        assert_eq!(cache.get(HOUR * 2, finds_none()).await.unwrap(), 3);
    }

    #[tokio::test]
    async fn a_source_that_has_answered_before_is_down_rather_than_missing() {
        let cache = Cache::default();
        assert!(matches!(cache.get(HOUR, finds_none()).await, Err(CredentialError::Missing(_))));
        cache.get(HOUR, loads(1, SystemTime::UNIX_EPOCH)).await.unwrap();
        assert!(matches!(cache.get(HOUR, finds_none()).await, Err(CredentialError::Unavailable(_))));
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_source_is_unavailable() {
        let result = Cache::<u8>::default().get(HOUR, std::future::pending()).await;
        assert!(matches!(result, Err(CredentialError::Unavailable(cause)) if cause == "no answer in 30 s"));
    }
}
