//! The tunnel to a port of a job's first node, such as Jupyter's.

mod link;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use inspan_core::{Choice, Code, Job, JobState, Problem, quote};
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use self::link::Link;
use crate::tunnel::{Destination, Introduction};
use crate::{Definition, Error, Result, Scheduler, local};

/// Between looks at the job. A shared Slurm is asked less often than that.
const PAUSE: Duration = Duration::from_secs(3);

struct JobTunnel {
    definition: Definition,
    /// The cluster's name or file, as the user wrote it.
    cluster: String,
    scheduler: Box<dyn Scheduler>,
    id: String,
    port: u16,
    /// With its node.
    link: Mutex<Option<(String, Rc<Link>)>>,
}

impl Definition {
    /// `cluster` is the name or the file that the user wrote.
    pub async fn job_destination(&self, cluster: &str, id: &str, port: u16) -> Result<Box<dyn Destination>> {
        if port == 0 {
            let fix = "give the port on which the job listens; --local-port 0 takes any free one here";
            return Err(Error::usage("with --job, --port cannot be 0", fix));
        }
        let cluster = quote(cluster).into_owned();
        if self.cluster.runs_images() {
            let fix =
                format!("use `kubectl port-forward` to the job's pod; `inspan kubeconfig {cluster}` lets kubectl in");
            return Err(Error::unsupported("--job does not reach a job that is a pod of its own", fix));
        }
        let scheduler = self.backend().scheduler().await?;
        Ok(Box::new(JobTunnel { definition: self.clone(), cluster, scheduler, id: id.into(), port, link: None.into() }))
    }
}

impl JobTunnel {
    /// The one that is open, or else a new one to where the job runs now.
    async fn link(&self) -> Result<(String, Rc<Link>)> {
        let mut kept = self.link.lock().await;
        if let Some(open) = kept.clone().filter(|(_, link)| link.is_open()) {
            return Ok(open);
        }
        let (job, marker) = (self.scheduler.find(&self.id).await?, local::random_hex(12)?);
        let node = self.node_of(&job)?;
        let access = self.definition.backend().access().await?;
        let command = access.beside(&job.id, node, &Link::words(self.port, &marker)).await?;
        let link = Link::open(command, &marker).await.map_err(|problem| {
            let cause = format!("{node}, where job {} runs, cannot be entered: {}", self.id, problem.cause);
            Problem::new(problem.code, cause, "the job must be your own, and its node must answer and have Perl")
        })?;
        Ok(kept.insert((node.to_owned(), Rc::new(link))).clone())
    }

    fn node_of<'a>(&self, job: &'a Job) -> Result<&'a str> {
        let (id, cluster) = (&self.id, &self.cluster);
        match (job.state, job.nodelist.first()) {
            (JobState::Running, Some(node)) => Ok(node),
            (JobState::Running | JobState::Pending, _) => {
                let why = if job.detail.is_empty() { String::new() } else { format!(": {}", job.detail) };
                let fix = format!("run this again once `inspan jobs {cluster}` shows it running");
                Err(Error::new(Code::NotReady, format!("job {id} still waits for its nodes{why}"), fix))
            }
            _ => Err(Error::usage(self.ending(job), format!("`inspan logs {cluster} {id}` has its output"))),
        }
    }

    fn ending(&self, job: &Job) -> String {
        format!("job {} is over ({})", self.id, job.state.word())
    }

    fn silence(&self, node: &str) -> Problem {
        let Self { id, port, cluster, .. } = self;
        let cause = format!("nothing listens on port {port} of {node}, where job {id} runs");
        Problem::new(
            Code::NotReady,
            cause,
            format!("see in `inspan logs {cluster} {id}` whether it serves yet, and where"),
        )
    }
}

#[async_trait(?Send)]
impl Destination for JobTunnel {
    fn usual_port(&self) -> u16 {
        self.port
    }

    fn port_flag(&self) -> &'static str {
        "--local-port"
    }

    async fn introduce(&self, port: u16) -> Result<Introduction> {
        let (node, link) = self.link().await?;
        if !link.found_listener {
            return Err(self.silence(&node).into());
        }
        let note = format!("It is port {} of {node}, for as long as job {} runs.", self.port, self.id);
        Ok(Introduction {
            url: format!("http://127.0.0.1:{port}"),
            env: BTreeMap::new(),
            example: "",
            note: Some(note),
        })
    }

    async fn carry(&self, client: TcpStream) -> Result<(), Problem> {
        let (node, link) = self.link().await.map_err(|error| Problem::new(Code::Unreachable, error.causes(), ""))?;
        if link.carry(client).await { Ok(()) } else { Err(self.silence(&node)) }
    }

    /// After the job, another's may have the port.
    async fn ended(&self) -> String {
        loop {
            tokio::time::sleep(PAUSE).await;
            let job = match self.scheduler.find(&self.id).await {
                Ok(job) if job.state.is_over() => return self.ending(&job),
                Err(error) if error.problems().iter().all(|problem| problem.code == Code::UnknownJob) => {
                    return error.causes();
                }
                Err(_) => continue,
                Ok(job) => job,
            };
            // A restart may have moved it. A link that is being opened has just looked.
            if let Ok(mut kept) = self.link.try_lock() {
                kept.take_if(|(node, _)| self.node_of(&job).ok() != Some(node));
            }
        }
    }
}
