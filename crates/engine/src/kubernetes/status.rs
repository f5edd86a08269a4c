//! `status` on Kubernetes.

use inspan_core::choice::Choice;
use inspan_core::kubernetes::job;
use inspan_core::kubernetes::record::Record;
use inspan_core::problem::counted;
use inspan_core::spec::StackName;
use inspan_core::status::{self, NodeStatus, State, Status};

use super::site::Site;
use super::survey::empty_nodes;
use super::watch;
use crate::error::Result;

impl Site {
    pub async fn status(&self) -> Result<Status> {
        let cluster = &self.definition.cluster;
        let Some(record) = self.live() else {
            let kept = self.record.as_ref().map(|record| record.detail.clone());
            let detail = kept.unwrap_or_else(|| format!("inspan has nothing in the namespace {}", self.namespace()));
            return Ok(Status::bare(cluster, State::Terminated, &detail));
        };
        let (nodes, trouble, is_ready) =
            if record.groups.is_empty() { self.open_nodes().await? } else { self.pods(record).await? };
        let gpus = counted(nodes.iter().map(|node| node.gpus).sum(), "GPU");
        let working = nodes.iter().filter(|node| node.state == State::Ready).count();
        let summary = format!("{} ready with {gpus}, in the namespace {}", counted(working, "node"), self.namespace());
        let (state, detail) = match (record.state, trouble) {
            (State::Degraded, None) => (State::Degraded, record.detail.clone()),
            // What stopped `up` may be why the stack has no pods.
            (State::Degraded, Some(_)) if nodes.is_empty() => (State::Degraded, record.detail.clone()),
            (State::Installing, Some(_)) if nodes.is_empty() => (State::Installing, "`up` has not finished".to_owned()),
            (_, Some(trouble)) => (State::Degraded, trouble),
            (State::Ready, None) if is_ready => (State::Ready, summary),
            (State::Ready, None) => (State::Degraded, format!("pods are starting again; {summary}")),
            (_, None) => (State::Installing, format!("`up` has not finished; {summary}")),
        };
        Ok(Status { stack: self.stack().word(), nodes, ..Status::bare(cluster, state, &detail) })
    }

    /// The nodes, what is wrong, and whether every pod is ready.
    async fn pods(&self, record: &Record) -> Result<(Vec<NodeStatus>, Option<String>, bool)> {
        let scene = self.scene().await?;
        let (health, mut nodes) = (scene.judge(&record.groups), scene.nodes(&record.groups));
        if !health.troubles.is_empty() {
            return Ok((nodes, Some(watch::explain(&self.api, self.namespace(), &health.troubles).await), false));
        }
        if health.is_ready() && record.state == State::Ready && self.stack() == StackName::Slurm {
            let known = match self.slurm_nodes().await {
                Ok(known) => known,
                Err(error) => return Ok((nodes, Some(error.to_string()), false)),
            };
            for node in &mut nodes {
                (node.state, node.detail) = match known.iter().find(|own| own.name == node.name) {
                    Some(own) if own.is_usable() => continue,
                    Some(own) => (State::Degraded, format!("Slurm has it {}", own.state)),
                    None => (State::Degraded, "Slurm does not have it".to_owned()),
                };
            }
        }
        let trouble = Some(status::troubles(&nodes)).filter(|text| !text.is_empty());
        Ok((nodes, trouble, health.is_ready()))
    }

    /// With no stack: the nodes that a job could get.
    async fn open_nodes(&self) -> Result<(Vec<NodeStatus>, Option<String>, bool)> {
        let Some(all) = empty_nodes(&self.api).await? else { return Ok((Vec::new(), None, true)) };
        let open = job::eligible(&self.settings, &all, self.settings.gpus);
        let nodes = open.iter().map(|node| NodeStatus {
            name: node.name.clone(),
            host: None,
            address: node.address.parse().ok(),
            gpus: node.gpus() as usize,
            simulated: false,
            state: State::Ready,
            detail: String::new(),
        });
        let is_short = open.len() < self.settings.nodes as usize && !self.settings.autoscaling;
        let trouble =
            is_short.then(|| format!("jobs can have {}, not {}", counted(open.len(), "node"), self.settings.nodes));
        Ok((nodes.collect(), trouble, true))
    }
}
