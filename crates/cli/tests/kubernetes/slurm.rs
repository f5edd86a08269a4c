//! Real Slurm in real pods on two kubelets, and then plain jobs on the same two.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use inspan_test_support::bed::{tools_for_kubelets, two_kubelets};
use inspan_test_support::{Cluster, Run, has, sorted};
use inspan_testbed::{FullBed, Image, Node, Operator, wait_until};
use serde_json::json;

use crate::{changes, checks, jobs};

#[test]
#[ignore = "run by scripts/test"]
fn sbatch_works_in_the_login_pod_and_plain_jobs_follow() {
    let tools = tools_for_kubelets();
    let bed = two_kubelets(&tools);
    bed.load_image(Image::Slurm);
    let (cluster, before) = (Cluster::at(&bed, "lab"), changes::contents(&bed));
    let rest =
        "memory: 2Gi, volume: {nfs: 'nfs.invalid:/shared'}, pod: {container: {env: [{name: MINE, value: mine}]}}";
    let describe =
        |nodes, cpus: &str| cluster.describe(&format!("nodes: {nodes}, cpus: {cpus}, {rest}"), "stack: slurm");
    describe(2, "1100m");
    let status = cluster.up(&[]).exits(0).json();
    assert_eq!((&status["state"], &status["nodes"][1]["name"]), (&"ready".into(), &"node-1".into()));
    assert_eq!(cluster.changes(), [""; 0]);

    let batch = "cd /shared && sbatch --wait -N2 --gres=gpu:2 -o out --wrap 'srun printenv SLURMD_NODENAME CUDA_VISIBLE_DEVICES' >&2; cat out";
    assert_eq!(sorted(&cluster.ask("ssh", &["--", batch]).ok()), ["0,1", "0,1", "node-0", "node-1"]);
    let ranks = cluster
        .ask("run", &["-N2", "--", "echo $NODE_RANK/$WORLD_NODES $GPUS_PER_NODE $NCCL_SOCKET_IFNAME $MINE"])
        .ok();
    has(&ranks, &["0/2 2 eth0 mine\n", "1/2 2 eth0 mine\n"]);
    let swept = cluster.ask("run", &["--array", "0-1", "--", "echo $INSPAN_ARRAY_INDEX $GPUS_PER_NODE"]).ok();
    assert_eq!(sorted(&swept), ["[0] 0 2", "[1] 1 2"]);
    has(&cluster.ask("run", &["--interactive", "--", "echo $GPUS_PER_NODE GPUs"]).ok(), &["2 GPUs\n"]);
    let share = "MINE=own srun --gres=gpu:1 sh -c 'echo $MINE $(nvidia-smi -L | wc -l) $(stat -c %u /shared/out)'";
    assert_eq!(cluster.ask("ssh", &["--", share]).ok(), "own 1 65534\n");
    assert_eq!(cluster.ask("exec", &["-w", "node-1", "--", "hostname"]).ok(), "--- node-1\nnode-1\n");

    a_shell_gets_the_terminal(&cluster);
    crate::results::come_back(&cluster);
    checks::ready_means_a_cuda_context(&cluster, "node-1");
    checks::find_no_fault(&cluster, &["--deep"], &["gpu-count", "stack", "tcp"]);

    cluster.ask("drain", &["-w", "node-0"]).ok();
    assert_eq!(cluster.ask("ssh", &["--", "sinfo -hN -t drain -o '%N %E'"]).ok(), "node-0 inspan-drain: maintenance\n");
    assert_eq!(cluster.status().json()["gpus"], serde_json::json!({ "total": 4, "free": 2 }));
    cluster.ask("undrain", &["-w", "node-0"]).ok();
    cluster.ask("ssh", &["--", "scontrol update NodeName=node-1 State=DRAIN Reason=test"]).ok();
    has(cluster.status().exits(1).json()["stack_detail"].as_str().unwrap(), &["node-1: Slurm has it drain"]);
    changes::resize_and_shrink(&cluster, describe, &["-N2", "--", "echo begun; sleep 600"]);
    assert_eq!(cluster.ask("ssh", &["--", "sinfo --noheader --Node --format=%T"]).ok(), "idle\n");
    let id = cluster.ask("run", &["--detach", "--", "sleep 600"]).ok();
    wait_until("the job runs", || cluster.job_state(id.trim()) == "running");
    cluster.down(&[]).exits(2).says(&["ends 1 job"]);

    // The same name with no stack: Slurm and its operators go, and its volume stays.
    cluster.describe("nodes: 2, volume: {nfs: 'nfs.invalid:/shared'}", "");
    cluster.up(&[]).exits(2).says(&["--force"]);
    cluster.up(&["--force"]).exits(0);
    assert_eq!(bed.helm(&["list", "-A", "-q"]), "");
    assert_eq!(bed.kubectl(&["get", "namespaces", "-l", "inspan/cluster", "-o", "name"]), "namespace/lab");
    has(&cluster.ask("run", &["-N1", "--image", Image::Shell.name(), "--", "cat", "/shared/out"]).ok(), &["node-0"]);
    checks::find_no_fault(&cluster, &["--image", Image::Shell.name()], &["gpu-count", "stack"]);
    jobs::run_as_indexed_pods(&cluster);
    jobs::reach_their_first_rank_and_fail_without_an_image(&cluster);
    cluster.down(&[]).exits(0);
    assert_eq!(bed.kubectl(&["get", "jobs,pods,services,secrets", "-n", "lab", "-o", "name"]), "");
    changes::down_leaves_nothing(&bed, &cluster, &before);
}

#[test]
#[ignore = "run by scripts/test --all"]
fn workers_with_a_fabric_are_resized_scaled_by_hand_and_taken_down() {
    let tools = tools_for_kubelets();
    let bed = FullBed::start(&tools, ["gpu-0", "gpu-1"].map(|name| Node::named(name).gpus(2).fabric_nics(2)));
    bed.load_image(Image::Slurm);
    bed.load_operator(Operator::Multus);
    let (cluster, before) = (Cluster::at(&bed, "lab"), changes::contents(&bed));
    let describe = |nodes, cpus: &str| {
        cluster.describe(&format!("nodes: {nodes}, cpus: {cpus}, memory: 2Gi, fabric: {{nics: 2}}"), "stack: slurm");
    };
    cluster.describe("nodes: 2, gpus_per_node: 1", "stack: slurm");
    cluster.plan().exits(1).says(&["gpu-[0-1]: a Slurm worker would take 1 GPU there"]);
    describe(2, "1100m");
    cluster.up(&[]).exits(0);
    let seen = cluster.ask("run", &["-N2", "--", "echo $NODE_RANK $(ls /sys/class/net)"]).ok();
    assert_eq!(sorted(&seen), ["0 eth0 fabric0 fabric1 lo", "1 eth0 fabric0 fabric1 lo"]);

    let share = bed.claim_folder("lab", "lab-shared");
    std::fs::rename(share.join("inspan-root"), share.join("earlier")).unwrap();
    std::fs::set_permissions(&share, Permissions::from_mode(0o755)).unwrap();
    has(&cluster.up(&[]).exits(1).stdout, &["a job could not use /shared", "squashes root"]);
    std::fs::set_permissions(&share, Permissions::from_mode(0o777)).unwrap();

    let replicas = ["--namespace=lab", "nodeset/lab-slurm-worker-node"];
    bed.kubectl(&[&["patch", "--type=merge", r#"--patch={"spec": {"replicas": 1}}"#], &replicas[..]].concat());
    has(&cluster.plan().ok(), &["nodeset:lab-slurm-worker-node was scaled from 2 to 1"]);
    assert_eq!(cluster.up(&[]).exits(0).json()["nodes"].as_array().unwrap().len(), 2);
    changes::resize_and_shrink(&cluster, describe, &["-N2", "--", "echo begun; sleep 600"]);

    // Slurm's records of the nodes are on a claim that `down` keeps.
    cluster.down(&[]).exits(0);
    describe(2, "1100m");
    cluster.up(&[]).exits(0);
    assert_eq!(
        cluster.ask("ssh", &["--", "sinfo --noheader --Node --format=%T && srun -N2 -c2 true"]).ok(),
        "idle\nidle\n"
    );
    changes::down_leaves_nothing(&bed, &cluster, &before);
}

#[test]
#[ignore = "run by scripts/test --all"]
fn a_controller_that_takes_minutes_is_waited_for() {
    let bed = two_kubelets(&tools_for_kubelets());
    bed.load_image(Image::Slurm);
    let mut cluster = Cluster::at(&bed, "lab");
    let slow = json!({ "name": "slow", "image": Image::Shell.name(), "command": ["sleep", "270"] });
    cluster.charts["slurm"]["values"] = json!({ "controller": { "podSpec": { "initContainers": [slow] } } });
    cluster.describe("nodes: 2, cpus: 1, memory: 2Gi", "stack: slurm");
    assert_eq!(cluster.up(&[]).exits(0).json()["state"], "ready");
}

fn a_shell_gets_the_terminal(cluster: &Cluster) {
    let inspan = cluster.user.command(&[]);
    let inside = "until [ \"$(stty size)\" = \"33 111\" ]; do sleep 0.1; done; tty; exit 5";
    let line =
        format!("stty rows 33 cols 111; timeout --foreground 60 {:?} ssh lab -- '{inside}'", inspan.get_program());
    let mut script = Command::new("script");
    script.args(["--quiet", "--return", "--command", &line, "/dev/null"]);
    script.envs(inspan.get_envs().filter_map(|(name, value)| Some((name, value?))));
    has(&Run::of(&mut script).exits(5).stdout, &["/dev/pts/"]);
}
