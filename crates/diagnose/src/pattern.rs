//! A regex over bytes that ignores ASCII case, and is compiled on first use: most logs need only a few.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use regex_automata::meta::Regex;
use regex_automata::util::captures::Captures;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input};
use serde::Deserialize;

use crate::anchors::Anchor;

/// A pattern gets the fast engines once it has been used so often, since they would take 100 MB for all.
const OFTEN: usize = 20;
const MOST_FAST: usize = 300;
static FAST: AtomicUsize = AtomicUsize::new(0);
/// The others stay compiled until so many more have been.
const MOST_SMALL: usize = 1500;
static SMALL: Mutex<VecDeque<Arc<Regex>>> = Mutex::new(VecDeque::new());

#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub struct Pattern {
    pub text: String,
    uses: AtomicUsize,
    small: Mutex<Weak<Regex>>,
    fast: OnceLock<Regex>,
}

/// The groups of one match.
pub struct Groups<'a> {
    text: &'a [u8],
    captures: Captures,
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self { text, uses: AtomicUsize::new(0), small: Mutex::default(), fast: OnceLock::new() }
    }
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        text.to_string().into()
    }

    fn with_regex<T>(&self, search: impl FnOnce(&Regex) -> T) -> T {
        if let Some(fast) = self.fast.get() {
            return search(fast);
        }
        if self.uses.fetch_add(1, Ordering::Relaxed) == OFTEN && FAST.fetch_add(1, Ordering::Relaxed) < MOST_FAST {
            return search(self.fast.get_or_init(|| self.compile(true)));
        }
        search(&self.small())
    }

    fn small(&self) -> Arc<Regex> {
        let mut small = self.small.lock().unwrap_or_else(PoisonError::into_inner);
        small.upgrade().unwrap_or_else(|| {
            let regex = Arc::new(self.compile(false));
            *small = Arc::downgrade(&regex);
            let mut kept = SMALL.lock().unwrap_or_else(PoisonError::into_inner);
            kept.truncate(MOST_SMALL);
            kept.push_front(Arc::clone(&regex));
            regex
        })
    }

    fn compile(&self, is_fast: bool) -> Regex {
        let engines = Regex::config().hybrid(is_fast).dfa(is_fast).onepass(is_fast).backtrack(is_fast);
        Regex::builder()
            .syntax(syntax::Config::new().unicode(false).utf8(false).case_insensitive(true))
            // The anchors have done a prefilter's work, and repeating it is slower on short lines.
            .configure(engines.utf8_empty(false).auto_prefilter(false))
            .build(&self.text)
            .expect("the tests compile every built-in pattern")
    }

    pub fn is_match(&self, text: &[u8]) -> bool {
        self.with_regex(|regex| regex.is_match(text))
    }

    pub fn find(&self, text: &[u8]) -> Option<Range<usize>> {
        self.with_regex(|regex| regex.find(text)).map(|found| found.range())
    }

    /// Looks for a match only where it could hold the anchor that starts `at` bytes into `text`.
    pub fn find_around(&self, text: &[u8], anchor: &Anchor, at: usize) -> Option<Range<usize>> {
        let span = at.saturating_sub(anchor.lead)..text.len().min(at + anchor.text.len() + anchor.tail);
        let anchored = if anchor.lead == 0 { Anchored::Yes } else { Anchored::No };
        self.with_regex(|regex| regex.find(Input::new(text).span(span).anchored(anchored))).map(|found| found.range())
    }

    /// The groups of a match that was found earlier.
    pub fn groups<'a>(&self, text: &'a [u8], found: &Range<usize>) -> Groups<'a> {
        self.with_regex(|regex| {
            let mut captures = regex.create_captures();
            regex.captures(Input::new(text).span(found.clone()).anchored(Anchored::Yes), &mut captures);
            Groups { text, captures }
        })
    }

    /// The first group that took part in the first match.
    pub fn first_group(&self, text: &[u8]) -> Option<String> {
        let span = self.groups(text, &self.find(text)?).captures.iter().skip(1).flatten().next()?;
        Some(String::from_utf8_lossy(&text[span]).into_owned())
    }
}

impl<'a> Groups<'a> {
    pub fn get(&self, name: &str) -> Option<&'a str> {
        str::from_utf8(&self.text[self.captures.get_group_by_name(name)?]).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_that_others_have_pushed_out_is_freed_and_still_matches() {
        let first = Pattern::new("tiles?");
        assert!(first.is_match(b"a TILE"));
        (0..=MOST_SMALL).for_each(|_| assert!(Pattern::new("a").is_match(b"a")));
        assert_eq!(first.small.lock().unwrap().strong_count(), 0);
        assert_eq!(first.find(b"a TILE"), Some(2..6));
    }
}
