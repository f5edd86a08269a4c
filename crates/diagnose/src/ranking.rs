//! Puts what was seen in order, the likeliest root cause first.

use std::collections::BTreeSet;

use crate::catalogue::{CATALOGUE, Entry, OTHER_EXIT, TIMEOUTS, UNKNOWN_CRASH};
use crate::diagnosis::{Diagnosis, Log};
use crate::exit::Exit;
use crate::finding::{Confidence, Finding, Role};
use crate::run::{Fate, NEAR};
use crate::seen::{self, Excuse, Seen, cite};
use crate::sightings::Position;
use crate::suspects::Suspects;
use crate::{exception, keywords, timeline, topic};

pub fn rank(diagnosis: &Diagnosis) -> Vec<Finding> {
    let mut seen = seen::all(&diagnosis.sightings);
    excuse_outlived(&mut seen, diagnosis);
    timeline::excuse_other_times(&mut seen, diagnosis);
    // An echo or an unknown error that ended nothing is worth no warning.
    seen.retain(|failure| {
        failure.excuse.is_none() || (failure.entry.is_recognised() && failure.entry.role < Role::Echo)
    });
    reread(&mut seen, |failure| topic::unwrapped(failure.record.words.as_deref()?));
    reread(&mut seen, |failure| keywords::entry(&failure.words_and_raiser()?));
    demote_explained(&mut seen);
    drop_needless_unknowns(&mut seen);
    // The job's own mistakes have words of their own, and its traceback says more than a topic.
    reread(&mut seen, |failure| {
        topic::of(failure.record.words.as_deref().filter(|_| failure.entry.id != exception::OWN)?)
    });
    weigh(&mut seen, &diagnosis.logs);
    // Errors spread, so among equals the first is the likeliest to have started it.
    seen.sort_by_key(|failure| (failure.role, failure.is_weak, failure.first(), failure.entry.role));
    let suspects = Suspects::new(&diagnosis.logs);
    let mut findings: Vec<Finding> = seen.iter().map(|failure| failure.finding(&diagnosis.logs, &suspects)).collect();
    if !seen.iter().any(|failure| failure.is_root() && failure.record.is_grave) {
        let timeout = findings.iter().find(|finding| TIMEOUTS.contains(&finding.id.as_str()));
        let cause = timeout.and_then(|timeout| explain_timeout(timeout, diagnosis, &suspects));
        if let Some(cause) = cause.or_else(|| explain_exit(&findings, diagnosis)) {
            findings.insert(findings.partition_point(|finding| finding.role < Role::General), cause);
        }
    }
    findings
}

/// Decides whether the run failed, and with that what the doubtful failures count for.
fn excuse_outlived(seen: &mut [Seen], diagnosis: &Diagnosis) {
    if diagnosis.outcome.is_some_and(|outcome| outcome.has_succeeded) {
        return seen.iter_mut().for_each(|failure| {
            failure.excuse(if failure.fate == Fate::Outlived { Excuse::Outlived } else { Excuse::Succeeded });
        });
    }
    let is_grave = |failure: &&Seen| failure.role < Role::Warning && failure.record.is_grave;
    let standing = || seen.iter().filter(is_grave).filter(|failure| failure.fate == Fate::Standing);
    let has_failed = diagnosis.outcome.is_some() || standing().next().is_some();
    let current: Vec<&Seen> = seen.iter().filter(is_grave).filter(|failure| failure.fate < Fate::Outlived).collect();
    let has_root = current.iter().any(|failure| failure.is_root());
    let only_exits = current.iter().all(|failure| failure.is_bare_exit());
    // A job's two streams are often two logs, of which only one says that it is done.
    // One that still runs has not ended of a mere message either.
    let has_finished = diagnosis.logs.iter().any(|log| log.has_finished || log.source.is_growing);
    let counts = |failure: &Seen| match (failure.fate, failure.record.is_grave) {
        (Fate::Standing, is_grave) => is_grave || has_failed || !has_finished,
        (Fate::Doubtful, true) => has_failed,
        (Fate::Doubtful, false) => {
            let may_be_it = only_exits || (!has_root && failure.entry.is_recognised() && !failure.entry.survivable);
            has_failed && (may_be_it || current.iter().any(|other| failure.explains(other)))
        }
        (Fate::Outlived, _) => false,
    };
    let counts: Vec<bool> = seen.iter().map(counts).collect();
    for (failure, _) in seen.iter_mut().zip(counts).filter(|(_, counts)| !counts) {
        failure.excuse(Excuse::Outlived);
    }
}

/// Moves catch-alls to the entries that their words lead to. One that leads to an entry which was seen adds nothing.
fn reread(seen: &mut Vec<Seen>, read: fn(&Seen) -> Option<&'static Entry>) {
    let mut taken: BTreeSet<&str> =
        seen.iter().filter(|failure| failure.is_root()).map(|failure| failure.entry.id.as_str()).collect();
    let passed: BTreeSet<&str> =
        seen.iter().map(|failure| failure.entry.id.as_str()).filter(|id| !taken.contains(id)).collect();
    seen.retain_mut(|failure| {
        let is_unread = failure.role == failure.entry.role && exception::knows_no_words(failure.entry);
        let entry = is_unread.then(|| read(failure)).flatten();
        let Some(entry) = entry.filter(|entry| !passed.contains(entry.id.as_str())) else { return true };
        failure.reread_as(entry);
        taken.insert(&entry.id)
    });
}

fn demote_explained(seen: &mut [Seen]) {
    let current = seen.iter().filter(|failure| failure.excuse.is_none());
    let others: Vec<(&Entry, Position)> = current.map(|failure| (failure.entry, failure.first())).collect();
    for failure in seen {
        let (source, line) = failure.first();
        let is_explained = others.iter().any(|(other, (other_source, other_line))| {
            let came_before = *other_source == source && *other_line < line;
            other.explains.contains(&failure.entry.id) || (came_before && failure.entry.follows.contains(&other.id))
        });
        let is_wrapper = failure.entry.fallback && failure.entry.is_recognised();
        // Of what only echoes, a wrapper or a launcher's report says least.
        failure.is_weak = failure.role == Role::Echo && (is_explained || is_wrapper || failure.is_bare_exit());
        if is_explained {
            failure.role = failure.role.max(Role::Echo);
        }
    }
}

/// An unknown error or a plain exit is worth showing only where it may say more than the known ones.
fn drop_needless_unknowns(seen: &mut Vec<Seen>) {
    let known = || seen.iter().filter(|failure| failure.entry.is_recognised() && failure.role < Role::Warning);
    let first_known = known().filter(|failure| !failure.is_bare_exit()).map(Seen::first).min();
    let has_root = known().any(Seen::is_root);
    let has_grave_root = known().any(|failure| failure.is_root() && failure.record.is_grave);
    let first_unknown = seen.iter().filter(|failure| !failure.entry.is_recognised());
    let best_unknown = first_unknown.min_by_key(|failure| (failure.role, failure.first())).map(|failure| failure.entry);
    let has_launcher = known().any(|failure| failure.is_bare_exit() && !failure.entry.fallback);
    seen.retain(|failure| {
        let comes_first = first_known.is_none_or(|first| failure.first() < first);
        let is_best = best_unknown.is_some_and(|best| best.id == failure.entry.id);
        match failure.entry.id.as_str() {
            _ if failure.is_bare_exit() && failure.entry.fallback => !has_launcher,
            _ if failure.entry.is_recognised() => true,
            UNKNOWN_CRASH => failure.is_root() && (comes_first || !has_grave_root),
            _ => is_best && comes_first && !has_root,
        }
    });
}

/// A failure is less sure to be the cause when the run may have gone on, or when another came first.
fn weigh(seen: &mut [Seen], logs: &[Log]) {
    let is_firm = |failure: &&Seen| failure.is_root() && failure.record.is_grave && failure.fate == Fate::Standing;
    let doubts = |failure: &Seen| {
        let (source, line) = failure.first();
        let rivals = || seen.iter().filter(is_firm).filter(|rival| rival.first() != (source, line));
        let in_same_log = || rivals().filter(|rival| rival.first().0 == source);
        // The job got as far as a mistake of its own.
        let is_overtaken = in_same_log().any(|rival| {
            let is_much_later = rival.first().1 > failure.record.last_line + NEAR && failure.record.raised.is_none();
            rival.is_the_jobs_own()
                && rival.record.raised.is_some()
                && (is_much_later || failure.fate != Fate::Standing)
        });
        // A node's log tells of other jobs too.
        let is_of_node = |failure: &Seen| logs[failure.first().0].source.node.is_some();
        let is_beside = is_of_node(failure) && rivals().any(|rival| rival.is_the_jobs_own() && !is_of_node(rival));
        let has_better = rivals().next().is_some()
            || (failure.is_reread && seen.iter().any(|other| other.is_root() && !other.is_reread));
        let is_weak = is_overtaken || is_beside || (!failure.record.is_grave && has_better);
        (is_weak, is_weak || failure.fate != Fate::Standing || in_same_log().any(|rival| rival.first().1 < line))
    };
    let doubts: Vec<(bool, bool)> = seen.iter().map(doubts).collect();
    for (failure, (is_weak, is_unsure)) in seen.iter_mut().zip(doubts) {
        if failure.is_root() && failure.role != Role::Hardware {
            failure.is_weak = is_weak;
            failure.role = if is_weak { Role::General } else { failure.role };
            failure.confidence = failure.confidence.min(if is_unsure { Confidence::Medium } else { Confidence::High });
        }
    }
}

fn explain_timeout(timeout: &Finding, diagnosis: &Diagnosis, suspects: &Suspects) -> Option<Finding> {
    let known: BTreeSet<u32> = diagnosis.logs.iter().flat_map(|log| log.directory.ranks()).collect();
    let conclusion = diagnosis.timeouts.conclude(&known)?;
    let nodes = suspects.of_ranks(&conclusion.suspects);
    Some(Finding {
        details: vec![conclusion.detail],
        nodes: if nodes.is_empty() { timeout.nodes.clone() } else { nodes },
        evidence: conclusion.evidence.into_iter().map(|sighting| cite(&diagnosis.logs, sighting)).collect(),
        ..CATALOGUE.entries[CATALOGUE.position(conclusion.entry)].finding(false)
    })
}

/// What the scheduler's word adds, when the logs name no cause.
fn explain_exit(findings: &[Finding], diagnosis: &Diagnosis) -> Option<Finding> {
    let outcome = diagnosis.outcome.filter(|outcome| !outcome.has_succeeded)?;
    let exit = outcome.exit_code.and_then(Exit::of_code);
    let entry = &CATALOGUE.entries[exit.map_or_else(|| CATALOGUE.position(OTHER_EXIT), Exit::entry)];
    let mut failures = findings.iter().filter(|finding| finding.is_failure());
    if failures.any(|finding| entry.role == Role::Echo || entry.follows.contains(&finding.id) || finding.id == entry.id)
    {
        return None;
    }
    let log = diagnosis.logs.first();
    Some(Finding {
        details: outcome.exit_code.map(|code| format!("The job ended with exit code {code}.")).into_iter().collect(),
        evidence: log.and_then(|log| log.last.as_ref()).map(|last| cite(&diagnosis.logs, last)).into_iter().collect(),
        ..entry.finding(log.is_some_and(|log| log.source.in_container))
    })
}
