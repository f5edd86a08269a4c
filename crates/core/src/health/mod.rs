//! The pure half of `inspan check`: the probes that nodes run, their parsers, and every judgement.
//!
//! A [`Check`] hands out [`Round`]s, and whoever can reach the nodes runs them:
//!
//! ```
//! use std::time::Instant;
//! use inspan_core::health::{Check, Cluster, Node, Outputs, Round, Settings, Verdict};
//!
//! fn run_everywhere(round: &Round) -> Outputs {
//!     round.nodes.iter().map(|node| (node.clone(), Err("connection refused".to_owned()))).collect()
//! }
//!
//! let cluster = Cluster::new(vec![Node { name: "node-0".into(), address: [10, 0, 0, 1].into(), gpus: Some(8) }]);
//! let mut check = Check::deep(cluster, Settings::default()).unwrap();
//! while let Some(round) = check.next_round() {
//!     let started = Instant::now();
//!     let outputs = run_everywhere(&round);
//!     check.record(&outputs, started.elapsed());
//! }
//! let report = check.finish();
//! assert_eq!((report.verdict, report.suspects), (Verdict::Fail, vec!["node-0".to_owned()]));
//! ```

mod check;
mod cluster;
mod collective;
mod deep;
pub mod drain;
mod floors;
mod log;
pub mod marks;
pub mod parse;
mod quick;
pub mod reasons;
mod report;
mod round;
mod rules;
mod settings;
mod unattended;

pub use self::check::Check;
pub use self::cluster::{Cluster, Launcher, Node};
pub use self::deep::time_limit;
pub use self::log::{LogHints, Ports, judge_log, judge_logs};
pub use self::marks::FailedCheck;
pub use self::report::{Complaint, Finding, PairFigure, Point, Report, Scope, Series, Verdict};
pub use self::round::{Outputs, Round};
pub use self::settings::{Deep, Floors, Settings, Thresholds};
pub use self::unattended::{
    DRAIN_PREFIX, fault_script, gpu_proof, monitored_fault_script, periodic_script, present_fault_script,
};

/// Python that makes a CUDA context on each GPU. Its argument is how many there should be.
pub const CUDA_PROGRAM: &str = include_str!("scripts/cuda.py");
/// Python that times a collective with PyTorch.
pub(crate) const COLLECTIVE_PROGRAM: &str = include_str!("scripts/collective.py");
const PORTS_PROGRAM: &str = include_str!("scripts/ports.sh");
