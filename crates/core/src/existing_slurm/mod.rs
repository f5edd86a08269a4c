//! An existing Slurm cluster: the script that starts Ray in an allocation, and its state.

pub mod allocation;
pub mod plan;
pub mod ray_sub;

use crate::jobs::SlurmNode;
use crate::{Cluster, NodeStatus, State, Status, counted};

/// For `stack: none`: ready while `place` has as many usable nodes as the file asks for.
pub fn judge_partition(cluster: &Cluster, nodes: &[SlurmNode], place: &str) -> Status {
    let (usable, wanted) = (nodes.iter().filter(|node| node.is_usable()).count(), cluster.target.node_count());
    let state = if usable >= wanted { State::Ready } else { State::Degraded };
    let detail = format!("{place} has {} of {}; jobs ask for {wanted}", counted(usable, "usable node"), nodes.len());
    let node = |node: &SlurmNode| NodeStatus {
        name: node.name.clone(),
        host: None,
        address: None,
        gpus: node.gpus as usize,
        simulated: false,
        state: if node.is_usable() { State::Ready } else { State::Degraded },
        detail: node.state.clone(),
        failed_checks: Vec::new(),
    };
    Status::bare(cluster, state, &detail).with_nodes(nodes.iter().map(node).collect())
}
