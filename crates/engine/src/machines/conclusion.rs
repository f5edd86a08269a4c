//! The end of an `up`: each node learns how it went and is let go, and the cluster's state is judged.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use inspan_core::machines::fleet::{Machine, Roster};
use inspan_core::machines::status::Sighting;
use inspan_core::node::NodeName;
use inspan_core::problem::Problem;
use inspan_core::record::Outcome;
use inspan_core::script::join;
use inspan_core::spec::Cluster;
use inspan_core::status::Status;

use super::survey::Survey;

/// Only a cache: the next install or `down` removes it too.
const TIDYING: &str = "drop_relayed\n";

pub struct Ending {
    pub outcomes: BTreeMap<NodeName, Outcome>,
    /// The nodes that gave no facts after the last step.
    pub silent: BTreeMap<NodeName, Problem>,
}

pub async fn conclude(cluster: &Cluster, survey: Survey, roster: &Roster, ending: &Ending) -> Status {
    let Survey { mut crew, away, .. } = survey;
    let outcome = |node: &NodeName| ending.outcomes.get(node).unwrap_or(&Outcome::Unfinished);
    crew.machines.iter_mut().for_each(|(node, machine)| machine.facts.conclude(outcome(node).clone()));
    let on_head = TIDYING.to_owned() + &portraits(&crew.machines, ending);

    let sighting = |node, host, facts| Sighting { node, host, member: roster.member(node).cloned(), facts };
    let leavings = crew.links.iter_mut().zip(crew.machines.into_values()).map(async |((node, link), machine)| {
        let written = link.leave(outcome(node), if *node == NodeName::HEAD { &on_head } else { TIDYING }).await;
        let facts = match (written, outcome(node)) {
            (Ok(()), _) => ending.silent.get(node).map_or(Ok(machine.facts), |problem| Err(problem.cause.clone())),
            (Err(_), Outcome::Failed { step, log }) => Err(format!("{step} failed:\n{log}")),
            (Err(problem), _) => Err(problem.cause),
        };
        sighting(*node, machine.host, facts)
    });
    let mut sightings = join_all(leavings).await;
    sightings
        .extend(away.into_iter().map(|(node, (machine, problem))| sighting(node, machine.host, Err(problem.cause))));
    sightings.sort_by_key(|sighting| sighting.node);
    Status::judge(cluster, &sightings)
}

/// Without them, the next `up` only has to refuse when a node is away.
fn portraits(machines: &BTreeMap<NodeName, Machine>, ending: &Ending) -> String {
    let workers = machines.iter().filter(|(node, _)| **node != NodeName::HEAD && !ending.silent.contains_key(node));
    workers.map(|(node, machine)| join(["set_portrait", &node.to_string(), &machine.facts.portrait()]) + "\n").collect()
}
