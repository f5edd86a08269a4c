//! `jobs`, `logs`, `cancel` and `prune`.

use std::cell::RefCell;
use std::io::Write;
use std::time::Duration;

use clap::{Args, Subcommand};
use futures_util::future::try_join_all;
use indicatif::HumanBytes;
use inspan_core::jobs::Filter;
use inspan_core::jobs::array::Labeller;
use inspan_core::{Choice, Job, JobState, counted, duration, quote};
use inspan_engine::{Definition, Result, Scheduler, jobs, now};
use inspan_process::{Backoff, poll};
use serde_json::json;

use super::run::{Run, run};
use crate::INTERRUPTED;
use crate::arguments::{Cluster, choice};
use crate::output::{Format, table, tell};
use crate::terminal::Terminal;

/// How long `cancel` waits to see the job end.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Subcommand)]
pub enum JobCommand {
    /// Run a job through the cluster's scheduler, stream its output, and exit with its code
    Run(Box<Run>),
    /// List a cluster's jobs, oldest first, with who has which GPUs
    Jobs(Listing),
    /// Print the output of jobs
    Logs {
        #[command(flatten)]
        cluster: Cluster,
        /// A job, an array, a member such as 3_4, or a range such as '3_[3-6]'
        #[arg(required = true, value_name = "JOB")]
        jobs: Vec<String>,
        /// Go on until they end
        #[arg(short, long)]
        follow: bool,
    },
    /// End jobs
    Cancel {
        #[command(flatten)]
        cluster: Cluster,
        /// A job, an array, a member such as 3_4, or a range such as '3_[3-6]'
        #[arg(required = true, value_name = "JOB")]
        jobs: Vec<String>,
    },
    /// List or delete the folders of your old jobs, and the Python environments that you no longer use
    Prune {
        #[command(flatten)]
        cluster: Cluster,
        /// Only what nothing has changed for this long
        #[arg(long, value_name = "T", default_value = "30d", value_parser = duration::parse)]
        older_than: Duration,
        /// Delete them, with their logs and results. Without it, they are only listed
        #[arg(long)]
        delete_data: bool,
    },
}

#[derive(Args)]
pub struct Listing {
    #[command(flatten)]
    cluster: Cluster,
    /// Only this login's
    #[arg(short, long)]
    user: Option<String>,
    /// Only in these states, as in pending,running
    #[arg(long, value_delimiter = ',', value_parser = choice::<JobState>)]
    state: Vec<JobState>,
    /// Only with this text in their names
    #[arg(long = "name", value_name = "TEXT")]
    job_name: Option<String>,
    /// Leave out those that ended longer ago, as in 2d
    #[arg(long, value_name = "T", value_parser = duration::parse)]
    since: Option<Duration>,
    /// Only the newest N
    #[arg(long, value_name = "N")]
    last: Option<usize>,
}

pub async fn dispatch(command: JobCommand, format: Format) -> Result<u8> {
    match command {
        JobCommand::Run(options) => run(*options, format).await,
        JobCommand::Jobs(options) => list(options, format).await,
        JobCommand::Logs { cluster, jobs, follow } => logs(&cluster, &jobs, follow, format).await,
        JobCommand::Cancel { cluster, jobs } => cancel(&cluster, &jobs, format).await,
        JobCommand::Prune { cluster, older_than, delete_data } => {
            prune(&cluster, older_than, delete_data, format).await
        }
    }
}

async fn scheduler(cluster: &Cluster) -> Result<Box<dyn Scheduler>> {
    Definition::find(&cluster.name)?.backend().scheduler().await
}

/// Each job with a scheduler of its own, which remembers how far it was read. One wrong id fails before anything is done.
async fn find_all(cluster: &Cluster, ids: &[String]) -> Result<Vec<(Box<dyn Scheduler>, Job)>> {
    let mut found = Vec::new();
    for id in ids {
        let scheduler = scheduler(cluster).await?;
        let job = scheduler.find(id).await?;
        found.push((scheduler, job));
    }
    Ok(found)
}

async fn logs(cluster: &Cluster, ids: &[String], to_the_end: bool, format: Format) -> Result<u8> {
    let name = quote(&cluster.name);
    let read = async |scheduler: &dyn Scheduler, id: &str| {
        let (mut kept, labeller) = (Vec::new(), RefCell::new(Labeller::new(id)));
        let show = |bytes: &[u8]| match (format, ids.len()) {
            (Format::Json, _) => kept.write_all(bytes).is_ok(),
            (Format::Text, 1) => print(bytes),
            (Format::Text, _) => print(&labeller.borrow_mut().add(bytes)),
        };
        let job = follow(scheduler, &name, id, to_the_end, show).await?;
        print(&labeller.borrow_mut().finish());
        Result::<_>::Ok(job.map(|job| json!({ "job": job, "log": String::from_utf8_lossy(&kept) })))
    };
    let mut logs = Vec::new();
    if to_the_end {
        // Following outwaits a lost connection, so a cluster that never answered must fail here.
        let found = find_all(cluster, ids).await?;
        logs = try_join_all(found.iter().zip(ids).map(|((scheduler, _), id)| read(&**scheduler, id))).await?;
    } else {
        let scheduler = scheduler(cluster).await?;
        for id in ids {
            logs.push(read(&*scheduler, id).await?);
            if logs.contains(&None) {
                break;
            }
        }
    }
    let Some(logs) = logs.into_iter().collect::<Option<Vec<_>>>() else { return Ok(INTERRUPTED) };
    format.show(&if let [one] = &logs[..] { one.clone() } else { json!({ "logs": logs }) }, String::new);
    Ok(0)
}

pub(super) fn print(bytes: &[u8]) -> bool {
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).is_ok()
}

/// `None` if the user stopped it.
pub(super) async fn follow(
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
        _ => _ = goes_on(name, id),
    }
    Ok(job)
}

/// Returns the exit status of one who stopped following.
pub(super) fn goes_on(name: &str, id: &str) -> u8 {
    let word = quote(id);
    tell(format_args!(
        "\nJob {id} goes on.\n  To follow it again: inspan logs {name} {word} -f\n  To end it: inspan cancel {name} {word}"
    ));
    INTERRUPTED
}

fn outcome(job: &Job) -> String {
    let code = job.exit_code.map(|code| format!(" with exit code {code}")).unwrap_or_default();
    let verb = if job.state == JobState::Cancelled { "was cancelled" } else { job.state.word() };
    format!("Job {} {verb}{code}{}{}", job.id, if job.detail.is_empty() { "" } else { ": " }, job.detail)
}

async fn list(options: Listing, format: Format) -> Result<u8> {
    let Listing { cluster, user, state: states, job_name: name, since, last } = options;
    let filter = Filter { user, states, name, since: since.map(|since| now() - since.as_secs() as i64), last };
    let jobs = filter.apply(scheduler(&cluster).await?.list().await?);
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
    let row = |job: &Job| {
        let seconds = job.started.map(|started| (job.ended.unwrap_or_else(now) - started).max(0));
        [
            job.id.clone(),
            job.name.clone(),
            or_dash(job.user.clone()),
            job.state.word().to_owned(),
            or_dash(job.nodes.map(|nodes| nodes.to_string())),
            or_dash(job.gpus.map(|gpus| gpus.to_string())),
            or_dash(job.submitted.map(duration::moment)),
            or_dash(seconds.map(|seconds| format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60))),
            or_dash(job.exit_code.map(|code| code.to_string())),
            job.detail.clone(),
        ]
    };
    let header = ["ID", "NAME", "USER", "STATE", "NODES", "GPUS", "SUBMITTED (UTC)", "RAN", "EXIT", "DETAIL"];
    format.show(&json!({ "jobs": jobs }), || table(header, jobs.iter().map(row)));
    Ok(0)
}

async fn cancel(cluster: &Cluster, ids: &[String], format: Format) -> Result<u8> {
    let mut found = find_all(cluster, ids).await?;
    // Or one that waits would start in the room that another leaves.
    for state in [JobState::Pending, JobState::Running] {
        for ((scheduler, _), id) in found.iter().zip(ids).filter(|((_, job), _)| job.state == state) {
            scheduler.cancel(id).await?;
        }
    }
    let look = async || {
        for ((scheduler, job), id) in found.iter_mut().zip(ids).filter(|((_, job), _)| !job.state.is_over()) {
            *job = scheduler.find(id).await?;
        }
        Result::<_>::Ok(found.iter().all(|(_, job)| job.state.is_over()).then_some(()))
    };
    poll(Backoff::millis(300, 300), CANCEL_TIMEOUT, look).await?;
    for ((scheduler, _), id) in found.iter().zip(ids) {
        let _ = scheduler.tend(id).await;
    }
    let jobs: Vec<&Job> = found.iter().map(|(_, job)| job).collect();
    let line = |job: &&Job| match job.state.is_over() {
        true => format!("{}\n", outcome(job)),
        false => format!("Job {} was told to end, and is still doing so\n", job.id),
    };
    let result = if let [one] = jobs[..] { json!(one) } else { json!({ "jobs": jobs }) };
    format.show(&result, || jobs.iter().map(line).collect());
    Ok(0)
}

async fn prune(cluster: &Cluster, older_than: Duration, delete: bool, format: Format) -> Result<u8> {
    let pruned = scheduler(cluster).await?.prune(older_than, delete).await?;
    let row = |job: &jobs::PrunedJob| {
        [job.id.clone(), job.name.clone(), duration::moment(job.ended), HumanBytes(job.bytes).to_string()]
    };
    format.show(&pruned, || {
        let jobs = Some(table(["ID", "NAME", "ENDED (UTC)", "SIZE"], pruned.jobs.iter().map(row)));
        let environments = pruned.environments.iter().map(|path| format!("Python environment {path}\n"));
        jobs.filter(|_| !pruned.jobs.is_empty()).into_iter().chain(environments).collect()
    });
    let (jobs, bytes) = (counted(pruned.jobs.len(), "job"), HumanBytes(pruned.jobs.iter().map(|job| job.bytes).sum()));
    let all = format!("{jobs} with {bytes}, and {}", counted(pruned.environments.len(), "environment"));
    let (name, age) = (quote(&cluster.name), duration::spelled(older_than));
    match (pruned.jobs.is_empty() && pruned.environments.is_empty(), delete) {
        (true, _) => tell(format_args!("Nothing of yours is older than {age}.")),
        (false, true) => tell(format_args!("Deleted {all}.")),
        (false, false) => {
            tell(format_args!("To delete these {all}: inspan prune {name} --older-than {age} --delete-data"))
        }
    }
    Ok(0)
}
