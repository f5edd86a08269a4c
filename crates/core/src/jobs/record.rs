//! inspan's own record of a job, which is a folder on the cluster.
//!
//! Invariant: a record is a stored format. Add files and kinds; never rename or remove.

use std::collections::BTreeMap;

use super::queue::ending;
use super::{Array, Job, JobState, Queued};
use crate::record::FORMAT;
use crate::{Choice, Sections, printable};

/// As in `job-3fa01c9d2e`. The record of an array's member has its index after that.
const TOKEN_LENGTH: usize = 14;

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

/// What was asked for, which a scheduler forgets or never knew.
#[derive(Default)]
pub struct Details<'a> {
    /// The nodes, and the GPUs of each. `None` where the job takes them as it goes.
    pub shape: Option<(u32, u32)>,
    /// `None` where it starts in the folder that it shipped.
    pub start: Option<&'a str>,
    pub array: Option<&'a Array>,
    /// Its Python environment.
    pub venv: Option<&'a str>,
}

impl Details<'_> {
    /// The file `details`.
    pub fn text(&self) -> String {
        let lines = [
            ("nodes", self.shape.map(|(nodes, _)| nodes.to_string())),
            ("gpus", self.shape.map(|(nodes, gpus)| (nodes * gpus).to_string())),
            self.start.map_or(("work", Some("yes".to_owned())), |start| ("start", Some(printable(start)))),
            ("array", self.array.map(Array::spelled)),
            ("venv", self.venv.map(printable)),
        ];
        lines.into_iter().filter_map(|(key, value)| Some(format!("{key}={}\n", value?))).collect()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    /// The name of the record's folder.
    pub token: String,
    /// As its scheduler calls it.
    pub scheduler_id: String,
    /// Its index, if it is a member of an array.
    pub member: Option<u32>,
    /// An earlier job of this folder has that id, so this one goes by its token.
    pub(super) is_namesake: bool,
    pub kind: Kind,
    pub(super) exit_code: Option<i32>,
    pub(super) cancelled: bool,
    /// The job's supervisor runs.
    pub(super) alive: bool,
    /// Milliseconds since 1970.
    pub(super) submitted: i64,
    pub(super) name: String,
    /// When it last wrote, in seconds. `None` if it never began.
    pub(super) written: Option<i64>,
    /// What its scheduler told it as it ended it.
    pub(super) last_words: String,
    /// What its watchers say of it now.
    notice: String,
    /// The lines of its files `details` and `began`.
    details: BTreeMap<String, String>,
}

impl Record {
    fn parse(row: [&str; 11]) -> Option<Self> {
        let [token, id, code, cancelled, alive, namesake, arrived, format, kind, sent, name] = row;
        let member: Option<u32> = token.get(TOKEN_LENGTH..).and_then(|index| index.parse().ok());
        (format.parse::<u32>().ok()? <= FORMAT && !id.is_empty()).then_some(Self {
            token: token.to_owned(),
            scheduler_id: member.map_or_else(|| id.to_owned(), |index| format!("{id}_{index}")),
            member,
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
            details: BTreeMap::new(),
        })
    }

    /// Oldest first, and an array before its members.
    pub(super) fn parse_all(sections: &Sections) -> Vec<Self> {
        let records = sections.rows("records").filter_map(Self::parse);
        let mut by_token: BTreeMap<String, Self> = records.map(|record| (record.token.clone(), record)).collect();
        let mut edit = |token: &str, change: &dyn Fn(&mut Self)| by_token.get_mut(token).into_iter().for_each(change);
        for [token, time] in sections.rows("written") {
            edit(token, &|record| record.written = record.written.max(time.parse().ok()));
        }
        for [token, words] in sections.rows("last_words") {
            edit(token, &|record| record.last_words = words.to_owned());
        }
        for [token, file, text] in sections.rows("notices") {
            let prefix = if file == "stalled" { "stalled: " } else { "" };
            edit(token, &|record| record.notice = printable(&format!("{prefix}{text}")));
        }
        for [token, key, value] in sections.rows("details") {
            edit(token, &|record| drop(record.details.insert(key.to_owned(), printable(value))));
        }
        let mut records: Vec<Self> = by_token.into_values().collect();
        let mut shared = BTreeMap::new();
        for record in &mut records {
            match record.member {
                Some(_) => record.details.extend(shared.clone()),
                None => shared.clone_from(&record.details),
            }
        }
        records.sort_by_key(|record| record.submitted);
        records
    }

    /// The token of its array, or else its own.
    pub fn stem(&self) -> &str {
        self.token.get(..TOKEN_LENGTH).unwrap_or(&self.token)
    }

    /// It is no job itself, but holds what its members share.
    pub fn is_array(&self) -> bool {
        self.member.is_none() && self.details.contains_key("array")
    }

    pub fn detail(&self, key: &str) -> Option<&str> {
        self.details.get(key).map(String::as_str)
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
    pub(super) fn is(&self, queued: &Queued) -> bool {
        queued.job.id == self.scheduler_id && queued.script.contains(self.stem())
    }

    /// How it was ended from outside, if it was. A scheduler forgets that within minutes.
    pub(super) fn interruption(&self) -> Option<(JobState, &'static str)> {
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
