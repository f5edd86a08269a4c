//! What checks have found against single nodes, until one finds it gone.
//!
//! Invariant: [`FailedCheck`] is a public interface and a stored format. Add to it; never rename or remove.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Finding, Report, Scope, Verdict};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct FailedCheck {
    /// As in the results of `check`.
    pub check: String,
    pub detail: String,
    /// It was found in the course of a deep check.
    pub deep: bool,
    pub time: i64,
}

/// Each is a node's name and one of its faults: those that `report` leaves standing, and then its own.
pub fn renew(
    mut marks: Vec<(String, FailedCheck)>,
    report: &Report,
    deep: bool,
    time: i64,
) -> Vec<(String, FailedCheck)> {
    let fault = |own: &Finding| FailedCheck { check: own.check.to_owned(), detail: own.described(), deep, time };
    let found =
        report.failures(Scope::Node).flat_map(|own| own.nodes.iter().map(move |node| (node.clone(), fault(own))));
    let found: Vec<(String, FailedCheck)> = found.collect();
    let is_found_again = |node: &str, check: &str| found.iter().any(|own| own.0 == node && own.1.check == check);
    marks.retain(|(node, fault)| !is_found_again(node, &fault.check) && !is_gone(node, fault, report, deep));
    marks.into_iter().chain(found).collect()
}

/// Not knowing is not a pass: a node that was busy, silent or without a tool keeps its mark.
fn is_gone(node: &str, fault: &FailedCheck, report: &Report, deep: bool) -> bool {
    let names = |finding: &Finding| finding.nodes.iter().any(|other| other == node);
    let is_sound = |finding: &Finding| finding.verdict <= Verdict::Warn;
    let same = || report.results.iter().filter(|finding| finding.check == fault.check);
    let is_whole = report.only.is_empty();
    if !is_whole && !report.only.iter().any(|own| own == node) {
        return false;
    }
    if !same().filter(|finding| names(finding) || finding.nodes.is_empty()).all(is_sound) {
        return false;
    }
    // The stack names only the nodes that it complains of.
    if same().any(names) || fault.check == "stack" {
        return true;
    }
    // That check no longer applies to the node. With only some nodes, it may just have lacked a peer.
    is_whole && (deep || !fault.deep) && report.results.iter().filter(|finding| names(finding)).all(is_sound)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::health::Complaint;

    const QUICK: bool = false;
    const DEEP: bool = true;

    fn report(only: &[&str], findings: &[(&'static str, Verdict, &str)]) -> Report {
        let mut report = Report { only: only.iter().map(ToString::to_string).collect(), ..Report::empty() };
        for (check, verdict, node) in findings {
            report.add(check, false, [Finding::new(*verdict, "", "").on([*node])]);
        }
        report
    }

    /// What is marked after `a` has failed `check`, and then `later` has run.
    fn after(check: &'static str, was_deep: bool, later: &Report, deep: bool) -> String {
        let marks = renew(Vec::new(), &report(&[], &[(check, Verdict::Fail, "a")]), was_deep, 1);
        let marks = renew(marks, later, deep, 2);
        Vec::from_iter(marks.iter().map(|(node, own)| format!("{node} {} {}", own.check, own.time))).join(", ")
    }

    #[test]
    fn a_pass_of_the_same_check_clears_the_mark_whatever_else_is_unknown() {
        let later = report(&["a"], &[("disk", Verdict::Warn, "a"), ("gpu-xid", Verdict::Unknown, "a")]);
        assert_eq!([QUICK, DEEP].map(|was_deep| after("disk", was_deep, &later, QUICK)), ["", ""]);
        assert_eq!(after("disk", QUICK, &report(&[], &[("disk", Verdict::Fail, "a")]), QUICK), "a disk 2");
    }

    #[test]
    fn a_check_that_could_not_have_found_the_fault_leaves_it() {
        let stays = |later: Report, deep| assert_eq!(after("tcp", DEEP, &later, deep), "a tcp 1", "{later}");
        stays(report(&[], &[("probe", Verdict::Pass, "a")]), QUICK);
        stays(report(&["b", "c"], &[("tcp", Verdict::Pass, "b")]), DEEP);
        stays(report(&["a"], &[("probe", Verdict::Pass, "a")]), DEEP);
        stays(report(&[], &[("deep", Verdict::Unknown, "a"), ("tcp", Verdict::Pass, "b")]), DEEP);
        stays(report(&[], &[("tcp", Verdict::Unknown, "a")]), DEEP);
        let silent = report(&[], &[("probe", Verdict::Fail, "a")]);
        assert_eq!(after("disk", QUICK, &silent, QUICK), "a disk 1, a probe 2");
    }

    #[test]
    fn a_check_that_no_longer_applies_leaves_no_mark() {
        assert_eq!(after("dcgm", DEEP, &report(&[], &[("probe", Verdict::Pass, "a")]), DEEP), "");
    }

    #[test]
    fn the_stack_clears_a_node_by_not_complaining_of_it() {
        let with = |only, view| after("stack", DEEP, &report(only, &[]).with_stack(view), QUICK);
        assert_eq!(with(&["a"], Ok(Vec::new())), "");
        assert_eq!(with(&[], Ok(vec![Complaint { node: Some("b".into()), text: "down".into() }])), "b stack 2");
        assert_eq!(with(&["b"], Ok(Vec::new())), "a stack 1");
        assert_eq!(with(&[], Err("no answer".into())), "a stack 1");
    }

    #[test]
    fn a_fault_of_a_link_or_of_the_cluster_marks_no_node() {
        for scope in [Scope::Link, Scope::Cluster] {
            let mut report = Report::empty();
            report.add("tcp", false, [Finding::fail("slow", "").on(["a", "b"]).scope(scope)]);
            assert_eq!(renew(Vec::new(), &report, DEEP, 1), []);
        }
    }
}
