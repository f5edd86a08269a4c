//! A cluster's state, on any target.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};
use utoipa::ToSchema;

use crate::health::FailedCheck;
use crate::{Choice, Cluster, Host, counted, group, hostlist};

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
    pub gpus: GpuCount,
    pub nodes: Vec<NodeStatus>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, ToSchema)]
pub struct GpuCount {
    /// With those of nodes that are drained or lost.
    pub total: usize,
    /// Those that a job could have now. Null where no scheduler tells.
    #[schema(required)]
    pub free: Option<usize>,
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
        let (name, stack_detail) = (cluster.name.clone(), detail.to_owned());
        Self { name, target, stack, state, stack_detail, gpus: GpuCount::default(), nodes: Vec::new() }
    }

    pub fn with_nodes(self, nodes: Vec<NodeStatus>) -> Self {
        Self { gpus: GpuCount { total: nodes.iter().map(|node| node.gpus).sum(), free: None }, nodes, ..self }
    }

    /// From a scheduler's count for each node. It may not have noticed yet that one is lost.
    pub fn count_free(&mut self, by_node: Option<BTreeMap<String, usize>>) {
        self.gpus.free = by_node.map(|free| {
            let living = self.nodes.iter().filter(|node| node.state != State::Failed);
            living.filter_map(|node| Some(node.gpus.min(*free.get(&node.name)?))).sum()
        });
    }

    /// From a scheduler that says only how many are taken in all.
    pub fn count_taken(&mut self, taken: Option<usize>) {
        let open: usize = self.nodes.iter().filter(|node| node.state == State::Ready).map(|node| node.gpus).sum();
        self.gpus.free = taken.map(|taken| open.saturating_sub(taken));
    }
}

impl GpuCount {
    /// Nothing for a cluster that has none, or where it is not known.
    pub fn describe(self) -> Option<String> {
        self.free.filter(|_| self.total > 0).map(|free| format!("{free} of {} free", counted(self.total, "GPU")))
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
