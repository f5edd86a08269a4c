//! Decides what each line of one log shows.

use std::cmp::Reverse;
use std::ops::Range;

use crate::catalogue::{CATALOGUE, UNKNOWN_MESSAGE};
use crate::clues::{Context, is_exception};
use crate::day::Day;
use crate::directory::Directory;
use crate::lines::{Line, REACH, without_invalid};
use crate::matcher::{MATCHER, Purpose};
use crate::origin;
use crate::pattern::Pattern;
use crate::progress::Progress;
use crate::sightings::{Sighting, Sightings, quote};
use crate::witness::{Hit, Witness};

/// After this many lines of one failure in one log, only every [`STORM_STRIDE`]th is asked who wrote it.
const STORM: u64 = 50_000;
const STORM_STRIDE: u64 = 61;
/// What a web page or a chat makes of spaces.
const NO_BREAK_SPACE: &str = "\u{a0}";
/// After the start of a log, its date is read from one line in so many.
const DATE_STRIDE: u64 = 251;

pub struct Scan<'a> {
    source: usize,
    sightings: &'a mut Sightings,
    directory: &'a mut Directory,
    context: Context,
    lines_by_entry: Vec<u64>,
    candidates: Vec<(usize, usize)>,
    progress: Progress,
    today: Option<Day>,
}

impl Hit {
    fn displaces(&self, other: &Self) -> bool {
        let reach = if other.entry.fallback { REACH } else { 0 };
        let overlaps = self.range.start < other.range.end + reach && other.range.start < self.range.end + reach;
        // An entry that needs another line may never be reported, so it takes nothing from others.
        self.index == other.index || (overlaps && self.entry.needs.is_empty())
    }
}

impl<'a> Scan<'a> {
    pub fn new(source: usize, sightings: &'a mut Sightings, directory: &'a mut Directory) -> Self {
        let lines_by_entry = vec![0; CATALOGUE.entries.len()];
        let (context, progress) = Default::default();
        Self { source, sightings, directory, context, lines_by_entry, candidates: Vec::new(), progress, today: None }
    }

    pub fn visit(&mut self, line: &Line) {
        if line.text.is_ascii() || str::from_utf8(line.text).is_ok_and(|text| !text.contains(NO_BREAK_SPACE)) {
            return self.visit_valid(line);
        }
        let parts = [0..line.own.start, line.own.clone(), line.own.end..line.text.len()];
        let [before, own, after] = parts.map(|part| without_invalid(&line.text[part]).replace(NO_BREAK_SPACE, " "));
        let range = before.len()..before.len() + own.len();
        self.visit_valid(&Line { text: [before, own, after].concat().as_bytes(), own: range, ..*line });
    }

    fn visit_valid(&mut self, line: &Line) {
        if line.head.is_empty() && (line.number < DATE_STRIDE || line.number.is_multiple_of(DATE_STRIDE)) {
            self.today = Day::of(line.text).or(self.today);
        }
        for entry in self.progress.outlived(line.text) {
            self.sightings.records[entry].outlived_in.insert(self.source);
        }
        MATCHER.needles.find(line.text, &mut self.candidates);
        let mut hits = Vec::new();
        for position in 0..self.candidates.len() {
            let (rule, at) = self.candidates[position];
            let rule = &MATCHER.rules[rule];
            if line.own.contains(&at)
                && self.is_wanted(rule.purpose)
                && let Some(found) = rule.pattern.find_around(line.text, &rule.anchor, at)
            {
                hits.extend(self.apply(rule.purpose, rule.pattern, line, found));
            }
        }
        if !hits.is_empty() {
            self.record_best(hits, line);
        }
    }

    fn is_wanted(&self, purpose: Purpose) -> bool {
        match purpose {
            Purpose::Recovery(entry) => !self.sightings.records[entry].witnesses.is_empty(),
            Purpose::Need(entry) => self.sightings.records[entry].support.is_none(),
            // Only the first unknown error of a log is ever shown.
            Purpose::Failure(entry) => {
                self.lines_by_entry[entry] == 0 || CATALOGUE.entries[entry].id != UNKNOWN_MESSAGE
            }
            Purpose::Clue(_) => true,
        }
    }

    /// Acts on a match at once, unless it is a failure: those compete for their line.
    fn apply(&mut self, purpose: Purpose, pattern: &'static Pattern, line: &Line, range: Range<usize>) -> Option<Hit> {
        match purpose {
            Purpose::Clue(clue) => {
                let groups = pattern.groups(line.text, &range);
                self.context.learn(clue, &groups, &origin::of(line, range.start), line.number, self.directory);
            }
            Purpose::Recovery(entry) => {
                let hit = Hit { index: entry, entry: &CATALOGUE.entries[entry], pattern, range };
                let recovered = Witness::of(self.source, &hit, line, &self.context);
                self.sightings.clear(entry, |earlier| recovered.ends(earlier));
                self.lines_by_entry[entry] = 0;
            }
            Purpose::Need(entry) => {
                let position = (self.source, line.number);
                self.sightings.records[entry].support = Some(Sighting { position, text: quote(line.text, &range) });
            }
            Purpose::Failure(index) => {
                let entry = &CATALOGUE.entries[index];
                let around = line.around(&range);
                let is_excused = entry.unless.iter().chain([&CATALOGUE.harmless]).any(|excuse| excuse.is_match(around));
                return (!is_excused).then_some(Hit { index, entry, pattern, range });
            }
        }
        None
    }

    /// Gives each part of a line to the entry that explains it best.
    fn record_best(&mut self, mut hits: Vec<Hit>, line: &Line) {
        hits.sort_by_key(|hit| {
            (hit.entry.fallback, !hit.entry.is_recognised(), hit.entry.role, Reverse(hit.range.len()))
        });
        let best = &hits[0].range;
        let is_ignored =
            is_exception(line.around(best)) && self.context.ignores_exception(&origin::of(line, best.start));
        let mut recorded: Vec<Hit> = Vec::new();
        for hit in hits {
            let is_dropped = (is_ignored && hit.entry.fallback) || recorded.iter().any(|better| better.displaces(&hit));
            if !is_dropped {
                self.record(&hit, line);
                recorded.push(hit);
            }
        }
    }

    fn place_in_time(&mut self, hit: &Hit, line: &Line) {
        let (record, stamp) = (&mut self.sightings.records[hit.index], Day::of(line.text));
        self.today = stamp.or(self.today);
        record.is_undated |= stamp.is_none();
        record.seen_on = self.today.map(|day| day.or_later(record.seen_on)).or(record.seen_on);
        record.outlived_in.remove(&self.source);
        self.progress.note(hit.index, is_exception(line.around(&hit.range)));
    }

    fn record(&mut self, hit: &Hit, line: &Line) {
        self.lines_by_entry[hit.index] += 1;
        let seen = self.lines_by_entry[hit.index];
        let mut witnesses = Vec::new();
        if seen <= STORM || seen.is_multiple_of(STORM_STRIDE) {
            witnesses = Witness::of(self.source, hit, line, &self.context).one_a_node();
            self.place_in_time(hit, line);
        }
        self.sightings.add(hit.index, witnesses, line.number, || quote(line.text, &hit.range));
    }
}
