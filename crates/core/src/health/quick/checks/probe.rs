//! Whether each node ran its probe at all.

use crate::health::quick::Fleet;
use crate::health::{Finding, Scope};

pub fn judge(fleet: &Fleet) -> Vec<Finding> {
    // When none of several nodes answers, the fault is more likely on the way to them.
    if let ([], [(_, why), _, ..]) = (&fleet.machines[..], &fleet.silent[..]) {
        let finding = Finding::fail(format!("no node ran the probe: {why}"), "check this machine's way to the cluster");
        return vec![finding.on(fleet.silent.iter().map(|(name, _)| name)).scope(Scope::Cluster)];
    }
    let fix = "check that the node is up and can be reached";
    let silent =
        fleet.silent.iter().map(|(name, why)| Finding::fail(format!("the probe did not run: {why}"), fix).on([name]));
    silent.chain(fleet.machines.iter().map(|machine| Finding::pass("the probe ran").on([machine.name()]))).collect()
}
