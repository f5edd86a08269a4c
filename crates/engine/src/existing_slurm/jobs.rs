//! The scheduler of an existing Slurm cluster, which takes plain jobs, Ray in a batch job, and Ray jobs in the allocation.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use inspan_core::existing_slurm::ray_sub;
use inspan_core::health::Node;
use inspan_core::jobs::hang::Snapshot;
use inspan_core::jobs::record::Kind;
use inspan_core::jobs::{Job, Placement, command_line};
use inspan_core::spec::ray::check_mounts;
use inspan_core::{StackName, State, Work, join};

use super::session::{self, SlurmSession};
use crate::diagnose::hang::PySpy;
use crate::jobs::archive::JobArchive;
use crate::jobs::python::{self, Runtime};
use crate::jobs::{Poll, Pruned, Request};
use crate::schedulers::hold::Hold;
use crate::schedulers::ray_tunnel::DashboardTunnel;
use crate::schedulers::slurm::{self, Batch, JobSpec};
use crate::schedulers::{Scheduler, no_endpoint, ray, ray_tasks, work_of};
use crate::{Access, Destination, Reporter, Result, Saved};

impl SlurmSession {
    /// Everything that can be refused before a job queues.
    pub async fn spec(&self, request: &Request) -> Result<JobSpec> {
        let placement = request.placement.over(&self.target.placement);
        // Without a login host, sbatch inherits this process's variables.
        let inherited = |name| std::env::var(name).ok().filter(|_| self.target.login.is_none());
        let variable =
            |name| request.env.get(name).map(str::to_owned).or_else(|| inherited(name)).filter(|_| self.has_ray());
        variable("MOUNTS").as_deref().map_or(Ok(()), check_mounts)?;
        self.check_shared(variable("BASE_LOG_DIR").as_deref()).await?;
        let named = Request { name: request.name.clone().or(self.target.job_name.clone()), ..request.clone() };
        let mut spec = slurm::spec(
            &self.store,
            &named,
            &placement,
            request.usual_nodes(self.target.nodes as usize),
            self.target.gpus_per_node,
        )
        .await?;
        spec.arguments.splice(0..0, ray_sub::exclusive(&self.target, &placement).filter(|_| self.has_ray()));
        Ok(spec)
    }

    /// With no words in `request`, the cluster waits for jobs. `shape` then marks it as the allocation.
    pub async fn submit_ray(&self, request: &Request, spec: &JobSpec, shape: Option<&str>) -> Result<String> {
        let script = ray_sub::submitted(&self.definition.cluster, &self.target)?;
        let more = slurm::restarting(request, spec, &self.definition.cluster.check);
        let mut files = vec![("ray.sub", &*script)];
        files.extend(more.iter().map(|(name, text)| (*name, &**text)).chain(shape.map(|shape| ("shape", shape))));
        let kind = if shape.is_some() { Kind::Allocation } else { Kind::Slurm };
        files.extend(ray_tasks::FILES.into_iter().filter(|_| request.torchrun));
        let size = (spec.nodes, spec.gpus);
        let details = request.details(Some(size), &self.store.folder.start, request.env.get("INSPAN_VENV"));
        let archive = JobArchive::pack(kind, &request.job_name(), &details, &files, request.workdir.as_deref())?;
        let is_set = |name: &str| self.definition.cluster.ray.env.contains_key(name);
        // The allocation is no job. Those that run in it get their own.
        let mut env = if shape.is_some() { request.env.clone() } else { request.variables(&archive.token, is_set) };
        request.image.iter().for_each(|image| env.set("CONTAINER", image));
        env.list_in("RAY_SUB_VARIABLES");
        let command = match request.torchrun {
            true => {
                format!("python3 \"$INSPAN_RECORD/ray_tasks.py\" {}", join(ray_tasks::arguments(request, size, None)))
            }
            false => command_line(&request.words),
        };
        env.set("COMMAND", command);
        env.set("INSPAN_RECORD", self.store.record_path(&archive.token));
        env.offer("PYTHONUNBUFFERED", 1);
        if let Some(gpus) = request.gpus_per_node.or(self.target.gpus_per_node) {
            env.offer("GPUS_PER_NODE", gpus);
        }
        Batch { script: "ray.sub", output: "slurm.out", request, spec }.submit(&self.store, &archive, env).await
    }

    /// A file, a flag for sbatch, an image or restarts ask for a job of its own.
    fn reuses_allocation(&self, request: &Request) -> bool {
        self.has_ray()
            && self.live().is_some()
            && self.definition.remembered
            && request.placement == Placement::default()
            && request.restarts.is_none()
            && request.image.is_none()
    }

    /// So that `jobs` and `logs` know the name after `run FILE`.
    async fn remember(&self) -> Result<()> {
        let store = self.definition.store()?;
        if let Some(_lock) = store.try_lock()?.filter(|_| !self.definition.remembered)
            && store.load_live()?.is_none()
        {
            let state = if self.has_ray() && self.live().is_none() { State::Terminated } else { State::Ready };
            store.save(&Saved::new(&self.definition, state, Vec::new()))?;
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Scheduler for SlurmSession {
    async fn submit(&self, request: &Request, reporter: &dyn Reporter) -> Result<String> {
        if self.reuses_allocation(request) {
            let allocation = self.settled(reporter).await?;
            if let Some(ray) = allocation.as_ref().and_then(|allocation| allocation.ray.as_ref()) {
                let nodes: Vec<_> = ray.nodes.iter().map(|node| (node.name.clone(), node.gpus as u32)).collect();
                let dashboard = self.store.ray.get_or_init(|| session::dashboard(ray));
                let runtime = Runtime::RayOnSlurm { settings: &self.definition.cluster.ray, is_running: true };
                let environment = python::prepare(&self.store, request, runtime, reporter).await?;
                let cluster = &self.definition.cluster;
                return dashboard.submit(&self.store, cluster, request, &nodes, environment.as_ref()).await;
            }
        }
        let spec = self.spec(request).await?;
        self.remember().await?;
        if !self.has_ray() || request.interactive {
            return slurm::submit(&self.store, request, &spec, &self.definition.cluster.check, reporter).await;
        }
        let mut request = request.clone();
        let runtime = Runtime::RayOnSlurm { settings: &self.definition.cluster.ray, is_running: false };
        request.env.activate(python::prepare(&self.store, &request, runtime, reporter).await?.as_ref());
        reporter.stage(format!("Asking Slurm for {}, for a Ray cluster that ends with the job", spec.describe()));
        let id = self.submit_ray(&request, &spec, None).await?;
        let logs = request.env.get("BASE_LOG_DIR").unwrap_or(&self.store.folder.path);
        let is_token = id.starts_with("job-");
        let folder =
            if is_token { format!("{}/logs", self.store.record_path(&id)) } else { format!("{logs}/{id}-logs") };
        if request.array.is_none() {
            reporter.stage(format!("Its logs will be in {folder}"));
        }
        Ok(id)
    }

    async fn addresses(&self) -> Result<Vec<(String, String)>> {
        let ray = self.find_allocation().await?.and_then(|allocation| allocation.ray);
        Ok(ray.map(|ray| crate::diagnose::addresses(&ray.nodes)).unwrap_or_default())
    }

    async fn list(&self) -> Result<Vec<Job>> {
        self.store.list().await
    }

    async fn poll(&self, id: &str, offset: u64) -> Result<Poll> {
        self.store.poll(id, offset).await
    }

    async fn prune(&self, older_than: Duration, delete: bool) -> Result<Pruned> {
        self.store.prune(older_than, delete).await
    }

    async fn sample(&self, id: &str, py_spy: &PySpy<'_>) -> Result<Snapshot> {
        self.store.sample(id, self.live().map(|allocation| &*allocation.slurm_id), py_spy).await
    }

    async fn cancel(&self, id: &str) -> Result<()> {
        self.store.cancel(id).await
    }

    async fn enter(&self, access: &dyn Access, job: &Job, words: &[String], terminal: bool) -> Result<u8> {
        if self.store.index_of(&job.id).await?.records.last().is_some_and(|record| record.kind == Kind::Ray) {
            return access.ssh(job.nodelist.first().map(String::as_str), words, terminal).await;
        }
        let step = self.store.transport.open().await?.as_user(&slurm::entrance(&self.store, job, words), terminal);
        Err(inspan_process::exec(step).into())
    }

    /// The work of the allocation. Batch jobs do not end with it.
    async fn work(&self) -> Work {
        let Ok(ray) = self.ready_ray() else { return Work::Idle };
        work_of(session::dashboard(ray).work(&self.store).await)
    }

    async fn hold(&self, nodes: &[Node]) -> Result<Hold> {
        let head = self.ready_ray()?.nodes.first().map(|head| head.name.clone()).unwrap_or_default();
        let (words, opened) = (self.attach(&head, &ray::holding("python", nodes))?, self.store.transport.open().await?);
        let has_driver = self.work().await != Work::Idle;
        let mut hold = Hold::by(opened.as_user(&words, false)).await?;
        hold.busy.extend(has_driver.then_some(head));
        Ok(hold)
    }

    /// No allocation holds a drained node, so none is ever returned from here.
    async fn drained(&self) -> Result<BTreeMap<String, String>> {
        Ok(BTreeMap::new())
    }

    async fn drain(&self, node: &str, reason: Option<&str>) -> Result<()> {
        let doing = format!("drain {node}, which takes an operator's rights");
        self.store.transport.ask(&doing, slurm::DRAIN, &[node, reason.unwrap_or_default()]).await.map(drop)
    }

    async fn resume(&self, node: &str) -> Result<()> {
        let doing = format!("return {node}, which takes an operator's rights");
        self.store.transport.ask(&doing, slurm::RESUME, &[node]).await.map(drop)
    }

    fn endpoint(self: Box<Self>) -> Result<Box<dyn Destination>> {
        if !self.has_ray() {
            return no_endpoint(StackName::None);
        }
        let (cluster, dashboard) = (self.name().to_owned(), session::dashboard(self.ready_ray()?));
        Ok(Box::new(DashboardTunnel::new(cluster, Box::new(self.store.transport), dashboard)))
    }
}
