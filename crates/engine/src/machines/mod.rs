//! The targets `ssh` and `sandbox`: machines that inspan sets up itself.

mod access;
mod admission;
mod census;
mod conclusion;
mod down;
mod exec;
mod execute;
mod hosts;
mod inspection;
mod jobs;
mod reboot;
mod status;
mod survey;
mod up;

use async_trait::async_trait;
use inspan_core::machines::stacks::k3s;
use inspan_core::preview::Preview;
use inspan_core::spec::{SandboxTarget, SshTarget, StackName};
use inspan_core::status::Status;

use self::access::Nodes;
pub use self::hosts::Machines;
use self::jobs::HeadScheduler;
use crate::access::Access;
use crate::backend::{Backend, Rendered, no_kubernetes};
use crate::check::{self, Inspection};
use crate::error::{Error, Result};
use crate::jobs::Scheduler;
use crate::kubernetes::k3s::ApiServer;
use crate::operator::{Consent, Operator};
use crate::sandbox::Sandbox;
use crate::store::Definition;
use crate::tunnel::Destination;

pub struct OwnMachines<'a> {
    definition: &'a Definition,
    source: Source<'a>,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Listed(&'a SshTarget),
    Sandbox(&'a SandboxTarget),
}

impl<'a> OwnMachines<'a> {
    pub fn listed(definition: &'a Definition, target: &'a SshTarget) -> Self {
        Self { definition, source: Source::Listed(target) }
    }

    pub fn sandbox(definition: &'a Definition, shape: &'a SandboxTarget) -> Self {
        Self { definition, source: Source::Sandbox(shape) }
    }

    /// `None` with any other stack than Kubernetes.
    async fn api_server(&self) -> Result<Option<ApiServer>> {
        let cluster = &self.definition.cluster;
        if cluster.stack != StackName::Kubernetes {
            return Ok(None);
        }
        ApiServer::behind(Nodes::of(self).await?.gate().await?, &cluster.name).await.map(Some)
    }

    /// As they are now: `None` for a sandbox that does not exist.
    async fn machines(&self) -> Result<Option<Machines>> {
        match self.source {
            Source::Listed(target) => Machines::listed(self.definition, target).await.map(Some),
            Source::Sandbox(shape) => {
                let sandbox = Sandbox::find(&self.definition.cluster.name).await?;
                if sandbox.is_empty() { Ok(None) } else { Ok(Some(sandbox.machines(shape.nodes).await?)) }
            }
        }
    }
}

#[async_trait(?Send)]
impl Backend for OwnMachines<'_> {
    async fn plan(&self, consent: Consent, operator: &dyn Operator) -> Result<Preview> {
        up::plan(self, consent, operator).await
    }

    async fn up(&self, consent: Consent, operator: &dyn Operator) -> Result<Status> {
        up::up(self, consent, operator).await
    }

    async fn status(&self) -> Result<Status> {
        status::status(self).await
    }

    async fn down(&self, consent: Consent, operator: &dyn Operator) -> Result<Status> {
        down::down(self, consent, operator).await
    }

    async fn access(&self) -> Result<Box<dyn Access>> {
        Ok(Box::new(Nodes::of(self).await?))
    }

    async fn kubeconfig(&self) -> Result<String> {
        Ok(self.api_server().await?.ok_or_else(no_kubernetes)?.kubeconfig(k3s::PORT))
    }

    async fn scheduler(&self) -> Result<Box<dyn Scheduler>> {
        if let Some(server) = self.api_server().await? {
            return server.scheduler(self.definition).await;
        }
        Ok(Box::new(HeadScheduler::of(&self.definition.cluster, Nodes::of(self).await?).await?))
    }

    async fn tunnel(&self) -> Result<Box<dyn Destination>> {
        if let Some(server) = self.api_server().await? {
            return Ok(Box::new(server));
        }
        jobs::dashboard(&self.definition.cluster, Nodes::of(self).await?).await
    }

    async fn inspect(&self, options: &check::Options, operator: &dyn Operator) -> Result<Box<dyn Inspection>> {
        Ok(Box::new(inspection::Surveyed::take(self, options, operator).await?))
    }

    fn render(&self) -> Result<Vec<Rendered>> {
        let cause = "what machines are given depends on what they are, and `render` contacts nothing";
        Err(Error::usage(cause, "`inspan plan` shows every file; `render` is for existing clusters"))
    }
}
