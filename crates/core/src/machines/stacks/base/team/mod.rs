//! A team's accounts: the same ids on every node, and their SSH keys, which are kept outside their homes.

mod ids;
mod rights;

use serde_json::json;

pub use self::ids::members;
use self::ids::{LEDGER, SHARED_LEDGER};
pub(super) use self::rights::sudo_program;
use super::ssh::{self, USERS_SSHD_CONFIG, reload_sshd};
use crate::machines::{File, Fleet, Node, Ref, Resource, Shared, command_id, unit_id};
use crate::secret::Secret;
use crate::spec::users::User;
use crate::template::render;
use crate::{Cluster, Problem, Script};

pub(super) const ACCOUNTS: &str = "command:user:";

pub fn account_id(user: &str) -> String {
    format!("{ACCOUNTS}{user}")
}

pub fn secrets(cluster: &Cluster) -> impl Iterator<Item = Secret> {
    cluster.users.iter().map(|user| Secret::key_of(&user.name))
}

/// Whether `up` logs in as this user anywhere. The base has given that account all that it needs.
pub fn is_login(fleet: &Fleet, user: &User) -> bool {
    fleet.nodes().iter().any(|node| node.facts.login.name == user.name)
}

pub(super) fn warning(fleet: &Fleet) -> Option<String> {
    (ids::awaits_shared(fleet) && !fleet.cluster.users.is_empty())
        .then(|| "new users are added once /shared is mounted, since its files tell which ids are taken".to_owned())
}

pub(super) fn resources(fleet: &Fleet) -> Result<Vec<Resource>, Problem> {
    let users = members(fleet)?;
    if fleet.cluster.shared_homes && !fleet.shared.exists() {
        return Err(Problem::preflight("`shared_homes` needs /shared, and the cluster has none", "remove it"));
    }
    let names: Vec<&str> = users.iter().map(|(user, _)| user.name.as_str()).collect();
    let sshd = render(include_str!("../templates/sshd_users.j2"), json!({ "names": names }))?;
    let mut resources = Vec::new();
    for node in fleet.nodes().iter().filter(|_| !names.is_empty()) {
        for (user, id) in &users {
            resources.push(account(fleet, node, user, *id));
            resources.extend(keys(fleet, node, user));
            resources.extend(rights::groups(node, user));
        }
        resources.extend(rights::sudoers(node, &users));
        let file = File::public(USERS_SSHD_CONFIG, &*sshd).reloaded_by(reload_sshd());
        resources.push(Resource::file(node.name, file));
        let proof =
            Resource::proof(node.name, "homes", Script::new(include_str!("scripts/prove-homes.sh")).args(&names));
        let proof = proof.after_own(names.iter().map(|name| account_id(name))).after_own(mounted());
        // Only ids that their homes bear out are kept. Until then the homes themselves are the evidence.
        let proved = proof.reference();
        resources.push(proof);
        resources.extend(ledgers(fleet, node, &users).map(|ledger| ledger.after([proved.clone()])));
        if node.is_head() && fleet.shared.exists() {
            let script = Script::new(include_str!("scripts/open-shared.sh")).arg(&node.facts.login.name).args(&names);
            let open = Resource::command(node.name, "open-shared", "let every user make folders in /shared", script);
            // So that nobody can take those names first.
            resources.push(open.after([proved]).after_own([command_id("shared-user-ids")]));
        }
    }
    Ok(resources)
}

fn mounted() -> [String; 2] {
    [unit_id("shared.mount"), command_id("shared-folder")]
}

fn account(fleet: &Fleet, node: &Node, User { name, .. }: &User, id: u32) -> Resource {
    let is_shared = fleet.cluster.shared_homes;
    let home = format!("{}/home/{name}", if is_shared { "/shared" } else { "" });
    let script = Script::new(include_str!("scripts/user.sh")).arg(name).arg(id).arg(&home);
    let summary = format!("add the user {name}, with id {id} and {home}");
    // The head makes a shared home, and the others find it there.
    let first = (is_shared && !node.is_head()).then(|| Ref { node: fleet.head().name, id: account_id(name) });
    Resource::command(node.name, &format!("user:{name}"), summary, script).after(first).after_own(mounted())
}

/// Those that may log in as the user, and the user's own for the other nodes.
fn keys(fleet: &Fleet, node: &Node, user: &User) -> impl Iterator<Item = Resource> {
    let (name, own) = (&user.name, (!is_login(fleet, user)).then(|| Secret::key_of(&user.name)));
    let lines = user.keys.iter().map(|key| format!("{key}\n")).chain(own.map(|key| ssh::admit(fleet, key)));
    let admitted = File::public(format!("/etc/inspan/authorized_keys/{name}"), lines.collect::<String>());
    let own = own.map(|key| Resource::file(node.name, File::secret(ssh::key_path(name), key, name)));
    [Resource::file(node.name, admitted)].into_iter().chain(own.map(|key| key.after_own([account_id(name)])))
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
