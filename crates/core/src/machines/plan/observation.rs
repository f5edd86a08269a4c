//! What to ask a node before planning, and what it answered.

use std::collections::{BTreeMap, BTreeSet};

use crate::Script;
use crate::machines::{Content, Kind, Resource};
use crate::record::{Record, Undo};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Query {
    Packages(Vec<String>),
    /// The content is wanted unless the file is `secret` or has the digest `known`.
    File {
        path: String,
        owner: String,
        known: Option<String>,
        secret: bool,
    },
    Unit(String),
    Command {
        id: String,
        script: Script,
    },
}

/// Whatever is not listed is absent.
#[derive(Debug, Clone, Default)]
pub struct Observation {
    pub installed: BTreeSet<String>,
    pub files: BTreeMap<String, FileState>,
    pub units: BTreeMap<String, UnitState>,
    /// The ids of commands that have nothing to do.
    pub satisfied: BTreeSet<String>,
}

#[derive(Debug, Clone)]
pub struct FileState {
    pub digest: String,
    pub mode: u32,
    pub owner: String,
    pub content: Option<Vec<u8>>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct UnitState {
    pub active: bool,
    pub enabled: bool,
}

/// Covers what one node should have, and the files that it will lose.
pub fn queries<'a>(desired: impl IntoIterator<Item = &'a Resource>, record: Option<&Record>) -> Vec<Query> {
    let file =
        |path: &str, owner: &str, known, secret| Query::File { path: path.into(), owner: owner.into(), known, secret };
    let mut ids = BTreeSet::new();
    let mut queries = Vec::new();
    for resource in desired {
        ids.insert(resource.id.as_str());
        queries.extend(match &resource.kind {
            Kind::Packages(packages) => Some(Query::Packages(packages.names.clone())),
            Kind::File(wanted) => Some(match &wanted.content {
                Content::Text(text) => file(&wanted.path, &wanted.owner, Some(text.digest().to_owned()), false),
                Content::Secret(_) => file(&wanted.path, &wanted.owner, None, true),
            }),
            Kind::Block(block) => Some(file(&block.path, &block.owner, None, false)),
            Kind::Unit(unit) => Some(Query::Unit(unit.name.clone())),
            Kind::Command(command) => Some(Query::Command { id: resource.id.clone(), script: command.script.clone() }),
            Kind::Proof(_) => None,
        });
    }
    for claim in record.iter().flat_map(|record| &record.claims).filter(|claim| !ids.contains(claim.id.as_str())) {
        queries.extend(match &claim.undo {
            Undo::File { path, owner, .. } => Some(file(path, owner, None, true)),
            Undo::Block { path, owner } => Some(file(path, owner, None, false)),
            Undo::Unit { .. } | Undo::Command { .. } => None,
        });
    }
    queries
}
