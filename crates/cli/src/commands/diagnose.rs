//! `diagnose`, and the diagnosis that a failed `up` or `run` prints unasked.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use inspan_core::{State, Status};
use inspan_diagnose::{Diagnosis, Finding, Role, Source, render};
use inspan_engine::{Definition, Error, Result};
use serde_json::json;

use crate::PROBLEM;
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
    /// Read these files, plain or gzip, and no cluster; `-` is standard input
    #[arg(long, value_name = "FILE", num_args = 1..)]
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
    for path in paths {
        match diagnosis.read(Source { name: path.display().to_string(), node: None }, open(path)?) {
            Ok(()) => {}
            Err(error) if error.raw_os_error().is_some() => return Err(unreadable(path, &error)),
            // A job that was killed leaves its compressed log unfinished.
            Err(error) => tell(format_args!("warning: {} was read only in part: {error}", path.display())),
        }
    }
    Ok(diagnosis.findings())
}

pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    if path == Path::new("-") {
        return Ok(Box::new(std::io::stdin()));
    }
    Ok(Box::new(std::fs::File::open(path).map_err(|error| unreadable(path, &error))?))
}

pub fn unreadable(path: &Path, error: &std::io::Error) -> Error {
    Error::usage(format!("{} cannot be read: {error}", path.display()), "give the path of a log file")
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
        // Reading from memory fails only for what merely looks like gzip.
        let _ = diagnosis.read(source, log);
    }
    let findings: Vec<Finding> = diagnosis.findings().into_iter().filter(is_worth_telling).take(3).collect();
    if !findings.is_empty() {
        tell(format_args!("\n{}", render(&findings).trim_end()));
    }
}
