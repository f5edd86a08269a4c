//! The targets `kubernetes` and `gke`: the fake API on loopback, with what an `up` and the operators would have left.

use std::io::Write;
use std::net::TcpStream;

use http::request::Parts;
use inspan_core::kubernetes::record::{Entry, Record};
use inspan_core::kubernetes::shape::Shapes;
use inspan_core::kubernetes::{blueprint, job};
use inspan_core::objects::item::{Item, Object, Reference};
use inspan_core::spec::{self, StackName, Target};
use inspan_core::{Choice, State};
use inspan_test_support::FakeApi;
use serde_json::{Value, json};
use tungstenite::handshake::derive_accept_key;
use tungstenite::protocol::Role;
use tungstenite::{Message, WebSocket};

use crate::world::{JOB, Load, SLURM_JOB, STATE, World, file};
use crate::{dashboard, loopback};

pub const EXISTING: &str = "kubernetes: {nodes: 2}";
pub const GKE: &str =
    "gke: {project: my-project, zone: us-central1-b, machine: a4-highgpu-8g, nodes: 2, reservation: own}";
pub const TOKEN: &str = "the-token-of-the-kubeconfig";
const CONTEXT: &str = "gke_my-project_us-central1_demo";

pub fn up(target: &str, stack: StackName, load: Load) -> World {
    let text = file(target, stack);
    let (world, cluster) = (World::new(&text), spec::parse("", text.as_bytes()).unwrap());
    let saved =
        json!({ "format": 1, "text": text, "folder": world.user.path(""), "members": [], "state": "ready", "seen": 0 });
    world.user.write(&format!("{STATE}/cluster.json"), saved.to_string());
    let settings = match &cluster.target {
        Target::Kubernetes(target) => target.settings.clone(),
        Target::Gke(target) => target.kubernetes(stack, target.cloud.share(None)),
        _ => panic!("{target} has no Kubernetes"),
    };
    assert_eq!(settings.namespace, "demo");
    if let Target::Gke(target) = &cluster.target {
        let mut listed = json!({ "name": "demo", "status": "RUNNING", "nodePools": [] });
        let mark = target.cloud.cluster_id().kind.mark_field();
        *mark.iter().fold(&mut listed, |value, key| &mut value[key]) = "demo".into();
        world.user.write("fakes/clusters", json!([listed]).to_string());
    }

    let api = &world.api;
    api.install(("ray.io/v1", "RayCluster", "rayclusters", true));
    let drawn = blueprint::desired_objects(&cluster, &settings, &Shapes::assumed().under(&settings));
    for item in &drawn.items {
        match item {
            Item::Object(object) => api.put(object.body.clone()),
            Item::Release(own) => world.user.write(&format!("fakes/releases/{}.{}", own.namespace, own.name), ""),
            Item::Manifest(_) => {}
        }
    }
    for (index, group) in drawn.groups.iter().enumerate() {
        for number in 0..group.count {
            let mut pod = pod(&format!("{}-{index}-{number}", group.role), &group.container);
            for (key, value) in group.selector.split(',').filter_map(|pair| pair.split_once('=')) {
                pod["metadata"]["labels"][key] = value.into();
            }
            api.put(pod);
        }
    }
    let mut record = Record::new(stack.word());
    (record.state, record.groups) = (State::Ready, drawn.groups);
    record.entries = drawn.items.iter().filter_map(Entry::of).collect();
    api.put(record.object("demo", "demo").body);
    match (stack, load) {
        (StackName::None, Load::Busy) => put_job(api, json!({ "active": 1 })),
        (StackName::None, Load::Unknown) => api.fail("GET", "/jobs", 403),
        _ => {}
    }
    serve(&world, stack, load, record.entries.last().unwrap().reference.clone());
    world
}

fn pod(name: &str, container: &str) -> Value {
    let fields = json!({ "spec": { "containers": [{ "name": container }] }, "status": { "phase": "Running" } });
    Object::new(&Reference::new("v1", "Pod", "demo", name), fields).owned_by("demo").body
}

/// With its one pod.
pub fn put_job(api: &FakeApi, status: Value) {
    let fields = json!({ "spec": { "parallelism": 1 }, "status": status });
    let mut object = Object::new(&Reference::new("batch/v1", "Job", "demo", JOB), fields).owned_by("demo").body;
    object["metadata"]["labels"][job::ID] = JOB.into();
    api.put(object);
    let mut pod = pod(&format!("{JOB}-0"), "task");
    pod["metadata"]["labels"][job::ID] = JOB.into();
    pod["metadata"]["ownerReferences"] = json!([{ "uid": api.all("Job")[0]["metadata"]["uid"] }]);
    api.put(pod);
}

/// The stack's pods live as long as `root`, a release or an object.
fn serve(world: &World, stack: StackName, load: Load, root: Reference) {
    let (api, release) = (world.api.clone(), world.user.path(&format!("fakes/releases/demo.{}", root.name)));
    let port = loopback::serve(move |head, body, client| {
        if !loopback::has_token(head, TOKEN) {
            return Some((401, FakeApi::failure(head, 401)));
        }
        if stack != StackName::None && !release.exists() && api.all("RayCluster").is_empty() {
            api.all("Pod").iter().for_each(|pod| api.remove(pod));
        }
        let Some((pod, part @ ("log" | "exec"))) = head.uri.path().rsplit_once('/') else {
            return Some(api.answer(head, body));
        };
        match (api.answer(&http::Request::get(pod).body(()).unwrap().into_parts().0, &[]), part) {
            ((200, _), "log") => Some((200, "2026-01-01T00:00:00.000000000Z first line\n".to_owned())),
            ((200, _), _) => {
                exec(head, client, load);
                None
            }
            (refusal, _) => Some(refusal),
        }
    });
    let config = json!({
        "current-context": CONTEXT,
        "contexts": [{ "name": CONTEXT, "context": { "cluster": "fake", "user": "ann" } }],
        "clusters": [{ "name": "fake", "cluster": { "server": format!("http://127.0.0.1:{port}") } }],
        "users": [{ "name": "ann", "user": { "token": TOKEN } }],
    });
    world.user.write("fakes/kubeconfig", config.to_string());
}

/// A message's first byte is its stream: 0 is input, 1 is output and 3 is the status.
fn exec(head: &Parts, mut client: &TcpStream, load: Load) {
    let key = derive_accept_key(head.headers["sec-websocket-key"].as_bytes());
    let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Protocol: v5.channel.k8s.io";
    write!(client, "HTTP/1.1 101 Switching Protocols\r\n{upgrade}\r\nSec-WebSocket-Accept: {key}\r\n\r\n").unwrap();
    let mut socket = WebSocket::from_raw_socket(client, Role::Server, None);
    // The script comes first, and ends with a zero.
    while !matches!(&socket.read().unwrap().into_data()[..], [0, .., 0]) {}

    let query = url::form_urlencoded::parse(head.uri.query().unwrap().as_bytes());
    let words: Vec<String> = query.filter(|(key, _)| key == "command").map(|(_, word)| word.into_owned()).collect();
    let said = in_pod(&words.iter().skip(4).map(String::as_str).collect::<Vec<_>>(), load);
    let failure = json!({ "status": "Failure", "details": { "causes": [{ "reason": "ExitCode", "message": "1" }] } });
    let status = if said.is_some() { json!({ "status": "Success" }) } else { failure };
    for message in [format!("\x01{}", said.unwrap_or_default()), format!("\x03{status}")] {
        socket.send(Message::binary(message.into_bytes())).unwrap();
    }
    let _ = socket.close(None);
    while socket.read().is_ok() {}
}

/// What `locate.sh` and `job-store.sh` print for these arguments. All else fails.
fn in_pod(arguments: &[&str], load: Load) -> Option<String> {
    match (arguments, load) {
        ([.., "~/inspan/demo"], _) => Some("@@ folder\npath=/root/inspan/demo\nexisting=/root\n".to_owned()),
        ([_, "survey", ..], Load::Idle) => Some("@@ queue\n@@ no_ray\n@@ records\n".to_owned()),
        ([_, "survey", ..], Load::Busy) => Some(format!(
            "@@ queue\n{SLURM_JOB}|RUNNING|0|1:00|1798185600|N/A|1|ann|1|gpu-0|cpu=1|N/A|N/A|None|/|/a.sh|train\n@@ no_ray\n@@ records\n"
        )),
        ([_, "survey", ..], Load::Unknown) => {
            Some("@@ trouble\nSlurm does not answer: Unable to contact slurm controller\n@@ records\n".to_owned())
        }
        ([_, "ray_http", _, _, "GET", path, _], Load::Idle | Load::Busy) => {
            Some(dashboard::printed(path.split('?').next()?, load))
        }
        _ => None,
    }
}
