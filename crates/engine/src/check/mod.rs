//! `check`: runs the rounds that the core asks for, on whatever reaches the nodes.

pub mod kept;
mod local;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use inspan_core::health::drain::{self, Drains};
use inspan_core::health::{self, Check, Complaint, Outputs, Report, Round};
use inspan_core::spec::Setting;
use inspan_core::{Cluster, Code, Script, hostlist, tail};
use serde::Serialize;
use tokio::process::Command;

pub use self::local::check_local;
use crate::schedulers::hold::Hold;
use crate::{Definition, Error, Reporter, Result};

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub deep: bool,
    /// For how long a deep check also loads the GPUs.
    pub burn_in: Option<Duration>,
    /// Empty means all of the user's own.
    pub nodelist: Vec<String>,
    pub install_probe: bool,
    /// For the pods of a check on plain Kubernetes.
    pub image: Option<String>,
    pub drain: bool,
    pub most_drained: Option<usize>,
}

impl Options {
    pub(crate) fn settings(&self, file: &Cluster) -> health::Settings {
        health::Settings { burn_in: self.burn_in, ..file.check.clone() }
    }
}

#[async_trait(?Send)]
pub trait Inspection {
    fn cluster(&self) -> health::Cluster;

    /// What the stack holds against the nodes, or why it could not be asked.
    fn complaints(&self) -> Result<Vec<Complaint>, String>;

    /// Starts the script on all of the round's nodes at once.
    async fn run(&self, round: &Round) -> Outputs;

    /// `hold`, `drained` and `drain` are the [`crate::schedulers::Scheduler`]'s, by the check's node names.
    async fn hold(&self) -> Result<Hold>;

    async fn drained(&self) -> Result<BTreeMap<String, String>>;

    async fn drain(&self, node: &str, reason: Option<&str>) -> Result<()>;

    /// Gives back whatever was taken to reach the nodes.
    async fn end(self: Box<Self>) {}
}

#[derive(Debug, Clone, Serialize)]
pub struct Checked {
    #[serde(flatten)]
    pub report: Report,
    #[serde(flatten)]
    pub drains: Option<Drains>,
}

pub async fn check(definition: &Definition, options: &Options, reporter: &dyn Reporter) -> Result<Checked> {
    if options.drain && options.nodelist.is_empty() && !definition.cluster.target.is_machines() {
        return Err(Error::usage("on an existing cluster, --drain needs the nodes to be named", "add -w NODELIST"));
    }
    let inspection = definition.backend().inspect(options, reporter).await?;
    let checked = examine(&definition.cluster, &*inspection, options, reporter).await;
    inspection.end().await;
    let checked = checked?;
    if let Err(problem) = kept::keep(definition, options.deep, &checked.report) {
        reporter.warn(format!("`status` and the cluster page will not show this check: {}", problem.cause));
    }
    Ok(checked)
}

async fn examine(
    file: &Cluster,
    nodes: &dyn Inspection,
    options: &Options,
    reporter: &dyn Reporter,
) -> Result<Checked> {
    let out = match nodes.drained().await {
        Err(_) if !options.drain => BTreeMap::new(),
        out => out?,
    };
    let (mut cluster, settings) = (nodes.cluster(), options.settings(file));
    cluster.nccl = nccl_variables(file);
    let names: Vec<String> = cluster.nodes.iter().map(|node| node.name.clone()).collect();
    let mut hold = if options.deep { nodes.hold().await? } else { Hold::default() };
    if options.deep {
        cluster.busy = hold.busy.iter().filter(|name| names.contains(name)).cloned().collect();
        cluster.busy.extend(using_gpus(async |round| nodes.run(round).await, &names).await);
    }
    let check = if options.deep { Check::deep(cluster, settings) } else { Check::quick(cluster, settings) }?;
    let run = async |round: &Round| {
        if options.burn_in.is_some() {
            hold.keep_alive().await;
        }
        nodes.run(round).await
    };
    let report = run_rounds(check, run, reporter).await;
    hold.release().await;
    let complaints = nodes.complaints().map(|all| relevant(all, &report, &names, &out));
    let is_whole =
        options.nodelist.is_empty() || (file.target.is_machines() && names.len() >= file.target.node_count());
    let report = Report { only: if is_whole { Vec::new() } else { names.clone() }, ..report.with_stack(complaints) };

    if !options.drain {
        return Ok(Checked { report, drains: None });
    }
    let size = file.target.node_count().max(names.len());
    let limits = drain::Limits { size, cap: options.most_drained.unwrap_or_else(|| drain::default_cap(size)) };
    let checked: Vec<&str> = names.iter().map(String::as_str).collect();
    let drains = drain::decide(&report, &checked, options.deep, &out, limits);
    for node in &drains.returned {
        nodes.drain(node, None).await?;
    }
    for (node, reason) in &drains.drained {
        nodes.drain(node, Some(reason)).await?;
    }
    Ok(Checked { report, drains: Some(drains) })
}

/// NCCL's variables that the file gives every job.
pub(crate) fn nccl_variables(file: &Cluster) -> BTreeMap<String, String> {
    let plain = file.env.iter().filter_map(|(name, setting)| match setting {
        Setting::Value(value) => Some((name, value)),
        Setting::Env(_) | Setting::File(_) => None,
    });
    let all = file.ray.env.iter().chain(plain).filter(|(name, _)| name.starts_with("NCCL_"));
    all.map(|(name, value)| (name.clone(), value.clone())).collect()
}

pub(crate) async fn run_rounds(
    mut check: Check,
    mut run: impl AsyncFnMut(&Round) -> Outputs,
    reporter: &dyn Reporter,
) -> Report {
    while let Some(round) = check.next_round() {
        reporter.stage(format!("{} on {}", round.title, hostlist::fold(&round.nodes)));
        let start = Instant::now();
        let outputs = run(&round).await;
        check.record(&outputs, start.elapsed());
    }
    check.finish()
}

/// A scheduler does not know of work that was started behind its back.
async fn using_gpus(run: impl AsyncFn(&Round) -> Outputs, names: &[String]) -> Vec<String> {
    let script = Script::new(include_str!("scripts/gpu-users.sh"));
    let round = Round { title: String::new(), nodes: names.to_vec(), script, limit: Duration::from_secs(60) };
    let has_process = |said: &String| said.lines().any(|line| line.trim().parse::<u32>().is_ok());
    let outputs = run(&round).await;
    outputs.into_iter().filter_map(|(node, said)| said.as_ref().is_ok_and(has_process).then_some(node)).collect()
}

/// A head that is cut off complains of every other node, and a drain of ours only repeats an earlier check.
fn relevant(said: Vec<Complaint>, report: &Report, names: &[String], out: &BTreeMap<String, String>) -> Vec<Complaint> {
    let is_head_suspect = names.first().is_some_and(|head| report.suspects.contains(head));
    let is_news = |node: &String| names.contains(node) && !out.get(node).is_some_and(|reason| drain::is_ours(reason));
    let doubted = |Complaint { node, text }| match node {
        Some(node) if is_head_suspect && !report.suspects.contains(&node) => {
            Complaint { node: None, text: format!("{node}: {text}") }
        }
        node => Complaint { node, text },
    };
    said.into_iter().filter(|complaint| complaint.node.as_ref().is_none_or(is_news)).map(doubted).collect()
}

/// What a round's command printed, or why it failed.
pub(crate) async fn output_within(limit: Duration, mut command: Command) -> Result<String, String> {
    match tokio::time::timeout(limit, inspan_process::run(&mut command, tokio::io::empty())).await {
        Ok(Ok(output)) if output.status.code().is_some_and(|code| code != 255) => {
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        }
        Ok(Ok(output)) => Err(tail(&String::from_utf8_lossy(&output.stderr), 2)),
        Ok(Err(problem)) => Err(problem.cause),
        Err(_) => Err(format!("it did not answer within {} seconds", limit.as_secs())),
    }
}

/// Refuses a listed node that is not among `known`.
pub(crate) fn check_listed(options: &Options, known: &[String]) -> Result<()> {
    let Some(name) = options.nodelist.iter().find(|name| !known.contains(name)) else { return Ok(()) };
    let fix = format!("there are {}", hostlist::fold(known));
    Err(Error::new(Code::UnknownNode, format!("there is no node `{name}`"), fix))
}
