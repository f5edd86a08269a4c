//! Jobs on plain Kubernetes and on k3s, each an indexed Job.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use async_trait::async_trait;
use flate2::Compression;
use flate2::write::GzEncoder;
use inspan_core::jobs::{Job, JobState};
use inspan_core::kubernetes::health::{self, Scene};
use inspan_core::kubernetes::job::{self, Cursor, Order};
use inspan_core::kubernetes::owned_by;
use inspan_core::kubernetes::plan::is_ours;
use inspan_core::objects::item::{Kind, Reference};
use inspan_core::objects::json::{name, text};
use inspan_core::problem::{Problem, counted, tail};
use inspan_core::spec::kubernetes::{Pull, Volume};
use serde_json::{Value, json};

use super::api::Answer;
use super::secrets::with_data;
use super::site::Site;
use super::survey::empty_nodes;
use super::watch::{self, Doubts};
use crate::error::{Error, Result, at};
use crate::jobs::{NO_OUTPUT, Poll, Request, Scheduler, workdir};
use crate::local;
use crate::operator::Operator;

pub struct PodJobs {
    site: Site,
    /// By pod. One offset cannot stand for many logs, so this remembers what it has given out.
    cursors: RefCell<BTreeMap<String, Cursor>>,
    doubts: RefCell<Doubts>,
}

fn kind() -> Kind {
    Kind::new("batch/v1", "Job")
}

impl PodJobs {
    pub fn on(site: Site) -> Self {
        Self { site, cursors: RefCell::default(), doubts: RefCell::default() }
    }

    pub async fn listed(site: &Site) -> Answer<Vec<Job>> {
        let mut objects = site.api.list(&kind(), site.namespace(), &owned_by(site.name()), "").await?;
        objects.sort_by(|one, other| name(one).cmp(name(other)));
        let scene = site.scene().await?;
        Ok(objects.iter().map(|object| job::judge(object, &scene)).collect())
    }

    async fn object(&self, id: &str) -> Result<Value> {
        let unknown = || Error::usage(format!("there is no job `{}`", tail(id, 1)), "`inspan jobs` lists them");
        if id.is_empty() || !id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(unknown());
        }
        let reference = Reference { kind: kind(), namespace: self.site.namespace().into(), name: id.into() };
        self.site.api.get(&reference).await?.filter(|found| is_ours(found, self.site.name())).ok_or_else(unknown)
    }

    /// Suspending ends its pods and keeps the Job, which says why.
    async fn stop(&self, object: &Value, why: &str) -> Answer<()> {
        let patch = json!({ "metadata": { "annotations": { job::STOPPED: why } }, "spec": { "suspend": true } });
        self.site.api.patch(&Reference::of(object), &patch).await
    }

    /// The lines of all its pods that were not given out before, by their times.
    async fn output(&self, id: &str, scene: &Scene) -> Result<Vec<u8>> {
        let (mut cursors, mut lines) = (self.cursors.borrow().clone(), Vec::new());
        for pod in job::pods_of(id, scene).into_iter().filter(|pod| pod["status"]["phase"] != "Pending") {
            let cursor = cursors.entry(name(pod).to_owned()).or_default();
            let since = cursor.second().unwrap_or_default();
            let log = match self
                .site
                .api
                .log(&Reference::of(pod), &[("container", "task"), ("timestamps", "true"), ("sinceTime", &since)])
                .await
            {
                // It has gone, or never began.
                Err(refusal) if matches!(refusal.code, 400 | 404) => continue,
                log => log?,
            };
            let new = cursor.advance(&log, pod["status"]["phase"] != "Running");
            lines.extend(new.into_iter().map(|(time, line)| (time.to_owned(), line.to_owned())));
        }
        self.cursors.replace(cursors);
        lines.sort_by(|one, other| one.0.cmp(&other.0));
        Ok(lines.into_iter().flat_map(|(_, line)| line.into_bytes()).collect())
    }

    /// The Job is made last, so that it never lacks a part, and then owns the rest.
    async fn create(&self, order: &Order<'_>, parts: Vec<Value>) -> Answer<()> {
        let (api, job) = (&self.site.api, order.job().body);
        api.apply(&job, true).await?;
        for part in &parts {
            api.apply(part, false).await?;
        }
        let made = api.apply(&job, false).await?;
        let owner =
            json!({ "apiVersion": "batch/v1", "kind": "Job", "name": order.id, "uid": made["metadata"]["uid"] });
        for part in &parts {
            api.patch(&Reference::of(part), &json!({ "metadata": { "ownerReferences": [owner] } })).await?;
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Scheduler for PodJobs {
    async fn submit(&self, request: &Request, operator: &dyn Operator) -> Result<String> {
        let (site, settings) = (&self.site, &self.site.settings);
        request.refuse_slurm_flags("a job here is a Kubernetes Job")?;
        let no_image = || {
            Error::usage("a job on Kubernetes needs an image", "add --image, as in --image nvcr.io/nvidia/pytorch:TAG")
        };
        let image = request.image.as_ref().or(settings.job_image.as_ref()).ok_or_else(no_image)?;
        let needs_up = matches!(settings.volume, Some(Volume::Claim { .. } | Volume::Nfs { .. }))
            || matches!(settings.pull, Some(Pull::Login { .. }))
            || settings.fabric != Default::default();
        if needs_up && site.live().is_none() {
            return Err(site.not_up().into());
        }
        let (mut count, wanted) = (request.node_count(settings.nodes), request.gpus_per_node.or(settings.gpus));
        let nodes = empty_nodes(&site.api).await?.filter(|_| !settings.autoscaling);
        let gpus = match &nodes {
            Some(nodes) => {
                let open = job::eligible(settings, nodes, wanted);
                // "All" of a cluster's own machines leaves out a head that has no GPU.
                if site.definition.cluster.target.is_machines() {
                    count = request.node_count(open.len().max(1) as u32);
                }
                request.fit(open.iter().map(|node| (node.name.as_str(), node.gpus())), count, wanted, "the cluster")?
            }
            None => wanted.ok_or_else(|| Error::usage("no node tells how many GPUs it has", "add --gpus-per-node"))?,
        };
        // Ids sort by age.
        let id = format!("job-{:x}{}", local::now_in_milliseconds(), local::random_hex(1)?);
        let order = Order {
            cluster: site.name(),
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
        nodes.as_deref().map_or(Ok(()), |nodes| order.check(nodes)).map_err(Error::Usage)?;
        let mut env = request.env.clone();
        order.variables().into_iter().for_each(|(name, value)| env.offer(name, value));
        let variables = env.reveal().map(|(name, value)| (name, value.as_bytes()));
        let mut parts = vec![with_data(&order.environment(), variables), order.service().body];
        if let Some(folder) = &request.workdir {
            parts.push(with_data(&order.parcel(), [(job::WORKDIR_KEY, &pack(folder)?[..])]));
        }
        operator.stage(format!(
            "Starting on {} with {} each",
            counted(count as usize, "node"),
            counted(gpus as usize, "GPU")
        ));
        match self.create(&order, parts).await {
            Err(refusal) if refusal.code == 404 => Err(Problem { cause: refusal.message, ..site.not_up() }.into()),
            created => Ok(created.map(|()| id.clone())?),
        }
    }

    async fn list(&self) -> Result<Vec<Job>> {
        Ok(Self::listed(&self.site).await?)
    }

    async fn poll(&self, id: &str, offset: u64) -> Result<Poll> {
        let (site, object) = (&self.site, self.object(id).await?);
        let scene = watch::scene(&site.api, site.namespace(), &format!("{}={id}", job::ID)).await?;
        let mut job = job::judge(&object, &scene);
        if job.state == JobState::Pending {
            // Having no room is how a job waits its turn. Anything else would hold its other nodes for ever.
            let placed = job::pods_of(id, &scene).into_iter().filter(|pod| !text(&pod["spec"]["nodeName"]).is_empty());
            let troubles: Vec<_> =
                placed.filter_map(|pod| scene.trouble(pod)).chain(job::refusal(&object, &scene)).collect();
            if self.doubts.borrow_mut().has_certain(&troubles) {
                job = Job { state: JobState::Failed, detail: health::describe(&troubles), ..job };
                self.stop(&object, &job.detail).await?;
            }
        }
        if offset == 0 {
            self.cursors.take();
        }
        let output = if offset == NO_OUTPUT { Vec::new() } else { self.output(id, &scene).await? };
        Ok(Poll { job, offset: offset + output.len() as u64, output })
    }

    async fn cancel(&self, id: &str) -> Result<()> {
        Ok(self.stop(&self.object(id).await?, job::CANCELLED).await?)
    }
}

fn pack(folder: &Path) -> Result<Vec<u8>> {
    let scratch = std::env::temp_dir();
    let file = tempfile::NamedTempFile::new().map_err(at(&scratch))?;
    let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::default()));
    workdir::add_to_tar(&mut archive, folder, Path::new("work"))?;
    let file = archive.into_inner().and_then(GzEncoder::finish).map_err(at(&scratch))?;
    match file.as_file().metadata().map_err(at(&scratch))?.len() {
        size if size > job::MAX_WORKDIR_BYTES => Err(Error::usage(
            format!(
                "{} packs to {} KiB, over the 1000 KiB that Kubernetes can carry",
                folder.display(),
                size.div_ceil(1024)
            ),
            "list large files in .gitignore, or send the folder to /shared with `inspan cp`",
        )),
        _ => Ok(std::fs::read(file.path()).map_err(at(&scratch))?),
    }
}
