//! The target `gke`: it makes a cluster in Google Cloud, and hands it to the target `kubernetes`.

mod down;
mod up;

use std::path::PathBuf;

use async_trait::async_trait;
use inspan_core::gke::{Problems, script};
use inspan_core::preview::Preview;
use inspan_core::problem::Problem;
use inspan_core::spec::Target;
use inspan_core::spec::gke::{GkeTarget, Share};
use inspan_core::status::{State, Status};
use inspan_gke::{Cloud, Gcloud, Presence};

use crate::access::Access;
use crate::backend::{Backend, Rendered};
use crate::check::{self, Inspection};
use crate::error::{Error, Result};
use crate::jobs::Scheduler;
use crate::kubernetes::{OnKubernetes, Source};
use crate::local;
use crate::operator::{Consent, Operator};
use crate::store::{Definition, Store};
use crate::tunnel::Destination;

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

    fn store(&self) -> Result<Store, Problem> {
        Store::of(&self.definition.cluster.name)
    }

    /// Named after the project and the region, since a file may describe a namesake elsewhere.
    fn credentials(&self) -> Result<PathBuf, Problem> {
        Ok(self.store()?.path(&format!("{}.kubeconfig", self.target.cloud.context())))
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
        if inside.answers().await || matches!(self.connect().await?, Presence::Usable { .. }) {
            return Ok(inside);
        }
        let cause = format!("the cluster `{}` is not up", self.definition.cluster.name);
        Err(Problem::new(cause, "run `inspan up` with its file").into())
    }

    /// The state that this machine last saw, if the live cluster that it knows by this name is this one.
    fn saved_state(&self, store: &Store) -> Result<Option<State>> {
        let Some(saved) = store.load_live()? else { return Ok(None) };
        let target = saved.definition()?.cluster.target;
        let is_this = matches!(target, Target::Gke(earlier) if earlier.cloud.context() == self.target.cloud.context());
        Ok(is_this.then_some(saved.state))
    }

    async fn observe(&self, saved: Option<State>) -> Result<Status> {
        let (state, detail) = match self.connect().await? {
            Presence::Usable { share } => match self.inside(share)?.installed_status().await? {
                Some(status) => return Ok(status),
                None => (
                    saved
                        .filter(|state| [State::Failed, State::Degraded].contains(state))
                        .unwrap_or(State::Provisioning),
                    "the cluster exists and is billed, and `up` has not finished".to_owned(),
                ),
            },
            Presence::Changing(state) => (State::Provisioning, format!("GKE has the cluster as {state}")),
            Presence::Broken(complaint) => (State::Failed, format!("the cluster is broken: {complaint}")),
            Presence::Absent => match saved {
                Some(state @ (State::Provisioning | State::Failed)) => {
                    (state, "`up` has not made the cluster; `down` removes what it did make".to_owned())
                }
                _ => (State::Terminated, format!("{} has no such cluster", self.target.cloud.project)),
            },
        };
        Ok(Status::bare(&self.definition.cluster, state, &detail))
    }
}

#[async_trait(?Send)]
impl Backend for OnGke<'_> {
    async fn plan(&self, consent: Consent, _operator: &dyn Operator) -> Result<Preview> {
        Ok(self.draft(consent).await?.preview)
    }

    async fn up(&self, consent: Consent, operator: &dyn Operator) -> Result<Status> {
        let store = self.store()?;
        let _lock = store.lock().await?;
        self.bring_up(&store, consent, &store.recording(operator)?).await
    }

    async fn status(&self) -> Result<Status> {
        let store = self.store()?;
        let status = self.observe(self.saved_state(&store)?).await?;
        if let Some(_lock) = store.try_lock().await?.filter(|_| self.definition.remembered) {
            store.set_state(status.state)?;
        }
        Ok(status)
    }

    async fn down(&self, consent: Consent, operator: &dyn Operator) -> Result<Status> {
        let store = self.store()?;
        let _lock = store.lock().await?;
        let status = self.take_down(consent, &store.recording(operator)?).await?;
        if self.saved_state(&store)?.is_some() {
            store.set_state(State::Terminated)?;
        }
        Ok(status)
    }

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

    async fn tunnel(&self) -> Result<Box<dyn Destination>> {
        self.reach().await?.tunnel().await
    }

    async fn inspect(&self, options: &check::Options, operator: &dyn Operator) -> Result<Box<dyn Inspection>> {
        self.reach().await?.inspect(options, operator).await
    }

    fn render(&self) -> Result<Vec<Rendered>> {
        let cloud = Rendered { path: "gcloud.sh".into(), text: script::render(&self.target.cloud) };
        Ok([cloud].into_iter().chain(self.inside_as_written()?.render()?).collect())
    }
}
