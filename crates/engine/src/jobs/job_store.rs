//! The folder of job records on a head or a login host, and the schedulers there. `scripts/job-store.sh` is its other half.

use std::cell::{OnceCell, RefCell};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use inspan_core::jobs::index::{JobIndex, Kind};
use inspan_core::jobs::{Job, QUEUE_FORMAT, RAY_HTTP};
use inspan_core::{Code, Problem, Sections, tail};
use inspan_process::{Backoff, retry};

use super::archive::JobArchive;
use super::{NO_OUTPUT, Poll, Variables};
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
    watch: RefCell<Option<Watch>>,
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
}

/// What a scheduler last said of the job that is being followed.
#[derive(Clone)]
struct Watch {
    job: Job,
    is_foreign: bool,
    since: Instant,
    asked: Instant,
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
        })
    }
}

impl JobStore {
    pub fn new(transport: Transport, folder: Folder, queue: Option<&'static str>, ray: Option<Dashboard>) -> Self {
        Self { transport, folder, queue, ray: ray.map(OnceCell::from).unwrap_or_default(), watch: RefCell::default() }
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

    /// While only Ray's dashboard is down, the drivers that are seen to run are listed, and say so.
    pub async fn list(&self) -> Result<Vec<Job>> {
        let sections = self.look("", "ask", NO_OUTPUT).await?;
        let mut jobs = JobIndex::parse(&sections).jobs();
        let Some(problem) = self.trouble(&sections) else { return Ok(jobs) };
        let mut running = jobs.iter_mut().filter(|job| !job.state.is_over() && self.queue.is_none()).peekable();
        running.peek().ok_or_else(|| problem.clone())?;
        running.for_each(|job| job.detail.clone_from(&problem.cause));
        Ok(jobs)
    }

    /// With one job alone, which is less work for its scheduler.
    pub async fn index_of(&self, id: &str) -> Result<JobIndex> {
        let sections = self.look(id, "ask", NO_OUTPUT).await?;
        self.trouble(&sections).map_or(Ok(JobIndex::parse(&sections)), |problem| Err(problem.into()))
    }

    pub async fn poll(&self, id: &str, offset: u64) -> Result<Poll> {
        let (job, kind, sections) = self.find(id, offset).await?;
        if let (Some(Kind::Ray), Some(ray)) = (kind, self.ray.get()) {
            let log = ray.log_of(self, id).await?;
            let output = log.as_bytes().get(offset as usize..).unwrap_or_default().to_vec();
            return Ok(Poll { job, offset: offset + output.len() as u64, output });
        }
        let corrupted =
            || Problem::new(Code::Unreachable, "the job's output was corrupted on the way", "run the command again");
        let output =
            BASE64_STANDARD.decode(sections.value("log", "bytes").unwrap_or_default()).map_err(|_| corrupted())?;
        let from: u64 = sections.value("log", "from").and_then(|from| from.parse().ok()).unwrap_or(offset);
        Ok(Poll { job, offset: from + output.len() as u64, output })
    }

    pub async fn cancel(&self, id: &str) -> Result<()> {
        let (_, foreign, sections) = self.find(id, NO_OUTPUT).await?;
        let record = JobIndex::parse(&sections).records.pop().filter(|_| foreign.is_none());
        let (token, id) = record.as_ref().map_or(("", id), |record| (&record.token, &record.scheduler_id));
        let how = match foreign.or(record.as_ref().map(|record| record.kind)) {
            Some(Kind::Slurm | Kind::Allocation) => "slurm",
            Some(Kind::Bare) => "bare",
            Some(Kind::Ray) | None => "ray",
        };
        let cancelled = self.call_retrying(&["cancel", how, id, token], Input::default()).await;
        cancelled.map_err(|failure| failure.explain("cancel the job"))?;
        match self.ray.get() {
            Some(ray) if how == "ray" => ray.stop(self, id).await,
            _ => Ok(()),
        }
    }

    /// The job, its scheduler if it has no record, and all that was printed about it.
    async fn find(&self, id: &str, offset: u64) -> Result<(Job, Option<Kind>, Sections)> {
        let unknown =
            || Error::new(Code::UnknownJob, format!("there is no job `{}`", tail(id, 1)), "`inspan jobs` lists them");
        let plain = |c: char| c.is_ascii_alphanumeric() || "_-+.".contains(c);
        if !id.starts_with(|c: char| c.is_ascii_alphanumeric()) || !id.chars().all(plain) {
            return Err(unknown());
        }
        let last = self.watch.borrow().clone().filter(|watch| watch.job.id == id);
        let ask = last.as_ref().is_none_or(|watch| {
            // A scheduler that thousands share is asked less often the longer a job takes. The log is only a file.
            let pause = (watch.since.elapsed() / 5).clamp(Duration::from_secs(1), Duration::from_secs(30));
            watch.is_foreign || watch.asked.elapsed() >= pause
        });
        let sections = self.look(id, if ask { "ask" } else { "spare" }, offset).await?;
        let index = JobIndex::parse(&sections);
        let foreign = index.foreign().into_iter().find(|(job, _)| job.id == id);
        let recorded = index.records.last().and_then(|record| index.judge(record));
        let (job, kind) = match (foreign, recorded, self.trouble(&sections), &last) {
            (Some((job, kind)), ..) => (job, Some(kind)),
            (None, Some(job), ..) => (Job { id: id.to_owned(), ..job }, None),
            (None, None, Some(problem), _) => return Err(problem.into()),
            (None, None, None, Some(watch)) if !index.records.is_empty() => (watch.job.clone(), None),
            (None, None, None, _) => return Err(unknown()),
        };
        let now = Instant::now();
        let (since, asked) = last.map_or((now, now), |watch| (watch.since, if ask { now } else { watch.asked }));
        self.watch.replace(Some(Watch { job: job.clone(), is_foreign: kind.is_some(), since, asked }));
        let record = index.records.last().filter(|_| kind.is_none());
        Ok((record.into_iter().fold(job, |job, record| record.annotate(job)), kind, sections))
    }

    async fn look(&self, id: &str, ask: &str, offset: u64) -> Result<Sections> {
        let (address, token_file) = self.ray.get().map_or(("", ""), |ray| (&ray.address, &ray.token_file));
        let queue = self.queue.unwrap_or_default();
        let words = ["survey", id, ask, &offset.to_string(), queue, QUEUE_FORMAT, address, token_file];
        Ok(Sections::parse(&self.ask("look at the jobs", &words).await?))
    }

    fn trouble(&self, sections: &Sections) -> Option<Problem> {
        let cause = format!("{}: {}", self.transport.place(), tail(sections.text("trouble"), 2));
        let code = if sections.has("denied") { Code::Denied } else { Code::SchedulerDown };
        sections.has("trouble").then(|| Problem::new(code, cause, "see `inspan status`"))
    }
}
