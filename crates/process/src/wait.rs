//! Trying again, and waiting for a condition.

use std::time::Duration;

use tokio::time::{Instant, sleep};

/// The shortest and the longest pause.
#[derive(Debug, Clone, Copy)]
pub struct Backoff(pub Duration, pub Duration);

impl Backoff {
    pub const fn millis(shortest: u64, longest: u64) -> Self {
        Self(Duration::from_millis(shortest), Duration::from_millis(longest))
    }
}

/// Tries for as long as `again` agrees, given the error and the number of attempts so far. Each pause doubles.
pub async fn retry<T, E, F: Future<Output = Result<T, E>>>(
    backoff: Backoff,
    mut attempt: impl FnMut() -> F,
    mut again: impl FnMut(&E, u32) -> bool,
) -> Result<T, E> {
    let (mut pause, mut attempts) = (backoff.0, 1);
    loop {
        match attempt().await {
            Err(error) if again(&error, attempts) => tracing::debug!("trying again in {pause:?}"),
            result => return result,
        }
        sleep(pause).await;
        (pause, attempts) = (pause.saturating_mul(2).min(backoff.1), attempts.saturating_add(1));
    }
}

/// Looks until `look` finds something or fails. `None` after `timeout`. Each pause is a tenth of the wait so far.
pub async fn poll<T, E>(
    backoff: Backoff,
    timeout: Duration,
    mut look: impl AsyncFnMut() -> Result<Option<T>, E>,
) -> Result<Option<T>, E> {
    let start = Instant::now();
    loop {
        let found = look().await?;
        if found.is_some() || start.elapsed() >= timeout {
            return Ok(found);
        }
        sleep((start.elapsed() / 10).max(backoff.0).min(backoff.1)).await;
    }
}
