//! Error counters of the active RDMA ports. They count from the boot, so only a rise during the probe fails.

use super::worst;
use crate::health::Finding;
use crate::health::parse::{Ending, rdma};
use crate::health::quick::{Fleet, Machine};

const FIX: &str = "clean or replace that port's cable and transceivers";

pub fn judge(machine: &Machine, fleet: &Fleet) -> Option<Finding> {
    machine.fabric.as_ref()?;
    let [before, after] = ["counters_before", "counters_after"].map(|section| machine.ran(section));
    if [&before, &after].iter().any(|ran| ran.ending == Ending::Hung) {
        return Some(Finding::unknown("reading the ports' counters hung", "read `dmesg` for errors of the adapter"));
    }
    let (before, after) = (rdma::parse(&before.text), rdma::parse(&after.text));
    let hours = machine.number("uptime").unwrap_or(0).div_ceil(3600).max(1);
    let active =
        after.iter().filter(|port| machine.ports.iter().any(|known| known.name == port.name && known.is_active()));
    let counters = active.flat_map(|port| port.counters.iter().map(move |counter| (&port.name, counter)));
    worst(counters.map(|(port, (counter, &count))| {
        let earlier = before.iter().find(|earlier| earlier.name == *port).and_then(|port| port.counters.get(counter));
        let most = match counter.as_str() {
            "symbol_error" => fleet.limits().symbol_errors_an_hour.saturating_mul(hours),
            "link_downed" => fleet.limits().link_downs_a_day.saturating_mul(hours.div_ceil(24)).saturating_sub(1),
            _ => 0,
        };
        if counter != "symbol_error" && earlier.is_some_and(|earlier| count > *earlier) {
            Finding::fail(format!("{port}: {counter} rose during the check"), FIX)
        } else if count > most {
            Finding::warn(format!("{port}: {counter} is {count}"), FIX).figures(count as f64, most as f64, "errors")
        } else {
            Finding::pass("error counters are within the limits")
        }
    }))
}
