//! The targets `ssh` and `sandbox`: machines that inspan sets up itself.

mod access;
mod admission;
mod conclusion;
mod discovery;
mod down;
mod exec;
mod execute;
mod guest;
mod head;
mod hosts;
mod inspection;
pub mod maintenance;
mod members;
mod reboot;
mod status;
mod up;

use async_trait::async_trait;
use inspan_core::Status;
use inspan_core::machines::NodeObservation;
use inspan_core::machines::fleet::membership;
use inspan_core::machines::stacks::k3s;
use inspan_core::spec::{self, Host, SandboxTarget, SshTarget, StackName};

use self::access::Nodes;
use self::head::HeadNode;
pub use self::hosts::Machines;
use crate::backend::no_kubernetes;
use crate::check::{self, Inspection};
use crate::kubernetes::inspection::InPods;
use crate::kubernetes::k3s::ApiServer;
use crate::lifecycle::{Approved, Context, Proposal, Run, Target};
use crate::schedulers::{self, Scheduler};
use crate::ssh::Role;
use crate::{Access, Backend, Connection, Definition, Error, Rendered, Reporter, Result, Sandbox, Saved, Transport};

pub struct OwnMachines<'a> {
    pub definition: &'a Definition,
    pub source: Source<'a>,
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Listed(&'a SshTarget),
    Sandbox(&'a SandboxTarget),
}

impl OwnMachines<'_> {
    pub(crate) async fn head(&self) -> Result<Transport> {
        Nodes::of(self).await?.transport().await
    }

    async fn api_server(&self) -> Result<ApiServer> {
        ApiServer::behind(self.head().await?, &self.definition.cluster.name).await
    }

    async fn scheduler_of(&self, stack: StackName) -> Result<Box<dyn Scheduler>> {
        let nodes = Nodes::of(self).await?;
        let transport = nodes.transport_as(Role::for_jobs(stack)).await?;
        let head = HeadNode { cluster: self.definition.cluster.clone(), transport, nodes };
        match schedulers::on(stack, head) {
            Some(scheduler) => Ok(scheduler),
            None => self.api_server().await?.scheduler(self.definition).await,
        }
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
impl Target for OwnMachines<'_> {
    type Up = up::Up;
    type Down = down::Down;

    fn definition(&self) -> &Definition {
        self.definition
    }

    async fn elsewhere(&self, earlier: &Definition) -> Result<Option<String>> {
        let heads = head(earlier).zip(head(self.definition));
        Ok(heads.filter(|(old, new)| old.place() != new.place()).map(|(old, _)| format!("with the head {old}")))
    }

    /// The same machine under a new address has its record to show.
    async fn has_moved(&self, earlier: &Definition) -> Result<bool> {
        let (Some(old), Some(machines)) = (head(earlier), self.machines().await?) else { return Ok(false) };
        let new = Connection::open(&machines.ssh, machines.head()).await?.gather().await?;
        if membership::membership(&new).is_some() {
            return Ok(true);
        }
        let cause = format!("the head is {old}, but the file now lists {} first", new.host);
        Err(membership::head_change(cause, &old.to_string()).into())
    }

    async fn plan_up(&self, context: &Context<'_>) -> Result<Proposal<up::Up>> {
        self.plan_machines(context).await
    }

    async fn apply_up(&self, plan: Approved<up::Up>, run: &Run<'_>) -> Result<Status> {
        self.bring_up(plan, run).await
    }

    async fn plan_down(&self, context: &Context<'_>) -> Result<Proposal<down::Down>> {
        self.plan_removal(context).await
    }

    async fn apply_down(&self, plan: Approved<down::Down>, run: &Run<'_>) -> Result<String> {
        Ok(down::take_down(plan, run).await?.to_owned())
    }

    async fn observe(&self, saved: Option<Saved>) -> Result<Status> {
        status::status(self, saved).await
    }
}

fn head(definition: &Definition) -> Option<&Host> {
    if let spec::Target::Ssh(target) = &definition.cluster.target { target.hosts.first() } else { None }
}

#[async_trait(?Send)]
impl Backend for OwnMachines<'_> {
    async fn access(&self) -> Result<Box<dyn Access>> {
        Ok(Box::new(Nodes::of(self).await?))
    }

    async fn access_for_copies(&self) -> Result<Box<dyn Access>> {
        Ok(Box::new(Nodes::unasked(self).await?))
    }

    async fn kubeconfig(&self) -> Result<String> {
        if self.definition.cluster.stack != StackName::Kubernetes {
            return Err(no_kubernetes());
        }
        Ok(self.api_server().await?.kubeconfig(k3s::PORT))
    }

    async fn scheduler(&self) -> Result<Box<dyn Scheduler>> {
        self.scheduler_of(self.definition.cluster.stack).await
    }

    async fn nodes_in(&self, list: &str) -> Result<Vec<String>> {
        let nodes = Nodes::of(self).await?;
        Ok(nodes.select(nodes.members().await?, Some(list))?.iter().map(|member| member.node.to_string()).collect())
    }

    async fn inspect(&self, options: &check::Options, reporter: &dyn Reporter) -> Result<Box<dyn Inspection>> {
        if self.definition.cluster.stack == StackName::Kubernetes && options.image.is_some() {
            let session = self.api_server().await?.session(self.definition).await?;
            return Ok(Box::new(InPods::take(session, options, reporter).await?));
        }
        Ok(Box::new(inspection::OnMachines::take(self, options, reporter).await?))
    }

    async fn facts(&self) -> Result<Vec<NodeObservation>> {
        let nodes = Nodes::of(self).await?;
        status::observations(&self.definition.cluster.name, &nodes.target, &nodes.remembered).await
    }

    fn render(&self) -> Result<Vec<Rendered>> {
        let cluster = &self.definition.cluster;
        let mut files = Vec::from_iter(Rendered::ray_sub(cluster)?);
        if let Some(settings) = &cluster.monitoring {
            let more = inspan_core::monitoring::files(&cluster.name, settings)?;
            files.extend(more.into_iter().map(|(path, text)| Rendered { path: path.into(), text }));
        }
        if files.is_empty() {
            let cause = "what machines are given depends on what they are, and `render` contacts nothing";
            let fix = "`plan` shows every file; `render` is for existing clusters, `stack: slurm` and `monitoring`";
            return Err(Error::unsupported(cause, fix));
        }
        Ok(files)
    }
}
