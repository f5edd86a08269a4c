//! Slurm's configuration files, fitted to the release, the cgroups and the hardware that they meet.

use serde_json::json;

use super::installation::{CGROUP_V2_SINCE, has_pmix, release};
use super::{associations, job_ids, logins};
use crate::machines::{Cpus, Fleet, Node};
use crate::spec::slurm::{Containers, Release};
use crate::template::render;
use crate::{NodeName, Problem};

const CGROUP_DISABLED_SINCE: Release = Release(24, 5);

/// The choices that hold for the whole cluster, since every node must have the same `slurm.conf`.
pub(super) struct SlurmConfig<'a> {
    fleet: &'a Fleet,
    release: Release,
    pmix: bool,
    /// False when the file states CPUs or memory, which the kernel may not have to give.
    detected: bool,
    pub unconfined_because: Option<String>,
}

impl<'a> SlurmConfig<'a> {
    pub fn of(fleet: &'a Fleet) -> Self {
        let release = release(fleet);
        let nodes = fleet.nodes();
        Self {
            fleet,
            release,
            pmix: nodes.iter().all(|node| has_pmix(fleet, node)),
            detected: !nodes.iter().any(|node| node.shape.overridden),
            unconfined_because: nodes.iter().find_map(|node| obstacle_to_cgroups(node, release)),
        }
    }

    pub fn partition(&self) -> &str {
        &self.fleet.cluster.slurm.partition
    }

    /// Debian 12's plugin opens `libpmix.so`, a name that only the development package provides.
    pub fn needs_pmix_link(&self) -> bool {
        self.pmix && self.release == Release(22, 5)
    }

    pub fn members(&self) -> Vec<NodeName> {
        self.fleet.nodes().iter().map(|node| node.name).collect()
    }

    /// The plugin, and the text of `topology.conf`.
    pub fn topology(&self) -> Option<(&'static str, String)> {
        self.fleet.cluster.slurm.layout.topology(&self.members(), self.release)
    }

    pub fn slurm_conf(&self) -> Result<String, Problem> {
        let nodes = self.fleet.nodes();
        let shapes: Vec<_> = nodes.iter().map(node_line).collect();
        let gpu_nodes = || nodes.iter().map(|node| &node.shape).filter(|shape| !shape.gpus.is_empty());
        // The smallest share, so that a job that asks for every GPU of any node still fits on it.
        let cpus_per_gpu = gpu_nodes()
            .map(|shape| shape.cpus.cores / shape.gpus.len() as u32 * (shape.cpus.logical / shape.cpus.cores))
            .min();
        let values = json!({
            "name": self.fleet.cluster.name,
            "head": { "hostname": self.fleet.head().facts.hostname, "address": self.fleet.head().address },
            "confined": self.unconfined_because.is_none(),
            "detected": self.detected,
            "first_job_id": job_ids::first(self.fleet),
            "pmix": self.pmix,
            "pyxis": self.fleet.cluster.slurm.containers == Containers::Enroot,
            "memory_per_cpu": nodes.iter().map(|node| (node.shape.memory_mib / u64::from(node.shape.cpus.logical)).max(1)).min(),
            "memory_per_gpu": gpu_nodes().map(|shape| shape.memory_mib / shape.gpus.len() as u64).min(),
            "cpus_per_gpu": cpus_per_gpu,
            "nodes": shapes,
            "partition": self.partition(),
            "partitions": self.fleet.cluster.slurm.layout.partition_lines(),
            "topology": self.topology().map(|(plugin, _)| plugin),
            "accounting": self.fleet.cluster.slurm.accounting,
            "fair_share": associations::are_kept(self.fleet),
            "limits": associations::has_limits(self.fleet),
            "login_hook": logins::are_confined(self.fleet).then_some(logins::HOOK),
        });
        Ok(self.with_raw_settings(&render(include_str!("templates/slurm.conf.j2"), values)?))
    }

    fn with_raw_settings(&self, defaults: &str) -> String {
        let raw = &self.fleet.cluster.slurm.conf;
        let replaced = |line: &str| {
            line.split_once('=').is_some_and(|(key, _)| raw.keys().any(|name| name.eq_ignore_ascii_case(key)))
        };
        let mut text: String = defaults.split_inclusive('\n').filter(|line| !replaced(line)).collect();
        if !raw.is_empty() {
            text.push_str("\n# From the cluster file.\n");
        }
        for (key, value) in raw.iter().filter(|(_, value)| !value.is_empty()) {
            let quote = if value.contains(' ') { "\"" } else { "" };
            text.push_str(&format!("{key}={quote}{value}{quote}\n"));
        }
        text
    }

    pub fn cgroup_conf(&self, node: &Node) -> Result<String, Problem> {
        let confined = self.unconfined_because.is_none();
        // Never left to Slurm to detect: it stops on hybrid cgroups. Unused, the v1 plugin loads on any system.
        let plugin = match (confined, node.facts.is("cgroup_v2")) {
            (true, true) => "cgroup/v2",
            (false, _) if self.release >= CGROUP_DISABLED_SINCE => "disabled",
            _ => "cgroup/v1",
        };
        let values = json!({ "plugin": plugin, "confined": confined, "detected": self.detected });
        render(include_str!("templates/cgroup.conf.j2"), values)
    }

    pub fn gres_conf(&self, node: &Node) -> Result<String, Problem> {
        // Unconfined, CUDA numbers the GPUs by their place on the bus, and a job may get another than the line names.
        let is_exact = self.detected && self.unconfined_because.is_none();
        let cores = cores_beside(node).filter(|_| is_exact).unwrap_or_default();
        let device = |(place, number)| json!({ "number": number, "cores": cores.get(place) });
        let devices: Vec<_> = node.shape.gpus.iter().enumerate().map(device).collect();
        render(include_str!("templates/gres.conf.j2"), json!({ "devices": devices }))
    }
}

/// For each GPU, the cores of its processor. Slurm takes only whole sockets. Where some have fewer GPUs than others,
/// a GPU's share of the node's cores would not fit beside it.
fn cores_beside(node: &Node) -> Option<Vec<String>> {
    let Cpus { logical, cores, sockets } = node.shape.cpus;
    let socket = |device| node.facts.gpus.sockets.get(device).copied();
    let places: Vec<u32> = node.shape.gpus.iter().map(socket).collect::<Option<_>>()?;
    let has_share = |socket| places.iter().filter(|place| **place == socket).count() * sockets as usize == places.len();
    let is_regular = sockets > 1 && cores.is_multiple_of(sockets) && logical.is_multiple_of(cores);
    let each = cores / sockets;
    let range = |socket: &u32| format!("{}-{}", socket * each, (socket + 1) * each - 1);
    (is_regular && (0..sockets).all(has_share)).then(|| places.iter().map(range).collect())
}

fn node_line(node: &Node) -> serde_json::Value {
    let cpus = node.shape.cpus;
    // Processors that mix core types, and virtual machines with an odd count, have no regular layout.
    let layout = (cpus.cores.is_multiple_of(cpus.sockets) && cpus.logical.is_multiple_of(cpus.cores)).then(
        || json!({ "sockets": cpus.sockets, "cores": cpus.cores / cpus.sockets, "threads": cpus.logical / cpus.cores }),
    );
    json!({
        "name": node.name,
        "address": node.address,
        "cpus": cpus.logical,
        "layout": layout,
        "memory": node.shape.memory_mib,
        "gpus": node.shape.gpus.len(),
    })
}

pub(super) fn obstacle_to_cgroups(node: &Node, release: Release) -> Option<String> {
    let v2 = node.facts.is("cgroup_v2");
    if !node.facts.is("cgroups_writable") || !node.facts.is("systemd") {
        Some(format!("{} may not manage cgroups", node.name))
    } else if v2 && release < CGROUP_V2_SINCE {
        Some(format!("Slurm {release} cannot use cgroup v2; name a newer one in `slurm.version`"))
    } else if v2 && !node.facts.sections.flag("slurm", "dbus") {
        Some(format!("{} does not run dbus, which Slurm needs for cgroup v2", node.name))
    } else {
        None
    }
}
