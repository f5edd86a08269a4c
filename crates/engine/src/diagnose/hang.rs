//! Looks at a running job's stacks.

use std::path::PathBuf;

use inspan_core::jobs::hang::Snapshot;
use inspan_core::{Cluster, Job, printable};
use inspan_diagnose::{Confidence, Diagnosis, Finding, Scope, Source};

use crate::{Reporter, Scheduler, packages};

/// The known failure that the watcher's line in a log leads to as well.
const HUNG: &str = "job-hung";
/// Prints the machine's architecture unless it has py-spy. Argument: where one may have been brought.
pub(crate) const NEEDS_PY_SPY: &str = include_str!("needs-py-spy.sh");
/// Unpacks standard input to its argument.
pub(crate) const RECEIVE_PY_SPY: &str = include_str!("receive-py-spy.sh");

/// Gets py-spy for a scheduler to bring to a job.
pub struct PySpy<'a> {
    cluster: &'a Cluster,
    reporter: &'a dyn Reporter,
}

impl PySpy<'_> {
    /// `arch` is what [`NEEDS_PY_SPY`] printed.
    pub(crate) async fn fetch(&self, arch: &str) -> Option<PathBuf> {
        let arch = Some(arch.trim()).filter(|arch| self.cluster.py_spy && !arch.is_empty())?;
        let fetched = packages::py_spy(&packages::Cache::new(), &self.cluster.ray.index, arch).await;
        fetched.inspect_err(|why| self.reporter.warn(format!("py-spy was not fetched: {why}"))).ok()
    }
}

/// `None` unless the job hangs.
pub(super) async fn look(
    cluster: &Cluster,
    scheduler: &dyn Scheduler,
    job: &Job,
    reporter: &dyn Reporter,
) -> Option<Snapshot> {
    reporter.stage(format!("Sampling the stacks of job {}", job.id));
    let snapshot = scheduler.sample(&job.id, &PySpy { cluster, reporter }).await;
    let doubt = snapshot.as_ref().map_or_else(|error| Some(error.first_line()), Snapshot::doubt);
    if let Some(why) = doubt {
        reporter.warn(format!("it is not known whether job {} hangs: {why}", job.id));
    }
    snapshot.ok().filter(Snapshot::hangs)
}

/// As a line of a log, so that it is ranked with all else.
pub(super) fn read(diagnosis: &mut Diagnosis, snapshot: &Snapshot) {
    let line = format!("inspan: the job makes no progress: {}", snapshot.summary());
    diagnosis.read_bytes(Source { is_state: true, scope: Scope::Known, ..Source::named("stacks") }, line.as_bytes());
}

pub(super) fn add_details(findings: &mut [Finding], snapshot: &Snapshot, addresses: &[(String, String)]) {
    // Ray's own tasks know a node by its address.
    let name =
        |node: String| addresses.iter().find(|(address, _)| *address == node).map_or(node, |(_, name)| name.clone());
    for finding in findings.iter_mut().filter(|finding| finding.id == HUNG) {
        let summary = format!("Now {}.", printable(snapshot.summary()));
        finding.details = [vec![summary], snapshot.details()].concat();
        finding.nodes = snapshot.nodes().into_iter().map(name).collect();
        finding.evidence.retain(|evidence| evidence.file != "stacks");
        finding.confidence = if snapshot.is_certain() { Confidence::High } else { Confidence::Medium };
    }
}
