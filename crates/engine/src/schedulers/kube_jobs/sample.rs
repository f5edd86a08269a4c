//! Samples the stacks in a job's pods.

use futures_util::future::join_all;
use inspan_core::jobs::hang::{JUDGE, SAMPLER, Snapshot};
use inspan_core::kubernetes::job;
use inspan_core::objects::{name, text};
use inspan_core::{Code, Problem, tail};
use jiff::Timestamp;
use kube::api::LogParams;
use serde_json::Value;
use tokio::io::AsyncRead;

use super::KubeJobs;
use crate::diagnose::hang::{NEEDS_PY_SPY, PySpy, RECEIVE_PY_SPY};
use crate::kubernetes::exec::PodExec;
use crate::{Error, Result, local};

const BROUGHT: &str = "/tmp/inspan-py-spy";

impl KubeJobs {
    pub(super) async fn sample_pods(&self, id: &str, py_spy: &PySpy<'_>) -> Result<Snapshot> {
        let snapshot = self.session.job_snapshot(id).await?;
        let mut pods = job::pods_of(id, &snapshot);
        pods.retain(|pod| pod["status"]["phase"] == "Running");
        let exec = |pod| PodExec::to(&self.session.api, pod, "task");
        let first = exec(pods.first().ok_or_else(|| Error::new(Code::NotReady, "none of its pods runs", "try again"))?);
        // All have the same image.
        let arch = said(&first, &["sh", "-c", NEEDS_PY_SPY, "inspan", BROUGHT], tokio::io::empty()).await?;
        let program = py_spy.fetch(&arch).await.and_then(|file| std::fs::read(file).ok());
        let written = self.last_written(&pods).await;
        let quiet = written.map(|time| (local::now() - time.as_second()).max(0));
        let seconds = if quiet >= Some(60) { "3" } else { "8" };
        let samples = pods.iter().map(async |pod| {
            let (exec, node) = (exec(pod), text(&pod["spec"]["nodeName"]));
            if let Some(program) = &program {
                // Without it there is still the kernel's view.
                let _ = said(&exec, &["sh", "-c", RECEIVE_PY_SPY, "inspan", BROUGHT], &program[..]).await;
            }
            let words = ["env", "INSPAN_WATCHER=1", "perl", "-", node, seconds, BROUGHT, "NODE_RANK=.*"];
            format!("{node}\tasked\n{}", said(&exec, &words, SAMPLER.as_bytes()).await.unwrap_or_default())
        });
        let rows = join_all(samples).await.concat();
        let quiet = if self.last_written(&pods).await > written { Some(-1) } else { quiet };
        let verdict = said(&first, &["perl", "-e", JUDGE], rows.as_bytes()).await?;
        Ok(Snapshot::parse(&verdict).quiet_for(quiet))
    }

    async fn last_written(&self, pods: &[&Value]) -> Option<Timestamp> {
        let last =
            LogParams { container: Some("task".into()), tail_lines: Some(1), timestamps: true, ..LogParams::default() };
        let times = pods.iter().map(async |pod| {
            let line = self.session.api.log(self.session.namespace(), name(pod), &last).await.ok()?;
            line.split_once(' ').map_or(text(&pod["status"]["startTime"]), |(time, _)| time).parse().ok()
        });
        join_all(times).await.into_iter().flatten().max()
    }
}

async fn said(exec: &PodExec, words: &[&str], input: impl AsyncRead + Unpin) -> Result<String, Problem> {
    let ended = exec.output(words, input).await?;
    let cause = format!("{} failed: {}", words[0], tail(&String::from_utf8_lossy(&ended.stderr), 1));
    let failure = Problem::new(Code::CommandFailed, cause, "the image needs sh and Perl").on(exec.place());
    if ended.code == 0 { Ok(String::from_utf8_lossy(&ended.stdout).into_owned()) } else { Err(failure) }
}
