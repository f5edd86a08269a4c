//! Kubernetes on machines: k3s, with its server on the head and an agent on every other node.

mod installation;
mod service;
mod view;

use std::collections::BTreeSet;

use super::Stack;
use crate::machines::facts::Facts;
use crate::machines::fleet::{Fleet, Node};
use crate::machines::plan::{Nodes, Step};
use crate::machines::resource::{Resource, command_id};
use crate::secret::{Secret, Shape};
use crate::spec::Cluster;
use crate::{Harm, NodeName, Problem, Script, Work};

/// On the head, where the login user can read it.
pub const KUBECONFIG: &str = "/etc/rancher/k3s/k3s.yaml";
pub const PORT: u16 = 6443;
pub const RUNTIME_CLASS: &str = "nvidia";
/// It opens the cluster's datastore, so only the head has it.
const SERVER_TOKEN: Secret = Secret { name: "k3s_token", shape: Shape::Random(32) };
const AGENT_TOKEN: Secret = Secret { name: "k3s_agent_token", shape: Shape::Random(32) };
const DEVICE_PLUGIN: &str = "nvcr.io/nvidia/k8s-device-plugin:v0.20.0";

pub struct K3s;

impl Stack for K3s {
    fn probe(&self) -> Option<&'static str> {
        Some(include_str!("scripts/probe.sh"))
    }

    fn conflict(&self, facts: &Facts) -> Option<Problem> {
        let found = facts.sections.value("k3s", "found").filter(|_| !facts.owns(&command_id(installation::K3S)))?;
        let fix = "remove it, or use it as it is with `target: kubernetes`; inspan never replaces one";
        Some(Problem::preflight(format!("has a Kubernetes that is not ours ({found})"), fix))
    }

    fn warnings(&self, fleet: &Fleet) -> Vec<String> {
        let lacking = fleet.nodes().iter().filter(|node| installation::is_air_gapped(node) && has_gpus(node));
        let nodes = NodeName::list(lacking.map(|node| node.name));
        let warning = format!("{nodes} cannot pull {DEVICE_PLUGIN}; list an archive of it in `kubernetes.images`");
        (!nodes.is_empty() && fleet.cluster.k3s.images.is_empty()).then_some(warning).into_iter().collect()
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

    fn work(&self, head: &Facts, node: NodeName, facts: Option<&Facts>) -> Work {
        view::work(head, node, facts)
    }

    /// Removing the cluster is what `down` is asked for, but another stack in the file only implies it.
    fn harm(&self, step: &Step, _head: &Facts, _nodes: &Nodes) -> Option<Harm> {
        (step.node == NodeName::HEAD && step.interrupts(&command_id(installation::K3S)))
            .then(|| Harm::DeletesData("k3s's datastore, with every object in Kubernetes".to_owned()))
    }

    fn trouble(&self, head: &Facts, node: NodeName) -> Option<String> {
        view::trouble(head, node)
    }

    fn drain(&self, nodes: &[NodeName]) -> Option<Script> {
        Some(Script::new(include_str!("scripts/cordon.sh")).args(nodes))
    }

    /// Flannel's VXLAN.
    fn unguarded_ports(&self, _cluster: &Cluster) -> &'static [&'static str] {
        &["udp dport 8472"]
    }

    fn summary(&self, head: &Facts) -> String {
        view::summary(head)
    }

    fn examples(&self, _gpus: &[usize]) -> Vec<String> {
        vec!["kubectl get nodes".to_owned()]
    }
}

fn has_gpus(node: &Node) -> bool {
    node.shape.expected_gpus > 0
}
