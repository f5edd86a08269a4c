//! What every target can do. A target is one implementation of [`Backend`], and one arm in [`Definition::backend`].

use std::path::PathBuf;

use async_trait::async_trait;
use inspan_core::preview::Preview;
use inspan_core::spec::Target;
use inspan_core::status::Status;

use crate::access::Access;
use crate::adopted::AdoptedSlurm;
use crate::check::{self, Inspection};
use crate::error::{Error, Result};
use crate::gke::OnGke;
use crate::jobs::Scheduler;
use crate::kubernetes::OnKubernetes;
use crate::machines::OwnMachines;
use crate::operator::{Consent, Operator};
use crate::store::Definition;
use crate::tunnel::Destination;

#[async_trait(?Send)]
pub trait Backend {
    /// What `up` would change.
    async fn plan(&self, consent: Consent, operator: &dyn Operator) -> Result<Preview>;

    /// Converges the cluster and has it prove itself. A failure on a node is a `degraded` status, not an error.
    async fn up(&self, consent: Consent, operator: &dyn Operator) -> Result<Status>;

    /// Asks the cluster, and changes nothing on it.
    async fn status(&self) -> Result<Status>;

    async fn down(&self, consent: Consent, operator: &dyn Operator) -> Result<Status>;

    async fn access(&self) -> Result<Box<dyn Access>>;

    /// The shared volume by itself, whether or not the cluster runs.
    async fn volume(&self) -> Result<Box<dyn Access>> {
        Err(Error::usage("--volume is for clusters on Kubernetes", "leave it out; the head has /shared"))
    }

    /// The text of a kubeconfig, which holds the keys to the cluster.
    async fn kubeconfig(&self) -> Result<String> {
        Err(no_kubernetes())
    }

    async fn scheduler(&self) -> Result<Box<dyn Scheduler>>;

    async fn tunnel(&self) -> Result<Box<dyn Destination>>;

    /// The nodes that `options` lists, or else the user's own, ready to be checked.
    async fn inspect(&self, options: &check::Options, operator: &dyn Operator) -> Result<Box<dyn Inspection>>;

    /// Files for people to review and use without inspan. Contacts nothing, and holds no secret.
    fn render(&self) -> Result<Vec<Rendered>>;
}

pub(crate) fn no_kubernetes() -> Error {
    Error::usage(
        "this cluster has no Kubernetes",
        "`kubeconfig` is for `stack: kubernetes`, and the targets `kubernetes` and `gke`",
    )
}

pub struct Rendered {
    /// Relative to the output folder.
    pub path: PathBuf,
    pub text: String,
}

impl Definition {
    pub fn backend(&self) -> Box<dyn Backend + '_> {
        match &self.cluster.target {
            Target::Ssh(target) => Box::new(OwnMachines::listed(self, target)),
            Target::Sandbox(shape) => Box::new(OwnMachines::sandbox(self, shape)),
            Target::Slurm(target) => Box::new(AdoptedSlurm { definition: self, target }),
            Target::Kubernetes(target) => Box::new(OnKubernetes::existing(self, target)),
            Target::Gke(target) => Box::new(OnGke::new(self, target)),
        }
    }
}
