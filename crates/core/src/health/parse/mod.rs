//! Readers of what programs print. Each takes any text, keeps what it understands, and judges nothing.

pub mod dcgm;
pub mod df;
pub mod matmul;
pub mod nccl;
pub mod network;
pub mod nvlink;
pub mod perftest;
pub mod rdma;
pub mod smi;
pub mod xid;

use crate::{Sections, printable};

/// A command that a probe ran under a deadline.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ran {
    pub text: String,
    pub ending: Ending,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Succeeded,
    Failed(u32),
    Hung,
    /// The program is not installed or cannot be loaded, or the probe had no reason to run it.
    Absent,
}

impl Ran {
    pub fn of(sections: &Sections, section: &str) -> Self {
        let whole = sections.text(section);
        let (text, status) = whole.rsplit_once("@status ").unwrap_or((whole, ""));
        let ending = match status.lines().next().and_then(|status| status.parse().ok()) {
            _ if !sections.has(section) => Ending::Absent,
            Some(0) => Ending::Succeeded,
            Some(126 | 127) => Ending::Absent,
            None | Some(124 | 137) => Ending::Hung,
            Some(status) => Ending::Failed(status),
        };
        Self { text: text.trim_end().to_owned(), ending }
    }

    /// What went wrong with `program`, if anything did.
    pub fn trouble(&self, program: &str) -> Option<String> {
        match self.ending {
            Ending::Succeeded => None,
            Ending::Hung => Some(format!("{program} did not end in time")),
            Ending::Absent if self.text.contains("shared libraries") => Some(last_words(&self.text)),
            Ending::Absent => Some(format!("{program} is not installed")),
            Ending::Failed(status) if self.text.is_empty() => Some(format!("{program} ended with status {status}")),
            Ending::Failed(_) => Some(format!("{program}: {}", last_words(&self.text))),
        }
    }
}

/// The end of a message from elsewhere, as one short line that is safe to show.
pub(crate) fn last_words(text: &str) -> String {
    let mut lines: Vec<&str> = text.rsplit('\n').filter(|line| line.contains(char::is_alphanumeric)).take(2).collect();
    lines.reverse();
    short(&lines.join("; "))
}

pub(crate) fn short(text: &str) -> String {
    let words = printable(&uncoloured(text)).split_whitespace().collect::<Vec<_>>().join(" ");
    words.chars().take(240).collect()
}

fn uncoloured(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let mut plain = parts.next().unwrap_or_default().to_owned();
    plain.extend(parts.filter_map(|part| Some(part.split_once(|c: char| c.is_ascii_alphabetic())?.1)));
    plain
}

/// A finite number that is not negative. `parse` alone would take `nan` and `inf`.
pub(crate) fn quantity(word: &str) -> Option<f64> {
    word.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0)
}
