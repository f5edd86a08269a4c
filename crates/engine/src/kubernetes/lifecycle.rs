//! An existing Kubernetes cluster's part in `up`, `status` and `down`.

use async_trait::async_trait;
use inspan_core::kubernetes::{KubePlan, Teardown};
use inspan_core::{State, Status};

use super::session::KubeSession;
use super::{OnKubernetes, identity};
use crate::lifecycle::{Approved, Context, NOTHING_CHANGED, Proposal, Run, Target};
use crate::{Definition, Result, Saved};

#[async_trait(?Send)]
impl Target for OnKubernetes<'_> {
    type Up = (KubeSession, KubePlan);
    type Down = (KubeSession, Teardown);

    fn definition(&self) -> &Definition {
        self.definition
    }

    async fn elsewhere(&self, earlier: &Definition) -> Result<Option<String>> {
        let way = self.way_to(earlier, &self.definition.store()?.path("")).await?;
        Ok(way.is_none().then(|| identity::ELSEWHERE.to_owned()))
    }

    async fn plan_up(&self, context: &Context<'_>) -> Result<Proposal<Self::Up>> {
        let session = self.session().await?;
        let mut plan = session.plan_up(context.consent).await?;
        plan.missing_secret.take().filter(|_| context.will_apply).map_or(Ok(()), Err)?;
        Ok(Proposal::new(plan.preview.clone(), (session, plan)))
    }

    async fn apply_up(&self, plan: Approved<Self::Up>, run: &Run<'_>) -> Result<Status> {
        let ((mut session, plan), reporter) = (plan.into_plan(), run.context.reporter);
        session.make_namespace(&plan).await?;
        let lease = session.lease(reporter).await?;
        let work = async {
            identity::remember(&session.api.source, &self.definition.store()?.path("")).await?;
            // Saved only now, since another operator might have had the lease.
            let plan =
                Proposal { begins: Some((State::Installing, Vec::new())), ..Proposal::new(plan.preview.clone(), plan) };
            session.up(run.approve(plan, NOTHING_CHANGED)?.into_plan(), reporter).await
        };
        lease.hold(work).await
    }

    async fn plan_down(&self, context: &Context<'_>) -> Result<Proposal<Self::Down>> {
        let session = self.session().await?;
        session.plan_down(context.consent).await.map(|plan| Proposal::new(plan.preview.clone(), (session, plan)))
    }

    async fn apply_down(&self, plan: Approved<Self::Down>, run: &Run<'_>) -> Result<String> {
        let ((mut session, plan), reporter) = (plan.into_plan(), run.context.reporter);
        session.lease(reporter).await?.hold(session.down(plan, reporter)).await
    }

    async fn observe(&self, _: Option<Saved>) -> Result<Status> {
        self.session().await?.status().await
    }
}
