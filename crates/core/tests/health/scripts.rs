//! The probes themselves, run by `sh` on loopback addresses as if those were nodes.
#![cfg(target_os = "linux")]

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use inspan_core::Sections;
use inspan_core::health::parse::{Ending, Ran};
use inspan_core::health::{Check, Cluster, Node, Outputs, Round, Settings, Verdict};

use crate::fixtures::{name, result};

fn run(round: &Round) -> Outputs {
    let start = |node: &String| {
        let mut command = Command::new("sh");
        command.args(["-c", &round.script.command_line()]).env("INSPAN_NODE", node).stdout(Stdio::piped());
        (node.clone(), command.spawn().expect("sh starts"))
    };
    let children: Vec<_> = round.nodes.iter().map(start).collect();
    let output =
        |child: std::process::Child| String::from_utf8_lossy(&child.wait_with_output().expect("sh ends").stdout).into();
    children.into_iter().map(|(node, child)| (node, Ok(output(child)))).collect()
}

#[test]
fn the_network_probes_work_between_real_sockets() {
    let node = |n: usize| Node { name: name(n), address: [127, 0, 7, 1 + n as u8].into(), gpus: Some(0) };
    let mut settings = Settings::default();
    settings.thresholds.port = 10_000 + (std::process::id() % 500) as u16 * 32;
    settings.deep.sweeps = 1;
    settings.floors.tcp = Some(0.01);
    let mut check = Check::deep(Cluster::new((0..2).map(node).collect()), settings).unwrap();
    while let Some(round) = check.next_round().filter(|round| !round.title.starts_with("Running")) {
        let started = Instant::now();
        let outputs = run(&round);
        check.record(&outputs, started.elapsed());
    }
    let report = check.finish();
    for check in ["probe", "link", "mtu", "clock", "tcp"] {
        assert_eq!(result(&report, check).verdict, Verdict::Pass, "{report}");
    }
}

#[test]
fn a_process_that_cannot_be_ended_does_not_hold_a_probe_up() {
    // The sleeper leaves the process group and keeps the output open, as one that is stuck in a driver would.
    let script = format!(
        "{}\necho @@ stuck; limited 1 setsid -w sh -c 'setsid sleep 15 & sleep 2'",
        include_str!("../../src/health/scripts/deadline.sh")
    );
    let started = Instant::now();
    let output = Command::new("sh").args(["-c", &script]).output().unwrap();
    assert!(started.elapsed() < Duration::from_secs(12));
    assert_eq!(Ran::of(&Sections::parse(&String::from_utf8_lossy(&output.stdout)), "stuck").ending, Ending::Hung);
}
