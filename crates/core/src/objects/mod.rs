//! Kubernetes objects as plain data, which both a cluster file and the Kubernetes target are made of.

pub mod item;
pub mod json;
pub mod quantity;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub use self::item::{
    Addon, Chart, Item, Kind, Manifest, Object, Reference, Release, SecretEntry, SecretSource, is_path,
};
pub use self::json::{
    condition, entries, from_mapping, from_yaml, has_finished, holds, is_ending, leaf, list, literal, merge, name,
    number, text, tidy, to_yaml,
};

/// On everything that inspan makes, with the cluster's name. Nothing without it is changed or removed.
pub const OWNER: &str = "inspan/cluster";

pub fn labels(cluster: &str) -> Value {
    json!({ "app.kubernetes.io/managed-by": "inspan", OWNER: cluster })
}

/// A pod with one container, or additions to one. Lists are joined, and entries of the same name merged.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pod {
    /// Labels and annotations.
    pub(crate) metadata: Map<String, Value>,
    /// Fields of a PodSpec.
    pub(crate) spec: Map<String, Value>,
    /// Fields of its main container.
    pub(crate) container: Map<String, Value>,
}

impl Pod {
    /// From an object with any of `metadata`, `spec` and `container`.
    pub fn new(parts: Value) -> Self {
        Self::default().with(parts)
    }

    pub fn with(self, parts: Value) -> Self {
        let mut all = self.parts();
        merge(&mut all, &tidy(parts));
        let part = |key: &str| all[key].as_object().cloned().unwrap_or_default();
        Self { metadata: part("metadata"), spec: part("spec"), container: part("container") }
    }

    pub fn parts(&self) -> Value {
        json!({ "metadata": self.metadata, "spec": self.spec, "container": self.container })
    }
}
