//! The reasons of `drain` and `reboot`. A node's reason is all that is stored, so any operator can carry on from it.

use super::{DRAIN_PREFIX, Finding, Report, Verdict, drain};
use crate::{Problem, tail};

/// Begins a person's reason, so that no words of theirs can be taken for a check's or the scheduler's.
const BY_HAND: &str = "inspan-drain: ";
/// The whole reason of a node that waits for its reboot, or for the check after it.
pub const REBOOT: &str = "inspan-reboot: not finished";
/// Follows that, ahead of a reason that outlasts the reboot.
pub const THEN: &str = "; then ";
/// What Slurm appends to a reason.
const SLURMS: [&str; 3] = [" : reboot issued", " : reboot timed out", " : Not responding"];
const LONGEST: usize = 200;
/// The checks that stay `unknown` on some sound machines, as where ICMP is filtered or the kernel's log is closed.
const OFTEN_UNKNOWN: [&str; 4] = ["mtu", "gpu-xid", "gpu-pcie", "gpu-imex"];

pub fn by_hand(text: &str) -> Result<String, Problem> {
    let text = text.trim();
    // Slurm's listings are split at `|`, and `scontrol` drops a last quotation mark.
    if text.is_empty() || text.chars().count() > LONGEST || text.contains(|c: char| c.is_control() || "|\"".contains(c))
    {
        let fix = format!("give one line of up to {LONGEST} characters, without `|` and `\"`");
        return Err(Problem::invalid("that --reason cannot be stored", fix));
    }
    Ok(format!("{BY_HAND}{text}"))
}

pub fn is_reboot(reason: &str) -> bool {
    reason.starts_with(REBOOT)
}

/// What is left of a reason once the node has rebooted and passed the quick check.
pub fn lasting(reason: &str) -> Option<String> {
    let mut reason = reason;
    while let Some(shorter) = SLURMS.iter().find_map(|ending| reason.strip_suffix(ending)) {
        reason = shorter;
    }
    match reason.strip_prefix(REBOOT) {
        Some(rest) => rest.strip_prefix(THEN).map(str::to_owned),
        None if [drain::QUICK, DRAIN_PREFIX, "Reboot ASAP"].iter().any(|own| reason.starts_with(own)) => None,
        // `kubectl cordon` gives none.
        None if reason.is_empty() => Some(format!("{BY_HAND}cordoned")),
        None => Some(reason.to_owned()),
    }
}

/// For a node that is to reboot, and stay out afterwards if it has this reason.
pub fn rebooting(then: Option<&str>) -> String {
    then.map_or(REBOOT.to_owned(), |reason| format!("{REBOOT}{THEN}{reason}"))
}

/// Why a node has not passed. What the stack holds against it is left out, since that is its drain.
pub fn fault(report: &Report, node: &str) -> Option<String> {
    let own = report.results.iter().filter(|found| found.check != "stack" && found.nodes.iter().any(|own| own == node));
    let counts = |found: &&Finding| match found.verdict {
        Verdict::Unknown => !OFTEN_UNKNOWN.contains(&found.check),
        verdict => verdict == Verdict::Fail,
    };
    let worst = own.filter(counts).min_by_key(|found| found.verdict != Verdict::Fail)?;
    Some(format!("{}: {}", worst.check, worst.detail))
}

/// The reason of a node whose reboot is over. That of a fault is one which `check --drain` lifts.
pub fn after_reboot(now: Option<&str>, fault: Option<&str>) -> Option<String> {
    let why = |fault| tail(fault, 1).replace('|', " ").chars().take(120).collect::<String>();
    now.and_then(lasting).or(fault.map(|fault| format!("{}{}", drain::QUICK, why(fault))))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn through_reboot(before: &str, fault: Option<&str>) -> Option<String> {
        let during = rebooting(lasting(before).as_deref());
        // The command may be run twice.
        let during = rebooting(lasting(&format!("{during} : reboot issued")).as_deref());
        after_reboot(Some(&format!("{during} : reboot issued")), fault)
    }

    #[test]
    fn a_reboot_lifts_only_the_drains_that_a_quick_check_can_judge() {
        for lifted in ["inspan-health: Xid 79", "inspan-check: disk: full", "Reboot ASAP", REBOOT] {
            assert_eq!(through_reboot(lifted, None), None);
            assert_eq!(through_reboot(lifted, Some("gpu-ecc: 2")).unwrap(), "inspan-check: gpu-ecc: 2");
        }
        for kept in ["new fans", "inspan-check-deep: tcp: slow", "inspan-drain: inspan-health: x"] {
            assert_eq!(through_reboot(kept, None).unwrap(), kept);
            assert_eq!(through_reboot(kept, Some("gpu-ecc: 2")).unwrap(), kept);
        }
        assert_eq!(through_reboot("", None).unwrap(), "inspan-drain: cordoned");
    }

    #[test]
    fn what_could_not_be_checked_has_not_passed() {
        let mut report = Report::empty();
        report.add("clock", false, [Finding::unknown("no answer", "").on(["a", "b"]), Finding::warn("", "").on(["c"])]);
        report.add("disk", false, [Finding::fail("full", "").on(["b"])]);
        report.add("stack", false, [Finding::fail("drained", "").on(["c"])]);
        let faults = ["a", "b", "c"].map(|node| fault(&report, node));
        assert_eq!(faults, [Some("clock: no answer".into()), Some("disk: full".into()), None]);
    }

    #[test]
    fn a_cloud_that_filters_icmp_gets_its_nodes_back() {
        let mut report = Report::empty();
        report.add("mtu", false, [Finding::unknown("filtered", "").on(["a"]), Finding::fail("small", "").on(["b"])]);
        assert_eq!(["a", "b"].map(|node| fault(&report, node)), [None, Some("mtu: small".into())]);
    }

    #[test]
    fn a_reason_that_a_listing_would_garble_is_refused() {
        for bad in [" ", "a|b", "a\nb", "say \"no\"", &"x".repeat(201)] {
            assert!(by_hand(bad).is_err(), "{bad}");
        }
    }

    proptest! {
        #[test]
        fn a_persons_words_outlast_a_reboot(text in "(inspan-(health|check|reboot): |not finished|; then |[a-z$'é]){1,6}") {
            let reason = by_hand(&text).unwrap();
            prop_assert!(!is_reboot(&reason));
            prop_assert_eq!(through_reboot(&reason, None), Some(reason));
        }
    }
}
