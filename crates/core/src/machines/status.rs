//! The state of a cluster of machines, judged from what its nodes report now.

use super::stacks;
use crate::machines::{Facts, Member};
use crate::record::Outcome;
use crate::status::troubles;
use crate::{Choice, Cluster, Host, NodeName, NodeStatus, StackName, State, Status};

/// A member of the cluster, and what it reported or why it did not.
#[derive(Debug, Clone)]
pub struct NodeObservation {
    pub node: NodeName,
    pub host: Host,
    pub member: Option<Member>,
    pub facts: Result<Facts, String>,
}

impl Status {
    /// `observations` are in the order of their nodes.
    pub fn judge(cluster: &Cluster, observations: &[NodeObservation]) -> Self {
        let is_untouched = |facts: &Facts| facts.record.is_none() && facts.locked_by().is_none();
        if observations.iter().all(|observation| observation.facts.as_ref().is_ok_and(is_untouched)) {
            return Self::bare(cluster, State::Terminated, "inspan has nothing on these machines");
        }
        let head = observations.iter().find(|observation| observation.node == NodeName::HEAD);
        let head = head.and_then(|head| head.facts.as_ref().ok());
        // The file may have been edited since the last `up`.
        let stack = head.and_then(|head| StackName::from_word(&head.roster.as_ref()?.stack)).unwrap_or(cluster.stack);
        let is_closed = head.is_some_and(|head| head.is("scheduler_closed"));
        let asked = if is_closed { StackName::None } else { stack };
        let nodes: Vec<NodeStatus> =
            observations.iter().map(|observation| NodeStatus::judge(observation, head, asked)).collect();
        let unasked = || format!("the services of `{}` run; this login may not ask them anything", stack.word());
        // Nodes that only waited for another come last.
        let waited =
            |facts: &Facts| facts.record.is_some() && matches!(facts.outcome, None | Some(Outcome::Unfinished));
        let mut by_blame: Vec<_> = nodes.iter().zip(observations).collect();
        by_blame.sort_by_key(|(_, observation)| observation.facts.as_ref().is_ok_and(waited));
        let (state, detail) = match (head, head.and_then(Facts::locked_by)) {
            (None, _) => (State::Failed, troubles(by_blame.iter().map(|(node, _)| *node))),
            (_, Some(holder)) => (State::Installing, format!("{holder} is running")),
            (Some(head), None) if nodes.iter().all(|node| node.state == State::Ready) => {
                (State::Ready, if is_closed { unasked() } else { stacks::get(stack).summary(head) })
            }
            (Some(_), None) => (State::Degraded, troubles(by_blame.iter().map(|(node, _)| *node))),
        };
        let mut status = Self { stack: stack.word(), ..Self::bare(cluster, state, &detail).with_nodes(nodes) };
        head.inspect(|head| stacks::get(stack).count_free_gpus(head, &mut status));
        status
    }
}

impl NodeStatus {
    fn judge(observation: &NodeObservation, head: Option<&Facts>, stack: StackName) -> Self {
        let expected_gpus = observation.member.as_ref().map(|member| member.gpus);
        let (state, detail) = match &observation.facts {
            Err(cause) => (State::Failed, cause.clone()),
            Ok(facts) if facts.locked_by().is_some() => (State::Installing, String::new()),
            Ok(facts) if facts.record.is_none() => (State::Provisioning, "it has not been set up".to_owned()),
            Ok(facts) => own_trouble(facts, expected_gpus)
                .or_else(|| stacks::get(stack).trouble(head?, observation.node))
                .map_or((State::Ready, String::new()), |trouble| (State::Degraded, trouble)),
        };
        let facts = observation.facts.as_ref().ok();
        let gpus = facts.filter(|facts| !facts.is("login_confined")).map(|facts| &facts.gpus);
        Self {
            name: observation.node.to_string(),
            host: Some(observation.host.clone()),
            address: observation.member.as_ref().map(|member| member.address),
            gpus: gpus
                .map_or(expected_gpus.unwrap_or(0), |gpus| gpus.answering.min(expected_gpus.unwrap_or(usize::MAX))),
            simulated: facts.or(head).is_some_and(|facts| facts.gpus.simulated || facts.is("had_simulated_gpus")),
            state,
            detail,
            failed_checks: Vec::new(),
        }
    }
}

fn own_trouble(facts: &Facts, expected_gpus: Option<usize>) -> Option<String> {
    match &facts.outcome {
        Some(Outcome::Failed { step, log }) => return Some(format!("{step} failed:\n{log}")),
        Some(Outcome::Unfinished) | None => return Some("`up` did not finish here".to_owned()),
        Some(Outcome::Proved) => {}
    }
    let shortfall = facts.gpus.shortfall(expected_gpus.unwrap_or(facts.gpus.present));
    stopped_units(facts).or(shortfall.filter(|_| !facts.is("login_confined")))
}

pub(super) fn stopped_units(facts: &Facts) -> Option<String> {
    let units = facts.sections.text("units").lines().filter_map(|line| line.split_once('='));
    // Without dbus, systemd answers only root.
    let units = units.filter(|(_, state)| !state.is_empty() || !facts.is("unprivileged"));
    let stopped: Vec<String> =
        units.filter(|(_, state)| *state != "active").map(|(unit, state)| format!("{unit} is {state}")).collect();
    (!stopped.is_empty()).then(|| stopped.join(", "))
}
