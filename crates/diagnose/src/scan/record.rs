//! Files the failures that a line shows.

use std::cmp::Reverse;

use super::Scan;
use crate::catalogue::{CATALOGUE, TIMEOUTS, UNKNOWN_ENDING};
use crate::diagnosis::Scope;
use crate::finding::{Fault, Role};
use crate::lines::{Line, REACH};
use crate::moment::Moment;
use crate::nature::Nature;
use crate::recent::{Kept, Reading};
use crate::run::Fate;
use crate::sightings::{Sighting, quote};
use crate::signs::SIGNS;
use crate::timeout::Timeouts;
use crate::traceback::{self, Traceback};
use crate::witness::{Hit, Witness};
use crate::{ending, exception, origin, wrapping};

/// After this many lines of one failure in one log, only every [`STORM_STRIDE`]th is asked who wrote it.
const STORM: u64 = 50_000;
const STORM_STRIDE: u64 = 61;

impl Hit {
    fn displaces(&self, other: &Self) -> bool {
        let reach = if other.entry.fallback || other.is_exit { REACH } else { 0 };
        let overlaps = self.range.start < other.range.end + reach && other.range.start < self.range.end + reach;
        // An entry that needs another line may never be reported, so it takes nothing from others.
        let yields = !self.entry.needs.is_empty() || other.entry.explains.contains(&self.entry.id);
        self.index == other.index || (overlaps && !yields)
    }
}

impl Scan<'_> {
    /// Gives each part of a line to the entry that explains it best.
    pub(super) fn record_best(&mut self, mut hits: Vec<Hit>, line: &Line) {
        hits.sort_by_key(|hit| {
            (hit.entry.fallback, !hit.entry.is_recognised(), hit.entry.role, Reverse(hit.range.len()))
        });
        let is_exit = hits.iter().any(|hit| hit.is_exit);
        if is_exit && hits[0].entry.role == Role::Echo {
            self.look_for_complaint(line.number);
        }
        let around = line.around(&hits[0].range);
        let writer =
            traceback::is_exception(around).then(|| traceback::writer(line, &origin::of(line, hits[0].range.start)));
        let traceback = writer.map(|writer| self.tracebacks.take(writer, line.number));
        let mut recorded: Vec<Hit> = Vec::new();
        for mut hit in hits {
            if recorded.iter().any(|better| better.displaces(&hit)) {
                continue;
            }
            match &traceback {
                Some(Traceback { is_swallowed: true, .. }) if hit.entry.fallback => continue,
                Some(Traceback { wraps: Some(inner), .. })
                    if hit.entry.fallback && exception::is_catch_all(hit.entry) =>
                {
                    let record = &mut self.sightings.histories[*inner].open;
                    record.wrapper = Some(quote(&line.text[hit.range.start..], &(0..0)));
                    continue;
                }
                Some(traceback) => {
                    hit =
                        Hit::new(exception::entry(hit.index, traceback, around, &self.recent), hit.pattern, hit.range);
                }
                None => {}
            }
            self.record(&hit, line, traceback.as_ref(), is_exit);
            recorded.push(hit);
        }
        if let Some((writer, traceback)) = writer.zip(traceback) {
            let entry = recorded.iter().find(|hit| hit.entry.needs.is_empty()).map(|hit| hit.index);
            self.tracebacks.filed_under(writer, traceback, entry);
        }
    }

    fn record(&mut self, hit: &Hit, line: &Line, traceback: Option<&Traceback>, is_exit: bool) {
        let is_known =
            hit.entry.is_recognised() && !exception::is_catch_all(hit.entry) && !(is_exit && hit.entry.fallback);
        match self.log.source.scope {
            Scope::Known | Scope::KnownOfTheCluster if !is_known => return,
            Scope::KnownOfTheCluster if hit.is_exit || hit.entry.fault == Fault::User => return,
            _ => {}
        }
        self.lines_by_entry[hit.index] += 1;
        let seen = self.lines_by_entry[hit.index];
        let mut witnesses = Vec::new();
        if seen <= STORM || seen.is_multiple_of(STORM_STRIDE) || self.sightings.histories[hit.index].open.count == 0 {
            let is_of_machine = self.log.source.scope != Scope::All;
            self.place_in_run(hit, line, Nature::of(hit, line, traceback, is_exit, is_of_machine), traceback);
            witnesses = Witness::of(self.source, hit, line, &self.context).one_a_node();
        }
        self.sightings.add(hit.index, witnesses, || Sighting::of(self.source, line, &hit.range));
    }

    fn place_in_run(&mut self, hit: &Hit, line: &Line, nature: Nature, traceback: Option<&Traceback>) {
        let stamp = Moment::of(line.text);
        if hit.entry.role != Role::Warning {
            self.run.note(hit.index, nature, line.number, stamp);
            self.file_closed();
        }
        let record = &mut self.sightings.histories[hit.index].open;
        self.now = stamp.or(self.now);
        if record.count == 0 {
            record.first_seen = stamp;
            if exception::knows_no_words(hit.entry) {
                record.words = Some(wrapping::message(line, &hit.range));
                self.unfinished = Some((hit.index, line.number + 1..line.number + 1 + wrapping::MOST_LINES));
            }
            let raiser = traceback.and_then(|found| found.raiser.as_ref());
            record.raiser = raiser.filter(|frame| frame.package.is_some()).map(ToString::to_string);
            record.raised = traceback.and_then(|found| found.describe(&traceback::exception(line.around(&hit.range))?));
        }
        record.last_seen = self.now.map(|now| now.or_later(record.last_seen)).or(record.last_seen);
        record.last_line = line.number;
        record.is_undated |= stamp.is_none();
        record.is_grave |= !nature.is_mild;
        record.says_why |= !nature.is_exit;
    }

    /// A process or the log has ended, and if nothing says why, its last words may.
    pub(super) fn look_for_complaint(&mut self, line: u64) {
        if self.log.source.scope != Scope::All || self.run.has_finished() || self.run.is_explained(line) {
            return;
        }
        let cut_off = || ending::last_frame(&self.recent).filter(|_| self.tracebacks.is_unfinished(line));
        if let Some((kept, words)) = ending::complaint(&self.recent).or_else(cut_off) {
            let (kept, hit) =
                (kept.clone(), Hit::new(CATALOGUE.position(UNKNOWN_ENDING), &SIGNS.tone.complaint, words));
            self.record(&hit, &kept.line(), None, false);
            let later: Vec<Kept> =
                self.recent.lines().take_while(|later| later.line().number > kept.line().number).cloned().collect();
            for later in later.iter().rev() {
                self.continue_message(&later.line(), later.reading == Reading::Understood);
            }
        }
    }

    pub(super) fn file_closed(&mut self) {
        while let Some((entry, fate)) = self.run.closed.pop() {
            self.sightings.file(entry, fate);
            if fate == Fate::Outlived && TIMEOUTS.contains(&CATALOGUE.entries[entry].id.as_str()) {
                *self.timeouts = Timeouts::default();
            }
        }
    }
}
