//! Which nodes `check --drain` takes out of service, and which it returns.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::reasons::REBOOT;
use super::{DRAIN_PREFIX, Finding, Report, Scope, Verdict};
use crate::tail;

pub(super) const QUICK: &str = "inspan-check: ";
/// A quick check would not see what a deep one found, and so may not return such a node.
const DEEP: &str = "inspan-check-deep: ";
/// The checks that fail for a node which takes no jobs anyway.
const DEAD: [&str; 2] = ["probe", "stack"];

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Drains {
    /// Each with its reason.
    pub drained: BTreeMap<String, String>,
    pub returned: Vec<String>,
    /// Suspects that stay in service because of the cap.
    pub spared: Vec<String>,
    /// Suspects that stay in service because most nodes have their fault, which is then the cluster's.
    pub shared: Vec<String>,
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The nodes of the cluster, checked or not.
    pub size: usize,
    pub cap: usize,
}

/// Whether a scheduler's words about a node only repeat a drain of inspan's.
pub fn is_ours(reason: &str) -> bool {
    [QUICK, DEEP, DRAIN_PREFIX, REBOOT].iter().any(|prefix| reason.contains(prefix))
}

/// A tenth of the nodes, since many suspects at once point at the check or the network more than at the nodes.
pub fn default_cap(nodes: usize) -> usize {
    (nodes / 10).max(1)
}

/// `out` has the reason of each node that is drained now. At most `cap` living nodes are ever out because of this
/// command. A dead one is drained only with the room that they leave.
pub fn decide(report: &Report, checked: &[&str], deep: bool, out: &BTreeMap<String, String>, limits: Limits) -> Drains {
    let is_cleared = |node: &str| {
        let mut findings = report.results.iter().filter(|finding| finding.nodes.iter().any(|other| other == node));
        checked.contains(&node) && findings.all(|finding| finding.verdict <= Verdict::Warn)
    };
    let ours = || out.iter().filter_map(|(node, reason)| Some((node, reason, cause_of(reason)?)));
    let has_burnt_in = report.results.iter().any(|finding| finding.check == "burn-in");
    let looks_as_hard = |reason: &str, cause: &str| {
        (deep || reason.starts_with(QUICK)) && (has_burnt_in || !cause.ends_with("burn-in"))
    };
    let returning = ours().filter(|(node, reason, cause)| looks_as_hard(reason, cause) && is_cleared(node));
    let mut drains = Drains { returned: returning.map(|(node, ..)| node.clone()).collect(), ..Drains::default() };

    let mut failing: BTreeMap<&str, BTreeSet<&String>> = BTreeMap::new();
    report.failures(Scope::Node).for_each(|finding| failing.entry(finding.check).or_default().extend(&finding.nodes));
    let is_common = |finding: &Finding| failing[finding.check].len() > (limits.size / 2).max(1);
    let faults = |node: &String| report.failures(Scope::Node).filter(|finding| finding.nodes.contains(node)).collect();
    let is_dead = |faults: Vec<&Finding>| faults.first().is_some_and(|first| DEAD.contains(&first.check));
    let is_still_dead = |node: &String, cause: &str| match checked.contains(&node.as_str()) {
        true => is_dead(faults(node)),
        false => DEAD.contains(&cause),
    };
    let staying = || ours().filter(|(node, ..)| !drains.returned.contains(node));
    let (all_out, living_out) = (staying().count(), staying().filter(|own| !is_still_dead(own.0, own.2)).count());

    let mut suspects: Vec<&String> = report.suspects.iter().filter(|node| !out.contains_key(*node)).collect();
    suspects.sort_by_cached_key(|node| is_dead(faults(node)));
    for node in suspects {
        let counted = if is_dead(faults(node)) { all_out } else { living_out };
        match faults(node).into_iter().find(|finding| !is_common(finding)) {
            None => drains.shared.push(node.clone()),
            Some(_) if counted + drains.drained.len() >= limits.cap => drains.spared.push(node.clone()),
            Some(Finding { check, detail, .. }) => {
                let why: String = tail(&format!("{check}: {detail}"), 1).chars().take(120).collect();
                drains.drained.insert(node.clone(), format!("{}{why}", if deep { DEEP } else { QUICK }));
            }
        }
    }
    drains
}

/// The check for which this command drained a node, if it did.
fn cause_of(reason: &str) -> Option<&str> {
    reason.strip_prefix(QUICK).or(reason.strip_prefix(DEEP))?.split(':').next()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NODES: [&str; 4] = ["a", "b", "c", "d"];

    fn decided_on(report: &Report, deep: bool, out: &[(&str, &str)], cap: usize) -> String {
        let out = out.iter().map(|(node, reason)| ((*node).to_owned(), (*reason).to_owned())).collect();
        let Drains { drained, returned, spared, .. } = decide(report, &NODES, deep, &out, Limits { size: 4, cap });
        format!("{:?} {returned:?} {spared:?}", Vec::from_iter(drained.keys())).replace('"', "")
    }

    fn decided(deep: bool, out: &[(&str, &str)], cap: usize) -> String {
        let mut report = Report::empty();
        report.add("mtu", false, [Finding::fail("too small", "").on(["a", "b"]), Finding::unknown("", "").on(["c"])]);
        decided_on(&report, deep, out, cap)
    }

    fn failing(checks: &[(&'static str, &[&str])]) -> Report {
        let mut report = Report::empty();
        for (check, nodes) in checks {
            report.add(check, false, nodes.iter().map(|node| Finding::fail(*node, "").on([*node])));
        }
        report
    }

    #[test]
    fn a_dead_node_takes_no_room_from_a_faulty_one() {
        for dead in ["probe", "stack"] {
            let report = failing(&[(dead, &["a"]), ("gpu-ecc", &["b"])]);
            assert_eq!(decided_on(&report, false, &[], 1), "[b] [] [a]");
            assert_eq!(decided_on(&report, false, &[], 2), "[a, b] [] []");
            assert_eq!(decided_on(&report, false, &[("a", "inspan-check: disk: full")], 1), "[b] [] []");
        }
        let unchecked = [("z", "inspan-check: probe: no answer")];
        assert_eq!(decided_on(&failing(&[("gpu-ecc", &["b"])]), false, &unchecked, 1), "[b] [] []");
        assert_eq!(decided_on(&failing(&[("probe", &["b"])]), false, &unchecked, 1), "[] [] [b]");
    }

    #[test]
    fn a_fault_that_most_nodes_share_drains_none() {
        let report = failing(&[("disk", &["a", "b", "c"]), ("gpu-ecc", &["c"])]);
        let drains = decide(&report, &NODES, false, &BTreeMap::new(), Limits { size: 4, cap: 4 });
        assert_eq!(drains.drained, [("c".to_owned(), "inspan-check: gpu-ecc: c".to_owned())].into());
        assert_eq!(drains.shared, ["a", "b"]);
    }

    #[test]
    fn the_cap_counts_earlier_drains() {
        assert_eq!(decided(false, &[], 1), "[a] [] [b]");
        assert_eq!(decided(false, &[("a", QUICK)], 1), "[] [] [b]");
        assert_eq!(decided(false, &[("d", QUICK)], 1), "[a] [d] [b]");
    }

    #[test]
    fn only_our_own_drains_end_and_only_on_as_good_evidence() {
        for stays in [("d", "fan broken"), ("d", DRAIN_PREFIX), ("d", DEEP), ("c", QUICK), ("unchecked", QUICK)] {
            assert_eq!(decided(false, &[stays], 9), "[a, b] [] []", "{stays:?}");
        }
        assert_eq!(decided(true, &[("d", DEEP)], 9), "[a, b] [d] []");
        let (burnt, mut report) = ([("d", "inspan-check-deep: burn-in: GPU 0")], Report::empty());
        assert_eq!(decided(true, &burnt, 9), "[a, b] [] []");
        report.add("burn-in", false, [Finding::pass("").on(NODES)]);
        assert_eq!(decided_on(&report, true, &burnt, 9), "[] [d] []");
    }
}
