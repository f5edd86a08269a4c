//! `diagnose`, and the diagnosis that a failed `up` or `run` prints unasked.

use std::path::PathBuf;

use clap::Args;
use inspan_core::{State, Status};
use inspan_diagnose::{Diagnosis, Finding, Role, Source, render};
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
    /// [default: the latest, if it failed]
    #[arg(long, conflicts_with = "log")]
    job: Option<String>,
    /// Read these files or folders of logs, and no cluster; `-` is standard input
    #[arg(long, value_name = "PATH", num_args = 1..)]
    log: Vec<PathBuf>,
}

pub async fn run(flags: Diagnose, format: Format) -> Result<u8> {
    let findings = match &flags.name {
        Some(name) => {
            inspan_engine::diagnose::diagnose(&Definition::find(name)?, flags.job.as_deref(), &Terminal::new(false))
                .await?
        }
        None => of_files(&flags.log)?,
    };
    format.show(&json!({ "findings": findings }), || render(&findings));
    Ok(if findings.is_empty() { 0 } else { PROBLEM })
}

fn of_files(paths: &[PathBuf]) -> Result<Vec<Finding>> {
    let mut diagnosis = Diagnosis::new();
    let unread = Logs::find(paths)?.read(|name, text| diagnosis.read(Source { name, node: None }, text));
    let findings = diagnosis.findings();
    unread.excuse_if(!findings.is_empty())?;
    Ok(findings)
}

pub fn explain_job(id: &str, log: &[u8]) {
    explain([(Source { name: format!("job {id}"), node: None }, log)], |finding| finding.role != Role::Warning);
}

/// The status has shown the error itself already, so only a known one adds anything.
pub fn explain_status(status: &Status) {
    let source = |node: Option<&String>| Source { name: "up".to_owned(), node: node.cloned() };
    let troubled = status.nodes.iter().filter(|node| node.state != State::Ready);
    let logs = troubled.map(|node| (source(Some(&node.name)), node.detail.as_bytes()));
    let whole = (status.nodes.is_empty() && status.state != State::Ready)
        .then(|| (source(None), status.stack_detail.as_bytes()));
    explain(logs.chain(whole), |finding| finding.recognised);
}

fn explain<'a>(logs: impl IntoIterator<Item = (Source, &'a [u8])>, is_worth_telling: fn(&Finding) -> bool) {
    let mut diagnosis = Diagnosis::new();
    for (source, log) in logs {
        // Reading from memory cannot fail.
        let _ = diagnosis.read(source, log);
    }
    let findings: Vec<Finding> = diagnosis.findings().into_iter().filter(is_worth_telling).take(3).collect();
    if !findings.is_empty() {
        tell(format_args!("\n{}", render(&findings).trim_end()));
    }
}
