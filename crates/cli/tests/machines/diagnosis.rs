//! Real programs in which one rank fails and the others echo it.

use inspan_test_support::{Cluster, Run, User, has, needs_program};
use serde_json::{Value, json};

use crate::existing_slurm::Guest;
use crate::jobs::Jobs;
use crate::ray_sub::{self, SETUP};

const ACTOR: &str = include_str!("scripts/failing_actor.py");

#[test]
#[ignore = "run by scripts/test --all"]
fn the_rank_that_failed_is_named_under_torchrun_mpi_and_ray() {
    needs_program("micromamba");
    let cluster = Cluster::named("diagnosis");
    let define = |nodes: u32, stack: &str| {
        cluster.define(&format!(
            "target: {{sandbox: {{nodes: {nodes}, gpus: 2}}}}\npackages: {{extra: python3}}\nstack: {stack}"
        ));
        cluster.up(&[]).exits(0);
    };
    define(1, "ray");
    cluster.inside(0, include_str!("scripts/share-ray.sh"));
    define(3, "slurm");

    torchrun(&cluster);
    mpirun(&cluster);
    ray_sub(&cluster);
    let jobs = Jobs::on(&cluster);
    jobs.run(
        "--time 1",
        &["echo 'ERROR: no telemetry'; for step in $(seq 900); do echo step $step loss 1; sleep 1; done"],
    );
    assert_eq!(cause(&cluster.user, &[&cluster.name])["id"], "slurm-time-limit");
}

/// The first finding of a diagnosis that finds a failure.
#[track_caller]
fn cause(user: &User, words: &[&str]) -> Value {
    user.inspan(&[&["diagnose", "--json"], words].concat()).exits(1).json()["findings"][0].clone()
}

#[track_caller]
fn blames(finding: &Value, id: &str, node: &str) {
    assert_eq!((&finding["id"], &finding["nodes"]), (&json!(id), &json!([node])), "{finding:#}");
}

fn torchrun(cluster: &Cluster) {
    ray_sub::share_torch(cluster);
    ray_sub::put(cluster, "/shared/rank.py", include_str!("scripts/failing_rank.py"));
    let launcher = "/shared/torch/bin/torchrun --nnodes 2 --nproc-per-node 2 --node-rank $NODE_RANK \
                    --master-addr $MASTER_ADDR --master-port $MASTER_PORT";
    for (fate, id) in [
        ("raises", "python-exception"),
        ("misuses-torch", "library-exception"),
        ("is-killed", "process-killed"),
        ("crashes", "segmentation-fault"),
        ("hangs", "rank-never-joined"),
    ] {
        Jobs::on(cluster).run("-w node-[1-2]", &[&format!("{launcher} /shared/rank.py {fate}")]).says(&[id]);
        blames(&cause(&cluster.user, &[&cluster.name]), id, "node-2");
    }
}

fn mpirun(cluster: &Cluster) {
    let rank = "[ $OMPI_COMM_WORLD_RANK != 1 ] || kill -SEGV $$; sleep 600";
    let said = cluster.try_on(0, &format!("salloc -w node-[1-2] -n2 mpirun --allow-run-as-root sh -c '{rank}' 2>&1"));
    cluster.user.write("mpi.log", said.stdout);
    blames(&cause(&cluster.user, &["--log", "mpi.log"]), "segmentation-fault", "node-2");
}

fn ray_sub(site: &Cluster) {
    let guest = Guest::of(site);
    guest.define("nodes: 2, sbatch: [--exclude=node-0]", &format!("stack: ray\nray: {{setup: '{SETUP}'}}"));
    ray_sub::put(site, "/shared/actor.py", ACTOR);
    for (fate, id) in [("raises", "python-exception"), ("is-killed", "ray-worker-died")] {
        guest
            .jobs("cluster.yaml")
            .run("", &["python", "/shared/actor.py", fate])
            .exits(1)
            .says(&[id, "Nodes: node-2\n"]);
    }
    let id = guest.jobs("cluster.yaml").run("--json", &["true"]).exits(0).json()["id"].clone();
    let logs = format!("{}:/shared/inspan-guest/borrowed/{}-logs", site.name, id.as_str().unwrap());
    site.user.inspan(&["cp", &logs, "logs"]).ok();
    assert!(!std::fs::read_to_string(site.user.path("logs/ray-worker-0.log")).unwrap().contains("Killed"));
    assert_eq!(site.user.inspan(&["diagnose", "--log", "logs"]).ok(), "No failure found.\n");
}

/// On a cluster of two nodes with two GPUs each. Returns what `run` said.
pub fn an_actor_raises(jobs: &Jobs) -> Run {
    jobs.run("", &["python", "-c", ACTOR, "raises"]).exits(1)
}

/// `site` is a sandbox with Slurm and a guest.
pub fn inspan_does_not_misread_itself(site: &Cluster) {
    let jobs = Jobs::on(site);
    jobs.run("-w node-2", &["python", "train.py"]).exits(127).says(&["`python3`"]);
    blames(&cause(&site.user, &[&site.name]), "python-not-found", "node-2");

    jobs.run("", &["true"]).exits(0);
    site.inside(1, "echo ecc >/run/nvidia0.fault");
    let live = cause(&site.user, &[&site.name]);
    site.inside(1, "rm /run/nvidia0.fault");
    blames(&live, "gpu-unhealthy", "node-1");
    has(&live["evidence"].to_string(), &["GPU 0 has 2 uncorrectable ECC errors"]);

    a_reader_without_sudo_is_no_cause(site);
}

fn a_reader_without_sudo_is_no_cause(site: &Cluster) {
    let add = "useradd -m -u 2001 reader; install -d -o reader -m 700 /home/reader/.ssh
               install -o reader -m 600 /root/.ssh/authorized_keys /home/reader/.ssh/";
    (0..3).for_each(|machine| drop(site.inside(machine, add)));
    let (user, name) = (User::new(), &site.name);
    let hosts = [0, 1, 2].map(|machine| format!("reader@{}", site.machine(machine))).join(", ");
    let config = site.user.path(&format!("state/sandboxes/{name}/ssh_config"));
    let target = format!("{{ssh: {{hosts: [{hosts}], config: '{}'}}}}", config.display());
    user.write("cluster.yaml", format!("version: 1\nname: {name}\ntarget: {target}\nstack: slurm\n"));

    let id = user.inspan(&["run", "cluster.yaml", "--json", "--", "true"]).exits(0).json()["id"].clone();
    let diagnosis = user.inspan(&["diagnose", "cluster.yaml", "--job", id.as_str().unwrap()]);
    assert_eq!(diagnosis.exits(0).says(&["not read", "sudo"]).stdout, "No failure found.\n");
}
