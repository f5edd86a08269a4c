//! The folder of job records on a head or a login host, and the schedulers there. `scripts/job-store.sh` is its other half.

use std::cell::{OnceCell, RefCell};

use base64::prelude::{BASE64_STANDARD, Engine};
use inspan_core::jobs::RAY_HTTP;
use inspan_core::{Code, Sections, tail};
use inspan_process::{Backoff, retry};

use super::Variables;
use super::archive::JobArchive;
use super::survey::Memory;
use crate::schedulers::ray::Dashboard;
use crate::transport::{Failure, Input, Transport};
use crate::{Error, Result};

const ATTEMPTS: u32 = 5;

pub struct JobStore {
    pub transport: Transport,
    pub folder: Folder,
    /// Whose Slurm jobs to list, as an argument of `squeue`. `None` where there is no Slurm.
    pub queue: Option<&'static str>,
    /// The dashboard may come while a job waits for its allocation.
    pub ray: OnceCell<Dashboard>,
    pub(super) memory: RefCell<Memory>,
}

#[derive(Debug, Clone)]
pub struct Folder {
    pub path: String,
    /// The folder itself, or the nearest above it that has been made.
    pub existing: String,
    /// Why the nodes do not seem to share it.
    pub unshared: Option<String>,
    /// Where a job starts that ships no folder.
    pub start: String,
    /// `start` is this process's own folder, as it would be for `sbatch`.
    pub starts_here: bool,
    /// The login whose folder it is.
    pub user: String,
}

impl Folder {
    /// `candidates` are tried in order, and the first that all nodes share wins. They may use `~` and `$USER`.
    pub async fn locate(transport: &Transport, candidates: &[&str]) -> Result<Self> {
        let found = Sections::parse(
            &transport.ask("find a folder for jobs", include_str!("scripts/locate.sh"), candidates).await?,
        );
        let value = |key| found.value("folder", key).unwrap_or_default().to_owned();
        let starts_here = transport.login().is_none() && found.flag("folder", "shares_here");
        let unshared = Some(value("unshared")).filter(|why| !why.is_empty());
        Ok(Self {
            path: value("path"),
            existing: value("existing"),
            unshared,
            start: value(if starts_here { "here" } else { "home" }),
            starts_here,
            user: value("user"),
        })
    }
}

impl JobStore {
    pub fn new(transport: Transport, folder: Folder, queue: Option<&'static str>, ray: Option<Dashboard>) -> Self {
        Self { transport, folder, queue, ray: ray.map(OnceCell::from).unwrap_or_default(), memory: RefCell::default() }
    }

    pub fn record_path(&self, token: &str) -> String {
        format!("{}/jobs/{token}", self.folder.path)
    }

    /// Calls a function of `job-store.sh`.
    pub async fn call(&self, words: &[&str], input: Input<'_>) -> Result<String, Failure> {
        tracing::debug!("{}: {}", self.transport.place(), words.first().unwrap_or(&""));
        let script = format!("{RAY_HTTP}{}", include_str!("scripts/job-store.sh"));
        self.transport.run(&script, &[&[self.folder.path.as_str()], words].concat(), input).await
    }

    /// As [`Self::call`], with no input. `doing` completes "could not ...".
    pub async fn ask(&self, doing: &str, words: &[&str]) -> Result<String> {
        self.call(words, Input::default()).await.map_err(|failure| failure.explain(doing))
    }

    /// As [`Self::call`], through lost connections. For what does no harm when it is done twice.
    pub async fn call_retrying(&self, words: &[&str], input: Input<'_>) -> Result<String, Failure> {
        let again = |failure: &Failure, attempts| matches!(failure, Failure::Lost(_)) && attempts < ATTEMPTS;
        retry(Backoff::millis(1000, 4000), || self.call(words, input), again).await
    }

    /// Stores the record, and has `starter`, a function of `job-store.sh` with its arguments, start the job.
    pub async fn submit(&self, archive: &JobArchive, env: &Variables, starter: &[&str]) -> Result<String> {
        let line = format!("{}\n", BASE64_STANDARD.encode(env.exports()));
        let input = Input { bytes: line.as_bytes(), file: Some(archive.archive.path()) };
        match self.call_retrying(&[&["submit", &archive.token], starter].concat(), input).await {
            Ok(id) => Ok(tail(&id, 1)),
            Err(Failure::Lost(problem)) => Err(Error::new(
                Code::Unreachable,
                problem.cause,
                "the job may have started: look with `inspan jobs` first",
            )),
            Err(Failure::Refused(said)) if said.contains("sbatch: ") && !said.contains("contact") => {
                Err(Error::new(Code::DoesNotFit, format!("Slurm refuses the job: {said}"), "change what it asks for"))
            }
            Err(failure) => Err(failure.explain("start the job")),
        }
    }
}
