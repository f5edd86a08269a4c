//! The errors that NVIDIA's GPU and NVSwitch drivers write to the kernel log.

use super::short;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    /// An SXid, from an NVSwitch. Its codes are not those of Xids.
    pub from_switch: bool,
    pub code: u32,
    pub bus: String,
    /// Seconds after the boot, if the line says.
    pub at: Option<u64>,
    pub message: String,
}

pub fn parse(text: &str) -> Vec<Event> {
    text.lines().filter_map(event).collect()
}

fn event(line: &str) -> Option<Event> {
    let (before, rest) = line.split_once("Xid (")?;
    let from_switch = before.ends_with(": S");
    if !from_switch && !before.ends_with("NVRM: ") {
        return None;
    }
    let (bus, rest) = rest.split_once("): ")?;
    let (code, message) = rest.split_once(',').unwrap_or((rest, ""));
    let code = code.trim().parse().ok()?;
    let at = before.strip_prefix('[').and_then(|stamp| stamp.split_once('.')?.0.trim().parse().ok());
    Some(Event { from_switch, code, bus: short(bus.trim_start_matches("PCI:")), at, message: short(message) })
}
