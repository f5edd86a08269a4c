//! `run --image`, on any cluster of two nodes with two GPUs each.

use inspan_test_support::{Cluster, Run, has, sorted};
use inspan_testbed::{Image, wait_until};

fn run(cluster: &Cluster, rest: &[&str]) -> Run {
    cluster.ask("run", &[&["--image", Image::Shell.name()], rest].concat())
}

/// The id of a job on one node that runs until it is ended, and has begun.
pub fn sleeper(cluster: &Cluster) -> String {
    let id = run(cluster, &["--detach", "-N1", "--", "trap exit TERM; sleep 3000 & echo begun; wait"]).ok();
    wait_until("the job has begun", || cluster.ask("logs", &[id.trim()]).ok() == "begun\n");
    id.trim().to_owned()
}

pub fn run_as_indexed_pods(cluster: &Cluster) {
    cluster.ask("run", &["--", "true"]).exits(2).says(&["--image"]);
    run(cluster, &["--gpus-per-node", "3", "--", "true"]).exits(2).says(&["at most 2 a node"]);
    cluster.user.write(
        "code/say.sh",
        "echo $NODE_RANK/$WORLD_NODES $GPUS_PER_NODE $(nvidia-smi -L | grep -c GPU) $WORD \"$1\"",
    );
    let output =
        run(cluster, &["--workdir", "code", "-e", "WORD=$(HOME)", "--", "sh", "say.sh", "$$ $(NODE_RANK)"]).ok();
    assert_eq!(sorted(&output), ["0/2 2 2 $(HOME) $$ $(NODE_RANK)", "1/2 2 2 $(HOME) $$ $(NODE_RANK)"]);
    assert_eq!(run(cluster, &["-N1", "--", "printf last >&2; exit 7"]).exits(7).stdout, "last");

    let id = run(cluster, &["--detach", "--", "trap exit TERM; echo begun; sleep 600 & wait"]).ok();
    wait_until("the job has begun", || cluster.ask("logs", &[id.trim()]).ok() == "begun\nbegun\n");
    assert_eq!(cluster.job_state(id.trim()), "running");
    has(&cluster.ask("cancel", &[id.trim()]).ok(), &["was cancelled"]);
    cluster.ask("logs", &["job-0"]).exits(2).says(&["no job"]);
}

pub fn reach_their_first_rank_and_fail_without_an_image(cluster: &Cluster) {
    let meet = "if [ $NODE_RANK = 0 ]; then socat -u TCP-LISTEN:$MASTER_PORT -; \
        else until echo met | socat -u - TCP:$MASTER_ADDR:$MASTER_PORT 2>/dev/null; do sleep 1; done; fi";
    assert_eq!(run(cluster, &["--", meet]).ok(), "met\n");
    let absent = cluster.ask("run", &["--image", "testbed.invalid/absent:1", "--", "true"]);
    absent.exits(1).says(&["failed", "testbed.invalid/absent:1 cannot be pulled"]);
}
