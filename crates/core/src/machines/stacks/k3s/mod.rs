//! Kubernetes on machines: k3s, with its server on the head and an agent on every other node.

mod installation;
mod service;

use std::collections::BTreeSet;

use super::Stack;
use crate::machines::fleet::{Fleet, Node, list_where};
use crate::machines::plan::{Nodes, Step};
use crate::machines::{Facts, Resource, command_id};
use crate::secret::{Secret, Shape};
use crate::{Cluster, Harm, NodeName, Problem, Script, Status, Work, counted};

/// On the head, where the login user can read it.
pub const KUBECONFIG: &str = "/etc/rancher/k3s/k3s.yaml";
pub const PORT: u16 = 6443;
pub const RUNTIME_CLASS: &str = "nvidia";
/// The label of a node whose jobs can use RDMA through NVIDIA's runtime and the node's own network.
pub const RDMA: &str = "inspan/rdma";
/// On such a node: shell that gives a job the node's settings for NCCL.
pub const NODE_SETTINGS: &str = "/etc/inspan/k3s/nccl.env";
/// It opens the cluster's datastore, so only the head has it.
const SERVER_TOKEN: Secret = Secret { name: "k3s_token", shape: Shape::Random(32) };
const AGENT_TOKEN: Secret = Secret { name: "k3s_agent_token", shape: Shape::Random(32) };
const DEVICE_PLUGIN: &str = "nvcr.io/nvidia/k8s-device-plugin:v0.20.0";
const SILENT: &str = "Kubernetes' API server does not answer";

pub struct K3s;

impl Stack for K3s {
    fn probe(&self) -> Option<&'static str> {
        let probe = concat!(
            include_str!("scripts/probe.sh"),
            "echo '@@ k3s_ports'\n(\n",
            include_str!("../../../health/scripts/ports.sh"),
            ")\n"
        );
        Some(probe)
    }

    fn conflict(&self, facts: &Facts) -> Option<Problem> {
        let found = facts.sections.value("k3s", "found").filter(|_| !facts.owns(&command_id(installation::K3S)))?;
        let fix = "remove it, or use it as it is with `target: kubernetes`; inspan never replaces one";
        Some(Problem::preflight(format!("has a Kubernetes that is not ours ({found})"), fix))
    }

    fn warnings(&self, fleet: &Fleet) -> Vec<String> {
        let lacking = list_where(fleet.nodes(), |node| installation::is_air_gapped(node) && has_gpus(node));
        let Some(nodes) = lacking.filter(|_| fleet.cluster.k3s.images.is_empty()) else { return Vec::new() };
        vec![format!("{nodes} cannot pull {DEVICE_PLUGIN}; list an archive of it in `kubernetes.images`")]
    }

    fn secrets(&self) -> &'static [Secret] {
        &[SERVER_TOKEN, AGENT_TOKEN]
    }

    fn packages(&self, _fleet: &Fleet, _node: &Node) -> BTreeSet<String> {
        BTreeSet::new()
    }

    fn resources(&self, fleet: &Fleet) -> Result<Vec<Resource>, Problem> {
        let mut resources = Vec::new();
        for node in fleet.nodes() {
            resources.extend(installation::resources(fleet, node));
            resources.extend(service::resources(fleet, node)?);
        }
        resources.extend(service::on_the_head(fleet)?);
        Ok(resources)
    }

    /// The users' pods there, and on the head those that wait for a node. A DaemonSet's pod loses nothing with its node.
    fn work(&self, head: &Facts, node: NodeName, facts: Option<&Facts>) -> Work {
        pods(head, node, facts, node == NodeName::HEAD)
    }

    fn running(&self, head: &Facts, node: NodeName, facts: Option<&Facts>) -> Work {
        pods(head, node, facts, false)
    }

    /// Removing the cluster is what `down` is asked for, but another stack in the file only implies it.
    fn harm(&self, step: &Step, _head: &Facts, _nodes: &Nodes) -> Option<Harm> {
        (step.node == NodeName::HEAD && step.interrupts(&command_id(installation::K3S)))
            .then(|| Harm::DeletesData("k3s's datastore, with every object in Kubernetes".to_owned()))
    }

    fn trouble(&self, head: &Facts, node: NodeName) -> Option<String> {
        if !head.sections.has("k3s_nodes") {
            return (node == NodeName::HEAD).then(|| SILENT.to_owned());
        }
        let expected = head.roster.as_ref()?.member(node)?.gpus;
        match nodes(head).find(|(name, ..)| *name == node.to_string()) {
            None => Some("it has not joined Kubernetes".to_owned()),
            Some((_, false, _)) => Some("it is not ready in Kubernetes".to_owned()),
            Some((.., gpus)) if gpus < expected => {
                Some(format!("pods can have {} there, not {expected}", counted(gpus, "GPU")))
            }
            Some(_) => None,
        }
    }

    fn drain(&self, nodes: &[NodeName]) -> Option<Script> {
        Some(Script::new(include_str!("scripts/cordon.sh")).args(nodes))
    }

    /// Flannel's VXLAN.
    fn unguarded_ports(&self, _cluster: &Cluster) -> &'static [&'static str] {
        &["udp dport 8472"]
    }

    /// The pods' bridge comes first.
    fn own_links(&self) -> &'static [&'static str] {
        &["cni0", "flannel.1"]
    }

    fn count_free_gpus(&self, head: &Facts, status: &mut Status) {
        if !head.sections.has("k3s_requests") {
            return;
        }
        let free = |(name, _, gpus): (&str, bool, usize)| {
            let pods = head.sections.rows("k3s_requests").filter(|[node, _]| *node == name);
            let taken = pods.flat_map(|[_, counts]| counts.split(' ')).filter_map(|count| count.parse().ok());
            (name.to_owned(), taken.fold(gpus, usize::saturating_sub))
        };
        let is_cordoned = |name: &str| head.sections.text("k3s_cordoned").lines().any(|node| node == name);
        status
            .count_free(Some(nodes(head).filter(|(name, ready, _)| *ready && !is_cordoned(name)).map(free).collect()));
    }

    fn summary(&self, head: &Facts) -> String {
        let (count, gpus) = (nodes(head).count(), nodes(head).map(|(.., gpus)| gpus).sum());
        let version = head.sections.value("k3s", "version").unwrap_or_default();
        format!("k3s {version}: {} ready, {} allocatable", counted(count, "node"), counted(gpus, "GPU"))
    }

    fn examples(&self, _gpus: &[usize]) -> Vec<String> {
        vec!["kubectl get nodes".to_owned()]
    }
}

fn pods(head: &Facts, node: NodeName, facts: Option<&Facts>, with_waiting: bool) -> Work {
    let is_there = |place| NodeName::parse(place).map_or(place.is_empty() && with_waiting, |name| name == node);
    let pods = head.sections.rows("k3s_pods").filter(|[place, owner, _]| is_there(place) && *owner != "DaemonSet");
    match facts {
        _ if head.sections.has("k3s_pods_failed") => Work::Unknown("`kubectl get pods` failed".to_owned()),
        _ if head.sections.has("k3s_pods") => Work::of(pods.map(|[.., pod]| pod.to_owned())),
        Some(facts) => Work::unheard(SILENT, facts.sections.lines("k3s_traces")),
        None if head.sections.has("k3s_server") => Work::Unknown(format!("{SILENT}, and neither does {node}")),
        None => Work::Idle,
    }
}

fn has_gpus(node: &Node) -> bool {
    !node.shape.gpus.is_empty()
}

/// Whether it has a port that NCCL would use for a job on the node itself.
fn has_rdma(node: &Node) -> bool {
    has_gpus(node) && node.facts.sections.text("k3s_ports").lines().any(|port| port.split(' ').nth(1) == Some("jobs"))
}

/// What the API server says of each node: its name, whether it is ready, and its allocatable GPUs.
fn nodes(head: &Facts) -> impl Iterator<Item = (&str, bool, usize)> {
    head.sections.rows("k3s_nodes").map(|[name, ready, gpus]| (name, ready == "True", gpus.parse().unwrap_or_default()))
}
