//! Reasons not to touch a machine. They are all found, and listed together, before anything changes.

use std::collections::BTreeMap;

use super::Machine;
use super::membership::membership;
use crate::machines::{Facts, stacks};
use crate::spec::{Cluster, Os, StackName};
use crate::{Choice, Code, Problem};

pub fn check(cluster: &Cluster, machines: &[Machine]) -> Vec<Problem> {
    let stack = stacks::get(cluster.stack);
    let mut problems = duplicates(machines);
    for machine in machines {
        let facts = &machine.facts;
        let found = [unsupported(cluster, facts), other_cluster(&cluster.name, machine), stack.conflict(facts)];
        problems.extend(found.into_iter().flatten().map(|problem| problem.on(&machine.host)));
    }
    problems.extend(stack.disagreements(cluster, machines));
    problems
}

/// Entries of the file that lead to one machine under two names.
pub fn duplicates(machines: &[Machine]) -> Vec<Problem> {
    let mut seen = BTreeMap::new();
    // The identity of one that is away is old. Containers share a kernel, which may have given it to another since.
    let present = machines.iter().filter(|machine| !machine.facts.is_away());
    let twice =
        present.filter_map(|machine| Some((seen.insert(&machine.facts.identity, &machine.host)?, &machine.host)));
    let cause = |(first, second)| format!("{first} and {second} are the same machine");
    twice.map(|hosts| Problem::preflight(cause(hosts), "list it once")).collect()
}

pub fn other_cluster(name: &str, machine: &Machine) -> Option<Problem> {
    let theirs = membership(machine).filter(|theirs| theirs.cluster != name)?;
    let cause = format!("is {} of the cluster `{}`", theirs.node, theirs.cluster);
    let fix = format!("remove it from that cluster first, or run `inspan down {}`", theirs.cluster);
    Some(Problem::new(Code::NotOurs, cause, fix))
}

fn unsupported(cluster: &Cluster, facts: &Facts) -> Option<Problem> {
    if facts.os().is_none() {
        Some(Problem::preflight(format!("runs {}", facts.os_name), format!("use one of {}", Os::words().join(", "))))
    } else if !matches!(facts.arch.as_str(), "x86_64" | "aarch64") {
        Some(Problem::preflight(format!("has the architecture {}", facts.arch), "use x86-64 or arm64 machines"))
    } else if !facts.is("systemd")
        && (cluster.stack == StackName::Kubernetes || cluster.wireguard || cluster.slurm.accounting)
    {
        Some(Problem::preflight(
            "is a container with no systemd, so it has no cgroups, mounts or network of its own to give to Kubernetes, WireGuard or a database",
            "use virtual or physical machines, or the stacks `none`, `slurm` and `ray` without those",
        ))
    } else if facts.is("login_confined") {
        let fix = "log in as the user who set the cluster up, or have them give you `sudo: true` in `users`";
        Some(Problem::preflight("shows this login only the GPUs of its jobs", fix))
    } else if facts.host_keys.is_empty() {
        Some(Problem::preflight("has no public host key in /etc/ssh", "run `sudo ssh-keygen -A` there"))
    } else {
        None
    }
}
