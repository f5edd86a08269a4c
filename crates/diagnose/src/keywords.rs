//! Knows an error in a wording that no pattern foresaw, by the words that any wording of it has.

use std::cmp::Reverse;

use crate::catalogue::{CATALOGUE, Entry};

/// The entry with the largest set of keywords that `text` has in full. Among equals, the one with longer words.
pub fn entry(text: &str) -> Option<&'static Entry> {
    let is_excused = |entry: &Entry| entry.unless.as_ref().is_some_and(|excuse| excuse.is_match(text.as_bytes()));
    let sets = CATALOGUE.entries.iter().flat_map(|entry| entry.keywords.iter().map(move |set| (entry, set)));
    let found = sets.filter_map(|(entry, set)| {
        let longest = |synonyms: &String| synonyms.split('|').filter(|word| has(text, word)).map(str::len).max();
        let length: usize = set.iter().map(longest).sum::<Option<usize>>()?;
        Some((entry, (entry.fallback, Reverse(set.len()), Reverse(length))))
    });
    found.filter(|(entry, _)| !is_excused(entry)).min_by_key(|(_, rank)| *rank).map(|(entry, _)| entry)
}

/// At the start of a word, or of a part of a name in camel case.
fn has(text: &str, keyword: &str) -> bool {
    let text = text.as_bytes();
    let starts_word = |at: usize| match (text[..at].last(), text[at]) {
        (Some(before), first) if before.is_ascii_alphanumeric() && first.is_ascii_alphabetic() => {
            before.is_ascii_lowercase() && first.is_ascii_uppercase()
        }
        _ => true,
    };
    let mut places = text.windows(keyword.len()).enumerate();
    places.any(|(at, place)| place.eq_ignore_ascii_case(keyword.as_bytes()) && starts_word(at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keyword_starts_a_word() {
        assert!(has("host OOM-killed", "oom") && has("RequestTooLarge", "large") && has("RLIMIT_MEMLOCK", "memlock"));
        assert!(!has("no room", "oom") && !has("NO ROOM", "oom") && !has("oo", "oom"));
    }

    /// A guess must not drain a node.
    #[test]
    fn keywords_are_words_and_blame_no_node() {
        for entry in CATALOGUE.entries.iter().filter(|entry| !entry.keywords.is_empty()) {
            assert!(entry.fault != crate::Fault::Node && entry.role != crate::Role::Warning, "{}", entry.id);
            let mut words = entry.keywords.iter().flatten().flat_map(|synonyms| synonyms.split('|'));
            assert!(
                words.all(|word| word.len() >= 2) && entry.keywords.iter().all(|set| !set.is_empty()),
                "{}",
                entry.id
            );
        }
    }
}
