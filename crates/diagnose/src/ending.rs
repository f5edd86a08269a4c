//! Finds the complaint in which a log ends, when no entry knows it.

use std::ops::Range;

use memchr::memmem;

use crate::recent::{Kept, Reading, Recent};
use crate::signs::SIGNS;
use crate::{keywords, progress, quoted, wrapping};

/// A program says little after its last complaint. After work, what follows is likelier its results.
const LAST_LINES: usize = 5;
const REPEATS: usize = 3;
/// So few lines were picked by somebody, and may state a known failure without a word of complaint.
const LONGEST_EXCERPT: usize = 10;

/// The line, and the words that complain. A warning or an excused line counts only when it keeps coming.
pub fn complaint(recent: &Recent) -> Option<(&Kept, Range<usize>)> {
    let since_work: Vec<&Kept> = recent.lines().take_while(|kept| progress::of(&kept.line()).is_none()).collect();
    // When work has just ended, every rank repeats the same warning as it leaves.
    let has_worked = since_work.len() < recent.lines().count();
    let is_excerpt = !has_worked && since_work.len() <= LONGEST_EXCERPT;
    let repeats = |kept: &Kept| since_work.iter().filter(|other| shape(other).eq(shape(kept))).count() >= REPEATS;
    // Carriage returns make several pieces of one line.
    let lines =
        since_work.chunk_by(|a, b| a.line().number == b.line().number).take(if has_worked { 2 } else { LAST_LINES });
    let last = lines
        .flatten()
        .take_while(|kept| kept.reading != Reading::Understood && !SIGNS.tone.result.is_match(kept.line().text));
    let complaints = last.filter_map(|kept| {
        let (tone, text) = (&SIGNS.tone, kept.line().text);
        let is_plain = kept.reading == Reading::Nothing && !tone.mild.is_match(text);
        let may_complain = is_excerpt && is_plain && tone.may_complain(text);
        let is_known = || may_complain && keywords::entry(&wrapping::message(&kept.line(), &(0..text.len()))).is_some();
        let words = tone.complaint_in(text).or_else(|| is_known().then_some(0..text.len()))?;
        let counts = !quoted::is_quoted(text, &words) && (is_plain || (!has_worked && repeats(kept)));
        counts.then_some((*kept, words))
    });
    complaints.last()
}

pub fn last_frame(recent: &Recent) -> Option<(&Kept, Range<usize>)> {
    let mut last = recent.lines().take(LAST_LINES).take_while(|kept| kept.reading == Reading::Nothing);
    last.find_map(|kept| Some((kept, memmem::find(kept.line().text, b"File \"").map(|at| at..at + 1)?)))
}

/// Without the digits of times, ranks and attempts.
fn shape(kept: &Kept) -> impl Iterator<Item = &u8> {
    kept.line().text.iter().filter(|byte| !byte.is_ascii_digit())
}
