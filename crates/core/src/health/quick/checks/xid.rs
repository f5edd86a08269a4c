//! Errors of GPUs and NVSwitches in the kernel log.

use std::collections::BTreeSet;

use super::worst;
use crate::health::parse::Ending;
use crate::health::parse::xid::{self, Event};
use crate::health::quick::{Fleet, Machine};
use crate::health::{Finding, Thresholds, Verdict};

const RECOVERY_ACTION: u32 = 154;
const FIX: &str = "`inspan diagnose` explains each Xid; most need a GPU reset or a reboot";

pub fn judge(machine: &Machine, fleet: &Fleet) -> Option<Finding> {
    // Simulated GPUs have no kernel driver, and the log is the host's.
    if machine.is_simulated() {
        return None;
    }
    let ran = machine.ran("kernel_log");
    if ran.ending != Ending::Succeeded {
        let fix = "check as root or in the group `adm`, or set the sysctl kernel.dmesg_restrict to 0";
        return Some(Finding::unknown("the kernel log could not be read", fix));
    }
    let limits = fleet.limits();
    let oldest = machine.number("uptime").unwrap_or(0).saturating_sub(u64::from(limits.xid_hours) * 3600);
    let mut seen = BTreeSet::new();
    let findings = xid::parse(&ran.text).into_iter().filter_map(|event| {
        let is_old = event.at.is_some_and(|at| at < oldest);
        let (verdict, age) = match severity(&event, limits) {
            Verdict::Fail if is_old => (Verdict::Warn, format!(", over {} hours ago", limits.xid_hours)),
            verdict if is_old || verdict == Verdict::Pass => return None,
            verdict => (verdict, String::new()),
        };
        let detail = format!("{} {} on {}{age}", if event.from_switch { "SXid" } else { "Xid" }, event.code, event.bus);
        seen.insert((verdict, detail.clone())).then(|| Finding::new(verdict, detail, FIX))
    });
    worst(findings).or_else(|| Some(Finding::pass("no hardware Xid in the kernel log")))
}

fn severity(event: &Event, limits: &Thresholds) -> Verdict {
    // NVSwitches and fifth-generation NVLink state the severity themselves.
    let says_fatal = event.message.split([' ', ',']).any(|word| word == "Fatal");
    match event.code {
        _ if event.from_switch && says_fatal => Verdict::Fail,
        _ if event.from_switch => Verdict::Warn,
        code if limits.xid_fail.contains(&code) => Verdict::Fail,
        code if limits.xid_ignore.contains(&code) => Verdict::Pass,
        RECOVERY_ACTION if event.message.ends_with("(None)") => Verdict::Pass,
        RECOVERY_ACTION => Verdict::Fail,
        _ if says_fatal => Verdict::Fail,
        _ => Verdict::Warn,
    }
}
