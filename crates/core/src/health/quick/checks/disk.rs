//! Space and inodes on the node's own writable file systems.

use super::worst;
use crate::health::parse::Ending;
use crate::health::parse::df::{self, Usage};
use crate::health::quick::{Fleet, Machine};
use crate::health::{Finding, Thresholds, Verdict};

const FIX: &str = "free some space; `du -xsh` shows what takes it";

pub fn judge(machine: &Machine, fleet: &Fleet) -> Option<Finding> {
    let ran = machine.ran("disks");
    if ran.ending == Ending::Hung {
        return Some(Finding::fail("a local file system does not answer", "read `dmesg` for errors of the disks"));
    }
    // The shared folder is no one node's fault, and has a check of its own.
    let local =
        |text: &str| df::parse(text).into_iter().filter(|usage| Some(&usage.mount) != fleet.cluster.shared.as_ref());
    let space: Vec<Finding> = local(&ran.text).map(|usage| fullness(&usage, fleet.limits())).collect();
    if space.is_empty() {
        return Some(Finding::unknown("df reported no file system", "see what `df -Pk /` prints"));
    }
    let inodes = local(&machine.ran("inodes").text).filter(|usage| usage.size > 0 && usage.free == 0);
    let inodes = inodes.map(|usage| Finding::fail(format!("{} has no inode left", usage.mount), "delete small files"));
    worst(space.into_iter().chain(inodes))
}

/// A share alone would condemn a huge disk with terabytes left, and an amount alone a small empty one.
pub fn fullness(usage: &Usage, limits: &Thresholds) -> Finding {
    let (percent, free_mib) = (usage.percent(), usage.free / 1024);
    let levels = [
        (Verdict::Fail, limits.disk_fail_percent, limits.disk_fail_free_mib),
        (Verdict::Warn, limits.disk_warn_percent, limits.disk_warn_free_mib),
    ];
    match levels.into_iter().find(|(_, most, least_mib)| percent >= *most && free_mib < *least_mib) {
        Some((verdict, most, _)) => {
            let detail = format!("{} is {percent}% full, with {free_mib} MiB left", usage.mount);
            Finding::new(verdict, detail, FIX).figures(percent as f64, most as f64, "%")
        }
        None => Finding::pass("every disk has room"),
    }
}
