//! `status`.

use inspan_core::machines::{Member, NodeObservation};
use inspan_core::{State, Status};

use super::members::{Found, Visit, discover_members};
use super::{Machines, OwnMachines};
use crate::{Result, Saved};

pub async fn status(target: &OwnMachines<'_>, saved: Option<Saved>) -> Result<Status> {
    let (definition, cluster) = (target.definition, &target.definition.cluster);
    match saved.as_ref().map(|saved| saved.state) {
        // The machines may be someone else's by now.
        None if definition.remembered => return Ok(Status::bare(cluster, State::Terminated, "it was taken down")),
        Some(State::Provisioning) if definition.store()?.try_lock()?.is_none() => {
            return Ok(Status::bare(cluster, State::Provisioning, "its machines are being created"));
        }
        _ => {}
    }
    let Some(machines) = target.machines().await? else {
        return Ok(Status::bare(cluster, State::Terminated, "the sandbox has no machines"));
    };
    let remembered = saved.filter(|_| definition.remembered).map(|saved| saved.members).unwrap_or_default();
    Ok(Status::judge(cluster, &observations(&cluster.name, &machines, &remembered).await))
}

pub async fn observations(name: &str, target: &Machines, remembered: &[Member]) -> Vec<NodeObservation> {
    let observation = |visit: Visit| {
        let facts = match visit.found {
            Found::Reached(reached) => Ok(reached.1.facts),
            Found::Stranger(problem) | Found::Unreachable(problem) => Err(problem.cause),
        };
        NodeObservation { node: visit.node, host: visit.host, member: visit.member, facts }
    };
    discover_members(name, target, remembered).await.into_iter().map(observation).collect()
}
