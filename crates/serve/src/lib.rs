//! The HTTP API and the cluster page, over the same state and engine as the command line.
//!
//! Invariant: no thread that answers requests waits for a cluster. The engine runs on threads of its own, and all
//! viewers of a cluster read what one watcher saw.

mod cluster;
mod failure;
mod guard;
mod history;
mod model;
mod operation;
mod page;
mod policy;
mod routes;
mod server;
mod view;
mod watch;
mod worker;

pub use self::page::report_page;
pub use self::policy::Allowed;
pub use self::server::{Server, Settings};
pub use self::watch::Pace;

/// A panic elsewhere must not take the other requests along, and nothing behind these locks is ever half written.
fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
