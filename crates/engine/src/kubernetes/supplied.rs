//! What a target that supplies the cluster asks of it before and between its own changes.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use inspan_core::change::Action;
use inspan_core::kubernetes::pod::worker_pool;
use inspan_core::kubernetes::shape::{Shapes, open_to};
use inspan_core::kubernetes::{blueprint, plan};
use inspan_core::objects::item::Item;
use inspan_core::preview::Preview;
use inspan_core::problem::{Problem, counted};
use inspan_core::status::Status;
use tokio::process::Command;

use super::api::Api;
use super::survey::empty_nodes;
use super::{OnKubernetes, secrets};
use crate::error::Result;
use crate::local;
use crate::operator::{Consent, Operator};

/// A new node offers its GPUs only once it has installed their driver.
const DRIVER_TIME: Duration = Duration::from_secs(20 * 60);

/// What `up` would do inside a cluster.
pub(crate) struct Forecast {
    pub preview: Preview,
    /// `plan` can do without its value, and `up` cannot.
    pub missing_secret: Option<Problem>,
}

impl OnKubernetes<'_> {
    pub(crate) async fn answers(&self) -> bool {
        self.site().await.is_ok()
    }

    /// The ids of the jobs that would end with the cluster.
    pub(crate) async fn work(&self) -> Result<Vec<String>> {
        Ok(self.site().await?.work().await)
    }

    /// `None` while nothing is installed.
    pub(crate) async fn installed_status(&self) -> Result<Option<Status>> {
        let site = self.site().await?;
        Ok(if site.live().is_some() { Some(site.status().await?) } else { None })
    }

    /// With `nodes_change`, the request is not held against the nodes that are there now.
    pub(crate) async fn forecast(&self, consent: Consent, nodes_change: bool) -> Result<Forecast> {
        let mut site = self.site().await?;
        site.settings.autoscaling |= nodes_change;
        let mut draft = site.draft(consent).await?;
        if nodes_change {
            draft.preview.warnings.clear();
        }
        Ok(Forecast { preview: draft.preview, missing_secret: draft.missing_secret })
    }

    /// For a cluster that does not exist yet, so that what this machine lacks shows before anything is paid for.
    pub(crate) async fn forecast_from_nothing(&self) -> Result<Forecast> {
        let cluster = &self.definition.cluster;
        let items = blueprint::draw(cluster, &self.settings, &Shapes::assumed().under(&self.settings)).items;
        if items.iter().any(|item| matches!(item, Item::Release(_))) {
            local::output(Command::new("helm").arg("version"), "install Helm 3.8 or later").await?;
        }
        let (mut changes, mut missing_secret) = (Vec::new(), None);
        for item in &items {
            changes.push(match item {
                Item::Object(object) => {
                    missing_secret = missing_secret.or(secrets::filled(self.definition, object).err());
                    plan::change(&object.reference(), Action::Create, "")
                }
                Item::Release(release) => {
                    let chart = format!("{} {}", release.chart.name, release.chart.version);
                    plan::change(&release.reference(), Action::Install, chart)
                }
                Item::Manifest(manifest) => plan::change(&manifest.reference(), Action::Install, &manifest.location),
            });
        }
        // Slinky's two operators share a namespace.
        let mut seen = BTreeSet::new();
        changes.retain(|change| seen.insert(change.resource.clone()));
        Ok(Forecast { preview: Preview::bare(&cluster.name, changes), missing_secret })
    }

    /// Returns also if they do not come, since the checks that follow name each node and what it lacks.
    pub(crate) async fn wait_for_nodes(&self, operator: &dyn Operator) -> Result<()> {
        let (api, settings, start) = (Api::connect(&self.source).await?, &self.settings, Instant::now());
        let (wanted, mut said) = (settings.nodes as usize, None);
        while start.elapsed() < DRIVER_TIME {
            // A managed control plane is away for a moment when it grows.
            if let Ok(nodes) = empty_nodes(&api).await {
                let Some(nodes) = nodes else { break };
                let open = open_to(&worker_pool(settings), &nodes);
                let ready = open.iter().filter(|node| Some(node.gpus()) >= settings.gpus).count();
                if ready >= wanted {
                    break;
                }
                if said.replace(ready) != Some(ready) {
                    operator.stage(format!("Waiting for GPU drivers: {ready} of {} ready", counted(wanted, "node")));
                }
            }
            tokio::time::sleep((start.elapsed() / 10).clamp(Duration::from_millis(300), Duration::from_secs(5))).await;
        }
        Ok(())
    }
}
