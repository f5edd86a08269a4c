//! Whether the nodes' clocks agree.
//!
//! Probes start at different moments, so their times cannot simply be compared. But each ran within the round, which
//! bounds what its clock read when the round began. Only a gap between such bounds counts, never a slow start.

use crate::health::Finding;
use crate::health::quick::{Fleet, Machine};

const FIX: &str = "run chrony or systemd-timesyncd on every node, against the same servers";

pub fn judge(fleet: &Fleet) -> Vec<Finding> {
    let elapsed = fleet.elapsed.as_secs_f64().ceil();
    let bounds = |machine: &Machine| {
        let ended: u64 = machine.sections.value("end", "ended")?.parse().ok()?;
        // Times are printed in whole seconds.
        let latest = machine.number("started")? as f64 + 1.0;
        Some(((ended as f64 - elapsed).min(latest), latest))
    };
    if fleet.machines.len() < 2 {
        return Vec::new();
    }
    let (mut earliest, mut latest): (Vec<f64>, Vec<f64>) = fleet.machines.iter().filter_map(bounds).unzip();
    earliest.sort_by(f64::total_cmp);
    latest.sort_by(f64::total_cmp);
    // With an even split these are the stricter of the two middles, so that both sides are named.
    let usual = earliest.get(earliest.len() / 2).zip(latest.get(latest.len().saturating_sub(1) / 2));
    let [warn, fail] = [fleet.limits().clock_warn_seconds, fleet.limits().clock_fail_seconds].map(f64::from);
    let judge = |machine: &Machine| {
        let Some(((earliest, latest), (usual_earliest, usual_latest))) = bounds(machine).zip(usual) else {
            return Finding::unknown("its clock could not be read", "see what `date +%s` prints");
        };
        let (ahead, behind) = (earliest - usual_latest, usual_earliest - latest);
        let gap = ahead.max(behind);
        let detail =
            format!("its clock is at least {gap} s {} the others", if ahead > behind { "ahead of" } else { "behind" });
        match gap {
            _ if gap >= fail => Finding::fail(detail, FIX).figures(gap, fail, "s"),
            _ if gap >= warn => Finding::warn(detail, FIX).figures(gap, warn, "s"),
            _ if elapsed >= fail => Finding::unknown("the probes took too long to compare clocks", "check again"),
            _ => Finding::pass(format!("clocks agree, to the {} s that this check can tell", elapsed + warn)),
        }
    };
    fleet.machines.iter().map(|machine| judge(machine).on([machine.name()])).collect()
}
