//! The patterns of `signs.toml`: progress, milestones and exits.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::pattern::Pattern;

pub static SIGNS: LazyLock<Signs> =
    LazyLock::new(|| toml::from_str(include_str!("../signs.toml")).expect("the tests parse the built-in file"));

#[derive(Deserialize)]
pub struct Signs {
    pub milestones: BTreeMap<Milestone, Vec<Pattern>>,
    pub exits: Exits,
    pub progress: Progress,
    pub tone: Tone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Milestone {
    Start,
    Restart,
    Leaving,
    Claim,
    Trained,
    Shutdown,
    Success,
    Container,
}

#[derive(Deserialize)]
pub struct Exits {
    pub patterns: Vec<Pattern>,
}

#[derive(Deserialize)]
pub struct Progress {
    pub refused: Pattern,
    pub event: Pattern,
    pub bar: Pattern,
    pub counters: Vec<Pattern>,
    pub metric: Pattern,
}

#[derive(Deserialize)]
pub struct Tone {
    pub mild: Pattern,
    negation: Pattern,
    pub machine: Pattern,
    pub result: Pattern,
    pub complaint: Pattern,
    objection: Pattern,
    notice: Pattern,
    no_complaint: Pattern,
}

impl Tone {
    /// The words with which a line complains.
    pub fn complaint_in(&self, text: &[u8]) -> Option<Range<usize>> {
        self.complaint.find(text).filter(|_| !self.no_complaint.is_match(text))
    }

    /// Whether a line that has no word of complaint could still state a failure.
    pub fn may_complain(&self, text: &[u8]) -> bool {
        self.objection.is_match(text) && !self.notice.is_match(text) && !self.no_complaint.is_match(text)
    }

    /// Whether a line that has the words of a milestone is one of this run.
    pub fn is_meant(&self, text: &[u8]) -> bool {
        !self.negation.is_match(text) && !self.machine.is_match(text)
    }
}
