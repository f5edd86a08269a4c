use inspan_testbed::{LightBed, Node, wait_until};
use serde_json::{Value, json};

use crate::{fixture, has, tools};

fn gpu_pod(name: &str, gpus: u32, tolerations: Value) -> String {
    let limits = json!({"nvidia.com/gpu": gpus, "rdma/fabric1": 1});
    let container = json!({"name": "main", "image": "none", "resources": {"limits": limits}});
    let spec = json!({"containers": [container], "tolerations": tolerations});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}).to_string()
}

#[test]
#[ignore = "run by scripts/test --all"]
fn the_scheduler_honours_taints_and_counts() {
    let bed = LightBed::start(&tools());
    let gpu = Node::named("gpu").architecture("arm64").gpus(4).fabric_nics(2).taint("nvidia.com/gpu:NoSchedule");
    bed.add_nodes([Node::named("cpu"), gpu]);
    let tolerant = json!([{"key": "nvidia.com/gpu", "operator": "Exists"}]);
    bed.apply(&(gpu_pod("fits", 4, tolerant.clone()) + &gpu_pod("big", 5, tolerant) + &gpu_pod("shy", 1, json!([]))));

    wait_until("the pod is placed", || bed.get(&["pod", "fits"])["spec"]["nodeName"] == "gpu");
    for (pod, why) in [("big", "Insufficient nvidia.com/gpu"), ("shy", "untolerated taint")] {
        wait_until(why, || bed.get(&["pod", pod])["status"]["conditions"].to_string().contains(why));
    }
    assert_eq!(bed.kubectl(&["get", "nodes", "-l", "kubernetes.io/arch=arm64", "-o", "name"]), "node/gpu");
}

#[test]
#[ignore = "run by scripts/test --all"]
fn the_server_refuses_unknown_fields_and_missing_permissions_and_ends_on_drop() {
    let bed = LightBed::start(&tools());
    bed.load_crds(fixture("crds"));
    let yoke = |field| format!("{{apiVersion: example.com/v1, kind: Yoke, metadata: {{name: a}}, {field}: 2}}");
    bed.validate(&format!("---\n{}", yoke("oxen"))).unwrap();
    has(&bed.validate(&format!("---\n{}", yoke("oxes"))).unwrap_err(), &["oxes"]);

    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]);
    let limited = format!("--kubeconfig={}", bed.limited_kubeconfig("reader", Some("default"), rules).display());
    bed.kubectl(&[&limited, "get", "pods"]);
    has(&bed.try_kubectl(&[&limited, "get", "nodes"]).unwrap_err(), &["Forbidden"]);

    let server = bed.kubectl(&["config", "view", "--output=jsonpath={.clusters[0].cluster.server}"]);
    let folder = bed.folder().to_owned();
    drop(bed);
    assert!(!folder.exists() && std::net::TcpStream::connect(server.trim_start_matches("https://")).is_err());
}
