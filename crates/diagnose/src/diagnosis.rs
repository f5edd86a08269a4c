//! Reads logs one after another, and reports on all of them together.

use std::io::{self, Read};

use crate::directory::Directory;
use crate::finding::Finding;
use crate::scan::Scan;
use crate::sightings::Sightings;
use crate::{lines, ranking};

/// The most ranks, tasks and addresses that are placed on hosts, over all logs.
const MOST_ALIASES: usize = 32_768;

/// Where a log came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// What the evidence calls it.
    pub name: String,
    /// The node that wrote all of it, as for a kernel, daemon or pod log. None for a job's log from many nodes.
    pub node: Option<String>,
}

pub struct Log {
    pub source: Source,
    pub directory: Directory,
}

/// What has been seen in the logs of one failure.
#[derive(Default)]
pub struct Diagnosis {
    logs: Vec<Log>,
    sightings: Sightings,
}

impl Diagnosis {
    pub fn new() -> Self {
        Self::default()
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
        let mut directory = Directory::with_room(room);
        let mut scan = Scan::new(self.logs.len(), &mut self.sightings, &mut directory);
        let outcome = lines::read(&mut input, &mut |line| scan.visit(line));
        self.logs.push(Log { source, directory });
        outcome
    }

    /// The failures seen so far, the likeliest root cause first. Healthy logs give none.
    pub fn findings(&self) -> Vec<Finding> {
        ranking::rank(&self.sightings, &self.logs)
    }
}
