//! Real jobs that hang: the odd rank is named, and a stall is kept, told and on request ended.

use inspan_test_support::{Cluster, has, needs_program, wait_until};
use serde_json::{Value, json};

use crate::existing_slurm::Guest;
use crate::jobs::Jobs;
use crate::ray_sub::{put, share_torch};

const TORCHRUN: &str = "/shared/torch/bin/torchrun --nnodes 2 --nproc-per-node 2 --node-rank $NODE_RANK \
                        --master-addr $MASTER_ADDR --master-port $MASTER_PORT /shared/hanging_rank.py";
const OTHERS: &str = "while ranks 0-2 on node-1, node-2 wait in train (hanging_rank.py:34), calling all_reduce";

fn cluster(tag: &str, rest: &str) -> Cluster {
    needs_program("micromamba");
    let cluster = Cluster::named(tag);
    cluster.define(&format!("target: {{sandbox: {{nodes: 3, gpus: 2}}}}\ntools: {{mpi: false, pdsh: false}}\n{rest}"));
    cluster.up(&[]).exits(0);
    share_torch(&cluster);
    put(&cluster, "/shared/hanging_rank.py", include_str!("scripts/hanging_rank.py"));
    cluster
}

#[test]
#[ignore = "run by scripts/test --all"]
fn the_odd_rank_is_named_on_slurm_and_the_base() {
    let cluster = cluster("hangs", "stack: slurm");
    let jobs = Jobs::on(&cluster);
    for (fate, odd) in [
        ("sleeps", "is in sleeps (hanging_rank.py:13)"),
        ("skips", "waits in skips (hanging_rank.py:17), calling barrier"),
        ("stops", "is stopped by a signal in stops (hanging_rank.py:21)"),
    ] {
        is_named(&jobs, "-w node-[1-2]", fate, odd);
    }
    a_quiet_job_that_computes_is_left_alone(&jobs);
    a_stall_is_kept_and_ends_nothing_unasked(&jobs);
    a_stall_counts_for_restarts(&jobs);
    a_job_of_plain_sbatch_is_sampled_too(&cluster);
    a_guest_needs_no_root(&cluster);

    cluster.define("target: {sandbox: {nodes: 3, gpus: 2}}\ntools: {mpi: false, pdsh: false}");
    cluster.up(&["--force"]).exits(0);
    is_named(&jobs, "-w node-[1-2]", "sleeps", "is in sleeps (hanging_rank.py:13)");
    jobs.run("-w node-[1-2] --stall-timeout 20s", &[&format!("{TORCHRUN} stops")])
        .exits(124)
        .says(&["job-hung", "Nodes: node-2\n"]);
    wait_until("no rank is left", || cluster.inside(2, "grep -ls 'hanging_ran[k]' /proc/*/cmdline || true").is_empty());
}

#[test]
#[ignore = "run by scripts/test --all"]
fn the_odd_actor_is_named_on_ray() {
    let cluster = cluster("hangray", "stack: ray\nray: {python: '3.12'}");
    put(&cluster, "/shared/hanging_actor.py", include_str!("scripts/hanging_actor.py"));
    let jobs = Jobs::on(&cluster);
    let id = jobs.detach("", "python /shared/hanging_actor.py");
    let finding = hang_of(&jobs, &id);
    let address = jobs.log(&id).split("held up on ").nth(1).unwrap().split_whitespace().next().unwrap().to_owned();
    let nodes = cluster.status().json()["nodes"].clone();
    let node = &nodes.as_array().unwrap().iter().find(|node| node["address"] == *address).unwrap()["name"];
    assert_eq!(finding["nodes"], json!([node]), "{finding:#}");
    has(&finding["details"].to_string(), &["Now rank 3 on ", "train (hanging_actor.py:24)", "calling all_reduce"]);
    jobs.cancel(&id);
    a_stall_counts_for_restarts(&jobs);
}

/// The first finding, once the job has said that it is held up.
fn hang_of(jobs: &Jobs, id: &str) -> Value {
    wait_until("it is held up", || jobs.log(id).contains("held up"));
    let finding =
        jobs.user.inspan(&["diagnose", jobs.name, "--job", id, "--json"]).exits(1).json()["findings"][0].clone();
    assert_eq!((&finding["id"], jobs.outcome(id)), (&json!("job-hung"), json!(["running", null])), "{finding:#}");
    finding
}

fn is_named(jobs: &Jobs, flags: &str, fate: &str, odd: &str) {
    // A stopped rank would take all of Slurm's grace.
    let id = jobs
        .detach(flags, &format!("trap 'kill -KILL $(cat /proc/$!/task/*/children) $!' TERM; {TORCHRUN} {fate} & wait"));
    let finding = hang_of(jobs, &id);
    assert_eq!(finding["details"][0], format!("Now rank 3 on node-2 {odd}, {OTHERS}."));
    assert_eq!(finding["nodes"], json!(["node-2"]));
    jobs.cancel(&id);
}

fn a_quiet_job_that_computes_is_left_alone(jobs: &Jobs) {
    let id = jobs.detach("-w node-[1-2] --stall-timeout 10s", &format!("{TORCHRUN} computes"));
    wait_until("it is held up", || jobs.log(&id).contains("held up"));
    for _ in 0..4 {
        let diagnosis = jobs.user.inspan(&["diagnose", jobs.name, "--job", &id]).exits(0);
        assert!(!diagnosis.stderr.contains("not known"), "{diagnosis:?}");
    }
    assert!(
        jobs.outcome(&id) == json!(["running", null]) && !jobs.log(&id).contains("no progress"),
        "{}",
        jobs.log(&id)
    );
    jobs.cancel(&id);
}

fn a_stall_is_kept_and_ends_nothing_unasked(jobs: &Jobs) {
    let id = jobs.detach(
        "-e INSPAN_STALL_SECONDS=5",
        "mkfifo /shared/wake; read -r _ </shared/wake; while sleep 1; do echo on; done",
    );
    let detail = || jobs.all().into_iter().find(|job| job["id"] == *id).unwrap()["detail"].as_str().unwrap().to_owned();
    wait_until("it has stalled", || detail().starts_with("stalled: "));
    let snapshot = jobs.log(&id).rsplit(' ').next().unwrap().trim().to_owned();
    has(
        &jobs.user.inspan(&["ssh", jobs.name, "--", &format!("cat {snapshot}; echo >/shared/wake")]).ok(),
        &["@@ stacks", "kernel's"],
    );
    wait_until("it goes on", || detail().is_empty() && jobs.log(&id).contains("makes progress again"));
    jobs.user.inspan(&["diagnose", jobs.name, "--job", &id]).exits(0);
    jobs.cancel(&id);
}

pub fn a_stalled_job_is_ended_on_request(jobs: &Jobs) {
    let line = "echo $TORCH_FR_BUFFER_SIZE $TORCH_NCCL_DUMP_ON_TIMEOUT; sleep 3000";
    let run = jobs.run("--stall-timeout 3s -e TORCH_NCCL_DUMP_ON_TIMEOUT=0", &[line]).exits(124);
    has(&run.stdout, &["2000 0\n", "has made no progress"]);
    run.says(&["job-hung", "it stalled"]);
}

fn a_stall_counts_for_restarts(jobs: &Jobs) {
    let run = jobs.run("--stall-timeout 5s --restarts 1", &["echo attempt; sleep 3000"]).exits(124).says(&["job-hung"]);
    assert_eq!(run.stdout.matches("attempt\n").count(), 2, "{}", run.stdout);
}

fn a_job_of_plain_sbatch_is_sampled_too(cluster: &Cluster) {
    let id = cluster.on(
        0,
        &format!(
            "cd /shared; sbatch --parsable -w 'node-[1-2]' --wrap 'srun sh -c \"{} skips\"'",
            TORCHRUN.replace('$', "\\$")
        ),
    );
    let jobs = Jobs::on(cluster);
    assert_eq!(hang_of(&jobs, &id)["nodes"], json!(["node-2"]));
    jobs.cancel(&id);
}

/// As on an existing Slurm: no key for the nodes, and no py-spy there.
fn a_guest_needs_no_root(site: &Cluster) {
    (0..3).for_each(|machine| drop(site.inside(machine, "mv /opt/inspan/py-spy/py-spy /root/")));
    site.inside(0, "chmod 1777 /shared");
    let guest = Guest::of(site);
    guest.define("nodes: 2", "");
    is_named(&guest.jobs("cluster.yaml"), "-w node-[1-2]", "sleeps", "is in sleeps (hanging_rank.py:13)");
    a_stalled_job_is_ended_on_request(&guest.jobs("cluster.yaml"));
    (0..3).for_each(|machine| drop(site.inside(machine, "mv /root/py-spy /opt/inspan/py-spy/")));
}
