//! What went wrong, always paired with what to do about it.

use serde::Serialize;

use crate::code::{Code, Kind};
use crate::redact::redact;

/// How much of the end of a log may be quoted.
const TAIL_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub code: Code,
    /// Always that of `code`.
    pub kind: Kind,
    /// The host, node or object that it belongs to.
    pub subject: Option<String>,
    pub cause: String,
    pub fix: String,
}

impl Problem {
    pub fn new(code: Code, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { code, kind: code.kind(), subject: None, cause: redact(&cause.into()), fix: fix.into() }
    }

    pub fn invalid(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Code::InvalidValue, cause, fix)
    }

    /// The machines or the cluster are not fit for what the file asks.
    pub fn preflight(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Code::Preflight, cause, fix)
    }

    pub fn on(self, subject: impl std::fmt::Display) -> Self {
        Self { cause: format!("{subject}: {}", self.cause), subject: Some(subject.to_string()), ..self }
    }

    pub fn with_code(self, code: Code) -> Self {
        Self { code, kind: code.kind(), ..self }
    }

    pub fn is_transient(&self) -> bool {
        self.kind == Kind::Transient
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = candidates.into_iter().map(|candidate| (strsim::jaro_winkler(&word, candidate), candidate));
    let similar = scored.filter(|(similarity, _)| *similarity > 0.75);
    similar.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

/// "1 node", "3 nodes".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Makes text that is quoted from elsewhere safe to show and to keep: it may hold secrets and terminal escape sequences.
pub fn printable(text: &str) -> String {
    redact(&without_controls(text))
}

/// For output that the user asked for, which must keep its values.
pub fn without_controls(text: &str) -> String {
    text.chars().filter(|c| !c.is_control() || matches!(c, '\n' | '\t')).collect()
}

/// The last `count` lines of a log that say something.
pub fn tail(log: &str, count: usize) -> String {
    // Ahead of the cut, which could part a key of many lines from its heading.
    let log = redact(&log[log.floor_char_boundary(log.len().saturating_sub(TAIL_BYTES))..]);
    let mut lines: Vec<&str> = log.rsplit(['\n', '\r']).filter(|line| !line.trim().is_empty()).take(count).collect();
    lines.reverse();
    let shortened = lines.iter().map(|line| printable(line.trim_end()).chars().take(400).collect::<String>());
    shortened.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_key_of_many_lines_is_masked_even_if_only_its_end_is_quoted() {
        let key = [
            "-----BEGIN OPENSSH",
            "PRIVATE KEY-----\nb3BlbnNzaC1r\nZXktdjEAAAAA\n-----END OPENSSH PRIVATE KEY-----\nbad key",
        ];
        let quoted = super::tail(&key.join(" "), 3);
        assert!(!quoted.contains("ZXkt") && quoted.ends_with("\nbad key"), "{quoted}");
    }
}
