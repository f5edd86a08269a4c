//! What one node's probe said.

use std::fmt;

use crate::{Sections, group};

use crate::health::Node;
use crate::health::parse::{Ran, nvlink, rdma, smi};

pub struct Machine {
    pub node: Node,
    pub sections: Sections,
    pub query: smi::Query,
    pub nvlinks: Vec<nvlink::Links>,
    pub ports: Vec<rdma::Port>,
    pub fabric: Option<Fabric>,
}

/// The ports that carry jobs: of the active ones, the kind with the most bandwidth in all. The others are taken to
/// be for storage and management.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fabric {
    pub gigabits: u64,
    pub ports: usize,
    /// As the kernel writes it.
    pub rate: String,
    pub link_layer: String,
}

impl fmt::Display for Fabric {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} x {} Gb/s {}", self.ports, self.rate, self.link_layer)
    }
}

impl Machine {
    pub fn new(node: Node, sections: Sections) -> Self {
        let ports = rdma::parse(sections.text("rdma"));
        // A node that should have no GPU, such as one in an allocation without any, is not judged on them.
        let query = if node.gpus == Some(0) { smi::Query::default() } else { smi::parse(sections.text("gpus")) };
        Self { nvlinks: nvlink::parse(sections.text("nvlink")), fabric: fabric(&ports), query, ports, node, sections }
    }

    pub fn name(&self) -> &str {
        &self.node.name
    }

    pub fn ran(&self, section: &str) -> Ran {
        Ran::of(&self.sections, section)
    }

    pub fn fact(&self, key: &str) -> Option<&str> {
        self.sections.value("host", key)
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.fact(key)?.parse().ok()
    }

    pub fn has(&self, key: &str) -> bool {
        self.sections.flag("host", key)
    }

    pub fn gpus(&self) -> &[smi::Gpu] {
        &self.query.gpus
    }

    pub fn model(&self) -> Option<&str> {
        self.gpus().first().map(smi::Gpu::name)
    }

    pub fn is_simulated(&self) -> bool {
        self.model().is_some_and(|model| model.contains("simulated"))
    }

    pub fn has_real_gpus(&self) -> bool {
        !self.gpus().is_empty() && !self.is_simulated()
    }

    /// Nodes of one kind should be alike in everything else.
    pub fn kind(&self) -> (Option<&str>, Option<u32>) {
        (self.model(), self.node.gpus)
    }

    /// The NVLink domain that spans several nodes, if this one is in any.
    pub fn nvlink_domain(&self) -> Option<(&str, &str)> {
        let gpu = self.gpus().first()?;
        let cluster = gpu.get("Fabric/ClusterUUID").filter(|id| id.contains(|c: char| !"0-".contains(c)))?;
        Some((cluster, gpu.get("Fabric/CliqueId").unwrap_or_default()))
    }
}

fn fabric(ports: &[rdma::Port]) -> Option<Fabric> {
    let active = ports.iter().filter(|port| port.is_active());
    let kinds = group::alike(active, |a, b| (a.rate.to_bits(), &a.link_layer) == (b.rate.to_bits(), &b.link_layer));
    let fabric = |ports: Vec<&rdma::Port>| Fabric {
        gigabits: ports.iter().map(|port| port.rate).sum::<f64>() as u64,
        ports: ports.len(),
        rate: ports[0].rate.to_string(),
        link_layer: ports[0].link_layer.clone(),
    };
    kinds.into_iter().map(fabric).max()
}
