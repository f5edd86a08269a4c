//! What a cluster on Kubernetes is to be, whichever target supplied it.

pub(crate) mod names;
mod parts;
mod section;
mod stacks;

use std::collections::BTreeMap;

use serde_json::Value;

pub use self::names::check_image;
pub(crate) use self::parts::{ChartSection, RegistrySection, Selector, charts, check_one_login, labels};
pub(crate) use self::section::Section;
pub use self::stacks::{Accounting, Build, Head, Slinky};
pub(crate) use self::stacks::{BuildSection, SlinkySection};
use crate::objects::{Item, Pod, SecretSource};
use crate::spec::{At, Fault};

/// The keys of `charts` in the cluster file.
pub const CHARTS: [&str; 6] =
    ["kuberay-operator", "cert-manager", "slurm-operator-crds", "slurm-operator", "slurm", "multus"];
/// It has GNU tar and bash, which `cp` and `ssh` need.
const HELPER_IMAGE: &str = "docker.io/library/debian:13-slim";

#[derive(Debug, Clone, PartialEq)]
pub struct KubernetesTarget {
    /// As written: relative to the cluster file.
    pub kubeconfig: Option<String>,
    pub context: Option<String>,
    pub settings: Settings,
}

/// Amounts are in [thousandths](crate::objects::quantity).
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Settings {
    pub namespace: String,
    pub nodes: u32,
    pub workers: Pool,
    /// For operators, and the pods that take no GPU.
    pub management: Pool,
    /// For the state of Slurm's controller.
    pub state_class: Option<String>,
    pub gpus: Option<u32>,
    pub cpu: Option<i64>,
    pub memory: Option<i64>,
    pub shared_memory: Option<i64>,
    pub architecture: Option<&'static str>,
    pub host_network: bool,
    pub interface: Option<String>,
    pub runtime_class: Option<String>,
    /// Nodes come when pods ask for them.
    pub autoscaling: bool,
    /// For `run` without `--image`.
    pub job_image: Option<String>,
    /// Kueue's LocalQueue for jobs.
    pub queue: Option<String>,
    pub helper_image: String,
    pub pull: Option<Pull>,
    pub volume: Option<Volume>,
    pub fabric: Fabric,
    /// By the chart's name.
    pub charts: BTreeMap<String, ChartOverride>,
    /// Laid over every pod that takes GPUs, in order.
    pub worker_patches: Vec<Pod>,
    /// Ray's workers, where they are not all alike. Their nodes add up to `nodes`.
    pub divisions: Vec<Division>,
    /// Ray is ready only once a task on each node has started CUDA and counted its GPUs.
    pub proves_cuda: bool,
    /// More objects, releases and manifests. They are applied in order, before the stack, and removed after it.
    pub extras: Vec<Item>,
}

/// Workers that have a pod template of their own.
#[derive(Debug, Clone, PartialEq)]
pub struct Division {
    pub name: String,
    pub nodes: u32,
    pub patch: Pod,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Pool {
    pub selector: BTreeMap<String, String>,
    pub tolerations: Vec<Value>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Pull {
    Existing(String),
    Login { server: String, username: String, password: SecretSource },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Volume {
    Claim {
        size: i64,
        class: Option<String>,
    },
    /// Someone else's claim, which is only used.
    Existing(String),
    Nfs {
        server: String,
        path: String,
        size: i64,
        options: Vec<String>,
    },
    /// The nodes' own `/shared`.
    Host,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Fabric {
    /// The names of the RDMA interfaces, each of which moves into the worker's pod.
    pub nics: Vec<String>,
    pub mtu: Option<Mtu>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Mtu {
    pub bytes: u32,
    pub interface: String,
    /// The key of a taint with which new nodes start, and which goes once they are tuned.
    pub startup_taint: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ChartOverride {
    pub location: Option<String>,
    pub repository: Option<String>,
    pub version: Option<String>,
    pub values: Value,
    /// The cluster has it, though inspan cannot see it.
    pub present: bool,
}

impl Settings {
    pub fn new(namespace: &str, nodes: u32) -> Self {
        Self { namespace: namespace.to_owned(), nodes, helper_image: HELPER_IMAGE.to_owned(), ..Self::default() }
    }

    pub(crate) fn check_shared_memory(&self, written: &Option<At<String>>) -> Result<(), Fault> {
        match written.as_ref().filter(|_| self.memory.is_some() && self.shared_memory > self.memory) {
            Some(size) => Err(size.refuse("`shared_memory` is more than `memory`, which it is part of", "lower it")),
            None => Ok(()),
        }
    }
}
