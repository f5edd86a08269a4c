//! The lines that showed each known failure, in bounded memory.

use std::collections::BTreeMap;
use std::ops::Range;

use inspan_core::redact::redact_part;

use crate::catalogue::CATALOGUE;
use crate::lines::Line;
use crate::moment::Moment;
use crate::run::Fate;
use crate::witness::Witness;

/// The most distinct writers that are remembered, for one failure and for all of them.
const MOST_A_FAILURE: usize = 4096;
const MOST_IN_ALL: usize = 12_000;
/// The longest quotation, and how much of it may come before the match.
const QUOTE: usize = 600;
const QUOTE_LEAD: usize = 200;

/// A log, by the order of reading, and a line in it.
pub type Position = (usize, u64);

#[derive(Clone)]
pub struct Sighting {
    pub position: Position,
    pub text: String,
}

#[derive(Default)]
pub struct Record {
    /// With the first line of each.
    pub witnesses: BTreeMap<Witness, Sighting>,
    pub count: u64,
    pub last_line: u64,
    /// Some line of it is not mild.
    pub is_grave: bool,
    /// Some line of it is more than a launcher's report of an exit.
    pub says_why: bool,
    /// Where its first exception came from, and the last one that was raised in handling it.
    pub raised: Option<String>,
    pub wrapper: Option<String>,
    /// The file of a package in which that exception was raised.
    pub raiser: Option<String>,
    /// For a catch-all: its first message, with the lines that continue it.
    pub words: Option<String>,
    /// The stamp of its first line.
    pub first_seen: Option<Moment>,
    /// It was still seen at this time, by its own stamp or that of an earlier line.
    pub last_seen: Option<Moment>,
    /// Some line of it has no stamp, and so may be of any later time.
    pub is_undated: bool,
}

/// All that was seen of one entry.
#[derive(Default)]
pub struct History {
    /// The episode that the log being read is in.
    pub open: Record,
    pub filed: BTreeMap<Fate, Record>,
    /// The line that met the entry's `needs`.
    pub support: Option<Sighting>,
}

pub struct Sightings {
    /// In the order of the catalogue.
    pub histories: Vec<History>,
    stored: usize,
}

impl Default for Sightings {
    fn default() -> Self {
        Self { histories: CATALOGUE.entries.iter().map(|_| History::default()).collect(), stored: 0 }
    }
}

impl Sighting {
    pub fn of(source: usize, line: &Line, matched: &Range<usize>) -> Self {
        Self { position: (source, line.number), text: quote(line.text, matched) }
    }
}

impl History {
    pub fn is_empty(&self) -> bool {
        self.open.witnesses.is_empty() && self.filed.is_empty()
    }
}

impl Sightings {
    /// Records one line. It has several witnesses when it is about several nodes.
    pub fn add(&mut self, entry: usize, witnesses: Vec<Witness>, sighting: impl Fn() -> Sighting) {
        let record = &mut self.histories[entry].open;
        record.count += 1;
        for witness in witnesses {
            let known = record.witnesses.len();
            let has_room = known == 0 || (known < MOST_A_FAILURE && self.stored < MOST_IN_ALL);
            if has_room && !record.witnesses.contains_key(&witness) {
                record.witnesses.insert(witness, sighting());
                self.stored += 1;
            }
        }
    }

    /// Ends the open episode of an entry.
    pub fn file(&mut self, entry: usize, fate: Fate) {
        let history = &mut self.histories[entry];
        let episode = std::mem::take(&mut history.open);
        if episode.witnesses.is_empty() {
            return;
        }
        let record = history.filed.entry(fate).or_default();
        self.stored -= record.witnesses.len() + episode.witnesses.len();
        // The lines of a catch-all have nothing in common, and of those that passed the last says most.
        if CATALOGUE.entries[entry].fallback && fate != Fate::Standing {
            *record = Record::default();
        }
        record.absorb(episode, MOST_A_FAILURE.min(MOST_IN_ALL.saturating_sub(self.stored)).max(1));
        self.stored += record.witnesses.len();
    }

    /// Forgets the sightings that a later line has shown to be over.
    pub fn clear(&mut self, entry: usize, is_over: impl Fn(&Witness) -> bool) {
        let history = &mut self.histories[entry];
        for record in history.filed.values_mut().chain([&mut history.open]) {
            self.stored -= record.witnesses.extract_if(.., |witness, _| is_over(witness)).count();
            if record.witnesses.is_empty() {
                *record = Record::default();
            }
        }
        history.filed.retain(|_, record| !record.witnesses.is_empty());
    }
}

impl Record {
    fn absorb(&mut self, later: Self, most_witnesses: usize) {
        if self.witnesses.is_empty() {
            return *self = later;
        }
        let room = most_witnesses.saturating_sub(self.witnesses.len());
        for (witness, sighting) in later.witnesses.into_iter().take(room) {
            self.witnesses.entry(witness).or_insert(sighting);
        }
        self.count += later.count;
        self.last_line = self.last_line.max(later.last_line);
        self.is_grave |= later.is_grave;
        self.says_why |= later.says_why;
        self.is_undated |= later.is_undated;
        self.last_seen = later.last_seen.map(|moment| moment.or_later(self.last_seen)).or(self.last_seen);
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
