//! The target `slurm`: someone else's cluster, used as any of its users would.

mod access;
mod inspection;
mod jobs;
mod lifecycle;
mod site;

use async_trait::async_trait;
use inspan_core::adopted::ray_sub;
use inspan_core::preview::Preview;
use inspan_core::spec::StackName;
use inspan_core::spec::adopted::SlurmTarget;
use inspan_core::status::Status;

use self::site::Site;
use crate::access::Access;
use crate::backend::{Backend, Rendered};
use crate::check::{self, Inspection};
use crate::error::{Error, Result};
use crate::jobs::Scheduler;
use crate::jobs::ray::DashboardTunnel;
use crate::operator::{Consent, Operator};
use crate::store::Definition;
use crate::tunnel::Destination;

pub struct AdoptedSlurm<'a> {
    pub definition: &'a Definition,
    pub target: &'a SlurmTarget,
}

impl AdoptedSlurm<'_> {
    async fn site(&self) -> Result<Site> {
        Site::reach(self.definition, self.target).await
    }

    fn needs_ray(&self, what: &str) -> Result<()> {
        let refusal = || Error::usage(format!("the stack `none` has no {what}"), "write `stack: ray`");
        (self.definition.cluster.stack == StackName::Ray).then_some(()).ok_or_else(refusal)
    }
}

#[async_trait(?Send)]
impl Backend for AdoptedSlurm<'_> {
    async fn plan(&self, _consent: Consent, _operator: &dyn Operator) -> Result<Preview> {
        self.site().await?.plan().await
    }

    async fn up(&self, consent: Consent, operator: &dyn Operator) -> Result<Status> {
        self.site().await?.up(consent, operator).await
    }

    async fn status(&self) -> Result<Status> {
        self.site().await?.status().await
    }

    async fn down(&self, consent: Consent, operator: &dyn Operator) -> Result<Status> {
        self.site().await?.down(consent, operator).await
    }

    async fn access(&self) -> Result<Box<dyn Access>> {
        Ok(Box::new(self.site().await?))
    }

    async fn scheduler(&self) -> Result<Box<dyn Scheduler>> {
        Ok(Box::new(self.site().await?))
    }

    async fn tunnel(&self) -> Result<Box<dyn Destination>> {
        self.needs_ray("service to reach")?;
        let site = self.site().await?;
        let dashboard = site::dashboard(site.ready_ray()?);
        Ok(Box::new(DashboardTunnel { cluster: site.name().to_owned(), gate: site.desk.gate, dashboard }))
    }

    async fn inspect(&self, options: &check::Options, operator: &dyn Operator) -> Result<Box<dyn Inspection>> {
        Ok(Box::new(inspection::Allocated::take(self.site().await?, options, operator).await?))
    }

    fn render(&self) -> Result<Vec<Rendered>> {
        self.needs_ray("file to write")?;
        Ok(vec![Rendered { path: "ray.sub".into(), text: ray_sub::standalone(&self.definition.cluster, self.target)? }])
    }
}
