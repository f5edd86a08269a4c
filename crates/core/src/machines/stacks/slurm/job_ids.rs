//! Where a new controller starts counting, so that no job gets the id, the links or the `slurm-ID.out` of an earlier one.

use super::SPOOL;
use crate::machines::{Fleet, Resource, command_id};
use crate::{NodeName, Script};

pub(super) const KEEPER: &str = "job-ids";
/// Slurm refuses to start near its `MaxJobId`, 67,043,328, and anyone can name a link in a job folder.
const MOST: u32 = 60_000_000;

/// A controller that has run keeps its own, or every job would change `slurm.conf`.
pub(super) fn first(fleet: &Fleet) -> u32 {
    let kept = fleet.head().facts.sections.value("job_ids", "first").and_then(|first| first.parse().ok());
    kept.unwrap_or_else(|| {
        let used = fleet.nodes().iter().flat_map(|node| node.facts.sections.lines("job_ids"));
        used.filter_map(|id| id.parse().ok()).filter(|id| *id < MOST).max().unwrap_or(0) + 1
    })
}

/// It comes between the spool and the controller, and so is undone between them.
pub(super) fn keeper() -> Resource {
    let script = Script::new(include_str!("scripts/keep-job-ids.sh"));
    Resource::command(NodeName::HEAD, KEEPER, "have job ids go on after `down`", script).after_own([command_id(SPOOL)])
}
