//! Kubernetes' own scheduler, on an existing cluster or on k3s. Each job is an indexed Job.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use async_trait::async_trait;
use flate2::Compression;
use flate2::write::GzEncoder;
use inspan_core::health::Node;
use inspan_core::jobs::{Job, unfinished};
use inspan_core::kubernetes::health::{self, PodSnapshot};
use inspan_core::kubernetes::job::{self, Cursor, JobSpec};
use inspan_core::kubernetes::owned_by;
use inspan_core::kubernetes::plan::is_ours;
use inspan_core::objects::{Reference, merge, name, text};
use inspan_core::spec::kubernetes::{Pull, Volume};
use inspan_core::{Code, Problem, StackName, Work, tail};
use kube::api::LogParams;
use serde_json::{Value, json};

use super::{Hold, Scheduler, describe_shape, hold, no_endpoint};
use crate::error::at;
use crate::jobs::{NO_OUTPUT, Poll, Request, workdir};
use crate::kubernetes::api::Answer;
use crate::kubernetes::discovery::empty_nodes;
use crate::kubernetes::k3s::ApiServer;
use crate::kubernetes::secrets::with_data;
use crate::kubernetes::session::{KubeSession, core};
use crate::kubernetes::watch::TroubleTimers;
use crate::{Destination, Error, Reporter, Result, local};

/// On a node that `check --drain` cordoned: the reason.
const DRAINED: &str = "inspan/drained";

pub struct KubeJobs {
    /// Set on k3s.
    pub server: Option<ApiServer>,
    session: KubeSession,
    /// By pod. One offset cannot stand for many logs, so this remembers what it has given out.
    cursors: RefCell<BTreeMap<String, Cursor>>,
    timers: RefCell<TroubleTimers>,
}

impl KubeJobs {
    pub fn on(session: KubeSession) -> Self {
        Self { server: None, session, cursors: RefCell::default(), timers: RefCell::default() }
    }

    /// Oldest first, with their pods.
    async fn objects(&self) -> Answer<(Vec<Value>, PodSnapshot)> {
        let session = &self.session;
        let mut objects = session.api.list(&job::kind(), session.namespace(), &owned_by(session.name()), "").await?;
        // By the server's clock, since operators' may differ.
        let age = |job: &Value| (text(&job["metadata"]["creationTimestamp"]).to_owned(), name(job).to_owned());
        objects.sort_by_cached_key(age);
        Ok((objects, session.snapshot().await?))
    }

    async fn listed(&self) -> Answer<Vec<Job>> {
        self.objects().await.map(|(all, snapshot)| all.iter().map(|job| job::judge(job, &snapshot)).collect())
    }

    async fn stop_those_stuck(&self, objects: &[Value], snapshot: &PodSnapshot) -> Result<()> {
        for (object, troubles) in objects.iter().map(|object| (object, job::obstacles(object, snapshot))) {
            if self.timers.borrow_mut().has_certain(&troubles) {
                let stopped = job::stopped(Some(&health::describe(&troubles)));
                self.session.api.patch(&Reference::of(object), &stopped).await?;
            }
        }
        Ok(())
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
        let (mut cursors, mut lines) = (self.cursors.borrow().clone(), Vec::new());
        for pod in job::pods_of(id, snapshot).into_iter().filter(|pod| pod["status"]["phase"] != "Pending") {
            let cursor = cursors.entry(name(pod).to_owned()).or_default();
            let (container, since_time) = (Some("task".to_owned()), cursor.second().and_then(|time| time.parse().ok()));
            let options = LogParams { container, since_time, timestamps: true, ..LogParams::default() };
            let log = match self.session.api.log(self.session.namespace(), name(pod), &options).await {
                // The pod has gone, or never began.
                Err(error) if matches!(error.status, 400 | 404) => continue,
                log => log?,
            };
            let new = cursor.advance(&log, pod["status"]["phase"] != "Running");
            lines.extend(new.into_iter().map(|(time, line)| (time.to_owned(), line.to_owned())));
        }
        self.cursors.replace(cursors);
        lines.sort_by(|one, other| one.0.cmp(&other.0));
        Ok(lines.into_iter().flat_map(|(_, line)| line.into_bytes()).collect())
    }

    /// The Job comes first, so that it owns each part from the start, but stopped, so that no pod lacks a part.
    async fn create(&self, order: &JobSpec<'_>, parts: Vec<Value>) -> Answer<()> {
        let (api, mut job) = (&self.session.api, order.job().body);
        merge(&mut job, &job::stopped(Some("its submission did not finish")));
        let job = api.apply(&job, false).await?;
        let owner = json!({ "apiVersion": "batch/v1", "kind": "Job", "name": order.id, "uid": job["metadata"]["uid"] });
        for mut part in parts {
            part["metadata"]["ownerReferences"] = json!([owner]);
            if let Err(error) = api.apply(&part, false).await {
                return api.delete(&job).await.and(Err(error));
            }
        }
        api.patch(&Reference::of(&job), &job::stopped(None)).await
    }
}

#[async_trait(?Send)]
impl Scheduler for KubeJobs {
    async fn submit(&self, request: &Request, reporter: &dyn Reporter) -> Result<String> {
        let (session, settings) = (&self.session, &self.session.settings);
        request.refuse_slurm_flags("a job here is a Kubernetes Job")?;
        let no_image = || {
            Error::usage("a job on Kubernetes needs an image", "add --image, as in --image nvcr.io/nvidia/pytorch:TAG")
        };
        let image = request.image.as_ref().or(settings.job_image.as_ref()).ok_or_else(no_image)?;
        let needs_up = matches!(settings.volume, Some(Volume::Claim { .. } | Volume::Nfs { .. }))
            || matches!(settings.pull, Some(Pull::Login { .. }))
            || settings.fabric != Default::default();
        if needs_up && session.live().is_none() {
            return Err(session.definition.not_up().into());
        }
        let (mut count, wanted) = (request.node_count(settings.nodes), request.gpus_per_node.or(settings.gpus));
        let nodes = empty_nodes(&session.api).await?.filter(|_| !settings.autoscaling);
        let gpus = match &nodes {
            Some(nodes) => {
                let open = job::eligible(settings, nodes, wanted);
                wanted.map_or_else(|| job::check_gpus_answer(&open), |_| Ok(()))?;
                // "All" of a cluster's own machines leaves out a head that has no GPU.
                if session.definition.cluster.target.is_machines() {
                    count = request.node_count(open.len().max(1) as u32);
                }
                request.fit(open.iter().map(|node| (node.name.as_str(), node.gpus())), count, wanted, "the cluster")?
            }
            None => wanted.ok_or_else(|| Error::usage("no node tells how many GPUs it has", "add --gpus-per-node"))?,
        };
        // Ids sort by age.
        let id = format!("job-{:x}{}", local::now_in_milliseconds(), local::random_hex(1)?);
        let order = JobSpec {
            cluster: session.name(),
            settings,
            id: &id,
            name: &request.job_name(),
            image,
            words: &request.words,
            nodes: count,
            nodelist: &request.nodelist,
            gpus,
            restarts: request.restarts.unwrap_or(0),
            has_workdir: request.workdir.is_some(),
        };
        if let Some(nodes) = &nodes {
            order.check(nodes).map_err(|problem| problem.with_code(Code::DoesNotFit))?;
        }
        let mut env = request.env.clone();
        order.variables().into_iter().for_each(|(name, value)| env.offer(name, value));
        let variables = env.reveal().map(|(name, value)| (name, value.as_bytes()));
        let mut parts = [vec![with_data(&order.environment(), variables)], order.services()].concat();
        if let Some(folder) = &request.workdir {
            parts.push(with_data(&order.archive(), [(job::WORKDIR_KEY, &pack(folder)?[..])]));
        }
        reporter.stage(format!("Starting on {}", describe_shape(count, gpus)));
        // A detached job that can never start would keep its nodes from this one.
        if let Ok((earlier, snapshot)) = self.objects().await {
            self.stop_those_stuck(&earlier, &snapshot).await?;
        }
        match self.create(&order, parts).await {
            Err(error) if error.status == 404 => {
                Err(Problem { cause: error.message, ..session.definition.not_up() }.into())
            }
            created => Ok(created.map(|()| id.clone())?),
        }
    }

    async fn list(&self) -> Result<Vec<Job>> {
        Ok(self.listed().await?)
    }

    async fn poll(&self, id: &str, offset: u64) -> Result<Poll> {
        let (object, snapshot) = (self.object(id).await?, self.session.job_snapshot(id).await?);
        if offset == 0 {
            self.cursors.take();
        }
        let output = if offset == NO_OUTPUT { Vec::new() } else { self.output(id, &snapshot).await? };
        Ok(Poll { job: job::judge(&object, &snapshot), offset: offset + output.len() as u64, output })
    }

    async fn stop_if_stuck(&self, id: &str) -> Result<()> {
        self.stop_those_stuck(&[self.object(id).await?], &self.session.job_snapshot(id).await?).await
    }

    async fn cancel(&self, id: &str) -> Result<()> {
        Ok(self.session.api.patch(&Reference::of(&self.object(id).await?), &job::stopped(Some(job::CANCELLED))).await?)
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
        hold::as_root(&server.transport, include_str!("scripts/hold-k3s.sh"), nodes).await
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

fn pack(folder: &Path) -> Result<Vec<u8>> {
    let scratch = std::env::temp_dir();
    let file = tempfile::NamedTempFile::new().map_err(at(&scratch))?;
    let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::default()));
    workdir::add_to_tar(&mut archive, folder, Path::new("work"))?;
    let file = archive.into_inner().and_then(GzEncoder::finish).map_err(at(&scratch))?;
    let size = file.as_file().metadata().map_err(at(&scratch))?.len();
    if size > job::MAX_WORKDIR_BYTES {
        let (folder, size) = (folder.display(), size.div_ceil(1024));
        let cause = format!("{folder} packs to {size} KiB, over the 1000 KiB that Kubernetes can carry");
        return Err(Error::usage(
            cause,
            "list large files in .gitignore, or send the folder to /shared with `inspan cp`",
        ));
    }
    Ok(std::fs::read(file.path()).map_err(at(&scratch))?)
}
