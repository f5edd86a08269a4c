//! Plans from saved facts, with no host. The first line of each fixture says where it comes from.

#![allow(clippy::unwrap_used)]

mod closed;
mod convergence;
mod guard;
mod identity;
mod pins;
mod ray;
mod rented;
mod slurm_version;
mod team;

use inspan_core::machines::facts::Facts;
use inspan_core::machines::fleet::{Fleet, Machine, membership, network, preflight};
use inspan_core::machines::plan::{self, NodeState, Op, Plan, Schedule};
use inspan_core::machines::resource::{Content, File};
use inspan_core::machines::stacks;
use inspan_core::secret::Fingerprints;
use inspan_core::spec::{self, Target};
use inspan_core::{NodeName, Preview, Problem};

const H100: &str = include_str!("../fixtures/facts/ubuntu-22.04-8xh100.txt");
const GB200: &str = include_str!("../fixtures/facts/ubuntu-24.04-arm64-4xgb200.txt");
const VM: &str = include_str!("../fixtures/facts/debian-12-vm.txt");
const SANDBOX: &str = include_str!("../fixtures/facts/debian-13-sandbox.txt");

/// One machine for each text, made distinct by its name and by the addresses that end in `.10`.
fn fleet<T: AsRef<str>>(texts: &[T], settings: &str) -> Result<Fleet, Problem> {
    let hosts = format!("gpu-[0-{}]", texts.len() - 1);
    let stack = if settings.starts_with("stack:") { "" } else { "stack: slurm\n" };
    let file = format!("version: 1\nname: train\ntarget: {{ssh: {{hosts: '{hosts}'}}}}\n{stack}{settings}");
    let cluster = spec::parse("", file.as_bytes()).unwrap();
    let Target::Ssh(target) = &cluster.target else { unreachable!() };
    let machine = |(index, text): (usize, &T)| {
        let own = (text.as_ref().replace(".0.10/", &format!(".{}.10/", index / 200)))
            .replace(".10/", &format!(".{}/", 10 + index % 200))
            .replace("identity=", &format!("identity={index}"))
            .replace("hostname=", &format!("hostname=gpu-{index}."));
        Machine { host: target.hosts[index].clone(), facts: Facts::parse(&own, 0).unwrap() }
    };
    let machines: Vec<Machine> = texts.iter().enumerate().map(machine).collect();
    if let Some(problem) = preflight::check(&cluster, &machines).into_iter().next() {
        return Err(problem);
    }
    let names = membership::assign(&machines)?.names;
    let network = &match cluster.wireguard {
        true => network::mesh(&machines, &names, cluster.subnet)?,
        false => network::candidates(&machines, &cluster)?.remove(0),
    };
    let ssh_public_keys = [("ssh_key", "KEY"), ("login_key", "LOGIN")]
        .map(|(name, key)| (name.into(), format!("ssh-ed25519 {key}")))
        .into();
    let secrets = Fingerprints { ssh_public_keys, ..Fingerprints::default() };
    Fleet::assemble(&cluster, &machines, &names, network, secrets)
}

fn first_plan(fleet: &Fleet) -> Plan {
    let nodes = fleet.nodes().iter().map(|node| (node.name, NodeState::default())).collect();
    plan::plan(&stacks::desired(fleet).unwrap(), &nodes, &fleet.secrets, false).unwrap()
}

fn shown<T: AsRef<str>>(texts: &[T], settings: &str) -> String {
    let fleet = fleet(texts, settings).unwrap();
    let preview = Preview::of(&fleet, first_plan(&fleet).changes());
    preview.warnings.iter().map(|warning| format!("warning: {warning}\n")).collect::<String>() + &preview.describe(true)
}

#[track_caller]
fn has(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "`{word}` is not in:\n{text}");
    }
}

#[test]
fn ubuntu_22_04_with_eight_gpus() {
    insta::assert_snapshot!(shown(&[H100, H100], ""));
}

#[test]
fn ubuntu_24_04_on_arm64() {
    insta::assert_snapshot!(shown(&[GB200, GB200], ""));
}

#[test]
fn debian_13_in_the_sandbox() {
    insta::assert_snapshot!(shown(&[SANDBOX], ""));
}

#[test]
fn cgroups_suit_the_release() {
    has(&shown(&[H100], "slurm: {version: distribution}"), &["21.08 cannot use cgroup v2", "proctrack/linuxproc"]);
    has(&shown(&[H100.replace("cgroup_v2=yes", "")], ""), &["cgroup/v1", "ConstrainDevices=yes"]);
    let newest = VM.replace("@@ slurm\n", "@@ slurm\nversion=slurm 25.11.0\n");
    has(&shown(&[&newest], ""), &["cgroup/v2", "ConstrainDevices=yes"]);
    has(&shown(&[newest.replace("cgroups_writable=yes", "")], ""), &["CgroupPlugin=disabled", "not be confined"]);
}

#[test]
fn shapes_may_be_mixed_and_overridden() {
    let no_gpus: String =
        GB200.lines().filter(|line| !line.contains("pci") && !line.contains("UUID")).collect::<Vec<_>>().join("\n");
    let text = shown(&[&no_gpus, GB200, GB200], "hardware: [{nodes: node-2, gpus: 1, cpus: 16}]");
    let lines: Vec<&str> = text.lines().filter(|line| line.contains("+NodeName")).collect();
    assert!(!lines[0].contains("Gres") && lines[1].ends_with("Gres=gpu:4") && lines[2].ends_with("Gres=gpu:1"));
    has(&text, &["node-2 NodeAddr=10.128.0.12 CPUs=16 ", "config_overrides", "DefCpuPerGPU=16"]);
}

#[test]
fn gpus_without_a_driver_are_reported() {
    let dead = H100.replace("(UUID:", "").replace("@@ gpu_driver\n", "@@ gpu_driver\nNVIDIA-SMI has failed\n");
    has(&shown(&[H100, &dead], ""), &["node-1: 8 GPUs present, but no NVIDIA driver answers (NVIDIA-SMI has failed"]);
}

#[test]
fn a_public_network_is_used_only_when_named() {
    let public = H100.replace("inet 10.15.", "");
    has(&fleet(&[&public, &public], "").unwrap_err().cause, &["public: 203.0.113.0/24"]);
    let named = fleet(&[&public, &public], "network: {subnet: 203.0.113.0/24}").unwrap();
    assert_eq!(named.head().interface, "eno1");
    assert_eq!(fleet(&[VM, VM], "").unwrap().head().interface, "eth1", "both have the same address on eth0");
}

#[test]
fn a_machine_that_is_away_is_not_taken_for_one_that_has_its_old_identity() {
    let fleet = fleet(&[SANDBOX, SANDBOX], "").unwrap();
    let [head, worker] = fleet.nodes() else { unreachable!() };
    let duplicates = |facts: Facts| {
        preflight::duplicates(&[
            Machine { host: head.host.clone(), facts: head.facts.clone() },
            Machine { host: worker.host.clone(), facts: Facts { identity: head.facts.identity.clone(), ..facts } },
        ])
    };
    has(&duplicates(worker.facts.clone())[0].cause, &["gpu-0 and gpu-1 are the same machine"]);
    assert!(duplicates(Facts::recall(&worker.facts.cached_facts()).unwrap()).is_empty());
}

#[test]
fn what_cannot_work_is_refused() {
    let refusal = |other: String| fleet(&[VM, &other], "").unwrap_err().cause;
    has(&refusal(VM.replace("debian-12", "rocky-9")), &["gpu-1: runs rocky-9"]);
    has(&refusal(VM.replace("debian-12", "debian-13")), &["different Slurm releases"]);
    has(&refusal(VM.replace("@@ slurm\n", "@@ slurm\nrunning=slurmd\n")), &["gpu-1: runs a Slurm that is not ours"]);
    has(&refusal(VM.replace("time=179", "time=180")), &["clock"]);
    has(&refusal(VM.replace("@@ shared\n", "@@ shared\nhas_files=yes\n")), &["a mount would hide"]);
    has(&refusal(VM.replace("192.168.77.", "192.168.78.")), &["share no subnet"]);
}

#[test]
fn a_mesh_is_offered_where_no_subnet_is_shared() {
    let apart = [VM.to_owned(), VM.replace("192.168.77.", "198.51.100.")];
    has(&fleet(&apart, "").unwrap_err().fix, &["wireguard: true"]);
    let text = shown(&apart, "network: {wireguard: true}");
    has(&text, &["Endpoint = 198.51.100.11:51871", "NodeAddr=10.177.0.2 ", "NCCL_SOCKET_IFNAME=inspan0"]);
}

#[test]
fn a_driver_comes_with_its_fabric_manager_and_only_where_there_is_none() {
    let bare = H100.replace("(UUID:", "") + "@@ nvswitches\n/sys/bus/pci/devices/0000:05:00.0/class\n";
    let fitted = H100.replace("@@ programs\n", "@@ programs\nnvidia-smi\n");
    let changes = first_plan(&fleet(&[fitted, bare], "driver: {version: 580.95.05}").unwrap()).changes();
    let nvidia = changes.iter().filter(|change| format!("{} {}", change.resource, change.detail).contains("nvidia"));
    let text: String =
        nvidia.map(|change| format!("{} {} {}\n", change.target, change.resource, change.detail)).collect();
    has(&text, &["nvidia-fabricmanager nvidia-open nvidia-persistenced", "node-1 unit:nvidia-fabricmanager.service"]);
    assert_eq!(text.matches("node-0").count(), 1, "only its updates are held back: {text}");
}

#[test]
fn nvlink_domains_are_blocks_where_slurm_has_them() {
    let settings = "slurm: {topology: {nvlink_domains: {a: 'node-[0-1]'}}}";
    let on = |version: &str, nodes| {
        shown(&vec![GB200.replace("@@ slurm\n", &format!("@@ slurm\nversion=slurm {version}\n")); nodes], settings)
    };
    for (version, nodes) in [("24.05.8", 2), ("24.11.5", 4), ("25.05.9", 3)] {
        has(&on(version, nodes), &["topology/block", "BlockName=a Nodes=node-[0-1]", "BlockSizes=2"]);
    }
    // The first does not know the key, and the second stops at a block of one.
    for (version, nodes) in [("23.11.4", 2), ("24.11.5", 3)] {
        has(&on(version, nodes), &["topology/tree"]);
    }
    has(&shown(&[VM; 3], settings), &["topology/tree", "SwitchName=inspan-spine Switches=a,inspan-others"]);
    has(&stacks::desired(&fleet(&[VM], settings).unwrap()).unwrap_err().cause, &["node-1, which is not in"]);
}

#[test]
fn a_thousand_nodes_share_the_files_that_list_them_all() {
    let distinct_bytes = |nodes: usize| {
        let plan = first_plan(&fleet(&vec![H100; nodes], "network: {subnet: 10.15.0.0/16}").unwrap());
        let texts = plan.steps.iter().filter_map(|step| match &step.op {
            Op::Write { file: File { content: Content::Text(text), .. }, .. } => Some((text.as_ptr(), text.len())),
            _ => None,
        });
        texts.collect::<std::collections::BTreeMap<_, _>>().into_values().sum::<usize>()
    };
    assert!(distinct_bytes(1000) < 11 * distinct_bytes(100));
}

/// Runs every step but `failing`, and returns the nodes that ended complete.
fn simulate(plan: &Plan, failing: Option<usize>) -> Vec<u32> {
    let mut schedule = Schedule::new(plan);
    while let Some(batch) = (0..3).map(|node| schedule.batch(NodeName(node))).find(|batch| !batch.is_empty()) {
        for position in batch {
            if failing == Some(position) {
                schedule.fail(position);
                break;
            }
            schedule.succeed(position);
        }
    }
    assert!((0..3).all(|node| schedule.waiting(NodeName(node)).next().is_none()), "stuck after {failing:?}");
    (0..3).filter(|node| schedule.is_complete(NodeName(*node))).collect()
}

#[test]
fn no_failure_leaves_a_node_waiting_for_ever() {
    let plan = first_plan(&fleet(&[VM, VM, VM], "").unwrap());
    assert_eq!(simulate(&plan, None), [0, 1, 2]);
    for (position, step) in plan.steps.iter().enumerate() {
        let complete = simulate(&plan, Some(position));
        assert!(!complete.contains(&step.node.0));
        if (step.node, &*step.resource) == (NodeName(2), "packages") {
            assert_eq!(complete, [0, 1], "one worker's install holds up no other node");
        }
    }
}
