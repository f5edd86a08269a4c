//! The quick check: one probe on every node, and the checks that read it.

mod blame;
mod checks;
mod fleet;
mod machine;

use std::time::Duration;

pub use self::checks::{throttle, worst};
pub use self::fleet::{Fleet, commonest};
pub use self::machine::Machine;
use crate::health::round::{Round, probe_script};
use crate::health::{Cluster, Finding, Node, PORTS_PROGRAM, Report, Thresholds, Verdict};

/// A check that does not apply gives no finding.
enum Judge {
    EachNode(fn(&Machine, &Fleet) -> Option<Finding>),
    /// Only nodes on which a GPU answers.
    EachGpuNode(fn(&Machine, &Fleet) -> Option<Finding>),
    Together(fn(&Fleet) -> Vec<Finding>),
}

pub fn round(cluster: &Cluster, limits: &Thresholds) -> Round {
    let script = probe_script!("hardware.sh", "confined.sh", "quick.sh")
        .args([limits.gpu_seconds, limits.command_seconds])
        .arg(cluster.shared.as_deref().unwrap_or_default())
        .arg(if cluster.names_resolve { "yes" } else { "no" })
        .args([limits.peers, limits.port.into()])
        .args([include_str!("../scripts/network.pl"), PORTS_PROGRAM])
        .args(cluster.nodes.iter().map(Node::entry));
    Round {
        title: "Checking the nodes".to_owned(),
        nodes: cluster.nodes.iter().map(|node| node.name.clone()).collect(),
        script,
        // Two calls of nvidia-smi and sixteen other commands, if every one of them hangs.
        limit: Duration::from_secs((2 * (limits.gpu_seconds + 3) + 16 * (limits.command_seconds + 3) + 10).into()),
    }
}

pub fn judge(fleet: &Fleet, report: &mut Report) {
    for (name, judge) in checks::ALL {
        let each = |judge: &fn(&Machine, &Fleet) -> Option<Finding>, needs_gpu: bool| {
            let machines = fleet.machines.iter().filter(|machine| !needs_gpu || !machine.gpus().is_empty());
            machines.filter_map(|machine| Some(judge(machine, fleet)?.on([machine.name()]))).collect()
        };
        let mut findings: Vec<Finding> = match judge {
            Judge::EachNode(judge) => each(judge, false),
            Judge::EachGpuNode(judge) => each(judge, true),
            Judge::Together(judge) => judge(fleet),
        };
        if fleet.limits().only_warn.iter().any(|check| check == name) {
            let failures = findings.iter_mut().filter(|finding| finding.verdict == Verdict::Fail);
            failures.for_each(|finding| finding.verdict = Verdict::Warn);
        }
        report.add(name, name.starts_with("gpu-") && fleet.has_simulated_gpus(), findings);
    }
}
