//! `plan` and `up` on GKE: the cloud and the inside of the cluster as one plan, agreed to once.

use inspan_core::gke::Plan;
use inspan_core::machines::fleet::Member;
use inspan_core::{Code, Preview, State, Status, Work, describe_bill, spec};
use inspan_gke::Presence;

use super::OnGke;
use crate::kubernetes::OnKubernetes;
use crate::lifecycle::{Approved, Context, Planned, Run, Target, name_taken};
use crate::{Error, Result};

pub struct Up<'a> {
    preview: Preview,
    cloud: Plan,
    /// If the cloud is as it should be, so that only the inside is left.
    inside: Option<OnKubernetes<'a>>,
}

impl Planned for Up<'_> {
    fn preview(&self) -> &Preview {
        &self.preview
    }

    fn begins(&self) -> Option<(State, Vec<Member>)> {
        self.inside.is_none().then(|| (State::Provisioning, Vec::new()))
    }
}

impl<'a> OnGke<'a> {
    pub(super) async fn plan_both(&self, context: &Context<'_>) -> Result<Up<'a>> {
        // A stack that is left behind in another namespace would keep the GPUs.
        if let Some(saved) = &context.saved
            && let spec::Target::Gke(earlier) = saved.definition()?.cluster.target
            && earlier.namespace() != self.target.namespace()
        {
            return Err(name_taken(
                &self.definition.cluster.name,
                &format!("in the namespace {}", earlier.namespace()),
            ));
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
        let missing = forecast.missing_secret.filter(|_| context.will_apply);
        missing.map_or(Ok(Up { preview, cloud, inside: inside.filter(|_| is_settled) }), |problem| Err(problem.into()))
    }

    pub(super) async fn bring_up(&self, plan: Approved<Up<'_>>, run: &Run<'_>) -> Result<Status> {
        let converge = async |inside: &OnKubernetes<'_>, so_far| {
            inside.apply_up(run.approve(inside.plan_up(&run.context).await?, so_far)?, run).await
        };
        if let Some(inside) = &plan.inside {
            return converge(inside, "nothing was changed").await;
        }
        let reporter = run.context.reporter;
        let billed = self.cloud.apply(&plan.cloud, &|event| reporter.report(event)).await?;
        reporter.stage(format!("Billed: {}", describe_bill(&billed)));
        let install = async {
            let Presence::Usable { share } = self.connect().await? else {
                return Err(Error::new(
                    Code::CloudFailed,
                    "GKE no longer has the cluster as running",
                    "see `inspan status`",
                ));
            };
            let inside = self.inside(share)?;
            inside.wait_for_nodes(reporter).await?;
            converge(&inside, "only the cloud was changed").await
        };
        // The nodes are up and billed, so from here on a failure is a state of the cluster.
        install.await.or_else(|error| Ok(Status::bare(&self.definition.cluster, State::Degraded, &error.to_string())))
    }
}
