//! Jobs on an adopted cluster: plain ones, Ray in a batch job, and Ray jobs in the allocation.

use async_trait::async_trait;
use inspan_core::adopted::ray_sub;
use inspan_core::jobs::ledger::Kind;
use inspan_core::jobs::sbatch::Placement;
use inspan_core::jobs::{Job, command_line};
use inspan_core::spec::ray::check_mounts;
use inspan_core::status::State;

use super::site::{self, Site};
use crate::error::{Error, Result};
use crate::jobs::parcel::Parcel;
use crate::jobs::slurm::{self, Batch, Order};
use crate::jobs::{Poll, Request, Scheduler};
use crate::operator::Operator;
use crate::store::{Saved, Store};

impl Site {
    /// Everything that can be refused before a job queues.
    pub async fn order(&self, request: &Request) -> Result<Order> {
        let placement = request.placement.over(&self.target.placement);
        // Without a login host, sbatch inherits this process's variables.
        let inherited = |name| std::env::var(name).ok().filter(|_| self.target.login.is_none());
        let variable =
            |name| request.env.get(name).map(str::to_owned).or_else(|| inherited(name)).filter(|_| self.has_ray());
        variable("MOUNTS").as_deref().map_or(Ok(()), check_mounts).map_err(Error::Usage)?;
        self.check_shared(variable("BASE_LOG_DIR").as_deref()).await?;
        let named = Request { name: request.name.clone().or(self.target.job_name.clone()), ..request.clone() };
        let mut order =
            slurm::order(&self.desk, &named, &placement, self.target.nodes, self.target.gpus_per_node).await?;
        order.arguments.splice(0..0, ray_sub::exclusive(&self.target, &placement).filter(|_| self.has_ray()));
        Ok(order)
    }

    /// With no words in `request`, the cluster waits for jobs. `shape` then marks it as the allocation.
    pub async fn submit_ray(&self, request: &Request, order: &Order, shape: Option<&str>) -> Result<String> {
        let script = ray_sub::submitted(&self.definition.cluster, &self.target)?;
        let (more, mut env) = slurm::restarting(request, order, &self.definition.cluster.check);
        let mut files = vec![("ray.sub", &*script)];
        files.extend(more.iter().map(|(name, text)| (*name, &**text)).chain(shape.map(|own| ("shape", own))));
        let kind = if shape.is_some() { Kind::Allocation } else { Kind::Slurm };
        let parcel = Parcel::pack(kind, &request.job_name(), &files, request.workdir.as_deref())?;
        let record = self.desk.record_path(&parcel.token);
        env.set("RAY_SUB_VARIABLES", request.env.reveal().map(|(name, _)| name).collect::<Vec<_>>().join(" "));
        env.set("COMMAND", if shape.is_some() { String::new() } else { command_line(&request.words) });
        env.set("INSPAN_RECORD", &record);
        env.offer("PYTHONUNBUFFERED", 1);
        if let Some(gpus) = request.gpus_per_node.or(self.target.gpus_per_node) {
            env.offer("GPUS_PER_NODE", gpus);
        }
        let start = if request.workdir.is_some() { format!("{record}/work") } else { self.desk.folder.start.clone() };
        let batch = Batch { script: "ray.sub", output: "slurm.out", start: &start, arguments: &order.arguments };
        batch.submit(&self.desk, &parcel, &env).await
    }

    /// A file, a flag for sbatch, or restarts ask for a job of its own.
    fn reuses_allocation(&self, request: &Request) -> bool {
        self.has_ray()
            && self.live().is_some()
            && self.definition.remembered
            && request.placement == Placement::default()
            && request.restarts.is_none()
    }

    /// So that `jobs` and `logs` know the name after `run FILE`.
    async fn remember(&self) -> Result<()> {
        let store = Store::of(self.name())?;
        if let Some(_lock) = store.try_lock().await?.filter(|_| !self.definition.remembered)
            && store.load_live()?.is_none()
        {
            let state = if self.has_ray() && self.live().is_none() { State::Terminated } else { State::Ready };
            store.save(&Saved::new(&self.definition, state, Vec::new()))?;
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Scheduler for Site {
    async fn submit(&self, request: &Request, operator: &dyn Operator) -> Result<String> {
        if self.reuses_allocation(request) {
            let allocation = self.settled(operator).await?;
            if let Some(ray) = allocation.as_ref().and_then(|own| own.ray.as_ref()) {
                let nodes: Vec<(&str, u32)> = ray.nodes.iter().map(|node| (&*node.name, node.gpus as u32)).collect();
                return self.desk.ray.get_or_init(|| site::dashboard(ray)).submit(&self.desk, request, &nodes).await;
            }
        }
        let order = self.order(request).await?;
        self.remember().await?;
        if !self.has_ray() {
            return slurm::submit(&self.desk, request, &order, &self.definition.cluster.check, operator).await;
        }
        operator.stage(format!("Asking Slurm for {}, for a Ray cluster that ends with the job", order.describe()));
        let id = self.submit_ray(request, &order, None).await?;
        let logs = request.env.get("BASE_LOG_DIR").unwrap_or(&self.desk.folder.path);
        operator.stage(format!("Its logs will be in {logs}/{id}-logs"));
        Ok(id)
    }

    async fn list(&self) -> Result<Vec<Job>> {
        Ok(self.desk.ledger().await?.jobs())
    }

    async fn poll(&self, id: &str, offset: u64) -> Result<Poll> {
        self.desk.poll(id, offset).await
    }

    async fn cancel(&self, id: &str) -> Result<()> {
        self.desk.cancel(id).await
    }
}
