//! Tells an exception that a program caught from one that ended it, by the training that follows.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::pattern::Pattern;

/// More steps than other ranks take before they wait for one that has died.
const ENOUGH_STEPS: usize = 20;

static LOSS: LazyLock<Finder> = LazyLock::new(|| Finder::new("oss"));
static STEP: LazyLock<Pattern> =
    LazyLock::new(|| Pattern::new(r"(?:step|iter|iteration|epoch)\W{0,9}\d.*loss|loss.*(?:step|iter|epoch)\W{0,9}\d"));

/// The exceptions of one log that it has not yet outlived, by entry, each with the steps since its last line.
#[derive(Default)]
pub struct Progress(BTreeMap<usize, usize>);

impl Progress {
    pub fn note(&mut self, entry: usize, is_exception: bool) {
        match is_exception {
            true => self.0.insert(entry, 0),
            false => self.0.remove(&entry),
        };
    }

    /// The entries that the run has outlived with this line.
    pub fn outlived(&mut self, line: &[u8]) -> Vec<usize> {
        if self.0.is_empty() || LOSS.find(line).is_none() || !STEP.is_match(line) {
            return Vec::new();
        }
        self.0.values_mut().for_each(|steps| *steps += 1);
        self.0.extract_if(.., |_, steps| *steps >= ENOUGH_STEPS).map(|(entry, _)| entry).collect()
    }
}
