//! An existing Slurm cluster's part in `up`, `status` and `down`.

use std::time::Duration;

use async_trait::async_trait;
use inspan_core::existing_slurm::allocation::Allocation;
use inspan_core::existing_slurm::plan::AllocationPlan;
use inspan_core::existing_slurm::{judge_partition, ray_sub};
use inspan_core::{Preview, State, Status, spec};
use inspan_process::{Backoff, poll};

use super::ExistingSlurm;
use super::session::{self, SlurmSession};
use crate::jobs::{Request, Variables};
use crate::lifecycle::{Approved, Context, Proposal, Run, Target};
use crate::schedulers::slurm::{self, JobSpec};
use crate::{Definition, Reporter, Result, Saved, Scheduler, free_gpus};

pub struct SlurmPlan {
    session: SlurmSession,
    plan: AllocationPlan,
    /// `None` for `down`.
    wanted: Option<(Request, JobSpec)>,
}

#[async_trait(?Send)]
impl Target for ExistingSlurm<'_> {
    type Up = SlurmPlan;
    type Down = SlurmPlan;

    fn definition(&self) -> &Definition {
        self.definition
    }

    /// The allocation is found through the login and the folder, and would be lost to `down` if either changed.
    async fn elsewhere(&self, earlier: &Definition) -> Result<Option<String>> {
        let place = (&self.target.login, &self.target.folder);
        let is_here = matches!(&earlier.cluster.target, spec::Target::Slurm(old) if (&old.login, &old.folder) == place);
        Ok((!is_here).then(|| "with another login or folder".to_owned()))
    }

    async fn plan_up(&self, context: &Context<'_>) -> Result<Proposal<SlurmPlan>> {
        let session = SlurmSession::reach(self).await?;
        let env = if context.will_apply { Variables::gather(self.definition, &[])? } else { Variables::default() };
        let name = self.target.job_name.clone().unwrap_or_else(|| session.name().to_owned());
        let request = Request { name: Some(name), env, ..Request::default() };
        let spec = session.spec(&request).await?;
        SlurmPlan::propose(session, Some((request, spec))).await
    }

    async fn apply_up(&self, plan: Approved<SlurmPlan>, run: &Run<'_>) -> Result<Status> {
        let reporter = run.context.reporter;
        apply(&plan, reporter).await?;
        // The wait may take hours, and `down` must be able to end it.
        run.unlock();
        let allocation = plan.session.settled(reporter).await?;
        allocation.iter().filter_map(|held| held.ray.as_ref()?.warning.as_ref()).for_each(|text| reporter.warn(text));
        plan.session.judge(allocation.as_ref()).await
    }

    async fn plan_down(&self, _: &Context<'_>) -> Result<Proposal<SlurmPlan>> {
        SlurmPlan::propose(SlurmSession::reach(self).await?, None).await
    }

    async fn apply_down(&self, plan: Approved<SlurmPlan>, run: &Run<'_>) -> Result<String> {
        apply(&plan, run.context.reporter).await?;
        Ok(format!("it holds no allocation; batch jobs go on, and logs stay in {}", plan.session.store.folder.path))
    }

    async fn observe(&self, saved: Option<Saved>) -> Result<Status> {
        let session = SlurmSession::reach(self).await?;
        if self.definition.remembered && saved.is_none() && !session.has_ray() {
            return Ok(Status::bare(&self.definition.cluster, State::Terminated, "it was taken down"));
        }
        session.judge(session.allocation.as_ref()).await
    }
}

impl SlurmPlan {
    async fn propose(session: SlurmSession, wanted: Option<(Request, JobSpec)>) -> Result<Proposal<Self>> {
        let spec = wanted.as_ref().map(|(_, spec)| &spec.arguments[..]).filter(|_| session.has_ray());
        let script = spec.map(|_| ray_sub::submitted(&session.definition.cluster, &session.target)).transpose()?;
        let (place, work) = (session.store.transport.place(), session.work().await);
        let plan = AllocationPlan::new(&place, session.live(), &work, script.as_deref().zip(spec));
        let begins = wanted.as_ref().map(|_| (State::Provisioning, Vec::new()));
        Ok(Proposal {
            begins,
            ..Proposal::new(Preview::bare(session.name(), plan.changes()), Self { session, plan, wanted })
        })
    }
}

async fn apply(approved: &Approved<SlurmPlan>, reporter: &dyn Reporter) -> Result<()> {
    let SlurmPlan { session, plan, wanted } = &**approved;
    reporter.announce(&plan.changes());
    if let Some((change, id)) = &plan.release {
        reporter.stage(format!("Releasing job {id}"));
        reporter.step(change, session.store.cancel(id)).await?;
        // Only so that `status` agrees at once. Slurm may take minutes over a node that hangs.
        let has_ended =
            async || Result::<_>::Ok(session.find_allocation().await?.is_none_or(|old| !old.is_live()).then_some(()));
        poll(Backoff::millis(1000, 1000), Duration::from_secs(15), has_ended).await?;
    }
    if let Some(((change, shape), (request, spec))) = plan.submit.as_ref().zip(wanted.as_ref()) {
        let id = reporter.step(change, session.submit_ray(request, spec, Some(shape))).await?;
        reporter.stage(format!("Job {id} asks for {}. It stays queued if this is interrupted", spec.describe()));
    }
    Ok(())
}

impl SlurmSession {
    /// The allocation once Ray is ready in it, or it has ended.
    pub async fn settled(&self, reporter: &dyn Reporter) -> Result<Option<Allocation>> {
        let mut said = String::new();
        let look = async || {
            let allocation = self.find_allocation().await?;
            let Some(waiting) = allocation.as_ref().filter(|held| held.is_live() && held.ray.is_none()) else {
                return Result::<_>::Ok(Some(allocation));
            };
            let detail = waiting.status(&self.definition.cluster).stack_detail;
            if std::mem::replace(&mut said, detail) != said {
                reporter.stage(&said);
            }
            Ok(None)
        };
        Ok(poll(Backoff::millis(1000, 30_000), Duration::MAX, look).await?.flatten())
    }

    async fn judge(&self, allocation: Option<&Allocation>) -> Result<Status> {
        let cluster = &self.definition.cluster;
        if !self.has_ray() {
            let (nodes, place) = slurm::eligible(&self.store, &self.target.placement).await?;
            let mut status = judge_partition(cluster, &nodes, &place);
            free_gpus::ask_slurm(&self.store.transport, &mut status).await;
            return Ok(status);
        }
        let none = || Status::bare(cluster, State::Terminated, "it holds no allocation, so each `run` is a batch job");
        let mut status = allocation.map_or_else(none, |held| held.status(cluster));
        if let Some(ray) = allocation.and_then(|held| held.ray.as_ref()) {
            free_gpus::ask_ray(&self.store.transport, &session::dashboard(ray), &mut status).await;
        }
        Ok(status)
    }
}
