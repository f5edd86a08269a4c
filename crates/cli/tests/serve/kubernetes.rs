//! An existing Kubernetes cluster through the API, on a real control plane that has no kubelets.

use inspan_test_support::bed::tools;
use inspan_test_support::{User, has};
use inspan_testbed::{LightBed, Node};
use serde_json::json;

use crate::server::{FULL, Server};

#[test]
#[ignore = "run by scripts/test --all"]
fn an_allowed_context_gives_a_queue_and_a_kubeconfig() {
    let bed = LightBed::start(&tools());
    bed.add_nodes([Node::named("gpu-0").gpus(2)]);
    let mut user = User::new();
    user.env.extend(bed.environment());
    let context = bed.kubectl(&["config", "current-context"]);
    let server = Server::start(&user, &["--allow-context", context.trim()]);
    let post = |context: &str| {
        let target = json!({ "kubernetes": { "context": context, "image": "testbed.invalid/job:1" } });
        server.send("POST /clusters", &[FULL], &json!({ "version": 1, "name": "pods", "target": target }).to_string())
    };
    post("another").is(403);
    post(context.trim()).is(202);
    let cluster = server.until("/clusters/pods", |cluster| cluster["operation"]["state"] != "running");
    assert_eq!((&cluster["state"], &cluster["nodes"][0]["gpus"]), (&json!("ready"), &json!(2)), "{cluster}");

    let kubeconfig = server.ask("GET /clusters/pods/kubeconfig").is(200);
    has(&kubeconfig.body, &["namespace: pods"]);
    assert_eq!(kubeconfig.header("x-inspan-tunnel"), "");

    let id = user.inspan(&["run", "pods", "--detach", "--", "true"]).ok();
    server.until("/clusters/pods/queue", |queue| queue["jobs"][0]["id"] == id.trim());
    server.ask(&format!("POST /clusters/pods/jobs/{}/cancel", id.trim())).is(202);
    server.until("/clusters/pods/queue", |queue| queue["jobs"] == json!([]));
}
