//! What every scheduler can do, wherever it runs. Each has one module here.

mod bare;
pub(crate) mod hold;
pub(crate) mod kube_jobs;
mod marks;
pub(crate) mod ray;
pub(crate) mod ray_tasks;
pub(crate) mod ray_tunnel;
pub(crate) mod slurm;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use inspan_core::health::Node;
use inspan_core::jobs::hang::Snapshot;
use inspan_core::{Choice, Cluster, Job, StackName, Work, counted};

use self::hold::Hold;
use self::ray::Dashboard;
use crate::diagnose::hang::PySpy;
use crate::jobs::job_store::{Folder, JobStore};
use crate::jobs::{NO_OUTPUT, Poll, Pruned, Request};
use crate::transport::{Reach, Transport};
use crate::{Access, Destination, Error, Reporter, Result};

/// Perl that passes on a task's output with its lines whole.
const LINES: &str = include_str!("scripts/lines.pl");

/// What every scheduler must do has no default, so one that forgets it does not compile.
#[async_trait(?Send)]
pub trait Scheduler {
    /// Returns the job's id. What cannot work is refused before anything queues.
    async fn submit(&self, request: &Request, reporter: &dyn Reporter) -> Result<String>;

    /// Oldest first.
    async fn list(&self) -> Result<Vec<Job>>;

    /// The job, and then its output from `offset` on. It changes nothing.
    async fn poll(&self, id: &str, offset: u64) -> Result<Poll>;

    /// For a job that waits or is over. Only Kubernetes needs it, which would let one that can never start hold its nodes.
    async fn tend(&self, _id: &str) -> Result<()> {
        Ok(())
    }

    /// The address and the name of each node, where jobs' logs know nodes by their addresses, as Ray's do.
    async fn addresses(&self) -> Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }

    /// The stacks of a running job, judged. It never stops a process.
    async fn sample(&self, id: &str, py_spy: &PySpy<'_>) -> Result<Snapshot>;

    /// Asks the job to end, without waiting for it.
    async fn cancel(&self, id: &str) -> Result<()>;

    /// Runs `words` among the job's tasks, on its first node and on this process's own input and output.
    async fn enter(&self, access: &dyn Access, job: &Job, words: &[String], terminal: bool) -> Result<u8> {
        access.ssh(job.nodelist.first().map(String::as_str), words, terminal).await
    }

    /// Lists, or deletes, what jobs that ended so long ago have left on the cluster.
    async fn prune(&self, older_than: Duration, delete: bool) -> Result<Pruned>;

    /// What would end with the scheduler. On machines, the probe of each stack tells the same for each node.
    async fn work(&self) -> Work;

    /// Keeps jobs off those of `nodes` that have none.
    async fn hold(&self, nodes: &[Node]) -> Result<Hold>;

    /// The reason of each node that takes no new jobs. An error where nodes cannot be drained.
    async fn drained(&self) -> Result<BTreeMap<String, String>>;

    /// With no reason, returns the node.
    async fn drain(&self, node: &str, reason: Option<&str>) -> Result<()>;

    /// Returns the node, also from whatever else keeps it out, and fails unless it then takes jobs.
    async fn resume(&self, node: &str) -> Result<()> {
        self.drain(node, None).await
    }

    /// The service that `tunnel` leads to.
    fn endpoint(self: Box<Self>) -> Result<Box<dyn Destination>>;
}

impl dyn Scheduler + '_ {
    /// The job without its output.
    pub async fn find(&self, id: &str) -> Result<Job> {
        Ok(self.poll(id, NO_OUTPUT).await?.job)
    }
}

/// What a target gives a scheduler: the node or the pod from which it is driven.
#[async_trait(?Send)]
pub(crate) trait Head: Reach {
    fn cluster(&self) -> &Cluster;

    async fn folder(&self, transport: &Transport) -> Result<Folder>;

    /// The name and the GPUs of each node that takes tasks.
    async fn nodes(&self) -> Result<Vec<(String, u32)>>;

    /// The address and the name of each node.
    async fn addresses(&self) -> Result<Vec<(String, String)>>;

    /// Where Ray would have its dashboard and its Python.
    fn ray(&self) -> (Dashboard, &'static str);
}

/// The scheduler of a stack. `None` for Kubernetes, which is driven through its API.
pub(crate) fn on(stack: StackName, head: impl Head + 'static) -> Option<Box<dyn Scheduler>> {
    let session = |queue, ray| Session { head: Box::new(head), queue, ray, store: RefCell::default() };
    match stack {
        StackName::Slurm => Some(Box::new(slurm::Slurm(session(Some("--all"), false)))),
        StackName::Ray => Some(Box::new(ray::Ray(session(None, true)))),
        StackName::None => Some(Box::new(bare::Bare(session(None, false)))),
        StackName::Kubernetes => None,
    }
}

/// A head whose job folder is found at first use: `check` must work when the folder hangs.
struct Session {
    head: Box<dyn Head>,
    queue: Option<&'static str>,
    ray: bool,
    store: RefCell<Option<Rc<JobStore>>>,
}

impl Session {
    async fn store(&self) -> Result<Rc<JobStore>> {
        if let Some(store) = self.store.borrow().clone() {
            return Ok(store);
        }
        let transport = self.head.transport().await?;
        let folder = self.head.folder(&transport).await?;
        let store = JobStore::new(transport, folder, self.queue, self.ray.then(|| self.head.ray().0));
        Ok(self.store.borrow_mut().insert(Rc::new(store)).clone())
    }

    async fn poll(&self, id: &str, offset: u64) -> Result<Poll> {
        let store = self.store().await?;
        match store.poll(id, offset).await {
            // The pod may have been replaced by one of another name.
            Err(_) if matches!(store.transport, Transport::Pod(_)) => {
                self.store.take();
                self.store().await?.poll(id, offset).await
            }
            poll => poll,
        }
    }
}

fn describe_shape(nodes: u32, gpus: u32) -> String {
    format!("{} with {} each", counted(nodes as usize, "node"), counted(gpus as usize, "GPU"))
}

/// What cannot be asked may be running.
pub(crate) fn work_of(jobs: Result<Vec<String>>) -> Work {
    jobs.map_or_else(|error| Work::Unknown(error.first_line()), Work::of)
}

pub(crate) fn no_endpoint<T>(stack: StackName) -> Result<T> {
    let fix = "for a port of your own, use `ssh -L` with `inspan ssh-config`, or `kubectl port-forward`";
    Err(Error::unsupported(format!("the stack `{}` has no service to reach", stack.word()), fix))
}

/// From lines of `NODE|REASON`.
fn reasons_in(listed: &str) -> BTreeMap<String, String> {
    let pairs = listed.lines().filter_map(|line| line.split_once('|'));
    pairs.map(|(node, reason)| (node.to_owned(), reason.to_owned())).collect()
}
