//! `run`.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};
use inspan_core::jobs::{Array, Placement};
use inspan_core::spec::{MAX_NODES, Target};
use inspan_core::{JobState, StackName, duration, hostlist, quote};
use inspan_engine::diagnose::{self, Excerpt};
use inspan_engine::jobs::shell::Shell;
use inspan_engine::jobs::{Request, Variables};
use inspan_engine::{Definition, Error, Result, Scheduler};
use serde_json::json;

use super::jobs::{follow, goes_on, print};
use crate::INTERRUPTED;
use crate::arguments::Cluster;
use crate::output::{Format, tell};
use crate::terminal::Terminal;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    cluster: Cluster,
    /// How many nodes [default: the file's on an existing cluster, 1 on inspan's Slurm and for an array or a shell, else all]
    #[arg(short = 'N', long, value_parser = value_parser!(u32).range(1..))]
    nodes: Option<u32>,
    /// Exactly these nodes, as in node-[1-2]
    #[arg(short = 'w', long)]
    nodelist: Option<String>,
    /// GPUs on each node [default: all that they have]
    #[arg(long, value_name = "G")]
    gpus_per_node: Option<u32>,
    /// Ship this folder, less what .gitignore and .inspanignore name, and start in it
    #[arg(long, value_name = "DIR")]
    workdir: Option<PathBuf>,
    /// Run with these Python packages: a requirements.txt, or a pyproject.toml with its uv.lock
    #[arg(short, long, value_name = "FILE")]
    requirements: Option<PathBuf>,
    /// The image that the job runs in, on Slurm, plain Kubernetes and k3s
    #[arg(long)]
    image: Option<String>,
    /// Start CMD, a script and its arguments, under torchrun on each node, with one rank a GPU
    #[arg(long)]
    torchrun: bool,
    /// Run it once for each index, which is in INSPAN_ARRAY_INDEX: 0-15, 1,3,8, or 0-99%4 for four at a time
    #[arg(short, long, value_name = "INDICES")]
    array: Option<Array>,
    /// Open a shell with the job's GPUs, or run CMD on this terminal. The job ends with it
    #[arg(short, long, conflicts_with_all = ["torchrun", "array", "detach", "restarts", "stall_timeout"])]
    interactive: bool,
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
    #[arg(last = true, required_unless_present = "interactive", value_name = "CMD")]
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

pub async fn run(options: Run, format: Format) -> Result<u8> {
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
        array: options.array,
        torchrun: options.torchrun,
        interactive: options.interactive,
        image: options.image,
        is_silent: false,
        placement: Placement { account, partition, time, qos, constraint, raw },
    };
    request.check()?;
    let is_slurm =
        definition.cluster.stack == StackName::Slurm || matches!(definition.cluster.target, Target::Slurm(_));
    if request.image.is_some() && !definition.cluster.runs_images() && !is_slurm {
        let fix = "use --requirements; on Kubernetes, `ray.image` chooses Ray's own";
        let cause = "--image is for Slurm, plain Kubernetes and k3s, which can start a job in a container";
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
    if request.interactive {
        return interact(&definition, &*scheduler, &request, &id).await;
    }
    // The job goes on, whether or not this is heard.
    let folder = tokio::select! {
        job = scheduler.find(&id) => job.ok().and_then(|job| job.folder),
        _ = tokio::signal::ctrl_c() => return Ok(goes_on(&name, &id)),
    };
    tell(format_args!(
        "Submitted job {id}{}",
        folder.as_ref().map(|folder| format!(", in {folder}")).unwrap_or_default()
    ));
    if options.detach {
        format.show(&json!({ "id": id, "folder": folder }), || format!("{id}\n"));
        tell(format_args!("To follow it: inspan logs {name} {id} -f"));
        return Ok(0);
    }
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
    if request.workdir.is_some() && job.folder.is_some() && job.state == JobState::Succeeded {
        tell(format_args!("To fetch its results: inspan cp {name}:{id}/. results-{id}"));
    }
    format.show(&job, String::new);
    Ok(job.exit_status())
}

/// Nobody would use its GPUs, so the job never outlives a wait that was given up.
async fn interact(definition: &Definition, scheduler: &dyn Scheduler, request: &Request, id: &str) -> Result<u8> {
    let terminal = Terminal::plain();
    let session = async {
        let shell = Shell::await_turn(scheduler, id, &terminal).await?;
        let access = definition.backend().access().await?;
        let (node, place) = (shell.job.nodelist.first(), shell.job.folder.as_ref());
        let [node, place] = [node, place].map(|text| text.map_or("", String::as_str));
        tell(format_args!("Job {id} runs on {node}, in {place}. It ends with this shell."));
        shell
            .enter(scheduler, &*access, request, std::io::stdin().is_terminal() && std::io::stdout().is_terminal())
            .await
    };
    let ended = tokio::select! {
        ended = session => ended,
        _ = tokio::signal::ctrl_c() => Ok(INTERRUPTED),
    };
    if matches!(ended, Err(_) | Ok(INTERRUPTED)) && scheduler.find(id).await.is_ok_and(|job| !job.state.is_over()) {
        scheduler.cancel(id).await?;
        tell(format_args!("\nJob {id} was cancelled"));
    }
    ended
}
