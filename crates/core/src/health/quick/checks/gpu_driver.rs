//! Whether the driver answers, and asks for nothing.

use super::worst;
use crate::health::Finding;
use crate::health::parse::Ending;
use crate::health::quick::{Fleet, Machine};

const REBOOT: &str = "read the NVRM lines in `dmesg`, then reboot the node";

pub fn judge(machine: &Machine, fleet: &Fleet) -> Option<Finding> {
    let ran = machine.ran("gpus");
    let has_none = ran.ending == Ending::Absent || ran.text.contains("No devices were found");
    let none_on_bus = machine.number("pci_gpus") == Some(0) && ran.ending != Ending::Hung && machine.gpus().is_empty();
    match machine.node.gpus {
        Some(0) => return None,
        None if (has_none && machine.has("confined")) || none_on_bus => return None,
        _ => {}
    }
    if let Some(lost) = machine.query.lost.first() {
        return Some(Finding::fail(lost, REBOOT));
    }
    if let Some(trouble) = ran.trouble("nvidia-smi") {
        return Some(match ran.ending {
            Ending::Hung => Finding::fail(format!("nvidia-smi hung for {} s", fleet.limits().gpu_seconds), REBOOT),
            Ending::Absent => Finding::fail(trouble, "install the NVIDIA driver"),
            _ => Finding::fail(trouble, REBOOT),
        });
    }
    let demands = machine.gpus().iter().enumerate().filter_map(|(index, gpu)| {
        let action = gpu
            .get("GPU Recovery Action")
            .filter(|action| ["Reset", "Reboot", "Drain"].iter().any(|word| action.contains(word)));
        let older = gpu.under("GPU Reset Status").find(|(_, value)| *value == "Yes").map(|(name, _)| name);
        let detail = format!("GPU {index} asks for recovery: {}", action.or(older)?);
        Some(Finding::fail(detail, "end its jobs, then run `nvidia-smi --gpu-reset` or reboot"))
    });
    Some(worst(demands).unwrap_or_else(|| match &machine.query.driver {
        Some(version) => Finding::pass(format!("driver {version}")),
        None => Finding::unknown("nvidia-smi names no driver version", "see what `nvidia-smi -q` prints"),
    }))
}
