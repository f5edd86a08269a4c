//! Finds a cluster's members for `status` and `down`: the hosts in its file, and the others in its head's roster.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use inspan_core::machines::fleet::membership::membership;
use inspan_core::machines::fleet::{Machine, Member, preflight};
use inspan_core::{Code, Host, NodeName, Problem};

use super::Machines;
use crate::Connection;

pub struct Visit {
    pub node: NodeName,
    pub host: Host,
    pub member: Option<Member>,
    pub found: Found,
}

pub enum Found {
    /// A member, or a machine in no cluster.
    Reached(Box<(Connection, Machine)>),
    /// A machine of another cluster, which must not be touched.
    Stranger(Problem),
    Unreachable(Problem),
}

/// In the order of the nodes. `remembered` stands in for the roster of a head that does not answer.
pub async fn discover_members(name: &str, target: &Machines, remembered: &[Member]) -> Vec<Visit> {
    let visit = async |host: &Host| {
        let reach = async {
            let mut link = Connection::open(&target.ssh, host).await?;
            link.gather().await.map(|machine| Box::new((link, machine)))
        };
        (host.clone(), reach.await.map_or_else(Found::Unreachable, Found::Reached))
    };
    let mut visits = join_all(target.hosts.iter().map(visit)).await;

    let ours = |found: &Found| found.machine().and_then(membership).filter(|theirs| theirs.cluster == name).cloned();
    let cluster_id = visits.iter().find_map(|(_, found)| ours(found)).map(|theirs| theirs.cluster_id);
    let node_of = |found: &Found| {
        let theirs = ours(found)?;
        cluster_id.as_ref().is_none_or(|id| *id == theirs.cluster_id).then_some(theirs.node)
    };
    let head = visits.iter().find(|(_, found)| node_of(found) == Some(NodeName::HEAD));
    let roster = head.and_then(|(_, found)| found.machine()?.facts.roster.clone());
    let members = roster.map_or_else(|| remembered.to_vec(), |roster| target.with_own_logins(roster.members));

    let nodes: BTreeSet<NodeName> = visits.iter().filter_map(|(_, found)| node_of(found)).collect();
    let places: BTreeSet<_> = target.hosts.iter().map(Host::place).collect();
    let others =
        members.iter().filter(|member| !nodes.contains(&member.node) && !places.contains(&member.host.place()));
    visits.extend(join_all(others.map(|member| visit(&member.host))).await);

    let mut identities = BTreeSet::new();
    visits.retain(|(_, found)| found.machine().is_none_or(|machine| identities.insert(machine.facts.identity.clone())));
    let mut taken = BTreeSet::new();
    let mut names: Vec<_> = visits.iter().map(|(_, found)| node_of(found).filter(|node| taken.insert(*node))).collect();
    for (name, (host, _)) in names.iter_mut().zip(&visits).filter(|(name, _)| name.is_none()) {
        let listed = members.iter().find(|member| member.host.place() == host.place());
        *name = listed.map(|member| member.node).filter(|node| taken.insert(*node));
    }
    let mut free = (0..).map(NodeName).filter(|node| !taken.contains(node));

    let mut named = Vec::new();
    for ((host, found), known) in visits.into_iter().zip(names) {
        let node = known.or_else(|| free.next()).unwrap_or(NodeName::HEAD);
        let found = match found.machine().filter(|machine| membership(machine).is_some()) {
            Some(machine) if node_of(&found).is_none() => Found::Stranger(stranger(name, machine)),
            _ => found,
        };
        named.push(Visit { node, host, member: members.iter().find(|member| member.node == node).cloned(), found });
    }
    named.sort_by_key(|visit| visit.node);
    named
}

impl Found {
    fn machine(&self) -> Option<&Machine> {
        if let Self::Reached(reached) = self { Some(&reached.1) } else { None }
    }
}

fn stranger(name: &str, machine: &Machine) -> Problem {
    let namesake = || {
        let fix = "use that one's file";
        Problem::new(Code::NotOurs, format!("is in another cluster that is also called `{name}`"), fix)
    };
    preflight::other_cluster(name, machine).unwrap_or_else(namesake).on(&machine.host)
}
