//! The one place where inspan starts a program, tries again and polls.

mod run;
mod wait;

pub use self::run::{Process, exec, output, pipe, run, spawn};
pub use self::wait::{Backoff, poll, retry};
