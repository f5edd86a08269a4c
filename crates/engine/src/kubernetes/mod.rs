//! The target `kubernetes`, and the use of any cluster's API.
//!
//! [`OnKubernetes`] is the one way in: a target that supplies a cluster gives it a kubeconfig and [`Settings`], whose
//! `extras` and `worker_patches` carry whatever else that cluster needs.

mod access;
pub(crate) mod api;
pub(crate) mod discovery;
pub(crate) mod exec;
mod helm;
mod helper;
mod identity;
pub mod images;
pub(crate) mod inspection;
pub(crate) mod k3s;
mod kubeconfig;
mod lease;
mod lifecycle;
mod planning;
mod removal;
pub(crate) mod secrets;
pub(crate) mod session;
mod slinky;
mod stack;
mod status;
mod supplied;
mod terminal;
#[cfg(test)]
#[path = "../../tests/kubernetes/mod.rs"]
pub(crate) mod tests;
mod up;
pub(crate) mod watch;

use std::path::PathBuf;

use async_trait::async_trait;
use inspan_core::kubernetes::render;
use inspan_core::spec::kubernetes::{KubernetesTarget, Settings};

use self::access::Pods;
use self::api::Api;
pub use self::exec::relay;
pub use self::kubeconfig::{Source, save as save_kubeconfig};
use self::session::KubeSession;
use crate::check::{self, Inspection};
use crate::{Access, Backend, Definition, Rendered, Reporter, Result, Scheduler};

pub struct OnKubernetes<'a> {
    pub definition: &'a Definition,
    pub source: Source,
    pub settings: Settings,
}

impl<'a> OnKubernetes<'a> {
    pub fn existing(definition: &'a Definition, target: &KubernetesTarget) -> Self {
        let kubeconfig = target.kubeconfig.as_deref().map(|path| definition.resolve(path));
        let source = Source { kubeconfig, context: target.context.clone() };
        Self { definition, source, settings: target.settings.clone() }
    }

    pub(crate) async fn session(&self) -> Result<KubeSession> {
        let source = self.pinned_source(&self.definition.store()?).await?;
        KubeSession::reach(self.definition, &self.settings, Api::connect(&source).await?).await
    }
}

#[async_trait(?Send)]
impl Backend for OnKubernetes<'_> {
    async fn access(&self) -> Result<Box<dyn Access>> {
        let session = self.session().await?;
        Ok(Box::new(Pods { snapshot: Some(session.snapshot().await?), session }))
    }

    async fn volume(&self) -> Result<Box<dyn Access>> {
        Ok(Box::new(Pods { session: self.session().await?, snapshot: None }))
    }

    async fn scheduler(&self) -> Result<Box<dyn Scheduler>> {
        Ok(self.session().await?.scheduler())
    }

    async fn kubeconfig(&self) -> Result<String> {
        kubeconfig::excerpt(&self.session().await?.api.source, &self.settings.namespace)
    }

    async fn inspect(&self, options: &check::Options, reporter: &dyn Reporter) -> Result<Box<dyn Inspection>> {
        Ok(Box::new(inspection::InPods::take(self.session().await?, options, reporter).await?))
    }

    fn render(&self) -> Result<Vec<Rendered>> {
        let locate = |path: &str| self.definition.resolve(path).display().to_string();
        let files = render::files(&self.definition.cluster, &self.settings, &locate)?;
        let files = files.into_iter().map(|(path, text)| Rendered { path: PathBuf::from(path), text });
        Ok(files.chain(Rendered::ray_sub(&self.definition.cluster)?).collect())
    }
}
