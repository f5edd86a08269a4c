//! The target `kubernetes`, and the use of any cluster's API.
//!
//! [`OnKubernetes`] is the one way in: a target that supplies a cluster gives it a kubeconfig and [`Settings`], whose
//! `extras` and `worker_patches` carry whatever else that cluster needs.

mod access;
mod api;
pub(crate) mod exec;
mod helm;
mod helper;
mod identity;
pub mod images;
mod inspection;
mod jobs;
pub(crate) mod k3s;
mod kubeconfig;
mod lease;
mod planning;
mod removal;
mod secrets;
mod session;
mod stack;
mod status;
mod supplied;
mod survey;
mod terminal;
#[cfg(test)]
#[path = "../../tests/kubernetes/mod.rs"]
pub(crate) mod tests;
mod up;
mod watch;

use std::path::PathBuf;

use async_trait::async_trait;
use inspan_core::kubernetes::{KubernetesTarget, Settings, render};
use inspan_core::plan::Preview;
use inspan_core::spec::StackName;
use inspan_core::status::{State, Status};

use self::access::Pods;
use self::api::Api;
pub use self::exec::relay;
use self::jobs::PodJobs;
pub use self::kubeconfig::{Source, save as save_kubeconfig};
use self::session::KubeSession;
use crate::access::Access;
use crate::backend::{Backend, Rendered};
use crate::check::{self, Inspection};
use crate::error::{Error, Result};
use crate::jobs::Scheduler;
use crate::operator::{Consent, Operator};
use crate::store::{Definition, Saved, Store};
use crate::tunnel::Destination;

pub struct OnKubernetes<'a> {
    pub definition: &'a Definition,
    pub source: Source,
    pub settings: Settings,
}

impl<'a> OnKubernetes<'a> {
    pub fn existing(definition: &'a Definition, target: &KubernetesTarget) -> Self {
        let kubeconfig = target.kubeconfig.as_deref().map(|path| definition.resolve(path));
        Self {
            definition,
            source: Source { kubeconfig, context: target.context.clone() },
            settings: target.settings.clone(),
        }
    }

    /// `up`, for a caller that holds the cluster's local lock.
    pub(crate) async fn converge(&self, consent: Consent, operator: &dyn Operator) -> Result<Status> {
        let store = Store::of(&self.definition.cluster.name)?;
        let mut session = self.session().await?;
        let plan = session.plan_up(consent).await?;
        if let Some(problem) = plan.missing_secret {
            return Err(Error::Usage(problem));
        }
        consent.covers(&plan.preview)?;
        plan.preview.warnings.iter().for_each(|warning| operator.warn(warning));
        operator.ask(&plan.preview)?;

        session.make_namespace(&plan).await?;
        let lease = session.lease(operator).await?;
        identity::remember(&session.api.source, &store.path("")).await?;
        store.save(&Saved::new(self.definition, State::Installing, Vec::new()))?;
        let status = lease.hold(session.up(plan, operator)).await?;
        store.set_state(status.state)?;
        Ok(status)
    }

    /// `down`, for a caller that holds that lock and keeps the local state.
    pub(crate) async fn take_down(&self, consent: Consent, operator: &dyn Operator) -> Result<Status> {
        let mut session = self.session().await?;
        let plan = session.plan_down(consent).await?;
        consent.covers(&plan.preview)?;
        operator.ask(&plan.preview)?;
        session.lease(operator).await?.hold(session.down(plan, operator)).await
    }

    async fn session(&self) -> Result<KubeSession> {
        let source = self.pinned_source(&Store::of(&self.definition.cluster.name)?).await?;
        KubeSession::reach(self.definition, &self.settings, Api::connect(&source).await?).await
    }

    /// Whether the live cluster of this name is this one. `None` if there is none.
    async fn is_saved_as(&self, store: &Store) -> Result<Option<bool>> {
        let Some(saved) = store.load_live()? else { return Ok(None) };
        self.is_same_cluster(&saved.definition()?, store).await.map(Some)
    }
}

#[async_trait(?Send)]
impl Backend for OnKubernetes<'_> {
    async fn plan(&self, consent: Consent, _operator: &dyn Operator) -> Result<Preview> {
        Ok(self.session().await?.plan_up(consent).await?.preview)
    }

    async fn up(&self, consent: Consent, operator: &dyn Operator) -> Result<Status> {
        let store = Store::of(&self.definition.cluster.name)?;
        let _lock = store.lock().await?;
        let operator: &dyn Operator = &store.recording(operator)?;
        if self.is_saved_as(&store).await? == Some(false) {
            return Err(self.elsewhere(&store));
        }
        self.converge(consent, operator).await
    }

    async fn status(&self) -> Result<Status> {
        let status = self.session().await?.status().await?;
        let store = Store::of(&status.name)?;
        if let Some(_lock) = store.try_lock().await?.filter(|_| self.definition.remembered) {
            store.set_state(status.state)?;
        }
        Ok(status)
    }

    async fn down(&self, consent: Consent, operator: &dyn Operator) -> Result<Status> {
        let store = Store::of(&self.definition.cluster.name)?;
        let _lock = store.lock().await?;
        let operator: &dyn Operator = &store.recording(operator)?;
        let status = self.take_down(consent, operator).await?;
        if self.is_saved_as(&store).await? == Some(true) {
            store.set_state(State::Terminated)?;
        }
        Ok(status)
    }

    async fn access(&self) -> Result<Box<dyn Access>> {
        Ok(Box::new(Pods::of(self.session().await?).await?))
    }

    async fn volume(&self) -> Result<Box<dyn Access>> {
        Ok(Box::new(Pods::none(self.session().await?)))
    }

    async fn scheduler(&self) -> Result<Box<dyn Scheduler>> {
        let session = self.session().await?;
        match session.stack() {
            StackName::None | StackName::Kubernetes => Ok(Box::new(PodJobs::on(session))),
            StackName::Ray | StackName::Slurm => Ok(Box::new(session.stack_scheduler().await?)),
        }
    }

    async fn tunnel(&self) -> Result<Box<dyn Destination>> {
        self.session().await?.tunnel().await
    }

    async fn kubeconfig(&self) -> Result<String> {
        kubeconfig::excerpt(&self.session().await?.api.source, &self.settings.namespace)
    }

    async fn inspect(&self, options: &check::Options, operator: &dyn Operator) -> Result<Box<dyn Inspection>> {
        Ok(Box::new(inspection::InPods::take(self.session().await?, options, operator).await?))
    }

    fn render(&self) -> Result<Vec<Rendered>> {
        let locate = |path: &str| self.definition.resolve(path).display().to_string();
        let files = render::files(&self.definition.cluster, &self.settings, &locate)?;
        Ok(files.into_iter().map(|(path, text)| Rendered { path: PathBuf::from(path), text }).collect())
    }
}
