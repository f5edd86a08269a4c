//! A cluster's state, on any target.

use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};
use utoipa::ToSchema;

use crate::health::FailedCheck;
use crate::{Choice, Cluster, Host, group, hostlist};

/// How many nodes `stack_detail` tells about.
const NODES_DETAILED: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema, Deserialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Provisioning,
    Installing,
    Ready,
    Degraded,
    Failed,
    Terminated,
}

#[derive(Debug, Clone, Serialize)]
pub struct Status {
    pub name: String,
    pub target: &'static str,
    pub stack: &'static str,
    pub state: State,
    pub stack_detail: String,
    pub nodes: Vec<NodeStatus>,
}

#[derive(Debug, Clone, Serialize)]
pub struct NodeStatus {
    pub name: String,
    /// How this machine reaches it, where it does so directly.
    pub host: Option<Host>,
    /// On the private network.
    pub address: Option<Ipv4Addr>,
    pub gpus: usize,
    pub simulated: bool,
    pub state: State,
    pub detail: String,
    /// What checks from this machine hold against it. That leaves `state` as it is.
    pub failed_checks: Vec<FailedCheck>,
}

impl Status {
    /// For a cluster that has no nodes to ask.
    pub fn bare(cluster: &Cluster, state: State, detail: &str) -> Self {
        let (target, stack) = (cluster.target.kind(), cluster.stack.word());
        Self { name: cluster.name.clone(), target, stack, state, stack_detail: detail.to_owned(), nodes: Vec::new() }
    }
}

/// Nodes with the same trouble are named together.
pub fn troubles<'a>(nodes: impl IntoIterator<Item = &'a NodeStatus>) -> String {
    let names = |nodes: &[&NodeStatus]| hostlist::fold(nodes.iter().map(|node| &node.name));
    let mut groups =
        group::alike(nodes.into_iter().filter(|node| !node.detail.is_empty()), |a, b| a.detail == b.detail);
    let rest = groups.split_off(groups.len().min(NODES_DETAILED)).concat();
    let lines = groups.iter().map(|group| format!("{}: {}", names(group), group[0].detail));
    let rest = (!rest.is_empty()).then(|| format!("{} have trouble too", names(&rest)));
    lines.chain(rest).collect::<Vec<_>>().join("\n")
}
