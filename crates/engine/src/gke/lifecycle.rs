//! GKE's part in `up`, `status` and `down`.
//!
//! The cloud and the inside of the cluster are one plan, agreed to once. On `down`, the inside goes with the cluster.

use async_trait::async_trait;
use inspan_core::gke::Plan;
use inspan_core::spec::{self, StackName};
use inspan_core::{Code, Preview, State, Status, Work, describe_bill};
use inspan_gke::Presence;

use super::OnGke;
use crate::kubernetes::OnKubernetes;
use crate::lifecycle::{Approved, Context, NOTHING_CHANGED, Proposal, Run, Target, name_taken};
use crate::{Definition, Error, Result, Saved};

pub struct Up<'a> {
    cloud: Plan,
    /// If the cloud is as it should be, so that only the inside is left.
    inside: Option<OnKubernetes<'a>>,
}

pub struct Down {
    cloud: Plan,
    is_usable: bool,
}

#[async_trait(?Send)]
impl<'a> Target for OnGke<'a> {
    type Up = Up<'a>;
    type Down = Down;

    fn definition(&self) -> &Definition {
        self.definition
    }

    async fn elsewhere(&self, earlier: &Definition) -> Result<Option<String>> {
        let spec::Target::Gke(earlier) = &earlier.cluster.target else { return Ok(None) };
        let cloud = &earlier.cloud;
        Ok((cloud.context() != self.target.cloud.context()).then(|| format!("in {} of {}", cloud.zone, cloud.project)))
    }

    async fn plan_up(&self, context: &Context<'_>) -> Result<Proposal<Self::Up>> {
        // A stack that is left behind in another namespace would keep the GPUs.
        if let Some(saved) = &context.saved
            && let spec::Target::Gke(earlier) = saved.definition()?.cluster.target
            && earlier.namespace() != self.target.namespace()
        {
            let place = format!("in the namespace {}", earlier.namespace());
            return Err(name_taken(&self.definition.cluster.name, &place));
        }
        let presence = self.connect().await;
        let inside = match &presence {
            Ok(Presence::Usable { share }) => Some(self.inside(share.clone())?),
            _ => None,
        };
        let work = match &inside {
            Some(inside) => inside.work().await,
            None => Work::Idle,
        };
        let cloud = self.cloud.plan_up(&work).await;
        // An `up` that was interrupted may have left nodes that are still installing their drivers.
        let was_interrupted = context.saved.as_ref().is_some_and(|saved| saved.state == State::Provisioning);
        let is_settled = !was_interrupted && cloud.as_ref().is_ok_and(|plan| plan.changes.is_empty());
        let forecast = match (&inside, &cloud) {
            (Some(inside), Ok(_)) => inside.forecast(context.consent, !is_settled).await,
            _ => self.inside_as_written()?.forecast_from_nothing().await,
        };
        let (cloud, forecast) = match (cloud, forecast) {
            (Err(one), Err(Error::Problems(other))) => return Err(Error::Problems([one.0, other].concat())),
            (cloud, forecast) => (cloud?, forecast?),
        };
        // Only now, since the plan meets most such trouble too, and tells it with all else that is missing.
        presence?;
        let cluster = &self.definition.cluster;
        let preview = Preview {
            warnings: [cloud.warnings.clone(), self.target.warnings(cluster), forecast.preview.warnings].concat(),
            billed: cloud.bill.clone(),
            ..Preview::bare(&cluster.name, [cloud.changes.clone(), forecast.preview.changes].concat())
        };
        forecast.missing_secret.filter(|_| context.will_apply).map_or(Ok(()), Err)?;
        let inside = inside.filter(|_| is_settled);
        let begins = inside.is_none().then(|| (State::Provisioning, Vec::new()));
        Ok(Proposal { begins, ..Proposal::new(preview, Up { cloud, inside }) })
    }

    async fn apply_up(&self, plan: Approved<Self::Up>, run: &Run<'_>) -> Result<Status> {
        let converge = async |inside: &OnKubernetes<'_>, so_far| {
            inside.apply_up(run.approve(inside.plan_up(&run.context).await?, so_far)?, run).await
        };
        if let Some(inside) = &plan.inside {
            return converge(inside, NOTHING_CHANGED).await;
        }
        let reporter = run.context.reporter;
        let billed = self.cloud.apply(&plan.cloud, &|event| reporter.report(event)).await?;
        reporter.stage(format!("Billed: {}", describe_bill(&billed)));
        let install = async {
            let Presence::Usable { share } = self.connect().await? else {
                let cause = "GKE no longer has the cluster as running";
                return Err(Error::new(Code::CloudFailed, cause, "see `inspan status`"));
            };
            let inside = self.inside(share)?;
            inside.wait_for_nodes(reporter).await?;
            converge(&inside, "only the cloud was changed").await
        };
        // The nodes are up and billed, so from here on a failure is a state of the cluster.
        install.await.or_else(|error| Ok(Status::bare(&self.definition.cluster, State::Degraded, &error.to_string())))
    }

    async fn plan_down(&self, context: &Context<'_>) -> Result<Proposal<Self::Down>> {
        let (cluster, inside) = (&self.definition.cluster, self.inside_as_written()?);
        // A cluster that cannot be asked is billed all the same, so --force must be able to remove it.
        let (work, is_usable) = match self.connect().await {
            Ok(Presence::Usable { .. }) => (inside.work().await, true),
            Ok(_) => (Work::Idle, false),
            Err(_) => (Work::Unknown("the cluster does not answer".to_owned()), false),
        };
        let plan = self.cloud.plan_down(&work, context.consent.delete_data).await?;
        let preview = Preview {
            warnings: plan.warnings.clone(),
            billed: plan.bill.clone(),
            ..Preview::bare(&cluster.name, plan.changes.clone())
        };
        Ok(Proposal::new(preview, Down { cloud: plan, is_usable }))
    }

    async fn apply_down(&self, plan: Approved<Self::Down>, run: &Run<'_>) -> Result<String> {
        let (inside, reporter) = (self.inside_as_written()?, run.context.reporter);
        let empty =
            async { inside.apply_down(run.approve(inside.plan_down(&run.context).await?, "it stays")?, run).await };
        // The disk with Slurm's queue goes only with its claim, and so only while the cluster is there.
        if run.context.consent.delete_data
            && plan.is_usable
            && self.definition.cluster.stack == StackName::Slurm
            && let Err(error) = empty.await
        {
            reporter.warn(format!("the disk with Slurm's queue may stay: {}", error.causes()));
        }
        let billed = self.cloud.apply(&plan.cloud, &|event| reporter.report(event)).await?;
        // If it stays, it holds no secret and leads nowhere.
        let _ = std::fs::remove_file(self.credentials()?);
        let lines = billed.iter().map(|billed| format!("\nstill billed: {billed}"));
        Ok(format!("it was taken down{}", lines.collect::<String>()))
    }

    async fn observe(&self, saved: Option<Saved>) -> Result<Status> {
        let saved = saved.map(|saved| saved.state);
        let (state, detail) = match self.connect().await? {
            Presence::Usable { share } => match self.inside(share)?.installed_status().await? {
                Some(status) => return Ok(status),
                None => {
                    let failed = saved.filter(|state| [State::Failed, State::Degraded].contains(state));
                    let detail = "the cluster exists and is billed, and `up` has not finished";
                    (failed.unwrap_or(State::Provisioning), detail.to_owned())
                }
            },
            Presence::Changing(state) => (State::Provisioning, format!("GKE has the cluster as {state}")),
            Presence::Broken(complaint) => (State::Failed, format!("the cluster is broken: {complaint}")),
            Presence::Absent => match saved {
                Some(state @ (State::Provisioning | State::Failed)) => {
                    (state, "`up` has not made the cluster; `down` removes what it did make".to_owned())
                }
                _ => (State::Terminated, format!("{} has no such cluster", self.target.cloud.project)),
            },
        };
        Ok(Status::bare(&self.definition.cluster, state, &detail))
    }
}
