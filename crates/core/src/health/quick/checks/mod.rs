//! One file a check. Names that start with `gpu-` are marked `simulated` in a sandbox.

mod clock;
mod disk;
mod ecc;
mod fabric_manager;
mod gpu_count;
mod gpu_driver;
mod gpudirect;
mod imex;
mod ipc;
mod memlock;
mod names;
mod network;
mod nvlink;
mod odd_one_out;
mod pcie;
mod probe;
mod rdma_errors;
mod rdma_ports;
mod remap;
mod shared;
mod shm;
pub mod throttle;
mod xid;

use super::Judge::{self, EachGpuNode, EachNode, Together};
use super::Machine;
use crate::health::parse::smi::Gpu;
use crate::health::{Finding, Verdict};

pub const ALL: &[(&str, Judge)] = &[
    ("probe", Together(probe::judge)),
    ("gpu-count", EachNode(gpu_count::judge)),
    ("gpu-driver", EachNode(gpu_driver::judge)),
    ("gpu-xid", EachGpuNode(xid::judge)),
    ("gpu-ecc", EachGpuNode(ecc::judge)),
    ("gpu-remap", EachGpuNode(remap::judge)),
    ("gpu-throttle", EachGpuNode(throttle::judge)),
    ("gpu-nvlink", EachGpuNode(nvlink::judge)),
    ("gpu-pcie", EachGpuNode(pcie::judge)),
    ("gpu-fabric", EachGpuNode(fabric_manager::judge)),
    ("gpu-imex", EachGpuNode(imex::judge)),
    ("rdma-ports", EachNode(rdma_ports::judge)),
    ("rdma-errors", EachNode(rdma_errors::judge)),
    ("gpudirect", EachGpuNode(gpudirect::judge)),
    ("memlock", EachNode(memlock::judge)),
    ("link", Together(network::links)),
    ("mtu", Together(network::mtu)),
    ("names", Together(names::judge)),
    ("clock", Together(clock::judge)),
    ("shm", EachNode(shm::judge)),
    ("ipc", EachNode(ipc::judge)),
    ("disk", EachNode(disk::judge)),
    ("shared", Together(shared::judge)),
    ("odd-one-out", Together(odd_one_out::judge)),
];

const MOST_DETAILS: usize = 3;

/// One finding for a node from those for its parts: the worst, with the details of all that are as bad.
pub fn worst(findings: impl IntoIterator<Item = Finding>) -> Option<Finding> {
    let mut findings: Vec<Finding> = findings.into_iter().collect();
    let verdict = findings.iter().map(|finding| finding.verdict).max()?;
    findings.retain(|finding| finding.verdict == verdict);
    findings.dedup_by(|a, b| a.detail == b.detail);
    let mut detail = findings.iter().take(MOST_DETAILS).map(|f| f.detail.as_str()).collect::<Vec<_>>().join("; ");
    if findings.len() > MOST_DETAILS {
        detail += &format!("; and {} more", findings.len() - MOST_DETAILS);
    }
    Some(Finding { detail, ..findings.into_iter().next()? })
}

/// Judges each GPU that reports anything under `heading`. The detail of a problem follows the words `GPU N`.
fn each_gpu(machine: &Machine, heading: &str, judge: impl Fn(&Gpu) -> Finding) -> Option<Finding> {
    let reporting = machine.gpus().iter().enumerate().filter(|(_, gpu)| gpu.under(heading).next().is_some());
    worst(reporting.map(|(index, gpu)| {
        let finding = match (judge(gpu), gpu.under(heading).find(|(_, value)| is_error(value))) {
            (finding, Some((field, value))) if finding.verdict < Verdict::Unknown => {
                Finding::unknown(format!("gives \"{value}\" for {field}"), "see `nvidia-smi -q`, and reset the GPU")
            }
            (finding, _) => finding,
        };
        match finding.verdict {
            Verdict::Pass => finding,
            _ => Finding { detail: format!("GPU {index} {}", finding.detail), ..finding },
        }
    }))
}

/// What `nvidia-smi` prints in place of a value that it could not get.
fn is_error(value: &str) -> bool {
    ["Unknown Error", "GPU is lost", "GPU requires reset", "Insufficient Permissions", "ERR!"]
        .iter()
        .any(|error| value.contains(error))
}
