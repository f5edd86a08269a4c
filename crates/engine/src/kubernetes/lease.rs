//! Keeps two machines from changing one cluster at once. It is taken only once a plan is agreed to.

use std::time::Duration;

use inspan_core::kubernetes::plan::is_ours;
use inspan_core::kubernetes::planner::foreign;
use inspan_core::objects::{Object, Reference, is_ending, text};
use inspan_core::{Code, Problem, tail};
use inspan_process::{Backoff, poll};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::api::{Answer, Api, ApiError, unless};
use super::session::KubeSession;
use crate::{Reporter, Result, local};

const DURATION: Duration = Duration::from_secs(30);
const RENEWAL: Duration = Duration::from_secs(5);

#[must_use]
pub struct Lease {
    api: Api,
    reference: Reference,
    holder: String,
    is_held: bool,
}

impl KubeSession {
    /// Refused if another has it, or has changed the record that the plan was made from.
    pub async fn lease(&self, reporter: &dyn Reporter) -> Result<Lease> {
        let reference =
            Reference::new("coordination.k8s.io/v1", "Lease", self.namespace(), &format!("inspan-{}", self.name()));
        let holder = format!("{} ({})", local::identity(), local::random_hex(4)?);
        let mut lease = Lease { api: self.api.clone(), reference, holder, is_held: false };
        match lease.take(self.name(), reporter).await {
            Ok(taken) => lease.is_held = taken.map(|()| true)?,
            // Without the namespace there is nothing to change.
            Err(error) if error.status == 404 => {}
            Err(error) if error.status == 403 => reporter.warn(format!("others are not locked out: {}", error.message)),
            Err(error) => return Err(error.into()),
        }
        let now = Self::reach(&self.definition, &self.settings, self.api.clone()).await;
        if now.as_ref().is_ok_and(|now| now.record == self.record) {
            return Ok(lease);
        }
        let cause = "someone else changed the cluster after this plan was made";
        let stale = Problem::new(Code::Locked, cause, "run the command again");
        lease.hold(async { now.and(Err(stale.into())) }).await
    }
}

impl Lease {
    /// Clocks differ, so a lease has expired only once it was seen unchanged for its whole duration.
    async fn take(&self, cluster: &str, reporter: &dyn Reporter) -> Answer<Result<(), Problem>> {
        let mut first: Option<(Value, Instant)> = None;
        let attempt = async || {
            let found = self.api.get(&self.reference).await?;
            if let Some(found) = &found {
                let holder = tail(text(&found["spec"]["holderIdentity"]), 1);
                if !is_ours(found, cluster) {
                    return Ok(Some(Err(foreign(&self.reference))));
                }
                let (spec, since) = first.get_or_insert_with(|| {
                    reporter
                        .stage(format!("Waiting up to {} s for the lease of {holder} to expire", DURATION.as_secs()));
                    (found["spec"].clone(), Instant::now())
                });
                if *spec != found["spec"] {
                    let cause = format!("{holder} is changing this cluster");
                    return Ok(Some(Err(Problem::new(Code::Locked, cause, "wait until that has ended"))));
                } else if since.elapsed() < DURATION {
                    return Ok(None);
                }
            }
            let new = Object::new(&self.reference, json!({ "spec": self.spec() })).owned_by(cluster).body;
            let taken = match &found {
                Some(found) => self.renew(found).await,
                None => self.api.create(&new).await.map(drop),
            };
            // With 409, another was quicker.
            Ok::<_, ApiError>(unless(409, taken)?.map(Ok))
        };
        Ok(poll(Backoff::millis(1000, 1000), Duration::MAX, attempt).await?.expect("the wait has no end"))
    }

    fn spec(&self) -> Value {
        let now = format!("{:.6}", Timestamp::now());
        json!({ "holderIdentity": self.holder, "leaseDurationSeconds": DURATION.as_secs(), "renewTime": now })
    }

    /// Refused if it is no longer as it was `found`.
    async fn renew(&self, found: &Value) -> Answer<()> {
        let metadata = json!({ "resourceVersion": found["metadata"]["resourceVersion"] });
        self.api.patch(&self.reference, &json!({ "metadata": metadata, "spec": self.spec() })).await
    }

    async fn if_held(&self) -> Answer<Option<Value>> {
        Ok(self.api.get(&self.reference).await?.filter(|found| found["spec"]["holderIdentity"] == self.holder))
    }

    /// False if another has taken it over.
    async fn keep(&self) -> Answer<bool> {
        match self.if_held().await? {
            Some(found) => self.renew(&found).await.map(|()| true),
            // `down` deletes it with the namespace.
            None => Ok(match self.api.get(&Object::namespace(&self.reference.namespace).reference()).await {
                Err(error) if error.status == 403 => false,
                namespace => namespace?.is_none_or(|namespace| is_ending(&namespace)),
            }),
        }
    }

    /// Renews it during `work` and releases it afterwards. Work that outlasts it, as on a laptop that slept, is stopped.
    pub async fn hold<T>(self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let lost = async {
            sleep(RENEWAL).await;
            while !matches!(timeout(2 * RENEWAL, self.keep()).await, Ok(Ok(false))) {
                sleep(RENEWAL).await;
            }
            let cause = "someone else took the cluster's lease over";
            Problem::new(Code::Locked, cause, "see `inspan status`, then run the command again")
        };
        let outcome = tokio::select! { outcome = work => outcome, lost = lost, if self.is_held => Err(lost.into()) };
        if let Ok(Some(found)) = self.if_held().await {
            // If it stays, it expires.
            let _ = self.api.delete(&found).await;
        }
        outcome
    }
}
