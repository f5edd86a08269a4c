//! `status`.

use inspan_core::machines::{Facts, Member, NodeObservation};
use inspan_core::{State, Status};

use super::members::{Found, Visit, discover_members};
use super::{Machines, OwnMachines, guest};
use crate::node::closed_record;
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
    let status = Status::judge(cluster, &observations(&cluster.name, &machines, &remembered).await?);
    if !matches!(status.state, State::Failed | State::Terminated) {
        guest::remember(target, &machines).await;
    }
    Ok(status)
}

/// It fails if this login may not read the head's record, which says nothing about the cluster.
pub async fn observations(name: &str, target: &Machines, remembered: &[Member]) -> Result<Vec<NodeObservation>> {
    let observation = |visit: Visit| {
        let is_closed = |facts: &Facts| facts.is("record_closed") && facts.locked_by().is_none();
        let facts = match visit.found {
            Found::Reached(reached) if !is_closed(&reached.1.facts) => Ok(reached.1.facts),
            Found::Reached(_) if visit.host == *target.head() => return Err(closed_record().on(&visit.host).into()),
            Found::Reached(_) => Err(closed_record().on(&visit.host).cause),
            Found::Stranger(problem) | Found::Unreachable(problem) => Err(problem.cause),
        };
        Ok(NodeObservation { node: visit.node, host: visit.host, member: visit.member, facts })
    };
    discover_members(name, &target.for_reading(), remembered).await.into_iter().map(observation).collect()
}
