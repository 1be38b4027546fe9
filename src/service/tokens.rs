//! Bearer tokens: whose one is, and how fast wrong ones can be tried.

use std::time::Duration;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use secrecy::ExposeSecret;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::Instant;

use super::{ErrorKind, Service, ServiceError, Viewer};
use crate::config::{Settings, TokenAccess};
use crate::domain::task_view::Visibility;
use crate::domain::text::digest;

/// After this many wrong tokens in a window, each further one holds up the next comparison for `DELAY`.
const MAX_WRONG: u32 = 20;
const WINDOW: Duration = Duration::from_secs(60);
const DELAY: Duration = Duration::from_millis(250);
const MAX_WAITING: usize = 256;

/// Compares tokens one at a time. Refusing only the wrong ones would still tell a guesser which is right, and refusing
/// all would lock out the right ones.
pub struct TokenThrottle {
    state: Mutex<ThrottleState>,
    waiting: Semaphore,
}

struct ThrottleState {
    window_start: Instant,
    wrong: u32,
    next_comparison: Instant,
}

/// Whose token it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenHolder {
    Operator,
    /// By its index in `api_tokens`.
    Limited(usize),
}

impl Default for TokenThrottle {
    fn default() -> Self {
        let now = Instant::now();
        let state = ThrottleState { window_start: now, wrong: 0, next_comparison: now };
        Self { state: Mutex::new(state), waiting: Semaphore::new(MAX_WAITING) }
    }
}

impl TokenThrottle {
    /// `None` for a wrong token, until there have been too many.
    pub async fn holder(
        &self,
        settings: &Settings,
        token: &str,
    ) -> Result<Option<TokenHolder>, ServiceError> {
        let too_many = || {
            ServiceError::new(
                ErrorKind::RateLimited,
                "too many wrong tokens were sent; check yours, and wait a minute",
            )
        };
        let _place = self.waiting.try_acquire().map_err(|_| too_many())?;
        let mut state = self.state.lock().await;
        if state.next_comparison > Instant::now() {
            tokio::time::sleep_until(state.next_comparison).await;
        }
        if let Some(holder) = find_holder(settings, token) {
            return Ok(Some(holder));
        }
        if state.window_start.elapsed() > WINDOW {
            (state.window_start, state.wrong) = (Instant::now(), 0);
        }
        state.wrong += 1;
        if state.wrong <= MAX_WRONG {
            return Ok(None);
        }
        state.next_comparison = Instant::now() + DELAY;
        Err(too_many())
    }
}

/// Takes the same time wherever the two differ.
pub fn is_same_secret(a: &str, b: &str) -> bool {
    verify_slices_are_equal(digest([a]).as_bytes(), digest([b]).as_bytes()).is_ok()
}

pub(super) fn operator_token(settings: &Settings) -> Option<&str> {
    settings.api_token.as_ref().map(|token| token.expose_secret().trim())
}

fn find_holder(settings: &Settings, token: &str) -> Option<TokenHolder> {
    let matches = |ours: Option<&str>| ours.is_some_and(|ours| is_same_secret(ours, token));
    if matches(operator_token(settings)) {
        return Some(TokenHolder::Operator);
    }
    settings.api_tokens.iter().position(|it| matches(it.secret())).map(TokenHolder::Limited)
}

impl Service {
    pub async fn token_viewer(&self, holder: TokenHolder) -> Result<Viewer, ServiceError> {
        let TokenHolder::Limited(index) = holder else { return Ok(Viewer::Operator) };
        let token = &self.settings.api_tokens[index];
        let mut visibility = Visibility::All;
        if let Some(names) = &token.repositories {
            let names: Vec<_> = names.iter().map(|name| name.to_string().to_lowercase()).collect();
            let mut repositories = self.store.read().repositories(&Visibility::All).await?;
            repositories.retain(|repository| names.contains(&repository.name.to_string().to_lowercase()));
            visibility = Visibility::Only(repositories.iter().map(|repository| repository.id).collect());
        }
        // No login has a space.
        let name = format!("token {}", token.name.clone().unwrap_or_else(|| (index + 1).to_string()));
        Ok(Viewer::Token { name, visibility, may_write: token.access == Some(TokenAccess::Write) })
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn guesses_are_compared_slowly_however_many_come_at_once_and_the_right_token_still_works() {
        let mut settings = Settings::default();
        settings.api_token = Some("right".into());
        let (throttle, started) = (TokenThrottle::default(), Instant::now());

        let results = join_all((0..121).map(|_| throttle.holder(&settings, "wrong"))).await;

        assert_eq!(results.iter().filter(|result| result.is_ok()).count(), MAX_WRONG as usize);
        assert_eq!(started.elapsed(), DELAY * 100);
        assert_eq!(throttle.holder(&settings, "right").await.unwrap(), Some(TokenHolder::Operator));
    }
}
