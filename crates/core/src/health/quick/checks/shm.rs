//! The size of `/dev/shm`, which NCCL and data loaders use between processes.

use crate::health::parse::df;
use crate::health::quick::{Fleet, Machine};
use crate::health::{Finding, Verdict};

const FIX: &str = "enlarge it: `--shm-size` for a container, or an emptyDir with `medium: Memory` for a pod";

pub fn judge(machine: &Machine, fleet: &Fleet) -> Option<Finding> {
    let least = fleet.limits().shm_mib;
    let size = df::parse(&machine.ran("disks").text).into_iter().find(|usage| usage.mount == "/dev/shm");
    Some(match size.map(|usage| usage.size / 1024) {
        None => Finding::unknown("no size was reported for /dev/shm", "mount a tmpfs there"),
        Some(mib) if mib >= least => Finding::pass(format!("/dev/shm holds at least {least} MiB")),
        Some(mib) => {
            let verdict = if machine.gpus().is_empty() { Verdict::Warn } else { Verdict::Fail };
            let detail = format!("/dev/shm holds only {mib} MiB");
            Finding::new(verdict, detail, FIX).figures(mib as f64, least as f64, "MiB")
        }
    })
}
