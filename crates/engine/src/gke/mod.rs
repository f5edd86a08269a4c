//! The target `gke`: it makes a cluster in Google Cloud, and hands it to the target `kubernetes`.

mod lifecycle;

use std::path::PathBuf;

use async_trait::async_trait;
use inspan_core::Problem;
use inspan_core::gke::{Problems, script};
use inspan_core::spec::gke::{GkeTarget, Share};
use inspan_gke::{Cloud, Gcloud, Presence};

use crate::check::{self, Inspection};
use crate::kubernetes::{OnKubernetes, Source};
use crate::{Access, Backend, Definition, Error, Rendered, Reporter, Result, Scheduler, local};

pub struct OnGke<'a> {
    definition: &'a Definition,
    target: &'a GkeTarget,
    cloud: Cloud<'a>,
}

impl From<Problems> for Error {
    fn from(problems: Problems) -> Self {
        Self::Problems(problems.0)
    }
}

impl<'a> OnGke<'a> {
    pub fn new(definition: &'a Definition, target: &'a GkeTarget) -> Self {
        Self { definition, target, cloud: Cloud::new(&target.cloud, Gcloud::from_environment()) }
    }

    /// Named after the project and the region, since a file may describe a namesake elsewhere.
    fn credentials(&self) -> Result<PathBuf, Problem> {
        Ok(self.definition.store()?.path(&format!("{}.kubeconfig", self.target.cloud.context())))
    }

    fn inside(&self, share: Option<Share>) -> Result<OnKubernetes<'a>> {
        let source = Source { kubeconfig: Some(self.credentials()?), context: Some(self.target.cloud.context()) };
        let settings = self.target.kubernetes(self.definition.cluster.stack, share);
        Ok(OnKubernetes { definition: self.definition, source, settings })
    }

    /// Without Filestore's address, which only what makes the volume needs.
    fn inside_as_written(&self) -> Result<OnKubernetes<'a>> {
        self.inside(self.target.cloud.share(None))
    }

    /// Asks Google Cloud, and renews the credentials.
    async fn connect(&self) -> Result<Presence> {
        let path = self.credentials()?;
        path.parent().map_or(Ok(()), local::make_private_folder)?;
        Ok(self.cloud.connect(&path).await?)
    }

    /// For everyday commands, which gcloud would slow down by seconds.
    async fn reach(&self) -> Result<OnKubernetes<'a>> {
        let inside = self.inside_as_written()?;
        if inside.session().await.is_ok() || matches!(self.connect().await?, Presence::Usable { .. }) {
            return Ok(inside);
        }
        Err(self.definition.not_up().into())
    }
}

#[async_trait(?Send)]
impl Backend for OnGke<'_> {
    async fn access(&self) -> Result<Box<dyn Access>> {
        self.reach().await?.access().await
    }

    async fn volume(&self) -> Result<Box<dyn Access>> {
        self.reach().await?.volume().await
    }

    async fn kubeconfig(&self) -> Result<String> {
        self.reach().await?.kubeconfig().await
    }

    async fn scheduler(&self) -> Result<Box<dyn Scheduler>> {
        self.reach().await?.scheduler().await
    }

    async fn inspect(&self, options: &check::Options, reporter: &dyn Reporter) -> Result<Box<dyn Inspection>> {
        self.reach().await?.inspect(options, reporter).await
    }

    fn render(&self) -> Result<Vec<Rendered>> {
        let cloud = Rendered { path: "gcloud.sh".into(), text: script::render(&self.target.cloud) };
        Ok([cloud].into_iter().chain(self.inside_as_written()?.render()?).collect())
    }
}
