//! The names that nodes have inside a cluster.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::hostlist;

/// `node-N`. A machine keeps its number for as long as it is a member, so numbers can have gaps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct NodeName(pub u32);

impl NodeName {
    pub const HEAD: Self = Self(0);

    pub fn parse(text: &str) -> Option<Self> {
        let name = Self(text.strip_prefix("node-")?.parse().ok()?);
        (name.to_string() == text).then_some(name)
    }

    /// `node-[0-2,5]`.
    pub fn list(names: impl IntoIterator<Item = Self>) -> String {
        hostlist::compress("node-", names.into_iter().map(|name| name.0))
    }
}

/// What a change is made to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum Subject {
    Node(NodeName),
    /// Anything that is not a node of ours, such as a scheduler.
    Other(String),
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node(node) => node.fmt(f),
            Self::Other(name) => f.write_str(name),
        }
    }
}

impl fmt::Display for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node-{}", self.0)
    }
}

impl TryFrom<String> for NodeName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| format!("`{text}` is not a node name"))
    }
}

impl From<NodeName> for String {
    fn from(name: NodeName) -> Self {
        name.to_string()
    }
}

impl From<NodeName> for Subject {
    fn from(name: NodeName) -> Self {
        Self::Node(name)
    }
}
