//! Health checks, as `check --json` prints them.

use serde::Serialize;
use utoipa::ToSchema;

use super::Operation;

#[derive(Serialize, ToSchema)]
pub struct Checks {
    /// The latest quick one and the latest deep one of the whole cluster, the newer first.
    pub checks: Vec<Check>,
    /// Those of some nodes that no later check has covered, the newest first. Each report names them in `only`.
    pub partial: Vec<Check>,
    /// The latest check that was asked of the API.
    pub operation: Option<Operation>,
}

#[derive(Serialize, ToSchema)]
pub struct Check {
    pub deep: bool,
    pub time: i64,
    #[schema(value_type = inspan_core::health::Report)]
    pub report: serde_json::Value,
}
