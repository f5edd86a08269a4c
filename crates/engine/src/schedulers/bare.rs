//! No scheduler: a job is one process on each node, watched from the head.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use inspan_core::health::{Node, reasons};
use inspan_core::jobs::hang::Snapshot;
use inspan_core::jobs::record::Kind;
use inspan_core::jobs::{Job, LAUNCHERS, argv, unfinished};
use inspan_core::{StackName, Work, counted, join};

use super::{Hold, LINES, Scheduler, Session, no_endpoint, work_of};
use crate::diagnose::hang::PySpy;
use crate::jobs::archive::JobArchive;
use crate::jobs::python::{self, Runtime};
use crate::jobs::{Poll, Pruned, Request};
use crate::{Destination, Error, Reporter, Result};

pub(super) struct Bare(pub Session);

/// The places for an array's members, which share no GPU, each as `FIRST_GPU:NODE,NODE`. The nodes fill evenly.
fn lanes(nodes: &[&(String, u32)], count: usize, gpus: u32) -> Vec<String> {
    let mut lanes = Vec::new();
    for group in nodes.chunks_exact(count.max(1)) {
        let names = group.iter().map(|(name, _)| &**name).collect::<Vec<_>>().join(",");
        let side_by_side = group.iter().map(|(_, has)| has.checked_div(gpus).unwrap_or(1)).min().unwrap_or(1);
        lanes.extend((0..side_by_side).map(|place| (place, format!("{}:{names}", place * gpus))));
    }
    lanes.sort_by_key(|(place, _)| *place);
    lanes.into_iter().map(|(_, lane)| lane).collect()
}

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
        let fit: Vec<&(String, u32)> = fit.collect();
        let store = self.0.store().await?;
        let environment = python::prepare(&store, request, Runtime::Tasks, reporter).await?;
        reporter.stage(format!("Starting on {}", counted(count as usize, "node")));

        let command = format!("exec {}", join(argv(&request.command())));
        let files = [
            ("supervise.sh", include_str!("scripts/supervise.sh")),
            ("task.sh", include_str!("scripts/bare-task.sh")),
            ("sweep.sh", include_str!("scripts/sweep.sh")),
            ("launchers.sh", LAUNCHERS),
            ("lines.pl", LINES),
            ("command", &command),
        ];
        let venv = environment.as_ref().map(|environment| &*environment.path);
        let details = request.details(Some((count, gpus)), &store.folder.start, venv);
        let archive = JobArchive::pack(Kind::Bare, &request.job_name(), &details, &files, request.workdir.as_deref())?;
        let mut env = request.variables(&archive.token, |_| false);
        env.activate(environment.as_ref());
        let mut starter = vec!["start_bare".to_owned()];
        match &request.array {
            Some(array) => {
                starter.extend(["sweep.sh".to_owned(), format!("inspan-task:{}", archive.token), gpus.to_string()]);
                let most = array.limit.map_or(usize::MAX, |limit| limit as usize).min(array.indices.len());
                starter.extend(lanes(&fit, count as usize, gpus).into_iter().take(most));
            }
            None => {
                starter.extend(["supervise.sh".to_owned(), gpus.to_string()]);
                starter.extend(fit.iter().take(count as usize).map(|(name, _)| name.clone()));
            }
        }
        store.submit(&archive, &env, &starter.iter().map(String::as_str).collect::<Vec<_>>()).await
    }

    async fn list(&self) -> Result<Vec<Job>> {
        self.0.store().await?.list().await
    }

    async fn poll(&self, id: &str, offset: u64) -> Result<Poll> {
        self.0.poll(id, offset).await
    }

    async fn prune(&self, older_than: Duration, delete: bool) -> Result<Pruned> {
        self.0.store().await?.prune(older_than, delete).await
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
