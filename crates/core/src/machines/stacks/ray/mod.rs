//! Ray on machines: a head and workers under systemd, as the login user, with a token.

pub mod closing;
mod environment;
mod service;

use std::collections::BTreeSet;

use super::{Stack, base, differing};
use crate::jobs::free;
use crate::jobs::ray::{self, Answer, RayJob, RayNode};
use crate::machines::plan::{Nodes, Step};
use crate::machines::{Facts, Fleet, Machine, Node, Resource, own_python, unit_id};
use crate::secret::{Secret, Shape};
use crate::spec::ray::{Access, Python};
use crate::{Cluster, Harm, NodeName, Problem, Status, Work, counted};

/// On the head.
pub const DASHBOARD: &str = "127.0.0.1:8265";
pub const TOKEN_PATH: &str = "/etc/inspan/ray/token";
/// Runs a task on each node that it is given as `ADDRESS=GPUS`.
pub const PROOF: &str = include_str!("scripts/prove.py");
/// Defines the bash function `launch_ray`.
pub(crate) const LAUNCH: &str = include_str!("scripts/launch.sh");
const TOKEN: Secret = Secret { name: "ray_token", shape: Shape::Random(32) };
const UNIT: &str = "inspan-ray.service";
const SILENT: &str = "Ray's dashboard does not answer";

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
        let pythons = differing(machines, |facts| Some(own_python(facts).to_owned()));
        let Some(list) = pythons.filter(|_| cluster.ray.python == Python::Own) else { return Vec::new() };
        let cause = format!("Ray needs one Python everywhere, but the hosts have {list}");
        vec![Problem::preflight(cause, "choose one, as in `ray: {python: \"3.12\"}`")]
    }

    fn warnings(&self, fleet: &Fleet) -> Vec<String> {
        let warning = "`ray.auth` is false, so anyone who reaches a node's ports can run code there";
        (fleet.cluster.ray.access() == Access::Open).then(|| warning.to_owned()).into_iter().collect()
    }

    fn secrets(&self) -> &'static [Secret] {
        &[TOKEN]
    }

    fn packages(&self, fleet: &Fleet, _node: &Node) -> BTreeSet<String> {
        let certifies = fleet.cluster.ray.access() == Access::Certificates;
        let names = [environment::uses_own_python(fleet).then_some("python3"), certifies.then_some("openssl")];
        names.into_iter().flatten().map(str::to_owned).collect()
    }

    fn resources(&self, fleet: &Fleet) -> Result<Vec<Resource>, Problem> {
        let mut resources = Vec::new();
        for node in fleet.nodes() {
            resources.extend(environment::resources(fleet, node));
            resources.extend(service::resources(fleet, node)?);
        }
        Ok(resources)
    }

    /// Any job may have tasks on any node, and any actor may call another.
    fn work(&self, head: &Facts, node: NodeName, facts: Option<&Facts>) -> Work {
        let answer = |section| Answer::parse(head.sections.text(section));
        let jobs: Option<Vec<RayJob>> = answer("ray_jobs").and_then(|all| all.json().ok());
        let actors = jobs.as_ref().and_then(|jobs| ray::detached_actors(answer("ray_actors")?, jobs));
        let listed = Work::of(ray::unfinished(&jobs.unwrap_or_default()));
        let traces = [Some(head), facts].into_iter().flatten().flat_map(|facts| facts.sections.lines("ray_traces"));
        listed.and(match actors {
            Some(actors) => Work::of(actors),
            None if facts.is_none() && head.sections.has("ray_nodes") => {
                Work::Unknown(format!("{SILENT}, and neither does {node}"))
            }
            None => Work::unheard(SILENT, traces.filter(|title| !ray::is_helper(title.trim_start_matches("ray::")))),
        })
    }

    /// A drained worker's raylet ends by itself once it has no task, actor or object.
    fn running(&self, head: &Facts, node: NodeName, facts: Option<&Facts>) -> Work {
        let has_raylet = facts.is_some_and(|facts| facts.sections.value("ray", "running").is_some());
        match self.work(head, node, facts) {
            work if node == NodeName::HEAD => work,
            _ if !has_raylet => Work::Idle,
            Work::Idle if base::drain_of(head, node).is_some() => Work::Unknown("its raylet has not left".to_owned()),
            work => work,
        }
    }

    /// Whatever causes the restart. The head's takes every node's work with it.
    fn harm(&self, step: &Step, _head: &Facts, nodes: &Nodes) -> Option<Harm> {
        let hit = nodes.iter().filter(|(node, _)| step.node == NodeName::HEAD || **node == step.node);
        step.interrupts(&unit_id(UNIT)).then(|| Harm::ending(&hit.map(|(_, state)| state.work.clone()).collect()))?
    }

    fn trouble(&self, head: &Facts, node: NodeName) -> Option<String> {
        let nodes = match nodes(head) {
            Ok(nodes) => nodes,
            Err(why) => return (node == NodeName::HEAD).then_some(why),
        };
        let member = head.roster.as_ref()?.member(node)?;
        if let Some(drained) = base::Base.trouble(head, node) {
            return Some(drained);
        }
        match nodes.iter().find(|alive| alive.address == member.address.to_string()) {
            None => Some("it is not alive in Ray".to_owned()),
            Some(alive) if alive.gpus as usize == member.gpus => None,
            Some(alive) => Some(format!("Ray has {} there, not {}", counted(alive.gpus as usize, "GPU"), member.gpus)),
        }
    }

    /// A drained worker does not join.
    fn absence(&self, head: &Facts, _node: NodeName) -> Option<String> {
        nodes(head).err()
    }

    fn unguarded_ports(&self, cluster: &Cluster) -> &'static [&'static str] {
        // Ray's metrics never ask for the token.
        if cluster.ray.access() == Access::Token {
            &["tcp dport 6386-6388"]
        } else {
            &["tcp dport 2050-2999", "tcp dport 6379-6388"]
        }
    }

    fn count_free_gpus(&self, head: &Facts, status: &mut Status) {
        status.count_taken(free::taken_in_ray(head.sections.text("ray_usage")));
    }

    fn summary(&self, head: &Facts) -> String {
        let nodes = nodes(head).unwrap_or_default();
        let gpus = nodes.iter().map(|node| node.gpus as usize).sum();
        let version = head.sections.value("ray", "version").unwrap_or_default();
        format!("Ray {version}: {} alive, {}", counted(nodes.len(), "node"), counted(gpus, "GPU"))
    }

    fn examples(&self, _gpus: &[usize]) -> Vec<String> {
        vec!["ray status".to_owned()]
    }
}

/// Those that Ray's head has as alive.
fn nodes(head: &Facts) -> Result<Vec<RayNode>, String> {
    ray::living_nodes(Answer::parse(head.sections.text("ray_nodes")).ok_or(SILENT)?)
}
