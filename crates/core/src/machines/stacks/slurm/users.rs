//! A team's accounts: the same ids on every node, and their SSH keys, which are kept outside their homes.

use serde_json::json;

use super::user_ids::{self, LEDGER, SHARED_LEDGER};
use crate::machines::stacks::base::{USERS_SSHD_CONFIG, reload_sshd};
use crate::machines::{File, Fleet, Node, Ref, Resource, Shared, command_id, unit_id};
use crate::spec::slurm::users::User;
use crate::template::render;
use crate::{Problem, Script};

pub(super) fn warning(fleet: &Fleet) -> Option<String> {
    (user_ids::awaits_shared(fleet) && !fleet.cluster.slurm.users.is_empty())
        .then(|| "new users are added once /shared is mounted, since its files tell which ids are taken".to_owned())
}

pub(super) fn resources(fleet: &Fleet) -> Result<Vec<Resource>, Problem> {
    let (settings, users) = (&fleet.cluster.slurm, user_ids::assign(fleet)?);
    if settings.shared_homes && !fleet.shared.exists() {
        return Err(Problem::preflight("`shared_homes` needs /shared, and the cluster has none", "remove it"));
    }
    let homes = if settings.shared_homes { "/shared/home" } else { "/home" };
    let names: Vec<&str> = users.iter().map(|(user, _)| user.name.as_str()).collect();
    let sshd = render(include_str!("templates/sshd_users.j2"), json!({ "names": names }))?;
    let mut resources = Vec::new();
    for node in fleet.nodes().iter().filter(|_| !names.is_empty()) {
        let mounted = || [unit_id("shared.mount"), command_id("shared-folder")];
        for (User { name, keys, .. }, id) in &users {
            let (command, home) = (format!("user:{name}"), format!("{homes}/{name}"));
            let script = Script::new(include_str!("scripts/user.sh")).arg(name).arg(id).arg(&home);
            let account =
                Resource::command(node.name, &command, format!("add the user {name}, with id {id} and {home}"), script);
            // The head makes a shared home, and the others find it there.
            let first = (settings.shared_homes && !node.is_head())
                .then(|| Ref { node: fleet.head().name, id: command_id(&command) });
            resources.push(account.after(first).after_own(mounted()));
            let keys: String = keys.iter().map(|key| format!("{key}\n")).collect();
            resources
                .push(Resource::file(node.name, File::public(format!("/etc/inspan/authorized_keys/{name}"), keys)));
        }
        let file = File::public(USERS_SSHD_CONFIG, &*sshd).reloaded_by(reload_sshd());
        resources.push(Resource::file(node.name, file));
        let proof =
            Resource::proof(node.name, "homes", Script::new(include_str!("scripts/prove-homes.sh")).args(&names));
        let proof = proof.after_own(names.iter().map(|name| command_id(&format!("user:{name}")))).after_own(mounted());
        // Only ids that their homes bear out are kept. Until then the homes themselves are the evidence.
        let proved = proof.reference();
        resources.push(proof);
        resources.extend(ledgers(fleet, node, &users).map(|ledger| ledger.after([proved.clone()])));
    }
    Ok(resources)
}

fn ledgers(fleet: &Fleet, node: &Node, users: &[(&User, u32)]) -> impl Iterator<Item = Resource> {
    let ledger = |name, path, writer: &str| {
        let lines = users.iter().map(|(user, id)| format!("{}={id}", user.name));
        let script = Script::new(include_str!("scripts/keep-user-ids.sh")).args([path, writer]).args(lines);
        Resource::command(node.name, name, format!("reserve the users' ids in {path}, which stays"), script)
    };
    let outlives_nodes = node.is_head() && matches!(fleet.shared, Shared::Existing | Shared::Outside(_));
    let shared = outlives_nodes.then(|| ledger("shared-user-ids", SHARED_LEDGER, &node.facts.login.name));
    [ledger("user-ids", LEDGER, "root")].into_iter().chain(shared)
}
