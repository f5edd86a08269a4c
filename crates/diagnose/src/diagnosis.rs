//! Reads logs one after another, and reports on all of them together.

use std::io::{self, Read};

use crate::directory::{Alias, Directory};
use crate::finding::Finding;
use crate::moment::Moment;
use crate::scan::Scan;
use crate::sightings::{Sighting, Sightings};
use crate::timeout::Timeouts;
use crate::{lines, ranking};

/// The most ranks, tasks and addresses that are placed on hosts, over all logs.
const MOST_ALIASES: usize = 32_768;

/// Where a log came from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Source {
    /// What the evidence calls it.
    pub name: String,
    /// The node that wrote all of it, as for a kernel, daemon or pod log. None for a job's log from many nodes.
    pub node: Option<String>,
    /// Known to be a container's or a pod's. The log itself may show that too.
    pub in_container: bool,
    /// It tells how a node is now, not what happened to a job.
    pub is_state: bool,
    /// Its job still runs, so its last lines are no ending.
    pub is_growing: bool,
    pub scope: Scope,
}

/// Which of a log's errors count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    All,
    /// A healthy machine calls many things errors.
    Known,
    /// A daemon tells of everybody's jobs, so their own mistakes and exit codes are left out too.
    KnownOfTheCluster,
}

/// How the job ended, by the word of its scheduler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub has_succeeded: bool,
    pub exit_code: Option<i32>,
    /// Seconds since 1970.
    pub submitted: Option<i64>,
    pub ended: Option<i64>,
}

#[derive(Default)]
pub struct Log {
    pub source: Source,
    pub directory: Directory,
    /// Its first stamp.
    pub start: Option<Moment>,
    /// It says that its work is done.
    pub has_finished: bool,
    pub last: Option<Sighting>,
}

/// What has been seen in the logs of one failure.
#[derive(Default)]
pub struct Diagnosis {
    pub(crate) logs: Vec<Log>,
    pub(crate) sightings: Sightings,
    pub(crate) timeouts: Timeouts,
    pub(crate) outcome: Option<Outcome>,
}

impl Source {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn on(self, node: &str) -> Self {
        Self { node: Some(node.to_string()), ..self }
    }
}

impl Outcome {
    pub fn of_exit(code: i32) -> Self {
        Self { has_succeeded: code == 0, exit_code: Some(code), ..Self::default() }
    }

    /// None while it runs, and for one that was cancelled.
    pub fn of_job(job: &inspan_core::Job) -> Option<Self> {
        use inspan_core::JobState::{Failed, Succeeded};
        let (exit_code, submitted, ended) = (job.exit_code, job.submitted, job.ended);
        let outcome = Self { has_succeeded: job.state == Succeeded, exit_code, submitted, ended };
        matches!(job.state, Succeeded | Failed).then_some(outcome)
    }
}

impl Diagnosis {
    pub fn new() -> Self {
        Self::default()
    }

    /// For a job whose end is known. The first log that is read must be the job's.
    pub fn of(outcome: Option<Outcome>) -> Self {
        Self { outcome, ..Self::default() }
    }

    /// Reads the text of a log to its end. It needs no buffering; a file goes through [`crate::saved::open`] first.
    ///
    /// Earlier logs win ties, so read the failed job's own log first.
    ///
    /// # Errors
    ///
    /// The errors of `input`. What was read until then still counts.
    pub fn read(&mut self, source: Source, mut input: impl Read) -> io::Result<()> {
        let room = self.logs.last().map_or(MOST_ALIASES, |log| log.directory.room_left());
        let mut log = Log { source, directory: Directory::with_room(room), ..Log::default() };
        let mut scan = Scan::new(self.logs.len(), &mut log, &mut self.sightings, &mut self.timeouts);
        let outcome = lines::read(&mut input, &mut |line| scan.visit(line));
        scan.finish();
        self.logs.push(log);
        outcome
    }

    /// As [`Self::read`], for a log in memory.
    pub fn read_bytes(&mut self, source: Source, text: &[u8]) {
        // Reading from memory cannot fail.
        let _ = self.read(source, text);
    }

    /// Has findings name `node` where the logs that were read give its address.
    pub fn name_address(&mut self, address: &str, node: &str) {
        if let Some(log) = self.logs.first_mut() {
            log.directory.place_with_certainty(Alias::Address(address.to_string()), node);
        }
    }

    /// The failures seen so far, the likeliest root cause first.
    pub fn findings(&self) -> Vec<Finding> {
        ranking::rank(self)
    }
}
