//! What a target that supplies the cluster asks of it before and between its own changes.

use std::time::Duration;

use inspan_core::kubernetes::pod::worker_pool;
use inspan_core::kubernetes::shape::{Shapes, open_to};
use inspan_core::kubernetes::{KubePlan, blueprint, monitoring, plan};
use inspan_core::objects::Item;
use inspan_core::{Preview, Status, Work, counted};
use inspan_process::{Backoff, poll};
use tokio::process::Command;

use super::api::Api;
use super::discovery::empty_nodes;
use super::{OnKubernetes, secrets};
use crate::{Consent, Reporter, Result};

/// A new node offers its GPUs only once it has installed their driver.
const DRIVER_TIME: Duration = Duration::from_secs(20 * 60);

impl OnKubernetes<'_> {
    /// What would end with the cluster.
    pub(crate) async fn work(&self) -> Work {
        let Ok(session) = self.session().await else { return Work::Unknown("the cluster does not answer".to_owned()) };
        session.work().await
    }

    /// `None` while nothing is installed.
    pub(crate) async fn installed_status(&self) -> Result<Option<Status>> {
        let session = self.session().await?;
        Ok(if session.live().is_some() { Some(session.status().await?) } else { None })
    }

    /// With `nodes_change`, the request is not held against the nodes that are there now.
    pub(crate) async fn forecast(&self, consent: Consent, nodes_change: bool) -> Result<KubePlan> {
        let mut session = self.session().await?;
        session.settings.autoscaling |= nodes_change;
        let mut plan = session.plan_up(consent).await?;
        if nodes_change {
            plan.preview.warnings.clear();
        }
        Ok(plan)
    }

    /// For a cluster that does not exist yet, so that what this machine lacks shows before anything is paid for.
    pub(crate) async fn forecast_from_nothing(&self) -> Result<KubePlan> {
        let cluster = &self.definition.cluster;
        let items = blueprint::desired_objects(cluster, &self.settings, &Shapes::assumed().under(&self.settings)).items;
        if items.iter().any(|item| matches!(item, Item::Release(_))) {
            inspan_process::output(Command::new("helm").arg("version"), "install Helm 3.8 or later").await?;
        }
        let missing_secret = secrets::first_missing(self.definition, &items);
        let warnings = cluster.monitoring.iter().map(|_| monitoring::NO_OPERATOR.to_owned()).collect();
        Ok(KubePlan {
            preview: Preview { warnings, ..Preview::bare(&cluster.name, plan::from_nothing(&items)) },
            missing_secret,
            ..KubePlan::default()
        })
    }

    /// Returns also if they do not come, since the checks that follow name each node and what it lacks.
    pub(crate) async fn wait_for_nodes(&self, reporter: &dyn Reporter) -> Result<()> {
        let (api, settings) = (Api::connect(&self.source).await?, &self.settings);
        let (wanted, mut said) = (settings.nodes as usize, None);
        let look = async || {
            // A managed control plane is away for a moment when it grows.
            let Ok(nodes) = empty_nodes(&api).await else { return Ok(None) };
            let Some(nodes) = nodes else { return Ok(Some(())) };
            let open = open_to(&worker_pool(settings), &nodes);
            let ready = open.iter().filter(|node| Some(node.gpus()) >= settings.gpus).count();
            if ready < wanted && said.replace(ready) != Some(ready) {
                reporter.stage(format!("Waiting for GPU drivers: {ready} of {} ready", counted(wanted, "node")));
            }
            Ok((ready >= wanted).then_some(()))
        };
        poll(Backoff::millis(300, 5000), DRIVER_TIME, look).await.map(drop)
    }
}
