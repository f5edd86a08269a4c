//! Slurm through Slinky: the values for its `slurm` chart, which by default makes no worker, login or partition.

use serde_json::{Map, Value, json};

use super::pod::socket_variables;
use super::{charts, images, storage};
use crate::Cluster;
use crate::kubernetes::{Blueprint, Group, Shape, Shapes};
use crate::objects::{Item, Object, Pod, Reference, Release, SecretEntry, merge, quantity};
use crate::spec::kubernetes::Settings;

/// Slurm's nodes are named after it: `node-0`, `node-1`, ...
const NODE_SET: &str = "node";
const LOGIN_SET: &str = "main";
/// The chart sets none of these.
const DEFAULTS: [(&str, &str); 5] = [
    ("GresTypes", "gpu"),
    ("ReturnToService", "2"),
    ("ProctrackType", "proctrack/cgroup"),
    ("TaskPlugin", "task/affinity,task/cgroup"),
    ("PrologFlags", "Contain"),
];

pub(super) fn desired_objects(cluster: &Cluster, settings: &Settings, shapes: &Shapes) -> Blueprint {
    let (name, shape) = (&cluster.name, &shapes.worker);
    // The chart names everything after a release whose name holds its own.
    let release = format!("{name}-slurm");
    let managed = |container: &str| {
        Pod::placed(name, settings, &settings.management).with(json!({ "container": { "name": container } }))
    };
    let (controller, login, worker) = (managed("slurmctld"), managed("login"), worker(cluster, settings, shape));
    let login = login.with_volume(name, settings);

    let state = format!("{release}-state");
    let mut objects = vec![Object {
        data: Some("Slurm's queue and job numbers".to_owned()),
        ..storage::claim(settings, &state, "ReadWriteOnce", 4 * quantity::GIB, settings.state_class.as_deref())
    }];
    let gres = (shape.gpus > 0).then(|| json!({ "Gres": format!("gpu:{}", shape.gpus) }));
    let mut values = json!({
        "clusterName": name,
        "configFiles": (shape.gpus > 0).then(|| json!({ "gres.conf": "AutoDetect=nvidia\n" })),
        "controller": component(&controller, json!({
            "extraConfMap": configuration(cluster, shape),
            "persistence": { "existingClaim": state },
            "metrics": cluster.slinky.metrics.then(|| json!({ "enabled": true })),
        })),
        "restapi": component(&managed("slurmrestd"), Value::Null),
        "loginsets": { LOGIN_SET: component(&login, json!({
            "login": container(&login, cluster.slinky.login_image.as_deref()),
            "service": { "spec": { "type": "ClusterIP" } },
        })) },
        "nodesets": { NODE_SET: component(&worker, json!({
            "replicas": settings.nodes,
            "slurmd": container(&worker, cluster.slinky.image.as_deref()),
            "extraConfMap": gres,
        })) },
        "partitions": { &cluster.slurm.partition: {
            "enabled": true,
            "nodesets": ["ALL"],
            "configMap": { "Default": "YES", "MaxTime": "UNLIMITED" },
        } },
    });
    if let Some(database) = &cluster.slinky.accounting {
        let reference = Reference::new("v1", "Secret", &settings.namespace, &format!("{release}-database"));
        let secret = Some(SecretEntry { key: "password", source: database.password.clone(), login: None });
        objects.push(Object { secret, ..Object::new(&reference, Value::Null) });
        let storage = json!({
            "host": database.host,
            "port": database.port,
            "database": database.database,
            "username": database.username,
            "passwordKeyRef": { "name": reference.name, "key": "password" },
        });
        values["accounting"] = component(&managed("slurmdbd"), json!({ "enabled": true, "storageConfig": storage }));
    }

    let group = |role: &str, instance: String, count, pod| {
        let selector = format!("app.kubernetes.io/component={role},app.kubernetes.io/instance={instance}");
        Group::new(role, selector, count, pod)
    };
    let groups = vec![
        group("controller", release.clone(), 1, &controller),
        Group { is_entrance: true, ..group("login", format!("{release}-login-{LOGIN_SET}"), 1, &login) },
        Group { works: true, ..group("worker", format!("{release}-worker-{NODE_SET}"), settings.nodes, &worker) },
        // Not waited for, but their troubles are told.
        group("restapi", release.clone(), 0, &managed("slurmrestd")),
        group("accounting", release.clone(), 0, &managed("slurmdbd")),
    ];
    let slurm =
        Release { name: release, ..charts::release(settings, charts::of_slinky("slurm"), &settings.namespace, values) };
    let operators = charts::cert_manager(settings).into_iter().chain(charts::slinky(settings));
    let items = operators.chain(objects.into_iter().map(Item::from)).chain([Item::Release(slurm)]).collect();
    Blueprint { items, groups, ..Blueprint::default() }
}

fn worker(cluster: &Cluster, settings: &Settings, shape: &Shape) -> Pod {
    // Slinky tells Slurm the pod's share of the node by its limits.
    let limits = json!({ "cpu": shape.cpu.map(quantity::count) });
    // The file may also change the workers through the chart.
    let chart = settings.charts.get("slurm").cloned().unwrap_or_default();
    let raw = json!([chart.version, chart.values["nodesets"], chart.values["nodesetDefaults"]]);
    let container = json!({ "name": "slurmd", "image": cluster.slinky.image, "resources": { "limits": limits } });
    let pod = Pod::worker(&cluster.name, settings, shape).with(json!({ "container": container }));
    pod.with_env(socket_variables(settings)).patched(settings).stamped(&raw)
}

fn component(pod: &Pod, mut rest: Value) -> Value {
    let parts = pod.parts();
    merge(&mut rest, &json!({ "metadata": parts["metadata"], "podSpec": parts["spec"] }));
    rest
}

fn container(pod: &Pod, image: Option<&str>) -> Value {
    let mut container = pod.parts()["container"].take();
    container["name"] = Value::Null;
    container["image"] = json!(image.map(images::in_parts));
    container
}

fn configuration(cluster: &Cluster, shape: &Shape) -> Map<String, Value> {
    let mut settings: Vec<(&str, String)> = DEFAULTS.map(|(key, value)| (key, value.to_owned())).into();
    if shape.gpus > 0 {
        // Or a job with eight GPUs would get one core, and the first job on a node all its memory.
        let gpus = i64::from(shape.gpus);
        let (cpus, memory) = (shape.cpu.map(|all| all / quantity::ONE), shape.memory.map(|all| all / quantity::MIB));
        let shares = [("DefCpuPerGPU", cpus), ("DefMemPerGPU", memory)];
        let share = |(key, all): (_, Option<i64>)| Some((key, Some(all? / gpus).filter(|each| *each > 0)?.to_string()));
        settings.extend(shares.into_iter().filter_map(share));
        settings.extend(cluster.slinky.accounting.as_ref().map(|_| ("AccountingStorageTRES", "gres/gpu".to_owned())));
    }
    let written = &cluster.slurm.conf;
    settings.retain(|(key, _)| !written.keys().any(|other| other.eq_ignore_ascii_case(key)));
    let filled = written.iter().filter(|(_, value)| !value.is_empty());
    settings.extend(filled.map(|(key, value)| (key.as_str(), value.clone())));
    settings.into_iter().map(|(key, value)| (key.to_owned(), json!(value))).collect()
}
