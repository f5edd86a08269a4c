//! Threads for the engine, whose futures must stay on the thread that made them.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use inspan_core::{Code, Event, Preview, Problem};
use inspan_engine::{Approver, Reporter};
use tokio::sync::{Semaphore, oneshot};

use crate::failure::{Failure, Result};

const REQUESTS_AT_ONCE: usize = 4;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);

pub fn spawn(work: impl AsyncFnOnce() + Send + 'static) -> Result<(), Problem> {
    let exhausted = |error| {
        Problem::new(Code::LocalFailure, format!("no thread can start: {error}"), "check the server's `ulimit -a`")
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(exhausted)?;
    std::thread::Builder::new().spawn(move || runtime.block_on(work())).map(drop).map_err(exhausted)
}

/// Short work that a request waits for. Each cluster has its own, so one that hangs takes no turn from another.
pub struct RequestWorkers(Arc<Semaphore>);

impl Default for RequestWorkers {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(REQUESTS_AT_ONCE)))
    }
}

impl RequestWorkers {
    pub async fn run<T: Send + 'static>(&self, work: impl AsyncFnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let busy =
            |_| Failure::new(StatusCode::TOO_MANY_REQUESTS, "earlier requests are still running", "ask again later");
        let turn = Arc::clone(&self.0).try_acquire_owned().map_err(busy)?;
        let (sender, answer) = oneshot::channel();
        spawn(async move || {
            let outcome = tokio::time::timeout(REQUEST_TIMEOUT, work()).await;
            drop(turn);
            // The client may have left.
            let _ = sender.send(outcome.unwrap_or_else(|_| Err(Failure::unanswered())));
        })?;
        answer.await.map_err(|_| {
            Problem::new(Code::LocalFailure, "the work ended without an answer", "see the server's output")
        })?
    }
}

/// Hands on each stage's text. Sending the request was the approval.
pub struct Unattended<F>(pub F);

impl<F: Fn(String) + Sync> Reporter for Unattended<F> {
    fn report(&self, event: Event) {
        match event {
            Event::Stage { text } => self.0(text),
            Event::Started { resource, .. } => self.0(format!("Setting up {resource}")),
            _ => {}
        }
    }
}

impl<F: Fn(String) + Sync> Approver for Unattended<F> {
    fn approve(&self, _: &Preview) -> bool {
        true
    }
}
