//! `down` on GKE. What is inside the cluster goes with it.

use inspan_core::gke::Plan;
use inspan_core::spec::StackName;
use inspan_core::{Preview, Work};
use inspan_gke::Presence;

use super::OnGke;
use crate::Result;
use crate::lifecycle::{Approved, Consent, Planned, Run, Target};

pub struct Down {
    preview: Preview,
    cloud: Plan,
    is_usable: bool,
}

impl Planned for Down {
    fn preview(&self) -> &Preview {
        &self.preview
    }
}

impl OnGke<'_> {
    pub(super) async fn plan_removal(&self, consent: Consent) -> Result<Down> {
        let (cluster, inside) = (&self.definition.cluster, self.inside_as_written()?);
        // A cluster that cannot be asked is billed all the same, so --force must be able to remove it.
        let (work, is_usable) = match self.connect().await {
            Ok(Presence::Usable { .. }) => (inside.work().await, true),
            Ok(_) => (Work::Idle, false),
            Err(_) => (Work::Unknown("the cluster does not answer".to_owned()), false),
        };
        let plan = self.cloud.plan_down(&work, consent.delete_data).await?;
        let preview = Preview {
            warnings: plan.warnings.clone(),
            billed: plan.bill.clone(),
            ..Preview::bare(&cluster.name, plan.changes.clone())
        };
        Ok(Down { preview, cloud: plan, is_usable })
    }

    pub(super) async fn take_down(&self, plan: Approved<Down>, run: &Run<'_>) -> Result<String> {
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
}
