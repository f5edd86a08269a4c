//! What the controller says about its nodes, from the head's facts.

use std::collections::BTreeMap;

use super::installation::release_on;
use crate::machines::Facts;
use crate::{NodeName, counted, tail};

const HEALTHY: [&str; 5] = ["idle", "mixed", "allocated", "completing", "reserved"];

/// Each node's name, state and reason.
fn nodes(head: &Facts) -> impl Iterator<Item = [&str; 3]> {
    head.sections.rows("slurm_nodes")
}

/// A state without the marks for "has a job planned" and "a job is completing". Others, such as `*`, are trouble.
fn plain(state: &str) -> &str {
    match state.trim_end_matches(['-', '+']) {
        "planned" => "idle",
        other => other,
    }
}

pub(super) fn trouble(head: &Facts, node: NodeName) -> Option<String> {
    if nodes(head).next().is_none() {
        return (node == NodeName::HEAD)
            .then(|| format!("slurmctld does not answer: {}", tail(head.sections.text("slurm_nodes"), 1)));
    }
    let name = node.to_string();
    match nodes(head).find(|[listed, ..]| *listed == name) {
        None => Some("Slurm does not know this node".to_owned()),
        Some([_, state, _]) if HEALTHY.contains(&plain(state)) => None,
        Some([_, state, "none"]) if state.ends_with('*') => Some("it does not respond to slurmctld".to_owned()),
        Some([_, state, reason]) => Some(tail(&format!("Slurm has it {state}: {reason}"), 1)),
    }
}

/// Whether it responds, and has no reboot ahead of it.
pub(super) fn is_only_drained(head: &Facts, node: NodeName) -> bool {
    let is_drained = |state| ["drained", "draining"].contains(&plain(state));
    nodes(head).any(|[name, state, _]| NodeName::parse(name) == Some(node) && is_drained(state))
}

/// Each node that takes no new jobs, with the reason.
pub fn drained(head: &Facts) -> BTreeMap<String, String> {
    let out = nodes(head).filter(|[_, state, _]| state.starts_with("drain"));
    out.map(|[node, _, reason]| (node.to_owned(), reason.to_owned())).collect()
}

pub(super) fn summary(head: &Facts) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for [_, state, _] in nodes(head) {
        *counts.entry(plain(state)).or_default() += 1;
    }
    let states: Vec<String> =
        counts.iter().map(|(state, count)| format!("{} {state}", counted(*count, "node"))).collect();
    format!("Slurm {}: {}", release_on(head), states.join(", "))
}
