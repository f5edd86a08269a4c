//! Which machine is which node. A machine keeps the name in its record however the file is reordered.

use std::collections::{BTreeMap, BTreeSet};

use super::{Machine, Member};
use crate::record::Membership;
use crate::{NodeName, Problem};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Assignment {
    /// One for each machine, in the same order.
    pub names: Vec<NodeName>,
    /// Members that the file no longer lists.
    pub departing: Vec<Member>,
}

/// Names the machines, of which the first is the head.
pub fn assign(machines: &[Machine]) -> Result<Assignment, Problem> {
    let Some(head) = machines.first() else {
        return Err(Problem::preflight("there are no hosts", "list at least one"));
    };
    check_head(head, machines)?;
    let members: &[Member] = head.facts.roster.as_ref().map_or(&[], |roster| &roster.members);

    let mut names: Vec<Option<NodeName>> = machines.iter().map(|machine| Some(membership(machine)?.node)).collect();
    names[0] = Some(NodeName::HEAD);
    let mut holders = BTreeMap::new();
    for (machine, name) in machines.iter().zip(&names) {
        if let Some((name, other)) = name.and_then(|name| Some((name, holders.insert(name, &machine.host)?))) {
            let cause = format!("{other} and {} both have the record of {name}", machine.host);
            let fix = "if one is a clone of the other, delete /var/lib/inspan on the clone";
            return Err(Problem::preflight(cause, fix));
        }
    }
    let mut taken: BTreeSet<NodeName> = holders.into_keys().collect();

    // A reinstalled machine gets its old name back.
    let by_place: BTreeMap<_, _> = members.iter().map(|member| (member.host.place(), member.node)).collect();
    offer(&mut names, &mut taken, |index| by_place.get(&machines[index].host.place()).copied());
    let listed: BTreeSet<_> = machines.iter().map(|machine| machine.host.place()).collect();
    let left = |member: &&Member| !taken.contains(&member.node) && !listed.contains(&member.host.place());
    let departing: Vec<Member> = members.iter().filter(left).cloned().collect();
    taken.extend(departing.iter().map(|member| member.node));

    // A machine that calls itself node-3 takes that name for its own, so no other machine may have it.
    let own_name = |index: usize| NodeName::parse(&machines[index].facts.hostname);
    offer(&mut names, &mut taken, own_name);
    taken.extend((0..machines.len()).filter_map(own_name));
    let mut free = (1..).map(NodeName).filter(|name| !taken.contains(name));
    let names: Vec<NodeName> = names.into_iter().filter_map(|name| name.or_else(|| free.next())).collect();

    for (index, machine) in machines.iter().enumerate() {
        if let Some(name) = own_name(index).filter(|name| *name != names[index] && names.contains(name)) {
            let cause =
                format!("{} has the host name {name}, which is another node's name in this cluster", machine.host);
            let fix = "change its host name; if that is node-0, you can list it first instead";
            return Err(Problem::preflight(cause, fix));
        }
    }
    Ok(Assignment { names, departing })
}

pub fn membership(machine: &Machine) -> Option<&Membership> {
    machine.facts.record.as_ref().map(|record| &record.membership)
}

fn offer(names: &mut [Option<NodeName>], taken: &mut BTreeSet<NodeName>, wish: impl Fn(usize) -> Option<NodeName>) {
    for (index, name) in names.iter_mut().enumerate().filter(|(_, name)| name.is_none()) {
        *name = wish(index).filter(|wished| taken.insert(*wished));
    }
}

fn check_head(head: &Machine, machines: &[Machine]) -> Result<(), Problem> {
    let of_head = membership(head).filter(|membership| membership.node == NodeName::HEAD);
    let follows_another = |machine: &&Machine| {
        membership(machine).is_some_and(|theirs| of_head.is_none_or(|of_head| of_head.cluster_id != theirs.cluster_id))
    };
    let Some(follower) = machines.iter().find(follows_another) else { return Ok(()) };
    let is_head = |machine: &&Machine| membership(machine).is_some_and(|theirs| theirs.node == NodeName::HEAD);
    let (cause, first) = match machines.iter().skip(1).find(is_head) {
        Some(old) => {
            (format!("the head is {}, but the file now lists {} first", old.host, head.host), old.host.to_string())
        }
        None => (format!("{} joined under another head than {}", follower.host, head.host), "the old head".to_owned()),
    };
    Err(head_change(cause, &first))
}

pub fn head_change(cause: String, old_head: &str) -> Problem {
    let fix = format!("list {old_head} first again, or run `inspan down` and start anew");
    Problem::preflight(format!("{cause}; the head holds /shared and cannot be changed"), fix)
}
