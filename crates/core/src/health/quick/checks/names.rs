//! Whether each node finds its peers by name.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use crate::health::parse::{Ending, network};
use crate::health::quick::Fleet;
use crate::health::report::{Finding, Verdict, abridged};

const FIX: &str = "correct /etc/hosts or DNS; `inspan up` restores its own entries";

pub fn judge(fleet: &Fleet) -> Vec<Finding> {
    let known: BTreeMap<&str, Ipv4Addr> = fleet.cluster.nodes.iter().map(|node| (&*node.name, node.address)).collect();
    let mut findings = Vec::new();
    let mut lookups: Vec<(&str, Vec<(String, Verdict)>)> = Vec::new();
    for machine in &fleet.machines {
        let ran = machine.ran("names");
        let judged = network::names(&ran.text).into_iter().filter_map(|(name, addresses)| {
            let verdict = verdict(*known.get(name.as_str())?, &addresses);
            Some((name, verdict))
        });
        match ran.ending {
            Ending::Absent => {}
            Ending::Succeeded => lookups.push((machine.name(), judged.collect())),
            _ => findings
                .push(Finding::fail("looking up its peers' names did not end in time", FIX).on([machine.name()])),
        }
    }
    // A name that several nodes ask for and none gets is a fault of that node's entry, not of everyone else.
    let mut tallies = BTreeMap::<&str, (usize, usize)>::new();
    for (name, verdict) in lookups.iter().flat_map(|(_, names)| names) {
        let (failed, asked) = tallies.entry(name).or_default();
        *failed += usize::from(*verdict == Verdict::Fail);
        *asked += 1;
    }
    let nobody_finds = |name: &str| tallies.get(name).is_some_and(|(failed, asked)| *asked >= 2 && failed == asked);
    for (node, names) in &lookups {
        let with = |wanted: Verdict| -> Vec<String> {
            let found = names.iter().filter(|(name, verdict)| *verdict == wanted && !nobody_finds(name));
            found.map(|(name, _)| name.clone()).collect()
        };
        let (missing, elsewhere) = (with(Verdict::Fail), with(Verdict::Warn));
        let finding = if nobody_finds(node) {
            Finding::fail("no peer can resolve its name", FIX)
        } else if !missing.is_empty() {
            Finding::fail(format!("it cannot resolve {}", abridged(&missing)), FIX)
        } else if !elsewhere.is_empty() {
            Finding::warn(format!("it resolves {} to another address than the cluster uses", abridged(&elsewhere)), FIX)
        } else {
            Finding::pass("peers' names resolve to their addresses")
        };
        findings.push(finding.on([*node]));
    }
    findings
}

fn verdict(known: Ipv4Addr, found: &[Ipv4Addr]) -> Verdict {
    match found {
        _ if found.contains(&known) => Verdict::Pass,
        _ if found.iter().all(Ipv4Addr::is_loopback) => Verdict::Fail,
        // The address may be that of the same node on another network.
        _ => Verdict::Warn,
    }
}
