//! The lines that showed each known failure, in bounded memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use inspan_core::redact::redact_part;

use crate::catalogue::CATALOGUE;
use crate::day::Day;
use crate::witness::Witness;

/// The most distinct writers that are remembered, for one failure and for all of them.
const MOST_A_FAILURE: usize = 4096;
const MOST_IN_ALL: usize = 12_000;
/// The longest quotation, and how much of it may come before the match.
const QUOTE: usize = 600;
const QUOTE_LEAD: usize = 200;

/// A log, by the order of reading, and a line in it.
pub type Position = (usize, u64);

/// The first line of one witness.
pub struct Sighting {
    pub position: Position,
    pub text: String,
}

#[derive(Default)]
pub struct Record {
    pub witnesses: BTreeMap<Witness, Sighting>,
    pub count: u64,
    /// The line that met the entry's `needs`.
    pub support: Option<Sighting>,
    /// The logs in which the run went on after its last line.
    pub outlived_in: BTreeSet<usize>,
    /// It was still seen on this day, by its own stamp or that of an earlier line.
    pub seen_on: Option<Day>,
    /// Some line of it has no stamp, and so may be of any later day.
    pub is_undated: bool,
}

/// A record for each entry of the catalogue, in its order.
pub struct Sightings {
    pub records: Vec<Record>,
    stored: usize,
}

impl Default for Sightings {
    fn default() -> Self {
        Self { records: CATALOGUE.entries.iter().map(|_| Record::default()).collect(), stored: 0 }
    }
}

impl Sightings {
    /// Records one line. It has several witnesses when it is about several nodes.
    pub fn add(&mut self, entry: usize, witnesses: Vec<Witness>, line: u64, text: impl Fn() -> String) {
        let record = &mut self.records[entry];
        record.count += 1;
        for witness in witnesses {
            let known = record.witnesses.len();
            let has_room = known == 0 || (known < MOST_A_FAILURE && self.stored < MOST_IN_ALL);
            if has_room && !record.witnesses.contains_key(&witness) {
                let position = (witness.source, line);
                record.witnesses.insert(witness, Sighting { position, text: text() });
                self.stored += 1;
            }
        }
    }

    /// Forgets the sightings that a later line has shown to be over.
    pub fn clear(&mut self, entry: usize, is_over: impl Fn(&Witness) -> bool) {
        let record = &mut self.records[entry];
        let before = record.witnesses.len();
        record.witnesses.retain(|witness, _| !is_over(witness));
        self.stored -= before - record.witnesses.len();
        if record.witnesses.is_empty() {
            record.count = 0;
        }
    }
}

/// The part of a line around a match, made safe to print.
pub fn quote(line: &[u8], matched: &Range<usize>) -> String {
    let start = if line.len() <= QUOTE { 0 } else { matched.start.saturating_sub(QUOTE_LEAD) };
    let end = line.len().min(start + QUOTE);
    let valid = redact_part(&String::from_utf8_lossy(line), start..end);
    let text: String = valid.chars().map(|c| if c == '\t' { ' ' } else { c }).filter(|c| !c.is_control()).collect();
    let cut = |is_cut| if is_cut { "..." } else { "" };
    format!("{}{}{}", cut(start > 0), text.trim(), cut(end < line.len()))
}
