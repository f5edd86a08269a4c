//! One thread that asks a cluster one question at its own pace, for as long as anybody wants the answer.
//!
//! Invariant: how often it asks does not depend on how many want to know.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use inspan_engine::now;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use crate::failure::{Failure, Result};
use crate::{locked, worker};

/// With no reader for this long, the asking stops.
const LINGER: Duration = Duration::from_secs(20);
/// After this, readers are told that the answer is late.
const LATE: Duration = Duration::from_secs(30);
const GIVEN_UP: Duration = Duration::from_secs(270);
/// A server may ban an address that keeps failing to log in.
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
const STILL_FRESH_SECONDS: i64 = 5;

pub trait Source {
    type Value;

    /// The answer, and how long to wait before asking again.
    async fn read(&mut self) -> Result<(Arc<Self::Value>, Duration)>;
}

pub struct Latest<T> {
    /// The last good answer, and when it came.
    pub value: Option<(Arc<T>, i64)>,
    /// Why there is no newer one.
    pub failure: Option<Failure>,
    /// Since when an answer is awaited, after a time in which nobody asked.
    cold_since: Option<Instant>,
}

impl<T> Clone for Latest<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), failure: self.failure.clone(), cold_since: self.cold_since }
    }
}

pub struct Feed<T> {
    latest: watch::Sender<Latest<T>>,
    /// The thread that may publish, and when it was last wanted.
    current: Mutex<Option<(Arc<Notify>, Instant)>>,
}

impl<T> Default for Feed<T> {
    fn default() -> Self {
        Self {
            latest: watch::Sender::new(Latest { value: None, failure: None, cold_since: None }),
            current: Mutex::default(),
        }
    }
}

impl<T: Send + Sync + 'static> Feed<T> {
    /// Keeps the thread going, or starts it.
    pub fn want<S: Source<Value = T>>(self: &Arc<Self>, source: impl FnOnce() -> S + Send + 'static) -> Arc<Self> {
        let mut current = locked(&self.current);
        if let Some((_, wanted)) = &mut *current {
            *wanted = Instant::now();
            return Arc::clone(self);
        }
        self.latest.send_modify(|latest| {
            let is_fresh = latest.value.as_ref().is_some_and(|(_, seen)| now() - seen <= STILL_FRESH_SECONDS);
            latest.cold_since = (!is_fresh).then(Instant::now);
        });
        let wake = Arc::new(Notify::new());
        let (feed, signal) = (Arc::clone(self), Arc::clone(&wake));
        match worker::spawn(async move || feed.ask(source(), &signal).await) {
            Ok(()) => *current = Some((wake, Instant::now())),
            Err(problem) => {
                self.latest.send_modify(|latest| (latest.failure, latest.cold_since) = (Some(problem.into()), None))
            }
        }
        Arc::clone(self)
    }

    pub fn peek(&self) -> Latest<T> {
        self.latest.borrow().clone()
    }

    /// Waits only for the first answer after a pause, and only until `wait` after the question went out.
    pub async fn latest(&self, wait: Duration) -> Latest<T> {
        if let Some(since) = self.peek().cold_since {
            let mut changes = self.latest.subscribe();
            let answered = async { changes.wait_for(|latest| latest.cold_since.is_none()).await.map(drop) };
            let _late_is_shown_as_such = timeout(wait.saturating_sub(since.elapsed()), answered).await;
        }
        self.peek()
    }

    pub fn is_wanted(&self) -> bool {
        locked(&self.current).is_some()
    }

    /// Has the thread ask again now.
    pub fn hurry(&self) {
        locked(&self.current).iter().for_each(|(wake, _)| wake.notify_one());
    }

    /// Dismisses the thread, along with the answer that it may be waiting for.
    pub fn reset(&self, value: Option<T>) {
        let mut current = locked(&self.current);
        current.take().iter().for_each(|(wake, _)| wake.notify_one());
        self.latest.send_replace(Latest {
            value: value.map(|value| (Arc::new(value), now())),
            failure: None,
            cold_since: None,
        });
    }

    async fn ask(&self, mut source: impl Source<Value = T>, wake: &Arc<Notify>) {
        let mut backoff = Duration::from_secs(1);
        loop {
            let turn = async {
                let outcome = self.read_within(&mut source, wake).await;
                backoff = if outcome.is_ok() { Duration::from_secs(1) } else { (backoff * 2).min(LONGEST_BACKOFF) };
                let pause = outcome.as_ref().map_or(backoff, |(_, pause)| *pause);
                self.publish(wake, outcome.map(|(value, _)| value));
                sleep(pause).await;
            };
            // A question under way is dropped too: a slow `status` would save a state from before an `up` or `down`.
            tokio::select! {
                () = turn => {}
                () = wake.notified() => {}
            }
            let mut current = locked(&self.current);
            match &*current {
                Some((holder, wanted)) if Arc::ptr_eq(holder, wake) && wanted.elapsed() < LINGER => {}
                Some((holder, _)) if Arc::ptr_eq(holder, wake) => return *current = None,
                _ => return,
            }
        }
    }

    async fn read_within(&self, source: &mut impl Source<Value = T>, wake: &Arc<Notify>) -> Result<(Arc<T>, Duration)> {
        let mut reading = std::pin::pin!(source.read());
        if let Ok(outcome) = timeout(LATE, &mut reading).await {
            return outcome;
        }
        self.publish(wake, Err(Failure::unanswered()));
        timeout(GIVEN_UP, reading).await.unwrap_or_else(|_| Err(Failure::unanswered()))
    }

    /// Does nothing for a thread that was dismissed.
    fn publish(&self, wake: &Arc<Notify>, outcome: Result<Arc<T>>) {
        let current = locked(&self.current);
        if current.as_ref().is_some_and(|(holder, _)| Arc::ptr_eq(holder, wake)) {
            self.latest.send_modify(|latest| {
                latest.failure = outcome.as_ref().err().cloned();
                latest.value = outcome.ok().map(|value| (value, now())).or(latest.value.take());
                latest.cold_since = None;
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    struct Counter(Arc<AtomicUsize>);

    impl Source for Counter {
        type Value = usize;

        async fn read(&mut self) -> Result<(Arc<usize>, Duration)> {
            Ok((Arc::new(self.0.fetch_add(1, Ordering::SeqCst) + 1), Duration::from_secs(3600)))
        }
    }

    #[tokio::test]
    async fn a_hundred_readers_cause_one_question() {
        let (feed, asked) = (Arc::new(Feed::default()), Arc::new(AtomicUsize::new(0)));
        let readers = (0..100).map(async |_| {
            let asked = Arc::clone(&asked);
            *feed.want(|| Counter(asked)).latest(Duration::from_secs(60)).await.value.unwrap().0
        });
        assert_eq!(futures_util::future::join_all(readers).await, [1; 100]);
        assert_eq!(asked.load(Ordering::SeqCst), 1);
    }
}
