//! What is refused before anything is applied.

use inspan_test_support::bed::{GPU_TAINT, gpu_node, names, tools};
use inspan_test_support::{Cluster, has};
use inspan_testbed::{LightBed, Node, chart, wait_until};
use serde_json::json;

const POOL: &str = "nodes: 2, node_selector: {pool: gpu}";

#[test]
#[ignore = "run by scripts/test"]
fn a_request_that_cannot_be_met_is_refused_with_the_numbers() {
    let tools = tools();
    let bed = LightBed::start(&tools);
    bed.add_nodes([
        Node::named("system"),
        gpu_node("gpu-0", 8).cpu("96").memory("1000Gi").fabric_nics(8),
        gpu_node("gpu-1", 8).cpu("96").memory("1000Gi").fabric_nics(8),
        Node::named("kept").gpus(8).label("pool", "kept").taint("team=other:NoSchedule"),
        Node::named("arm").gpus(4).label("pool", "arm").architecture("arm64"),
        Node::named("bare").label("pool", "bare").taint(GPU_TAINT),
    ]);
    let cluster = Cluster::at(&bed, "train");
    let refused = |target: &str, rest: &str, words: &[&str]| {
        cluster.describe(target, rest);
        cluster.up(&[]).exits(1).says(words);
    };
    refused(POOL, "stack: ray", &["no default storage class"]);
    bed.add_storage_class();
    bed.apply(
        "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disk}, provisioner: ebs.csi.aws.com}",
    );

    let with = |more: &str| format!("{POOL}, {more}");
    refused(&with("gpus_per_node: 16"), "stack: ray", &["nvidia.com/gpu 16", "gpu-[0-1]: nvidia.com/gpu 8 free of 8"]);
    refused(&with("cpus: 128"), "stack: slurm", &["cpu 128", "cpu 96 free of 96"]);
    refused(&with("memory: 1500Gi"), "stack: ray", &["memory 1500Gi", "memory 1000Gi free of 1000Gi"]);
    refused(&with("fabric: {nics: 16}"), "stack: slurm", &["16 RDMA interfaces", "no rdma/fabric1", "fabric.nics"]);
    refused(&with("volume: {storage_class: nfs}"), "stack: ray", &["no storage class `nfs`", "disk, shared"]);
    refused(&with("volume: {storage_class: disk}"), "stack: ray", &["nodes cannot share"]);
    refused(&with("volume: {claim: theirs}"), "stack: ray", &["no claim `theirs`"]);
    refused(&with("pull_secret: theirs"), "stack: ray", &["no Secret `theirs`"]);
    refused(&with("runtime_class: nvidia"), "stack: ray", &["no runtime class `nvidia`"]);
    refused(
        &with("management: {node_selector: {a: b}}"),
        "stack: slurm",
        &["not labelled a=b", "management.node_selector"],
    );
    refused("nodes: 3, node_selector: {pool: gpu}", "", &["need 3 nodes", "2 of 6 can take one"]);
    refused("node_selector: {pool: kept}", "stack: ray", &["kept: tainted team=other:NoSchedule", "`tolerations`"]);
    refused("node_selector: {pool: bare}", "stack: ray", &["bare: marked as having GPUs", "device plugin"]);
    refused(
        "node_selector: {pool: arm}",
        "stack: ray\nray: {image: 'a/b:1-amd64'}",
        &["is for amd64, but its nodes are arm64"],
    );
    refused(&with("architecture: arm64"), "stack: ray", &["kubernetes.io/arch=arm64"]);

    others_hold_gpus(&bed, &cluster);
    a_user_lacks_rights(&bed, &cluster);
    the_crd_is_too_old(&bed, &cluster);
    assert!(!names(&bed.get(&["namespaces"])).contains(&"train"), "a refusal made something");
}

fn others_hold_gpus(bed: &LightBed, cluster: &Cluster) {
    let container = json!({ "name": "a", "image": "a", "resources": { "limits": { "nvidia.com/gpu": 3 } } });
    let pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "theirs" }, "spec": { "nodeName": "gpu-1", "containers": [container] } });
    bed.apply(&pod.to_string());
    cluster.describe(POOL, "stack: ray");
    cluster.plan().exits(1).says(&["gpu-1: nvidia.com/gpu 5 free of 8"]);
    bed.kubectl(&["delete", "pod", "theirs", "--force"]);
    has(&cluster.plan().ok(), &["nvidia.com/gpu: \"8\"", "cpu: \"86\"", "memory: 900Gi", "sizeLimit: 450Gi"]);
}

fn a_user_lacks_rights(bed: &LightBed, cluster: &Cluster) {
    let rules = json!([{ "apiGroups": [""], "resources": ["pods", "configmaps"], "verbs": ["get", "list"] }]);
    let kubeconfig = bed.limited_kubeconfig("reader", Some("default"), rules);
    cluster.describe(&format!("kubeconfig: {kubeconfig:?}, namespace: default"), "stack: ray");
    let words = [
        "may not patch configmaps in default",
        "create pods/exec",
        "create customresourcedefinitions",
        "set `gpus_per_node`",
    ];
    cluster.plan().exits(1).says(&words).says(&["or to install kuberay-operator"]);
}

fn the_crd_is_too_old(bed: &LightBed, cluster: &Cluster) {
    bed.load_crds(chart("kuberay-operator").join("crds"));
    let open = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    let fields = json!({ "rayVersion": { "type": "string" }, "headGroupSpec": open, "workerGroupSpecs": { "type": "array", "items": open } });
    let schema = json!({ "type": "object", "properties": { "spec": { "type": "object", "properties": fields } } });
    let patch = json!([{ "op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema", "value": schema }]);
    bed.kubectl(&["patch", "crd", "rayclusters.ray.io", "--type=json", "--patch", &patch.to_string()]);
    cluster.describe(POOL, "stack: ray");
    wait_until("the old CRD is served", || cluster.plan().code != 0);
    cluster.up(&[]).exits(1).says(&["too old for `spec.authOptions`", "auth: false"]);
    cluster.describe(POOL, "stack: ray\nray: {auth: false}");
    cluster.plan().exits(0).says(&["`ray.auth` is false"]);
}
