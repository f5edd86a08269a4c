//! `run --image`, on any cluster of two nodes with two GPUs each.

use inspan_core::digest;
use inspan_test_support::{Cluster, Run, has, sorted};
use inspan_testbed::{Image, wait_until};
use serde_json::json;

const LASTING: &str = "trap 'echo $NODE_RANK stops; exit' TERM; echo begun; sleep 600 & wait";

pub fn run(cluster: &Cluster, rest: &[&str]) -> Run {
    cluster.ask("run", &[&["--image", Image::Shell.name()], rest].concat())
}

/// The id of a job on one node that runs until it is ended, and has begun.
pub fn sleeper(cluster: &Cluster) -> String {
    let line = "trap exit TERM; sleep 3000 & printf 'begun\\n\\r 10%%'; wait";
    let id = run(cluster, &["--detach", "-N1", "--", line]).ok();
    wait_until("its progress bar shows", || cluster.ask("logs", &[id.trim()]).ok() == "begun\n\r 10%");
    id.trim().to_owned()
}

pub fn run_as_indexed_pods(cluster: &Cluster) {
    cluster.ask("run", &["--", "true"]).exits(2).says(&["--image"]);
    run(cluster, &["--gpus-per-node", "3", "--", "true"]).exits(2).says(&["at most 2 a node"]);
    cluster.user.write(
        "code/say.sh",
        "echo $NODE_RANK/$WORLD_NODES $GPUS_PER_NODE $(nvidia-smi -L | grep -c GPU) $WORD \"$1\"",
    );
    let large = noise(3 << 20);
    cluster.user.write("large/data", &large);
    has(&run(cluster, &["-N1", "--workdir", "large", "--", "sha256sum data"]).ok(), &[&digest::of(&large)]);
    let output =
        run(cluster, &["--workdir", "code", "-e", "WORD=$(HOME)", "--", "sh", "say.sh", "$$ $(NODE_RANK)"]).ok();
    assert_eq!(sorted(&output), ["0/2 2 2 $(HOME) $$ $(NODE_RANK)", "1/2 2 2 $(HOME) $$ $(NODE_RANK)"]);
    assert_eq!(run(cluster, &["-N1", "--", "printf last >&2; exit 7"]).exits(7).stdout, "last");

    let id = run(cluster, &["--detach", "--", LASTING]).ok();
    wait_until("the job has begun", || cluster.ask("logs", &[id.trim()]).ok() == "begun\nbegun\n");
    let job = cluster.ask("jobs", &["--state", "running", "--json"]).json()["jobs"][0].take();
    assert_eq!([&job["id"], &job["nodes"], &job["gpus"]], [&json!(id.trim()), &json!(2), &json!(4)]);
    assert!(job["started"].is_i64() && job["nodelist"][1].is_string(), "{job}");
    has(&cluster.ask("cancel", &[id.trim()]).ok(), &["was cancelled"]);
    assert_eq!(sorted(&cluster.ask("logs", &[id.trim()]).ok()), ["0 stops", "1 stops", "begun", "begun"]);
    a_failure_keeps_the_output_of_the_pods_that_it_ends(cluster);
    for flags in [["--array", "0-1"], ["--interactive", "-N1"]] {
        run(cluster, &[&flags[..], &["--", "true"]].concat()).exits(2).says(&["a Kubernetes Job"]);
    }
    cluster.ask("logs", &["job-0"]).exits(2).says(&["no job"]);
}

pub fn a_failure_keeps_the_output_of_the_pods_that_it_ends(cluster: &Cluster) {
    // Rank 1 fails once rank 0 listens, and so has begun.
    let line = "trap 'echo $NODE_RANK stops; exit 1' TERM; echo $NODE_RANK begins; \
        if [ $NODE_RANK = 0 ]; then socat -u TCP-LISTEN:$MASTER_PORT,fork /dev/null 2>/dev/null & wait; fi; \
        until socat -u /dev/null TCP:$MASTER_ADDR:$MASTER_PORT 2>/dev/null; do sleep 0.5; done; exit 3";
    let failed = run(cluster, &["--json", "--", line]).exits(3).json();
    let logs = || cluster.ask("logs", &[failed["id"].as_str().unwrap()]).ok();
    wait_until("rank 0 has stopped", || logs().contains("0 stops"));
    // The next job gets the GPUs only once that pod has gone.
    run(cluster, &["--", "true"]).ok();
    assert_eq!(sorted(&logs()), ["0 begins", "0 stops", "1 begins"]);
}

/// Bytes that do not compress.
pub fn noise(size: usize) -> Vec<u8> {
    let states =
        std::iter::successors(Some(1_u64), |state| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1)));
    states.map(|state| (state >> 56) as u8).take(size).collect()
}

pub fn reach_their_first_rank_and_fail_without_an_image(cluster: &Cluster) {
    let meet = "if [ $NODE_RANK = 0 ]; then socat -u TCP-LISTEN:$MASTER_PORT -; \
        else until echo met | socat -u - TCP:$MASTER_ADDR:$MASTER_PORT 2>/dev/null; do sleep 1; done; fi";
    assert_eq!(run(cluster, &["--", meet]).ok(), "met\n");
    let absent = cluster.ask("run", &["--image", "testbed.invalid/absent:1", "--", "true"]);
    absent.exits(1).says(&["failed", "testbed.invalid/absent:1 cannot be pulled"]);
}
