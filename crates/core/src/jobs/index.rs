//! Joins inspan's own records of jobs with what their schedulers say now.
//!
//! A scheduler knows best whether a job still runs; the record knows its exit code for longer.
//!
//! Invariant: a record is a stored format. Add files and kinds; never rename or remove.

use super::ray::{Answer, RayJob};
use super::{Job, JobState};
use crate::jobs::Queued;
use crate::record::FORMAT;
use crate::{Choice, Sections, printable};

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
    pub id: String,
    pub kind: Kind,
    exit_code: Option<i32>,
    cancelled: bool,
    /// The job's supervisor runs.
    alive: bool,
    submitted: i64,
    name: String,
}

impl Record {
    fn parse([token, id, code, cancelled, alive, format, kind, submitted, name]: [&str; 9]) -> Option<Self> {
        (format.parse::<u32>().ok()? <= FORMAT && !id.is_empty()).then_some(Self {
            token: token.to_owned(),
            id: id.to_owned(),
            kind: Kind::from_word(kind)?,
            exit_code: code.parse().ok(),
            cancelled: !cancelled.is_empty(),
            alive: !alive.is_empty(),
            submitted: submitted.parse().ok()?,
            name: printable(name),
        })
    }

    /// Slurm numbers its jobs anew after a reinstall, so the id alone would not do.
    fn is(&self, queued: &Queued) -> bool {
        queued.id == self.id && queued.script.contains(&self.token)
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

    /// `None` if only its scheduler could tell, and that was not heard.
    pub fn judge(&self, record: &Record) -> Option<Job> {
        let (said, heard, forgotten) = match record.kind {
            Kind::Bare => (None, true, "its supervisor on the head is gone"),
            Kind::Ray => {
                let said = self.ray_jobs().iter().map(RayJob::job).find(|job| job.id == record.id);
                (said, self.ray.is_some(), "its Ray cluster is gone")
            }
            Kind::Slurm | Kind::Allocation => {
                (self.queued(record).map(Queued::job), self.queue.is_some(), "Slurm no longer knows it")
            }
        };
        // Slurm may clean up for minutes. After a signal it is worth the wait, to learn who sent it and why.
        let has_ended_itself = record.exit_code.is_some_and(|code| code < 128)
            && self.queued(record).is_none_or(|queued| queued.state == "COMPLETING");
        let (state, exit_code, detail) = match (said, record.exit_code) {
            (Some(job), _) if !job.state.is_over() && !has_ended_itself => (job.state, None, job.detail),
            (Some(job), code) if job.state.is_over() => (job.state, code.or(job.exit_code), job.detail),
            (_, Some(code)) => (JobState::of_exit(code), Some(code), String::new()),
            _ if record.alive => (JobState::Running, None, String::new()),
            _ if heard => (JobState::Failed, None, forgotten.to_owned()),
            _ => return None,
        };
        let job = Job { id: record.id.clone(), name: record.name.clone(), state, exit_code, detail };
        Some(match state == JobState::Cancelled || (record.cancelled && state.is_over()) {
            true => Job { state: JobState::Cancelled, exit_code: None, detail: String::new(), ..job },
            false => job,
        })
    }

    /// inspan's jobs first by age, then those that came another way. The allocation is the cluster itself, and no job.
    pub fn jobs(&self) -> Vec<Job> {
        let foreign = self.foreign();
        let mut jobs: Vec<Job> = Vec::new();
        for record in self.records.iter().filter(|record| record.kind != Kind::Allocation) {
            jobs.retain(|earlier| earlier.id != record.id);
            jobs.extend(self.judge(record).filter(|job| !foreign.iter().any(|(other, _)| other.id == job.id)));
        }
        jobs.extend(foreign.into_iter().map(|(job, _)| job));
        jobs
    }

    /// The jobs that have no record, each with its scheduler.
    pub fn foreign(&self) -> Vec<(Job, Kind)> {
        let is_foreign = |queued: &&Queued| !queued.is_proof() && !self.records.iter().any(|record| record.is(queued));
        let queued = self.queue.iter().flatten().filter(is_foreign);
        let mut submitted: Vec<&RayJob> = self.ray_jobs().iter().filter(|job| job.is_submitted()).collect();
        submitted.sort_by_key(|job| job.start_time);
        let submitted = submitted.into_iter().map(RayJob::job);
        let submitted = submitted.filter(|job| !self.records.iter().any(|record| record.id == job.id));
        queued.map(|queued| (queued.job(), Kind::Slurm)).chain(submitted.map(|job| (job, Kind::Ray))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(code: &str, queue: Option<&str>) -> Vec<String> {
        let queue = queue.map(|lines| format!("@@ queue\n{lines}\n")).unwrap_or_default();
        let text = format!("@@ records\njob-a|5|{code}|||1|slurm|1798185600000|train.py\n{queue}");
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
        let with = |code, state: &str| judged(code, Some(&format!("5|{state}|0|1:00|Resources|/x/job-a/job.sh|n")));
        assert_eq!(with("1", "PENDING"), ["train.py pending None Resources"], "it was requeued");
        assert_eq!(with("7", "COMPLETING"), ["train.py failed Some(7) "]);
        assert_eq!(with("143", "COMPLETING"), ["train.py running None "]);
        assert_eq!(with("143", "TIMEOUT"), ["train.py failed Some(143) it reached its time limit"]);
    }

    #[test]
    fn an_id_that_was_given_out_again_means_the_new_job() {
        assert_eq!(judged("7", Some("5|FAILED|768|0:00|None|/home/a.sh|other")), ["other failed Some(3) "]);
    }
}
