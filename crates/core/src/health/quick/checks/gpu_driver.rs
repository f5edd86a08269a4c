//! Whether the driver answers, and asks for nothing.

use super::worst;
use crate::health::parse::Ending;
use crate::health::quick::{Fleet, Machine};
use crate::health::{Finding, rules};

const REBOOT: &str = "read the NVRM lines in `dmesg`, then reboot the node";
const PERSIST: &str = "run `nvidia-smi -pm 1` as root; on your own machines, `inspan up` does";
pub const INSTALL: &str = "install the NVIDIA driver, or put nvidia-smi on the path";

pub fn judge(machine: &Machine, fleet: &Fleet) -> Option<Finding> {
    let ran = machine.ran("gpus");
    let has_none = ran.ending == Ending::Absent || ran.text.contains("No devices were found");
    let none_on_bus = machine.number("pci_gpus") == Some(0) && ran.ending != Ending::Hung && machine.gpus().is_empty();
    match machine.node.gpus {
        Some(0) => return None,
        _ if machine.has("login_confined") => {
            let detail = "no GPU was checked, since this login sees only those of its jobs";
            return Some(Finding::unknown(
                detail,
                "ask the administrator; Slurm drains a node whose GPUs have a fault",
            ));
        }
        _ if machine.has("gpus_withheld") && machine.gpus().is_empty() => {
            let detail = "before 22.05, Slurm lets no step see the GPUs that Ray's step has";
            return Some(Finding::unknown(detail, "run `inspan down` first, so that the check gets an allocation"));
        }
        None if (has_none && machine.has("confined")) || none_on_bus => return None,
        _ => {}
    }
    if let Some(lost) = machine.query.lost.first().filter(|_| machine.written_off().is_empty()) {
        return Some(Finding::fail(lost, REBOOT));
    }
    if let Some(trouble) = ran.trouble("nvidia-smi").filter(|_| machine.written_off().is_empty()) {
        return Some(match ran.ending {
            Ending::Hung => Finding::fail(format!("nvidia-smi hung for {} s", fleet.limits().gpu_seconds), REBOOT),
            Ending::Absent => Finding::unknown(trouble, INSTALL),
            _ => Finding::fail(trouble, REBOOT),
        });
    }
    let demands = machine.gpus().iter().enumerate().filter_map(|(index, gpu)| {
        let finding = rules::broken("gpu-driver", gpu, fleet.limits())?;
        Some(Finding { detail: format!("GPU {index} {}", finding.detail), ..finding })
    });
    let lost = machine.written_off().iter().map(|lost| Finding::warn(lost, REBOOT));
    let is_slow = machine.gpus().iter().any(|gpu| gpu.get("Persistence Mode") == Some("Disabled"));
    let slow = is_slow.then(|| Finding::warn("persistence mode is off, so every program starts slowly", PERSIST));
    Some(worst(demands.chain(lost).chain(slow)).unwrap_or_else(|| match &machine.query.driver {
        Some(version) => Finding::pass(format!("driver {version}")),
        None => Finding::unknown("nvidia-smi names no driver version", "see what `nvidia-smi -q` prints"),
    }))
}
