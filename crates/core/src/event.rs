//! The one stream in which work reports itself. The terminal and the history are both readers of it.

use serde::Serialize;

use crate::{Change, Subject};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Work that belongs to no single node began.
    Stage {
        text: String,
    },
    /// Execution begins, with this many steps for each resource.
    Planned {
        resources: Vec<(String, usize)>,
    },
    Started {
        node: Subject,
        resource: String,
    },
    /// A step that is taking its time says why.
    Note {
        node: Subject,
        text: String,
    },
    Finished {
        node: Subject,
        resource: String,
    },
    Failed {
        node: Subject,
        resource: String,
        log: String,
    },
    /// A step did not run because one that it needs failed.
    Skipped {
        node: Subject,
        resource: String,
    },
    Warning {
        text: String,
    },
    /// A transfer has moved `bytes` in all, and is `percent` through `file`.
    Moved {
        bytes: u64,
        file: String,
        percent: u64,
    },
}

impl Event {
    /// Announces one step for each of `resources`, which may repeat.
    pub fn planned<'a>(resources: impl IntoIterator<Item = &'a str>) -> Self {
        let groups = crate::group::alike(resources, |a, b| a == b);
        Self::Planned { resources: groups.iter().map(|group| (group[0].to_owned(), group.len())).collect() }
    }

    pub fn started(change: &Change) -> Self {
        Self::Started { node: change.target.clone(), resource: change.resource.clone() }
    }

    pub fn ended(change: &Change, failure: Option<String>) -> Self {
        let (node, resource) = (change.target.clone(), change.resource.clone());
        match failure {
            None => Self::Finished { node, resource },
            Some(log) => Self::Failed { node, resource, log },
        }
    }
}
