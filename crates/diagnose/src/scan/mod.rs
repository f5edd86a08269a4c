//! Decides what each line of one log shows.

mod record;

use std::ops::Range;

use crate::catalogue::CATALOGUE;
use crate::clues::{Clue, Context};
use crate::diagnosis::Log;
use crate::exit::Exit;
use crate::finding::Role;
use crate::lines::{Line, without_invalid};
use crate::matcher::{MATCHER, Purpose};
use crate::moment::Moment;
use crate::pattern::Pattern;
use crate::recent::{Reading, Recent};
use crate::run::{Fate, Run};
use crate::sightings::{Sighting, Sightings, quote};
use crate::signs::{Milestone, SIGNS};
use crate::timeout::Timeouts;
use crate::traceback::{self, Frame, Tracebacks};
use crate::witness::{Hit, Witness};
use crate::{exception, origin, progress, quoted, wrapping};

/// What a web page or a chat makes of spaces.
const NO_BREAK_SPACE: &str = "\u{a0}";
/// After the start of a log, the time is read from one line in so many.
const STAMP_STRIDE: u64 = 251;

pub struct Scan<'a> {
    source: usize,
    log: &'a mut Log,
    sightings: &'a mut Sightings,
    timeouts: &'a mut Timeouts,
    context: Context,
    tracebacks: Tracebacks,
    run: Run,
    recent: Recent,
    lines_by_entry: Vec<u64>,
    candidates: Vec<(usize, usize)>,
    reading: Reading,
    /// The entry whose message may go on, and the lines that may continue it.
    unfinished: Option<(usize, Range<u64>)>,
    now: Option<Moment>,
}

impl<'a> Scan<'a> {
    pub fn new(source: usize, log: &'a mut Log, sightings: &'a mut Sightings, timeouts: &'a mut Timeouts) -> Self {
        let lines_by_entry = vec![0; CATALOGUE.entries.len()];
        let (context, tracebacks, run, recent, candidates, reading, unfinished, now) = Default::default();
        Self {
            source,
            log,
            sightings,
            timeouts,
            context,
            tracebacks,
            run,
            recent,
            lines_by_entry,
            candidates,
            reading,
            unfinished,
            now,
        }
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

    pub fn finish(mut self) {
        let last = self.recent.lines().next().map(|kept| Sighting::of(self.source, &kept.line(), &(0..0)));
        let last_line = last.as_ref().map_or(0, |last| last.position.1);
        if !self.log.source.is_growing {
            self.look_for_complaint(last_line);
        }
        self.run.end(last_line, self.recent.lines().any(|kept| progress::of(&kept.line()).is_some()));
        self.file_closed();
        // Warnings have no episodes in the run.
        (0..CATALOGUE.entries.len()).for_each(|entry| self.sightings.file(entry, Fate::Standing));
        (self.log.has_finished, self.log.last) = (self.run.has_finished(), last);
    }

    fn visit_valid(&mut self, line: &Line) {
        if line.head.is_empty() && (line.number < STAMP_STRIDE || line.number.is_multiple_of(STAMP_STRIDE)) {
            self.now = Moment::of(line.text).or(self.now);
            self.log.start = self.log.start.or(self.now);
        }
        if let Some(advance) = self.run.visit(line) {
            self.timeouts.note_work(self.source, line, advance);
            self.file_closed();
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
        self.continue_message(line, hits.iter().any(|hit| !exception::is_catch_all(hit.entry)));
        if !hits.is_empty() {
            self.record_best(hits, line);
        }
        self.recent.keep(line, std::mem::take(&mut self.reading));
    }

    fn continue_message(&mut self, line: &Line, is_known: bool) {
        let Some((entry, lines)) = &mut self.unfinished else { return };
        // What follows an exception is of other processes, but a program's errors in a row tell one story.
        let is_story = !is_known && CATALOGUE.entries[*entry].role == Role::Echo;
        if line.number == lines.start
            && lines.contains(&line.number)
            && let Some(words) = &mut self.sightings.histories[*entry].open.words
            && (wrapping::extend(words, line) || (is_story && wrapping::add_complaint(words, line)))
        {
            lines.start += 1;
        }
    }

    fn is_wanted(&self, purpose: Purpose) -> bool {
        match purpose {
            Purpose::Recovery(entry) => !self.sightings.histories[entry].is_empty(),
            Purpose::Need(entry) => self.sightings.histories[entry].support.is_none(),
            Purpose::Milestone(Milestone::Container) => !self.log.source.in_container,
            _ => true,
        }
    }

    /// Acts on a match at once, unless it is a failure: those compete for their line.
    fn apply(&mut self, purpose: Purpose, pattern: &'static Pattern, line: &Line, range: Range<usize>) -> Option<Hit> {
        let index = match purpose {
            Purpose::Failure(index) => index,
            Purpose::Exit => Exit::of_report(&pattern.groups(line.text, &range))?.entry(),
            _ => {
                self.learn(purpose, pattern, line, range);
                return None;
            }
        };
        let hit = Hit { is_exit: matches!(purpose, Purpose::Exit), ..Hit::new(index, pattern, range) };
        if hit.entry.unless.as_ref().is_some_and(|excuse| excuse.is_match(line.around(&hit.range))) {
            self.reading = self.reading.max(Reading::Excused);
            return None;
        }
        self.reading = Reading::Understood;
        (!quoted::is_quoted(line.text, &hit.range)).then_some(hit)
    }

    fn learn(&mut self, purpose: Purpose, pattern: &'static Pattern, line: &Line, range: Range<usize>) {
        match purpose {
            Purpose::Clue(clue) => self.follow(clue, pattern, line, &range),
            Purpose::Milestone(Milestone::Container) => self.log.source.in_container = true,
            Purpose::Milestone(milestone) if SIGNS.tone.is_meant(line.around(&range)) => {
                self.run.reach(milestone, line.number);
                self.file_closed();
            }
            Purpose::Recovery(entry) => {
                let recovered = Witness::of(self.source, &Hit::new(entry, pattern, range), line, &self.context);
                self.sightings.clear(entry, |earlier| recovered.ends(earlier));
                if self.sightings.histories[entry].open.witnesses.is_empty() {
                    self.run.forget(entry);
                }
                (self.lines_by_entry[entry], self.reading) = (0, Reading::Understood);
            }
            Purpose::Need(entry) => {
                self.sightings.histories[entry].support = Some(Sighting::of(self.source, line, &range))
            }
            _ => {}
        }
    }

    fn follow(&mut self, clue: Clue, pattern: &Pattern, line: &Line, range: &Range<usize>) {
        let (groups, origin) = (pattern.groups(line.text, range), origin::of(line, range.start));
        let number = |name| groups.get(name).and_then(|text| text.parse().ok());
        let (writer, rank) = (|| traceback::writer(line, &origin), || origin.rank.or(number("rank")));
        match clue {
            Clue::TracebackStart => self.tracebacks.begin(writer(), line.number),
            Clue::Frame => {
                let path = quote(groups.get("path").unwrap_or_default().as_bytes(), &(0..0));
                let frame = Frame::of(&path, number("line").unwrap_or(0), groups.get("function").unwrap_or_default());
                self.tracebacks.add_frame(writer(), line.number, frame);
            }
            Clue::ChainedException => self.tracebacks.chain(writer(), line.number),
            Clue::SwallowedException => self.tracebacks.swallow(writer(), line.number),
            Clue::AsideException => self.tracebacks.set_aside(writer(), line.number),
            Clue::Wait => self.timeouts.note_wait(self.source, line, &groups, rank(), &self.recent),
            Clue::Release => self.timeouts.note_release(rank()),
            Clue::Queue => self.timeouts.note_queue(self.source, line, &groups, rank()),
            _ => self.context.learn(clue, &groups, &origin, line.number, &mut self.log.directory),
        }
    }
}
