//! Lists, finds, reads and cancels the jobs of a [`JobStore`]. An id is a job, an array, or a range of an array's members.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use inspan_core::jobs::array::{self, Labeller, Selection};
use inspan_core::jobs::index::JobIndex;
use inspan_core::jobs::record::Kind;
use inspan_core::jobs::{HISTORY_FORMAT, Job, JobState, QUEUE_FORMAT};
use inspan_core::{Code, Problem, Sections, tail};

use super::job_store::JobStore;
use super::{NO_OUTPUT, Poll};
use crate::transport::Input;
use crate::{Error, Result};

/// Well within the five minutes for which Slurm itself remembers a job.
const HISTORY_LASTS: Duration = Duration::from_secs(60);
/// What `job-store.sh` calls the log of an array itself, where it is said why no member starts.
const ARRAY_ITSELF: u32 = 1_000_000;

/// What spares the cluster from being asked for the same again.
#[derive(Default)]
pub(super) struct Memory {
    watch: Option<Watch>,
    history: Option<(Instant, String)>,
    /// One offset cannot stand for the logs of many members, so this has how far each was given out.
    members: BTreeMap<u32, (u64, Labeller)>,
}

/// What a scheduler last said of the job that is being followed.
#[derive(Clone)]
struct Watch {
    job: Job,
    is_foreign: bool,
    since: Instant,
    asked: Instant,
}

struct Found {
    job: Job,
    /// Its scheduler, if it has no record.
    foreign: Option<Kind>,
    index: JobIndex,
    sections: Sections,
}

fn unknown(id: &str) -> Error {
    Error::new(Code::UnknownJob, format!("there is no job `{}`", tail(id, 1)), "`inspan jobs` lists them")
}

fn decode(text: &str) -> Result<Vec<u8>> {
    let corrupted =
        |_| Error::new(Code::Unreachable, "the job's output was corrupted on the way", "run the command again");
    BASE64_STANDARD.decode(text).map_err(corrupted)
}

impl JobStore {
    /// While only Ray's dashboard is down, the drivers that are seen to run are listed, and say so.
    pub async fn list(&self) -> Result<Vec<Job>> {
        let (said, history) = tokio::join!(self.look("", "ask", NO_OUTPUT, &[]), self.history());
        let sections = Sections::parse(&format!("{}\n@@ history\n{history}", said?));
        let index = JobIndex::parse(&sections);
        let mut jobs = array::fold_waiting(&index.jobs());
        let Some(problem) = self.trouble(&sections) else {
            self.add_holdings(&mut jobs, &index).await;
            return Ok(jobs);
        };
        let mut running = jobs.iter_mut().filter(|job| !job.state.is_over() && self.queue.is_none()).peekable();
        running.peek().ok_or_else(|| problem.clone())?;
        running.for_each(|job| job.detail.clone_from(&problem.cause));
        Ok(jobs)
    }

    /// Empty where there is no accounting, or it does not answer.
    async fn history(&self) -> String {
        let Some(whose) = self.queue else { return String::new() };
        if let Some((_, text)) =
            self.memory.borrow().history.as_ref().filter(|(asked, _)| asked.elapsed() < HISTORY_LASTS)
        {
            return text.clone();
        }
        let whose = if whose == "--me" { &format!("--user={}", self.folder.user) } else { "--allusers" };
        let text = self.call(&["show_history", HISTORY_FORMAT, whose], Input::default()).await.unwrap_or_default();
        self.memory.borrow_mut().history = Some((Instant::now(), text.clone()));
        text
    }

    /// A Ray job takes GPUs and gives them back as it goes, so only Ray can tell what it has.
    async fn add_holdings(&self, jobs: &mut [Job], index: &JobIndex) {
        let is_untold = |job: &&mut Job| job.state == JobState::Running && job.gpus.is_none();
        let mut untold = jobs.iter_mut().filter(is_untold).peekable();
        let Some(ray) = untold.peek().and(self.ray.get()) else { return };
        let Some(holdings) = ray.holdings(self).await else { return };
        for job in untold {
            let (nodes, gpus) = holdings.of(index.ray_number(&job.id));
            (job.nodes, job.gpus) = (Some(nodes), Some(gpus));
        }
    }

    /// With one job alone, which is less work for its scheduler. With no id, all.
    pub async fn index_of(&self, id: &str) -> Result<JobIndex> {
        let id = Selection::parse(id).map_or(id, |selection| selection.id);
        let sections = Sections::parse(&self.look(id, "ask", NO_OUTPUT, &[]).await?);
        self.trouble(&sections).map_or(Ok(JobIndex::parse(&sections)), |problem| Err(problem.into()))
    }

    pub async fn poll(&self, id: &str, offset: u64) -> Result<Poll> {
        if offset == 0 {
            self.memory.borrow_mut().members.clear();
        }
        loop {
            let Found { job, foreign, index, sections } = self.find(id, offset).await?;
            let members = Selection::parse(id).map(|selection| index.members(&selection)).unwrap_or_default();
            if !members.is_empty() {
                let is_running = |wanted| {
                    members
                        .iter()
                        .any(|(index, job, _)| *index == wanted && !job.as_ref().is_some_and(|job| job.state.is_over()))
                };
                let (output, has_more) = self.read_members(&sections, |index| {
                    job.state.is_over() || (index != ARRAY_ITSELF && !is_running(index))
                })?;
                // To a follower, no output means that there is none.
                if output.is_empty() && has_more {
                    continue;
                }
                return Ok(Poll { job, offset: offset + output.len() as u64, output });
            }
            if let (Some(Kind::Ray), Some(ray)) = (foreign, self.ray.get()) {
                let log = ray.log_of(self, id).await?;
                let output = log.as_bytes().get(offset as usize..).unwrap_or_default().to_vec();
                return Ok(Poll { job, offset: offset + output.len() as u64, output });
            }
            let output = decode(sections.value("log", "bytes").unwrap_or_default())?;
            let from: u64 = sections.value("log", "from").and_then(|from| from.parse().ok()).unwrap_or(offset);
            return Ok(Poll { job, offset: from + output.len() as u64, output });
        }
    }

    /// The members' new lines, and whether the next look would bring more.
    fn read_members(&self, sections: &Sections, is_over: impl Fn(u32) -> bool) -> Result<(Vec<u8>, bool)> {
        let (mut members, mut output, mut has_read, mut is_behind) =
            (self.memory.borrow().members.clone(), Vec::new(), false, false);
        for [index, from, size, bytes] in sections.rows("logs") {
            let (Ok(index), Ok(from), Ok(size)) = (index.parse::<u32>(), from.parse::<u64>(), size.parse::<u64>())
            else {
                continue;
            };
            let label = || Labeller::new(if index == ARRAY_ITSELF { "array".to_owned() } else { index.to_string() });
            let (bytes, (offset, labeller)) = (decode(bytes)?, members.entry(index).or_insert_with(|| (0, label())));
            *offset = from + bytes.len() as u64;
            output.extend(labeller.add(&bytes));
            if *offset >= size && is_over(index) {
                output.extend(labeller.finish());
            }
            (has_read, is_behind) = (has_read || !bytes.is_empty(), is_behind || *offset < size);
        }
        self.memory.borrow_mut().members = members;
        Ok((output, has_read && is_behind))
    }

    pub async fn cancel(&self, id: &str) -> Result<()> {
        self.memory.borrow_mut().watch = None;
        let Found { job, foreign, index, .. } = self.find(id, NO_OUTPUT).await?;
        let mut members = Selection::parse(id).map(|selection| index.members(&selection)).unwrap_or_default();
        let is_array = !members.is_empty();
        members.retain(|(_, job, _)| !job.as_ref().is_some_and(|job| job.state.is_over()));
        let records: Vec<_> = match is_array {
            true => members.iter().filter_map(|(.., record)| *record).collect(),
            false => index.records.last().filter(|_| foreign.is_none()).into_iter().collect(),
        };
        let known_as = match (is_array, &records[..]) {
            (true, _) if members.is_empty() => return Ok(()),
            (true, []) => array::fold_ids(members.iter().filter_map(|(_, job, _)| Some(&*job.as_ref()?.id))),
            (true, _) => array::fold_ids(records.iter().map(|record| &*record.scheduler_id)),
            (false, _) => records.first().map_or(id, |record| &record.scheduler_id).to_owned(),
        };
        let how = match foreign.or(records.first().map(|record| record.kind)) {
            Some(Kind::Slurm | Kind::Allocation) => "slurm",
            Some(Kind::Bare) if foreign.is_some() => {
                let user = job.user.unwrap_or_default();
                return Err(Error::new(
                    Code::Denied,
                    format!("job {id} belongs to {user}"),
                    format!("ask {user} to cancel it"),
                ));
            }
            Some(Kind::Bare) => "bare",
            Some(Kind::Ray) | None => "ray",
        };
        let words: Vec<&str> =
            ["cancel", how, &known_as].into_iter().chain(records.iter().map(|record| &*record.token)).collect();
        self.call_retrying(&words, Input::default()).await.map_err(|failure| failure.explain("cancel the job"))?;
        match self.ray.get() {
            // An array's driver ends the members that are marked.
            Some(ray) if how == "ray" && records.iter().all(|record| record.member.is_none()) => {
                ray.stop(self, &known_as).await
            }
            _ => Ok(()),
        }
    }

    async fn find(&self, id: &str, offset: u64) -> Result<Found> {
        let selection = Selection::parse(id).ok_or_else(|| unknown(id))?;
        let last = self.memory.borrow().watch.clone().filter(|watch| watch.job.id == id);
        let ask = last.as_ref().is_none_or(|watch| {
            // A scheduler that thousands share is asked less often the longer a job takes. The log is only a file.
            let pause = (watch.since.elapsed() / 5).clamp(Duration::from_secs(1), Duration::from_secs(30));
            watch.is_foreign || watch.asked.elapsed() >= pause
        });
        let wanted = selection.indices.iter().flatten().map(|index| format!(",{index},")).collect();
        let mut logs: Vec<String> = vec![wanted];
        logs.extend(self.memory.borrow().members.iter().map(|(index, (offset, _))| format!("{index}={offset}")));
        let mut said = self.look(selection.id, if ask { "ask" } else { "spare" }, offset, &logs).await?;
        let mut sections = Sections::parse(&said);
        let is_slurms = self.queue.is_some() && id.starts_with(|first: char| first.is_ascii_digit());
        if is_slurms && !sections.has("records") && !sections.has("trouble") && sections.text("queue").is_empty() {
            let words = ["show_history", HISTORY_FORMAT, &format!("--jobs={}", selection.id)];
            said.extend(["\n@@ history\n", &self.ask("ask Slurm's accounting", &words).await?]);
            sections = Sections::parse(&said);
        }
        let index = JobIndex::parse(&sections);
        let (members, is_one) = (index.members(&selection), selection.indices.is_none());
        let whole = members.iter().map(|(_, job, _)| job.clone()).collect::<Option<Vec<_>>>();
        let whole = whole.and_then(|members| array::summarise(id, &members));
        let has_record = |is_member| members.first().is_some_and(|(.., record)| record.is_some() == is_member);
        let foreign = index.foreign().into_iter().find(|(job, _)| job.id == id);
        let foreign = foreign.or(whole.clone().filter(|_| has_record(false)).map(|job| (job, Kind::Slurm)));
        let record = index.records.last().filter(|record| is_one && members.is_empty() && !record.is_array());
        let (job, foreign) =
            match (foreign, whole.or(record.and_then(|record| index.judge(record))), self.trouble(&sections), &last) {
                (Some((job, kind)), ..) => (job, Some(kind)),
                (None, Some(job), ..) => (Job { id: id.to_owned(), ..job }, None),
                (None, None, Some(problem), _) => return Err(problem.into()),
                (None, None, None, Some(watch)) if record.is_some() || has_record(true) => (watch.job.clone(), None),
                // Slurm forgets at once a member that is cancelled while it waits.
                (None, None, None, Some(watch)) if watch.job.state == JobState::Pending => {
                    (Job { state: JobState::Cancelled, detail: String::new(), ..watch.job.clone() }, Some(Kind::Slurm))
                }
                (None, None, None, _) => return Err(unknown(id)),
            };
        let now = Instant::now();
        let (since, asked) = last.map_or((now, now), |watch| (watch.since, if ask { now } else { watch.asked }));
        self.memory.borrow_mut().watch = Some(Watch { job: job.clone(), is_foreign: foreign.is_some(), since, asked });
        let job = record.filter(|_| foreign.is_none()).into_iter().fold(job, |job, record| record.annotate(job));
        Ok(Found { job, foreign, index, sections })
    }

    /// `logs` are the arguments of `show_logs`.
    async fn look(&self, id: &str, ask: &str, offset: u64, logs: &[String]) -> Result<String> {
        let (address, token_file) = self.ray.get().map_or(("", ""), |ray| (&ray.address, &ray.token_file));
        let (queue, offset) = (self.queue.unwrap_or_default(), offset.to_string());
        let words = ["survey", id, ask, &offset, queue, QUEUE_FORMAT, address, token_file];
        self.ask("look at the jobs", &words.into_iter().chain(logs.iter().map(String::as_str)).collect::<Vec<_>>())
            .await
    }

    fn trouble(&self, sections: &Sections) -> Option<Problem> {
        let cause = format!("{}: {}", self.transport.place(), tail(sections.text("trouble"), 2));
        let code = if sections.has("denied") { Code::Denied } else { Code::SchedulerDown };
        sections.has("trouble").then(|| Problem::new(code, cause, "see `inspan status`"))
    }
}
