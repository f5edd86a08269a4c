//! `status`.

use inspan_core::machines::fleet::Member;
use inspan_core::machines::status::Sighting;
use inspan_core::status::{State, Status};

use super::census::{self, Found, Visit};
use super::{Machines, OwnMachines};
use crate::error::Result;
use crate::store::Store;

pub async fn status(own: &OwnMachines<'_>) -> Result<Status> {
    let definition = own.definition;
    let cluster = &definition.cluster;
    let store = Store::of(&cluster.name)?;
    let saved = store.load()?;
    match saved.as_ref().map(|saved| saved.state) {
        // The machines may be someone else's by now.
        Some(State::Terminated) if definition.remembered => {
            return Ok(Status::bare(cluster, State::Terminated, "it was taken down"));
        }
        Some(State::Provisioning) if store.try_lock().await?.is_none() => {
            return Ok(Status::bare(cluster, State::Provisioning, "its machines are being created"));
        }
        _ => {}
    }
    let status = match own.machines().await? {
        None => Status::bare(cluster, State::Terminated, "the sandbox has no machines"),
        Some(target) => {
            let remembered = saved.filter(|_| definition.remembered).map(|saved| saved.members).unwrap_or_default();
            Status::judge(cluster, &sightings(&cluster.name, &target, &remembered).await)
        }
    };
    if definition.remembered
        && let Some(_lock) = store.try_lock().await?
    {
        store.set_state(status.state)?;
    }
    Ok(status)
}

pub async fn sightings(name: &str, target: &Machines, remembered: &[Member]) -> Vec<Sighting> {
    let sighting = |visit: Visit| {
        let facts = match visit.found {
            Found::Reached(reached) => Ok(reached.1.facts),
            Found::Stranger(problem) | Found::Unreachable(problem) => Err(problem.cause),
        };
        Sighting { node: visit.node, host: visit.host, member: visit.member, facts }
    };
    census::take(name, target, remembered).await.into_iter().map(sighting).collect()
}
