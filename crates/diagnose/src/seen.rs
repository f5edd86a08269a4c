//! One failure on its way to becoming a finding.

use crate::catalogue::{Blames, CATALOGUE, Entry, UNKNOWN_CRASH};
use crate::diagnosis::Log;
use crate::finding::{Confidence, Evidence, Fault, Finding, Role};
use crate::run::Fate;
use crate::sightings::{History, Position, Record, Sighting, Sightings};
use crate::suspects::Suspects;
use crate::witness::Witness;

const MOST_EVIDENCE: usize = 5;

pub struct Seen<'a> {
    pub entry: &'static Entry,
    pub record: &'a Record,
    pub fate: Fate,
    /// In the order of their lines, and never empty.
    witnesses: Vec<(&'a Witness, &'a Sighting)>,
    support: Option<&'a Sighting>,
    count: u64,
    pub role: Role,
    pub confidence: Confidence,
    /// It comes after the others of its role.
    pub is_weak: bool,
    /// No pattern matched: its words led to the entry.
    pub is_reread: bool,
    /// Why it did not end the run.
    pub excuse: Option<Excuse>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Excuse {
    Outlived,
    Succeeded,
    Earlier,
    Later,
    Unrelated,
}

pub fn all(sightings: &Sightings) -> Vec<Seen<'_>> {
    CATALOGUE.entries.iter().zip(&sightings.histories).filter_map(|(entry, history)| Seen::of(entry, history)).collect()
}

pub fn cite(logs: &[Log], Sighting { position: (source, line), text }: &Sighting) -> Evidence {
    Evidence { file: logs[*source].source.name.clone(), line: *line, text: text.clone() }
}

impl<'a> Seen<'a> {
    fn of(entry: &'static Entry, history: &'a History) -> Option<Self> {
        let (&fate, record) = history.filed.first_key_value()?;
        // A rank that failed a moment before the others is still a witness.
        let is_same =
            |earlier: &&Record| fate == Fate::Standing && !entry.fallback && earlier.is_grave == record.is_grave;
        let records = [Some(record), history.filed.get(&Fate::Doubtful).filter(is_same)];
        let mut witnesses: Vec<_> = records.iter().flatten().flat_map(|record| &record.witnesses).collect();
        witnesses.sort_by_key(|(_, sighting)| sighting.position);
        if !entry.is_recognised() {
            // Unknown errors in different logs have nothing in common.
            witnesses.truncate(1);
        }
        let (support, count) = (history.support.as_ref(), records.iter().flatten().map(|record| record.count).sum());
        let (role, confidence) = (entry.role, entry.confidence());
        let seen = Self {
            entry,
            record,
            fate,
            witnesses,
            support,
            count,
            role,
            confidence,
            is_weak: false,
            is_reread: false,
            excuse: None,
        };
        (entry.needs.is_empty() || support.is_some()).then_some(seen)
    }

    pub fn first(&self) -> Position {
        self.witnesses[0].1.position
    }

    /// It may be what ended the run, and not only a sign of that.
    pub fn is_root(&self) -> bool {
        self.role < Role::Echo
    }

    pub fn is_bare_exit(&self) -> bool {
        self.role == Role::Echo && !self.record.says_why
    }

    /// The job brought it on itself, so that it needs no fault of a node to explain it.
    pub fn is_the_jobs_own(&self) -> bool {
        self.is_root() && self.entry.fault == Fault::User && self.entry.blames == Blames::Writer
    }

    pub fn explains(&self, other: &Self) -> bool {
        self.entry.explains.contains(&other.entry.id)
    }

    pub fn excuse(&mut self, excuse: Excuse) {
        if self.role != Role::Warning {
            (self.role, self.excuse) = (Role::Warning, Some(excuse));
        }
    }

    /// The message of a catch-all, and the file of a package that raised it.
    pub fn words_and_raiser(&self) -> Option<String> {
        let (words, raiser) = (self.record.words.as_deref()?, self.record.raiser.as_deref().unwrap_or_default());
        Some(format!("{words} {raiser}"))
    }

    /// Takes another entry, which its words have led to.
    pub fn reread_as(&mut self, entry: &'static Entry) {
        (self.entry, self.role, self.is_reread) = (entry, entry.role, true);
        self.confidence = entry.confidence().min(Confidence::Medium);
    }

    pub fn finding(&self, logs: &[Log], suspects: &Suspects<'a>) -> Finding {
        let (witnesses, sightings): (Vec<&Witness>, Vec<&Sighting>) = self.witnesses.iter().copied().unzip();
        let quoted = sightings.into_iter().take(MOST_EVIDENCE).chain(self.support);
        let mut evidence: Vec<Evidence> = quoted.map(|sighting| cite(logs, sighting)).collect();
        evidence.dedup();
        let wrapper = self
            .record
            .wrapper
            .as_ref()
            .map(|text| format!("It led to: {}", text.trim_start_matches([':', ']', ')', '.', ' '])));
        let words = self.record.words.as_ref().map(|words| format!("It says: {words}"));
        let excuse = self.excuse.map(|excuse| excuse.sentence().to_string());
        let recognised = self.entry.is_recognised();
        Finding {
            nodes: suspects.name(self.entry.blames, &witnesses),
            evidence,
            details: self.record.raised.clone().into_iter().chain(words).chain(wrapper).chain(excuse).collect(),
            role: if recognised { self.role } else { Role::General },
            confidence: if self.role == Role::Echo { Confidence::Low } else { self.confidence },
            outlived: matches!(self.excuse, Some(Excuse::Outlived)),
            count: if recognised { self.count } else { 1 },
            ..self.entry.finding(logs[self.first().0].source.in_container)
        }
    }
}

impl Entry {
    /// With nothing yet of where and how it was seen.
    pub fn finding(&self, in_container: bool) -> Finding {
        Finding {
            id: if self.is_recognised() { self.id.clone() } else { UNKNOWN_CRASH.to_string() },
            cause: self.cause.clone(),
            details: Vec::new(),
            candidates: self.candidates.clone(),
            fix: self.fix_in_container.as_ref().filter(|_| in_container).unwrap_or(&self.fix).clone(),
            nodes: Vec::new(),
            evidence: Vec::new(),
            fault: self.fault,
            role: self.role,
            confidence: self.confidence(),
            recognised: self.is_recognised(),
            outlived: false,
            count: 1,
        }
    }
}

impl Excuse {
    fn sentence(self) -> &'static str {
        match self {
            Self::Outlived => "The run went on after it.",
            Self::Succeeded => "The job succeeded all the same.",
            Self::Earlier => "It was last seen well before this failure.",
            Self::Later => "It was first seen after the job had ended.",
            Self::Unrelated => "It is there now, but does not explain the job's own error.",
        }
    }
}
