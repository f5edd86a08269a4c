//! Slurm in the sandbox, from nothing to ready and back.

use inspan_test_support::{Cluster, FILE, User, has, podman, repository, sorted, wait_until};

use crate::jobs::{self, Jobs};
use crate::{access, base, daily};

const NOTHING: [&str; 0] = [];

#[test]
#[ignore = "run by scripts/test --all"]
fn the_example_works_on_debian_12() {
    let cluster = Cluster::named("slurm");
    let example = std::fs::read_to_string(repository("examples/sandbox-slurm.yaml")).unwrap();
    let example = example.split_once("name: demo\n").unwrap().1;
    cluster.define(example);
    assert_eq!(cluster.changes().len(), 3);
    assert_eq!(leftovers(&cluster), "", "a plan must create nothing");

    comes_up(&cluster, "22.05");
    assert_eq!(cluster.on(1, "ip route show default"), "", "there must be no route out");
    for machine in 0..3 {
        assert_eq!(cluster.inside(machine, "cat /etc/resolv.conf"), "", "it must exist, without this host's servers");
    }
    access::commands_arrive_unchanged(&cluster);
    access::files_go_both_ways(&cluster);
    access::plain_ssh_reaches_nodes_by_name(&cluster);
    jobs::behave_alike(&Jobs::on(&cluster), &cluster);
    a_second_operator_needs_only_the_file(&cluster);
    an_edited_file_is_kept_and_put_right(&cluster);
    a_stopped_machine_is_started_again(&cluster);
    busy_nodes_are_healthy_and_their_jobs_survive(&cluster, example);
    it_grows_and_shrinks(&cluster, example);
    down_leaves_nothing(&cluster);
}

#[test]
#[ignore = "run by scripts/test --all"]
fn debian_13_works_too() {
    let cluster = Cluster::named("trixie");
    cluster.define("target: {sandbox: {nodes: 3, gpus: 2, os: debian-13}}\nstack: slurm");
    comes_up(&cluster, "24.11");
    daily::a_sweep_shares_the_gpus(&Jobs::on(&cluster), &cluster);
    daily::a_shell_has_the_jobs_gpus(&Jobs::on(&cluster), &cluster);
    daily::an_array_of_plain_sbatch_is_read_and_cancelled(&Jobs::on(&cluster), &cluster);
    down_leaves_nothing(&cluster);
}

fn comes_up(cluster: &Cluster, release: &str) {
    let status = cluster.up(&[]).exits(0).says(&["Try next:", "srun -N3 --gres=gpu:2"]).json();
    assert_eq!((&status["state"], &status["stack"]), (&"ready".into(), &"slurm".into()));
    has(status["stack_detail"].as_str().unwrap(), &[release]);
    assert!(status["nodes"].as_array().unwrap().iter().all(|node| node["gpus"] == 2 && node["simulated"] == true));
    base::is_on_every_node(cluster, "eth0");
    base::launchers_need_no_flags(cluster, 3);
    base::keys_are_private_and_hosts_pinned(cluster);
    runs_jobs(cluster, 3);
    assert_eq!(cluster.on(0, "srun -N3 printenv PMIX_RANK | sort | xargs"), "0 1 2");
    jobs::each_task_has_its_own_jobs_launcher_variables(&Jobs::on(cluster), cluster);
    a_second_up_restarts_nothing(cluster);
    a_stopped_slurmd_shows_and_is_repaired(cluster);
}

pub fn runs_jobs(cluster: &Cluster, nodes: usize) {
    let idle = format!("gpu* idle {nodes}");
    wait_until("all nodes are idle", || cluster.on(0, "sinfo -h -o '%P %T %D'") == idle);
    for flag in ["--gres=gpu:2", "--gpus-per-node=2"] {
        let visible = cluster.on(0, &format!("srun -N{nodes} {flag} printenv CUDA_VISIBLE_DEVICES"));
        assert_eq!(sorted(&visible), vec!["0,1"; nodes]);
    }
    if cluster.on(0, "cat /etc/slurm/cgroup.conf").contains("ConstrainDevices=yes") {
        assert_eq!(cluster.on(0, "srun --gres=gpu:1 nvidia-smi -L | wc -l"), "1", "the other GPU must be denied");
    } else {
        cluster.user.inspan(&["plan", FILE]).says(&["will not be confined"]);
    }
    cluster.on(0, "sbatch -w node-1 -o /shared/batch.out --wrap 'echo on $SLURMD_NODENAME'");
    wait_until("the batch job has written", || cluster.try_on(0, "cat /shared/batch.out").stdout == "on node-1\n");
}

fn a_second_up_restarts_nothing(cluster: &Cluster) {
    let line = "systemctl show -p InvocationID munge slurmd slurmctld ssh; stat -c '%i %y' /etc/hosts /etc/slurm/*";
    let look = || cluster.user.inspan(&["exec", &cluster.name, "--", line]).ok();
    let before = look();
    assert_eq!(cluster.changes(), NOTHING);
    cluster.up(&[]).exits(0);
    assert_eq!(look(), before);
}

fn a_stopped_slurmd_shows_and_is_repaired(cluster: &Cluster) {
    cluster.on(2, "systemctl stop slurmd");
    let status = cluster.status().exits(1).json();
    assert_eq!(status["state"], "degraded");
    assert_eq!(status["stack_detail"], "node-2: slurmd.service is inactive");
    assert_eq!((&status["nodes"][1]["state"], &status["nodes"][2]["state"]), (&"ready".into(), &"degraded".into()));
    assert_eq!(cluster.changes(), ["node-2 start unit:slurmd.service"]);
    cluster.up(&[]).exits(0);
    cluster.status().exits(0);
}

fn a_second_operator_needs_only_the_file(cluster: &Cluster) {
    let (other, file) = (User::new(), cluster.user.path(FILE));
    assert_eq!(other.inspan(&["status", file.to_str().unwrap(), "--json"]).exits(0).json()["state"], "ready");
    has(&other.inspan(&["plan", file.to_str().unwrap()]).ok(), &["Nothing to change."]);
}

fn an_edited_file_is_kept_and_put_right(cluster: &Cluster) {
    cluster.on(1, "echo MINE=1 >>/etc/inspan/cluster.env");
    has(&cluster.user.inspan(&["plan", FILE]).ok(), &["cluster.env on node-1: was edited", "-MINE=1"]);
    cluster.up(&[]).exits(0);
    assert_eq!(cluster.on(1, "grep -rl MINE /etc/inspan /var/backups | cut -d/ -f2,3"), "var/backups");
}

fn a_stopped_machine_is_started_again(cluster: &Cluster) {
    podman(&["stop", &cluster.machine(1)]);
    let status = cluster.status().exits(1).json();
    assert_eq!((&status["state"], &status["nodes"][1]["state"]), (&"degraded".into(), &"failed".into()));
    cluster.up(&[]).exits(0);
}

fn busy_nodes_are_healthy_and_their_jobs_survive(cluster: &Cluster, example: &str) {
    let job = cluster.on(0, "sbatch --parsable -N3 --exclusive --gres=gpu:2 -o /dev/null --wrap 'srun sleep 3000'");
    let state = || cluster.on(0, &format!("squeue -h -j {job} -O State,RestartCnt | xargs"));
    wait_until("the job runs", || state() == "RUNNING 0");
    cluster.define(&format!("{example}slurm: {{conf: {{KillWait: 7}}}}"));
    has(&cluster.changes().join("\n"), &["node-0 restart unit:slurmctld.service"]);
    has(cluster.up(&[]).exits(0).json()["stack_detail"].as_str().unwrap(), &["3 nodes allocated"]);
    has(&cluster.on(0, "scontrol show config | grep KillWait"), &["7 sec"]);
    assert_eq!(state(), "RUNNING 0");
    cluster.on(0, &format!("scancel {job}"));
    wait_until("the job is gone", || cluster.on(0, "squeue -h").is_empty());
}

fn it_grows_and_shrinks(cluster: &Cluster, example: &str) {
    for count in [4, 2] {
        cluster.define(&example.replace("nodes: 3", &format!("nodes: {count}")));
        cluster.up(&[]).exits(0);
        assert_eq!(cluster.on(1, &format!("srun -N{count} true && echo $WORLD_NODES")), count.to_string());
        assert_eq!(leftovers(cluster).lines().count(), count + 2, "the machines, a network and a volume");
        assert_eq!(cluster.changes(), NOTHING);
    }
}

fn down_leaves_nothing(cluster: &Cluster) {
    let listed = || cluster.user.inspan(&["list", "--json"]).exits(0).json()["clusters"].clone();
    assert_eq!(listed()[0]["name"], *cluster.name);
    cluster.down(&[]).exits(0);
    assert_eq!(leftovers(cluster), "");
    assert_eq!(listed(), serde_json::json!([]));
    assert_eq!(cluster.status().exits(1).json()["state"], "terminated");
    cluster.down(&[]).exits(0);
}

/// By name, since a wrong label would hide them.
fn leftovers(cluster: &Cluster) -> String {
    // Without the filter, Podman fails on what another test is just removing.
    let ours = format!("--filter=name={}", cluster.name);
    let lists = [
        podman(&["ps", "--all", &ours, "--format={{.Names}}"]),
        podman(&["network", "ls", &ours, "--format={{.Name}}"]),
        podman(&["volume", "ls", &ours, "--format={{.Name}}"]),
    ];
    lists.iter().flat_map(|list| list.lines()).collect::<Vec<_>>().join("\n")
}
