//! Kubernetes' own scheduler, on an existing cluster or on k3s. Each job is an indexed Job.

mod sample;
mod submission;
mod upkeep;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use inspan_core::health::Node;
use inspan_core::jobs::hang::Snapshot;
use inspan_core::jobs::{Job, unfinished};
use inspan_core::kubernetes::health::PodSnapshot;
use inspan_core::kubernetes::job::output::{KEEPS, Reader};
use inspan_core::kubernetes::plan::is_ours;
use inspan_core::kubernetes::{job, owned_by};
use inspan_core::objects::{Reference, is_ending, name, text};
use inspan_core::{Code, StackName, Work, tail};
use kube::api::LogParams;
use serde_json::{Value, json};

use super::{Hold, Scheduler, hold, no_endpoint};
use crate::diagnose::hang::PySpy;
use crate::jobs::{NO_OUTPUT, Poll, Pruned, Request};
use crate::kubernetes::api::Answer;
use crate::kubernetes::k3s::ApiServer;
use crate::kubernetes::session::{KubeSession, core};
use crate::kubernetes::watch::TroubleTimers;
use crate::{Destination, Error, Reporter, Result};

/// On a node that `check --drain` cordoned: the reason.
const DRAINED: &str = "inspan/drained";

pub struct KubeJobs {
    /// Set on k3s.
    pub server: Option<ApiServer>,
    session: KubeSession,
    /// One offset cannot stand for many logs, so this remembers what it has given out.
    reader: RefCell<Reader>,
    timers: RefCell<TroubleTimers>,
}

impl KubeJobs {
    pub fn on(session: KubeSession) -> Self {
        Self { server: None, session, reader: RefCell::default(), timers: RefCell::default() }
    }

    /// Oldest first.
    async fn objects(&self) -> Answer<Vec<Value>> {
        let session = &self.session;
        let mut objects = session.api.list(&job::kind(), session.namespace(), &owned_by(session.name()), "").await?;
        // By the server's clock, since operators' may differ.
        let age = |job: &Value| (text(&job["metadata"]["creationTimestamp"]).to_owned(), name(job).to_owned());
        objects.sort_by_cached_key(age);
        Ok(objects)
    }

    async fn listed(&self) -> Answer<Vec<Job>> {
        let (all, snapshot) = (self.objects().await?, self.session.snapshot().await?);
        Ok(all.iter().map(|job| job::judge(job, &snapshot)).collect())
    }

    async fn keeper_pods(&self, id: &str) -> Answer<Vec<Value>> {
        self.session.api.list(&core("Pod"), self.session.namespace(), &format!("{KEEPS}={id}"), "").await
    }

    async fn object(&self, id: &str) -> Result<Value> {
        let unknown =
            || Error::new(Code::UnknownJob, format!("there is no job `{}`", tail(id, 1)), "`inspan jobs` lists them");
        if id.is_empty() || !id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(unknown());
        }
        let reference = Reference { kind: job::kind(), namespace: self.session.namespace().into(), name: id.into() };
        self.session.api.get(&reference).await?.filter(|found| is_ours(found, self.session.name())).ok_or_else(unknown)
    }

    /// The lines of all its pods that were not given out before, by their times.
    async fn output(&self, id: &str, snapshot: &PodSnapshot) -> Result<Vec<u8>> {
        let (session, mut reader) = (&self.session, self.reader.borrow().clone());
        let log = async |pod: &Value, container: &str, since_time| {
            let options =
                LogParams { container: Some(container.into()), since_time, timestamps: true, ..LogParams::default() };
            session.api.log(session.namespace(), name(pod), &options).await
        };
        let has_begun = |pod: &&Value| pod["status"]["phase"] != "Pending";
        for keeper in self.keeper_pods(id).await?.iter().filter(has_begun) {
            // It may be on a node that has died, while the job's own pods can be read.
            let kept = log(keeper, "keeper", reader.since(name(keeper))).await.unwrap_or_default();
            reader.read_keeper(name(keeper), &kept);
        }
        let (begun, pending): (Vec<_>, Vec<_>) = job::pods_of(id, snapshot).into_iter().partition(has_begun);
        // One may have begun and ended since the snapshot.
        let mut readable: Vec<&str> = pending.into_iter().filter(|pod| !is_ending(pod)).map(name).collect();
        for pod in begun {
            match log(pod, "task", reader.since(name(pod))).await {
                // The pod has gone, or never began.
                Err(error) if matches!(error.status, 400 | 404) || reader.has_kept(name(pod)) => continue,
                log => reader.read(name(pod), &log?, pod["status"]["phase"] != "Running"),
            }
            readable.extend((!is_ending(pod)).then_some(name(pod)));
        }
        let output = reader.take(|pod| readable.contains(&pod));
        self.reader.replace(reader);
        Ok(output)
    }
}

#[async_trait(?Send)]
impl Scheduler for KubeJobs {
    async fn submit(&self, request: &Request, reporter: &dyn Reporter) -> Result<String> {
        self.start(request, reporter).await
    }

    async fn list(&self) -> Result<Vec<Job>> {
        Ok(self.listed().await?)
    }

    async fn poll(&self, id: &str, offset: u64) -> Result<Poll> {
        let (object, snapshot) = (self.object(id).await?, self.session.job_snapshot(id).await?);
        if offset == 0 {
            self.reader.take();
        }
        let output = if offset == NO_OUTPUT { Vec::new() } else { self.output(id, &snapshot).await? };
        Ok(Poll { job: job::judge(&object, &snapshot), offset: offset + output.len() as u64, output })
    }

    async fn tend(&self, id: &str) -> Result<()> {
        let (object, snapshot) = (self.object(id).await?, self.session.job_snapshot(id).await?);
        self.tend_jobs(&[object], &snapshot).await
    }

    async fn prune(&self, _: Duration, _: bool) -> Result<Pruned> {
        let fix = format!("`kubectl delete job -n {} JOB` removes one, with its output", self.session.namespace());
        Err(Error::unsupported("a job here is a Kubernetes Job, and has no folder", fix))
    }

    async fn sample(&self, id: &str, py_spy: &PySpy<'_>) -> Result<Snapshot> {
        self.sample_pods(id, py_spy).await
    }

    async fn cancel(&self, id: &str) -> Result<()> {
        let object = self.object(id).await?;
        self.session.api.patch(&Reference::of(&object), &job::stopped(&object, job::CANCELLED)).await?;
        // It is cancelled, whatever becomes of the rest.
        let _ = (self.tend(id).await, self.admit().await);
        Ok(())
    }

    async fn work(&self) -> Work {
        let jobs = match self.listed().await {
            // Ray and Slurm need no right to Jobs, and pods show any that an earlier `stack: none` left.
            Err(error) if error.status == 403 && matches!(self.session.stack(), StackName::Ray | StackName::Slurm) => {
                self.session.snapshot().await.map(|snapshot| job::with_live_pods(&snapshot))
            }
            jobs => jobs.map(unfinished),
        };
        jobs.map_or_else(|_| Work::Unknown("Kubernetes does not list its Jobs".to_owned()), Work::of)
    }

    /// On an existing cluster, the check's own pods have the GPUs.
    async fn hold(&self, nodes: &[Node]) -> Result<Hold> {
        let Some(server) = &self.server else { return Ok(Hold::default()) };
        hold::as_root(&server.transport, include_str!("../scripts/hold-k3s.sh"), nodes).await
    }

    async fn drained(&self) -> Result<BTreeMap<String, String>> {
        let cordoned = self.session.api.list(&core("Node"), "", "", "spec.unschedulable=true").await?;
        let reason = |node: &Value| (name(node).into(), text(&node["metadata"]["annotations"][DRAINED]).into());
        Ok(cordoned.iter().map(reason).collect())
    }

    async fn drain(&self, node: &str, reason: Option<&str>) -> Result<()> {
        let patch = json!({ "metadata": { "annotations": { DRAINED: reason } }, "spec": { "unschedulable": reason.is_some() } });
        Ok(self.session.api.patch(&Reference::new("v1", "Node", "", node), &patch).await?)
    }

    fn endpoint(self: Box<Self>) -> Result<Box<dyn Destination>> {
        self.server.map_or_else(|| no_endpoint(StackName::None), |server| Ok(Box::new(server) as _))
    }
}
