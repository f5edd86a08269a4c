//! The target `kubernetes`, and the use of any cluster's API.
//!
//! [`OnKubernetes`] is the one way in: a target that supplies a cluster gives it a kubeconfig and [`Settings`], whose
//! `extras` and `worker_patches` carry whatever else that cluster needs.

mod access;
mod api;
mod draft;
mod helm;
mod helper;
pub mod images;
mod inspection;
mod jobs;
pub(crate) mod k3s;
mod kubeconfig;
pub(crate) mod link;
mod removal;
mod secrets;
mod site;
mod stack;
mod status;
mod supplied;
mod survey;
mod terminal;
mod up;
mod watch;

use std::path::PathBuf;

use async_trait::async_trait;
use inspan_core::kubernetes::render;
use inspan_core::preview::Preview;
use inspan_core::spec::kubernetes::{KubernetesTarget, Settings};
use inspan_core::spec::{StackName, Target};
use inspan_core::status::{State, Status};

use self::access::Pods;
use self::api::Api;
use self::jobs::PodJobs;
pub use self::kubeconfig::{Source, save as save_kubeconfig};
pub use self::link::relay;
use self::site::Site;
use crate::access::Access;
use crate::backend::{Backend, Rendered};
use crate::check::{self, Inspection};
use crate::error::{Error, Result};
use crate::jobs::Scheduler;
use crate::local;
use crate::operator::{Consent, Operator};
use crate::store::{Definition, Saved, Store};
use crate::tunnel::Destination;

/// The file in a cluster's local state that has the context which its first `up` found current.
const CONTEXT: &str = "context";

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
        let mut site = self.site().await?;
        let draft = site.draft(consent).await?;
        if let Some(problem) = draft.missing_secret {
            return Err(Error::Usage(problem));
        }
        consent.covers(&draft.preview)?;
        draft.preview.warnings.iter().for_each(|warning| operator.warn(warning));
        operator.ask(&draft.preview)?;

        local::write_whole(&store.path(CONTEXT), site.api.source.context.as_deref().unwrap_or_default().as_bytes())?;
        store.save(&Saved::new(self.definition, State::Installing, Vec::new()))?;
        let status = site.up(draft, operator).await?;
        store.set_state(status.state)?;
        Ok(status)
    }

    /// `down`, for a caller that holds that lock and keeps the local state.
    pub(crate) async fn take_down(&self, consent: Consent, operator: &dyn Operator) -> Result<Status> {
        self.site().await?.down(consent, operator).await
    }

    async fn site(&self) -> Result<Site> {
        let mut source = self.source.clone();
        let store = Store::of(&self.definition.cluster.name)?;
        // `kubectl config use-context` must not move a cluster.
        if source.context.is_none() && (self.definition.remembered || (self.is_saved_as(&store)? == Some(true))) {
            source.context = std::fs::read_to_string(store.path(CONTEXT)).ok();
        }
        Site::reach(self.definition, &self.settings, Api::connect(&source).await?).await
    }

    /// Whether the live cluster of this name is this one. `None` if there is none.
    fn is_saved_as(&self, store: &Store) -> Result<Option<bool>> {
        let Some(saved) = store.load_live()? else { return Ok(None) };
        let place = |own: &KubernetesTarget| (own.context.clone(), own.settings.namespace.clone());
        Ok(Some(match (&saved.definition()?.cluster.target, &self.definition.cluster.target) {
            (Target::Kubernetes(earlier), Target::Kubernetes(now)) => {
                let pinned = std::fs::read_to_string(store.path(CONTEXT)).ok();
                place(earlier) == place(now) || (pinned, earlier.settings.namespace.clone()) == place(now)
            }
            (earlier, now) => earlier.kind() == now.kind(),
        }))
    }
}

#[async_trait(?Send)]
impl Backend for OnKubernetes<'_> {
    async fn plan(&self, consent: Consent, _operator: &dyn Operator) -> Result<Preview> {
        Ok(self.site().await?.draft(consent).await?.preview)
    }

    async fn up(&self, consent: Consent, operator: &dyn Operator) -> Result<Status> {
        let name = &self.definition.cluster.name;
        let store = Store::of(name)?;
        let _lock = store.lock().await?;
        let operator: &dyn Operator = &store.recording(operator)?;
        if self.is_saved_as(&store)? == Some(false) {
            let cause = format!("a cluster called `{name}` is up, with another target, context or namespace");
            return Err(Error::usage(cause, format!("choose another name, or run `inspan down {name}` first")));
        }
        self.converge(consent, operator).await
    }

    async fn status(&self) -> Result<Status> {
        let status = self.site().await?.status().await?;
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
        if self.is_saved_as(&store)? == Some(true) {
            store.set_state(State::Terminated)?;
        }
        Ok(status)
    }

    async fn access(&self) -> Result<Box<dyn Access>> {
        Ok(Box::new(Pods::of(self.site().await?).await?))
    }

    async fn volume(&self) -> Result<Box<dyn Access>> {
        Ok(Box::new(Pods::none(self.site().await?)))
    }

    async fn scheduler(&self) -> Result<Box<dyn Scheduler>> {
        let site = self.site().await?;
        match site.stack() {
            StackName::None | StackName::Kubernetes => Ok(Box::new(PodJobs::on(site))),
            StackName::Ray | StackName::Slurm => Ok(Box::new(site.stack_scheduler().await?)),
        }
    }

    async fn tunnel(&self) -> Result<Box<dyn Destination>> {
        self.site().await?.tunnel().await
    }

    async fn kubeconfig(&self) -> Result<String> {
        kubeconfig::excerpt(&self.site().await?.api.source, &self.settings.namespace)
    }

    async fn inspect(&self, options: &check::Options, operator: &dyn Operator) -> Result<Box<dyn Inspection>> {
        Ok(Box::new(inspection::InPods::take(self.site().await?, options, operator).await?))
    }

    fn render(&self) -> Result<Vec<Rendered>> {
        let locate = |path: &str| self.definition.resolve(path).display().to_string();
        let files = render::files(&self.definition.cluster, &self.settings, &locate)?;
        Ok(files.into_iter().map(|(path, text)| Rendered { path: PathBuf::from(path), text }).collect())
    }
}
