//! Which nodes `check --drain` takes out of service, and which it returns.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{DRAIN_PREFIX, Report, Scope, Verdict};
use crate::tail;

const QUICK: &str = "inspan-check: ";
/// A quick check would not see what a deep one found, and so may not return such a node.
const DEEP: &str = "inspan-check-deep: ";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Drains {
    /// Each with its reason.
    pub drained: BTreeMap<String, String>,
    pub returned: Vec<String>,
    /// Suspects that stay in service because of the cap.
    pub spared: Vec<String>,
}

/// Whether a scheduler's words about a node only repeat a drain of inspan's.
pub fn is_ours(reason: &str) -> bool {
    [QUICK, DEEP, DRAIN_PREFIX].iter().any(|prefix| reason.contains(prefix))
}

/// A tenth of the nodes, since many suspects at once point at the check or the network more than at the nodes.
pub fn default_cap(nodes: usize) -> usize {
    (nodes / 10).max(1)
}

/// `out` has the reason of each node that is drained now. At most `cap` are ever out because of this command.
pub fn decide(report: &Report, checked: &[&str], deep: bool, out: &BTreeMap<String, String>, cap: usize) -> Drains {
    let is_cleared = |node: &str| {
        let mut findings = report.results.iter().filter(|finding| finding.nodes.iter().any(|other| other == node));
        checked.contains(&node) && findings.all(|finding| finding.verdict <= Verdict::Warn)
    };
    let ours = || out.iter().filter(|(_, reason)| reason.starts_with(QUICK) || reason.starts_with(DEEP));
    let returning = ours().filter(|(node, reason)| (deep || reason.starts_with(QUICK)) && is_cleared(node));
    let mut drains = Drains { returned: returning.map(|(node, _)| node.clone()).collect(), ..Drains::default() };
    let room = cap.saturating_sub(ours().count() - drains.returned.len());
    for node in report.suspects.iter().filter(|node| !out.contains_key(*node)) {
        let first = report.failures(Scope::Node).find(|finding| finding.nodes.contains(node));
        let why = first.map(|finding| format!("{}: {}", finding.check, finding.detail)).unwrap_or_default();
        if drains.drained.len() < room {
            let why: String = tail(&why, 1).chars().take(120).collect();
            drains.drained.insert(node.clone(), format!("{}{why}", if deep { DEEP } else { QUICK }));
        } else {
            drains.spared.push(node.clone());
        }
    }
    drains
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::health::Finding;

    fn decided(deep: bool, out: &[(&str, &str)], cap: usize) -> String {
        let mut report = Report::empty();
        report.add("mtu", false, [Finding::fail("too small", "").on(["a", "b"]), Finding::unknown("", "").on(["c"])]);
        let out = out.iter().map(|(node, reason)| ((*node).to_owned(), (*reason).to_owned())).collect();
        let Drains { drained, returned, spared } = decide(&report, &["a", "b", "c", "d"], deep, &out, cap);
        format!("{:?} {returned:?} {spared:?}", Vec::from_iter(drained.keys())).replace('"', "")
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
    }
}
