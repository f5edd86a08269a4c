//! SSH between nodes for root and the login user, with the cluster's own keys and pinned host keys.

use std::collections::btree_map::{BTreeMap, Entry};

use serde_json::json;

use super::names::{self, HOSTS};
use super::team;
use crate::machines::{Account, Block, File, Fleet, Node, Ref, Resource, block_id, file_id};
use crate::secret::{Secret, Shape};
use crate::template::render;
use crate::text::Text;
use crate::{Problem, Script};

pub(super) const ROOT_KEY: Secret = Secret { name: "ssh_key", shape: Shape::SshKey };
/// Another, or a job of the login user's could be root without asking sudo.
pub(super) const LOGIN_KEY: Secret = Secret { name: "login_key", shape: Shape::SshKey };
const KNOWN_HOSTS: &str = "/etc/inspan/known_hosts";
const CLIENT_CONFIG: &str = "/etc/ssh/ssh_config.d/inspan.conf";
const SERVER_CONFIG: &str = "/etc/ssh/sshd_config.d/inspan.conf";
pub(super) const USERS_SSHD_CONFIG: &str = "/etc/ssh/sshd_config.d/inspan-users.conf";

pub(super) fn resources(fleet: &Fleet) -> Result<Vec<Resource>, Problem> {
    let nodes = fleet.nodes();
    // The key with which the network was proved. Every node gets all the pins, and an RSA key is seven times as long.
    let pin = |node: &Node| Some(format!("{} {}\n", node.name, node.facts.host_keys.first()?));
    let known_hosts = Text::from(nodes.iter().filter_map(pin).collect::<String>());
    let peers: Vec<_> = (nodes.iter().zip(names::aliases(fleet)))
        .map(|(node, alias)| {
            let names: Vec<String> =
                [node.name.to_string(), node.address.to_string()].into_iter().chain(alias.map(Into::into)).collect();
            json!({ "name": node.name, "names": names, "port": node.facts.ssh_port, "login": node.facts.login.name })
        })
        .collect();
    let team = fleet.cluster.users.iter().filter(|user| !team::is_login(fleet, user)).map(|user| user.name.clone());
    let has_login_user = nodes.iter().any(|node| node.facts.login.uid != 0);

    let mut by_login = BTreeMap::new();
    for node in nodes {
        if let Entry::Vacant(place) = by_login.entry(&node.facts.login.name) {
            let users: Vec<String> = users(node).into_iter().chain(team.clone()).collect();
            let values = json!({ "peers": peers, "users": users, "login": node.facts.login.name });
            place.insert(Text::from(render(include_str!("templates/ssh_config.j2"), values)?));
        }
    }

    let mut resources = Vec::new();
    for (rank, node) in nodes.iter().enumerate() {
        let file = |file| Resource::file(node.name, file);
        resources.push(file(File::public(KNOWN_HOSTS, &known_hosts)));
        resources.push(file(File::public(CLIENT_CONFIG, &by_login[&node.facts.login.name])));
        for account in accounts(node) {
            let key = if account.uid == 0 { ROOT_KEY } else { LOGIN_KEY };
            resources.push(file(File::secret(key_path(&account.name), key, &account.name)));
            let admits_login = has_login_user && account.uid == node.facts.login.uid;
            let lines: String =
                [ROOT_KEY].into_iter().chain(admits_login.then_some(LOGIN_KEY)).map(|key| admit(fleet, key)).collect();
            let block = Block::public(authorized_keys(&account), lines);
            resources.push(Resource::block(node.name, Block { mode: 0o600, owner: account.name, ..block }));
        }
        if refuses_root(node) {
            let text = render(include_str!("templates/sshd_config.j2"), json!({ "subnet": fleet.subnet }))?;
            resources.push(file(File::public(SERVER_CONFIG, text).reloaded_by(reload_sshd())));
        }
        let next = nodes.iter().cycle().skip(rank + 1).find(|next| !next.is_away).unwrap_or(node);
        let script =
            Script::new(include_str!("scripts/prove-ssh.sh")).arg(next.name).arg(node.address).args(users(node));
        resources.push(Resource::proof(node.name, "ssh", script).after(route(node, next)));
    }
    Ok(resources)
}

pub(super) fn reload_sshd() -> Script {
    Script::new(include_str!("scripts/reload-sshd.sh"))
}

/// What must be in place for `from` to log in to `to`.
pub fn route(from: &Node, to: &Node) -> Vec<Ref> {
    let client = [block_id(HOSTS), file_id(KNOWN_HOSTS), file_id(CLIENT_CONFIG)].into_iter();
    let client = client.chain(accounts(from).into_iter().map(|account| file_id(&key_path(&account.name))));
    let server = accounts(to).into_iter().map(|account| block_id(&authorized_keys(&account)));
    let server = server.chain(refuses_root(to).then(|| file_id(SERVER_CONFIG)));
    // sshd refuses connections while it reloads.
    let server = server.chain([file_id(USERS_SSHD_CONFIG)]);
    client.map(|id| Ref { node: from.name, id }).chain(server.map(|id| Ref { node: to.name, id })).collect()
}

fn accounts(node: &Node) -> Vec<Account> {
    let login = Some(node.facts.login.clone()).filter(|login| login.uid != 0);
    std::iter::once(Account::root()).chain(login).collect()
}

fn users(node: &Node) -> Vec<String> {
    accounts(node).into_iter().map(|account| account.name).collect()
}

/// Outside the homes, which may be shared with machines that are not in the cluster.
pub(super) fn key_path(user: &str) -> String {
    format!("/etc/inspan/keys/{user}")
}

/// A line of authorized_keys.
pub(super) fn admit(fleet: &Fleet, key: Secret) -> String {
    let public = fleet.secrets.ssh_public_keys.get(&key.label()).map_or("", String::as_str);
    format!("from=\"{}\" {public} inspan-{}\n", fleet.subnet, fleet.cluster.name)
}

fn authorized_keys(account: &Account) -> String {
    format!("{}/.ssh/authorized_keys", account.home)
}

fn refuses_root(node: &Node) -> bool {
    matches!(node.facts.sections.value("system", "root_login"), Some("no" | "forced-commands-only"))
}
