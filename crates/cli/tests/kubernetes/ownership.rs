//! What inspan changes and removes on a cluster that others use too.

use inspan_test_support::bed::{gpu_node, names, tools};
use inspan_test_support::{Cluster, FILE, has};
use inspan_testbed::{Api, LightBed, Node};
use serde_json::json;

const LOGIN: &str = "registry: {server: nvcr.io, username: $oauthtoken, password: {env: NGC_API_KEY}}";

fn ray(bed: &LightBed, name: &str, target: &str) -> Cluster {
    let cluster = Cluster::at(bed, name);
    cluster.describe(&format!("node_selector: {{pool: gpu}}, {target}"), "stack: ray");
    cluster
}

#[test]
#[ignore = "run by scripts/test"]
fn down_removes_only_what_is_ours() {
    let tools = tools();
    let bed = LightBed::start(&tools);
    bed.add_nodes([Node::named("system"), gpu_node("gpu-0", 8), gpu_node("gpu-1", 8)]);
    bed.add_storage_class();
    bed.start_stand_ins();
    let releases = || bed.helm(&["list", "-A", "-q"]);

    let mut first = ray(&bed, "first", LOGIN);
    secrets_are_sent_and_never_shown(&bed, &mut first);
    edits_are_undone_and_dropped_objects_pruned(&bed, &first);
    a_cluster_keeps_its_context(&bed, &first);

    bed.apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: second-shared, namespace: default}, spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}");
    ray(&bed, "second", "namespace: default")
        .up(&[])
        .exits(1)
        .says(&["persistentvolumeclaim:second-shared exists in default, and is not"]);
    let second = ray(&bed, "second", "namespace: default, volume: {claim: second-shared}");
    assert_eq!(second.changes(), ["default create raycluster:second"], "the operator is there already");
    second.up_without_kubelets(&[]);
    second.describe("namespace: elsewhere", "stack: ray");
    second.up(&[]).exits(2).says(&["another target, context or namespace"]);

    first.down(&[]).exits(2).says(&["--force"]);
    has(
        &first.down(&["--force"]).ok(),
        &["kuberay-operator stays, since raycluster:second uses it", "first-shared stays"],
    );
    assert_eq!(names(&bed.get(&["rayclusters,pvc", "-A"])), ["second", "second-shared", "first-shared"]);
    assert_eq!(first.status().exits(1).json()["state"], "terminated");

    second.down(&["--force", "--delete-data"]).exits(0);
    assert_eq!(
        (releases().as_str(), names(&bed.get(&["pvc,configmaps", "-n", "default"]))),
        ("kuberay-operator", vec!["second-shared", "kube-root-ca.crt"])
    );

    // With only the file, as another operator would.
    bed.kubectl(&["create", "configmap", "theirs", "-n", "first"]);
    let other = ray(&bed, "first", "");
    has(&other.user.inspan(&["down", FILE, "--yes", "--delete-data"]).ok(), &["namespace:first stays"]);
    assert_eq!(
        (releases().as_str(), names(&bed.get(&["pvc,configmaps", "-n", "first"]))),
        ("", vec!["kube-root-ca.crt", "theirs"])
    );
    assert!(!names(&bed.get(&["namespaces"])).contains(&"kuberay"));
    assert_eq!(names(&bed.get(&["crds"])), ["rayclusters.ray.io"]);
}

fn secrets_are_sent_and_never_shown(bed: &LightBed, cluster: &mut Cluster) {
    cluster.set("NGC_API_KEY", "");
    cluster.up(&[]).exits(2).says(&["export NGC_API_KEY"]);
    cluster.set("NGC_API_KEY", "hunter2");
    cluster.up_without_kubelets(&[]);
    let template = r#"--template={{index .data ".dockerconfigjson" | base64decode}}"#;
    let stored = bed.kubectl(&["get", "secret", "first-registry", "-n", "first", template]);
    assert_eq!(stored, json!({ "auths": { "nvcr.io": { "auth": "JG9hdXRodG9rZW46aHVudGVyMg==" } } }).to_string());
    assert_eq!(cluster.changes(), [""; 0]);
    cluster.set("NGC_API_KEY", "hunter3");
    assert_eq!(cluster.plan().ok(), "update  secret:first-registry on first: a secret\n\n1 change.\n");
}

fn edits_are_undone_and_dropped_objects_pruned(bed: &LightBed, cluster: &Cluster) {
    bed.kubectl(&[
        "patch",
        "raycluster",
        "first",
        "-n",
        "first",
        "--type=merge",
        "-p",
        r#"{"spec": {"rayVersion": "2.60.0"}}"#,
    ]);
    cluster.describe("node_selector: {pool: gpu}", "stack: ray");
    has(&cluster.plan().ok(), &["remove  secret:first-registry", "-  rayVersion: \"2.60.0", "+  rayVersion: \"2.59.0"]);
    cluster.up_without_kubelets(&["--force"]);
    assert_eq!(names(&bed.get(&["secrets", "-n", "first"])), ["first"]);
    assert_eq!(cluster.changes(), [""; 0]);
}

fn a_cluster_keeps_its_context(bed: &LightBed, cluster: &Cluster) {
    bed.kubectl(&["config", "set-context", "other", "--cluster=absent"]);
    bed.kubectl(&["config", "use-context", "other"]);
    assert_eq!(cluster.changes(), [""; 0]);
    let path = cluster.ask("kubeconfig", &[]).ok();
    bed.kubectl(&["config", "use-context", Api::CONTEXT]);
    let with_it = |words: &[&str]| bed.kubectl(&[&["--kubeconfig", path.trim_end()], words].concat());
    assert_eq!(with_it(&["get", "rayclusters", "-o", "name"]), "raycluster.ray.io/first");
    assert_eq!(with_it(&["config", "get-contexts", "-o", "name"]), Api::CONTEXT);
}

#[test]
#[ignore = "run by scripts/test --all"]
fn a_user_of_one_namespace_uses_the_administrators_operator() {
    let tools = tools();
    let bed = LightBed::start(&tools);
    bed.add_nodes([Node::named("system"), gpu_node("gpu-0", 8)]);
    bed.add_storage_class();
    bed.start_stand_ins();
    bed.install_chart("kuberay-operator", "theirs", &[]);
    let rules = json!([{ "apiGroups": ["", "ray.io"], "resources": ["*"], "verbs": ["*"] }]);
    let kubeconfig = bed.limited_kubeconfig("member", Some("default"), rules);
    let place = format!("kubeconfig: {kubeconfig:?}, namespace: default, gpus_per_node: 8");
    let cluster = ray(&bed, "mine", &place);
    cluster.plan().exits(0).says(&["may not list nodes"]);
    cluster.up_without_kubelets(&[]);

    // A claim that the file dropped stays until it may be deleted.
    cluster.describe(&format!("{place}, volume: {{enabled: false}}"), "stack: ray");
    cluster.plan().exits(0).says(&["mine-shared stays"]);
    cluster.down(&["--force", "--delete-data"]).exits(0);
    assert_eq!(names(&bed.get(&["rayclusters,pvc,configmaps", "-n", "default"])), ["kube-root-ca.crt"]);
    assert_eq!(bed.helm(&["list", "-A", "-q"]), "kuberay-operator");
}
