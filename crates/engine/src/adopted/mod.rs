//! The target `slurm`: someone else's cluster, used as any of its users would.

mod access;
mod inspection;
mod jobs;
mod lifecycle;
mod site;

use async_trait::async_trait;
use inspan_core::adopted::ray_sub;
use inspan_core::spec::StackName;
use inspan_core::spec::adopted::SlurmTarget;

use self::site::Site;
use crate::access::Access;
use crate::backend::{Backend, Rendered};
use crate::check::{self, Inspection};
use crate::error::{Error, Result};
use crate::report::Reporter;
use crate::schedulers::Scheduler;
use crate::store::Definition;

pub struct AdoptedSlurm<'a> {
    pub definition: &'a Definition,
    pub target: &'a SlurmTarget,
}

impl AdoptedSlurm<'_> {
    async fn site(&self) -> Result<Site> {
        Site::reach(self.definition, self.target).await
    }
}

#[async_trait(?Send)]
impl Backend for AdoptedSlurm<'_> {
    async fn access(&self) -> Result<Box<dyn Access>> {
        Ok(Box::new(self.site().await?))
    }

    async fn scheduler(&self) -> Result<Box<dyn Scheduler>> {
        Ok(Box::new(self.site().await?))
    }

    async fn inspect(&self, options: &check::Options, reporter: &dyn Reporter) -> Result<Box<dyn Inspection>> {
        Ok(Box::new(inspection::Allocated::take(self.site().await?, options, reporter).await?))
    }

    fn render(&self) -> Result<Vec<Rendered>> {
        if self.definition.cluster.stack != StackName::Ray {
            return Err(Error::unsupported("the stack `none` has no file to write", "write `stack: ray`"));
        }
        Ok(vec![Rendered { path: "ray.sub".into(), text: ray_sub::standalone(&self.definition.cluster, self.target)? }])
    }
}
