//! The cluster file, and the validated [`Cluster`] that it describes.

pub mod driver;
mod environment;
mod error;
pub mod existing_slurm;
mod file;
pub mod gke;
mod host;
mod hosts;
mod inventory;
pub mod k3s;
pub mod kubernetes;
mod masked;
pub mod monitoring;
mod outline;
pub mod ray;
pub mod slurm;
pub mod toolkit;
pub mod users;
mod validate;
mod yaml;

use std::collections::BTreeMap;

use ipnet::Ipv4Net;
use serde_json::Value;

pub use self::environment::{Environment, Setting, check_variable_name};
pub use self::error::FileError;
use self::existing_slurm::SlurmTarget;
use self::gke::GkeTarget;
pub use self::host::Host;
use self::kubernetes::{Build, KubernetesTarget, Slinky};
pub use self::masked::masked;
pub(crate) use self::outline::Outline;
use self::validate::{accept, checked, choice, each, entries, node_names, number, numbers, package_names, required};
pub use self::validate::{check_name, check_sandbox};
use self::yaml::choices;
pub(crate) use self::yaml::{At, Fault, OneOrMany, Word};
use crate::{Choice, NodeName};

pub const MAX_FILE_BYTES: usize = 1024 * 1024;
pub const MAX_NODES: usize = 1024;

/// Reads a cluster file. `path` only labels errors.
pub fn parse(path: &str, bytes: &[u8]) -> Result<Cluster, FileError> {
    parse_with(path, bytes, &|_| Err("no other file can be read here".to_owned()))
}

/// Gives the bytes of a file that the cluster file names, or says why it cannot.
pub type Reader<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>, String>;

/// As [`parse`], for a file that may name an inventory.
pub fn parse_with(path: &str, bytes: &[u8], read: Reader) -> Result<Cluster, FileError> {
    let text = text(path, bytes)?;
    let cluster = yaml::read(&text).and_then(|file| validate::cluster(file, &text, read));
    cluster.map_err(|fault| FileError::new(path, &text, fault))
}

/// The text of a cluster file, whichever way an editor encoded it.
pub fn text(path: &str, bytes: &[u8]) -> Result<String, FileError> {
    yaml::decode(bytes).map_err(|fault| FileError::new(path, "", fault))
}

/// Every value of a cluster file that may be the path of another file, whichever setting holds it.
pub fn possible_paths(text: &str) -> Vec<String> {
    let mut file: Value = yaml::read(text).unwrap_or_default();
    // An output is often called after its cluster.
    file.as_object_mut().map(|settings| settings.remove("name"));
    let (mut waiting, mut found) = (vec![file], Vec::new());
    while let Some(value) = waiting.pop() {
        match value {
            Value::String(text) => found.push(text),
            Value::Array(values) => waiting.extend(values),
            Value::Object(settings) => waiting.extend(settings.into_values()),
            _ => {}
        }
    }
    found
}

/// The JSON Schema of the cluster file.
pub fn schema() -> Value {
    schemars::schema_for!(file::ClusterFile).to_value()
}

/// A cluster file with its defaults filled in and its host ranges expanded.
#[derive(Debug, Clone, PartialEq)]
pub struct Cluster {
    pub name: String,
    pub target: Target,
    pub stack: StackName,
    pub subnet: Option<Ipv4Net>,
    pub wireguard: bool,
    pub open_firewall: bool,
    pub shared: SharedMode,
    /// `SERVER:/PATH`, in place of `shared`.
    pub shared_from: Option<String>,
    pub driver: Option<driver::Driver>,
    pub hardware: Vec<HardwareOverride>,
    pub mpi: bool,
    pub pdsh: bool,
    pub py_spy: bool,
    pub python: bool,
    pub rsync: bool,
    /// The packages that nodes go without, since the bundle in use is from before they had them.
    pub not_bundled: Vec<&'static str>,
    pub extra_packages: Vec<String>,
    pub package_route: PackageRoute,
    /// Another path that leads to `/etc/inspan`.
    pub link: Option<String>,
    pub users: Vec<users::User>,
    pub shared_homes: bool,
    /// Variables for every job.
    pub env: Environment,
    pub check: crate::health::Settings,
    pub monitoring: Option<monitoring::Settings>,
    pub slurm: slurm::Settings,
    pub ray: ray::Settings,
    pub k3s: k3s::Settings,
    pub slinky: Slinky,
    pub build: Build,
}

impl Cluster {
    /// Whether a job is a pod of its own, and so has an image.
    pub fn runs_images(&self) -> bool {
        self.stack == StackName::Kubernetes || (self.target.is_kubernetes() && self.stack == StackName::None)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Target {
    Ssh(SshTarget),
    Sandbox(SandboxTarget),
    Slurm(Box<SlurmTarget>),
    Kubernetes(Box<KubernetesTarget>),
    Gke(Box<GkeTarget>),
}

impl Target {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Ssh(_) => "ssh",
            Self::Sandbox(_) => "sandbox",
            Self::Slurm(_) => "slurm",
            Self::Kubernetes(_) => "kubernetes",
            Self::Gke(_) => "gke",
        }
    }

    /// Whether inspan sets the nodes up itself, and so gives them the base.
    pub fn is_machines(&self) -> bool {
        matches!(self, Self::Ssh(_) | Self::Sandbox(_))
    }

    /// Whether the stack runs in pods.
    pub fn is_kubernetes(&self) -> bool {
        matches!(self, Self::Kubernetes(_) | Self::Gke(_))
    }

    /// That of the pods with GPUs, as in `arm64`, where the file tells.
    pub fn architecture(&self) -> Option<&'static str> {
        match self {
            Self::Kubernetes(kubernetes) => kubernetes.settings.architecture,
            Self::Gke(gke) => Some(gke.cloud.machine.architecture.word()),
            _ => None,
        }
    }

    /// What can run there.
    pub fn stacks(&self) -> &'static [StackName] {
        match self {
            Self::Ssh(_) | Self::Sandbox(_) => {
                &[StackName::None, StackName::Slurm, StackName::Kubernetes, StackName::Ray]
            }
            Self::Kubernetes(_) | Self::Gke(_) => &[StackName::None, StackName::Slurm, StackName::Ray],
            Self::Slurm(_) => &[StackName::None, StackName::Ray],
        }
    }

    pub fn node_count(&self) -> usize {
        match self {
            Self::Ssh(ssh) => ssh.hosts.len(),
            Self::Sandbox(sandbox) => sandbox.nodes as usize,
            Self::Slurm(slurm) => slurm.nodes as usize,
            Self::Kubernetes(kubernetes) => kubernetes.settings.nodes as usize,
            Self::Gke(gke) => gke.cloud.nodes as usize,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct SshTarget {
    /// Never empty. The first is the head.
    pub hosts: Vec<Host>,
    /// The private keys that an inventory names, by [`Host::place`]. As written: relative to the cluster file.
    pub keys: BTreeMap<(String, u16), String>,
    /// As written: relative to the cluster file.
    pub config: Option<String>,
    pub accept_new_host_keys: bool,
    /// Never a plain value.
    pub sudo_password: Option<Setting>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SandboxTarget {
    pub nodes: u32,
    pub gpus: u32,
    pub os: Os,
    pub internet: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct HardwareOverride {
    /// Empty means every node.
    pub nodes: Vec<NodeName>,
    pub gpus: Option<u32>,
    pub cpus: Option<u32>,
    pub memory_gib: Option<u32>,
}

/// Raw `Key=value` settings for a stack's own configuration file.
pub type RawSettings = BTreeMap<String, String>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum StackName {
    #[default]
    None,
    Slurm,
    Kubernetes,
    Ray,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum SharedMode {
    #[default]
    Auto,
    Nfs,
    Existing,
    None,
}

/// Who downloads packages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum PackageRoute {
    #[default]
    Auto,
    Nodes,
    Operator,
}

/// The supported operating systems.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, strum::IntoStaticStr, strum::VariantArray)]
pub enum Os {
    #[default]
    #[strum(serialize = "debian-12")]
    Debian12,
    #[strum(serialize = "debian-13")]
    Debian13,
    #[strum(serialize = "ubuntu-22.04")]
    Ubuntu2204,
    #[strum(serialize = "ubuntu-24.04")]
    Ubuntu2404,
}
