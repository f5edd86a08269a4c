//! Checks nodes from inside pods: the stack's own workers or, with no stack, those of a job made for the check.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::future::join_all;
use inspan_core::health::{self, Complaint, Outputs, Round};
use inspan_core::kubernetes::health::node_name;
use inspan_core::kubernetes::{SHARED, job};
use inspan_core::machines::stacks::k3s::NODE_SETTINGS;
use inspan_core::objects::{Reference, has_finished, text};
use inspan_core::{Code, JobState, StackName, State, Status, tail};
use inspan_process::{Backoff, poll};
use serde_json::Value;

use super::exec::PodExec;
use super::session::KubeSession;
use crate::check::{self, Inspection, Options};
use crate::jobs::Request;
use crate::schedulers::hold::Hold;
use crate::schedulers::kube_jobs::KubeJobs;
use crate::{Error, Reporter, Result, Scheduler};

/// For an image to be pulled. A job that has no room is given up much sooner.
const START_LIMIT: Duration = Duration::from_secs(900);
const ROOM_LIMIT: Duration = Duration::from_secs(30);

pub struct InPods {
    session: KubeSession,
    members: Vec<Member>,
    status: Status,
    /// The job that was made for this check.
    job: Option<String>,
}

struct Member {
    node: health::Node,
    /// The node as Kubernetes names it.
    machine: String,
    exec: PodExec,
}

impl Member {
    fn of(session: &KubeSession, pod: &Value, container: &str, name: &str) -> Option<Self> {
        let spec = pod["spec"]["containers"].as_array()?.iter().find(|spec| spec["name"] == container)?;
        let gpus = text(&spec["resources"]["limits"]["nvidia.com/gpu"]).parse().unwrap_or(0);
        let address = text(&pod["status"]["podIP"]).parse().ok()?;
        let node = health::Node { name: name.to_owned(), address, gpus: Some(gpus) };
        let machine = text(&pod["spec"]["nodeName"]).to_owned();
        Some(Self { node, machine, exec: PodExec::to(&session.api, pod, container) })
    }
}

impl InPods {
    pub async fn take(session: KubeSession, options: &Options, reporter: &dyn Reporter) -> Result<Self> {
        if options.install_probe {
            let fix = "use an image that has nccl-tests or PyTorch";
            return Err(Error::unsupported("inspan installs nothing in pods", fix));
        }
        let status = session.status().await?;
        let mut taken = Self { session, members: Vec::new(), status, job: None };
        let found = match taken.session.stack() {
            StackName::Ray | StackName::Slurm => taken.workers(options).await,
            StackName::None | StackName::Kubernetes => taken.own_pods(options, reporter).await,
        };
        match found {
            Ok(members) => Ok(Self { members, ..taken }),
            Err(error) => {
                Box::new(taken).end().await;
                Err(error)
            }
        }
    }

    async fn workers(&self, options: &Options) -> Result<Vec<Member>> {
        let (session, snapshot) = (&self.session, self.session.snapshot().await?);
        let pods = snapshot.workers(&session.live().ok_or_else(|| session.definition.not_up())?.groups).into_iter();
        let mut members: Vec<Member> =
            pods.filter_map(|(pod, container)| Member::of(session, pod, container, node_name(pod))).collect();
        if members.is_empty() {
            let cause = format!("no pod runs: {}", self.status.stack_detail);
            return Err(Error::new(Code::PodFailed, cause, "see `inspan diagnose`"));
        }
        check::check_listed(options, &members.iter().map(|member| member.node.name.clone()).collect::<Vec<_>>())?;
        members.retain(|member| options.nodelist.is_empty() || options.nodelist.contains(&member.node.name));
        Ok(members)
    }

    async fn own_pods(&mut self, options: &Options, reporter: &dyn Reporter) -> Result<Vec<Member>> {
        // The first pod to start waits for the last.
        let lifetime =
            START_LIMIT + health::time_limit(&options.settings(&self.session.definition.cluster), options.deep);
        let request = Request {
            // The job ends by itself if this process is killed.
            words: vec![format!("trap exit TERM; sleep {} & wait", lifetime.as_secs())],
            name: Some("inspan-check".into()),
            nodelist: options.nodelist.clone(),
            image: options.image.clone(),
            is_silent: true,
            ..Request::default()
        };
        let (session, jobs, start) = (&self.session, self.session.scheduler(), Instant::now());
        let id = self.job.insert(jobs.submit(&request, reporter).await?);
        let look = async || {
            let (job, snapshot) = (jobs.find(id).await?, session.job_snapshot(id).await?);
            let pods = job::pods_of(id, &snapshot);
            if pods.iter().any(|pod| has_finished(pod)) {
                let cause = format!("a pod of the check ended before the check began. {}", job.detail);
                let fix = "run it again; the image needs `sh` and `sleep`";
                return Err(Error::new(Code::PodFailed, cause.trim_end(), fix));
            }
            if job.state == JobState::Running && pods.iter().all(|pod| pod["status"]["phase"] == "Running") {
                let member = |pod: &&Value| Member::of(session, pod, "task", text(&pod["spec"]["nodeName"]));
                return Ok(Some(pods.iter().filter_map(member).collect()));
            }
            let is_placed = !pods.is_empty() && pods.iter().all(|pod| pod["spec"]["nodeName"].is_string());
            if job.state.is_over() || start.elapsed() > if is_placed { START_LIMIT } else { ROOM_LIMIT } {
                let fix = "a pod sees only the GPUs that it is given, so check free nodes, with -w";
                let cause = format!("the check's pods did not start: {}", job.detail);
                return Err(Error::new(Code::PodFailed, cause, fix));
            }
            jobs.tend(id).await.map(|()| None)
        };
        Ok(poll(Backoff::millis(500, 500), Duration::MAX, look).await?.unwrap_or_default())
    }
}

#[async_trait(?Send)]
impl Inspection for InPods {
    fn cluster(&self) -> health::Cluster {
        let nodes = self.members.iter().map(|member| member.node.clone()).collect();
        health::Cluster {
            shared: self.session.settings.volume.is_some().then(|| SHARED.to_owned()),
            ..health::Cluster::new(nodes)
        }
    }

    fn complaints(&self) -> Result<Vec<Complaint>, String> {
        let is_checked = |name: &String| self.members.iter().any(|member| member.node.name == *name);
        let troubled = self.status.nodes.iter().filter(|node| node.state != State::Ready && is_checked(&node.name));
        let of_nodes: Vec<Complaint> =
            troubled.map(|node| Complaint { node: Some(node.name.clone()), text: node.detail.clone() }).collect();
        if of_nodes.is_empty() && self.status.state == State::Degraded {
            return Ok(vec![Complaint { node: None, text: self.status.stack_detail.clone() }]);
        }
        Ok(of_nodes)
    }

    async fn run(&self, round: &Round) -> Outputs {
        let runs = self.members.iter().filter(|member| round.nodes.contains(&member.node.name)).map(async |member| {
            let line = format!(
                "[ ! -f {0} ] || . {0}; INSPAN_NODE={1} exec {2}",
                NODE_SETTINGS,
                member.node.name,
                round.script.command_line()
            );
            let words = ["sh", "-c", &line];
            let said = match tokio::time::timeout(round.limit, member.exec.output(&words, tokio::io::empty())).await {
                Ok(Ok(ended)) => Ok(String::from_utf8_lossy(&ended.stdout).into_owned()),
                Ok(Err(problem)) => Err(tail(&problem.cause, 2)),
                Err(_) => Err(format!("it did not answer within {} seconds", round.limit.as_secs())),
            };
            (member.node.name.clone(), said)
        });
        join_all(runs).await.into_iter().collect()
    }

    async fn hold(&self) -> Result<Hold> {
        self.session.scheduler().hold(&self.cluster().nodes).await
    }

    /// Kubernetes places the pods of every stack, so it is the one to drain.
    async fn drained(&self) -> Result<BTreeMap<String, String>> {
        let entry = |(machine, reason): (String, String)| {
            let member = self.members.iter().find(|member| member.machine == machine);
            (member.map_or(machine, |member| member.node.name.clone()), reason)
        };
        Ok(KubeJobs::on(self.session.clone()).drained().await?.into_iter().map(entry).collect())
    }

    async fn drain(&self, node: &str, reason: Option<&str>) -> Result<()> {
        let member = self.members.iter().find(|member| member.node.name == node);
        KubeJobs::on(self.session.clone()).drain(member.map_or(node, |member| &member.machine), reason).await
    }

    async fn end(self: Box<Self>) {
        let Some(id) = &self.job else { return };
        if let Ok(Some(job)) =
            self.session.api.get(&Reference::new("batch/v1", "Job", self.session.namespace(), id)).await
        {
            // The job's pods also end by themselves.
            let _ = self.session.api.delete(&job).await;
        }
    }
}
