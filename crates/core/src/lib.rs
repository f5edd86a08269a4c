//! The pure core of inspan. It turns a cluster file and what machines report into a plan.
//!
//! Invariant: nothing here reads a file, the clock or the environment, draws a random number or starts a process.
//! No top-level module imports one that imports it; `tests/layers.rs` holds that.

pub mod apt;
pub mod block;
pub mod bundle;
mod change;
mod choice;
mod code;
pub mod digest;
pub mod duration;
pub mod encoding;
mod event;
pub mod existing_slurm;
pub mod gke;
pub mod group;
pub mod health;
pub mod hostlist;
pub mod jobs;
pub mod kubernetes;
pub mod machines;
pub mod monitoring;
mod node;
pub mod objects;
mod preview;
mod problem;
pub mod record;
pub mod redact;
mod script;
pub mod secret;
mod sections;
pub mod spec;
mod status;
mod suggestion;
mod template;
pub mod text;
mod work;

// What every target, stack and reader shares.
pub use self::change::{Action, Change, Diff, Harm};
pub use self::choice::Choice;
pub use self::code::{Code, Kind};
pub use self::event::Event;
pub use self::jobs::{Job, JobState};
pub use self::node::{NodeName, Subject};
pub use self::preview::{Billed, Detected, Preview, describe_bill};
pub use self::problem::{Problem, counted, nearest, printable, tail, without_controls};
pub use self::script::{Script, join, quote};
pub use self::sections::Sections;
pub use self::spec::{Cluster, Host, StackName};
pub use self::status::{GpuCount, NodeStatus, State, Status, troubles};
pub use self::suggestion::Suggestions;
pub use self::work::Work;
