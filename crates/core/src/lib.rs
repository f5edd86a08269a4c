//! The pure core of inspan. It turns a cluster file and what machines report into a plan.
//!
//! Invariant: nothing here reads a file, the clock or the environment, draws a random number or starts a process.
//! No top-level module imports one that imports it; `tests/layers.rs` holds that.

pub mod apt;
pub mod block;
pub mod bundle;
pub mod change;
pub mod choice;
mod code;
pub mod digest;
pub mod event;
pub mod existing_slurm;
pub mod gke;
pub mod group;
pub mod health;
pub mod hostlist;
pub mod jobs;
pub mod kubernetes;
pub mod machines;
pub mod node;
pub mod objects;
pub mod preview;
pub mod problem;
pub mod record;
pub mod script;
pub mod secret;
pub mod sections;
pub mod spec;
pub mod status;
mod template;
pub mod text;
pub mod work;
