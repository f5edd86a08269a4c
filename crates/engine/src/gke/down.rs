//! `down` on GKE. What is inside the cluster goes with it.

use inspan_core::preview::Preview;
use inspan_core::spec::StackName;
use inspan_core::status::{State, Status};
use inspan_gke::Presence;

use super::OnGke;
use crate::error::Result;
use crate::operator::{Agreed, Consent, Operator};

impl OnGke<'_> {
    pub(super) async fn take_down(&self, consent: Consent, operator: &dyn Operator) -> Result<Status> {
        let (cluster, inside) = (&self.definition.cluster, self.inside_as_written()?);
        // A cluster that cannot be asked is billed all the same, so --force must be able to remove it.
        let work = match self.connect().await {
            Ok(Presence::Usable { .. }) => inside.work().await.map(Some),
            other => other.map(|_| None),
        };
        let answers = matches!(work, Ok(Some(_)));
        let work = work.unwrap_or_else(|_| Some(vec!["unknown, since the cluster does not answer".to_owned()]));
        let plan = self.cloud.plan_down(&work.unwrap_or_default(), consent.delete_data).await?;
        let preview = Preview {
            warnings: plan.warnings.clone(),
            billed: plan.bill.clone(),
            ..Preview::bare(&cluster.name, plan.changes.clone())
        };
        consent.covers(&preview)?;
        let operator: &dyn Operator = &Agreed::ask(operator, &preview)?;

        // The disk with Slurm's queue goes only with its claim, and so only while the cluster is there.
        if consent.delete_data
            && answers
            && cluster.stack == StackName::Slurm
            && let Err(error) = inside.take_down(consent, operator).await
        {
            operator.warn(format!("the disk with Slurm's queue may stay: {error}"));
        }
        let billed = self.cloud.apply(&plan, &|event| operator.report(event)).await?;
        // If it stays, it holds no secret and leads nowhere.
        let _ = std::fs::remove_file(self.credentials()?);
        let lines = billed.iter().map(|billed| format!("\nstill billed: {billed}"));
        Ok(Status::bare(cluster, State::Terminated, &format!("it was taken down{}", lines.collect::<String>())))
    }
}
