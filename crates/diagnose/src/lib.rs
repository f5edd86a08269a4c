//! Finds the root cause of a failure in the logs of a GPU cluster, with no model and no network.
//!
//! The crate reads only the readers that it is given, and never prints.
//!
//! ```
//! use inspan_diagnose::{Diagnosis, Fault, Source};
//!
//! let dmesg = "[812.4] NVRM: Xid (PCI:0000:1b:00): 79, pid=77, GPU has fallen off the bus.\n";
//! let mut diagnosis = Diagnosis::new();
//! diagnosis.read(Source { name: "dmesg".into(), node: Some("node-3".into()) }, dmesg.as_bytes())?;
//!
//! let findings = diagnosis.findings();
//! assert_eq!(findings[0].id, "xid-79-off-the-bus");
//! assert_eq!(findings[0].nodes, ["node-3"]);
//! assert_eq!(findings[0].fault, Fault::Node);
//! # Ok::<(), std::io::Error>(())
//! ```

mod anchors;
mod catalogue;
mod clues;
mod day;
mod diagnosis;
mod directory;
mod finding;
mod lines;
mod matcher;
mod needles;
mod origin;
mod pattern;
mod progress;
mod ranking;
mod render;
pub mod saved;
mod scan;
mod sightings;
mod suspects;
mod witness;

pub use diagnosis::{Diagnosis, Source};
pub use finding::{Evidence, Fault, Finding, Role};
pub use render::render;
