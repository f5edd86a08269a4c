//! The team in Slurm's accounting: one account with equal shares, and each user's limit on GPUs.

use std::collections::BTreeSet;

use super::{CONTROLLER_ANSWERS, accounting};
use crate::machines::stacks::base::team;
use crate::machines::{Fleet, Resource, command_id};
use crate::{NodeName, Problem, Script};

pub(super) fn are_kept(fleet: &Fleet) -> bool {
    fleet.cluster.slurm.accounting && !fleet.cluster.users.is_empty()
}

/// Slurm then takes jobs only from those who have an association.
pub(super) fn has_limits(fleet: &Fleet) -> bool {
    fleet.cluster.users.iter().any(|user| user.max_gpus.is_some())
}

/// Root has an association of Slurm's own making.
fn logins(fleet: &Fleet) -> impl Iterator<Item = &str> {
    fleet.nodes().iter().map(|node| &node.facts.login).filter(|login| login.uid != 0).map(|login| &*login.name)
}

fn command(user: &str) -> String {
    format!("slurm-association:{user}")
}

/// A controller that began to enforce them sooner would hold the jobs that wait.
pub(super) fn before_controller(fleet: &Fleet) -> Vec<String> {
    let names = logins(fleet).chain(fleet.cluster.users.iter().map(|user| &*user.name));
    names.filter(|_| has_limits(fleet)).map(|name| command_id(&command(name))).collect()
}

pub(super) fn resources(fleet: &Fleet) -> Result<Vec<Resource>, Problem> {
    if !are_kept(fleet) {
        return Ok(Vec::new());
    }
    let (cluster, users) = (&fleet.cluster.name, team::members(fleet)?);
    let names: BTreeSet<&str> = logins(fleet).chain(users.iter().map(|(user, _)| &*user.name)).collect();
    let association = |name: &&str| {
        let script = Script::new(include_str!("scripts/association.sh")).args([cluster, *name]);
        Resource::command(NodeName::HEAD, &command(name), format!("add {name} to the accounting"), script)
            .after_own([accounting::READY.to_owned(), team::account_id(name)])
            .after_own((!has_limits(fleet)).then_some(CONTROLLER_ANSWERS))
    };
    let mut resources: Vec<Resource> = names.iter().map(association).collect();
    if has_limits(fleet) {
        if fleet.nodes().iter().all(|node| node.shape.gpus.is_empty()) {
            return Err(Problem::preflight("`max_gpus` is set, and no node has a GPU", "remove it"));
        }
        let limits: Vec<String> =
            (users.iter()).map(|(user, _)| format!("{}={}", user.name, user.max_gpus.map_or(-1, i64::from))).collect();
        let summary = format!("limit the users' GPUs: {}", limits.join(" ").replace("=-1", "=any"));
        let script = Script::new(include_str!("scripts/gpu-limits.sh")).arg(cluster).args(limits);
        // The controller is what tells the database of GPUs.
        resources.push(
            Resource::command(NodeName::HEAD, "slurm-limits", summary, script)
                .after_own([CONTROLLER_ANSWERS])
                .after_own(before_controller(fleet)),
        );
    }
    Ok(resources)
}
