//! Ray on machines: a head and workers under systemd, as the login user, with a token.

mod environment;
mod service;
mod view;

use std::collections::BTreeSet;

use super::Stack;
use crate::machines::facts::Facts;
use crate::machines::fleet::{Fleet, Machine, Node};
use crate::machines::plan::{Nodes, Step};
use crate::machines::resource::{Resource, unit_id};
use crate::secret::{Secret, Shape};
use crate::spec::Cluster;
use crate::spec::ray::has_tokens;
use crate::{Harm, NodeName, Problem, Work};

/// On the head.
pub const DASHBOARD: &str = "127.0.0.1:8265";
pub const TOKEN_PATH: &str = "/etc/inspan/ray/token";
/// Runs a task on each node that it is given as `ADDRESS=GPUS`.
pub const PROOF: &str = include_str!("scripts/prove.py");
/// Defines the bash function `launch_ray`.
pub(crate) const LAUNCH: &str = include_str!("scripts/launch.sh");
const TOKEN: Secret = Secret { name: "ray_token", shape: Shape::Random(32) };
const UNIT: &str = "inspan-ray.service";

pub struct Ray;

impl Stack for Ray {
    fn probe(&self) -> Option<&'static str> {
        Some(concat!(include_str!("../../../jobs/scripts/ray-http.sh"), include_str!("scripts/probe.sh")))
    }

    fn conflict(&self, facts: &Facts) -> Option<Problem> {
        let daemon = facts.sections.value("ray", "running").filter(|_| !facts.owns(&unit_id(UNIT)))?;
        let fix = "stop it, or leave this host out; inspan never replaces one";
        Some(Problem::preflight(format!("runs a Ray that is not ours ({daemon})"), fix))
    }

    fn disagreements(&self, cluster: &Cluster, machines: &[Machine]) -> Vec<Problem> {
        environment::disagreement(&cluster.ray, machines).into_iter().collect()
    }

    fn warnings(&self, fleet: &Fleet) -> Vec<String> {
        let version = &fleet.cluster.ray.version;
        let warning = format!("Ray {version} takes no token, so anyone who reaches a node's ports can run code there");
        (!has_tokens(version)).then_some(warning).into_iter().collect()
    }

    fn secrets(&self) -> &'static [Secret] {
        &[TOKEN]
    }

    fn packages(&self, fleet: &Fleet, _node: &Node) -> BTreeSet<String> {
        environment::uses_own_python(fleet).then(|| "python3".to_owned()).into_iter().collect()
    }

    fn resources(&self, fleet: &Fleet) -> Result<Vec<Resource>, Problem> {
        let mut resources = Vec::new();
        for node in fleet.nodes() {
            resources.extend(environment::resources(fleet, node));
            resources.extend(service::resources(fleet, node)?);
        }
        Ok(resources)
    }

    fn work(&self, head: &Facts, node: NodeName, facts: Option<&Facts>) -> Work {
        view::work(head, node, facts)
    }

    /// Whatever causes the restart. The head's takes every node's work with it.
    fn harm(&self, step: &Step, _head: &Facts, nodes: &Nodes) -> Option<Harm> {
        let hit = nodes.iter().filter(|(node, _)| step.node == NodeName::HEAD || **node == step.node);
        step.interrupts(&unit_id(UNIT)).then(|| Harm::ending(&hit.map(|(_, state)| state.work.clone()).collect()))?
    }

    fn trouble(&self, head: &Facts, node: NodeName) -> Option<String> {
        view::trouble(head, node)
    }

    fn unguarded_ports(&self, cluster: &Cluster) -> &'static [&'static str] {
        // Its metrics never ask for the token.
        if has_tokens(&cluster.ray.version) { &["tcp dport 6386-6388"] } else { &["tcp dport 6379-8199"] }
    }

    fn summary(&self, head: &Facts) -> String {
        view::summary(head)
    }

    fn examples(&self, _gpus: &[usize]) -> Vec<String> {
        vec!["ray status".to_owned()]
    }
}
