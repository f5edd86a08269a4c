//! The command line. Its names and flags are a public interface: add to them, never rename.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use inspan_core::Choice;
use inspan_core::monitoring::Service;
use inspan_core::spec::{Os, StackName};

use crate::commands::check::Check;
use crate::commands::diagnose::Diagnose;
use crate::commands::jobs::JobCommand;
use crate::commands::maintenance::Maintenance;
use crate::commands::serve::Serve;
use crate::commands::usage;

/// Turns GPU machines into a working cluster from one short file, and proves that it works.
#[derive(Parser)]
#[command(name = "inspan", version, after_help = "To try it on this machine: inspan init && inspan up cluster.yaml")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Show each program that inspan runs, and how long it took; twice, also each step on a node
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a starter cluster file
    Init(Init),
    /// Check a cluster file without contacting anything
    Validate { file: PathBuf },
    /// Print the JSON Schema of the cluster file
    Schema,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man {
        /// Write it, and a page for each command, in this folder
        #[arg(short, long, value_name = "DIR")]
        output: Option<PathBuf>,
    },
    /// Show what `up` would change, with file diffs
    Plan {
        file: PathBuf,
        /// Leave out nodes that left the file and cannot be reached
        #[arg(long)]
        skip_unreachable: bool,
    },
    /// Write the files that a cluster is made from, contacting nothing
    Render {
        file: PathBuf,
        /// The folder to write them in
        #[arg(short, long, value_name = "DIR")]
        output: PathBuf,
    },
    /// Set the cluster up and prove it; run it again to retry, repair or resize
    Up {
        file: PathBuf,
        /// Install from this archive of `inspan bundle`, and fetch nothing
        #[arg(long, value_name = "PATH")]
        bundle: Option<PathBuf>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Write one archive with all that `up` would fetch, for a site with no internet
    Bundle {
        file: PathBuf,
        #[arg(short, long, value_name = "PATH")]
        output: PathBuf,
        /// The nodes' system [default: the sandbox's; required for other machines]
        #[arg(long, value_parser = choice::<Os>)]
        os: Option<Os>,
        /// The nodes' architecture [default: this machine's]
        #[arg(long, value_parser = ["x86_64", "amd64", "aarch64", "arm64"])]
        arch: Option<String>,
    },
    /// List the clusters that this machine knows, as they were last seen
    List {
        /// Include those that were taken down
        #[arg(long)]
        all: bool,
    },
    /// Show a cluster's live state
    Status {
        #[command(flatten)]
        cluster: Cluster,
        /// Keep showing it, with the queue, until interrupted
        #[arg(long)]
        watch: bool,
    },
    /// Show GPU-hours held, used, idle and lost, by user and over time
    Usage(usage::Options),
    /// Undo what inspan did, and nothing else
    Down {
        #[command(flatten)]
        cluster: Cluster,
        #[command(flatten)]
        consent: Consent,
    },
    /// Open a shell, or run a command, on the head or another node
    Ssh {
        #[command(flatten)]
        cluster: Cluster,
        /// The node, as in node-2 [default: the head]
        #[arg(long)]
        node: Option<String>,
        /// On Kubernetes: in a small pod of its own with /shared, even while no other pod runs
        #[arg(long, conflicts_with = "node")]
        volume: bool,
        /// A program and its arguments, or one quoted line of shell
        #[arg(last = true, value_name = "CMD")]
        words: Vec<String>,
    },
    /// Run a command on all nodes, and fold equal outputs together
    Exec {
        #[command(flatten)]
        cluster: Cluster,
        /// Only these nodes, as in node-[0-3,7]
        #[arg(short = 'w', long)]
        nodelist: Option<String>,
        /// A program and its arguments, or one quoted line of shell
        #[arg(last = true, required = true, value_name = "CMD")]
        words: Vec<String>,
    },
    /// Copy files or folders; a path on a cluster is NAME:PATH, and one in a job's folder NAME:JOB/PATH
    Cp(Paths),
    /// Bring DST up to date with SRC through rsync, and resume what was interrupted; nothing is deleted
    Sync {
        #[command(flatten)]
        paths: Paths,
        /// Leave out what matches this pattern of rsync's, as in '*.tmp'
        #[arg(long, value_name = "PATTERN")]
        exclude: Vec<String>,
    },
    /// Print SSH settings that reach the nodes by name
    SshConfig {
        #[command(flatten)]
        cluster: Cluster,
    },
    /// Write a private kubeconfig for the cluster, and print its path
    Kubeconfig {
        #[command(flatten)]
        cluster: Cluster,
        /// Where to write it [default: beside the cluster's local state]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Bring a job's port, or the cluster's dashboard, API server or monitoring, to this machine, until interrupted
    Tunnel(Tunnel),
    #[command(flatten)]
    Job(JobCommand),
    /// Check the health of each node; with --deep, links and collectives too
    Check(Check),
    #[command(flatten)]
    Maintenance(Maintenance),
    /// Find the root cause of a failure, its node and the fix
    Diagnose(Diagnose),
    /// Write one archive for a bug report: versions, facts, probe output and recent logs, with secrets masked
    Report {
        /// The cluster's name, or the path of its file
        name: String,
        /// The archive to write, as in report.tar.gz
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Serve the HTTP API and the cluster page, until interrupted
    Serve(Serve),
    /// Make or delete bare machines on this one
    #[command(subcommand)]
    Sandbox(Sandbox),
    /// Work with the images of Ray or Slurm on Kubernetes
    #[command(subcommand)]
    Image(Image),
    /// What `cp` runs to reach a pod, as it runs `ssh` to reach a machine
    #[command(hide = true)]
    PodExec {
        address: String,
        #[arg(last = true)]
        line: String,
    },
    /// What `sync` has rsync run in place of `ssh`
    #[command(hide = true)]
    RsyncShell {
        #[arg(last = true)]
        words: Vec<String>,
    },
}

#[derive(Args)]
pub struct Paths {
    #[arg(value_name = "SRC")]
    pub source: String,
    #[arg(value_name = "DST")]
    pub destination: String,
    /// The node, as in node-2 [default: the head]
    #[arg(long)]
    pub node: Option<String>,
}

#[derive(Args)]
pub struct Tunnel {
    #[command(flatten)]
    pub cluster: Cluster,
    /// prometheus or alertmanager [default: the stack's own service, or else prometheus]
    #[arg(long, value_name = "SERVICE", value_parser = choice::<Service>)]
    pub to: Option<Service>,
    /// Reach --port on the first node of this job, as for Jupyter or TensorBoard
    #[arg(long, requires = "port", conflicts_with = "to")]
    pub job: Option<String>,
    /// The port here; 0 takes any free one [default: the service's own]. With --job, the port on which the job listens
    #[arg(long)]
    pub port: Option<u16>,
    /// With --job, the port here; 0 takes any free one [default: the same as --port]
    #[arg(long, value_name = "PORT", requires = "job")]
    pub local_port: Option<u16>,
}

#[derive(Subcommand)]
pub enum Image {
    /// Build the images that the file names, with RDMA libraries and nccl-tests
    Build {
        file: PathBuf,
        /// Push them to their registry too
        #[arg(long)]
        push: bool,
        /// [default: podman if this machine has it, else docker]
        #[arg(long, value_parser = ["podman", "docker"])]
        builder: Option<String>,
    },
}

#[derive(Args)]
pub struct Cluster {
    /// The cluster's name, or the path of its file
    pub name: String,
}

#[derive(Args)]
pub struct Consent {
    /// Do not ask before changing anything
    #[arg(short, long)]
    pub yes: bool,
    /// Allow changes that end running work
    #[arg(long)]
    pub force: bool,
    /// Also delete the claims that inspan made, and what the file's extra packages stored
    #[arg(long)]
    pub delete_data: bool,
    /// Forget nodes that should be cleaned but cannot be reached
    #[arg(long)]
    pub skip_unreachable: bool,
}

#[derive(Args)]
pub struct Init {
    /// Where to write it; `-` prints it
    #[arg(default_value = "cluster.yaml")]
    pub file: PathBuf,
    #[arg(long, default_value = "demo")]
    pub name: String,
    /// Your machines, head first, as in ubuntu@gpu-[01-08] [default: a sandbox on this machine]
    #[arg(long)]
    pub hosts: Option<String>,
    #[arg(long, default_value = "slurm", value_parser = choice::<StackName>)]
    pub stack: StackName,
}

#[derive(Subcommand)]
pub enum Sandbox {
    /// Make the machines NAME-0, NAME-1, ... and print the path of their SSH configuration
    Create {
        name: String,
        #[arg(long)]
        nodes: u32,
        /// Simulated GPUs on each
        #[arg(long, default_value_t = 0)]
        gpus: u32,
        #[arg(long, default_value = "debian-12", value_parser = choice::<Os>)]
        os: Os,
        /// Give them a route out
        #[arg(long)]
        internet: bool,
    },
    /// Delete the machines, their network and their /shared
    Delete { name: String },
}

pub fn choice<T: Choice>(word: &str) -> Result<T, String> {
    T::from_word(word).ok_or_else(|| format!("use one of {}", T::words().join(", ")))
}
