//! The part of inspan that acts. It gathers what the core needs to plan, and carries the plan out.
//!
//! Invariant: nothing here prints or prompts. It reports to a [`Reporter`].

pub mod access;
mod backend;
pub mod bug_report;
pub mod check;
mod connections;
pub mod diagnose;
mod error;
mod existing_slurm;
mod forward;
mod free_gpus;
mod gke;
mod inputs;
mod job_tunnel;
pub mod jobs;
pub mod kubernetes;
mod lifecycle;
mod list;
mod local;
mod machines;
pub mod maintenance;
pub mod monitoring;
mod node;
mod packages;
mod report;
pub mod sandbox;
mod schedulers;
mod secrets;
mod ssh;
mod store;
mod transport;
pub mod tunnel;

pub use self::backend::{Backend, Rendered};
pub use self::error::{Error, Result};
pub use self::lifecycle::{Consent, Lifecycle};
pub use self::list::{Listed, list};
pub use self::local::{allow_many_connections, is_same_file, now, random_hex};
pub use self::packages::make_bundle;
pub use self::report::{Approver, Reporter};
pub use self::store::{Definition, Saved, Store};
pub use self::{access::Access, check::Inspection, schedulers::Scheduler, tunnel::Destination};
use self::{node::Connection, sandbox::Sandbox, secrets::Secrets, ssh::Ssh, transport::Transport};
