//! Every known failure, through the real engine.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::{diagnose, ids};

#[derive(Deserialize)]
pub struct Entry {
    cause: String,
    pub fix: String,
    pub fix_in_container: Option<String>,
    source: String,
    pub samples: Vec<String>,
    #[serde(default)]
    candidates: Vec<IgnoredAny>,
    #[serde(default)]
    healthy: Vec<String>,
    #[serde(default)]
    explains: Vec<String>,
    #[serde(default)]
    follows: Vec<String>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

/// Reads the files afresh, so that one which the crate forgot to compile in fails its samples.
pub fn entries() -> Vec<(String, Entry)> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/failures")).expect("the folder exists");
    let texts = files.flatten().map(|file| fs::read_to_string(file.path()).expect("the file is text"));
    let mut entries: Vec<_> =
        texts.flat_map(|text| toml::from_str::<BTreeMap<String, Entry>>(&text).expect("the file is valid")).collect();
    entries.sort_by(|left, right| left.0.cmp(&right.0));
    entries
}

#[test]
fn each_entry_comes_first_for_its_own_samples() {
    let mut wrong = Vec::new();
    for (id, entry) in entries() {
        let expected = if id.starts_with("unrecognised") { "unrecognised" } else { &id };
        for sample in &entry.samples {
            let findings = diagnose(sample);
            if ids(&findings).first() != Some(&expected) {
                wrong.push(format!("{id} gave {:?} for: {sample}", ids(&findings)));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn healthy_look_alikes_give_nothing() {
    let logs = entries().into_iter().flat_map(|(_, entry)| entry.healthy);
    let wrong: Vec<String> = logs
        .map(|log| (diagnose(&log), log))
        .filter(|(findings, _)| !findings.is_empty())
        .map(|(findings, log)| format!("{:?} for: {log}", ids(&findings)))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn entries_are_complete_and_distinct() {
    const FIELDS: &str = "role fault confidence patterns keywords signals exit_codes unless needs \
                          cleared_by fallback survivable blames";
    let entries = entries();
    let names: BTreeSet<&String> = entries.iter().map(|(id, _)| id).collect();
    assert_eq!(names.len(), entries.len(), "two entries share a name");
    for (id, entry) in &entries {
        assert!(entry.cause.ends_with('.') && entry.fix.ends_with('.'), "{id} needs whole sentences");
        assert!(!entry.source.is_empty() && !entry.samples.is_empty(), "{id} needs a source and a sample");
        assert!(entry.candidates.len() <= 5, "{id} has more candidates than anybody checks");
        for field in entry.others.keys() {
            assert!(FIELDS.split(' ').any(|known| known == field), "{id} has the unknown field {field}");
        }
        for other in entry.explains.iter().chain(&entry.follows) {
            assert!(names.contains(other), "{id} refers to the unknown {other}");
        }
    }
}

#[test]
fn no_entry_explains_itself_through_others() {
    let mut left = entries();
    while !left.is_empty() {
        let explained: BTreeSet<String> = left.iter().flat_map(|(_, entry)| entry.explains.clone()).collect();
        let before = left.len();
        left.retain(|(id, _)| explained.contains(id));
        assert!(left.len() < before, "a circle among {explained:?}");
    }
}

#[test]
fn every_xid_but_the_informational_ones_is_reported() {
    for xid in 1..=200 {
        let findings = diagnose(format!("NVRM: Xid (PCI:0000:3b:00): {xid}, pid=1"));
        let expected = usize::from(![106, 107, 162].contains(&xid));
        assert_eq!(findings.len(), expected, "Xid {xid}");
        assert!(findings.iter().all(|finding| finding.id.starts_with("xid-")), "Xid {xid}");
    }
}
