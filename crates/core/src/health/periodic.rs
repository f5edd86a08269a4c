//! The script that Slurm runs on each node every few minutes, with no operator connected.

use crate::quote;

use crate::health::Settings;

/// Starts the reason of every drain by the periodic script. It touches no node that has another reason.
pub const DRAIN_PREFIX: &str = "inspan-health: ";

/// Slurm kills the program after 60 s, and the other commands need the rest.
const MOST_GPU_SECONDS: u32 = 20;

/// The text of the `HealthCheckProgram` of the Slurm node `node`, which should have `gpus` GPUs.
pub fn periodic_script(node: &str, gpus: u32, settings: &Settings) -> String {
    script(node, gpus, settings, include_str!("scripts/periodic.sh"))
}

/// For a job that has failed: says what is wrong with the GPUs that it has on this node, and then fails.
/// The script's argument is the age of the job, in seconds.
pub fn fault_script(gpus: u32, settings: &Settings) -> String {
    script("this node", gpus, settings, include_str!("scripts/job-fault.sh"))
}

fn script(node: &str, gpus: u32, settings: &Settings, ending: &str) -> String {
    let limits = &settings.thresholds;
    let values = [
        ("node", node.to_owned()),
        ("gpus", gpus.to_string()),
        ("prefix", DRAIN_PREFIX.to_owned()),
        ("state", "/run/inspan-health".to_owned()),
        ("gpu_seconds", limits.gpu_seconds.clamp(1, MOST_GPU_SECONDS).to_string()),
        ("ecc_uncorrectable", limits.ecc_uncorrectable.to_string()),
        ("xids", limits.xid_fail.iter().map(u32::to_string).collect::<Vec<_>>().join(" ")),
        ("xid_seconds", (u64::from(limits.xid_hours) * 3600).to_string()),
        ("rdma_ports", limits.rdma_ports.filter(|_| gpus > 0).unwrap_or(0).to_string()),
        ("disk_percent", limits.disk_fail_percent.to_string()),
        ("disk_free_kib", limits.disk_fail_free_mib.saturating_mul(1024).to_string()),
    ];
    let assignments: String = values.iter().map(|(name, value)| format!("{name}={}\n", always_quoted(value))).collect();
    let [deadline, faults, ending] = [include_str!("scripts/deadline.sh"), include_str!("scripts/faults.sh"), ending]
        .map(|script| script.trim_start_matches("#!/bin/sh\n"));
    format!(
        "#!/bin/sh\n# Written by inspan from the thresholds of `inspan check`.\n{assignments}\n{deadline}\n{faults}\n{ending}"
    )
}

/// ShellCheck takes a bare `node=node-1` for arithmetic.
fn always_quoted(value: &str) -> String {
    let word = quote(value);
    if word == value { format!("'{value}'") } else { word.into_owned() }
}
