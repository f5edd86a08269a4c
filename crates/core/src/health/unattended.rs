//! The scripts that judge a node on the node itself, by the quick check's rules: Slurm's periodic one, the one that
//! `--restarts` leaves with a job, those of `diagnose` and the monitoring, and the proof of `up`.

use crate::health::{Settings, reasons, rules};
use crate::{Script, quote};

/// Starts the reason of every drain by the periodic script. It touches no node that has another reason, but for
/// ending a reboot that nobody attends.
pub const DRAIN_PREFIX: &str = "inspan-health: ";

/// The text of the `HealthCheckProgram` of the Slurm node `node`, which should have `gpus` GPUs.
pub fn periodic_script(node: &str, gpus: u32, settings: &Settings) -> String {
    let limits = &settings.thresholds;
    let values = [
        ("node", node.to_owned()),
        ("prefix", DRAIN_PREFIX.to_owned()),
        ("reboot", reasons::REBOOT.to_owned()),
        ("afterwards", reasons::THEN.to_owned()),
        ("reboot_due", "/run/inspan-rebooting".to_owned()),
        ("rdma_ports", limits.rdma_ports.filter(|_| gpus > 0).unwrap_or(0).to_string()),
        ("list_ports", super::PORTS_PROGRAM.to_owned()),
        ("disk_percent", limits.disk_fail_percent.to_string()),
        ("disk_free_kib", limits.disk_fail_free_mib.saturating_mul(1024).to_string()),
    ];
    script(gpus, settings, &values, &[include_str!("scripts/periodic-faults.sh"), include_str!("scripts/periodic.sh")])
}

/// For a job that has failed: says what is wrong with the GPUs that it has on this node, and then fails.
/// The script's argument is the age of the job, in seconds.
pub fn fault_script(gpus: u32, settings: &Settings) -> String {
    script(gpus, settings, &[], &[include_str!("scripts/job-fault.sh")])
}

/// For a diagnosis: says what is wrong with this node's GPUs now, if it has any.
pub fn present_fault_script(settings: &Settings) -> String {
    script(1, settings, &[], &[include_str!("scripts/confined.sh"), include_str!("scripts/present-fault.sh")])
}

/// For the monitoring: says what is wrong with this node's GPUs, of which it should have `gpus`.
pub fn monitored_fault_script(gpus: u32, settings: &Settings) -> String {
    script(gpus, settings, &[], &[include_str!("scripts/monitored-fault.sh")])
}

/// Succeeds if the node's GPUs are fit for jobs. A fabric that is still starting gets `patience` seconds.
pub fn gpu_proof(gpus: u32, settings: &Settings, patience: u32) -> Script {
    let body = script(gpus, settings, &[], &[include_str!("scripts/prove-gpus.sh")]).into();
    Script { body, args: vec![patience.to_string()] }
}

fn script(gpus: u32, settings: &Settings, more: &[(&str, String)], endings: &[&str]) -> String {
    let limits = &settings.thresholds;
    let values = [
        ("gpus", gpus.to_string()),
        ("state", "/run/inspan-health".to_owned()),
        ("gpu_seconds", limits.gpu_seconds.to_string()),
        ("xid_seconds", (u64::from(limits.xid_hours) * 3600).to_string()),
        ("rules", rules::table(limits)),
        ("judge", include_str!("scripts/rules.awk").to_owned()),
    ];
    let assignment = |(name, value): &(&str, String)| format!("{name}={}\n", always_quoted(value));
    let assignments: String = values.iter().chain(more).map(assignment).collect();
    let shared =
        [include_str!("scripts/deadline.sh"), include_str!("scripts/hardware.sh"), include_str!("scripts/faults.sh")];
    let parts: Vec<&str> = shared.iter().chain(endings).map(|part| part.trim_start_matches("#!/bin/sh\n")).collect();
    let heading =
        "#!/bin/sh\n# Written by inspan from the thresholds of `inspan check`.\n# shellcheck disable=SC2016\n";
    format!("{heading}{assignments}\n{}", parts.join("\n"))
}

/// ShellCheck takes a bare `node=node-1` for arithmetic.
fn always_quoted(value: &str) -> String {
    let word = quote(value);
    if word == value { format!("'{value}'") } else { word.into_owned() }
}
