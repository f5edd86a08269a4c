//! The secrets that a cluster needs. The core knows their names and digests, never their values.

use std::collections::BTreeMap;

use crate::NodeName;

/// Where the head keeps the master copies, so that every operator finds the same ones.
pub const DIRECTORY: &str = "/var/lib/inspan/secrets";

pub const MAX_USER_NAME: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Secret {
    pub name: &'static str,
    pub shape: Shape,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    SshKey,
    /// One user's SSH key. The name is padded with zeros.
    UserKey([u8; MAX_USER_NAME]),
    /// This many random bytes, in hexadecimal.
    Random(usize),
    /// This node's WireGuard key, which follows from the random secret of the same name.
    MeshKey(NodeName),
    /// An address of HTTP's, which the operator gives.
    Address,
}

impl Secret {
    pub fn key_of(user: &str) -> Self {
        let name = std::array::from_fn(|place| user.as_bytes().get(place).copied().unwrap_or(0));
        Self { name: "user_key", shape: Shape::UserKey(name) }
    }

    /// Tells this secret from all others, and names its file on the head.
    pub fn label(&self) -> String {
        match self.shape {
            Shape::MeshKey(node) => format!("{} {node}", self.name),
            Shape::UserKey(user) => format!("{}.{}", self.name, String::from_utf8_lossy(&user).trim_end_matches('\0')),
            Shape::SshKey | Shape::Random(_) | Shape::Address => self.name.to_owned(),
        }
    }
}

/// What may be said about a cluster's secrets in a plan.
#[derive(Debug, Clone, Default)]
pub struct Fingerprints {
    pub digests: BTreeMap<String, String>,
    pub mesh_public_keys: BTreeMap<NodeName, String>,
    pub ssh_public_keys: BTreeMap<String, String>,
}
