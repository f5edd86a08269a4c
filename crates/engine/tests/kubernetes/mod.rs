//! The target `kubernetes` against a fake API server. A module of the library, since it needs what that keeps private.

mod identity;
mod jobs;
mod lease;
mod lifecycle;

use std::convert::Infallible;
use std::path::Path;
use std::sync::Mutex;

use http::{Request, Response};
use inspan_core::Event;
use inspan_core::kubernetes::job;
use inspan_core::objects::item::Object;
use inspan_core::objects::labels;
use inspan_core::spec::Target;
use inspan_test_support::FakeApi;
use kube::client::Body;
use serde_json::{Value, json};

use super::api::Api;
use super::session::KubeSession;
use super::{OnKubernetes, Source};
use crate::{Definition, Reporter};

/// Keeps what it is told.
#[derive(Default)]
pub(crate) struct Listener(Mutex<Vec<Event>>);

impl Reporter for Listener {
    fn report(&self, event: Event) {
        self.0.lock().unwrap().push(event);
    }
}

impl Listener {
    pub fn take(&self) -> Vec<Value> {
        self.0.lock().unwrap().drain(..).map(|event| json!(event)).collect()
    }
}

/// Of the cluster `demo`. `target` is the inside of `target.kubernetes`.
pub(crate) fn definition(folder: &Path, target: &str, rest: &str) -> Definition {
    let text = format!("version: 1\nname: demo\ntarget:\n  kubernetes: {{{target}}}\n{rest}");
    Definition::of_text("the file", text, folder.to_owned(), None).unwrap()
}

fn backend(definition: &Definition) -> OnKubernetes<'_> {
    let Target::Kubernetes(target) = &definition.cluster.target else { unreachable!() };
    OnKubernetes::existing(definition, target)
}

fn client(fake: FakeApi) -> kube::Client {
    let serve = move |request: Request<Body>| {
        let fake = fake.clone();
        async move {
            let (head, body) = request.into_parts();
            let (status, answer) = fake.answer(&head, &body.collect_bytes().await.unwrap());
            Ok::<_, Infallible>(Response::builder().status(status).body(Body::from(answer.into_bytes())).unwrap())
        }
    };
    kube::Client::new(tower::service_fn(serve), "default")
}

pub(crate) async fn session(fake: &FakeApi, target: &str, rest: &str) -> KubeSession {
    let definition = definition(Path::new("/"), target, rest);
    let api = Api::over(client(fake.clone()), Source::default(), "the fake".to_owned());
    KubeSession::reach(&definition, &backend(&definition).settings, api).await.unwrap()
}

/// Two ready nodes with two GPUs each.
pub(crate) fn two_nodes() -> FakeApi {
    let fake = FakeApi::default();
    for name in ["gpu-0", "gpu-1"] {
        let has = json!({ "nvidia.com/gpu": "2", "cpu": "8", "memory": "32Gi" });
        let status = json!({ "allocatable": has, "conditions": [{ "type": "Ready", "status": "True" }] });
        fake.put(json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": name }, "status": status }));
    }
    fake
}

pub(crate) fn with_namespace() -> FakeApi {
    let fake = two_nodes();
    fake.put(Object::namespace("demo").body);
    fake
}

/// As the Job's controller and a kubelet would leave it.
pub(crate) fn job_pod(id: &str, rank: u32, mut status: Value) -> Value {
    let mut metadata = json!({ "name": format!("{id}-{rank}"), "namespace": "demo", "labels": labels("demo") });
    metadata["labels"][job::ID] = id.into();
    status["podIP"] = format!("10.0.0.{}", rank + 1).into();
    let spec = json!({ "nodeName": format!("gpu-{rank}"), "containers": [{ "name": "task" }] });
    json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status })
}
