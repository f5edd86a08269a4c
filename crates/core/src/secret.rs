//! The secrets that a cluster needs. The core knows their names and digests, never their values.

use std::collections::BTreeMap;

use crate::NodeName;

/// Where the head keeps the master copies, so that every operator finds the same ones.
pub const DIRECTORY: &str = "/var/lib/inspan/secrets";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Secret {
    pub name: &'static str,
    pub shape: Shape,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    SshKey,
    /// This many random bytes, in hexadecimal.
    Random(usize),
    /// This node's WireGuard key, which follows from the random secret of the same name.
    MeshKey(NodeName),
    /// An address of HTTP's, which the operator gives.
    Address,
}

impl Secret {
    /// Tells this secret from all others.
    pub fn label(&self) -> String {
        match self.shape {
            Shape::MeshKey(node) => format!("{} {node}", self.name),
            Shape::SshKey | Shape::Random(_) | Shape::Address => self.name.to_owned(),
        }
    }
}

/// What may be said about a cluster's secrets in a plan.
#[derive(Debug, Clone, Default)]
pub struct Fingerprints {
    pub digests: BTreeMap<String, String>,
    pub mesh_public_keys: BTreeMap<NodeName, String>,
    pub ssh_public_keys: BTreeMap<&'static str, String>,
}
