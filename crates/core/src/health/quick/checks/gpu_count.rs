//! Whether every GPU answers.

use crate::counted;

use super::gpu_driver::INSTALL;
use crate::health::Finding;
use crate::health::parse::Ending;
use crate::health::quick::{Fleet, Machine, commonest};

const FIX: &str = "look for Xid 79 in `dmesg`, and reboot; a GPU that stays away needs repair";

pub fn judge(machine: &Machine, fleet: &Fleet) -> Option<Finding> {
    let found = machine.gpus().len();
    // A container or a job sees all of its host's PCI devices, including GPUs that it was not given.
    let on_bus = machine.number("pci_gpus").filter(|_| !machine.has("confined")).unwrap_or(0) as usize;
    let attached = machine.query.attached.unwrap_or(0) as usize;
    let expected = machine.node.gpus.map_or(on_bus.max(attached).max(found), |gpus| gpus as usize);
    if expected == 0 || machine.has("login_confined") {
        return None;
    }
    match machine.ran("gpus").ending {
        Ending::Hung => return Some(Finding::unknown("nvidia-smi hangs, so the GPUs could not be counted", FIX)),
        Ending::Absent => return Some(Finding::unknown("nvidia-smi cannot be run, so no GPU was counted", INSTALL)),
        _ => {}
    }
    let usual = commonest(fleet.peers(machine).map(|peer| peer.gpus().len())).map_or(0, |(count, _)| count);
    let finding = if found < expected {
        Finding::fail(format!("the driver answers for {found} of {}", counted(expected, "GPU")), FIX)
    } else if found < usual && machine.node.gpus.is_none() {
        Finding::warn(format!("{}, where its peers have {usual}", counted(found, "GPU")), FIX)
    } else {
        Finding::pass(format!("{found} x {}", machine.model().unwrap_or_default()))
    };
    Some(finding.figures(found as f64, expected as f64, "GPUs"))
}
