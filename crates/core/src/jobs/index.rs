//! Joins inspan's own records of jobs with what their schedulers say now.
//!
//! A scheduler knows best whether a job still runs; the record knows its exit code for longer.

use std::collections::BTreeSet;

use super::array::{self, Selection};
use super::ray::{Answer, RayJob};
use super::record::{Kind, Record};
use super::{Job, JobState, Queued};
use crate::{Sections, hostlist, printable};

const STALLED: &str = "it stalled for its --stall-timeout";

#[derive(Debug, Clone, Default)]
pub struct JobIndex {
    /// Oldest first.
    pub records: Vec<Record>,
    /// Whose records they are, and the folder that has them.
    owner: Option<String>,
    folder: String,
    /// `None` where the scheduler was not heard.
    queue: Option<Vec<Queued>>,
    ray: Option<Vec<RayJob>>,
    /// What only Slurm's accounting remembers.
    history: Vec<Queued>,
    /// What other users run where there is no scheduler.
    neighbours: Vec<Job>,
}

impl JobIndex {
    pub fn parse(sections: &Sections) -> Self {
        let ray = match (sections.has("no_ray"), Answer::parse(sections.text("ray"))) {
            (true, _) | (_, Some(Answer { status: 404, .. })) => Some(Vec::new()),
            (_, Some(answer)) => answer.json().or_else(|_| answer.json().map(|one| vec![one])).ok(),
            (_, None) => None,
        };
        let neighbour = |[id, user, started, gpus, nodes]: [&str; 5]| {
            let nodelist: Vec<String> = nodes.split(' ').map(printable).collect();
            let (nodes, started) = (nodelist.len() as u32, started.parse().ok());
            let (id, user, gpus) = (printable(id), Some(printable(user)), gpus.parse::<u32>().ok()?.checked_mul(nodes));
            let job = Job { id, user, gpus, nodelist, started, submitted: started, ..Job::default() };
            Some(Job { state: JobState::Running, nodes: Some(nodes), ..job })
        };
        Self {
            records: Record::parse_all(sections),
            owner: sections.value("store", "user").map(printable),
            folder: sections.value("store", "jobs").unwrap_or_default().to_owned(),
            queue: sections.has("queue").then(|| Queued::parse(sections.text("queue"))),
            ray,
            history: Queued::parse_history(sections.text("history")),
            neighbours: sections.rows("neighbours").filter_map(neighbour).collect(),
        }
    }

    pub fn queued(&self, record: &Record) -> Option<&Queued> {
        self.queue.as_ref()?.iter().find(|queued| record.is(queued))
    }

    pub fn ray_jobs(&self) -> &[RayJob] {
        self.ray.as_deref().unwrap_or_default()
    }

    /// A regex for a variable that the driver or the workers of a job with no record have.
    pub fn ray_mark(&self, id: &str) -> String {
        let hex = self.ray_number(id).filter(|hex| hex.chars().all(|c| c.is_ascii_hexdigit())).unwrap_or("none");
        let id = id.replace(['+', '.'], ".");
        format!("RAY_JOB_ID={hex}|RAY_JOB_CONFIG_JSON_ENV_VAR=.*\"job_submission_id\": \"{id}\".*")
    }

    /// By which Ray knows whose an actor or a task is.
    pub fn ray_number(&self, id: &str) -> Option<&str> {
        self.ray_jobs().iter().find(|job| job.job().id == id)?.job_id.as_deref()
    }

    /// An id stays with the first job that had it, except while Slurm lists a stranger under it, who has no other name.
    pub fn id_of(&self, record: &Record) -> String {
        let is_stranger = |queued: &Queued| queued.job.id == record.scheduler_id && self.is_foreign(queued);
        let is_taken = record.is_namesake || self.queue.iter().flatten().any(is_stranger);
        match record.member {
            Some(index) if is_taken => format!("{}_{index}", record.stem()),
            _ => if is_taken { &record.token } else { &record.scheduler_id }.clone(),
        }
    }

    fn is_foreign(&self, queued: &Queued) -> bool {
        !queued.is_proof() && !self.records.iter().any(|record| record.is(queued))
    }

    /// What its scheduler says of it, whether that was heard, and what it means if it says nothing.
    fn hear(&self, record: &Record) -> (Option<Job>, bool, &'static str) {
        match record.kind {
            Kind::Bare | Kind::Ray if record.member.is_some() => {
                let array = self.records.iter().find(|array| array.token == record.stem());
                let array = array.and_then(|array| self.judge(array));
                let state = match (array.as_ref().map(|array| array.state), record.detail("started")) {
                    _ if record.exit_code.is_some() || record.alive => None,
                    (_, None) if record.cancelled => Some(JobState::Cancelled),
                    (Some(JobState::Pending | JobState::Running), None) => Some(JobState::Pending),
                    (Some(JobState::Pending | JobState::Running), Some(_)) => Some(JobState::Running),
                    (Some(JobState::Cancelled), _) | (Some(JobState::Succeeded), None) => Some(JobState::Cancelled),
                    _ => None,
                };
                (state.map(|state| Job { state, ..Job::default() }), array.is_some(), "what ran its array is gone")
            }
            Kind::Bare => (None, true, "its supervisor on the head is gone"),
            Kind::Ray => {
                let said = self.ray_jobs().iter().map(RayJob::job).find(|job| job.id == record.scheduler_id);
                // Its driver runs, and waits for the nodes of its tasks.
                let waits = record.detail("nodes").is_some() && record.detail("started").is_none();
                let said = said.map(|job| match job.state {
                    JobState::Running if waits => Job { state: JobState::Pending, ..job },
                    _ => job,
                });
                (said, self.ray.is_some(), "its Ray cluster is gone")
            }
            Kind::Slurm | Kind::Allocation => {
                (self.queued(record).map(|queued| queued.job.clone()), self.queue.is_some(), "Slurm no longer knows it")
            }
        }
    }

    /// All but its state.
    fn describe(&self, record: &Record) -> Job {
        let id = self.id_of(record);
        let array = array::split(&id).filter(|_| record.member.is_some()).map_or(&*id, |(array, _)| array);
        let shipped = record.detail("work").map(|_| format!("{}/{array}/work", self.folder));
        let number = |key| record.detail(key)?.parse::<u32>().ok();
        let recorded = Job {
            name: record.name.clone(),
            user: self.owner.clone(),
            nodes: number("nodes"),
            nodelist: hostlist::expand(record.detail("nodelist").unwrap_or_default(), 100_000).unwrap_or_default(),
            gpus: number("gpus"),
            folder: shipped.or(record.detail("start").filter(|start| !start.is_empty()).map(Into::into)),
            started: number("started").map(Into::into),
            id,
            ..Job::default()
        };
        let Some(Job { nodes, nodelist, gpus, started, .. }) = self.queued(record).map(|queued| queued.job.clone())
        else {
            return recorded;
        };
        Job { nodes, nodelist, gpus: gpus.filter(|gpus| *gpus > 0).or(recorded.gpus).or(gpus), started, ..recorded }
    }

    /// `None` if only its scheduler could tell, and that was not heard.
    pub fn judge(&self, record: &Record) -> Option<Job> {
        let (said, heard, forgotten) = self.hear(record);
        // Slurm sets its own time anew when it queues a job again.
        let submitted = said
            .iter()
            .filter(|_| record.member.is_none())
            .filter_map(|job| job.submitted)
            .fold(record.submitted / 1000, i64::min);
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
        let job = Job { state, exit_code, detail, submitted, ended, ..self.describe(record) };
        Some(match state == JobState::Cancelled || (record.cancelled && state.is_over()) {
            true => Job { state: JobState::Cancelled, exit_code: None, detail: String::new(), ..job },
            false => job,
        })
    }

    /// Oldest first, however they came. The allocation is the cluster itself, and no job.
    pub fn jobs(&self) -> Vec<Job> {
        let recorded = self.records.iter().filter(|record| record.kind != Kind::Allocation && !record.is_array());
        let recorded =
            recorded.filter_map(|record| Some((record.annotate(self.judge(record)?), record.scheduler_id.clone())));
        let foreign = self.foreign().into_iter().map(|(job, _)| (job.clone(), job.id));
        let mut jobs: Vec<(Job, String)> = recorded.chain(foreign).collect();
        // Within a second, Slurm's numbers tell, as in 12, 12_3 and 12_[4-9]. An array's members stay together.
        let order = |(job, id): &(Job, String)| {
            let numbers: Vec<_> = id.split(['_', '+']).map(|part| part.parse().unwrap_or(u32::MAX)).collect();
            (job.submitted, numbers[0], array::split(id).map(|(array, _)| array.to_owned()), numbers)
        };
        jobs.sort_by_cached_key(order);
        jobs.into_iter().map(|(job, _)| job).collect()
    }

    /// The selected members of an array, with their records if it has them. A job is `None` as for [`Self::judge`].
    pub fn members(&self, selection: &Selection) -> Vec<(u32, Option<Job>, Option<&Record>)> {
        let member = |record| Some((selection.index_of(&self.id_of(record))?, self.judge(record), Some(record)));
        let recorded: Vec<_> =
            self.records.iter().filter(|record| record.member.is_some()).filter_map(member).collect();
        let foreign = self.foreign().into_iter().filter(|(_, kind)| *kind == Kind::Slurm && recorded.is_empty());
        let mut foreign: Vec<_> =
            foreign.filter_map(|(job, _)| Some((selection.index_of(&job.id)?, Some(job), None))).collect();
        foreign.sort_by_key(|(index, ..)| *index);
        [recorded, foreign].concat()
    }

    /// The jobs that have no record, each with its scheduler.
    pub fn foreign(&self) -> Vec<(Job, Kind)> {
        let queued = self.queue.iter().flatten().filter(|queued| self.is_foreign(queued));
        let recorded = self.records.iter().map(|record| &*record.scheduler_id);
        let known: BTreeSet<&str> = recorded.chain(self.queue.iter().flatten().map(|queued| &*queued.job.id)).collect();
        // Members that never began are one line there, as in 12_[3-6].
        let is_known = |id: &str| known.contains(id.split_once("_[").map_or(id, |(array, _)| array));
        let ended = self.history.iter().filter(|ended| !ended.is_proof() && !is_known(&ended.job.id));
        let mut submitted: Vec<&RayJob> = self.ray_jobs().iter().filter(|job| job.is_submitted()).collect();
        submitted.sort_by_key(|job| job.start_time);
        let submitted = submitted.into_iter().map(RayJob::job).filter(|job| !is_known(&job.id));
        let slurm = queued.chain(ended).map(|queued| (queued.job.clone(), Kind::Slurm));
        let neighbours = self.neighbours.iter().map(|job| (job.clone(), Kind::Bare));
        slurm.chain(submitted.map(|job| (job, Kind::Ray))).chain(neighbours).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Choice;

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
        let with = |code, state: &str| {
            judged(code, Some(&format!("5|{state}|0|1:00|1|2|1|ann|1|n||||Resources|/|/x/job-a/job.sh|n")))
        };
        assert_eq!(with("1", "PENDING"), ["train.py pending None Resources"], "it was requeued");
        assert_eq!(with("7", "COMPLETING"), ["train.py failed Some(7) "]);
        assert_eq!(with("143", "COMPLETING"), ["train.py running None "]);
        assert_eq!(with("143", "TIMEOUT"), ["train.py failed Some(143) it reached its time limit"]);
    }

    #[test]
    fn an_id_that_was_given_out_again_hides_neither_job() {
        let both = ["train.py failed Some(7) ", "other failed Some(3) "];
        assert_eq!(judged("7", Some("5|FAILED|768|0:00|1798185700|N/A|1|ann|1|n||||None|/|/home/a.sh|other")), both);
    }

    fn sweep(kind: &str, is_alive: bool, rest: &str) -> JobIndex {
        let row = |suffix: &str, state: &str| format!("job-0123456789{suffix}|5|{state}|||1|{kind}|1000|sweep\n");
        let array = if is_alive { "||yes" } else { "0||" };
        let rows =
            [("", array), ("000000", "3||"), ("000001", "||"), ("000002", "|yes|"), ("000010", "||"), ("000011", "||")];
        let details = "job-0123456789|array|0-2,10-11\njob-0123456789|gpus|2\njob-0123456789000001|started|7";
        let rows = rows.map(|(suffix, state)| row(suffix, state)).concat();
        JobIndex::parse(&Sections::parse(&format!("@@ records\n{rows}@@ details\n{details}\n{rest}")))
    }

    fn states(index: &JobIndex) -> Vec<String> {
        index.jobs().iter().map(|job| format!("{} {}", job.id, job.state.word())).collect()
    }

    #[test]
    fn with_no_scheduler_members_wait_while_their_array_runs() {
        let running = sweep("bare", true, "");
        assert_eq!(states(&running), ["5_0 failed", "5_1 running", "5_2 cancelled", "5_10 pending", "5_11 pending"]);
        assert_eq!((running.jobs()[1].gpus, running.jobs()[1].started), (Some(2), Some(7)));
        assert_eq!(states(&sweep("bare", false, ""))[1..4], ["5_1 failed", "5_2 cancelled", "5_10 cancelled"]);
    }

    #[test]
    fn the_history_adds_only_what_no_one_else_remembers() {
        let queued = "@@ queue\n5_10|PENDING|0|1:00|1|N/A|N/A|ann|1|||||None|/|/job-0123456789/job.sh|sweep\n";
        let ended =
            ["4", "5_0", "5_[2,11]"].map(|id| format!("{id}|COMPLETED|0:0|0|5|2|cleo|1|n|cpu=1|/w|a\n")).concat();
        let listed = states(&sweep("slurm", false, &format!("{queued}@@ history\n{ended}")));
        assert_eq!(
            listed,
            ["4 succeeded", "5_0 failed", "5_1 cancelled", "5_2 cancelled", "5_10 pending", "5_11 cancelled"]
        );
    }
}
