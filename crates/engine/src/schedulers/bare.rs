//! No scheduler: a job is one process on each node, watched from the head.

use std::collections::BTreeMap;

use async_trait::async_trait;
use inspan_core::health::{Node, reasons};
use inspan_core::jobs::hang::Snapshot;
use inspan_core::jobs::index::Kind;
use inspan_core::jobs::{Job, LAUNCHERS, argv, unfinished};
use inspan_core::{StackName, Work, counted, join};

use super::{Hold, Scheduler, Session, no_endpoint, work_of};
use crate::diagnose::hang::PySpy;
use crate::jobs::archive::JobArchive;
use crate::jobs::python::{self, Runtime};
use crate::jobs::{Poll, Request};
use crate::{Destination, Error, Reporter, Result};

pub(super) struct Bare(pub Session);

#[async_trait(?Send)]
impl Scheduler for Bare {
    async fn submit(&self, request: &Request, reporter: &dyn Reporter) -> Result<String> {
        request.refuse_slurm_flags("the stack is `none`")?;
        if request.restarts > Some(0) {
            let fix = "use `stack: slurm`";
            return Err(Error::unsupported("--restarts needs a scheduler, and the stack is `none`", fix));
        }
        // The head watches over every job, so its reboot would end them.
        let nodes = self.0.open_nodes(request, reasons::is_reboot).await?;
        let (count, gpus) = request.spread(&nodes, "the cluster")?;
        let fit = nodes
            .iter()
            .filter(|(name, has)| *has >= gpus && (request.nodelist.is_empty() || request.nodelist.contains(name)));
        let chosen: Vec<&str> = fit.take(count as usize).map(|(name, _)| &**name).collect();
        let store = self.0.store().await?;
        let environment = python::prepare(&store, request, Runtime::Tasks, reporter).await?;
        reporter.stage(format!("Starting on {}", counted(chosen.len(), "node")));

        let command = format!("exec {}", join(argv(&request.words)));
        let files = [
            ("supervise.sh", include_str!("scripts/supervise.sh")),
            ("task.sh", include_str!("scripts/bare-task.sh")),
            ("launchers.sh", LAUNCHERS),
            ("command", &command),
        ];
        let archive = JobArchive::pack(Kind::Bare, &request.job_name(), &files, request.workdir.as_deref())?;
        let mut env = request.variables(&archive.token, |_| false);
        env.activate(environment.as_ref());
        store.submit(&archive, &env, &[&["start_bare", &gpus.to_string()], &*chosen].concat()).await
    }

    async fn list(&self) -> Result<Vec<Job>> {
        self.0.store().await?.list().await
    }

    async fn poll(&self, id: &str, offset: u64) -> Result<Poll> {
        self.0.poll(id, offset).await
    }

    async fn sample(&self, id: &str, py_spy: &PySpy<'_>) -> Result<Snapshot> {
        self.0.store().await?.sample(id, None, py_spy).await
    }

    async fn cancel(&self, id: &str) -> Result<()> {
        self.0.store().await?.cancel(id).await
    }

    async fn work(&self) -> Work {
        work_of(self.list().await.map(unfinished))
    }

    async fn hold(&self, _: &[Node]) -> Result<Hold> {
        Ok(Hold::default())
    }

    async fn drained(&self) -> Result<BTreeMap<String, String>> {
        self.0.marks().await
    }

    async fn drain(&self, node: &str, reason: Option<&str>) -> Result<()> {
        self.0.mark(node, reason).await
    }

    fn endpoint(self: Box<Self>) -> Result<Box<dyn Destination>> {
        no_endpoint(StackName::None)
    }
}
