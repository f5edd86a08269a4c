//! A regex over bytes that ignores ASCII case, and is compiled on first use: most logs need only a few.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use regex_automata::meta::Regex;
use regex_automata::util::captures::Captures;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input};
use serde::Deserialize;

use crate::anchors::Anchor;

/// A pattern gets the fast engines once it has been used so often, since they would take 100 MB for all.
const OFTEN: usize = 20;
const MOST_FAST: usize = 400;
static FAST: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub struct Pattern {
    pub text: String,
    uses: AtomicUsize,
    small: OnceLock<Regex>,
    fast: OnceLock<Regex>,
}

/// The groups of one match.
pub struct Groups<'a> {
    text: &'a [u8],
    captures: Captures,
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self { text, uses: AtomicUsize::new(0), small: OnceLock::new(), fast: OnceLock::new() }
    }
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        text.to_string().into()
    }

    fn regex(&self) -> &Regex {
        if let Some(fast) = self.fast.get() {
            return fast;
        }
        if self.uses.fetch_add(1, Ordering::Relaxed) == OFTEN && FAST.fetch_add(1, Ordering::Relaxed) < MOST_FAST {
            return self.fast.get_or_init(|| self.compile(true));
        }
        self.small.get_or_init(|| self.compile(false))
    }

    fn compile(&self, is_fast: bool) -> Regex {
        let engines = Regex::config().hybrid(is_fast).dfa(is_fast).onepass(is_fast).backtrack(is_fast);
        // A line holds no line feed, and a dot that need not exclude one takes half the memory.
        let syntax = syntax::Config::new().unicode(false).utf8(false).case_insensitive(true).dot_matches_new_line(true);
        Regex::builder()
            .syntax(syntax)
            // The anchors have done a prefilter's work, and repeating it is slower on short lines.
            .configure(engines.utf8_empty(false).auto_prefilter(false))
            .build(&self.text)
            .expect("the tests compile every built-in pattern")
    }

    fn search(&self, input: &Input) -> Option<Range<usize>> {
        let regex = self.regex();
        // A small engine's cache is larger than its pattern, and is not worth keeping.
        let is_fast = self.fast.get().is_some();
        let found = if is_fast { regex.search(input) } else { regex.search_with(&mut regex.create_cache(), input) };
        found.map(|found| found.range())
    }

    pub fn is_match(&self, text: &[u8]) -> bool {
        self.fast.get().map_or_else(|| self.find(text).is_some(), |fast| fast.is_match(text))
    }

    pub fn find(&self, text: &[u8]) -> Option<Range<usize>> {
        self.search(&Input::new(text))
    }

    /// Looks for a match only where it could hold the anchor that starts `at` bytes into `text`.
    pub fn find_around(&self, text: &[u8], anchor: &Anchor, at: usize) -> Option<Range<usize>> {
        let span = at.saturating_sub(anchor.lead)..text.len().min(at + anchor.text.len() + anchor.tail);
        let anchored = if anchor.lead == 0 { Anchored::Yes } else { Anchored::No };
        self.search(&Input::new(text).span(span).anchored(anchored))
    }

    /// The groups of a match that was found earlier.
    pub fn groups<'a>(&self, text: &'a [u8], found: &Range<usize>) -> Groups<'a> {
        let regex = self.regex();
        let mut captures = regex.create_captures();
        let input = Input::new(text).span(found.clone()).anchored(Anchored::Yes);
        if self.fast.get().is_some() {
            regex.search_captures(&input, &mut captures);
        } else {
            regex.search_captures_with(&mut regex.create_cache(), &input, &mut captures);
        }
        Groups { text, captures }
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
