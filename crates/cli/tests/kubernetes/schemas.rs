//! What `render` writes, held against upstream's CRDs and charts by a real API server.

use std::path::Path;

use inspan_core::objects::json::{entries, from_mapping, from_yaml, list, text};
use inspan_test_support::bed::tools;
use inspan_test_support::{User, has, reference_data, repository};
use inspan_testbed::{LightBed, wait_until};
use serde_json::{Value, json};

const EVERYTHING: &str = "nodes: 2, namespace: train, gpus_per_node: 4, cpus: 64, memory: 512Gi, node_selector: {pool: gpu}, \
    tolerations: [a=b:NoExecute], management: {node_selector: {pool: cpu}, tolerations: c}, architecture: arm64, \
    pull_secret: mine, pod: {container: {env: [{name: A, value: b}]}, spec: {priorityClassName: system-node-critical}}";
const ACCOUNTING: &str = "slinky: {metrics: true, accounting: {host: db, password: {env: DB}}}";

/// The objects, and the values by chart.
pub fn render(file: &str) -> (Vec<Value>, Vec<(String, Value)>) {
    let user = User::new();
    user.write("c.yaml", file);
    let (mut objects, mut values) = (Vec::new(), Vec::new());
    for path in user.inspan(&["render", "c.yaml", "-o", "out"]).ok().lines().filter(|path| path.ends_with(".yaml")) {
        let content = std::fs::read_to_string(user.path(path)).unwrap();
        match path.strip_suffix(".values.yaml") {
            Some(chart) => values.push((chart.replace("out/", ""), from_mapping(&content).unwrap())),
            None => objects.extend(from_yaml(&content).unwrap()),
        }
    }
    (objects, values)
}

pub fn example(name: &str) -> String {
    std::fs::read_to_string(repository("examples").join(name)).unwrap()
}

fn file(target: &str, rest: &str) -> String {
    format!("version: 1\nname: train\ntarget: {{kubernetes: {{{target}}}}}\n{rest}\n")
}

/// The templates of a RayCluster or a DaemonSet, and those that Slinky makes of a chart's values.
fn pods(objects: &[Value], values: &[(String, Value)]) -> Vec<Value> {
    let mut pods = Vec::new();
    for spec in objects.iter().map(|object| &object["spec"]) {
        let holders = [spec, &spec["headGroupSpec"]].into_iter().chain(list(&spec["workerGroupSpecs"]));
        pods.extend(holders.filter_map(|holder| holder.get("template").cloned()));
    }
    for (_, slurm) in values.iter().filter(|(chart, _)| chart == "slurm") {
        for (part, name) in [
            (&slurm["nodesets"]["node"], "slurmd"),
            (&slurm["loginsets"]["main"], "login"),
            (&slurm["controller"], "slurmctld"),
        ] {
            let (mut spec, mut container) = (part["podSpec"].clone(), part[name].clone());
            (container["name"], container["image"]) = (json!(name), json!("image"));
            spec["containers"] = json!([container]);
            pods.push(json!({ "metadata": part["metadata"], "spec": spec }));
        }
    }
    pods
}

/// Returns how many objects and pods it took.
pub fn validate(bed: &LightBed, file: &str) -> (usize, usize) {
    let (objects, values) = render(file);
    let namespace = text(&objects[0]["metadata"]["name"]);
    let first = objects.iter().filter(|own| ["Namespace", "ServiceAccount"].contains(&text(&own["kind"])));
    bed.apply(&first.map(Value::to_string).collect::<String>());
    wait_until("the namespace takes pods", || {
        bed.try_kubectl(&["get", "serviceaccount", "default", "-n", namespace]).is_ok()
    });
    bed.validate(&objects.iter().map(Value::to_string).collect::<String>()).unwrap();
    let mut pods = pods(&objects, &values);
    for pod in &mut pods {
        (pod["apiVersion"], pod["kind"]) = (json!("v1"), json!("Pod"));
        (pod["metadata"]["name"], pod["metadata"]["namespace"]) = (json!("pod"), json!(namespace));
        bed.validate(&pod.to_string()).unwrap();
    }
    (objects.len(), pods.len())
}

#[test]
#[ignore = "run by scripts/test, with INSPAN_REFERENCE_DATA"]
fn every_object_and_pod_passes_strict_validation() {
    let (data, tools) = (reference_data(), tools());
    let bed = LightBed::start(&tools);
    let crds = data.join("crds");
    for folder in ["kuberay-v1.3.1", "multus-v4.3.0", "slinky-v1.2.1"] {
        bed.load_crds(crds.join(folder));
    }
    let varied = |auth: bool| {
        let ray = |more: &str| format!("stack: ray\nray: {{auth: {auth}, {more}}}");
        [
            file("", &ray("args: ['--resources={\"a\": 1}']")),
            file(&format!("{EVERYTHING}, host_network: true, interface: bond0"), &ray("head: cpu, env: {A: 1}")),
            file(&format!("{EVERYTHING}, fabric: {{nics: 8}}, volume: {{claim: theirs}}"), &ray("head: gpu")),
        ]
    };
    assert_eq!(varied(false).map(|file| validate(&bed, &file)), [(3, 2), (3, 2), (10, 2)]);
    has(&bed.validate(&render(&example("kuberay.yaml")).0[2].to_string()).unwrap_err(), &["authOptions"]);

    bed.load_crds(crds.join("kuberay-v1.7.0"));
    let current = render(&example("kuberay.yaml")).0[2].to_string();
    wait_until("the newer CRD is served", || bed.validate(&current).is_ok());
    assert_eq!(varied(true).map(|file| validate(&bed, &file)), [(3, 2), (3, 2), (10, 2)]);
    assert_eq!(validate(&bed, &example("kuberay.yaml")), (3, 2));
    assert_eq!(validate(&bed, &example("slinky-b300.yaml")), (24, 4));
    assert_eq!(validate(&bed, &file(EVERYTHING, &format!("stack: slurm\n{ACCOUNTING}"))), (3, 3));
}

/// The paths in `ours` that `known` lacks. An empty mapping there, or a part of a pod, takes anything.
pub fn unknown(ours: &Value, known: &Value, path: &str) -> Vec<String> {
    let is_open = entries(known).next().is_none()
        || ["podSpec", "nodeSelector", "affinity"].iter().any(|part| path.ends_with(part));
    let inside = |(key, value): (&String, &Value)| match known.get(key) {
        Some(known) => unknown(value, known, &format!("{path}.{key}")),
        None => vec![format!("{path}.{key}")],
    };
    entries(ours).filter(|_| !is_open).flat_map(inside).collect()
}

pub fn defaults(data: &Path, name: &str) -> Value {
    from_mapping(&std::fs::read_to_string(data.join(format!("chart-values/{name}.values.yaml"))).unwrap()).unwrap()
}

#[test]
#[ignore = "run by scripts/test, with INSPAN_REFERENCE_DATA"]
fn every_value_is_a_key_that_its_chart_knows() {
    let data = reference_data();
    let mut slurm = defaults(&data, "slurm-1.2.1");
    slurm["nodesets"]["node"] = slurm["nodesetDefaults"].clone();
    slurm["loginsets"]["main"] = slurm["loginsetDefaults"].clone();
    slurm["partitions"]["gpu"] = slurm["partitions"]["all"].clone();
    // The chart passes `slurmd` on as a container, and lists only some of a container's fields.
    slurm["nodesets"]["node"]["slurmd"]["securityContext"] = json!({});
    assert_eq!(unknown(&json!({ "nodesets": { "node": { "replica": 1 } } }), &slurm, ""), [".nodesets.node.replica"]);

    let files = [
        example("slinky-b300.yaml"),
        file(EVERYTHING, &format!("stack: slurm\n{ACCOUNTING}")),
        file(EVERYTHING, "stack: ray"),
    ];
    let mut checked = Vec::new();
    for (chart, values) in files.iter().flat_map(|file| render(file).1) {
        let known = match chart.as_str() {
            "slurm" => slurm.clone(),
            "slurm-operator" => defaults(&data, "slurm-operator-1.2.1"),
            "kuberay-operator" => defaults(&data, "kuberay-operator-1.7.0"),
            _ => continue,
        };
        assert_eq!(unknown(&values, &known, &chart), [""; 0]);
        checked.push(chart);
    }
    assert_eq!(checked, ["slurm-operator", "slurm", "slurm-operator", "slurm", "kuberay-operator"]);
}
