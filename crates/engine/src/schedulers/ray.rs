//! Ray. Its Jobs API is spoken from the head, so that it needs no tunnel and the token stays there.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use inspan_core::health::Node;
use inspan_core::jobs::hang::Snapshot;
use inspan_core::jobs::ray::{self, Answer, HOLDERS, Holdings, RayJob};
use inspan_core::jobs::record::Kind;
use inspan_core::jobs::{Job, RAY_HTTP, RAY_NODES, SILENT_HOSTS, argv};
use inspan_core::spec::ray::Access;
use inspan_core::{Cluster, Code, NodeName, Problem, Work, join};
use serde_json::{Value, json};

use super::ray_tunnel::DashboardTunnel;
use super::{Hold, Scheduler, Session, ray_tasks, work_of};
use crate::diagnose::hang::PySpy;
use crate::error::at;
use crate::jobs::archive::JobArchive;
use crate::jobs::job_store::JobStore;
use crate::jobs::python::{self, Environment, Runtime};
use crate::jobs::{Poll, Pruned, Request, workdir};
use crate::transport::{Failure, Input};
use crate::tunnel::Destination;
use crate::{Error, Reporter, Result, local};

const LIVING_ACTORS: &str = "/api/v0/actors?limit=10000&filter_keys=state&filter_predicates=%21%3D&filter_values=DEAD";

pub(super) struct Ray(pub Session);

#[async_trait(?Send)]
impl Scheduler for Ray {
    async fn submit(&self, request: &Request, reporter: &dyn Reporter) -> Result<String> {
        request.refuse_slurm_flags("the stack is `ray`")?;
        let (head, store) = (&self.0.head, self.0.store().await?);
        // Every job's driver runs on the head.
        let nodes = self.0.open_nodes(request, |_| true).await?;
        let (dashboard, python) = head.ray();
        let environment = python::prepare(&store, request, Runtime::Ray { python }, reporter).await?;
        dashboard.submit(&store, head.cluster(), request, &nodes, environment.as_ref()).await
    }

    async fn list(&self) -> Result<Vec<Job>> {
        self.0.store().await?.list().await
    }

    async fn poll(&self, id: &str, offset: u64) -> Result<Poll> {
        self.0.poll(id, offset).await
    }

    async fn addresses(&self) -> Result<Vec<(String, String)>> {
        self.0.head.addresses().await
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
        work_of(async { self.0.head.ray().0.work(&*self.0.store().await?).await }.await)
    }

    async fn hold(&self, nodes: &[Node]) -> Result<Hold> {
        let line = holding(self.0.head.ray().1, nodes);
        Ok(Hold::by(self.0.head.transport().await?.open().await?.command(&line, false)).await?)
    }

    async fn drained(&self) -> Result<BTreeMap<String, String>> {
        self.0.marks().await
    }

    async fn drain(&self, node: &str, reason: Option<&str>) -> Result<()> {
        self.0.mark(node, reason).await?;
        if reason.is_some() { self.tell_raylet("leave", node).await } else { Ok(()) }
    }

    async fn resume(&self, node: &str) -> Result<()> {
        self.0.mark(node, None).await?;
        self.tell_raylet("join", node).await
    }

    fn endpoint(self: Box<Self>) -> Result<Box<dyn Destination>> {
        let (cluster, dashboard) = (self.0.head.cluster().name.clone(), self.0.head.ray().0);
        Ok(Box::new(DashboardTunnel::new(cluster, self.0.head, dashboard)))
    }
}

impl Ray {
    /// The head's stays, since Ray would end with it.
    async fn tell_raylet(&self, action: &str, node: &str) -> Result<()> {
        let is_worker = |(_, name): &(String, String)| name == node && NodeName::parse(name) != Some(NodeName::HEAD);
        let Some((address, _)) = self.0.head.addresses().await?.into_iter().find(is_worker) else { return Ok(()) };
        let words = [self.0.head.ray().1, "-c", include_str!("scripts/drain_ray.py"), action, &address];
        let doing = format!("have {node} {action} Ray");
        self.0.head.transport().await?.ask(&doing, "timeout 180 \"$@\"", &words).await.map(drop)
    }
}

/// The line of shell that holds `nodes`, for [`Hold::by`].
pub fn holding(python: &str, nodes: &[Node]) -> String {
    let program = [python, "-c", include_str!("scripts/hold_ray.py")].map(str::to_owned).into_iter();
    join(program.chain(nodes.iter().map(|node| format!("{}={}", node.address, node.name))))
}

#[derive(Debug, Clone)]
pub struct Dashboard {
    /// `HOST:PORT` and a path, both as the head has them.
    pub address: String,
    pub token_file: String,
    pub access: Access,
}

impl Dashboard {
    pub fn new(address: &str, token_file: &str, access: Access) -> Self {
        let token_file = if access == Access::Open { "/dev/null" } else { token_file };
        Self { address: address.to_owned(), token_file: token_file.to_owned(), access }
    }

    /// Unfinished jobs and detached actors. Both outlive the dashboard, so its silence is an error while Ray runs.
    pub async fn work(&self, store: &JobStore) -> Result<Vec<String>> {
        let jobs = match self.ask(store, "GET", "/api/jobs/", Input::default()).await {
            Err(_) if store.call(&["lacks_ray_head", &self.address], Input::default()).await.is_ok() => {
                return Ok(Vec::new());
            }
            jobs => jobs?,
        };
        let jobs: Vec<RayJob> = answer(&jobs)?.json().map_err(refused)?;
        let actors = self.ask(store, "GET", LIVING_ACTORS, Input::default()).await?;
        let actors = ray::detached_actors(answer(&actors)?, &jobs);
        Ok([ray::unfinished(&jobs), actors.ok_or_else(|| refused("Ray does not list its actors".to_owned()))?].concat())
    }

    /// `nodes` are the names and GPUs of the cluster's nodes.
    pub async fn submit(
        &self,
        store: &JobStore,
        cluster: &Cluster,
        request: &Request,
        nodes: &[(String, u32)],
        environment: Option<&Environment>,
    ) -> Result<String> {
        if !request.nodelist.is_empty() {
            return Err(Error::unsupported("Ray places a job's tasks itself", "leave out --nodelist"));
        }
        if request.array.is_some() && (request.restarts > Some(0) || request.stall_timeout.is_some()) {
            let cause = "on Ray an array has one driver, which cannot restart or watch its members one by one";
            return Err(Error::unsupported(cause, "leave out --restarts and --stall-timeout"));
        }
        let (count, gpus) = request.spread(nodes, "the Ray cluster")?;
        let shape = (request.torchrun || request.interactive || request.array.is_some()).then_some((count, gpus));
        let mut runtime = json!({});
        let (start, executables) = match &request.workdir {
            Some(folder) => {
                let (archive, executables) = workdir::zip(folder)?;
                let name = format!("_ray_pkg_{}.zip", local::random_hex(8)?);
                let input = Input { bytes: &[], file: Some(archive.path()) };
                self.expect(store, "PUT", &format!("/api/packages/gcs/{name}"), input).await?;
                runtime["working_dir"] = json!(format!("gcs://{name}"));
                ("", executables)
            }
            None => (store.folder.start.as_str(), String::new()),
        };
        let script =
            [RAY_HTTP, RAY_NODES, include_str!("scripts/ray-losses.sh"), include_str!("scripts/ray-job.sh")].concat();
        let restarts = format!("{} {} {}\n", request.restarts.unwrap_or(0), self.address, self.token_file);
        let files = [
            ("job.sh", &*script),
            ("start", start),
            ("executables", &executables),
            ("restarts", &restarts),
            ("silent.pl", SILENT_HOSTS),
        ];
        // A pod knows its own name, and it is none of `nodes`.
        let head = nodes.first().filter(|_| !cluster.target.is_kubernetes()).map_or("", |(name, _)| name);
        let on_head = [("head", head)];
        let files = [&files[..], if shape.is_some() { &ray_tasks::FILES[..] } else { &on_head }].concat();
        let details = request.details(shape, start, environment.map(|environment| &*environment.path));
        let archive = JobArchive::pack(Kind::Ray, &request.job_name(), &details, &files, None)?;
        let mut env = request.variables(&archive.token, |name| cluster.ray.env.contains_key(name));
        env.activate(environment);
        environment.iter().for_each(|environment| runtime["py_executable"] = json!(environment.for_ray()));
        env.offer("WORLD_NODES", count);
        env.offer("GPUS_PER_NODE", gpus);
        if request.array.is_some() {
            // Its members write logs of their own.
            env.set("INSPAN_STALL_SECONDS", 0);
        }
        shape.iter().for_each(|_| env.list_in("INSPAN_VARIABLES"));
        if env.reveal().any(|(_, value)| value.contains('$')) {
            env.set("INSPAN_EXACT_ENV", BASE64_STANDARD.encode(env.exports()));
        }
        runtime["env_vars"] = json!(env.reveal().collect::<BTreeMap<_, _>>());
        let id = store.submit(&archive, &Default::default(), &["start_ray"]).await?;
        let record = store.record_path(&id);
        let command = shape.map_or_else(
            || argv(&request.words),
            |shape| {
                let driver = vec!["python3".to_owned(), format!("{record}/ray_tasks.py")];
                [driver, ray_tasks::arguments(request, shape, request.array.as_ref())].concat()
            },
        );
        let words = ["bash".to_owned(), format!("{record}/job.sh"), record].into_iter().chain(command);
        let job = json!({
            "submission_id": id,
            "entrypoint": format!("exec {}", join(words)),
            "runtime_env": runtime,
            "metadata": { "job_name": request.job_name(), "user": store.folder.user },
        });
        let text =
            self.ask(store, "POST", "/api/jobs/", Input { bytes: job.to_string().as_bytes(), file: None }).await?;
        match answer(&text)? {
            // The first attempt got through, and only its answer was lost.
            answer if answer.status == 200 || answer.body.contains("already exists") => Ok(id),
            answer => Err(rejected(answer)),
        }
    }

    /// `None` if Ray does not tell.
    pub async fn holdings(&self, store: &JobStore) -> Option<Holdings> {
        let list = async |(kind, state): (&str, &str)| {
            let query =
                format!("limit=10000&detail=true&filter_keys=state&filter_predicates=%3D&filter_values={state}");
            self.ask(store, "GET", &format!("/api/v0/{kind}?{query}"), Input::default()).await.ok()
        };
        let [actors, tasks, groups] = HOLDERS.map(list);
        let (actors, tasks, groups) = tokio::join!(actors, tasks, groups);
        Holdings::parse([Answer::parse(&actors?)?, Answer::parse(&tasks?)?, Answer::parse(&groups?)?])
    }

    /// For a job that has no record.
    pub async fn log_of(&self, store: &JobStore, id: &str) -> Result<String> {
        let body = self.expect(store, "GET", &format!("/api/jobs/{id}/logs"), Input::default()).await?;
        let value: Value = serde_json::from_str(&body).map_err(|error| refused(error.to_string()))?;
        Ok(value["logs"].as_str().unwrap_or_default().to_owned())
    }

    pub async fn stop(&self, store: &JobStore, id: &str) -> Result<()> {
        self.expect(store, "POST", &format!("/api/jobs/{id}/stop"), Input::default()).await.map(drop)
    }

    /// The body of an answer that must be a success.
    async fn expect(&self, store: &JobStore, method: &str, path: &str, input: Input<'_>) -> Result<String> {
        let text = self.ask(store, method, path, input).await?;
        let answer = answer(&text)?;
        if answer.status == 200 { Ok(answer.body.to_owned()) } else { Err(rejected(answer)) }
    }

    async fn ask(&self, store: &JobStore, method: &str, path: &str, input: Input<'_>) -> Result<String> {
        let file_length =
            input.file.map_or(Ok(0), |file| file.metadata().map(|found| found.len()).map_err(at(file)))?;
        let length = (input.bytes.len() as u64 + file_length).to_string();
        match store.call_retrying(&["ray_http", &self.address, &self.token_file, method, path, &length], input).await {
            Ok(text) => Ok(text),
            Err(Failure::Lost(problem)) => Err(problem.into()),
            Err(Failure::Refused(_)) => Err(refused(format!("Ray's dashboard does not answer at {}", self.address))),
        }
    }
}

fn answer(text: &str) -> Result<Answer<'_>> {
    Answer::parse(text).ok_or_else(|| refused("Ray's dashboard closed the connection".to_owned()))
}

fn rejected(answer: Answer) -> Error {
    let code = match answer.status {
        401 | 403 => Code::Denied,
        500.. => Code::SchedulerDown,
        _ => Code::CommandFailed,
    };
    Error::new(code, answer.complaint(), "see `inspan status`")
}

fn refused(cause: String) -> Error {
    Problem::new(Code::SchedulerDown, cause, "see `inspan status`").into()
}
