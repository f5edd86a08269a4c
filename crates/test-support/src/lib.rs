//! What the tests of the built program share. It knows inspan only from outside: commands, files and JSON.
//!
//! A helper panics when something fails or is missing, so a test that cannot run never passes.

#![allow(clippy::unwrap_used)]

mod background;
pub mod bed;
mod cluster;
mod needs;
mod places;
mod user;

pub use background::Background;
pub use cluster::{Cluster, FILE, NO_TOOLS, podman, sorted, wait_until};
pub use needs::{needs_program, needs_root, reference_data};
pub use places::{program, repository, scratch};
pub use user::{Run, User, has};
