//! `status` on Kubernetes.

use inspan_core::kubernetes::Record;
use inspan_core::kubernetes::status::Observed;
use inspan_core::{Choice, StackName, State, Status};

use super::discovery::empty_nodes;
use super::session::KubeSession;
use super::watch;
use crate::Result;

impl KubeSession {
    pub async fn status(&self) -> Result<Status> {
        let cluster = &self.definition.cluster;
        let Some(record) = self.live() else {
            let kept = self.record.as_ref().map(|record| record.detail.clone());
            let detail = kept.unwrap_or_else(|| format!("inspan has nothing in the namespace {}", self.namespace()));
            return Ok(Status::bare(cluster, State::Terminated, &detail));
        };
        let observed = if record.groups.is_empty() {
            empty_nodes(&self.api).await?.map(|all| Observed::of_nodes(&self.settings, &all)).unwrap_or_default()
        } else {
            self.observe_pods(record).await?
        };
        Ok(Status { stack: self.stack().word(), ..observed.judge(cluster, self.namespace(), record) })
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
