//! Every threshold, with where it comes from. `docs/check.md` has the sources in full.

use std::time::Duration;

use crate::Problem;
use crate::health::rules::LENIENT;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of `inspan check`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "CheckSettings")]
pub struct Settings {
    pub thresholds: Thresholds,
    pub floors: Floors,
    pub deep: Deep,
    /// Set by `--install-probe`, never by the file.
    #[serde(skip)]
    pub install_probe: bool,
    /// Set by `--burn-in`, never by the file.
    #[serde(skip)]
    pub burn_in: Option<Duration>,
}

/// Limits of the quick check, the periodic script, `--restarts` and the proof of `up`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    /// Seconds after which `nvidia-smi` counts as hung.
    pub gpu_seconds: u32,
    /// The same for any other command.
    pub command_seconds: u32,
    /// Checks that only warn, to go on with a GPU that has that fault: gpu-ecc, gpu-remap, gpu-nvlink, gpu-pcie, gpu-fabric.
    pub only_warn: Vec<String>,
    /// Xids that fail a node.
    pub xid_fail: Vec<u32>,
    /// Xids that programs cause on healthy GPUs. Those in neither list warn.
    pub xid_ignore: Vec<u32>,
    /// A failing Xid older than this only warns, and any other is forgotten.
    pub xid_hours: u32,
    /// More uncorrectable ECC errors than this, since the driver loaded, fail.
    pub ecc_uncorrectable: u64,
    /// More corrected ones than this warn.
    pub ecc_correctable: u64,
    /// More rows than this, remapped for uncorrectable errors, fail.
    pub remapped_rows: u64,
    /// A GPU this hot warns.
    pub gpu_celsius: u64,
    /// Fewer active ports of the fabric than this fail. By default nodes are only compared with their peers.
    pub rdma_ports: Option<u32>,
    /// This many losses of an RDMA link a day warn.
    pub link_downs_a_day: u64,
    /// More symbol errors an hour than this warn.
    pub symbol_errors_an_hour: u64,
    /// With RDMA, a lower limit on locked memory fails.
    pub memlock_mib: u64,
    /// A smaller `/dev/shm` fails a node with GPUs.
    pub shm_mib: u64,
    /// A disk warns when it is this full and has less than `disk_warn_free_mib` left.
    pub disk_warn_percent: u64,
    /// See `disk_warn_percent`.
    pub disk_warn_free_mib: u64,
    /// A disk fails when it is this full and has less than `disk_fail_free_mib` left.
    pub disk_fail_percent: u64,
    /// See `disk_fail_percent`.
    pub disk_fail_free_mib: u64,
    /// A clock this far from the others warns.
    pub clock_warn_seconds: u32,
    /// A clock this far from the others fails.
    pub clock_fail_seconds: u32,
    /// The most peers that one node tries to reach.
    pub peers: u32,
    /// Probes use this port and the 511 after it.
    pub port: u16,
}

impl Thresholds {
    /// The ports of the deep check, as nftables writes them.
    pub fn fenced_ports(&self) -> String {
        format!("tcp dport {}-{}", self.port, self.port.saturating_add(511))
    }
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            // Without persistence mode, eight healthy GPUs have taken over 25.
            gpu_seconds: 60,
            command_seconds: 10,
            only_warn: Vec::new(),
            // The Xids that Crusoe calls unhealthy or degraded, less 32, which a program can cause.
            xid_fail: vec![48, 64, 74, 79, 95, 119, 120, 140, 143],
            xid_ignore: vec![13, 31, 43, 45],
            xid_hours: 24,
            // Both from Meta's gcm.
            ecc_uncorrectable: 0,
            ecc_correctable: 50_000_000,
            // This limit and the link losses from Azure's node health checks.
            remapped_rows: 512,
            gpu_celsius: 85,
            rdma_ports: None,
            link_downs_a_day: 5,
            // From NVSentinel.
            symbol_errors_an_hour: 120,
            memlock_mib: 1024,
            // Twice the 64 MiB of a default container, in which NCCL fails.
            shm_mib: 128,
            disk_warn_percent: 90,
            disk_warn_free_mib: 10 * 1024,
            disk_fail_percent: 98,
            disk_fail_free_mib: 1024,
            clock_warn_seconds: 5,
            // Well before munge's credentials, which live for 300 s, are refused.
            clock_fail_seconds: 120,
            peers: 64,
            port: 28600,
        }
    }
}

/// The least bandwidth that passes. What is left out is derived from the hardware.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Floors {
    /// Bus bandwidth within a node, in GB/s.
    pub node: Option<f64>,
    /// Bus bandwidth between two nodes, in GB/s.
    pub pair: Option<f64>,
    /// Bus bandwidth across more nodes, in GB/s.
    pub cluster: Option<f64>,
    /// One TCP stream, in Gb/s.
    pub tcp: Option<f64>,
    /// An RDMA write, as a share of the port's rate.
    pub rdma_share: f64,
    /// RDMA and NCCL, as a share of what peers reach.
    pub peer_share: f64,
    /// The same for TCP and gloo, which depend on the processor.
    pub cpu_peer_share: f64,
    /// A GPU's matrix product, as a share of the median of its model.
    pub matmul_share: f64,
}

impl Default for Floors {
    fn default() -> Self {
        Self {
            node: None,
            pair: None,
            cluster: None,
            tcp: None,
            rdma_share: 0.8,
            peer_share: 0.85,
            cpu_peer_share: 0.4,
            matmul_share: 0.85,
        }
    }
}

/// How `check --deep` runs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "DeepCheck")]
pub struct Deep {
    /// How many partners each node is tested with. One fewer than the nodes, rounded up to odd, covers every link.
    pub sweeps: u32,
    /// The level of `dcgmi diag`, from 1 to 4; 0 leaves it out.
    pub dcgm_level: u8,
    /// How long each GPU multiplies matrices; 0 leaves it out.
    pub matmul_seconds: u32,
    /// The rows and columns of those matrices.
    pub matmul_size: u32,
    /// How long a node waits for its partner to start.
    pub patience_seconds: u32,
    /// How long one collective test may take.
    pub collective_seconds: u32,
    /// The folder that holds `all_reduce_perf`, if it is in no usual place.
    pub nccl_tests: Option<String>,
    /// The Python environment of the PyTorch probe. Without it, `python3` is tried.
    pub probe: String,
}

impl Default for Deep {
    fn default() -> Self {
        Self {
            sweeps: 3,
            dcgm_level: 1,
            matmul_seconds: 10,
            matmul_size: 4096,
            patience_seconds: 30,
            collective_seconds: 300,
            nccl_tests: None,
            probe: "/opt/inspan/probe".to_owned(),
        }
    }
}

impl Settings {
    /// Refuses values that would switch a deadline off, or make a check that cannot fail or cannot pass.
    pub fn validate(&self) -> Result<(), Problem> {
        let Self { thresholds, floors, deep, .. } = self;
        let within = |name: &str, value: f64, least: f64, most: f64| match (least..=most).contains(&value) {
            true => Ok(()),
            false => {
                Err(Problem::preflight(format!("`{name}` is {value}"), format!("give a value from {least} to {most}")))
            }
        };
        if let Some(other) = thresholds.only_warn.iter().find(|check| !LENIENT.contains(&check.as_str())) {
            let fix = format!("name some of {}", LENIENT.join(", "));
            return Err(Problem::preflight(format!("`thresholds.only_warn` has `{other}`"), fix));
        }
        within("thresholds.gpu_seconds", thresholds.gpu_seconds.into(), 1.0, 600.0)?;
        within("thresholds.command_seconds", thresholds.command_seconds.into(), 1.0, 600.0)?;
        within("thresholds.disk_warn_percent", thresholds.disk_warn_percent as f64, 1.0, 100.0)?;
        within("thresholds.disk_fail_percent", thresholds.disk_fail_percent as f64, 1.0, 100.0)?;
        within("thresholds.peers", thresholds.peers.into(), 4.0, 900.0)?;
        within("thresholds.port", thresholds.port.into(), 1024.0, 65000.0)?;
        within("deep.sweeps", deep.sweeps.into(), 1.0, 4096.0)?;
        within("deep.dcgm_level", deep.dcgm_level.into(), 0.0, 4.0)?;
        within("deep.matmul_seconds", deep.matmul_seconds.into(), 0.0, 600.0)?;
        // The sums of larger ones would not be exact.
        within("deep.matmul_size", deep.matmul_size.into(), 64.0, 8192.0)?;
        within("deep.patience_seconds", deep.patience_seconds.into(), 2.0, 3600.0)?;
        within("deep.collective_seconds", deep.collective_seconds.into(), 1.0, 86400.0)?;
        within("floors.rdma_share", floors.rdma_share, 0.01, 1.0)?;
        within("floors.matmul_share", floors.matmul_share, 0.01, 1.0)?;
        within("floors.peer_share", floors.peer_share, 0.01, 1.0)?;
        within("floors.cpu_peer_share", floors.cpu_peer_share, 0.01, 1.0)?;
        [("node", floors.node), ("pair", floors.pair), ("cluster", floors.cluster), ("tcp", floors.tcp)]
            .into_iter()
            .try_for_each(|(name, floor)| floor.map_or(Ok(()), |f| within(&format!("floors.{name}"), f, 0.001, 1e5)))
    }
}
