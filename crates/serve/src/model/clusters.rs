//! Clusters, their nodes, and the work on them.

use inspan_core::GpuCount;
pub use inspan_core::State;
use inspan_core::health::FailedCheck;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::failure::Trouble;

#[derive(Serialize, ToSchema)]
pub struct ClusterList {
    pub clusters: Vec<Cluster>,
}

#[derive(Serialize, ToSchema)]
pub struct Cluster {
    /// The same as the name.
    pub id: String,
    pub name: String,
    pub target: &'static str,
    pub stack: &'static str,
    pub state: State,
    /// What the stack says of itself, or the nodes at fault and why.
    pub stack_detail: String,
    /// How many nodes the file asks for.
    pub node_count: usize,
    pub nodes: Vec<Node>,
    /// Null until the cluster has answered.
    pub gpus: Option<GpuCount>,
    /// An `up` or `down` is running, from the API or the command line, so another would be refused.
    pub busy: bool,
    /// When the cluster said this. Null where it comes from this machine's memory.
    pub seen: Option<i64>,
    /// Why there is no newer answer.
    pub error: Option<Trouble>,
    /// The latest `up` or `down`, if it was asked of the API.
    pub operation: Option<Operation>,
}

#[derive(Serialize, ToSchema)]
pub struct Node {
    pub name: String,
    pub host: Option<String>,
    /// On the private network.
    pub address: Option<String>,
    pub gpus: usize,
    pub simulated: bool,
    pub state: State,
    pub detail: String,
    /// How many GPUs Slurm has given to jobs. Null where it is unknown.
    pub gpus_allocated: Option<u32>,
    /// The mean utilisation of its GPUs. Null where it is unknown.
    pub gpu_percent: Option<u32>,
    /// What checks have found against it, until a later one finds it gone. That leaves `state` as it is.
    pub failed_checks: Vec<FailedCheck>,
}

/// Work that goes on without its client.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Operation {
    pub kind: Kind,
    pub state: Progress,
    /// What it is doing now.
    pub stage: Option<String>,
    pub started: i64,
    pub ended: Option<i64>,
    pub error: Option<Trouble>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Up,
    Down,
    Check,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Running,
    Succeeded,
    Failed,
    Interrupted,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Plan {
    name: String,
    /// Empty when there is nothing to do.
    changes: Vec<Change>,
    warnings: Vec<String>,
    /// What the list of changes cannot say.
    note: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct Change {
    target: String,
    resource: String,
    action: String,
    /// It ends running work or deletes data, and needs `force` or `delete_data`.
    destructive: bool,
    harm: Option<String>,
    detail: String,
    diff: Option<String>,
}
