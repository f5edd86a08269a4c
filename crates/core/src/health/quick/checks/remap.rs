//! Whether damaged memory has been taken out of use: by remapping rows, or on older GPUs by retiring pages.

use super::{each_gpu, worst};
use crate::health::Finding;
use crate::health::quick::{Fleet, Machine};

const HEALTHY: &str = "no repair of memory is pending or has failed";
const RESET: &str = "reset the GPU, or reboot";

pub fn judge(machine: &Machine, fleet: &Fleet) -> Option<Finding> {
    let rows = each_gpu(machine, "Remapped Rows", |gpu| {
        let remapped = gpu.number("Remapped Rows/Uncorrectable Error").unwrap_or(0);
        if gpu.get("Remapped Rows/Remapping Failure Occurred") == Some("Yes") {
            Finding::fail("failed to remap a row", "have the GPU replaced")
        } else if remapped > fleet.limits().remapped_rows {
            Finding::fail(format!("has remapped {remapped} rows"), "have the GPU replaced")
        } else if gpu.get("Remapped Rows/Pending") == Some("Yes") {
            Finding::fail("has a row remapping pending", RESET)
        } else {
            Finding::pass(HEALTHY)
        }
    });
    let pages = each_gpu(machine, "Retired Pages", |gpu| {
        let is_pending = gpu.under("Retired Pages").any(|(name, value)| name.starts_with("Pending") && value == "Yes");
        if is_pending { Finding::fail("has a page retirement pending", RESET) } else { Finding::pass(HEALTHY) }
    });
    worst(rows.into_iter().chain(pages))
}
