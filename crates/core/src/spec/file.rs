//! The cluster file as it is written. The comments on fields become the descriptions in the JSON Schema.

use schemars::JsonSchema;
use serde::Deserialize;

use super::environment::{EnvironmentSection, Written};
use super::kubernetes::{self, BuildSection, SlinkySection};
use super::yaml::{At, OneOrMany, Word};
use super::{Os, PackageRoute, SharedMode, StackName, driver, existing_slurm, gke, k3s, monitoring, ray, slurm, users};

/// An inspan cluster: where it runs and what runs there.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ClusterFile {
    /// The format of this file: 1.
    #[schemars(range(min = 1, max = 1))]
    pub version: At<u32>,
    /// Lower-case letters, digits and hyphens, starting with a letter; at most 40.
    #[schemars(pattern(r"^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$"))]
    pub name: At<String>,
    /// Where the cluster runs: exactly one of these.
    pub target: At<TargetSection>,
    /// What runs on top of the base. Default: none.
    pub stack: Option<Word<StackName>>,
    /// The private network between the nodes.
    pub network: Option<At<NetworkSection>>,
    /// Where /shared comes from. Default: auto, which keeps a mount that all nodes have and else uses NFS from the head.
    /// Also nfs, existing, none, or an outside NFS server as SERVER:/PATH.
    #[schemars(with = "Option<String>")]
    pub shared: Option<Word<SharedMode>>,
    /// An NVIDIA driver for machines that have none.
    pub driver: Option<At<driver::Section>>,
    /// Corrections to what is detected. Later entries win.
    pub hardware: Option<At<Vec<HardwareSection>>>,
    /// Programs to install where they are missing.
    pub tools: Option<At<ToolsSection>>,
    /// More packages, and the way that packages reach the nodes.
    pub packages: Option<At<PackagesSection>>,
    /// A path to link to /etc/inspan, for scripts that were written for a provider's folder.
    pub link: Option<At<String>>,
    /// People who get an account, with one id, on every node.
    pub users: Option<At<Vec<users::Section>>>,
    /// Give those users their homes in /shared/home. Default: false.
    pub shared_homes: Option<At<bool>>,
    /// Variables for every job. A secret is named, as {env: HF_TOKEN} or {file: PATH}, and read when a job starts.
    pub env: Option<EnvironmentSection>,
    /// Limits and floors for `inspan check`, in place of those that are derived.
    pub check: Option<At<crate::health::Settings>>,
    /// Prometheus, with 30 days of history and alerts. `monitoring: {}` switches it on.
    pub monitoring: Option<At<monitoring::Section>>,
    /// Settings for `stack: slurm`.
    pub slurm: Option<At<slurm::Section>>,
    /// Settings for `stack: ray`.
    pub ray: Option<At<ray::Section>>,
    /// Settings for `stack: kubernetes`, which is k3s.
    pub kubernetes: Option<At<k3s::Section>>,
    /// More settings for `stack: slurm` on Kubernetes.
    pub slinky: Option<At<SlinkySection>>,
    /// What goes into the images that `image build` makes for Ray or Slurm on Kubernetes.
    pub build: Option<At<BuildSection>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TargetSection {
    /// Your own machines.
    pub ssh: Option<At<SshSection>>,
    /// Containers on this machine, with simulated GPUs.
    pub sandbox: Option<At<SandboxSection>>,
    /// An existing Slurm cluster, on which you need no root.
    pub slurm: Option<At<existing_slurm::Section>>,
    /// An existing Kubernetes cluster.
    pub kubernetes: Option<At<kubernetes::Section>>,
    /// A new cluster on Google Kubernetes Engine.
    pub gke: Option<At<gke::Section>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SshSection {
    /// Each is [USER@]HOST[:PORT] and may hold ranges, as in ubuntu@gpu-[01-08]. The first is the head. At most 1,024.
    pub hosts: Option<OneOrMany>,
    /// In place of `hosts`: a hostfile or an Ansible inventory, INI or YAML, relative to this file.
    pub inventory: Option<At<String>>,
    /// Only this group of the inventory. Default: all.
    pub group: Option<String>,
    /// Log in to every host as this user, whatever logins and keys `hosts` or the inventory name.
    pub user: Option<At<String>>,
    /// For a login whose sudo wants a password: {env: NAME} or {file: PATH}.
    pub sudo_password: Option<At<Written>>,
    /// An SSH configuration file, as for `ssh -F`, relative to this file.
    pub config: Option<At<String>>,
    /// Trust the host key of a machine on first contact. A changed key is still refused. Default: false.
    pub accept_new_host_keys: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SandboxSection {
    /// How many nodes, up to 200. Only this can change while the sandbox exists. Default: 2.
    pub nodes: Option<At<u32>>,
    /// Simulated GPUs on each node, up to 16. Default: 0.
    pub gpus: Option<At<u32>>,
    /// Default: debian-12.
    pub os: Option<Word<Os>>,
    /// Give the nodes a route out. Default: false.
    pub internet: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NetworkSection {
    /// An IPv4 range in which every node has an address; needed for a public or routed network.
    /// Default: the private subnet that all nodes share.
    pub subnet: Option<At<String>>,
    /// Make the private network, as a WireGuard mesh. `subnet` is then its range. Default: false.
    pub wireguard: Option<bool>,
    /// Let the nodes through each other's firewalls, where one is active. Default: true.
    pub open_firewall: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct HardwareSection {
    /// Node names, as in node-[0-3]. Default: every node.
    pub nodes: Option<OneOrMany>,
    /// Use only this many of the node's GPUs.
    pub gpus: Option<At<u32>>,
    /// Logical CPUs to schedule.
    pub cpus: Option<At<u32>>,
    /// Memory to schedule, in GiB.
    pub memory_gib: Option<At<u32>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ToolsSection {
    /// Open MPI, for mpirun. Default: true.
    pub mpi: Option<bool>,
    /// Default: true.
    pub pdsh: Option<bool>,
    /// py-spy, which reads the stacks of a job that hangs. Default: true.
    pub py_spy: Option<bool>,
    /// python3, the name `python` for it, and uv, where the machine has none of its own. Default: true.
    pub python: Option<bool>,
    /// For `inspan sync`. Default: true.
    pub rsync: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PackagesSection {
    /// More packages for every node, from the nodes' own apt sources.
    pub extra: Option<OneOrMany>,
    /// Who downloads. Default: auto, which is the nodes if they reach their sources and else this machine.
    pub via: Option<Word<PackageRoute>>,
}
