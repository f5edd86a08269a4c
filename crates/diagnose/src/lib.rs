//! Finds the root cause of a failure in the logs of a GPU cluster, with no model and no network.
//!
//! The crate reads only the readers that it is given, and never prints.
//!
//! ```
//! use inspan_diagnose::{Diagnosis, Fault, Source};
//!
//! let dmesg = "[812.4] NVRM: Xid (PCI:0000:1b:00): 79, pid=77, GPU has fallen off the bus.\n";
//! let mut diagnosis = Diagnosis::new();
//! diagnosis.read(Source::named("dmesg").on("node-3"), dmesg.as_bytes())?;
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
mod diagnosis;
mod directory;
mod ending;
mod exception;
mod exit;
mod finding;
mod keywords;
mod lines;
mod matcher;
mod moment;
mod nature;
mod needles;
mod origin;
mod pattern;
mod progress;
mod quoted;
mod ranking;
mod recent;
mod render;
mod run;
pub mod saved;
mod scan;
mod seen;
mod sightings;
mod signs;
mod suspects;
mod table;
mod timeline;
mod timeout;
mod topic;
mod traceback;
mod witness;
mod wrapping;

pub use diagnosis::{Diagnosis, Outcome, Scope, Source};
pub use finding::{Candidate, Confidence, Evidence, Fault, Finding, Role};
pub use render::render;
pub use table::known_failures;
