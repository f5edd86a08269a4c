//! A team's accounts: the same ids on every node, and their SSH keys, which are kept outside their homes.

use std::collections::BTreeSet;

use serde_json::json;

use crate::machines::stacks::base::reload_sshd;
use crate::machines::{File, Fleet, Node, Ref, Resource, command_id, unit_id};
use crate::spec::slurm::users::User;
use crate::template::render;
use crate::{Problem, Script};

const FIRST_ID: u32 = 2000;

fn accounts(node: &Node) -> impl Iterator<Item = (&str, u32)> {
    let lines = node.facts.sections.text("accounts").lines().filter_map(|line| line.split_once('='));
    lines.filter_map(|(name, id)| Some((name, id.parse().ok()?)))
}

/// In the order of the users.
fn ids(fleet: &Fleet) -> Result<Vec<u32>, Problem> {
    let users = &fleet.cluster.slurm.users;
    let everywhere =
        || fleet.nodes().iter().flat_map(|node| accounts(node).map(move |(name, id)| (node.name, name, id)));
    let taken: BTreeSet<u32> =
        everywhere().map(|(.., id)| id).chain(users.iter().filter_map(|user| user.uid)).collect();
    let mut free = (FIRST_ID..).filter(|id| !taken.contains(id));
    let mut id_of = |user: &User| {
        let found = everywhere().find(|(_, name, _)| *name == user.name).map(|(.., id)| id);
        let id = user.uid.or(found).or_else(|| free.next()).unwrap_or(FIRST_ID);
        if id < 1000 {
            let cause = format!("`{}` is an account of the system", user.name);
            return Err(Problem::preflight(cause, "choose another name"));
        }
        let clash = everywhere().find(|(_, name, other)| (*name == user.name) != (*other == id));
        let Some((node, name, other)) = clash else { return Ok(id) };
        let cause = format!("`{}` is to have the id {id}, but on {node} `{name}` has {other}", user.name);
        let fix = "set `uid` to one that is free everywhere, or change that account with `usermod -u`";
        Err(Problem::preflight(cause, fix))
    };
    users.iter().map(&mut id_of).collect()
}

pub(super) fn resources(fleet: &Fleet) -> Result<Vec<Resource>, Problem> {
    let (settings, ids) = (&fleet.cluster.slurm, ids(fleet)?);
    if settings.shared_homes && !fleet.shared.exists() {
        return Err(Problem::preflight("`shared_homes` needs /shared, and the cluster has none", "remove it"));
    }
    let homes = if settings.shared_homes { "/shared/home" } else { "/home" };
    let names: Vec<&str> = settings.users.iter().map(|user| user.name.as_str()).collect();
    let sshd = render(include_str!("templates/sshd_users.j2"), json!({ "names": names }))?;
    let mut resources = Vec::new();
    for node in fleet.nodes().iter().filter(|_| !names.is_empty()) {
        for (User { name, keys, .. }, id) in settings.users.iter().zip(&ids) {
            let (command, home) = (format!("user:{name}"), format!("{homes}/{name}"));
            let script = Script::new(include_str!("scripts/user.sh")).arg(name).arg(id).arg(&home);
            let account =
                Resource::command(node.name, &command, format!("add the user {name}, with id {id} and {home}"), script);
            // The head makes a shared home, and the others find it there.
            let first = (settings.shared_homes && !node.is_head())
                .then(|| Ref { node: fleet.head().name, id: command_id(&command) });
            resources.push(account.after(first).after_own([unit_id("shared.mount"), command_id("shared-folder")]));
            let keys: String = keys.iter().map(|key| format!("{key}\n")).collect();
            resources
                .push(Resource::file(node.name, File::public(format!("/etc/inspan/authorized_keys/{name}"), keys)));
        }
        let file = File::public("/etc/ssh/sshd_config.d/inspan-users.conf", &*sshd).reloaded_by(reload_sshd());
        resources.push(Resource::file(node.name, file));
    }
    Ok(resources)
}
