//! The one reboot that `up` may make: for a driver that cannot be loaded otherwise, and only when the file allows it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use inspan_core::machines::stacks;
use inspan_core::machines::stacks::base::driver;
use inspan_core::node::NodeName;
use inspan_core::problem::Problem;
use inspan_core::record::Outcome;
use inspan_core::spec::Cluster;
use inspan_core::work::Work;

use super::Machines;
use super::survey::Survey;
use crate::crew;
use crate::error::Result;
use crate::node::Connection;
use crate::operator::Operator;

/// Servers with eight GPUs spend ten minutes in their firmware.
const PATIENCE: Duration = Duration::from_secs(1500);

/// The nodes that wait for a reboot and may have one. A node with a job never may.
pub fn due(cluster: &Cluster, survey: &Survey, outcomes: &BTreeMap<NodeName, Outcome>) -> Vec<NodeName> {
    let machines = &survey.crew.machines;
    let is_due = |(node, outcome): &(&NodeName, &Outcome)| {
        let Some((head, own)) = machines.get(&NodeName::HEAD).zip(machines.get(node)) else { return false };
        matches!(outcome, Outcome::Failed { step, log } if *step == driver::id() && log.contains(driver::NEEDS_REBOOT))
            && stacks::work(&head.facts, **node, Some(&own.facts)) == Work::Idle
    };
    let is_allowed = cluster.driver.as_ref().is_some_and(|driver| driver.may_reboot);
    outcomes.iter().filter(|_| is_allowed).filter(is_due).map(|(node, _)| *node).collect()
}

/// Returns once they answer again, with all connections and locks given up.
pub async fn reboot(mut survey: Survey, nodes: &[NodeName], target: &Machines, operator: &dyn Operator) -> Result<()> {
    operator.stage(format!("Rebooting {} for the driver", NodeName::list(nodes.iter().copied())));
    let due = survey.crew.links.iter_mut().filter(|(node, _)| nodes.contains(node));
    crew::all(due.map(|(_, link)| link.ask("reboot", "begin_reboot"))).await?;
    let hosts: Vec<_> = nodes.iter().map(|node| survey.crew.machines[node].host.clone()).collect();
    drop(survey);
    let start = Instant::now();
    let waits = hosts.iter().map(async |host| {
        while start.elapsed() < PATIENCE {
            tokio::time::sleep(Duration::from_secs(5)).await;
            if let Ok(mut link) = Connection::open(&target.ssh, host).await
                && link.shell.run("has_rebooted").await.is_ok()
            {
                return Ok(());
            }
        }
        Err(Problem::new("did not come back from its reboot", "look at its console, then run `up` again").on(host))
    });
    crew::all(waits).await.map(drop)
}
