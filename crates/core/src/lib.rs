//! The pure core of inspan. It turns a cluster file and what machines report into a plan.
//!
//! Invariant: nothing here reads a file, the clock or the environment, draws a random number or starts a process.

pub mod adopted;
pub mod apt;
pub mod block;
pub mod bundle;
pub mod digest;
pub mod event;
pub mod facts;
pub mod fleet;
pub mod gke;
pub mod group;
pub mod health;
pub mod hostlist;
pub mod jobs;
pub mod kubernetes;
pub mod node;
pub mod plan;
pub mod problem;
pub mod record;
pub mod resource;
pub mod script;
pub mod secret;
pub mod spec;
pub mod stacks;
pub mod status;
pub mod supply;
mod template;
pub mod text;
pub mod work;
