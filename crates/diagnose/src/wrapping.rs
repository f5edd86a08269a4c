//! Cuts an error's message out of its line, and finds the lines that continue it.

use std::ops::Range;
use std::sync::LazyLock;

use crate::lines::Line;
use crate::pattern::Pattern;
use crate::sightings::quote;
use crate::signs::SIGNS;

pub const MOST_LINES: u64 = 5;
/// Nothing wraps a shorter line.
const NARROWEST: usize = 50;

/// Labels, ranks, processes, levels and times.
static PREFIX: LazyLock<Pattern> = LazyLock::new(|| {
    Pattern::new(
        r"(?-i)^(?:\s|[\d:.,TZ+/-]{5,} |\d+:|\[[^\]]*\]:?|<std\w+>:?|\([^)]*pid=[^)]*\)|[a-z][\w.-]*\d: |[\w.]+:\d+\] |(?:ERROR|INFO|WARNING) )*",
    )
});

static OWN_MESSAGE: LazyLock<Pattern> = LazyLock::new(|| Pattern::new(r"(?-i)\[(?:ERROR|WARN\w*|INFO)\]"));

pub fn message(line: &Line, matched: &Range<usize>) -> String {
    let start = PREFIX.find(line.text).map_or(0, |prefix| prefix.end);
    let start = if start < matched.end { start } else { 0 };
    quote(&line.text[start..], &(matched.start.saturating_sub(start)..matched.end.saturating_sub(start)))
}

/// Adds a line to `words` if it is another complaint. Says whether it was one, even if it only repeats them.
pub fn add_complaint(words: &mut String, line: &Line) -> bool {
    let Some(complaint) = SIGNS.tone.complaint_in(line.text) else { return false };
    let (message, shape) = (message(line, &complaint), |text: &str| text.replace(|c: char| c.is_ascii_digit(), ""));
    if !shape(words).contains(&shape(&message)) {
        *words = quote(format!("{words} | {message}").as_bytes(), &(0..0));
    }
    true
}

/// Adds a line to `words` if it is the rest of their sentence, or what their colon announced.
pub fn extend(words: &mut String, line: &Line) -> bool {
    let text = &line.text[PREFIX.find(line.text).map_or(0, |prefix| prefix.end)..];
    let is_open = words.len() >= NARROWEST && !words.ends_with(['.', '!', '?']);
    let goes_on = |first: &u8| {
        if words.ends_with(':') { first.is_ascii_alphabetic() } else { is_open && first.is_ascii_lowercase() }
    };
    let is_sequel = text.first().is_some_and(goes_on) && !OWN_MESSAGE.is_match(line.text);
    if is_sequel {
        // Together, since a secret may be known by a name on the line before.
        *words = quote(&[words.as_bytes(), b" ", text].concat(), &(0..0));
    }
    is_sequel
}
