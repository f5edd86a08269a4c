//! The target `gke`: it makes a cluster in Google Cloud, and hands it to the target `kubernetes`.

mod down;
mod up;

use std::path::PathBuf;

use async_trait::async_trait;
use inspan_core::gke::{Problems, script};
use inspan_core::spec::gke::{GkeTarget, Share};
use inspan_core::{Code, Problem, State, Status, spec};
use inspan_gke::{Cloud, Gcloud, Presence};

use crate::access::Access;
use crate::check::{self, Inspection};
use crate::kubernetes::{OnKubernetes, Source};
use crate::lifecycle::{Approved, Context, Run, Target};
use crate::schedulers::Scheduler;
use crate::{Backend, Definition, Error, Rendered, Reporter, Result, Saved, local};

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
        if inside.answers().await || matches!(self.connect().await?, Presence::Usable { .. }) {
            return Ok(inside);
        }
        let cause = format!("the cluster `{}` is not up", self.definition.cluster.name);
        Err(Error::new(Code::NotUp, cause, "run `inspan up` with its file"))
    }
}

#[async_trait(?Send)]
impl<'a> Target for OnGke<'a> {
    type Up = up::Up<'a>;
    type Down = down::Down;

    fn definition(&self) -> &Definition {
        self.definition
    }

    async fn elsewhere(&self, earlier: &Definition) -> Result<Option<String>> {
        let spec::Target::Gke(earlier) = &earlier.cluster.target else { return Ok(None) };
        let cloud = &earlier.cloud;
        Ok((cloud.context() != self.target.cloud.context()).then(|| format!("in {} of {}", cloud.zone, cloud.project)))
    }

    async fn plan_up(&self, context: &Context<'_>) -> Result<Self::Up> {
        self.plan_both(context).await
    }

    async fn apply_up(&self, plan: Approved<Self::Up>, run: &Run<'_>) -> Result<Status> {
        self.bring_up(plan, run).await
    }

    async fn plan_down(&self, context: &Context<'_>) -> Result<Self::Down> {
        self.plan_removal(context.consent).await
    }

    async fn apply_down(&self, plan: Approved<Self::Down>, run: &Run<'_>) -> Result<String> {
        self.take_down(plan, run).await
    }

    async fn observe(&self, saved: Option<Saved>) -> Result<Status> {
        let saved = saved.map(|saved| saved.state);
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
