//! `status` on Kubernetes.

use inspan_core::kubernetes::status::{Observed, count_gpus};
use inspan_core::kubernetes::{Node, Record};
use inspan_core::{Choice, GpuCount, StackName, State, Status};

use super::discovery::empty_nodes;
use super::session::{KubeSession, core};
use super::watch;
use crate::schedulers::Head;
use crate::transport::Reach;
use crate::{Result, free_gpus};

impl KubeSession {
    pub async fn status(&self) -> Result<Status> {
        let cluster = &self.definition.cluster;
        let Some(record) = self.live() else {
            let kept = self.record.as_ref().map(|record| record.detail.clone());
            let detail = kept.unwrap_or_else(|| format!("inspan has nothing in the namespace {}", self.namespace()));
            return Ok(Status::bare(cluster, State::Terminated, &detail));
        };
        let judge = |observed: Observed| Status {
            stack: self.stack().word(),
            ..observed.judge(cluster, self.namespace(), record)
        };
        if record.groups.is_empty() {
            let all = empty_nodes(&self.api).await?;
            let status = judge(all.map(|all| Observed::of_nodes(&self.settings, &all)).unwrap_or_default());
            return Ok(Status { gpus: self.count_gpus().await.unwrap_or(status.gpus), ..status });
        }
        let mut status = judge(self.observe_pods(record).await?);
        if status.nodes.iter().any(|node| node.state == State::Ready)
            && let Ok(transport) = self.transport().await
        {
            match self.stack() {
                StackName::Ray => free_gpus::ask_ray(&transport, &self.ray().0, &mut status).await,
                _ => free_gpus::ask_slurm(&transport, &mut status).await,
            }
        }
        Ok(status)
    }

    /// A user who may not list every namespace's pods cannot know what they take.
    async fn count_gpus(&self) -> Option<GpuCount> {
        let (node, pod) = (core("Node"), core("Pod"));
        let unfinished = "status.phase!=Succeeded,status.phase!=Failed";
        let (nodes, pods) = tokio::join!(self.api.list(&node, "", "", ""), self.api.list(&pod, "", "", unfinished));
        let others: Vec<_> = pods.iter().flatten().collect();
        let all: Vec<Node> = nodes.ok()?.iter().map(|node| Node::read(node, &others)).collect();
        Some(count_gpus(&self.settings, &all, pods.is_ok()))
    }

    async fn observe_pods(&self, record: &Record) -> Result<Observed> {
        let snapshot = self.snapshot().await?;
        let health = snapshot.judge(&record.groups);
        let mut observed =
            Observed { nodes: snapshot.nodes(&record.groups), trouble: None, is_starting: !health.is_ready() };
        if !health.troubles.is_empty() {
            observed.trouble = Some(watch::explain(&self.api, self.namespace(), &health.troubles).await);
        } else if health.is_ready() && record.state == State::Ready && self.stack() == StackName::Slurm {
            observed.trouble =
                self.slurm_nodes().await.map(|known| observed.compare(&known)).err().map(|error| error.to_string());
        }
        Ok(observed)
    }
}
