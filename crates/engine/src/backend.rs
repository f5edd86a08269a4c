//! What every target can do. A target implements `lifecycle::Target` and [`Backend`], and has one arm in
//! [`Definition::backend`].

use std::path::PathBuf;

use async_trait::async_trait;
use inspan_core::existing_slurm::ray_sub;
use inspan_core::machines::NodeObservation;
use inspan_core::spec::Target;
use inspan_core::{Cluster, StackName};

use crate::check::{self, Inspection};
use crate::existing_slurm::ExistingSlurm;
use crate::gke::OnGke;
use crate::kubernetes::OnKubernetes;
use crate::lifecycle::Lifecycle;
use crate::machines::{OwnMachines, Source};
use crate::{Access, Definition, Error, Reporter, Result, Scheduler};

#[async_trait(?Send)]
pub trait Backend: Lifecycle {
    async fn access(&self) -> Result<Box<dyn Access>>;

    /// A copy asks a machine for nothing but its files, and so also works before there is a cluster.
    async fn access_for_copies(&self) -> Result<Box<dyn Access>> {
        self.access().await
    }

    /// The shared volume by itself, whether or not the cluster runs.
    async fn volume(&self) -> Result<Box<dyn Access>> {
        Err(Error::unsupported("--volume is for clusters on Kubernetes", "leave it out; the head has /shared"))
    }

    /// The text of a kubeconfig, which holds the keys to the cluster.
    async fn kubeconfig(&self) -> Result<String> {
        Err(no_kubernetes())
    }

    async fn scheduler(&self) -> Result<Box<dyn Scheduler>>;

    /// The nodes in a list such as `node-[0-3]`, as the scheduler names them. Never empty.
    async fn nodes_in(&self, list: &str) -> Result<Vec<String>> {
        crate::maintenance::named(list)
    }

    /// The nodes that `options` lists, or else the user's own, ready to be checked.
    async fn inspect(&self, options: &check::Options, reporter: &dyn Reporter) -> Result<Box<dyn Inspection>>;

    /// What each machine is, where inspan sets machines up. Also of those that `up` refused.
    async fn facts(&self) -> Result<Vec<NodeObservation>> {
        Ok(Vec::new())
    }

    /// Files for people to review and use without inspan. Contacts nothing, and holds no secret.
    fn render(&self) -> Result<Vec<Rendered>>;
}

pub(crate) fn no_kubernetes() -> Error {
    let fix = "`kubeconfig` is for `stack: kubernetes`, and the targets `kubernetes` and `gke`";
    Error::unsupported("this cluster has no Kubernetes", fix)
}

pub struct Rendered {
    /// Relative to the output folder.
    pub path: PathBuf,
    pub text: String,
}

impl Rendered {
    /// `ray.sub`, if the stack is a Slurm of inspan's own.
    pub(crate) fn ray_sub(cluster: &Cluster) -> Result<Option<Self>> {
        let text = (cluster.stack == StackName::Slurm).then(|| ray_sub::for_own_slurm(cluster)).transpose()?;
        Ok(text.map(|text| Self { path: "ray.sub".into(), text }))
    }
}

impl Definition {
    pub fn backend(&self) -> Box<dyn Backend + '_> {
        match &self.cluster.target {
            Target::Ssh(target) => Box::new(OwnMachines { definition: self, source: Source::Listed(target) }),
            Target::Sandbox(shape) => Box::new(OwnMachines { definition: self, source: Source::Sandbox(shape) }),
            Target::Slurm(target) => Box::new(ExistingSlurm { definition: self, target }),
            Target::Kubernetes(target) => Box::new(OnKubernetes::existing(self, target)),
            Target::Gke(target) => Box::new(OnGke::new(self, target)),
        }
    }
}
