//! What a node remembers: whose it is, what inspan changed on it, and what was there before.
//!
//! The journal is JSON lines that are only ever appended. A claim is written and flushed before the change that it
//! announces, so the journal may name a change that never happened but cannot miss one that did.
//!
//! Invariant: these types are a stored format. Add to them; never rename or remove.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Code, NodeName, Problem, Script};

pub const FORMAT: u32 = 1;
const JOURNAL: &str = "/var/lib/inspan/journal";

/// The first line of a journal.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Membership {
    pub format: u32,
    pub cluster: String,
    /// Tells apart two clusters that were given the same name.
    pub cluster_id: String,
    pub node: NodeName,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "snake_case")]
pub enum Entry {
    Claim(Claim),
    /// The resource reached the state with this digest, restart or reload included.
    Applied {
        id: String,
        digest: String,
    },
    Released {
        id: String,
    },
    /// `added` are the packages, dependencies included, that were not installed before.
    Installing {
        requested: Vec<String>,
        added: Vec<String>,
        /// The packages of `requested` that the user chose.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        extra: Vec<String>,
    },
    Purged {
        requested: Vec<String>,
        removed: Vec<String>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub id: String,
    pub undo: Undo,
    /// What the node found at that moment, in words that its undo step reads back.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub before: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Undo {
    File { path: String, owner: String, reload: Option<Script> },
    Block { path: String, owner: String },
    Unit { name: String, end_work: Option<Script> },
    Command { script: Script },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    pub membership: Membership,
    /// In the order they were made.
    pub claims: Vec<Claim>,
    pub applied: BTreeMap<String, String>,
    pub requested_packages: BTreeSet<String>,
    pub added_packages: BTreeSet<String>,
    pub extra_packages: BTreeSet<String>,
}

impl Record {
    pub fn new(membership: Membership) -> Self {
        let (applied, requested_packages, added_packages, extra_packages) = Default::default();
        Self { membership, claims: Vec::new(), applied, requested_packages, added_packages, extra_packages }
    }

    /// Replays a journal. An empty one means that the machine is in no cluster.
    pub fn parse(journal: &str) -> Result<Option<Self>, Problem> {
        let mut lines = journal.lines().filter(|line| !line.trim().is_empty());
        let Some(first) = lines.next() else { return Ok(None) };
        let mut record = Self::new(parse_versioned(first, JOURNAL)?);
        for line in lines {
            match serde_json::from_str(line) {
                Ok(entry) => record.replay(entry),
                // Cut short by a crash or a full disk, so what it announced did not begin.
                Err(error) if error.is_eof() => {}
                Err(error) => return Err(damaged(JOURNAL, &error)),
            }
        }
        Ok(Some(record))
    }

    pub fn replay(&mut self, entry: Entry) {
        match entry {
            Entry::Claim(claim) if self.claim(&claim.id).is_some() => {}
            Entry::Claim(claim) => self.claims.push(claim),
            Entry::Applied { id, digest } => drop(self.applied.insert(id, digest)),
            Entry::Released { id } => {
                self.claims.retain(|claim| claim.id != id);
                self.applied.remove(&id);
            }
            Entry::Installing { requested, added, extra } => {
                self.extra_packages.extend(extra);
                self.requested_packages.extend(requested);
                self.added_packages.extend(added);
            }
            Entry::Purged { requested, removed } => {
                self.requested_packages.retain(|name| !requested.contains(name));
                self.extra_packages.retain(|name| !requested.contains(name));
                self.added_packages.retain(|name| !removed.contains(name));
            }
        }
    }

    /// A short journal that says whose the node is and what is claimed, but not how to undo it.
    pub fn outline(&self) -> String {
        let undo = Undo::Command { script: Script::new("") };
        let outline = |claim: &Claim| Claim { id: claim.id.clone(), undo: undo.clone(), before: String::new() };
        let claims = self.claims.iter().map(outline).map(Entry::Claim);
        let [requested, added] =
            [&self.requested_packages, &self.added_packages].map(|names| names.iter().cloned().collect());
        let entries =
            claims.chain([Entry::Installing { requested, added, extra: Vec::new() }]).map(|entry| json!(entry));
        std::iter::once(json!(self.membership)).chain(entries).map(|line| format!("{line}\n")).collect()
    }

    pub fn claim(&self, id: &str) -> Option<&Claim> {
        self.claims.iter().find(|claim| claim.id == id)
    }
}

/// How the last `up` ended on a node.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Outcome {
    /// Still running, interrupted, or held up by a failure on another node.
    Unfinished,
    Proved,
    Failed {
        step: String,
        log: String,
    },
}

/// Reads a stored JSON document, checking its `format` before anything else.
pub fn parse_versioned<T: DeserializeOwned>(json: &str, path: &str) -> Result<T, Problem> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let Version { format } = serde_json::from_str(json).map_err(|error| damaged(path, &error))?;
    if format > FORMAT {
        let cause = format!("{path} has format {format}, from a newer inspan");
        return Err(Problem::new(Code::Unreadable, cause, "upgrade inspan"));
    }
    serde_json::from_str(json).map_err(|error| damaged(path, &error))
}

fn damaged(path: &str, error: &serde_json::Error) -> Problem {
    let fix = "repair or restore that file; inspan does not guess what it held";
    Problem::new(Code::Unreadable, format!("{path} is damaged: {error}"), fix)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = include_str!("../tests/fixtures/journal-format-1.jsonl");

    #[test]
    fn format_1_stays_readable() {
        let record = Record::parse(FORMAT_1).unwrap().unwrap();
        assert_eq!(record.membership.node, NodeName(2));
        let ids: Vec<_> = record.claims.iter().map(|claim| claim.id.as_str()).collect();
        assert_eq!(ids, ["block:/etc/hosts", "file:/etc/default/slurmd", "unit:slurmd.service"]);
        assert_eq!(record.claims[1].before, "present 644");
        assert_eq!(record.applied["unit:slurmd.service"], "d2");
        assert_eq!(Vec::from_iter(&record.requested_packages), ["slurmd"]);
        assert_eq!(Vec::from_iter(&record.added_packages), ["libmunge2", "slurmd"]);
    }

    #[test]
    fn a_line_cut_anywhere_is_dropped() {
        let last = FORMAT_1.lines().find(|line| line.contains("end_work")).unwrap().replace("slurmd", "other");
        for length in 1..last.len() {
            let torn = format!("{FORMAT_1}\n{}\n", &last[..length]);
            assert_eq!(Record::parse(&torn), Record::parse(FORMAT_1), "cut at {length}");
        }
    }

    #[test]
    fn newer_and_damaged_journals_are_refused() {
        let newer = FORMAT_1.replace(r#""format":1"#, r#""format":2"#);
        assert!(Record::parse(&newer).unwrap_err().cause.contains("newer inspan"));
        assert!(Record::parse(&format!("{FORMAT_1}garbage\n")).unwrap_err().cause.contains("damaged"));
    }
}
