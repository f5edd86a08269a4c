//! What all the probes said, so that a node can be compared with its peers.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Machine;
use crate::health::round::{Outputs, sections};
use crate::health::{Cluster, Settings, Thresholds};

pub struct Fleet {
    pub cluster: Cluster,
    pub settings: Settings,
    /// The nodes whose probe ran to its end.
    pub machines: Vec<Machine>,
    /// The others, each with the reason.
    pub silent: Vec<(String, String)>,
    pub elapsed: Duration,
}

impl Fleet {
    pub fn new(cluster: Cluster, settings: Settings, outputs: &Outputs, elapsed: Duration) -> Self {
        let (mut machines, mut silent) = (Vec::new(), Vec::new());
        for node in &cluster.nodes {
            match sections(outputs, &node.name) {
                Ok(said) if said.has("host") && said.has("end") => machines.push(Machine::new(node.clone(), said)),
                Ok(_) => silent.push((node.name.clone(), "its output was cut short".to_owned())),
                Err(why) => silent.push((node.name.clone(), why)),
            }
        }
        Self { cluster, settings, machines, silent, elapsed }
    }

    pub fn limits(&self) -> &Thresholds {
        &self.settings.thresholds
    }

    /// The nodes of the same kind, this one included.
    pub fn peers<'a>(&'a self, machine: &'a Machine) -> impl Iterator<Item = &'a Machine> {
        let kind = machine.kind();
        self.machines.iter().filter(move |peer| peer.kind() == kind)
    }

    pub fn has_simulated_gpus(&self) -> bool {
        self.machines.iter().any(Machine::is_simulated)
    }

    /// Whether the nodes are containers on one machine, and so compete for its processors.
    pub fn shares_one_kernel(&self) -> bool {
        let boot = self.machines.first().and_then(|machine| machine.fact("boot"));
        self.machines.len() > 1 && boot.is_some() && self.machines.iter().all(|machine| machine.fact("boot") == boot)
    }
}

/// The value that occurs most, and how often. Of several, the greatest: hardware fails by losing something.
pub fn commonest<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<(T, usize)> {
    let mut counts = BTreeMap::new();
    for value in values {
        *counts.entry(value).or_insert(0) += 1;
    }
    counts.into_iter().max_by_key(|(_, count)| *count)
}
