//! `plan` and `up` on GKE: the cloud and the inside of the cluster as one plan, agreed to once.

use inspan_core::gke::Plan;
use inspan_core::preview::{Preview, describe_bill};
use inspan_core::problem::Problem;
use inspan_core::spec::Target;
use inspan_core::status::{State, Status};
use inspan_gke::Presence;

use super::OnGke;
use crate::error::{Error, Result};
use crate::kubernetes::OnKubernetes;
use crate::operator::{Agreed, Consent, Operator};
use crate::store::{Saved, Store};

pub(super) struct Draft<'a> {
    pub preview: Preview,
    cloud: Plan,
    /// If the cloud is as it should be, so that only the inside is left.
    inside: Option<OnKubernetes<'a>>,
    missing_secret: Option<Problem>,
}

impl<'a> OnGke<'a> {
    pub(super) async fn draft(&self, consent: Consent) -> Result<Draft<'a>> {
        let presence = self.connect().await;
        let inside = match &presence {
            Ok(Presence::Usable { share }) => Some(self.inside(share.clone())?),
            _ => None,
        };
        let work = match &inside {
            Some(inside) => inside.work().await?,
            None => Vec::new(),
        };
        let cloud = self.cloud.plan_up(&work).await;
        // An `up` that was interrupted may have left nodes that are still installing their drivers.
        let was_interrupted = self.saved_state(&self.store()?)? == Some(State::Provisioning);
        let is_settled = !was_interrupted && cloud.as_ref().is_ok_and(|plan| plan.changes.is_empty());
        let forecast = match (&inside, &cloud) {
            (Some(inside), Ok(_)) => inside.forecast(consent, !is_settled).await,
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
        Ok(Draft { preview, cloud, inside: inside.filter(|_| is_settled), missing_secret: forecast.missing_secret })
    }

    pub(super) async fn bring_up(&self, store: &Store, consent: Consent, operator: &dyn Operator) -> Result<Status> {
        self.refuse_to_move(store)?;
        let Draft { preview, cloud, inside, missing_secret } = self.draft(consent).await?;
        missing_secret.map_or(Ok(()), |problem| Err(Error::Usage(problem)))?;
        consent.covers(&preview)?;
        let operator = Agreed::ask(operator, &preview)?;
        if let Some(inside) = inside {
            return inside.converge(consent, &operator).await;
        }

        store.save(&Saved::new(self.definition, State::Provisioning, Vec::new()))?;
        match self.cloud.apply(&cloud, &|event| operator.report(event)).await {
            Ok(billed) => (&operator as &dyn Operator).stage(format!("Billed: {}", describe_bill(&billed))),
            Err(problems) => return store.set_state(State::Failed).map_err(Into::into).and(Err(problems.into())),
        }
        // The nodes are up and billed, so from here on a failure is a state of the cluster.
        self.install(consent, &operator).await.or_else(|error| {
            store.set_state(State::Degraded)?;
            Ok(Status::bare(&self.definition.cluster, State::Degraded, &error.to_string()))
        })
    }

    async fn install(&self, consent: Consent, operator: &dyn Operator) -> Result<Status> {
        let Presence::Usable { share } = self.connect().await? else {
            return Err(Problem::new("GKE no longer has the cluster as running", "see `inspan status`").into());
        };
        let inside = self.inside(share)?;
        inside.wait_for_nodes(operator).await?;
        inside.converge(consent, operator).await
    }

    /// Saving over a cluster elsewhere would leave it billed and forgotten, and a stack left behind would keep the GPUs.
    fn refuse_to_move(&self, store: &Store) -> Result<()> {
        let Some(Target::Gke(earlier)) = store.earlier_target(self.definition)? else { return Ok(()) };
        let (name, cloud) = (&self.definition.cluster.name, &earlier.cloud);
        let place = if cloud.context() != self.target.cloud.context() {
            format!("{} of {}", cloud.zone, cloud.project)
        } else if earlier.namespace() != self.target.namespace() {
            format!("the namespace {}", earlier.namespace())
        } else {
            return Ok(());
        };
        let fix = format!("undo that change, choose another name, or run `inspan down {name}` first");
        Err(Error::usage(format!("a cluster called `{name}` is up, in {place}"), fix))
    }
}
