//! The known failures, which are data under `failures/`. `docs/known-failures.md` describes the fields.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::exception;
use crate::finding::{Candidate, Confidence, Fault, Role};
use crate::pattern::Pattern;

macro_rules! areas {
    ($($name:literal),*) => { [$(include_str!(concat!("../failures/", $name, ".toml"))),*] };
}

const AREAS: &[&str] = &areas![
    "accelerate",
    "apptainer",
    "apptainer-images",
    "apptainer-mounts",
    "attention",
    "bucket-mounts",
    "checkpoints",
    "cloud-provisioning",
    "compilers",
    "conda",
    "container-runtimes",
    "container-toolkit",
    "containers",
    "cuda",
    "cuda-builds",
    "cuda-init",
    "cuda-libraries",
    "cuda-memory",
    "data-loading",
    "datasets",
    "dcgm",
    "deepspeed",
    "device-plugin",
    "disks",
    "distributed",
    "docker",
    "driver",
    "driver-install",
    "efa",
    "enroot",
    "exceptions",
    "external-programs",
    "fabric-manager",
    "files",
    "fine-tuning",
    "flashinfer",
    "fsdp",
    "fuse",
    "general",
    "gke",
    "gloo",
    "gpu-hardware",
    "gpu-operator",
    "gpudirect",
    "graphics",
    "helm",
    "horovod",
    "hugging-face-hub",
    "inference",
    "inference-kernels",
    "inference-models",
    "inference-requests",
    "inference-servers",
    "inspan",
    "jax",
    "k3s",
    "kernel",
    "kubeadm",
    "kubeconfig",
    "kubectl",
    "kubelet",
    "kuberay",
    "kubernetes-control-plane",
    "kubernetes-dra",
    "kubernetes-gpu",
    "kubernetes-manifests",
    "kubernetes-network",
    "kubernetes-pods",
    "kubernetes-queues",
    "kubernetes-rdma",
    "kubernetes-scheduling",
    "kubernetes-volumes",
    "kubernetes-workloads",
    "lightning",
    "lustre",
    "megatron",
    "mig",
    "mixed-precision",
    "modules",
    "mpi",
    "mpi-launch",
    "mpi-network",
    "munge",
    "nccl",
    "nccl-network",
    "nccl-setup",
    "nemo-rl",
    "network",
    "network-filesystems",
    "nfs",
    "nics",
    "nvml",
    "object-stores",
    "other-schedulers",
    "peft",
    "perftest",
    "pip",
    "podman",
    "python",
    "python-imports",
    "python-package-versions",
    "pytorch",
    "pytorch-autograd",
    "pytorch-install",
    "pytorch-optimizers",
    "pytorch-tensors",
    "pyxis",
    "quantization",
    "ray",
    "ray-cluster",
    "ray-libraries",
    "ray-start",
    "rdma",
    "rdma-fabric",
    "rdma-install",
    "registries",
    "rl",
    "rocm",
    "sglang",
    "shared-libraries",
    "shell",
    "signals",
    "slurm-accounting",
    "slurm-config",
    "slurm-daemons",
    "slurm-install",
    "slurm-jobs",
    "slurm-limits",
    "slurm-nodes",
    "slurm-steps",
    "slurm-submission",
    "ssh",
    "storage",
    "system",
    "system-packages",
    "tensorrt",
    "timeouts",
    "tokenizers",
    "torch-compile",
    "torchrun",
    "transformers",
    "triton",
    "trl",
    "ucx",
    "unrecognised",
    "verl",
    "vgpu",
    "vllm",
    "vllm-memory",
    "xid-hardware",
    "xid-software"
];

/// The entry for an exception or a crash that no other entry knows.
pub const UNKNOWN_CRASH: &str = "unrecognised";
/// The entry for any other line that calls itself an error.
pub const UNKNOWN_MESSAGE: &str = "unrecognised-message";
/// The entry for a log's last complaint, when no other takes it.
pub const UNKNOWN_ENDING: &str = "unrecognised-ending";
/// The entry for an exit code or a signal that says nothing of its cause.
pub const OTHER_EXIT: &str = "exit-code";
/// What ranks say when a collective times out.
pub const TIMEOUTS: [&str; 2] = ["nccl-watchdog-timeout", "gloo-timeout"];

pub static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(Catalogue::load);

pub struct Catalogue {
    pub entries: Vec<Entry>,
    /// Lines that quote or foretell an error without being one.
    pub harmless: Pattern,
}

/// The fields that only the tests read (`source`, `samples` and `healthy`) are left out.
#[derive(Debug, Deserialize)]
pub struct Entry {
    #[serde(skip)]
    pub id: String,
    pub role: Role,
    pub fault: Fault,
    pub cause: String,
    pub fix: String,
    pub fix_in_container: Option<String>,
    #[serde(default)]
    pub candidates: Vec<Candidate>,
    confidence: Option<Confidence>,
    #[serde(default)]
    pub patterns: Vec<Pattern>,
    #[serde(default)]
    pub keywords: Vec<Vec<String>>,
    #[serde(default)]
    pub signals: Vec<String>,
    #[serde(default)]
    pub exit_codes: Vec<i32>,
    pub unless: Option<Pattern>,
    #[serde(default)]
    pub needs: Vec<Pattern>,
    #[serde(default)]
    pub cleared_by: Vec<Pattern>,
    #[serde(default)]
    pub explains: Vec<String>,
    #[serde(default)]
    pub follows: Vec<String>,
    #[serde(default)]
    pub fallback: bool,
    #[serde(default)]
    pub survivable: bool,
    #[serde(default)]
    pub blames: Blames,
}

/// Which node a line points at, when its pattern captures none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Blames {
    /// The node that wrote it.
    #[default]
    Writer,
    /// The writer is a victim or a bystander.
    Nobody,
    /// Every healthy node of the job writes it, so the suspects are those that did not.
    Silent,
}

impl Entry {
    pub fn is_recognised(&self) -> bool {
        ![UNKNOWN_CRASH, UNKNOWN_MESSAGE, UNKNOWN_ENDING].contains(&self.id.as_str())
    }

    pub fn confidence(&self) -> Confidence {
        self.confidence.unwrap_or(match self.role {
            Role::Echo => Confidence::Low,
            Role::Hardware | Role::Cause | Role::Warning if self.candidates.is_empty() => Confidence::High,
            _ => Confidence::Medium,
        })
    }
}

impl Catalogue {
    /// Of an entry that the code itself names.
    pub fn position(&self, id: &str) -> usize {
        self.entries.iter().position(|entry| entry.id == id).expect("the tests reach every entry")
    }

    fn load() -> Self {
        const TESTED: &str = "the tests parse every built-in file";
        let parsed = AREAS.iter().flat_map(|area| toml::from_str::<BTreeMap<String, Entry>>(area).expect(TESTED));
        let mut entries: Vec<Entry> = parsed.map(|(id, entry)| Entry { id, ..entry }).collect();
        for named in entries.iter_mut().flat_map(|entry| [&mut entry.explains, &mut entry.follows]) {
            if named.iter().any(|id| id == exception::OWN) {
                named.extend(exception::OTHERS.map(str::to_string));
            }
        }
        let harmless: BTreeMap<String, Vec<String>> = toml::from_str(include_str!("../harmless.toml")).expect(TESTED);
        Self { entries, harmless: Pattern::new(&harmless["patterns"].join("|")) }
    }
}
