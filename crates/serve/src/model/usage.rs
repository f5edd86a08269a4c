//! GPU-hours, as `usage --json` prints them.

use inspan_core::monitoring::usage::Usage;
use serde::Serialize;
use utoipa::ToSchema;

use crate::failure::Trouble;

#[derive(Serialize, ToSchema)]
pub struct Hours {
    #[serde(flatten)]
    pub usage: Usage,
    /// When Prometheus said this.
    pub seen: i64,
    /// Why there is no newer answer.
    pub error: Option<Trouble>,
}
