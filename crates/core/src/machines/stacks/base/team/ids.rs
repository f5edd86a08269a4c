//! Which id each user gets. An id stays with its name after the account has gone, since files, jobs and history go by it.

use std::collections::BTreeSet;

use crate::machines::{Fleet, Node, Shared};
use crate::spec::users::User;
use crate::{NodeName, Problem};

const FIRST_ID: u32 = 2000;
/// Lines of `NAME=ID`, which `down` leaves. A stored format.
pub(super) const LEDGER: &str = "/var/lib/inspan-ids/users";
/// The same, on storage that may outlive every machine.
pub(super) const SHARED_LEDGER: &str = "/shared/.inspan-user-ids";

/// Strongest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence<'a> {
    Account,
    Ledger(&'a str),
    /// In this folder, and its owner has no account.
    Home(&'a str),
}

#[derive(Clone, Copy)]
struct Holder<'a> {
    evidence: Evidence<'a>,
    node: NodeName,
    name: &'a str,
    id: u32,
}

fn pairs<'a>(node: &'a Node, section: &str) -> Vec<(&'a str, u32)> {
    let pair = |line: &'a str| line.split_once('=').and_then(|(name, id)| Some((name, id.parse().ok()?)));
    node.facts.sections.text(section).lines().filter_map(pair).collect()
}

fn holders(fleet: &Fleet) -> Vec<Holder<'_>> {
    let mut holders = Vec::new();
    for node in fleet.nodes() {
        let holder = |evidence| move |(name, id)| Holder { evidence, node: node.name, name, id };
        holders.extend(pairs(node, "accounts").into_iter().map(holder(Evidence::Account)));
        holders.extend(pairs(node, "user_ids").into_iter().map(holder(Evidence::Ledger(LEDGER))));
        holders.extend(pairs(node, "shared_user_ids").into_iter().map(holder(Evidence::Ledger(SHARED_LEDGER))));
        for (path, id) in pairs(node, "homes") {
            holders.extend(path.rsplit_once('/').map(|(folder, name)| holder(Evidence::Home(folder))((name, id))));
        }
    }
    let is_account = |holder: &&Holder| holder.evidence == Evidence::Account;
    let living: BTreeSet<u32> = holders.iter().filter(is_account).map(|holder| holder.id).collect();
    holders.retain(|holder| !matches!(holder.evidence, Evidence::Home(_)) || !living.contains(&holder.id));
    holders.sort_by_key(|holder| holder.evidence);
    holders
}

/// Nobody can say yet whose files an outside server holds.
pub(super) fn awaits_shared(fleet: &Fleet) -> bool {
    matches!(fleet.shared, Shared::Outside(_)) && fleet.head().facts.sections.value("shared", "mount").is_none()
}

/// The users whose ids can be told now.
pub fn members(fleet: &Fleet) -> Result<Vec<(&User, u32)>, Problem> {
    let (users, holders) = (&fleet.cluster.users, holders(fleet));
    let others = fleet.nodes().iter().flat_map(|node| node.facts.sections.lines("taken_ids"));
    let taken: BTreeSet<u32> = (holders.iter().map(|holder| holder.id))
        .chain(others.filter_map(|id| id.parse().ok()))
        .chain(users.iter().filter_map(|user| user.uid))
        .collect();
    let mut free = (FIRST_ID..).filter(|id| !taken.contains(id));
    let mut assigned = Vec::new();
    for user in users {
        let known = holders.iter().find(|holder| holder.name == user.name);
        if awaits_shared(fleet) && known.is_none_or(|holder| holder.evidence != Evidence::Account) {
            continue;
        }
        let id = match user.uid.or(known.map(|holder| holder.id)) {
            Some(id) => id,
            None => all_were_listed(fleet).map(|()| free.next().unwrap_or(FIRST_ID))?,
        };
        if id < 1000 {
            let cause = format!("`{}` is an account of the system", user.name);
            return Err(Problem::preflight(cause, "choose another name"));
        }
        // A folder such as `cleo.old` is no rival of an owner who is known.
        let is_hers = known.is_some_and(|holder| holder.id == id);
        let is_rival = |holder: &&Holder| match holder.evidence {
            Evidence::Home(_) if is_hers && holder.id == id => false,
            _ => (holder.name == user.name) != (holder.id == id),
        };
        if let Some(rival) = holders.iter().find(is_rival) {
            return Err(clash(user, id, rival));
        }
        assigned.push((user, id));
    }
    Ok(assigned)
}

fn all_were_listed(fleet: &Fleet) -> Result<(), Problem> {
    let Some(node) = fleet.nodes().iter().find(|node| node.facts.sections.has("owners_unknown")) else { return Ok(()) };
    let cause = format!("/home or /shared does not answer on {}, so no id is known to be free", node.name);
    Err(Problem::preflight(cause, "bring that storage back, or give each new user a `uid`"))
}

fn clash(user: &User, wanted: u32, &Holder { evidence, node, name, id }: &Holder) -> Problem {
    let (found, fix) = match evidence {
        Evidence::Account => (
            format!("`{name}` has {id}"),
            "set `uid` to one that is free everywhere, or change that account with `usermod -u`".to_owned(),
        ),
        Evidence::Ledger(path) => (
            format!("`{name}` had {id}, and may have left files or jobs"),
            format!("leave `uid` out; or, once nothing has that id, delete `{name}={id}` from {path} on each node"),
        ),
        Evidence::Home(folder) => (
            format!("{folder}/{name} belongs to {id}"),
            "leave `uid` out, or give that folder its right owner with `chown -R`".to_owned(),
        ),
    };
    Problem::preflight(format!("`{}` is to have the id {wanted}, but on {node} {found}", user.name), fix)
}
