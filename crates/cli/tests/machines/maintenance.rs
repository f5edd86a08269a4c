//! `drain`, `undrain` and `reboot`, on machines that really reboot.

use inspan_test_support::{Background, Cluster, NO_TOOLS, Run, has, podman, sorted, wait_until};
use serde_json::json;

use crate::jobs::Jobs;

const REASON: &str = "Ann's fans; $(false) inspan-health: x";
const STORED: &str = "inspan-drain: Ann's fans; $(false) inspan-health: x";

#[test]
#[ignore = "run by scripts/test --all"]
fn slurm_drains_and_reboots_around_its_jobs() {
    slurm("maint-slurm", "debian-12");
}

#[test]
#[ignore = "run by scripts/test --all"]
fn a_newer_slurm_does_too() {
    slurm("maint-newer", "debian-13");
}

fn slurm(tag: &str, os: &str) {
    let cluster = &up(tag, "slurm", &format!("nodes: 3, os: {os}"));
    a_persons_drain_outlasts_all_but_undrain(cluster);
    cluster.inside(0, "scontrol update NodeName=node-2 State=DOWN Reason=gone");
    ask(cluster, "undrain", "node-2").exits(0);
    assert_eq!(slurm_has(cluster, 2), "idle");
    // Slurm 24.11 still shows that reason, which must not hide a fault.
    cluster.inside(2, "echo ecc >/run/nvidia0.fault; /etc/inspan/health-check");
    assert_eq!(slurm_has(cluster, 2), "drained");
    cluster.inside(2, "rm /run/nvidia0.fault; /etc/inspan/health-check");

    for flags in ["", "ASAP nextstate=RESUME"] {
        let before = boots(cluster, 2);
        cluster.inside(0, &format!("scontrol reboot {flags} node-2"));
        wait_until("Slurm has it back", || boots(cluster, 2) == before + 1 && slurm_has(cluster, 2) == "idle");
    }
    slurm_finishes_with_nobody_connected(cluster);
    a_reboot_waits_for_the_job_and_is_resumed(cluster, "--nodelist node-1");
    one_that_fails_its_check_stays_out(cluster);
    one_that_is_slow_to_come_right_is_returned(cluster);
    force_ends_the_job(cluster, "--nodelist node-1 --restarts 0");
    slurms_head_starts_no_job_while_it_waits(cluster);
    the_head_waits_for_every_job(cluster, "--nodelist node-1");
}

#[test]
#[ignore = "run by scripts/test --all"]
fn the_base_leaves_drained_nodes_out_and_reboots() {
    let cluster = &up("maint-base", "none", "nodes: 3");
    let jobs = Jobs::on(cluster);
    ask(cluster, "drain", "node-[0,2]").exits(0);
    assert_eq!(sorted(&jobs.run("", &["hostname"]).ok()), [cluster.machine(1)]);
    for flags in ["--nodelist node-2", "--nodes 2"] {
        jobs.run(flags, &["true"]).exits(1).says(&["is drained: inspan-drain: maintenance", "inspan undrain"]);
    }
    ask(cluster, "undrain", "node-[0,2]").exits(0);
    ask(cluster, "drain", "node-7").exits(2).says(&["has no node `node-7`"]);
    cluster.ask("reboot", &["-w", "node-1"]).exits(2).says(&["--yes"]);

    a_persons_drain_outlasts_all_but_undrain(cluster);
    a_reboot_waits_for_the_job_and_is_resumed(cluster, "--nodelist node-1");
    one_that_fails_its_check_stays_out(cluster);
    one_that_is_slow_to_come_right_is_returned(cluster);
    force_ends_the_job(cluster, "--nodelist node-1");
    the_head_waits_for_every_job(cluster, "--nodelist node-1");

    // A new machine of the same name is not drained.
    ask(cluster, "drain", "node-2").exits(0);
    for nodes in ["nodes: 2", "nodes: 3"] {
        define(cluster, "none", nodes);
        cluster.up(&[]).exits(0);
    }
    // Neither is taken for a reboot.
    podman(&["kill", &cluster.machine(1)]);
    podman(&["stop", &cluster.machine(2)]);
    reboot(cluster, "node-[1-2]", &[]).finish().exits(1).says(&[&cluster.machine(1), &cluster.machine(2)]);
    assert_eq!(cluster.inside(0, "ls /var/lib/inspan-drained"), "");
}

#[test]
#[ignore = "run by scripts/test --all"]
fn ray_lets_a_node_go_once_its_tasks_have_ended() {
    let cluster = &up("maint-ray", "ray", "nodes: 2");
    let jobs = Jobs::on(cluster);
    cluster.inside(0, &format!("cat >/shared/task.py <<'END'\n{}END", include_str!("scripts/gated_task.py")));
    let job = jobs.detach("", "python /shared/task.py");
    wait_until("the task has begun", || cluster.inside(0, "ls /shared").contains("begun"));
    let mut rebooting = reboot(cluster, "node-1", &[]);
    rebooting.wait_for(&format!("node-1 waits for {job}"));
    assert_eq!(jobs.run("", &["printenv", "WORLD_NODES"]).ok(), "1\n");
    assert_eq!(boots(cluster, 1), 0);
    cluster.inside(0, "touch /shared/go");
    assert_eq!(rebooting.finish().exits(0).json()["returned"], json!(["node-1"]));
    has_succeeded(&jobs, &job);
    assert_eq!(boots(cluster, 1), 1);
    assert_eq!(cluster.status().exits(0).json()["stack_detail"], "Ray 2.59.0: 2 nodes alive, 4 GPUs");

    ask(cluster, "drain", "node-1").exits(0);
    wait_until("its service waits", || cluster.inside(1, "ls /var/lib/inspan-ray").contains("drained"));
    wait_until("Ray's own report has caught up", || cluster.on(0, "ray status").contains("/2.0 GPU"));
    a_persons_drain_outlasts_all_but_undrain(cluster);
    the_head_waits_for_every_job(cluster, "");
}

fn a_persons_drain_outlasts_all_but_undrain(cluster: &Cluster) {
    let drained = cluster.ask("drain", &["-w", &cluster.machine(1), "--reason", REASON, "--json"]);
    assert_eq!(drained.exits(0).json(), json!({ "drained": ["node-1"] }));
    cluster.up(&[]).exits(1);
    cluster.inside(1, "rm -rf /run/inspan-health; [ ! -f /etc/inspan/health-check ] || /etc/inspan/health-check");
    assert_eq!(cluster.ask("check", &["--drain", "--json"]).json()["returned"], json!([]));
    let before = boots(cluster, 1);
    let result = reboot(cluster, "node-1", &[]).finish().exits(0).json();
    assert_eq!(result, json!({ "returned": [], "drained": { "node-1": STORED }, "failed": {} }));
    assert_eq!(boots(cluster, 1), before + 1);
    has(&detail(cluster, 1), &[STORED]);
    assert_eq!(ask(cluster, "undrain", "node-1").exits(0).json(), json!({ "returned": ["node-1"] }));
    cluster.up(&[]).exits(0);
}

fn slurm_finishes_with_nobody_connected(cluster: &Cluster) {
    let (jobs, before) = (Jobs::on(cluster), boots(cluster, 1));
    let job = gated(cluster, "--nodelist node-1");
    let mut rebooting = reboot(cluster, "node-1", &[]);
    rebooting.wait_for(&format!("node-1 waits for {job}"));
    drop(rebooting);
    // In a container that looks like a boot to Slurm, which must not end the job.
    cluster.inside(1, "systemctl restart slurmd");
    cluster.inside(0, "touch /shared/go");
    has_succeeded(&jobs, &job);
    wait_until("it is back", || boots(cluster, 1) == before + 1 && slurm_has(cluster, 1) == "drained");
    // As the periodic script's next run finds it.
    cluster.inside(1, "echo $(($(cat /run/inspan-health/booted) - 300)) >/run/inspan-health/booted");
    cluster.inside(1, "/etc/inspan/health-check");
    wait_until("it is returned", || slurm_has(cluster, 1) == "idle");
}

fn a_reboot_waits_for_the_job_and_is_resumed(cluster: &Cluster, flags: &str) {
    let (job, before) = (gated(cluster, flags), [1, 2].map(|node| boots(cluster, node)));
    let mut first = reboot(cluster, "node-[1-2]", &[]);
    first.wait_for(&format!("node-1 waits for {job}"));
    wait_until("the idle one has rebooted", || boots(cluster, 2) == before[1] + 1);
    wait_until("it is returned", || cluster.status().json()["nodes"][2]["state"] == "ready");
    first.interrupt().exits(130).says(&["To go on: inspan reboot", "To call it off: inspan undrain"]);
    has(&detail(cluster, 1), &["inspan-reboot: "]);
    assert_eq!(boots(cluster, 1), before[0]);

    let mut second = reboot(cluster, "node-1", &[]);
    second.wait_for(&format!("node-1 waits for {job}"));
    cluster.inside(0, "touch /shared/go");
    assert_eq!(second.finish().exits(0).json()["returned"], json!(["node-1"]));
    has_succeeded(&Jobs::on(cluster), &job);
    assert_eq!([1, 2].map(|node| boots(cluster, node)), before.map(|count| count + 1));
    cluster.status().exits(0);
}

fn one_that_fails_its_check_stays_out(cluster: &Cluster) {
    let rule = "/etc/tmpfiles.d/fault.conf";
    cluster.inside(2, &format!("echo 'f /run/nvidia0.fault - - - - ecc' >{rule}"));
    let result = reboot(cluster, "node-[1-2]", &[]).finish().exits(1).json();
    assert_eq!(result["returned"], json!(["node-1"]));
    has(result["failed"]["node-2"].as_str().unwrap(), &["gpu-ecc"]);
    has(&detail(cluster, 2), &["inspan-check: gpu-ecc"]);
    cluster.inside(2, &format!("rm {rule} /run/nvidia0.fault"));
    assert_eq!(cluster.ask("check", &["-w", "node-2", "--drain", "--json"]).json()["returned"], json!(["node-2"]));
    wait_until("it is ready", || cluster.status().code == 0);
}

/// The fault is one that shows only beside a peer.
fn one_that_is_slow_to_come_right_is_returned(cluster: &Cluster) {
    let (unit, before) = (include_str!("scripts/small-mtu.service"), boots(cluster, 2));
    cluster.inside(
        2,
        &format!("cat >/etc/systemd/system/small-mtu.service <<'END'\n{unit}END\nsystemctl -q enable small-mtu"),
    );
    let mut rebooting = reboot(cluster, "node-2", &[]);
    rebooting.wait_for("node-2 has not passed yet: mtu: ");
    has(&detail(cluster, 2), &["inspan-reboot: "]);
    cluster.inside(2, "systemctl -q disable --now small-mtu");
    assert_eq!(rebooting.finish().exits(0).json()["returned"], json!(["node-2"]));
    assert_eq!(boots(cluster, 2), before + 1);
    assert_eq!(cluster.status().exits(0).json()["nodes"][2]["failed_checks"], json!([]));
}

fn force_ends_the_job(cluster: &Cluster, flags: &str) {
    let (jobs, job) = (Jobs::on(cluster), gated(cluster, flags));
    assert_eq!(reboot(cluster, "node-1", &["--force"]).finish().exits(0).json()["returned"], json!(["node-1"]));
    wait_until("the job has failed", || jobs.outcome(&job)[0] == "failed");
}

fn slurms_head_starts_no_job_while_it_waits(cluster: &Cluster) {
    let (job, before) = (gated(cluster, "--nodelist node-1"), boots(cluster, 0));
    let partition_is = |state| wait_until(state, || cluster.inside(0, "sinfo -h -o %a") == state);
    let rebooting = reboot(cluster, "node-0", &[]);
    partition_is("down");
    ask(cluster, "undrain", "node-0").exits(0);
    assert_eq!(rebooting.finish().exits(1).json()["failed"], json!({ "node-0": "its reboot was called off" }));
    partition_is("up");

    let rebooting = reboot(cluster, "node-0", &[]);
    partition_is("down");
    drop(rebooting);
    let queued = Jobs::on(cluster).detach("--nodelist node-2", "true");
    assert_eq!(Jobs::on(cluster).outcome(&queued)[0], "pending");
    cluster.inside(0, "touch /shared/go");
    wait_until("it has rebooted", || boots(cluster, 0) == before + 1);
    wait_until("Slurm answers", || cluster.try_on(0, "sinfo").code == 0);
    assert_eq!(reboot(cluster, "node-0", &[]).finish().exits(0).json()["returned"], json!(["node-0"]));
    assert_eq!(boots(cluster, 0), before + 1, "only the check was left");
    [job, queued].iter().for_each(|job| has_succeeded(&Jobs::on(cluster), job));
}

fn the_head_waits_for_every_job(cluster: &Cluster, flags: &str) {
    let (job, before) = (gated(cluster, flags), [0, 1].map(|node| boots(cluster, node)));
    let mut rebooting = reboot(cluster, "node-[0-1]", &[]);
    rebooting.wait_for(&format!("node-0 waits for {job}"));
    assert_eq!(boots(cluster, 0), before[0]);
    cluster.inside(0, "touch /shared/go");
    assert_eq!(rebooting.finish().exits(0).json()["returned"].as_array().unwrap().len(), 2);
    assert_eq!([0, 1].map(|node| boots(cluster, node)), before.map(|count| count + 1));
    has_succeeded(&Jobs::on(cluster), &job);
    wait_until("it is ready", || cluster.status().code == 0);
    Jobs::on(cluster).run("--nodes 2", &["true"]).exits(0);
}

fn define(cluster: &Cluster, stack: &str, shape: &str) {
    cluster.define(&format!("target: {{sandbox: {{gpus: 2, {shape}}}}}\nstack: {stack}\n{NO_TOOLS}"));
}

fn up(tag: &str, stack: &str, shape: &str) -> Cluster {
    let cluster = Cluster::named(tag);
    define(&cluster, stack, shape);
    cluster.up(&[]).exits(0);
    cluster
}

fn ask(cluster: &Cluster, command: &str, nodes: &str) -> Run {
    cluster.ask(command, &["-w", nodes, "--json"])
}

fn reboot(cluster: &Cluster, nodes: &str, flags: &[&str]) -> Background {
    let words = [&["reboot", &cluster.name, "-w", nodes, "--yes", "--json"], flags].concat();
    Background::start(&mut cluster.user.command(&words))
}

/// A job that has begun, and ends once `/shared/go` exists.
fn gated(cluster: &Cluster, flags: &str) -> String {
    cluster.inside(0, "rm -f /shared/go");
    let jobs = Jobs::on(cluster);
    let id = jobs.detach(flags, "echo begun; until [ -e /shared/go ]; do sleep 0.2; done");
    wait_until("the job has begun", || jobs.log(&id).contains("begun"));
    id
}

#[track_caller]
fn has_succeeded(jobs: &Jobs, id: &str) {
    wait_until("the job has ended", || !["running", "pending"].contains(&jobs.outcome(id)[0].as_str().unwrap()));
    assert_eq!(jobs.outcome(id)[0], "succeeded");
}

fn boots(cluster: &Cluster, node: u32) -> u32 {
    podman(&["inspect", "--format={{.RestartCount}}", &cluster.machine(node)]).parse().unwrap()
}

fn detail(cluster: &Cluster, node: usize) -> String {
    cluster.status().exits(1).json()["nodes"][node]["detail"].as_str().unwrap().to_owned()
}

fn slurm_has(cluster: &Cluster, node: u32) -> String {
    cluster.inside(0, &format!("sinfo -hN -n node-{node} -o %T"))
}
