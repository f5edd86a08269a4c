//! What the API answers. These names are a public interface: add to them, never rename.
//!
//! The comments become the descriptions in the OpenAPI document. Times are seconds since 1970.

mod checks;
mod clusters;
mod jobs;
mod usage;

use inspan_core::{Code, Problem};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::checks::{Check, Checks};
pub use self::clusters::{Cluster, ClusterList, Kind, Node, Operation, Plan, Progress, State};
pub use self::jobs::{Job, Jobs, Log};
pub use self::usage::Hours;

/// From the type that `--json` prints to the API's own, so that the two agree and the document is true of both.
pub fn recast<T: DeserializeOwned>(value: &impl Serialize) -> Result<T, Problem> {
    let unfit = |error| {
        let fix = "use the command line for this";
        Problem::new(Code::LocalFailure, format!("the answer does not fit the API: {error}"), fix)
    };
    serde_json::to_value(value).and_then(serde_json::from_value).map_err(unfit)
}
