//! GPUs that heat or power holds back. One reading cannot show that this lasts, so it only warns.

use super::{each_gpu, worst};
use crate::health::Finding;
use crate::health::quick::{Fleet, Machine};

const FIX: &str = "check the node's cooling and power supplies";

pub fn judge(machine: &Machine, fleet: &Fleet) -> Option<Finding> {
    // Driver 535 renamed the heading.
    worst(["Clocks Event Reasons", "Clocks Throttle Reasons"].into_iter().filter_map(|heading| {
        each_gpu(machine, heading, |gpu| {
            // Idling and the software power cap are normal.
            let slowdown = gpu.under(heading).filter(|(name, value)| name.ends_with("Slowdown") && *value == "Active");
            let reason = slowdown.filter_map(|(name, _)| name.rsplit('/').next()).max_by_key(|name| name.len());
            let heat =
                gpu.number("Temperature/GPU Current Temp").filter(|celsius| *celsius >= fleet.limits().gpu_celsius);
            match (reason, heat) {
                (Some(reason), _) => Finding::warn(format!("is in {reason}"), FIX),
                (None, Some(celsius)) => Finding::warn(format!("is at {celsius} C"), FIX),
                (None, None) => Finding::pass("no GPU is slowed by heat or a power brake"),
            }
        })
    }))
}
