//! The sandbox's simulated matrix product, and a burn-in under Slurm.

use inspan_test_support::{Cluster, NO_TOOLS, has, wait_until};
use serde_json::json;

use crate::faults::{check, results};

#[test]
#[ignore = "run by scripts/test --all"]
fn a_slow_or_miscomputing_gpu_is_named_and_a_burn_in_holds_its_nodes() {
    let cluster = Cluster::named("matmul");
    let settings = "slurm: {conf: {HealthCheckInterval: 0}}\ncheck: {floors: {tcp: 0.01}, deep: {sweeps: 1}}";
    cluster.define(&format!("target: {{sandbox: {{nodes: 3, gpus: 2}}}}\nstack: slurm\n{NO_TOOLS}\n{settings}"));
    cluster.up(&[]).exits(0);

    cluster.inside(1, "echo slow >/run/nvidia1.fault");
    cluster.inside(2, "echo miscompute >/run/nvidia0.fault");
    let report = check(&cluster.user, &cluster.name, "--deep").exits(1).json();
    assert_eq!(report["suspects"], json!(["node-1", "node-2"]), "{report:#}");
    let failures = results(&report, "matmul", "fail");
    has(&failures[0].to_string(), &["node-1", "GPU 1 ", "300 TFLOPS", "\"simulated\":true"]);
    has(&failures[1].to_string(), &["node-2", "GPU 0 ", "wrongly"]);
    (1..3).for_each(|machine| drop(cluster.inside(machine, "rm /run/nvidia*.fault")));

    let report = std::thread::scope(|scope| {
        let burning = scope.spawn(|| check(&cluster.user, &cluster.name, "--burn-in 30s"));
        wait_until("the load has begun", || cluster.inside(2, "pgrep -cxf 'sleep 30' || true") == "1");
        has(&cluster.on(0, "scontrol -o show reservation"), &["Nodes=node-[0-2]"]);
        cluster.inside(1, "echo slow >/run/nvidia0.fault");
        cluster.inside(2, "echo ecc >/run/nvidia1.fault");
        burning.join().unwrap().exits(1).json()
    });
    assert_eq!(results(&report, "matmul", "pass")[0]["nodes"], json!(["node-0", "node-1", "node-2"]), "{report:#}");
    assert_eq!(results(&report, "burn-in", "fail")[0]["nodes"], json!(["node-1"]), "{report:#}");
    has(&results(&report, "gpu-ecc", "fail")[0].to_string(), &["node-2", "after the load: GPU 1"]);
    assert!(!cluster.on(0, "scontrol -o show reservation").contains("inspan"));
}
