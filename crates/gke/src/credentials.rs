//! The way into the cluster, in a kubeconfig of inspan's own.

use std::io::{self, Write};
use std::path::Path;

use inspan_core::gke::plan::conflict;
use inspan_core::gke::{Command, Listing, Observation, Problems, preflight};
use inspan_core::spec::gke::Share;
use inspan_core::{Code, Problem};

use super::Cloud;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Presence {
    Absent,
    /// The cluster is being made or deleted. GKE's word for which.
    Changing(String),
    /// With GKE's reason.
    Broken(String),
    /// With what to mount at `/shared`.
    Usable {
        share: Option<Share>,
    },
}

impl Cloud<'_> {
    /// If the cluster is usable, replaces the file at `kubeconfig` with one for it alone.
    pub async fn connect(&self, kubeconfig: &Path) -> Result<Presence, Problems> {
        let settings = self.settings;
        let listings: Vec<Listing> =
            [Listing::Clusters].into_iter().chain(settings.filestore().map(|_| Listing::Filestores)).collect();
        let (mut observation, mut problems) = (Observation::default(), Problems::default());
        let unread = self.list(&listings, &mut observation).await;
        problems.extend(self.explain_unread(&unread, false));
        let Some(cluster) = observation.find(settings, &settings.cluster_id()) else {
            return problems.or(Presence::Absent);
        };
        problems.extend(conflict(settings, &cluster));
        problems.extend((!self.gcloud.has_auth_plugin()).then(preflight::missing_plugin));
        problems.or(())?;
        if cluster.is_coming_or_going() {
            return Ok(Presence::Changing(cluster.state().to_owned()));
        } else if !cluster.is_usable() {
            return Ok(Presence::Broken(cluster.complaint()));
        }

        let unwritable = |error: io::Error| {
            let cause = format!("cannot write {}: {error}", kubeconfig.display());
            Problem::new(Code::LocalFailure, cause, "check the folder and its free space")
        };
        // gcloud would merge into an old file, and split a path at any colon.
        let scratch = tempfile::tempdir().map_err(unwritable)?;
        let fresh = scratch.path().join("kubeconfig");
        let written = self.gcloud.read_with(&Command::credentials(settings), Some(&fresh)).await;
        written.map_err(|failure| failure.explain(settings, "get the cluster's credentials"))?;
        replace(kubeconfig, &fresh).map_err(unwritable)?;
        Ok(Presence::Usable { share: settings.share(observation.filestore_address(settings)) })
    }
}

/// In one step, and readable by its owner alone.
fn replace(path: &Path, source: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&std::fs::read(source)?)?;
    file.persist(&path).map(drop).map_err(|failed| failed.error)
}
