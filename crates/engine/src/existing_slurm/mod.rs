//! The target `slurm`: someone else's cluster, used as any of its users would.

mod access;
mod inspection;
mod jobs;
mod lifecycle;
mod session;

use async_trait::async_trait;
use inspan_core::StackName;
use inspan_core::existing_slurm::ray_sub;
use inspan_core::spec::existing_slurm::SlurmTarget;

use self::session::SlurmSession;
use crate::check::{self, Inspection};
use crate::{Access, Backend, Definition, Error, Rendered, Reporter, Result, Scheduler};

pub struct ExistingSlurm<'a> {
    pub definition: &'a Definition,
    pub target: &'a SlurmTarget,
}

#[async_trait(?Send)]
impl Backend for ExistingSlurm<'_> {
    async fn access(&self) -> Result<Box<dyn Access>> {
        Ok(Box::new(SlurmSession::reach(self).await?))
    }

    async fn scheduler(&self) -> Result<Box<dyn Scheduler>> {
        Ok(Box::new(SlurmSession::reach(self).await?))
    }

    async fn inspect(&self, options: &check::Options, reporter: &dyn Reporter) -> Result<Box<dyn Inspection>> {
        Ok(Box::new(inspection::Allocated::take(SlurmSession::reach(self).await?, options, reporter).await?))
    }

    fn render(&self) -> Result<Vec<Rendered>> {
        if self.definition.cluster.stack != StackName::Ray {
            return Err(Error::unsupported("the stack `none` has no file to write", "write `stack: ray`"));
        }
        Ok(vec![Rendered { path: "ray.sub".into(), text: ray_sub::standalone(&self.definition.cluster, self.target)? }])
    }
}
