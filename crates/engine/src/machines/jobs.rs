//! Jobs on machines, through the head and whichever stack it runs.

use async_trait::async_trait;
use inspan_core::choice::Choice;
use inspan_core::health::Settings;
use inspan_core::jobs::Job;
use inspan_core::machines::fleet::Member;
use inspan_core::machines::stacks::ray::{DASHBOARD, TOKEN_PATH};
use inspan_core::problem::counted;
use inspan_core::spec::{Cluster, StackName};

use super::access::Nodes;
use crate::error::{Error, Result};
use crate::jobs::desk::{Desk, Folder};
use crate::jobs::ray::{Dashboard, DashboardTunnel};
use crate::jobs::{Poll, Request, Scheduler, bare, slurm};
use crate::operator::Operator;
use crate::tunnel::Destination;

pub struct HeadScheduler {
    stack: StackName,
    limits: Settings,
    nodes: Nodes,
    desk: Desk,
}

fn on_the_head() -> Dashboard {
    Dashboard { address: DASHBOARD.to_owned(), token_file: TOKEN_PATH.to_owned() }
}

pub async fn dashboard(cluster: &Cluster, nodes: Nodes) -> Result<Box<dyn Destination>> {
    if cluster.stack != StackName::Ray {
        let cause = format!("the stack `{}` has no service to reach", cluster.stack.word());
        return Err(Error::usage(cause, "for a port of your own, use `ssh -L` with `inspan ssh-config`"));
    }
    Ok(Box::new(DashboardTunnel { cluster: cluster.name.clone(), gate: nodes.gate().await?, dashboard: on_the_head() }))
}

impl HeadScheduler {
    pub async fn of(cluster: &Cluster, nodes: Nodes) -> Result<Self> {
        let gate = nodes.gate().await?;
        let candidates = [format!("/shared/inspan-$USER/{}", cluster.name), format!("~/inspan/{}", cluster.name)];
        let folder = Folder::locate(&gate, &[&candidates[0], &candidates[1]]).await?;
        let queue = (cluster.stack == StackName::Slurm).then_some("--all");
        let ray = (cluster.stack == StackName::Ray).then(on_the_head);
        Ok(Self {
            stack: cluster.stack,
            limits: cluster.check.clone(),
            nodes,
            desk: Desk::new(gate, folder, queue, ray),
        })
    }

    async fn submit_to_slurm(&self, request: &Request, operator: &dyn Operator) -> Result<String> {
        if let Some(why) = self.desk.folder.unshared.as_ref().filter(|_| self.nodes.target.hosts.len() > 1) {
            let cause = format!("the nodes do not share {}, where a job's log goes: {why}", self.desk.folder.path);
            return Err(Error::usage(cause, "give the cluster a /shared, or use sbatch through `inspan ssh`"));
        }
        let order = slurm::order(&self.desk, request, &request.placement, 1, None).await?;
        slurm::submit(&self.desk, request, &order, &self.limits, operator).await
    }

    async fn submit_bare(&self, request: &Request, members: &[(&str, u32)], operator: &dyn Operator) -> Result<String> {
        if request.restarts > Some(0) {
            return Err(Error::usage("--restarts needs a scheduler, and the stack is `none`", "use `stack: slurm`"));
        }
        let count = request.node_count(members.len() as u32);
        let gpus = request.fit(members.iter().copied(), count, request.gpus_per_node, "the cluster")?;
        let is_fit = |(name, own): &&(&str, u32)| {
            *own >= gpus && (request.nodelist.is_empty() || request.nodelist.iter().any(|listed| listed == name))
        };
        let chosen: Vec<String> = members.iter().filter(is_fit).take(count as usize).map(|own| own.0.into()).collect();
        operator.stage(format!("Starting on {}", counted(chosen.len(), "node")));
        bare::submit(&self.desk, request, &chosen, gpus).await
    }
}

#[async_trait(?Send)]
impl Scheduler for HeadScheduler {
    async fn submit(&self, request: &Request, operator: &dyn Operator) -> Result<String> {
        if self.stack == StackName::Slurm {
            return self.submit_to_slurm(request, operator).await;
        }
        request.refuse_slurm_flags(&format!("the stack is `{}`", self.stack.word()))?;
        let shape = |member: &Member| (member.node.to_string(), member.gpus as u32);
        let members: Vec<(String, u32)> = self.nodes.members().await?.iter().map(shape).collect();
        let members: Vec<(&str, u32)> = members.iter().map(|(name, gpus)| (name.as_str(), *gpus)).collect();
        match self.desk.ray.get() {
            Some(ray) => ray.submit(&self.desk, request, &members).await,
            None => self.submit_bare(request, &members, operator).await,
        }
    }

    async fn list(&self) -> Result<Vec<Job>> {
        Ok(self.desk.ledger().await?.jobs())
    }

    async fn poll(&self, id: &str, offset: u64) -> Result<Poll> {
        self.desk.poll(id, offset).await
    }

    async fn cancel(&self, id: &str) -> Result<()> {
        self.desk.cancel(id).await
    }
}
