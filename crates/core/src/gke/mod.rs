//! What a cluster on GKE is made of, and how to get there from what exists.
//!
//! Invariant: nothing here reads a file, the clock or the environment, or starts a process.

pub mod bill;
pub mod command;
pub mod failure;
pub mod inside;
mod kubernetes;
pub mod observation;
pub mod plan;
pub mod preflight;
pub mod resource;
pub mod script;

pub use self::command::{Command, VARIABLES};
pub use self::failure::Problems;
pub use self::failure::{Cause, Failure};
pub use self::inside::{Inside, Templates};
pub use self::observation::{Found, Listing, Observation, Owner};
pub use self::plan::Plan;
pub use self::resource::{Id, Kind, OWNER_LABEL, Pool, ROLE_LABEL, Resource, SYSTEM_POOL, Spec};
