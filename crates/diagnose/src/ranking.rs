//! Puts what was seen in order, the likeliest root cause first.

use crate::catalogue::{CATALOGUE, Entry, UNKNOWN_CRASH, UNKNOWN_MESSAGE};
use crate::day::Day;
use crate::diagnosis::Log;
use crate::finding::{Evidence, Finding, Role};
use crate::sightings::{Position, Record, Sighting, Sightings};
use crate::suspects::Suspects;
use crate::witness::Witness;

const MOST_EVIDENCE: usize = 5;

struct Seen<'a> {
    entry: &'static Entry,
    record: &'a Record,
    /// In the order of their lines, and never empty.
    witnesses: Vec<(&'a Witness, &'a Sighting)>,
    role: Role,
    is_past: bool,
}

pub fn rank(sightings: &Sightings, logs: &[Log]) -> Vec<Finding> {
    let records = CATALOGUE.entries.iter().zip(&sightings.records);
    let mut seen: Vec<Seen> = records.filter_map(|(entry, record)| Seen::of(entry, record)).collect();
    demote_past(&mut seen);
    demote_explained(&mut seen);
    drop_needless_unknowns(&mut seen);
    // Errors spread, so among equals the first is the likeliest to have started it.
    seen.sort_by_key(|failure| (failure.role, failure.first(), failure.entry.role));
    let suspects = Suspects::new(logs);
    seen.iter().map(|failure| failure.finding(logs, &suspects)).collect()
}

/// What a run outlived, and what was over days before another failure that it cannot explain, did not end this run.
fn demote_past(seen: &mut Vec<Seen>) {
    let is_outlived = |failure: &Seen| {
        failure.role != Role::Hardware
            && failure.witnesses.iter().all(|(witness, _)| failure.record.outlived_in.contains(&witness.source))
    };
    // Any daemon calls something an error, on any day.
    let tells_time = |failure: &&Seen| failure.role < Role::Warning && failure.entry.id != UNKNOWN_MESSAGE;
    let dated = seen.iter().filter(|failure| !is_outlived(failure)).filter(tells_time);
    let dated: Vec<(&Entry, Day)> =
        dated.filter_map(|failure| Some((failure.entry, failure.record.seen_on?))).collect();
    let is_old = |failure: &Seen| {
        let last = failure.record.seen_on.filter(|_| !failure.record.is_undated);
        let later = || dated.iter().filter(|(_, day)| last.is_some_and(|last| last.is_long_before(*day)));
        later().next().is_some() && !later().any(|(entry, _)| failure.entry.explains.contains(&entry.id))
    };
    seen.retain_mut(|failure| {
        failure.is_past = is_outlived(failure) || is_old(failure);
        failure.role = if failure.is_past { Role::Warning } else { failure.role };
        !failure.is_past || failure.entry.is_recognised()
    });
}

fn demote_explained(seen: &mut [Seen]) {
    let current = seen.iter().filter(|failure| !failure.is_past);
    let others: Vec<(&Entry, Position)> = current.map(|failure| (failure.entry, failure.first())).collect();
    for failure in seen {
        let (source, line) = failure.first();
        let is_explained = others.iter().any(|(other, (other_source, other_line))| {
            let came_before = *other_source == source && *other_line < line;
            other.explains.contains(&failure.entry.id) || (came_before && failure.entry.follows.contains(&other.id))
        });
        if is_explained {
            failure.role = failure.role.max(Role::Echo);
        }
    }
}

/// An unknown error is worth showing only where it may say more than the known ones.
fn drop_needless_unknowns(seen: &mut Vec<Seen>) {
    let known = || seen.iter().filter(|failure| failure.entry.is_recognised() && failure.role < Role::Warning);
    let first_known = known().map(Seen::first).min();
    let has_root = known().any(|failure| failure.role < Role::Echo);
    let has_crash = seen.iter().any(|failure| failure.entry.id == UNKNOWN_CRASH);
    seen.retain(|failure| {
        let comes_first = first_known.is_none_or(|first| failure.first() < first);
        match failure.entry.id.as_str() {
            UNKNOWN_CRASH => comes_first || !has_root,
            UNKNOWN_MESSAGE => comes_first && !has_root && !has_crash,
            _ => true,
        }
    });
}

impl<'a> Seen<'a> {
    fn of(entry: &'static Entry, record: &'a Record) -> Option<Self> {
        let mut witnesses: Vec<_> = record.witnesses.iter().collect();
        witnesses.sort_by_key(|(_, sighting)| sighting.position);
        if !entry.is_recognised() {
            // Unknown errors in different logs have nothing in common.
            witnesses.truncate(1);
        }
        let is_supported = entry.needs.is_empty() || record.support.is_some();
        (is_supported && !witnesses.is_empty()).then_some(Self {
            entry,
            record,
            witnesses,
            role: entry.role,
            is_past: false,
        })
    }

    fn first(&self) -> Position {
        self.witnesses[0].1.position
    }

    fn finding(&self, logs: &[Log], suspects: &Suspects<'a>) -> Finding {
        let (witnesses, sightings): (Vec<&Witness>, Vec<&Sighting>) = self.witnesses.iter().copied().unzip();
        let quoted = sightings.iter().copied().take(MOST_EVIDENCE).chain(&self.record.support);
        let cite = |Sighting { position: (source, line), text }: &Sighting| Evidence {
            file: logs[*source].source.name.clone(),
            line: *line,
            text: text.clone(),
        };
        let mut evidence: Vec<Evidence> = quoted.map(cite).collect();
        evidence.dedup();
        let recognised = self.entry.is_recognised();
        Finding {
            id: if recognised { self.entry.id.clone() } else { UNKNOWN_CRASH.to_string() },
            cause: self.entry.cause.clone(),
            fix: self.entry.fix.clone(),
            nodes: suspects.name(self.entry.blames, &witnesses),
            evidence,
            fault: self.entry.fault,
            role: if recognised { self.role } else { Role::General },
            recognised,
            count: if recognised { self.record.count } else { 1 },
        }
    }
}
