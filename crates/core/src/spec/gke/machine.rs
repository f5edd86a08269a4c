//! The GPU machines that inspan knows. Another is one more row of [`MACHINES`].

use crate::Problem;
use crate::spec::choices;

/// Its word is as in the label `kubernetes.io/arch`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Architecture {
    Amd64,
    Arm64,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Machine {
    pub name: &'static str,
    pub accelerator: &'static str,
    pub gpus: u32,
    pub rdma_nics: u32,
    pub architecture: Architecture,
    /// Where NVLink joins several machines.
    pub domain: Option<Domain>,
    pub oldest_gke: [u32; 3],
    pub installer: Installer,
    /// NCCL's variables, beyond those that every machine has.
    pub nccl: &'static [(&'static str, &'static str)],
}

#[derive(Debug, PartialEq, Eq)]
pub struct Domain {
    pub nodes: u32,
    pub topology: &'static str,
}

/// One of Google's manifests that put NCCL's RDMA plugin on the nodes.
#[derive(Debug, PartialEq, Eq)]
pub struct Installer {
    pub file: &'static str,
    pub sha256: &'static str,
}

/// The commit of Google's repository that the installers' checksums are of.
pub const INSTALLERS_COMMIT: &str = "992db81257553607f1477945f1b3219632991829";

impl Installer {
    /// `revision` is a commit, a tag or a branch.
    pub fn url(&self, revision: &str) -> String {
        let repository = "https://raw.githubusercontent.com/GoogleCloudPlatform/container-engine-accelerators";
        format!("{repository}/{revision}/gpudirect-rdma/{}", self.file)
    }
}

const X86_INSTALLER: Installer = Installer {
    file: "nccl-rdma-installer.yaml",
    sha256: "0c60c38129ff19bbe471252ab07dcda353192ff1bdbeb51c2138d3405de9db5a",
};

pub const MACHINES: [Machine; 3] = [
    Machine {
        name: "a4x-highgpu-4g",
        accelerator: "nvidia-gb200",
        gpus: 4,
        rdma_nics: 4,
        architecture: Architecture::Arm64,
        domain: Some(Domain { nodes: 18, topology: "1x72" }),
        oldest_gke: [1, 32, 4],
        installer: Installer {
            file: "nccl-rdma-installer-a4x.yaml",
            sha256: "dbe0273974a1b2022b191758982ebb8914b9ed20ea1b7ab88ed0f1c08027f052",
        },
        nccl: &[
            ("NCCL_NET_GDR_LEVEL", "PHB"),
            ("NCCL_NET_GDR_C2C", "1"),
            ("NCCL_NVLS_ENABLE", "0"),
            ("NCCL_IB_MERGE_VFS", "0"),
        ],
    },
    Machine {
        name: "a4-highgpu-8g",
        accelerator: "nvidia-b200",
        gpus: 8,
        rdma_nics: 8,
        architecture: Architecture::Amd64,
        domain: None,
        oldest_gke: [1, 32, 0],
        installer: X86_INSTALLER,
        nccl: &[
            ("NCCL_NET_GDR_LEVEL", "PIX"),
            ("NCCL_P2P_NET_CHUNKSIZE", "131072"),
            ("NCCL_NVLS_CHUNKSIZE", "524288"),
            ("NCCL_TUNER_CONFIG_PATH", "/usr/local/gib/configs/tuner_config_a4.txtpb"),
        ],
    },
    Machine {
        name: "a3-ultragpu-8g",
        accelerator: "nvidia-h200-141gb",
        gpus: 8,
        rdma_nics: 8,
        architecture: Architecture::Amd64,
        domain: None,
        oldest_gke: [1, 32, 0],
        installer: X86_INSTALLER,
        nccl: &[
            ("NCCL_NET_GDR_LEVEL", "PIX"),
            ("NCCL_P2P_NET_CHUNKSIZE", "131072"),
            ("NCCL_NVLS_CHUNKSIZE", "524288"),
            ("NCCL_TUNER_CONFIG_PATH", "/usr/local/gib/configs/tuner_config_a3u.txtpb"),
        ],
    },
];

impl Machine {
    pub fn names() -> Vec<&'static str> {
        MACHINES.iter().map(|machine| machine.name).collect()
    }

    pub fn named(name: &str) -> Result<&'static Self, Problem> {
        let cause = format!("`{name}` is not a GPU machine that inspan knows");
        let refusal = || Problem::invalid(cause, choices(name, "choices", &Self::names()));
        MACHINES.iter().find(|machine| machine.name == name).ok_or_else(refusal)
    }

    /// The nodes of each pool. Domains fill in order, so a resize touches only the last ones.
    pub fn pool_sizes(&self, nodes: u32) -> Vec<u32> {
        let most = self.domain.as_ref().map_or(nodes, |domain| domain.nodes).max(1);
        (0..nodes.div_ceil(most)).map(|index| most.min(nodes - index * most)).collect()
    }
}

impl Architecture {
    /// One that suits a head.
    pub fn cpu_machine(self) -> &'static str {
        match self {
            Self::Amd64 => "n2-standard-16",
            Self::Arm64 => "c4a-standard-16",
        }
    }

    /// Google's Arm series are a letter, a generation and `a`: t2a, c4a, n4a.
    pub fn of_cpu_machine(name: &str) -> Self {
        let series = name.split('-').next().unwrap_or_default();
        if series.ends_with('a') { Self::Arm64 } else { Self::Amd64 }
    }

    /// What an image's name gives away. Most names say nothing, and many images serve both.
    pub fn of_image(image: &str) -> Option<Self> {
        let named = image.split('@').next().unwrap_or_default().to_lowercase();
        let says = |words: &[&str]| named.split(['/', ':', '-', '_', '.']).any(|part| words.contains(&part));
        match (says(&["aarch64", "arm64", "arm64v8"]), says(&["amd64", "x86"])) {
            (true, false) => Some(Self::Arm64),
            (false, true) => Some(Self::Amd64),
            _ => None,
        }
    }
}
