//! What every reboot shares, and the one that `up` may make: for a driver that cannot be loaded otherwise, and only
//! when the file allows it.

use std::collections::BTreeMap;
use std::time::Duration;

use inspan_core::machines::stacks;
use inspan_core::machines::stacks::base::driver;
use inspan_core::record::Outcome;
use inspan_core::{Cluster, Code, NodeName, Problem, Work};
use inspan_process::{Backoff, poll};

use super::Machines;
use super::discovery::Discovery;
use crate::{Connection, Reporter, Result, connections};

/// Servers with eight GPUs spend ten minutes in their firmware.
pub const TIMEOUT: Duration = Duration::from_secs(1500);
pub const NOT_BACK: &str = "did not come back from its reboot";

pub async fn begin(link: &mut Connection) -> Result<(), Problem> {
    link.ask("reboot", "begin_reboot").await.map(drop)
}

/// The nodes that wait for a reboot and may have one. A node with a job never may.
pub fn due(cluster: &Cluster, discovery: &Discovery, outcomes: &BTreeMap<NodeName, Outcome>) -> Vec<NodeName> {
    let machines = &discovery.nodes.machines;
    let is_due = |(node, outcome): &(&NodeName, &Outcome)| {
        let Some((head, machine)) = machines.get(&NodeName::HEAD).zip(machines.get(node)) else { return false };
        matches!(outcome, Outcome::Failed { step, log } if *step == driver::id() && log.contains(driver::NEEDS_REBOOT))
            && stacks::work(&head.facts, **node, Some(&machine.facts)) == Work::Idle
    };
    let is_allowed = cluster.driver.as_ref().is_some_and(|driver| driver.may_reboot);
    outcomes.iter().filter(|_| is_allowed).filter(is_due).map(|(node, _)| *node).collect()
}

/// Returns once they answer again, with all connections and locks given up.
pub async fn reboot(mut seen: Discovery, nodes: &[NodeName], target: &Machines, reporter: &dyn Reporter) -> Result<()> {
    reporter.stage(format!("Rebooting {} for the driver", NodeName::list(nodes.iter().copied())));
    let due = seen.nodes.links.iter_mut().filter(|(node, _)| nodes.contains(node));
    connections::all(due.map(|(_, link)| begin(link))).await?;
    let hosts: Vec<_> = nodes.iter().map(|node| seen.nodes.machines[node].host.clone()).collect();
    drop(seen);
    let waits = hosts.iter().map(async |host| {
        let look = async || {
            let Ok(mut link) = Connection::open(&target.ssh, host).await else { return Ok(None) };
            Ok::<_, Problem>(link.shell.run("has_rebooted").await.ok())
        };
        let gone = || {
            let fix = "look at its console, then run `up` again";
            Problem::new(Code::TimedOut, NOT_BACK, fix)
        };
        poll(Backoff::millis(5000, 5000), TIMEOUT, look).await?.ok_or_else(|| gone().on(host))
    });
    connections::all(waits).await.map(drop)
}
