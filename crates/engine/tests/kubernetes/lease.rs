//! Two operators on one cluster.

use std::time::Duration;

use inspan_core::objects::item::Object;
use inspan_core::objects::json::text;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{FakeApi, Listener, session, with_namespace};
use crate::Result;
use crate::kubernetes::lease::Lease;

async fn take(fake: &FakeApi, reporter: &Listener) -> Result<Lease> {
    session(fake, "", "stack: none").await.lease(reporter).await
}

async fn work(seconds: u64) -> Result<()> {
    sleep(Duration::from_secs(seconds)).await;
    Ok(())
}

fn holder(fake: &FakeApi) -> String {
    text(&fake.all("Lease")[0]["spec"]["holderIdentity"]).to_owned()
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_is_renewed_is_refused_and_then_released() {
    let (fake, reporter) = (with_namespace(), Listener::default());
    let (lease, first) = (take(&fake, &reporter).await.unwrap(), holder(&fake));
    let second = async {
        work(100).await.unwrap();
        take(&fake, &reporter).await.err().unwrap().to_string()
    };
    let (held, refusal) = tokio::join!(lease.hold(work(200)), second);
    held.unwrap();
    assert!(first.contains(&crate::local::identity()) && refusal.contains(&first), "{refusal}");
    assert_eq!(fake.all("Lease").len(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_expired_lease_goes_to_one_of_those_who_waited_and_stops_its_old_holder() {
    let (fake, reporter) = (with_namespace(), Listener::default());
    let (stalled, first, start) = (take(&fake, &reporter).await.unwrap(), holder(&fake), Instant::now());
    let (one, other) = tokio::join!(take(&fake, &reporter), take(&fake, &reporter));
    assert!(one.is_ok() != other.is_ok() && start.elapsed().as_secs() >= 30);
    assert!(text(&reporter.take()[0]["text"]).contains(&first));

    let second = holder(&fake);
    assert!(stalled.hold(work(60)).await.unwrap_err().to_string().contains("lease over"));
    assert!(holder(&fake) == second && second != first);
}

#[tokio::test(start_paused = true)]
async fn work_goes_on_while_the_server_is_away_or_the_namespace_goes() {
    let (fake, reporter) = (with_namespace(), Listener::default());
    let (lease, api) = (take(&fake, &reporter).await.unwrap(), session(&fake, "", "stack: none").await.api);
    api.delete(&fake.all("Namespace")[0]).await.unwrap();
    lease.hold(work(60)).await.unwrap();

    fake.put(Object::namespace("demo").body);
    let lease = take(&fake, &reporter).await.unwrap();
    fake.fail("*", "/leases", 503);
    lease.hold(work(60)).await.unwrap();
    assert!(take(&fake, &reporter).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_user_without_the_right_is_warned_and_goes_on() {
    let (fake, reporter) = (with_namespace(), Listener::default());
    fake.fail("*", "/leases", 403);
    take(&fake, &reporter).await.unwrap().hold(work(60)).await.unwrap();
    assert_eq!(reporter.take()[0]["event"], "warning");
}

#[tokio::test]
async fn a_plan_from_an_older_record_and_a_lease_of_another_program_are_refused() {
    let (fake, reporter) = (with_namespace(), Listener::default());
    let planned = session(&fake, "", "stack: none").await;
    planned.clone().save(&planned.record_or_new()).await.unwrap();
    assert!(planned.lease(&reporter).await.err().unwrap().to_string().contains("after this plan"));
    assert_eq!(fake.all("Lease").len(), 0);

    let metadata = json!({ "name": "inspan-demo", "namespace": "demo" });
    fake.put(json!({ "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata }));
    assert!(take(&fake, &reporter).await.err().unwrap().to_string().contains("is not this cluster's"));
}
