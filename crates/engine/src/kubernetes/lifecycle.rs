//! An existing Kubernetes cluster's part in `up`, `status` and `down`.

use async_trait::async_trait;
use inspan_core::kubernetes::planner::{KubePlan, Teardown};
use inspan_core::machines::Member;
use inspan_core::{Preview, State, Status};

use super::session::KubeSession;
use super::{OnKubernetes, identity};
use crate::lifecycle::{Approved, Context, Planned, Run, Target};
use crate::{Definition, Result, Saved};

impl Planned for KubePlan {
    fn preview(&self) -> &Preview {
        &self.preview
    }

    fn begins(&self) -> Option<(State, Vec<Member>)> {
        Some((State::Installing, Vec::new()))
    }
}

/// Nothing is saved for it yet, since another operator may hold the lease.
impl Planned for (KubeSession, KubePlan) {
    fn preview(&self) -> &Preview {
        &self.1.preview
    }
}

impl Planned for (KubeSession, Teardown) {
    fn preview(&self) -> &Preview {
        &self.1.preview
    }
}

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

    async fn plan_up(&self, context: &Context<'_>) -> Result<Self::Up> {
        let session = self.session().await?;
        let mut plan = session.plan_up(context.consent).await?;
        let missing = plan.missing_secret.take().filter(|_| context.will_apply);
        missing.map_or(Ok((session, plan)), |problem| Err(problem.into()))
    }

    async fn apply_up(&self, plan: Approved<Self::Up>, run: &Run<'_>) -> Result<Status> {
        let ((mut session, plan), reporter) = (plan.into_inner(), run.context.reporter);
        session.make_namespace(&plan).await?;
        let lease = session.lease(reporter).await?;
        let work = async {
            identity::remember(&session.api.source, &self.definition.store()?.path("")).await?;
            session.up(run.approve(plan, "nothing was changed")?.into_inner(), reporter).await
        };
        lease.hold(work).await
    }

    async fn plan_down(&self, context: &Context<'_>) -> Result<Self::Down> {
        let session = self.session().await?;
        session.plan_down(context.consent).await.map(|plan| (session, plan))
    }

    async fn apply_down(&self, plan: Approved<Self::Down>, run: &Run<'_>) -> Result<String> {
        let ((mut session, plan), reporter) = (plan.into_inner(), run.context.reporter);
        session.lease(reporter).await?.hold(session.down(plan, reporter)).await
    }

    async fn observe(&self, _: Option<Saved>) -> Result<Status> {
        self.session().await?.status().await
    }
}
