//! Joins inspan's own records of jobs with what their schedulers say now.
//!
//! A scheduler knows best whether a job still runs; the record knows its exit code for longer.
//!
//! Invariant: a record is a stored format. Add files and kinds; never rename or remove.

use std::collections::BTreeMap;

use super::queue::ending;
use super::ray::{Answer, RayJob};
use super::{Job, JobState};
use crate::jobs::Queued;
use crate::record::FORMAT;
use crate::{Choice, Sections, printable};

const STALLED: &str = "it stalled for its --stall-timeout";

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    /// One process a node, under no scheduler.
    Bare,
    Slurm,
    Ray,
    /// The Slurm job that holds an interactive Ray cluster.
    Allocation,
}

/// The file `about` of a new record. `submitted` is in milliseconds since 1970.
pub fn about(kind: Kind, submitted: i64, name: &str) -> String {
    format!("{FORMAT}|{}|{submitted}|{name}\n", kind.word())
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    /// The name of the record's folder.
    pub token: String,
    /// As its scheduler calls it.
    pub scheduler_id: String,
    /// An earlier job of this folder has that id, so this one goes by its token.
    is_namesake: bool,
    pub kind: Kind,
    exit_code: Option<i32>,
    cancelled: bool,
    /// The job's supervisor runs.
    alive: bool,
    /// Milliseconds since 1970.
    submitted: i64,
    name: String,
    /// When it last wrote, in seconds. `None` if it never began.
    written: Option<i64>,
    /// What its scheduler told it as it ended it.
    last_words: String,
    /// What its watchers say of it now.
    notice: String,
}

impl Record {
    fn parse(row: [&str; 11]) -> Option<Self> {
        let [token, id, code, cancelled, alive, namesake, arrived, format, kind, sent, name] = row;
        (format.parse::<u32>().ok()? <= FORMAT && !id.is_empty()).then_some(Self {
            token: token.to_owned(),
            scheduler_id: id.to_owned(),
            is_namesake: !namesake.is_empty(),
            kind: Kind::from_word(kind)?,
            exit_code: code.parse().ok(),
            cancelled: !cancelled.is_empty(),
            alive: !alive.is_empty(),
            // The cluster's clock where the record has it, since operators' may differ.
            submitted: arrived.parse().or(sent.parse()).ok()?,
            name: printable(name),
            written: None,
            last_words: String::new(),
            notice: String::new(),
        })
    }

    /// Adds what its watchers say to a job that has not ended.
    pub fn annotate(&self, job: Job) -> Job {
        let detail = match (&*self.notice, &*job.detail) {
            (notice, detail) if notice.is_empty() || job.state.is_over() => detail.to_owned(),
            (notice, "" | "BeginTime") => notice.to_owned(),
            (notice, detail) => format!("{notice} ({detail})"),
        };
        Job { detail, ..job }
    }

    /// Slurm numbers its jobs anew after a reinstall, so the id alone would not do.
    fn is(&self, queued: &Queued) -> bool {
        queued.id == self.scheduler_id && queued.script.contains(&self.token)
    }

    /// How it was ended from outside, if it was. A scheduler forgets that within minutes.
    fn interruption(&self) -> Option<(JobState, &'static str)> {
        let was_last_attempt = matches!(self.exit_code, None | Some(143));
        let why = self.last_words.split_once("CANCELLED")?.1;
        match why.split_once("DUE TO ").map(|(_, why)| why) {
            None => ending("CANCELLED"),
            Some(why) if why.starts_with("TIME LIMIT") => ending("TIMEOUT"),
            Some(_) if !was_last_attempt => None,
            Some(why) if why.starts_with("PREEMPTION") => ending("PREEMPTED"),
            Some(why) if why.starts_with("NODE FAILURE") => ending("NODE_FAIL"),
            // It left the queue while it waited to run again.
            Some(why) if why.starts_with("JOB REQUEUE") => ending("CANCELLED"),
            Some(_) => None,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct JobIndex {
    /// Oldest first.
    pub records: Vec<Record>,
    /// `None` where the scheduler was not heard.
    queue: Option<Vec<Queued>>,
    ray: Option<Vec<RayJob>>,
}

impl JobIndex {
    pub fn parse(sections: &Sections) -> Self {
        let mut records: Vec<Record> = sections.rows("records").filter_map(Record::parse).collect();
        records.sort_by_key(|record| record.submitted);
        let mut by_token: BTreeMap<String, &mut Record> =
            records.iter_mut().map(|record| (record.token.clone(), record)).collect();
        for [token, time] in sections.rows("written") {
            by_token
                .entry(token.to_owned())
                .and_modify(|record| record.written = record.written.max(time.parse().ok()));
        }
        for [token, words] in sections.rows("last_words") {
            by_token.entry(token.to_owned()).and_modify(|record| record.last_words = words.to_owned());
        }
        for [token, file, text] in sections.rows("notices") {
            let notice = printable(&if file == "stalled" { format!("stalled: {text}") } else { text.to_owned() });
            by_token.entry(token.to_owned()).and_modify(|record| record.notice = notice);
        }
        let ray = match (sections.has("no_ray"), Answer::parse(sections.text("ray"))) {
            (true, _) | (_, Some(Answer { status: 404, .. })) => Some(Vec::new()),
            (_, Some(answer)) => answer.json().or_else(|_| answer.json().map(|one| vec![one])).ok(),
            (_, None) => None,
        };
        Self { records, queue: sections.has("queue").then(|| Queued::parse(sections.text("queue"))), ray }
    }

    pub fn queued(&self, record: &Record) -> Option<&Queued> {
        self.queue.as_ref()?.iter().find(|queued| record.is(queued))
    }

    pub fn ray_jobs(&self) -> &[RayJob] {
        self.ray.as_deref().unwrap_or_default()
    }

    /// A regex for a variable that the driver or the workers of a job with no record have.
    pub fn ray_mark(&self, id: &str) -> String {
        let job = self.ray_jobs().iter().find(|job| job.job().id == id).and_then(|job| job.job_id.as_deref());
        let hex = job.filter(|hex| hex.chars().all(|c| c.is_ascii_hexdigit())).unwrap_or("none");
        let id = id.replace(['+', '.'], ".");
        format!("RAY_JOB_ID={hex}|RAY_JOB_CONFIG_JSON_ENV_VAR=.*\"job_submission_id\": \"{id}\".*")
    }

    /// An id stays with the first job that had it, except while Slurm lists a stranger under it, who has no other name.
    fn id_of(&self, record: &Record) -> String {
        let is_stranger = |queued: &Queued| queued.id == record.scheduler_id && self.is_foreign(queued);
        let is_taken = record.is_namesake || self.queue.iter().flatten().any(is_stranger);
        if is_taken { &record.token } else { &record.scheduler_id }.clone()
    }

    fn is_foreign(&self, queued: &Queued) -> bool {
        !queued.is_proof() && !self.records.iter().any(|record| record.is(queued))
    }

    /// `None` if only its scheduler could tell, and that was not heard.
    pub fn judge(&self, record: &Record) -> Option<Job> {
        let (said, heard, forgotten) = match record.kind {
            Kind::Bare => (None, true, "its supervisor on the head is gone"),
            Kind::Ray => {
                let said = self.ray_jobs().iter().map(RayJob::job).find(|job| job.id == record.scheduler_id);
                (said, self.ray.is_some(), "its Ray cluster is gone")
            }
            Kind::Slurm | Kind::Allocation => {
                (self.queued(record).map(Queued::job), self.queue.is_some(), "Slurm no longer knows it")
            }
        };
        // Slurm sets its own time anew when it queues a job again.
        let submitted = said.iter().filter_map(|job| job.submitted).fold(record.submitted / 1000, i64::min);
        let ended = said.as_ref().and_then(|job| job.ended).or(record.written).unwrap_or(submitted);
        // Slurm may clean up for minutes. After a signal it is worth the wait, to learn who sent it and why.
        let has_ended_itself = record.exit_code.is_some_and(|code| code < 128)
            && self.queued(record).is_none_or(|queued| queued.state == "COMPLETING");
        let never_began = record.kind == Kind::Slurm && record.written.is_none();
        let (state, exit_code, detail) = match (said, record.exit_code, record.interruption()) {
            (Some(job), ..) if !job.state.is_over() && !has_ended_itself => (job.state, None, job.detail),
            (Some(job), code, _) if job.state.is_over() => (job.state, code.or(job.exit_code), job.detail),
            (_, code, Some((state, detail))) if heard || code.is_some() => (state, code, detail.to_owned()),
            (_, Some(code), _) => (JobState::of_exit(code), Some(code), String::new()),
            _ if record.alive => (JobState::Running, None, String::new()),
            _ if heard && never_began => (JobState::Cancelled, None, String::new()),
            _ if heard => (JobState::Failed, None, forgotten.to_owned()),
            _ => return None,
        };
        let detail =
            if state == JobState::Failed && record.last_words == "STALLED" { STALLED.to_owned() } else { detail };
        let (submitted, ended) = (Some(submitted), state.is_over().then_some(ended));
        let job = Job {
            id: self.id_of(record),
            name: record.name.clone(),
            state,
            exit_code,
            detail,
            submitted,
            ended,
            ..Job::default()
        };
        Some(match state == JobState::Cancelled || (record.cancelled && state.is_over()) {
            true => Job { state: JobState::Cancelled, exit_code: None, detail: String::new(), ..job },
            false => job,
        })
    }

    /// Oldest first, however they came. The allocation is the cluster itself, and no job.
    pub fn jobs(&self) -> Vec<Job> {
        let recorded = self.records.iter().filter(|record| record.kind != Kind::Allocation);
        let recorded =
            recorded.filter_map(|record| Some((record.annotate(self.judge(record)?), record.scheduler_id.clone())));
        let foreign = self.foreign().into_iter().map(|(job, _)| (job.clone(), job.id));
        let mut jobs: Vec<(Job, String)> = recorded.chain(foreign).collect();
        // Within a second, Slurm's numbers tell, as in 12, 12_3 and 12_[4-9].
        let numbers = |id: &str| id.split(['_', '+']).map(|part| part.parse().unwrap_or(u32::MAX)).collect::<Vec<_>>();
        jobs.sort_by_cached_key(|(job, id)| (job.submitted, numbers(id)));
        jobs.into_iter().map(|(job, _)| job).collect()
    }

    /// The jobs that have no record, each with its scheduler.
    pub fn foreign(&self) -> Vec<(Job, Kind)> {
        let queued = self.queue.iter().flatten().filter(|queued| self.is_foreign(queued));
        let mut submitted: Vec<&RayJob> = self.ray_jobs().iter().filter(|job| job.is_submitted()).collect();
        submitted.sort_by_key(|job| job.start_time);
        let submitted = submitted.into_iter().map(RayJob::job);
        let submitted = submitted.filter(|job| !self.records.iter().any(|record| record.scheduler_id == job.id));
        queued.map(|queued| (queued.job(), Kind::Slurm)).chain(submitted.map(|job| (job, Kind::Ray))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(code: &str, queue: Option<&str>) -> Vec<String> {
        let queue = queue.map(|lines| format!("@@ queue\n{lines}\n")).unwrap_or_default();
        let text =
            format!("@@ records\njob-a|5|{code}|||||1|slurm|1798185600000|train.py\n@@ written\njob-a|9\n{queue}");
        let line = |job: Job| format!("{} {} {:?} {}", job.name, job.state.word(), job.exit_code, job.detail);
        JobIndex::parse(&Sections::parse(&text)).jobs().into_iter().map(line).collect()
    }

    #[test]
    fn a_record_of_format_1_outlives_the_queue() {
        assert_eq!(judged("7", Some("")), ["train.py failed Some(7) "]);
        assert_eq!(judged("0", None), ["train.py succeeded Some(0) "]);
        assert_eq!(judged("", Some("")), ["train.py failed None Slurm no longer knows it"]);
        assert!(judged("", None).is_empty(), "an unheard scheduler must not read as a lost job");
    }

    #[test]
    fn the_queue_knows_better_while_it_has_the_job() {
        let with = |code, state: &str| judged(code, Some(&format!("5|{state}|0|1:00|1|2|Resources|/x/job-a/job.sh|n")));
        assert_eq!(with("1", "PENDING"), ["train.py pending None Resources"], "it was requeued");
        assert_eq!(with("7", "COMPLETING"), ["train.py failed Some(7) "]);
        assert_eq!(with("143", "COMPLETING"), ["train.py running None "]);
        assert_eq!(with("143", "TIMEOUT"), ["train.py failed Some(143) it reached its time limit"]);
    }

    #[test]
    fn an_id_that_was_given_out_again_hides_neither_job() {
        let both = ["train.py failed Some(7) ", "other failed Some(3) "];
        assert_eq!(judged("7", Some("5|FAILED|768|0:00|1798185700|N/A|None|/home/a.sh|other")), both);
    }
}
