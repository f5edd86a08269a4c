//! The end of an `up`: each node learns how it went and is let go, and the cluster's state is judged.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use inspan_core::machines::{Facts, Machine, Member, NodeObservation};
use inspan_core::record::Outcome;
use inspan_core::{Cluster, NodeName, Problem, Status, join};

use super::discovery::Discovery;

/// Only a cache: the next install or `down` removes it too.
const TIDYING: &str = "drop_relayed\n";

pub struct Ending {
    pub outcomes: BTreeMap<NodeName, Outcome>,
    /// The nodes that gave no facts after the last step.
    pub silent: BTreeMap<NodeName, Problem>,
}

pub async fn conclude(cluster: &Cluster, discovery: Discovery, members: &[Member], ending: &Ending) -> Status {
    let Discovery { nodes: mut connections, away, .. } = discovery;
    let outcome = |node: &NodeName| ending.outcomes.get(node).unwrap_or(&Outcome::Unfinished);
    connections.machines.iter_mut().for_each(|(node, machine)| machine.facts.conclude(outcome(node).clone()));
    let names: String = members.iter().map(|member| format!(" {}", member.node)).collect();
    let on_head = format!("{TIDYING}forget_other_drains{names}\n{}", cache_facts(&connections.machines, ending));

    let member = |node| members.iter().find(|member| member.node == node).cloned();
    let observation = |node, host, facts| NodeObservation { node, host, member: member(node), facts };
    let leavings =
        connections.links.iter_mut().zip(connections.machines.into_values()).map(async |((node, link), machine)| {
            let tidying = if *node == NodeName::HEAD { &on_head } else { TIDYING };
            let written = link.leave(outcome(node), &(publish(&machine.facts) + tidying)).await;
            let facts = match (written, outcome(node)) {
                (Ok(()), _) => ending.silent.get(node).map_or(Ok(machine.facts), |problem| Err(problem.cause.clone())),
                (Err(_), Outcome::Failed { step, log }) => Err(format!("{step} failed:\n{log}")),
                (Err(problem), _) => Err(problem.cause),
            };
            observation(*node, machine.host, facts)
        });
    let mut observations = join_all(leavings).await;
    observations
        .extend(away.into_iter().map(|(node, (machine, problem))| observation(node, machine.host, Err(problem.cause))));
    observations.sort_by_key(|observation| observation.node);
    Status::judge(cluster, &observations)
}

fn publish(facts: &Facts) -> String {
    let files = facts.published().into_iter().flatten().flat_map(|(name, text)| [name.to_owned(), text]);
    let words: Vec<String> = files.collect();
    if words.is_empty() { String::new() } else { format!("publish {}\n", join(words)) }
}

/// Without cached facts, the next `up` only has to refuse when a node is away.
fn cache_facts(machines: &BTreeMap<NodeName, Machine>, ending: &Ending) -> String {
    let workers = machines.iter().filter(|(node, _)| **node != NodeName::HEAD && !ending.silent.contains_key(node));
    workers
        .map(|(node, machine)| join(["cache_facts", &node.to_string(), &machine.facts.cached_facts()]) + "\n")
        .collect()
}
