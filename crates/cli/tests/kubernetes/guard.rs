//! No pod ends without `--force`, no datastore goes without `--delete-data`, and two operators take turns.

use inspan_test_support::bed::{gpu_node, tools, tools_for_kubelets, two_kubelets};
use inspan_test_support::{Background, Cluster, FILE, has};
use inspan_testbed::{LightBed, Node, wait_until};

use crate::jobs;
use crate::k3s::Hosts;

const DATASTORE: &str = "/var/lib/rancher/k3s/server/db";

#[test]
#[ignore = "run by scripts/test"]
fn k3s_and_then_no_stack_run_jobs_and_end_none_unasked() {
    let hosts = Hosts::rent(&tools_for_kubelets(), "datastore", 1);
    let cluster = &hosts.cluster;
    hosts.define_k3s(0, "");
    has(cluster.up(&[]).exits(0).json()["stack_detail"].as_str().unwrap(), &["1 node ready, 2 GPUs allocatable"]);
    assert_eq!(cluster.changes(), [""; 0]);

    a_stopped_k3s_with_no_work_is_started_again(cluster);
    another_stack_does_not_delete_the_datastore(&hosts);
    a_pod_is_work_while_the_api_is_down(&hosts);
    a_job_with_no_scheduler_stops_down(cluster);
}

fn sleeps(cluster: &Cluster) -> bool {
    cluster.inside(0, "pgrep -cfx 'sleep 3000' || true") != "0"
}

fn a_stopped_k3s_with_no_work_is_started_again(cluster: &Cluster) {
    cluster.inside(0, "systemctl stop k3s");
    assert_eq!(cluster.up(&[]).exits(0).json()["state"], "ready");
}

fn another_stack_does_not_delete_the_datastore(hosts: &Hosts) {
    hosts.define(0, "");
    for flags in [&[][..], &["--force"]] {
        hosts.cluster.up(flags).needs_flag("--delete-data", &[]);
    }
    hosts.cluster.inside(0, &format!("systemctl is-active k3s; test -d {DATASTORE}"));
    hosts.define_k3s(0, "");
}

/// Leaves the machine with no stack.
fn a_pod_is_work_while_the_api_is_down(hosts: &Hosts) {
    let cluster = &hosts.cluster;
    let job = jobs::sleeper(cluster);
    cluster.inside(0, "systemctl stop k3s");
    cluster.down(&["--delete-data"]).needs_flag("--force", &[&job]);
    assert!(sleeps(cluster));
    cluster.up(&[]).exits(0);
    assert_eq!((cluster.job_state(&job).as_str(), sleeps(cluster)), ("running", true));

    cluster.inside(0, "systemctl stop k3s");
    hosts.define(0, "");
    cluster.up(&["--delete-data"]).needs_flag("--force", &[&job]);
    assert!(sleeps(cluster));
    cluster.up(&["--delete-data", "--force"]).exits(0);
    cluster.inside(0, &format!("test ! -e {DATASTORE}"));
    assert!(!sleeps(cluster));
}

fn a_job_with_no_scheduler_stops_down(cluster: &Cluster) {
    assert_eq!(cluster.ask("run", &["--", "echo $NODE_RANK/$WORLD_NODES $GPUS_PER_NODE"]).ok(), "0/1 2\n");
    let job = cluster.ask("run", &["--detach", "--", "sleep 3000"]).ok();
    wait_until("the job runs", || sleeps(cluster));
    cluster.down(&[]).needs_flag("--force", &[job.trim()]);
    assert!(sleeps(cluster));
    cluster.down(&["--force"]).exits(0);
    assert!(!sleeps(cluster));
}

#[test]
#[ignore = "run by scripts/test"]
fn plain_jobs_run_on_kubelets_and_none_ends_unasked() {
    let bed = two_kubelets(&tools_for_kubelets());
    let cluster = Cluster::at(&bed, "plain");
    cluster.describe("nodes: 2", "");
    assert_eq!(cluster.up(&[]).exits(0).json()["state"], "ready");
    assert_eq!(cluster.changes(), [""; 0]);
    jobs::run_as_indexed_pods(&cluster);

    let job = jobs::sleeper(&cluster);
    cluster.down(&[]).needs_flag("--force", &[&job]);
    assert_eq!(cluster.job_state(&job), "running");
    cluster.down(&["--force"]).exits(0);
    wait_until("its pods are gone", || bed.kubectl(&["get", "jobs,pods", "-n", "plain", "-o", "name"]).is_empty());
}

#[test]
#[ignore = "run by scripts/test"]
fn two_operators_of_one_cluster_take_turns() {
    let bed = LightBed::start(&tools());
    bed.add_nodes([Node::named("system"), gpu_node("gpu-0", 8)]);
    bed.add_storage_class();
    let [first, second] = ["ann", "bob"].map(|login| {
        let mut cluster = Cluster::at(&bed, "train");
        cluster.set("USER", login);
        cluster.describe("node_selector: {pool: gpu}", "stack: ray");
        cluster
    });

    // No pod becomes ready until the stand-ins start, so this `up` waits for KubeRay's.
    let up = Background::start(&mut first.user.command(&["up", FILE, "--yes"]));
    wait_until("it installs KubeRay", || bed.kubectl(&["get", "deployments", "-A"]).contains("kuberay-operator"));
    for command in ["up", "down"] {
        let refusal = second.user.inspan(&[command, FILE, "--yes", "--force", "--json"]).exits(1).json();
        has(refusal["errors"][0]["cause"].as_str().unwrap(), &["ann@"]);
    }

    bed.start_stand_ins();
    up.finish().exits(1).says(&["Running a task on every node"]);
    second.up_without_kubelets(&[]);
}
