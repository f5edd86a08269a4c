//! The periodic script, run by `sh` against stand-ins for the programs that it calls.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use inspan_core::health::{Settings, periodic_script, reasons};
use tempfile::TempDir;

use crate::fixtures::query;

const ROOMY: &str = "/dev/root 9000000 1000000 8000000 12% /";
const FULL: &str = "/dev/root 9000000 8990000 10000 100% /";

struct Node {
    folder: PathBuf,
    _cluster: Arc<TempDir>,
}

fn cluster(size: usize) -> Vec<Node> {
    let cluster = Arc::new(TempDir::new().expect("a temporary folder"));
    let mut settings = Settings::default();
    settings.thresholds.xid_hours = 1_000_000;
    let node = |name: String| {
        let node = Node { folder: cluster.path().join(&name), _cluster: Arc::clone(&cluster) };
        fs::create_dir(&node.folder).expect("a folder");
        let script = periodic_script(&name, 2, &settings).replace("/run/inspan-health", "state");
        node.write("health.sh", &script.replace("/run/inspan-rebooting", "rebooting"));
        for program in ["nvidia-smi", "dmesg", "df", "scontrol", "sinfo"] {
            let stand_in = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/health/fixtures/stand-in.sh");
            std::os::unix::fs::symlink(stand_in, node.folder.join(program)).expect("a link");
        }
        node.write("nvidia-smi.out", &query(2)).write("df.out", ROOMY).write("dmesg.out", "");
        node.write("reason", "").write("comment", "");
        node
    };
    (0..size).map(|number| node(format!("node-{number}"))).collect()
}

/// The nodes that are drained once all have run it at the same moment, as Slurm has them do.
fn drained(nodes: &[Node]) -> Vec<usize> {
    std::thread::scope(|threads| nodes.iter().for_each(|node| drop(threads.spawn(|| node.run()))));
    (0..nodes.len()).filter(|number| !nodes[*number].read("reason").is_empty()).collect()
}

impl Node {
    fn new() -> Self {
        cluster(1).remove(0)
    }

    fn write(&self, file: &str, text: &str) -> &Self {
        fs::write(self.folder.join(file), text).expect("a writable folder");
        self
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).expect("the stand-in's state")
    }

    /// The node's reason in Slurm after one run.
    fn run(&self) -> String {
        let folder = &self.folder;
        let status =
            Command::new("/bin/sh").arg("health.sh").current_dir(folder).env_clear().env("PATH", folder).status();
        assert!(status.expect("sh runs").success());
        self.read("reason")
    }
}

#[test]
fn a_fault_that_most_nodes_share_drains_none_and_hides_no_other() {
    let nodes = cluster(6);
    let fill = |range: std::ops::Range<usize>, df| nodes[range].iter().for_each(|node| _ = node.write("df.out", df));
    fill(0..2, FULL);
    assert_eq!(drained(&nodes), [0, 1]);
    fill(0..6, FULL);
    nodes[5].write("nvidia-smi.out", &query(1));
    // One that met the cap before the others were returned drains at its next run.
    drained(&nodes);
    assert_eq!(drained(&nodes), [5]);
    assert_eq!(nodes[3].read("comment"), "inspan-health: / is full");
    fill(0..6, ROOMY);
    assert_eq!((drained(&nodes), nodes[3].read("comment")), (vec![5], String::new()));
}

#[test]
fn different_faults_drain_at_most_half_of_the_nodes() {
    let nodes = cluster(4);
    for pair in nodes.chunks(2) {
        pair[0].write("df.out", FULL);
        pair[1].write("nvidia-smi.out", &query(1)).write("comment", "on loan");
    }
    assert_eq!(nodes.iter().map(Node::run).filter(|reason| !reason.is_empty()).count(), 2);
    assert_eq!((drained(&nodes), nodes[1].read("comment")), (vec![0, 1], "on loan".to_owned()));
}

#[test]
fn it_drains_for_a_certain_fault_and_returns_the_node_once_that_is_gone() {
    for (file, healthy, faulty, reason) in [
        ("nvidia-smi.out", query(2), query(1), "the driver answers for 1 of 2 GPUs"),
        (
            "nvidia-smi.out",
            query(2),
            query(2).replace("Uncorrectable : 0", "Uncorrectable : 1"),
            "GPU 0 has 1 uncorrectable ECC errors",
        ),
        (
            "nvidia-smi.out",
            query(2),
            query(2).replacen("Pending : No", "Pending : Yes", 1),
            "GPU 0 has a row remapping pending",
        ),
        ("df.out", ROOMY.into(), FULL.into(), "/ is full"),
    ] {
        let node = Node::new();
        assert_eq!(node.run(), "");
        assert_eq!(node.write(file, &faulty).run(), format!("inspan-health: {reason}"));
        assert_eq!(node.write(file, &healthy).run(), "");
    }
}

#[test]
fn it_leaves_what_only_warns() {
    let node = Node::new();
    node.write("nvidia-smi.out", &query(2).replace("Slowdown : Not Active", "Slowdown : Active"));
    node.write("df.out", "/dev/root 9000000 8500000 500000 95% /");
    assert_eq!(node.write("dmesg.out", "[  5.1] NVRM: Xid (PCI:0000:10:00): 13, pid=1\n").run(), "");
}

#[test]
fn it_neither_replaces_nor_lifts_someone_elses_drain() {
    let node = Node::new();
    assert_eq!(node.write("reason", "new fans").write("nvidia-smi.out", &query(1)).run(), "new fans");
    assert_eq!(node.write("nvidia-smi.out", &query(2)).run(), "new fans");
}

#[test]
fn it_ends_a_reboot_that_nobody_attends_but_only_some_minutes_after_the_boot() {
    let after_reboot = |reason: &str, gpus| {
        let (node, reason) = (Node::new(), format!("{reason} : reboot issued"));
        node.write("reason", &reason).write("rebooting", "").write("nvidia-smi.out", &query(gpus));
        assert_eq!(node.run(), reason);
        assert_eq!(node.write("state/booted", "1").run(), reason, "it has not rebooted");
        ["rebooting", "state/booted"].iter().for_each(|file| fs::remove_file(node.folder.join(file)).unwrap());
        assert_eq!(node.run(), reason, "an operator may be checking it");
        node.write("state/booted", "1").run()
    };
    assert_eq!(after_reboot(&reasons::rebooting(None), 2), "");
    assert!(after_reboot(&reasons::rebooting(None), 1).starts_with("inspan-health: "));
    assert_eq!(after_reboot(&reasons::rebooting(Some("inspan-drain: fans")), 2), "inspan-drain: fans");
}

#[test]
fn a_reason_that_has_outlived_its_drain_counts_for_nothing() {
    let node = Node::new();
    node.write("last-reason", &reasons::rebooting(Some("inspan-drain: fans"))).run();
    assert!(node.write("nvidia-smi.out", &query(1)).run().starts_with("inspan-health: "));
}

#[test]
fn one_hang_neither_drains_nor_resumes_but_two_drain() {
    let node = Node::new();
    assert_eq!(node.write("nvidia-smi.status", "124").run(), "");
    assert_eq!(node.run(), "inspan-health: nvidia-smi hung for 60 s");
    let drained = Node::new();
    assert_eq!(drained.write("reason", "inspan-health: x").write("nvidia-smi.status", "124").run(), "inspan-health: x");
}

#[test]
fn an_xid_drains_once_and_holds_until_a_reboot_or_a_resume() {
    let node = Node::new();
    let line = |at| format!("[  {at}.1] NVRM: Xid (PCI:0000:10:00): 79, pid=1\n");
    assert_eq!(node.write("dmesg.out", &line(5)).run(), "inspan-health: Xid 79");
    assert_eq!(node.write("dmesg.out", "").run(), "inspan-health: Xid 79");
    assert_eq!(node.write("dmesg.out", &line(5)).write("reason", "").run(), "");
    assert_eq!(node.write("dmesg.out", &line(9)).run(), "inspan-health: Xid 79");
    fs::remove_dir_all(node.folder.join("state")).unwrap();
    assert_eq!(node.write("dmesg.out", "").run(), "");
}

#[test]
fn it_takes_its_thresholds_from_the_settings_and_names_stay_text() {
    let mut settings = Settings::default();
    settings.thresholds.xid_fail = vec![7, 8];
    let script = periodic_script("a;b", 4, &settings);
    assert!(script.contains("\nxid|Xid|7||fail\nxid|Xid|8||fail\n") && script.contains("\nnode='a;b'\n"));
}
