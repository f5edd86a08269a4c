//! The real probes on the hardware of rented machines, which here is a folder.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod judges;
mod local;
mod matmul;
mod ports;
mod programs;
mod ray_sub;

use std::time::Duration;

use inspan_core::health::{Check, Cluster, Finding, Node, Outputs, Report, Round, Settings};
use inspan_test_support::profile::Tree;

fn cluster(nodes: u8, gpus: u32) -> Cluster {
    let node = |n| Node { name: format!("node-{n}"), address: [127, 0, 9, 1 + n].into(), gpus: Some(gpus) };
    Cluster::new((0..nodes).map(node).collect())
}

/// Every node of the round prints what the tree does.
fn run(tree: &Tree, round: &Round) -> Outputs {
    let said = tree.run(&round.script.body, &round.script.args).stdout;
    round.nodes.iter().map(|node| (node.clone(), Ok(said.clone()))).collect()
}

fn quick(tree: &Tree, gpus: u32, settings: &Settings) -> Report {
    let mut check = Check::quick(cluster(1, gpus), settings.clone()).unwrap();
    check.record(&run(tree, &check.next_round().unwrap()), Duration::from_secs(1));
    check.finish()
}

fn result<'a>(report: &'a Report, check: &str) -> Option<&'a Finding> {
    report.results.iter().find(|finding| finding.check == check)
}

/// The reason for which the periodic script drains the node, after this run.
fn periodic(tree: &Tree, gpus: u32, settings: &Settings) -> String {
    tree.program("bin/df", "#!/bin/sh\n");
    ["sinfo", "scontrol"].into_iter().for_each(|name| tree.program(&format!("bin/{name}"), include_str!("slurm.sh")));
    tree.run(&inspan_core::health::periodic_script("node-0", gpus, settings), &[]).ok();
    tree.read("reason").replace(inspan_core::health::DRAIN_PREFIX, "")
}
