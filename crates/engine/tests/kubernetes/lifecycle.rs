//! `plan`, `up`, `status` and `down`, and the client beneath them.

use inspan_core::objects::item::{Kind, Object, Reference};
use inspan_core::objects::json::text;
use inspan_core::{Harm, Preview, State, Status};
use serde_json::json;

use super::{FakeApi, Listener, jobs, session, two_nodes, with_namespace};
use crate::kubernetes::session::core;
use crate::lifecycle::Consent;

const TARGET: &str = "nodes: 2, volume: {size: 1Gi}";

fn with_storage() -> FakeApi {
    let fake = two_nodes();
    // Storage classes that may not be seen are not held against a claim.
    fake.fail("GET", "/storage.k8s.io", 403);
    fake
}

async fn up(fake: &FakeApi, reporter: &Listener) -> (Preview, Status) {
    let mut session = session(fake, TARGET, "stack: none").await;
    let plan = session.plan_up(Consent::default()).await.unwrap();
    assert_eq!(fake.take_writes(), [], "a plan only reads");
    session.make_namespace(&plan).await.unwrap();
    (plan.preview.clone(), session.lease(reporter).await.unwrap().hold(session.up(plan, reporter)).await.unwrap())
}

#[track_caller]
fn assert_each_change_is_a_step(preview: &Preview, reporter: &Listener) {
    let events = reporter.take();
    let step = |change: &inspan_core::Change| {
        ["started", "finished"]
            .map(|event| json!({ "event": event, "node": change.target, "resource": change.resource }))
    };
    assert_eq!(events[0]["resources"].as_array().unwrap().len(), preview.changes.len());
    assert_eq!(events[1..], preview.changes.iter().flat_map(step).collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn up_and_down_report_their_steps_and_leave_nothing() {
    let (fake, reporter) = (with_storage(), Listener::default());
    let (preview, status) = up(&fake, &reporter).await;
    assert_eq!((preview.changes.len(), status.state), (2, State::Ready));
    assert_each_change_is_a_step(&preview, &reporter);

    let id = jobs::submit(&fake).await.unwrap();
    fake.take_writes();
    let mut session = session(&fake, TARGET, "stack: none").await;
    session.status().await.unwrap();
    let plan = session.plan_down(Consent { delete_data: true, ..Consent::default() }).await.unwrap();
    let preview = plan.preview.clone();
    assert_eq!((fake.take_writes().len(), &preview.changes[0].harm), (0, &Some(Harm::EndsWork(vec![id]))));
    session.lease(&reporter).await.unwrap().hold(session.down(plan, &reporter)).await.unwrap();
    assert_each_change_is_a_step(&preview, &reporter);
    assert_eq!(["Namespace", "Lease", "ConfigMap", "Job"].map(|kind| fake.all(kind).len()), [0; 4]);
}

#[tokio::test(start_paused = true)]
async fn a_step_that_is_refused_fails_at_once_and_frees_the_lease() {
    let (fake, reporter) = (with_storage(), Listener::default());
    let mut session = session(&fake, TARGET, "stack: none").await;
    let plan = session.plan_up(Consent::default()).await.unwrap();
    session.make_namespace(&plan).await.unwrap();
    fake.fail("PATCH", "/persistentvolumeclaims", 422);
    let start = tokio::time::Instant::now();
    let status = session.lease(&reporter).await.unwrap().hold(session.up(plan, &reporter)).await.unwrap();
    let last = reporter.take().pop().unwrap();
    assert_eq!((text(&last["event"]), text(&last["resource"])), ("failed", "persistentvolumeclaim:demo-shared"));
    assert_eq!((status.state, fake.all("Lease").len(), start.elapsed().as_secs()), (State::Degraded, 0, 0));
}

#[tokio::test]
async fn a_list_has_all_pages_and_its_kinds() {
    let fake = with_namespace();
    for number in 0..1100 {
        let reference = Reference::new("v1", "Pod", "demo", &format!("pod-{number}"));
        fake.put(Object::new(&reference, json!({})).owned_by(if number < 1001 { "demo" } else { "other" }).body);
    }
    let api = session(&fake, "", "stack: none").await.api;
    let pods = api.list(&core("Pod"), "demo", "inspan/cluster=demo", "").await.unwrap();
    assert!(pods.len() == 1001 && pods.iter().all(|pod| Reference::of(pod).kind == core("Pod")));
    assert_eq!(api.list(&Kind::new("ray.io/v1", "RayCluster"), "", "", "").await.unwrap().len(), 0);
}

#[tokio::test]
async fn an_error_keeps_its_status() {
    for (status, is_transient) in [(401, false), (403, false), (422, false), (429, true), (500, true), (503, true)] {
        let fake = with_namespace();
        let api = session(&fake, "", "stack: none").await.api;
        fake.fail("GET", "/pods", status);
        let error = api.list(&core("Pod"), "demo", "", "").await.unwrap_err();
        assert_eq!((error.status, error.is_transient()), (status, is_transient));
    }
}
