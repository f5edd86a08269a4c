//! Memory errors since the driver loaded. Older ones have been dealt with by row remapping.

use super::each_gpu;
use crate::health::Finding;
use crate::health::parse::smi::Gpu;
use crate::health::quick::{Fleet, Machine};

const REPLACE: &str = "have the GPU replaced";

pub fn judge(machine: &Machine, fleet: &Fleet) -> Option<Finding> {
    let limits = fleet.limits();
    each_gpu(machine, "ECC Errors", |gpu| {
        let uncorrectable = errors(gpu, "Uncorrectable", "Double Bit/Total");
        let correctable = errors(gpu, "Correctable", "Single Bit/Total");
        let is_set = |field: &str| gpu.get(&format!("ECC Errors/{field}")) == Some("Yes");
        if is_set("Aggregate/SRAM Threshold Exceeded") || is_set("Unrepairable Memory") {
            Finding::fail("has memory errors beyond repair", REPLACE)
        } else if uncorrectable > limits.ecc_uncorrectable {
            let finding =
                Finding::fail(format!("has {uncorrectable} uncorrectable ECC errors"), "reset the GPU, or reboot");
            finding.figures(uncorrectable as f64, limits.ecc_uncorrectable as f64, "errors")
        } else if correctable > limits.ecc_correctable {
            Finding::warn(format!("has corrected {correctable} ECC errors"), "run `dcgmi diag -r 3` when it is idle")
                .figures(correctable as f64, limits.ecc_correctable as f64, "errors")
        } else {
            Finding::pass("ECC errors are within the limits")
        }
    })
}

/// GPUs before Turing count single and double bits instead.
fn errors(gpu: &Gpu, word: &str, older_field: &str) -> u64 {
    let fields = gpu.under("ECC Errors/Volatile").filter(|(name, _)| name.contains(word) || *name == older_field);
    fields.filter_map(|(_, value)| value.parse::<u64>().ok()).fold(0, u64::saturating_add)
}
