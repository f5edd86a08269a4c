//! What runs on a cluster. A stack is one folder here, one entry in [`ALL`] and one arm in [`get`].

pub mod base;
pub mod k3s;
pub mod monitoring;
pub mod ray;
pub mod slurm;

use std::collections::{BTreeMap, BTreeSet};

use super::plan::{Nodes, Step};
use crate::machines::{Facts, Fleet, Machine, Node, Packages, Resource};
use crate::secret::Secret;
use crate::{Cluster, Harm, NodeName, Problem, Script, StackName, Status, Work};

pub const ALL: [&dyn Stack; 4] = [&base::Base, &slurm::Slurm, &k3s::K3s, &ray::Ray];

pub trait Stack: Sync {
    /// A script that adds the stack's own sections to the facts.
    fn probe(&self) -> Option<&'static str> {
        None
    }

    /// Why this machine must not be given the stack.
    fn conflict(&self, _facts: &Facts) -> Option<Problem> {
        None
    }

    /// Why these machines cannot run the stack together.
    fn disagreements(&self, _cluster: &Cluster, _machines: &[Machine]) -> Vec<Problem> {
        Vec::new()
    }

    fn warnings(&self, _fleet: &Fleet) -> Vec<String> {
        Vec::new()
    }

    fn secrets(&self) -> &'static [Secret];

    fn packages(&self, fleet: &Fleet, node: &Node) -> BTreeSet<String>;

    fn resources(&self, fleet: &Fleet) -> Result<Vec<Resource>, Problem>;

    /// What would end with this node. It has no `facts` if it does not answer.
    fn work(&self, head: &Facts, node: NodeName, facts: Option<&Facts>) -> Work;

    /// What runs on this node now. Work that waits is left out, since it outlasts a reboot.
    fn running(&self, head: &Facts, node: NodeName, facts: Option<&Facts>) -> Work {
        self.work(head, node, facts)
    }

    /// What a step on a node that stays would cost, beyond what `ends_work` and `end_work` declare.
    fn harm(&self, step: &Step, head: &Facts, nodes: &Nodes) -> Option<Harm>;

    /// What the stack itself holds against a node now.
    fn trouble(&self, _head: &Facts, _node: NodeName) -> Option<String> {
        None
    }

    /// As `trouble`, for a node that is drained and has rebooted: why it could not take jobs even if it were returned.
    fn absence(&self, head: &Facts, node: NodeName) -> Option<String> {
        self.trouble(head, node)
    }

    /// For the head: keeps new work off nodes that are leaving, and lets their jobs finish.
    fn drain(&self, _nodes: &[NodeName]) -> Option<Script> {
        None
    }

    /// Ports on which it listens at every address and asks for no credential, as nftables writes them.
    fn unguarded_ports(&self, _cluster: &Cluster) -> &'static [&'static str] {
        &[]
    }

    /// The interfaces of its own network, which a node's firewall must let in and through.
    fn own_links(&self) -> &'static [&'static str] {
        &[]
    }

    /// Says how many of the GPUs are free, if it can tell.
    fn count_free_gpus(&self, _head: &Facts, _status: &mut Status) {}

    /// One line on a cluster that has no trouble.
    fn summary(&self, head: &Facts) -> String;

    /// Commands for the head that show the stack at work, given the GPUs of each node.
    fn examples(&self, gpus: &[usize]) -> Vec<String>;
}

pub fn get(name: StackName) -> &'static dyn Stack {
    match name {
        StackName::None => &base::Base,
        StackName::Slurm => &slurm::Slurm,
        StackName::Kubernetes => &k3s::K3s,
        StackName::Ray => &ray::Ray,
    }
}

/// The base, and the stack on top of it.
pub(super) fn layers(name: StackName) -> impl Iterator<Item = &'static dyn Stack> {
    std::iter::once(get(StackName::None)).chain((name != StackName::None).then(|| get(name)))
}

/// Those that the head keeps.
pub fn secrets(cluster: &Cluster) -> impl Iterator<Item = Secret> {
    let of_layers = layers(cluster.stack).flat_map(|layer| layer.secrets()).copied();
    of_layers
        .chain(base::team::secrets(cluster))
        .chain(cluster.wireguard.then_some(base::mesh::SEED))
        .chain(monitoring::secrets(cluster))
}

/// Asks every stack, since the file may have dropped the one that is running.
pub fn work(head: &Facts, node: NodeName, facts: Option<&Facts>) -> Work {
    ALL.iter().map(|stack| stack.work(head, node, facts)).collect()
}

/// Everything that the fleet's nodes should have.
pub fn desired(fleet: &Fleet) -> Result<Vec<Resource>, Problem> {
    let cluster = &fleet.cluster;
    let mut resources = Vec::new();
    for node in fleet.nodes() {
        let mut names: BTreeSet<String> = layers(cluster.stack).flat_map(|layer| layer.packages(fleet, node)).collect();
        names.extend(cluster.extra_packages.iter().cloned());
        names.extend(monitoring::packages(fleet, node));
        let extra = cluster.extra_packages.iter().cloned().chain(slurm::packages_with_data(fleet, node)).collect();
        let packages = Packages { names: names.into_iter().collect(), extra };
        // Packages may come by way of the head.
        let install = Resource::packages(node.name, packages).after(base::ssh_route(node, fleet.head()));
        let install = install.after_own(monitoring::before_packages(fleet));
        resources.push(install.after_own(base::driver::before_packages()).after_own([slurm::before_packages()]));
    }
    resources.extend(base::head_store(fleet, secrets(cluster)));
    for layer in layers(cluster.stack) {
        resources.extend(layer.resources(fleet)?);
    }
    resources.extend(monitoring::resources(fleet)?);
    base::mesh::come_first(&mut resources);
    // What is planned for the others includes a node that is away, but nothing can be done on it.
    let away: BTreeSet<NodeName> = fleet.nodes().iter().filter(|node| node.is_away).map(|node| node.name).collect();
    resources.retain(|resource| !away.contains(&resource.node));
    Ok(resources)
}

/// Each value with a host that has it, if there are several.
fn differing(machines: &[Machine], value: impl Fn(&Facts) -> Option<String>) -> Option<String> {
    let holders: BTreeMap<_, _> =
        machines.iter().rev().filter_map(|machine| Some((value(&machine.facts)?, &machine.host))).collect();
    (holders.len() > 1)
        .then(|| holders.iter().map(|(value, host)| format!("{value} on {host}")).collect::<Vec<_>>().join(", "))
}
