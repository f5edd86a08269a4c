//! The head of a cluster of machines, as its scheduler is reached there.

use async_trait::async_trait;
use inspan_core::machines::stacks::ray::{DASHBOARD, TOKEN_PATH};
use inspan_core::{Cluster, Code, Problem};

use super::access::Nodes;
use crate::jobs::job_store::Folder;
use crate::schedulers::Head;
use crate::schedulers::ray::Dashboard;
use crate::ssh::refusal::NO_RAY;
use crate::transport::{Reach, Transport};
use crate::{Error, Result};

pub struct HeadNode {
    pub cluster: Cluster,
    pub nodes: Nodes,
    pub transport: Transport,
}

#[async_trait(?Send)]
impl Reach for HeadNode {
    async fn transport(&self) -> Result<Transport, Problem> {
        Ok(self.transport.clone())
    }
}

#[async_trait(?Send)]
impl Head for HeadNode {
    fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    async fn folder(&self, transport: &Transport) -> Result<Folder> {
        let name = &self.cluster.name;
        let folder = Folder::locate(transport, &[&format!("/shared/inspan-$USER/{name}"), &format!("~/inspan/{name}")])
            .await
            .map_err(explain)?;
        Ok(Folder { unshared: folder.unshared.filter(|_| self.nodes.target.hosts.len() > 1), ..folder })
    }

    async fn nodes(&self) -> Result<Vec<(String, u32)>> {
        Ok(self.nodes.members().await?.iter().map(|member| (member.node.to_string(), member.gpus as u32)).collect())
    }

    async fn addresses(&self) -> Result<Vec<(String, String)>> {
        let members = self.nodes.members().await?;
        Ok(members.iter().map(|member| (member.address.to_string(), member.node.to_string())).collect())
    }

    fn ray(&self) -> (Dashboard, &'static str) {
        (Dashboard::new(DASHBOARD, TOKEN_PATH, self.cluster.ray.access()), "/opt/inspan/ray/bin/python")
    }
}

fn explain(error: Error) -> Error {
    let fix = "ask the cluster's administrator to give you `ray: true` in `users`, which lets you act as that user";
    if error.causes().contains(NO_RAY) { Error::new(Code::Denied, NO_RAY, fix) } else { error }
}
