//! Where a node stands on its way through `reboot`, judged from what it and the head report now.

use super::{Facts, stacks, status};
use crate::{NodeName, StackName, Work};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Phase {
    /// It has not rebooted, and would end this work.
    Busy(Work),
    /// It has not rebooted, and may.
    Free,
    /// It does not answer.
    Away,
    /// It has rebooted, and this does not run yet.
    Starting(String),
    Back,
}

pub fn phase(stack: StackName, head: &Facts, node: NodeName, facts: Option<&Facts>) -> Phase {
    let Some(facts) = facts else { return Phase::Away };
    if !facts.is("rebooting") {
        let lacking = status::stopped_units(facts).or_else(|| stacks::get(stack).absence(head, node));
        return lacking.map_or(Phase::Back, Phase::Starting);
    }
    match work(stack, head, node, facts).and(Work::of(facts.locked_by().map(str::to_owned))) {
        Work::Idle => Phase::Free,
        work => Phase::Busy(work),
    }
}

/// What a reboot would end. The head has `/shared` and the scheduler, so for it that is the work of every node.
pub fn work(stack: StackName, head: &Facts, node: NodeName, facts: &Facts) -> Work {
    let members = head.roster.iter().flat_map(|roster| &roster.members).map(|member| member.node);
    let others = members.filter(|other| node == NodeName::HEAD && *other != node).map(|other| (other, None));
    let on = |(node, facts)| stacks::layers(stack).map(move |layer| layer.running(head, node, facts));
    others.chain([(node, Some(facts))]).flat_map(on).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Host;
    use crate::machines::{Member, Roster};

    const WORKER: NodeName = NodeName(1);
    const DUE: &str = "@@ system\nrebooting=yes\n";

    fn facts(more: &str) -> Facts {
        Facts::parse(&format!("{}{more}", include_str!("../bare-machine.txt").replace("{index}", "1")), 0).unwrap()
    }

    fn phases(stack: StackName, of_head: &str, of_worker: &str) -> [Phase; 2] {
        let mut head = facts(of_head);
        let host = Host { user: None, name: "gpu".into(), port: None };
        let member = |node| Member { node, host: host.clone(), address: [10, 0, 0, 1].into(), gpus: 0 };
        let members = [NodeName::HEAD, WORKER].map(member).into();
        head.roster = Some(Roster { format: 1, stack: String::new(), subnet: Default::default(), members });
        [phase(stack, &head, NodeName::HEAD, Some(&head)), phase(stack, &head, WORKER, Some(&facts(of_worker)))]
    }

    fn busy(job: &str) -> Phase {
        Phase::Busy(Work::Running(vec![job.to_owned()]))
    }

    #[test]
    fn the_head_waits_for_every_nodes_jobs_and_none_waits_for_the_queue() {
        let slurm = |jobs: &str| phases(StackName::Slurm, &format!("{DUE}@@ slurm_jobs\n{jobs}\n"), DUE);
        assert_eq!(slurm("7|RUNNING|node-1|a|gpu|1|"), [busy("7"), busy("7")]);
        assert_eq!(slurm("7|COMPLETING|node-0|a|gpu|1|"), [busy("7"), Phase::Free]);
        assert_eq!(slurm("7|PENDING||a|gpu|2|"), [Phase::Free, Phase::Free]);
        assert!(slurm("@@ slurm_jobs_failed").iter().all(|phase| matches!(phase, Phase::Busy(Work::Unknown(_)))));

        let k3s = |pods: &str| phases(StackName::Kubernetes, &format!("{DUE}@@ k3s_pods\n{pods}\n"), DUE);
        assert_eq!(k3s("node-1|Job|default/a"), [busy("default/a"), busy("default/a")]);
        assert_eq!(k3s("|Job|default/a\nnode-1|DaemonSet|default/b"), [Phase::Free, Phase::Free]);

        let base = phases(StackName::None, &format!("{DUE}@@ bare_logins\nnode-1|job-a\n"), DUE);
        assert_eq!(base[0], busy("job-a"));
    }

    #[test]
    fn a_worker_of_ray_is_free_once_its_raylet_has_left() {
        let worker = |more: &str| phases(StackName::Ray, "@@ drained\nnode-1|x\n", &format!("{DUE}{more}"))[1].clone();
        assert!(matches!(worker("@@ ray\nrunning=raylet\n"), Phase::Busy(_)));
        assert_eq!(worker("@@ ray\nversion=2.59.0\n"), Phase::Free);
    }

    #[test]
    fn a_node_is_back_when_its_units_run_and_the_scheduler_has_heard_from_it() {
        let worker = |state: &str, unit: &str| {
            let head = format!("@@ slurm_nodes\nnode-1|{state}|inspan-reboot: not finished\n");
            phases(StackName::Slurm, &head, &format!("@@ units\nslurmd.service={unit}\n"))[1].clone()
        };
        assert_eq!(worker("drained", "active"), Phase::Back);
        assert_eq!(worker("drained", "failed"), Phase::Starting("slurmd.service is failed".into()));
        for state in ["drained*", "drained@", "reboot^", "inval"] {
            assert!(matches!(worker(state, "active"), Phase::Starting(_)), "{state}");
        }
    }
}
