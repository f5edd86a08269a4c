//! What a job with `--restarts` lives through, and what it is told when a node dies. `benchmarks/recovery.sh` has the times.

use inspan_test_support::{Background, Cluster, NO_TOOLS, podman, wait_until};
use serde_json::json;

use crate::jobs::Jobs;
use crate::ray_sub::put;

const TWO_WORKERS: &str = "--restarts 2 --nodes 2 --sbatch=--exclude=node-0";
/// It outlasts SIGTERM, as a rank does that waits for a dead one.
const STEADY: &str = "trap '' TERM; echo start $(hostname -I); while sleep 2; do echo step; done";

fn cluster(stack: &str, os: &str) -> Cluster {
    let cluster = Cluster::named(&format!("loss{stack}-{os}"));
    cluster.define(&format!("target: {{sandbox: {{nodes: 4, gpus: 2, os: {os}}}}}\nstack: {stack}\n{NO_TOOLS}"));
    cluster.up(&[]).exits(0);
    cluster
}

#[test]
#[ignore = "run by scripts/test --all"]
fn slurm_outlasts_a_gap_and_its_controller_and_moves_off_a_dead_node() {
    let cluster = cluster("slurm", "debian-12");
    let id = Jobs::on(&cluster).detach(TWO_WORKERS, STEADY);
    let nodes = started(&cluster, &id, 1);
    cluster.inside(0, "systemctl restart slurmctld");
    outlasts_gaps(&cluster, &id, &[nodes[0], nodes[1], 0]);
    moves_off_twice(&cluster, &id);
}

/// Its PMIx refuses the files that a crash has left.
#[test]
#[ignore = "run by scripts/test --all"]
fn slurm_24_11_returns_a_job_to_the_node_that_it_crashed_on() {
    let cluster = cluster("slurm", "debian-13");
    moves_off_twice(&cluster, &Jobs::on(&cluster).detach(TWO_WORKERS, STEADY));
}

fn moves_off_twice(cluster: &Cluster, id: &str) {
    let nodes = started(cluster, id, 1);
    moves_off(cluster, id, nodes[1], 2);
    assert_eq!(cluster.on(0, &format!("sinfo -h -n node-{} -o %E", nodes[1])), "Not responding");
    podman(&["start", &cluster.machine(nodes[1])]);
    wait_until("the node is back", || cluster.on(0, &format!("sinfo -h -n node-{} -o %T", nodes[1])) == "idle");
    // The one that has the batch script.
    moves_off(cluster, id, started(cluster, id, 2)[0], 3);
}

#[test]
#[ignore = "run by scripts/test --all"]
fn ray_outlasts_a_gap_and_moves_off_a_dead_node() {
    let cluster = cluster("ray", "debian-12");
    put(&cluster, "/shared/steady.py", include_str!("scripts/steady_actors.py"));
    let id = Jobs::on(&cluster).detach("--restarts 1", "python /shared/steady.py");
    let nodes = started(&cluster, &id, 1);
    outlasts_gaps(&cluster, &id, &[nodes[0], nodes[1], 0]);
    cluster.status().exits(0);
    moves_off(&cluster, &id, nodes[0], 2);
}

/// The two machines of an attempt, once it runs.
fn started(cluster: &Cluster, id: &str, attempt: usize) -> Vec<u32> {
    let machine = |line: &str| Some(line.strip_prefix("start ")?.split([' ', '.']).nth(3)?.parse::<u32>().ok()? - 10);
    let all = || Vec::from_iter(Jobs::on(cluster).log(id).lines().filter_map(machine));
    wait_until("the attempt runs", || all().len() >= 2 * attempt);
    let mut machines = all().split_off(2 * attempt - 2);
    machines.sort_unstable();
    assert_eq!(machines.len(), 2, "{}", Jobs::on(cluster).log(id));
    machines
}

fn outlasts_gaps(cluster: &Cluster, id: &str, machines: &[u32]) {
    let jobs = Jobs::on(cluster);
    for (machine, way) in machines.iter().zip(["", "set -- down", ""]) {
        cluster.inside(*machine, &format!("{way}\n{}", include_str!("scripts/gap.sh")));
        // For longer than any of the limits that the gap has started.
        let steps = jobs.log(id).matches("step\n").count();
        wait_until("it has gone on", || {
            jobs.log(id).matches("step\n").count() > steps + 30 || jobs.log(id).matches("start ").count() > 2
        });
        let job = jobs.all().pop().unwrap();
        assert_eq!((jobs.log(id).matches("start ").count(), &job["detail"]), (2, &json!("")), "{}", jobs.log(id));
    }
}

fn moves_off(cluster: &Cluster, id: &str, victim: u32, attempt: usize) {
    let jobs = Jobs::on(cluster);
    let mut follower = Background::start(&mut cluster.user.command(&["logs", &cluster.name, id, "-f"]));
    podman(&["kill", &cluster.machine(victim)]);
    let notice = format!("node-{victim} does not answer; unless it is back");
    wait_until("`jobs` tells of it", || jobs.all().pop().unwrap()["detail"].as_str().unwrap().contains(&notice));
    follower.wait_for(&notice);
    assert!(!started(cluster, id, attempt).contains(&victim));
    wait_until("the notice has gone", || jobs.all().pop().unwrap()["detail"] == "");
}
