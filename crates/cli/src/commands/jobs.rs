//! `run`, `jobs`, `logs` and `cancel`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, value_parser};
use inspan_core::jobs::Placement;
use inspan_core::spec::MAX_NODES;
use inspan_core::{Choice, Job, JobState, duration, hostlist, quote};
use inspan_engine::diagnose::{self, Excerpt};
use inspan_engine::jobs::{self, Request, Variables};
use inspan_engine::{Definition, Error, Result, Scheduler};
use inspan_process::{Backoff, poll};
use serde_json::json;

use crate::INTERRUPTED;
use crate::arguments::Cluster;
use crate::output::{Format, table, tell};
use crate::terminal::Terminal;

/// How long `cancel` waits to see the job end.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Subcommand)]
pub enum JobCommand {
    /// Run a job through the cluster's scheduler, stream its output, and exit with its code
    Run(Box<Run>),
    /// List a cluster's jobs
    Jobs {
        #[command(flatten)]
        cluster: Cluster,
    },
    /// Print a job's output
    Logs {
        #[command(flatten)]
        cluster: Cluster,
        job: String,
        /// Go on until the job ends
        #[arg(short, long)]
        follow: bool,
    },
    /// End a job
    Cancel {
        #[command(flatten)]
        cluster: Cluster,
        job: String,
    },
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    cluster: Cluster,
    /// How many nodes [default: the file's on an existing cluster, 1 on inspan's Slurm, else all]
    #[arg(short = 'N', long, value_parser = value_parser!(u32).range(1..))]
    nodes: Option<u32>,
    /// Exactly these nodes, as in node-[1-2]
    #[arg(short = 'w', long)]
    nodelist: Option<String>,
    /// GPUs on each node [default: all that they have]
    #[arg(long, value_name = "G")]
    gpus_per_node: Option<u32>,
    /// Ship this folder, less what .gitignore names, and start in it
    #[arg(long, value_name = "DIR")]
    workdir: Option<PathBuf>,
    /// Run with these Python packages: a requirements.txt, or a pyproject.toml with its uv.lock
    #[arg(short, long, value_name = "FILE")]
    requirements: Option<PathBuf>,
    /// On plain Kubernetes and k3s: the image that the job runs in
    #[arg(long)]
    image: Option<String>,
    /// A variable for the job. NAME alone passes this shell's value, which keeps a secret off the command line
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Run it again, at most N times and without that node, when a node's fault ends it
    #[arg(long, value_name = "N")]
    restarts: Option<u32>,
    /// End it once it has made no progress for this long, as in 30m. That counts as a fault for --restarts
    #[arg(long, value_name = "T", value_parser = duration::parse)]
    stall_timeout: Option<Duration>,
    /// Print the job's id and return
    #[arg(short, long)]
    detach: bool,
    /// [default: the script's or program's]
    #[arg(long, visible_alias = "name")]
    job_name: Option<String>,
    #[command(flatten)]
    slurm: Slurm,
    /// A program and its arguments, or one quoted line of shell
    #[arg(last = true, required = true, value_name = "CMD")]
    words: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "For Slurm")]
struct Slurm {
    #[arg(short = 'A', long)]
    account: Option<String>,
    #[arg(short, long)]
    partition: Option<String>,
    /// The time limit, as in 4:00:00
    #[arg(short, long)]
    time: Option<String>,
    #[arg(long)]
    qos: Option<String>,
    #[arg(long)]
    constraint: Option<String>,
    /// One more argument for sbatch, as in --sbatch=--reservation=demo
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    sbatch: Vec<String>,
}

pub async fn dispatch(command: JobCommand, format: Format) -> Result<u8> {
    match command {
        JobCommand::Run(options) => run(*options, format).await,
        JobCommand::Jobs { cluster } => list(&*scheduler(&cluster).await?, format).await,
        JobCommand::Logs { cluster, job, follow } => logs(&cluster, &job, follow, format).await,
        JobCommand::Cancel { cluster, job } => cancel(&*scheduler(&cluster).await?, &job, format).await,
    }
}

async fn scheduler(cluster: &Cluster) -> Result<Box<dyn Scheduler>> {
    Definition::find(&cluster.name)?.backend().scheduler().await
}

async fn run(options: Run, format: Format) -> Result<u8> {
    let definition = Definition::find(&options.cluster.name)?;
    let Slurm { account, partition, time, qos, constraint, sbatch: raw } = options.slurm;
    let request = Request {
        words: options.words,
        name: options.job_name,
        nodes: options.nodes,
        nodelist: hostlist::expand(&options.nodelist.unwrap_or_default(), MAX_NODES)?,
        gpus_per_node: options.gpus_per_node,
        workdir: options.workdir,
        requirements: options.requirements,
        restarts: options.restarts,
        stall_timeout: options.stall_timeout,
        env: Variables::gather(&definition, &options.env)?,
        image: options.image,
        is_silent: false,
        placement: Placement { account, partition, time, qos, constraint, raw },
    };
    request.check()?;
    if request.image.is_some() && !definition.cluster.runs_images() {
        let fix = "leave it out; on Kubernetes, `ray.image` and `slinky.image` choose the stack's own";
        let cause = "--image is for plain Kubernetes and k3s, where a job is a pod of its own";
        return Err(Error::unsupported(cause, fix));
    }
    let scheduler = definition.backend().scheduler().await?;
    let name = quote(&options.cluster.name);
    let terminal = Terminal::plain();
    request.announce_workdir(&terminal)?;
    let id = tokio::select! {
        id = scheduler.submit(&request, &terminal) => id?,
        _ = tokio::signal::ctrl_c() => {
            tell(format_args!("\nInterrupted. The job may have been submitted; see: inspan jobs {name}"));
            return Ok(INTERRUPTED);
        }
    };
    if options.detach {
        format.show(&json!({ "id": id }), || format!("{id}\n"));
        tell(format_args!("To follow it: inspan logs {name} {id} -f"));
        return Ok(0);
    }
    tell(format_args!("Submitted job {id}"));
    // With --json, standard output is for the result alone.
    let mut excerpt = Excerpt::default();
    let show = |bytes: &[u8]| {
        excerpt.add(bytes);
        if format == Format::Json { std::io::stderr().write_all(bytes).is_ok() } else { print(bytes) }
    };
    let Some(job) = follow(&*scheduler, &name, &id, true, show).await? else { return Ok(INTERRUPTED) };
    if job.state == JobState::Failed {
        super::diagnose::explain(diagnose::of_job(&definition.cluster, &*scheduler, &job, &excerpt.text()).await);
    }
    format.show(&job, String::new);
    Ok(job.exit_status())
}

async fn logs(cluster: &Cluster, id: &str, to_the_end: bool, format: Format) -> Result<u8> {
    let mut kept = Vec::new();
    let show = |bytes: &[u8]| if format == Format::Json { kept.write_all(bytes).is_ok() } else { print(bytes) };
    let scheduler = scheduler(cluster).await?;
    if to_the_end {
        // Following outwaits a lost connection, so a cluster that never answered must fail here.
        scheduler.find(id).await?;
    }
    let followed = follow(&*scheduler, &quote(&cluster.name), id, to_the_end, show).await?;
    let Some(job) = followed else { return Ok(INTERRUPTED) };
    format.show(&json!({ "job": job, "log": String::from_utf8_lossy(&kept) }), String::new);
    Ok(0)
}

fn print(bytes: &[u8]) -> bool {
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).is_ok()
}

/// `None` if the user stopped it.
async fn follow(
    scheduler: &dyn Scheduler,
    name: &str,
    id: &str,
    to_the_end: bool,
    show: impl FnMut(&[u8]) -> bool,
) -> Result<Option<Job>> {
    let terminal = Terminal::plain();
    let job = tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => None,
        job = jobs::follow(scheduler, id, to_the_end, &terminal, show) => Some(job?),
    };
    match &job {
        Some(job) if !to_the_end || job.state == JobState::Succeeded => {}
        Some(job) if job.state.is_over() => tell(outcome(job)),
        _ => tell(format_args!(
            "\nJob {id} goes on.\n  To follow it again: inspan logs {name} {id} -f\n  To end it: inspan cancel {name} {id}"
        )),
    }
    Ok(job)
}

fn outcome(job: &Job) -> String {
    let code = job.exit_code.map(|code| format!(" with exit code {code}")).unwrap_or_default();
    let verb = if job.state == JobState::Cancelled { "was cancelled" } else { job.state.word() };
    format!("Job {} {verb}{code}{}{}", job.id, if job.detail.is_empty() { "" } else { ": " }, job.detail)
}

async fn list(scheduler: &dyn Scheduler, format: Format) -> Result<u8> {
    let jobs = scheduler.list().await?;
    let row = |job: &Job| {
        let code = job.exit_code.map_or("-".to_owned(), |code| code.to_string());
        [job.id.clone(), job.name.clone(), job.state.word().to_owned(), code, job.detail.clone()]
    };
    format.show(&json!({ "jobs": jobs }), || table(["ID", "NAME", "STATE", "EXIT", "DETAIL"], jobs.iter().map(row)));
    Ok(0)
}

async fn cancel(scheduler: &dyn Scheduler, id: &str, format: Format) -> Result<u8> {
    let mut job = scheduler.find(id).await?;
    if !job.state.is_over() {
        scheduler.cancel(id).await?;
    }
    let look = async || {
        job = scheduler.find(id).await?;
        Result::<_>::Ok(job.state.is_over().then_some(()))
    };
    poll(Backoff::millis(300, 300), CANCEL_TIMEOUT, look).await?;
    let _ = scheduler.tend(id).await;
    let slow = || format!("Job {id} was told to end, and is still doing so\n");
    format.show(&job, || if job.state.is_over() { format!("{}\n", outcome(&job)) } else { slow() });
    Ok(0)
}
