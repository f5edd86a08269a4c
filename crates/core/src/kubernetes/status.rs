//! Judges a cluster on Kubernetes as a whole.

use super::pod::worker_pool;
use super::{GPU, job};
use crate::jobs::SlurmNode;
use crate::kubernetes::{Node, Record};
use crate::objects::quantity;
use crate::spec::kubernetes::Settings;
use crate::status::{self};
use crate::{Cluster, GpuCount, NodeStatus, State, Status, counted};

/// What its nodes or pods showed.
#[derive(Debug, Default)]
pub struct Observed {
    pub nodes: Vec<NodeStatus>,
    pub trouble: Option<String>,
    pub is_starting: bool,
}

impl Observed {
    /// With no stack: the nodes that a job could get.
    pub fn of_nodes(settings: &Settings, all: &[Node]) -> Self {
        let open = job::eligible(settings, all, settings.gpus);
        let is_short = open.len() < settings.nodes as usize && !settings.autoscaling;
        let trouble =
            is_short.then(|| format!("jobs can have {}, not {}", counted(open.len(), "node"), settings.nodes));
        Self {
            nodes: open.iter().map(|node| ready(&node.name, &node.address, node.gpus())).collect(),
            trouble,
            is_starting: false,
        }
    }

    /// A pod that is ready may still be of no use to Slurm.
    pub fn compare(&mut self, in_slurm: &[SlurmNode]) {
        for node in &mut self.nodes {
            (node.state, node.detail) = match in_slurm.iter().find(|known| known.name == node.name) {
                Some(known) if known.is_usable() => continue,
                Some(known) => (State::Degraded, format!("Slurm has it {}", known.state)),
                None => (State::Degraded, "Slurm does not have it".to_owned()),
            };
        }
    }

    /// `record` is of a cluster that was not taken down.
    pub fn judge(self, cluster: &Cluster, namespace: &str, record: &Record) -> Status {
        let Self { nodes, trouble, is_starting } = self;
        let gpus = counted(nodes.iter().map(|node| node.gpus).sum(), "GPU");
        let working = nodes.iter().filter(|node| node.state == State::Ready).count();
        let summary = format!("{} ready with {gpus}, in the namespace {namespace}", counted(working, "node"));
        let trouble = trouble.or_else(|| Some(status::troubles(&nodes)).filter(|text| !text.is_empty()));
        let (state, detail) = match (record.state, trouble) {
            (State::Degraded, None) => (State::Degraded, record.detail.clone()),
            // What stopped `up` may be why the stack has no pods.
            (State::Degraded, Some(_)) if nodes.is_empty() => (State::Degraded, record.detail.clone()),
            (State::Installing, Some(_)) if nodes.is_empty() => (State::Installing, "`up` has not finished".to_owned()),
            (_, Some(trouble)) => (State::Degraded, trouble),
            (State::Ready, None) if !is_starting => (State::Ready, summary),
            (State::Ready, None) => (State::Degraded, format!("pods are starting again; {summary}")),
            (_, None) => (State::Installing, format!("`up` has not finished; {summary}")),
        };
        Status::bare(cluster, state, &detail).with_nodes(nodes)
    }
}

/// With no stack. `knows_pods` says whether `all` were read with the pods of every namespace.
pub fn count_gpus(settings: &Settings, all: &[Node], knows_pods: bool) -> GpuCount {
    let pool = worker_pool(settings);
    let is_selected = |node: &&Node| pool.selector.iter().all(|(key, value)| node.labels[key] == **value);
    let free =
        job::eligible(settings, all, settings.gpus).iter().map(|node| node.free(GPU) / quantity::ONE).sum::<i64>();
    let total = all.iter().filter(is_selected).map(|node| node.gpus() as usize).sum();
    GpuCount { total, free: knows_pods.then_some(free as usize) }
}

pub(super) fn ready(name: &str, address: &str, gpus: u32) -> NodeStatus {
    let (name, address, gpus) = (name.to_owned(), address.parse().ok(), gpus as usize);
    let (detail, failed_checks) = Default::default();
    NodeStatus { name, host: None, address, gpus, simulated: false, state: State::Ready, detail, failed_checks }
}
