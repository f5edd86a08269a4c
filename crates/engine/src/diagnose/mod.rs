//! Gathers a cluster's logs for a diagnosis: a job's own, and each node's kernel, daemons and GPUs.

mod excerpt;
pub(crate) mod hang;

use std::net::IpAddr;

use inspan_core::health::present_fault_script;
use inspan_core::jobs::latest;
use inspan_core::{Cluster, Job, JobState, NodeStatus, Sections, StackName, State, Status, quote, tail, troubles};
use inspan_diagnose::{Diagnosis, Finding, Outcome, Scope, Source};

pub use self::excerpt::Excerpt;
use crate::ssh::refusal;
use crate::{Backend, Definition, Reporter, Result, Scheduler, jobs};

pub(crate) const GATHER: &str = include_str!("gather.sh");

/// Without a job named, the latest is taken if it failed.
pub async fn diagnose(definition: &Definition, job: Option<&str>, reporter: &dyn Reporter) -> Result<Vec<Finding>> {
    let (backend, cluster) = (definition.backend(), &definition.cluster);
    let job = match job_log(&*backend, job, reporter).await {
        Ok(job) => job,
        Err(error) if job.is_some() => return Err(error),
        Err(error) => {
            reporter.warn(format!("the jobs were not read: {}", error.first_line()));
            None
        }
    };
    let mut diagnosis = job.as_ref().map_or_else(Diagnosis::new, |(job, log)| begin(cluster, job, log));
    let sample = async {
        let (job, _) = job.as_ref().filter(|(job, _)| job.state == JobState::Running)?;
        hang::look(cluster, &*backend.scheduler().await.ok()?, job, reporter).await
    };
    let gather = async {
        let status = backend.status().await?;
        read_status(&mut diagnosis, cluster, &status, reporter);
        reporter.stage("Reading the logs of the nodes");
        Result::<_>::Ok((read_nodes(&mut diagnosis, &*backend, cluster, &status, reporter).await, status))
    };
    let (snapshot, gathered) = tokio::join!(sample, gather);
    let (read, status) = gathered?;
    if let Err(error) = read {
        if job.is_none() && !status.nodes.is_empty() && status.nodes.iter().all(is_closed) {
            return Err(error);
        }
        reporter.warn(format!("the nodes' own logs were not read: {}", error.first_line()));
    }
    let addresses = addresses(&status.nodes);
    addresses.iter().for_each(|(address, node)| diagnosis.name_address(address, node));
    snapshot.iter().for_each(|snapshot| hang::read(&mut diagnosis, snapshot));
    let mut findings = diagnosis.findings();
    snapshot.iter().for_each(|snapshot| hang::add_details(&mut findings, snapshot, &addresses));
    Ok(findings)
}

/// Why a job failed, from its own log alone. Warnings are left out, and so is an exit code, which its user has seen.
pub async fn of_job(cluster: &Cluster, scheduler: &dyn Scheduler, job: &Job, log: &[u8]) -> Vec<Finding> {
    let mut diagnosis = begin(cluster, job, log);
    let mut findings = diagnosis.findings();
    if findings.iter().flat_map(|finding| &finding.nodes).any(|node| node.parse::<IpAddr>().is_ok()) {
        // An address still tells the node.
        for (address, node) in scheduler.addresses().await.unwrap_or_default() {
            diagnosis.name_address(&address, &node);
        }
        findings = diagnosis.findings();
    }
    findings.retain(|finding| finding.is_failure() && !finding.is_only_an_exit_code());
    findings
}

pub(crate) fn addresses(nodes: &[NodeStatus]) -> Vec<(String, String)> {
    nodes.iter().filter_map(|node| Some((node.address?.to_string(), node.name.clone()))).collect()
}

pub(crate) async fn job_log(
    from: &dyn Backend,
    job: Option<&str>,
    reporter: &dyn Reporter,
) -> Result<Option<(Job, Vec<u8>)>> {
    let scheduler = from.scheduler().await?;
    let job = match job {
        Some(id) => Some(scheduler.find(id).await?),
        None => latest(scheduler.list().await?).filter(|job| job.state == JobState::Failed),
    };
    let Some(job) = job else { return Ok(None) };
    reporter.stage(format!("Reading the log of job {}", job.id));
    let mut excerpt = Excerpt::default();
    let keep = |bytes: &[u8]| {
        excerpt.add(bytes);
        true
    };
    jobs::follow(&*scheduler, &job.id, false, reporter, keep).await?;
    Ok(Some((job, excerpt.text())))
}

fn begin(cluster: &Cluster, job: &Job, log: &[u8]) -> Diagnosis {
    let mut diagnosis = Diagnosis::of(Outcome::of_job(job));
    let in_container = cluster.target.is_kubernetes() || cluster.stack == StackName::Kubernetes;
    let is_growing = job.state == JobState::Running;
    diagnosis.read_bytes(Source { in_container, is_growing, ..Source::named(format!("job {}", job.id)) }, log);
    diagnosis
        .read_bytes(Source { in_container, scope: Scope::Known, ..Source::named("scheduler") }, job.detail.as_bytes());
    diagnosis
}

fn read_status(diagnosis: &mut Diagnosis, cluster: &Cluster, status: &Status, reporter: &dyn Reporter) {
    let source = Source { is_state: true, in_container: cluster.target.is_kubernetes(), ..Source::named("status") };
    let troubled = status.nodes.iter().filter(|node| matches!(node.state, State::Degraded | State::Failed));
    let (closed, troubled): (Vec<_>, Vec<_>) = troubled.partition(|node| is_closed(node));
    if !closed.is_empty() {
        reporter.warn(format!("the state of some nodes was not read: {}", troubles(closed)));
    }
    for node in troubled {
        diagnosis.read_bytes(source.clone().on(&node.name), node.detail.as_bytes());
    }
    if status.state == State::Failed && status.nodes.is_empty() {
        diagnosis.read_bytes(source, status.stack_detail.as_bytes());
    }
}

/// That the reader is not let in says nothing of the node, or of the job.
fn is_closed(node: &NodeStatus) -> bool {
    node.state == State::Failed && refusal::is_denial(&node.detail)
}

async fn read_nodes(
    diagnosis: &mut Diagnosis,
    backend: &dyn Backend,
    cluster: &Cluster,
    status: &Status,
    reporter: &dyn Reporter,
) -> Result<()> {
    let script = format!("echo '@@ gpus'; sh -c {}\n{GATHER}", quote(&present_fault_script(&cluster.check)));
    let mut unread = Vec::new();
    for ran in backend.access().await?.exec(None, &[script]).await? {
        if ran.exit_code != 0 {
            reporter.warn(format!("{}'s logs were not read: {}", ran.node, tail(&ran.stderr, 1)));
        }
        let is_without_gpus = |node: &NodeStatus| node.name == ran.node && node.state == State::Ready && node.gpus == 0;
        let parts = if status.nodes.iter().any(is_without_gpus) { 2 } else { 3 };
        let logs = Sections::parse(&ran.stdout);
        unread.extend((logs.has("needs_sudo") && cluster.target.is_machines()).then(|| ran.node.clone()));
        for name in ["kernel", "daemons", "gpus"].into_iter().take(parts) {
            let (in_container, is_state) = (cluster.target.is_kubernetes(), name == "gpus");
            let scope = if name == "daemons" { Scope::KnownOfTheCluster } else { Scope::Known };
            let source = Source { in_container, is_state, scope, ..Source::named(format!("{} {name}", ran.node)) };
            diagnosis.read_bytes(source.on(&ran.node), logs.text(name).as_bytes());
        }
    }
    if !unread.is_empty() {
        let nodes = inspan_core::hostlist::fold(unread);
        reporter.warn(format!("the system's logs on {nodes} were not read: that needs sudo, or the group `adm`"));
    }
    Ok(())
}
