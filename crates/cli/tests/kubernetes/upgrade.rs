//! What the release of format 1 left in Kubernetes, made here by that very program.

use inspan_test_support::bed::{gpu_node, names, tools};
use inspan_test_support::{Cluster, FILE, has};
use inspan_testbed::{LightBed, Node, wait_until};
use serde_json::json;

#[test]
#[ignore = "run by scripts/test --all"]
fn a_released_cluster_is_taken_over_with_its_volume_and_its_job() {
    let bed = LightBed::start(&tools());
    bed.add_nodes([Node::named("system"), gpu_node("gpu-0", 8)]);
    bed.start_stand_ins();
    let cluster = Cluster::at(&bed, "old");
    cluster.describe("node_selector: {pool: gpu}, volume: {nfs: '10.0.0.9:/team'}", "");
    cluster.user.released(&["up", FILE, "--yes"]).ok();
    let job = cluster.user.released(&["run", "old", "--detach", "--image", "busybox", "--", "sleep 3000"]).ok();
    let identity = || bed.kubectl(&["get", "jobs,pvc,pv", "-n", "old", "-o", "jsonpath={.items[*].metadata.uid}"]);
    wait_until("the job runs", || cluster.job_state(job.trim()) == "running");
    let before = (identity(), cluster.job_state(job.trim()));

    assert_eq!(cluster.up(&[]).exits(0).json()["state"], "ready");
    assert_eq!((identity(), cluster.job_state(job.trim())), before);
    let options = &bed.get(&["pv"])["items"][0]["spec"]["mountOptions"];
    assert_eq!(options, &json!(["nosuid", "nodev", "vers=4.1", "nconnect=8"]));
    assert_eq!(cluster.changes(), [""; 0]);
    has(&cluster.down(&["--force"]).ok(), &["old-nfs stays"]);
    assert_eq!(names(&bed.get(&["jobs,pvc", "-n", "old"])), ["old-nfs"]);
}
