//! The specific known failures as JSON, for the script that puts a diagnosis into an alert on a cluster's head.

use serde_json::{Value, json};

use crate::anchors;
use crate::catalogue::{CATALOGUE, Entry};
use crate::finding::Role;
use crate::pattern::Pattern;

/// Entries that need the rest of a run to be judged are left out.
pub fn known_failures() -> String {
    let stands_alone = |entry: &&Entry| {
        entry.is_recognised() && entry.role <= Role::General && entry.needs.is_empty() && !entry.survivable
    };
    let entries: Vec<Value> = CATALOGUE.entries.iter().filter(stands_alone).map(describe).collect();
    json!({ "entries": entries, "harmless": CATALOGUE.harmless.text }).to_string()
}

fn describe(entry: &Entry) -> Value {
    let with_anchors = |pattern: &Pattern| {
        let anchors = anchors::of(&pattern.text).unwrap_or_default().into_iter();
        json!([
            pattern.text,
            Vec::from_iter(anchors.map(|anchor| String::from_utf8_lossy(&anchor.text).to_lowercase()))
        ])
    };
    json!({
        "id": entry.id,
        "cause": entry.cause,
        "rank": entry.role as u8 + 3 * u8::from(entry.fallback),
        "patterns": Vec::from_iter(entry.patterns.iter().map(with_anchors)),
        "unless": Vec::from_iter(entry.unless.iter().map(|pattern| &pattern.text)),
        "cleared_by": Vec::from_iter(entry.cleared_by.iter().map(|pattern| &pattern.text)),
        "explains": entry.explains,
    })
}
