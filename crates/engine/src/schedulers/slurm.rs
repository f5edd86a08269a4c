//! Slurm. A job goes through `sbatch`, as one task on each node or as a batch script such as `ray.sub`.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use inspan_core::health::{Node, Settings, fault_script};
use inspan_core::jobs::array::fold_waiting;
use inspan_core::jobs::hang::Snapshot;
use inspan_core::jobs::queue::{self, NODE_FORMAT, SlurmNode};
use inspan_core::jobs::record::Kind;
use inspan_core::jobs::{CONTAINER, Job, LAUNCHERS, Placement, argv, unfinished};
use inspan_core::{StackName, Work, join};

use super::{Hold, LINES, Scheduler, Session, describe_shape, hold, no_endpoint, reasons_in, work_of};
use crate::diagnose::hang::PySpy;
use crate::jobs::archive::JobArchive;
use crate::jobs::job_store::JobStore;
use crate::jobs::python::{self, Runtime};
use crate::jobs::{Poll, Pruned, Request, Variables};
use crate::transport::{Failure, Input};
use crate::{Access, Destination, Error, Reporter, Result};

pub const DRAIN: &str = include_str!("scripts/drain.sh");
pub const RESUME: &str = include_str!("scripts/resume.sh");
const HAS_RUNTIME: &str =
    "srun --help | grep -q -- --container-image || command -v apptainer || command -v singularity";

pub(super) struct Slurm(pub Session);

#[async_trait(?Send)]
impl Scheduler for Slurm {
    async fn submit(&self, request: &Request, reporter: &dyn Reporter) -> Result<String> {
        let store = &self.0.store().await?;
        if let Some(why) = &store.folder.unshared {
            let cause = format!("the nodes do not share {}, where a job's log goes: {why}", store.folder.path);
            let fix = "give the cluster a /shared (on Kubernetes, a `volume`), or use sbatch through `inspan ssh`";
            return Err(Error::usage(cause, fix));
        }
        if request.image.is_some()
            && store
                .transport
                .run(HAS_RUNTIME, &[], Input::default())
                .await
                .is_err_and(|failure| matches!(failure, Failure::Refused(_)))
        {
            let fix = "write `slurm: {containers: enroot}` or `apptainer` in the cluster file, and run `inspan up`";
            return Err(Error::unsupported("--image needs Pyxis or Apptainer, and this Slurm has neither", fix));
        }
        let spec = spec(store, request, &request.placement, 1, None).await?;
        submit(store, request, &spec, &self.0.head.cluster().check, reporter).await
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

    async fn enter(&self, access: &dyn Access, job: &Job, words: &[String], terminal: bool) -> Result<u8> {
        access.ssh(None, &entrance(&*self.0.store().await?, job, words), terminal).await
    }

    async fn work(&self) -> Work {
        work_of(async { Ok(unfinished(fold_waiting(&self.0.store().await?.index_of("").await?.jobs()))) }.await)
    }

    async fn hold(&self, nodes: &[Node]) -> Result<Hold> {
        hold::as_root(&self.0.head.transport().await?, include_str!("scripts/hold-slurm.sh"), nodes).await
    }

    async fn drained(&self) -> Result<BTreeMap<String, String>> {
        Ok(reasons_in(&self.0.head.transport().await?.run_as_root(DRAIN, &[]).await?))
    }

    async fn drain(&self, node: &str, reason: Option<&str>) -> Result<()> {
        let done = self.0.head.transport().await?.run_as_root(DRAIN, &[node, reason.unwrap_or_default()]).await;
        Ok(done.map(drop).map_err(|problem| problem.on(node))?)
    }

    async fn resume(&self, node: &str) -> Result<()> {
        let done = self.0.head.transport().await?.run_as_root(RESUME, &[node]).await;
        Ok(done.map(drop).map_err(|problem| problem.on(node))?)
    }

    fn endpoint(self: Box<Self>) -> Result<Box<dyn Destination>> {
        no_endpoint(StackName::Slurm)
    }
}

/// What is asked of Slurm, known to fit its nodes.
pub struct JobSpec {
    pub arguments: Vec<String>,
    pub nodes: u32,
    pub gpus: u32,
}

impl JobSpec {
    pub fn describe(&self) -> String {
        describe_shape(self.nodes, self.gpus)
    }
}

/// The nodes that a job with this placement could get, and a name for them.
pub async fn eligible(store: &JobStore, placement: &Placement) -> Result<(Vec<SlurmNode>, String)> {
    let listed = store.ask(&format!("ask Slurm on {}", store.transport.place()), &["show_nodes", NODE_FORMAT]).await?;
    Ok(queue::eligible(&SlurmNode::parse(&listed), placement)?)
}

/// `nodes` and `gpus` apply where the request says nothing.
pub async fn spec(
    store: &JobStore,
    request: &Request,
    placement: &Placement,
    nodes: u32,
    gpus: Option<u32>,
) -> Result<JobSpec> {
    let (eligible, place) = eligible(store, placement).await?;
    let nodes = request.node_count(nodes);
    let shapes = eligible.iter().map(|node| (node.name.as_str(), node.gpus));
    let gpus = request.fit(shapes, nodes, request.gpus_per_node.or(gpus), &place)?;
    let mut arguments = placement.arguments(&request.job_name(), nodes, gpus);
    arguments.extend((!request.nodelist.is_empty()).then(|| format!("--nodelist={}", request.nodelist.join(","))));
    arguments.extend(request.restarts.map(|count| if count > 0 { "--requeue" } else { "--no-requeue" }.to_owned()));
    arguments.extend(request.array.as_ref().map(|array| format!("--array={}", array.spelled())));
    Ok(JobSpec { arguments, nodes, gpus })
}

/// What a batch script needs to queue itself again after a node's fault, as files for its record.
pub fn restarting(request: &Request, spec: &JobSpec, limits: &Settings) -> Vec<(&'static str, String)> {
    if request.restarts.is_none() {
        return Vec::new();
    }
    vec![("restart.sh", include_str!("scripts/restart.sh").into()), ("fault.sh", fault_script(spec.gpus, limits))]
}

pub async fn submit(
    store: &JobStore,
    request: &Request,
    spec: &JobSpec,
    limits: &Settings,
    reporter: &dyn Reporter,
) -> Result<String> {
    let environment = python::prepare(store, request, Runtime::Tasks, reporter).await?;
    let command = format!("exec {}", join(argv(&request.command())));
    // The head's `recover.sh` reads the restarts from the name, which is all that Slurm lists.
    let script = &request.restarts.map_or_else(|| "job.sh".to_owned(), |count| format!("job-restarts-{count}.sh"));
    let files = [
        (&**script, include_str!("scripts/slurm-job.sh")),
        ("task.sh", include_str!("scripts/slurm-task.sh")),
        ("launchers.sh", LAUNCHERS),
        ("lines.pl", LINES),
        ("command", &command),
    ];
    let mut more = restarting(request, spec, limits);
    more.extend(
        request.image.iter().flat_map(|image| [("container.sh", CONTAINER.to_owned()), ("image", image.clone())]),
    );
    let venv = environment.as_ref().map(|environment| &*environment.path);
    let details = request.details(Some((spec.nodes, spec.gpus)), &store.folder.start, venv);
    let files: Vec<(&str, &str)> = files.into_iter().chain(more.iter().map(|(name, text)| (*name, &**text))).collect();
    let archive = JobArchive::pack(Kind::Slurm, &request.job_name(), &details, &files, request.workdir.as_deref())?;
    reporter.stage(format!("Asking Slurm for {}", spec.describe()));
    let mut env = request.variables(&archive.token, |_| false);
    env.activate(environment.as_ref());
    if request.image.is_some() {
        // Under Pyxis an image's own variables win, unless these are named.
        env.list_in("INSPAN_VARIABLES");
    }
    Batch { script, output: "log", request, spec }.submit(store, &archive, env).await
}

/// The words that, on the head or a login host, run `words` in a step of `job`.
pub fn entrance(store: &JobStore, job: &Job, words: &[String]) -> Vec<String> {
    let (record, node) = (store.record_path(&job.id), job.nodelist.first().map_or("", String::as_str));
    let start = ["bash", "-c", include_str!("scripts/slurm-enter.sh"), "inspan", &record, node];
    [&start.map(str::to_owned), words].concat()
}

/// The script gets its record's path as its argument.
pub struct Batch<'a> {
    /// Files of the record.
    pub script: &'a str,
    pub output: &'a str,
    pub request: &'a Request,
    pub spec: &'a JobSpec,
}

impl Batch<'_> {
    pub async fn submit(&self, store: &JobStore, archive: &JobArchive, mut env: Variables) -> Result<String> {
        self.request.restarts.iter().for_each(|count| env.set("INSPAN_RESTARTS", count));
        let record = store.record_path(&archive.token);
        let member = if self.request.array.is_some() { "%6a" } else { "" };
        let output = format!("--output={}{member}/{}", record.replace('%', "%%"), self.output);
        let start = if self.request.workdir.is_some() { &format!("{record}/work") } else { &store.folder.start };
        let chdir = format!("--chdir={start}");
        let mut starter = vec!["start_slurm", self.script, &output, &chdir];
        starter.extend(self.spec.arguments.iter().map(String::as_str).chain(["--", &record]));
        store.submit(archive, &env, &starter).await
    }
}
