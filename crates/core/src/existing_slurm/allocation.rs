//! The Slurm job that holds an interactive Ray cluster, as its record and `ray.sub` describe it.

use crate::spec::ray::Access;
use crate::{Cluster, Job, JobState, NodeStatus, Sections, State, Status, counted, tail};

#[derive(Debug, Clone)]
pub struct Allocation {
    pub job: Job,
    /// As Slurm calls it.
    pub slurm_id: String,
    pub time_left: String,
    /// The digest of what was submitted.
    pub shape: String,
    /// Once a task has run on every node.
    pub ray: Option<RayCluster>,
    /// Why `ray.sub` ended.
    ending: String,
    log_folder: String,
}

#[derive(Debug, Clone)]
pub struct RayCluster {
    /// `HOST:PORT`, as the login host reaches it.
    pub dashboard: String,
    pub token_file: String,
    pub access: Access,
    pub attach_script: String,
    /// The head is first.
    pub nodes: Vec<NodeStatus>,
    pub warning: Option<String>,
}

impl Allocation {
    pub fn new(job: Job, slurm_id: String, time_left: String, sections: &Sections) -> Self {
        let value = |key| sections.value("allocation", key).map(str::to_owned);
        let ray = || {
            Some(RayCluster {
                dashboard: value("dashboard")?,
                token_file: value("token_file")?,
                access: match value("access").as_deref() {
                    Some("open") => Access::Open,
                    Some("certificates") => Access::Certificates,
                    _ => Access::Token,
                },
                attach_script: value("attach")?,
                nodes: value("nodes")?.split(' ').map(node).collect::<Option<_>>()?,
                warning: value("warning").filter(|warning| !warning.is_empty()),
            })
        };
        Self {
            ray: ray().filter(|_| job.state == JobState::Running),
            shape: value("shape").unwrap_or_default(),
            log_folder: value("logs").unwrap_or_default(),
            ending: tail(sections.text("ending"), 8),
            job,
            slurm_id,
            time_left,
        }
    }

    pub fn is_live(&self) -> bool {
        !self.job.state.is_over()
    }

    pub fn status(&self, cluster: &Cluster) -> Status {
        let Job { id, state, detail, .. } = &self.job;
        let why = [detail, &self.ending].into_iter().find(|why| !why.is_empty());
        let why = why.map(|why| format!(": {why}")).unwrap_or_default();
        let (state, detail) = match (state, &self.ray) {
            (JobState::Pending, _) => (State::Provisioning, format!("job {id} waits in the queue{why}")),
            (JobState::Running, None) => (State::Installing, format!("job {id} has its nodes, and Ray is starting")),
            (JobState::Running, Some(ray)) => {
                let gpus = counted(ray.nodes.iter().map(|node| node.gpus).sum(), "GPU");
                let nodes = counted(ray.nodes.len(), "node");
                (State::Ready, format!("Ray in job {id}: {nodes}, {gpus}; time left: {}", self.time_left))
            }
            (JobState::Failed, _) if self.job.exit_code.is_some_and(|code| code < 128) => {
                (State::Failed, format!("job {id} failed{why}\nIts logs are in {}", self.log_folder))
            }
            _ => (State::Terminated, format!("job {id} has ended{why}")),
        };
        let nodes = self.ray.iter().flat_map(|ray| ray.nodes.clone()).collect();
        Status::bare(cluster, state, &detail).with_nodes(nodes)
    }
}

/// From `NAME=ADDRESS=GPUS=SIMULATED`.
fn node(text: &str) -> Option<NodeStatus> {
    let [name, address, gpus, simulated] = text.split('=').collect::<Vec<_>>().try_into().ok()?;
    Some(NodeStatus {
        name: tail(name, 1),
        host: None,
        address: address.parse().ok(),
        gpus: gpus.parse().ok()?,
        simulated: simulated == "yes",
        state: State::Ready,
        detail: String::new(),
        failed_checks: Vec::new(),
    })
}
