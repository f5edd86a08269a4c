//! `diagnose`, and the diagnosis that a failed `up` or `run` prints unasked.

use std::path::PathBuf;

use clap::Args;
use inspan_core::{Cluster, State, Status};
use inspan_diagnose::{Diagnosis, Finding, Outcome, Scope, Source, render};
use inspan_engine::{Definition, Result};
use serde_json::json;

use crate::PROBLEM;
use crate::logs::Logs;
use crate::output::{Format, tell};
use crate::terminal::Terminal;

#[derive(Args)]
pub struct Diagnose {
    /// The cluster's name, or the path of its file
    #[arg(required_unless_present = "log", conflicts_with = "log")]
    name: Option<String>,
    /// One that runs is sampled for a hang [default: the latest, if it failed]
    #[arg(long, conflicts_with = "log")]
    job: Option<String>,
    /// Read these files or folders of logs, and no cluster; `-` is standard input
    #[arg(long, value_name = "PATH", num_args = 1..)]
    log: Vec<PathBuf>,
    /// How the job of those logs ended, if you know
    #[arg(long, value_name = "CODE", conflicts_with = "name", allow_negative_numbers = true)]
    exit_code: Option<i32>,
}

pub async fn run(flags: Diagnose, format: Format) -> Result<u8> {
    let findings = match &flags.name {
        Some(name) => {
            inspan_engine::diagnose::diagnose(&Definition::find(name)?, flags.job.as_deref(), &Terminal::new(false))
                .await?
        }
        None => of_files(&flags.log, flags.exit_code)?,
    };
    format.advise(&json!({ "findings": findings }), || render(&findings));
    Ok(if findings.iter().any(Finding::is_failure) { PROBLEM } else { 0 })
}

fn of_files(paths: &[PathBuf], exit_code: Option<i32>) -> Result<Vec<Finding>> {
    let mut diagnosis = Diagnosis::of(exit_code.map(Outcome::of_exit));
    let unread = Logs::find(paths)?.read(|source, text| diagnosis.read(source, text));
    let findings = diagnosis.findings();
    unread.excuse_if(findings.iter().any(Finding::is_failure))?;
    Ok(findings)
}

/// The status has shown the error itself already, so only a known one adds anything.
pub fn explain_status(cluster: &Cluster, status: &Status) {
    let source = Source { in_container: cluster.target.is_kubernetes(), scope: Scope::Known, ..Source::named("up") };
    let troubled = status.nodes.iter().filter(|node| node.state != State::Ready);
    let logs = troubled.map(|node| (source.clone().on(&node.name), &node.detail));
    let whole =
        (status.nodes.is_empty() && status.state != State::Ready).then(|| (source.clone(), &status.stack_detail));
    let mut diagnosis = Diagnosis::new();
    for (source, log) in logs.chain(whole) {
        diagnosis.read_bytes(source, log.as_bytes());
    }
    explain(diagnosis.findings().into_iter().filter(Finding::is_failure));
}

pub fn explain(findings: impl IntoIterator<Item = Finding>) {
    let findings: Vec<Finding> = findings.into_iter().take(3).collect();
    if !findings.is_empty() {
        tell(format_args!("\n{}", render(&findings).trim_end()));
    }
}
