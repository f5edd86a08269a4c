//! What the cluster itself remembers, in a ConfigMap, so that any operator with the file can take over.
//!
//! Invariant: this is a stored format. Add to it; never rename or remove.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::kubernetes::{Group, Shapes};
use crate::objects::{Item, Kind, Object, Reference, text};
use crate::record::{FORMAT, parse_versioned};
use crate::{Problem, State};

const KEY: &str = "record.json";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    pub stack: String,
    /// How the last `up` or `down` ended.
    pub state: State,
    pub detail: String,
    /// All that inspan made or was about to, in that order.
    pub entries: Vec<Entry>,
    pub groups: Vec<Group>,
    /// What the nodes could give.
    pub detected: Option<Shapes>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub reference: Reference,
    /// What is lost with it.
    pub data: Option<String>,
    pub addon: Option<String>,
    /// The entry stays while the cluster has others' objects of these kinds.
    pub serves: Vec<Kind>,
    pub without_crds: bool,
}

impl Record {
    pub fn new(stack: &str) -> Self {
        let (entries, groups, detail) = Default::default();
        Self { format: FORMAT, stack: stack.into(), state: State::Installing, detail, entries, groups, detected: None }
    }

    /// What is left after `down`, and `detail` on why.
    pub fn terminated(self, detail: String) -> Self {
        Self { state: State::Terminated, detail, groups: Vec::new(), ..self }
    }

    pub fn reference(cluster: &str, namespace: &str) -> Reference {
        Reference::new("v1", "ConfigMap", namespace, &format!("inspan-{cluster}"))
    }

    pub fn read(config_map: &Value) -> Result<Self, Problem> {
        parse_versioned(text(&config_map["data"][KEY]), &Reference::of(config_map).to_string())
    }

    pub fn object(&self, cluster: &str, namespace: &str) -> Object {
        let data = json!({ "data": { KEY: json!(self).to_string() } });
        Object::new(&Self::reference(cluster, namespace), data).owned_by(cluster)
    }

    pub fn entry(&self, reference: &Reference) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.reference == *reference)
    }

    pub fn claim(&mut self, entry: Entry) {
        match self.entries.iter_mut().find(|known| known.reference == entry.reference) {
            Some(known) => *known = entry,
            None => self.entries.push(entry),
        }
    }

    pub fn has_addon(&self, name: &str) -> bool {
        self.entries.iter().any(|entry| entry.addon.as_deref() == Some(name) && !entry.reference.kind.is("Namespace"))
    }
}

impl Entry {
    /// `None` for a manifest, whose objects each have their own.
    pub fn of(item: &Item) -> Option<Self> {
        let (reference, data, without_crds) = match item {
            Item::Object(object) => (object.reference(), object.data.clone(), false),
            Item::Release(release) => (release.reference(), None, release.without_crds),
            Item::Manifest(_) => return None,
        };
        let serves = item.addon().map(|addon| addon.kinds.clone()).unwrap_or_default();
        Some(Self { reference, data, addon: item.addon().map(|addon| addon.name.clone()), serves, without_crds })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_format_1_opens_and_a_newer_one_is_refused() {
        let stored = include_str!("../../tests/fixtures/kubernetes-record-format-1.json");
        let read = |text: &str| Record::read(&json!({ "data": { KEY: text } }));
        let record = read(stored).unwrap();
        assert!(record.has_addon("kuberay-operator") && record.groups[0].is_entrance);
        assert!(read(&stored.replace("\"format\": 1", "\"format\": 2")).unwrap_err().cause.contains("newer inspan"));
    }
}
