//! A Kubernetes API server in memory. It runs no controller and no pod, and refuses what it does not model.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use http::request::Parts;
use inspan_core::objects::item::Reference;
use inspan_core::objects::json::{entries, list, text};
use serde_json::{Value, json};
use url::Url;

/// The version, the kind, its plural, and whether it is in a namespace.
type Served = (&'static str, &'static str, &'static str, bool);

const KINDS: [Served; 11] = [
    ("v1", "Namespace", "namespaces", false),
    ("v1", "Node", "nodes", false),
    ("v1", "Pod", "pods", true),
    ("v1", "Event", "events", true),
    ("v1", "Secret", "secrets", true),
    ("v1", "Service", "services", true),
    ("v1", "ConfigMap", "configmaps", true),
    ("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true),
    ("batch/v1", "Job", "jobs", true),
    ("coordination.k8s.io/v1", "Lease", "leases", true),
    ("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", false),
];

#[derive(Clone, Default)]
pub struct FakeApi(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    objects: BTreeMap<Reference, Value>,
    installed: Vec<Served>,
    version: u64,
    /// A method or `*`, part of a path, and a status.
    faults: Vec<(String, String, u16)>,
    refused: usize,
    /// The method of each write, and the object as it left it.
    writes: Vec<(String, Value)>,
}

impl FakeApi {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// The status and the body.
    pub fn answer(&self, head: &Parts, body: &[u8]) -> (u16, String) {
        match self.state().answer(head, serde_json::from_slice(body).unwrap_or_default()) {
            Ok(answer) => (200, answer.to_string()),
            Err(code) => (code, Self::failure(head, code)),
        }
    }

    /// The body of a refusal.
    pub fn failure(head: &Parts, code: u16) -> String {
        let message = format!("{} {} gave {code}", head.method, head.uri.path());
        json!({ "kind": "Status", "status": "Failure", "code": code, "message": message }).to_string()
    }

    /// As a CRD does.
    pub fn install(&self, kind: Served) {
        self.state().installed.push(kind);
    }

    /// As a controller would.
    pub fn remove(&self, object: &Value) {
        self.state().delete(object);
    }

    /// As someone else would, or a controller. It replaces an object of that name.
    pub fn put(&self, object: Value) {
        self.state().store(object);
    }

    pub fn all(&self, kind: &str) -> Vec<Value> {
        self.state().objects.values().filter(|object| object["kind"] == kind).cloned().collect()
    }

    /// From now on, for requests with this method (or `*`) whose path has `part` in it.
    pub fn fail(&self, method: &str, part: &str, status: u16) {
        self.state().faults.push((method.into(), part.into(), status));
    }

    /// How many requests have met a fault.
    pub fn refused(&self) -> usize {
        self.state().refused
    }

    /// Ends all faults.
    pub fn heal(&self) {
        self.state().faults.clear();
    }

    /// The writes since the last call.
    pub fn take_writes(&self) -> Vec<(String, Value)> {
        std::mem::take(&mut self.state().writes)
    }
}

impl State {
    fn store(&mut self, mut object: Value) -> Value {
        self.version += 1;
        let reference = Reference::of(&object);
        let uid = self.objects.get(&reference).map(|old| old["metadata"]["uid"].clone());
        object["metadata"]["uid"] = uid.unwrap_or_else(|| format!("uid-{}", self.version).into());
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        self.objects.insert(reference, object.clone());
        object
    }

    fn answer(&mut self, head: &Parts, body: Value) -> Result<Value, u16> {
        let url = Url::parse(&format!("https://fake{}", head.uri)).unwrap();
        let (method, path) = (head.method.as_str(), url.path());
        let query = |key: &str| url.query_pairs().find(|(name, _)| name == key).unwrap_or_default().1.into_owned();
        if let Some((_, _, status)) =
            self.faults.iter().find(|(verb, part, _)| (verb == "*" || verb == method) && path.contains(part))
        {
            self.refused += 1;
            return Err(*status);
        }
        let kinds = [&KINDS[..], &self.installed].concat();
        let (version, rest) = match &path.split('/').skip(1).collect::<Vec<_>>()[..] {
            ["version"] => return Ok(json!({ "major": "1", "minor": "34" })),
            ["apis"] => {
                let group = |version: &str| {
                    Some(json!({ "name": version.split_once('/')?.0, "preferredVersion": { "groupVersion": version } }))
                };
                return Ok(json!({ "groups": kinds.iter().filter_map(|kind| group(kind.0)).collect::<Vec<_>>() }));
            }
            ["api", version, rest @ ..] => (version.to_string(), rest.to_vec()),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest.to_vec()),
            _ => return Err(404),
        };
        let served: Vec<_> = kinds.iter().filter(|kind| kind.0 == version).collect();
        let (namespace, plural, name) = match rest[..] {
            [] if !served.is_empty() => {
                let describe = |(_, kind, name, namespaced): &&_| json!({ "name": name, "kind": kind, "namespaced": namespaced, "verbs": ["list"] });
                return Ok(
                    json!({ "groupVersion": version, "resources": served.iter().map(describe).collect::<Vec<_>>() }),
                );
            }
            [plural] => ("", plural, ""),
            [plural, name] => ("", plural, name),
            ["namespaces", namespace, plural] => (namespace, plural, ""),
            ["namespaces", namespace, plural, name] => (namespace, plural, name),
            _ => return Err(404),
        };
        let (_, kind, _, is_namespaced) = **served.iter().find(|kind| kind.2 == plural).ok_or(404_u16)?;
        if kind == "SelfSubjectAccessReview" {
            return Ok(json!({ "metadata": {}, "status": { "allowed": true } }));
        }
        let reference = Reference::new(
            &version,
            kind,
            namespace,
            if method == "POST" { text(&body["metadata"]["name"]) } else { name },
        );
        let old = self.objects.get(&reference).cloned();
        let is_apply = head.headers.get("content-type").is_some_and(|kind| kind == "application/apply-patch+yaml");
        let differs = |given: &Value, old: &Value| {
            ["uid", "resourceVersion"].iter().any(|key| !given[key].is_null() && given[key] != old["metadata"][key])
        };
        let new = match (method, old) {
            ("GET", _) if name.is_empty() => return Ok(self.page(&reference, query)),
            ("GET", old) => return old.ok_or(404),
            ("POST", Some(_)) => return Err(409),
            ("DELETE", Some(old)) if differs(&body["preconditions"], &old) => return Err(409),
            ("DELETE", Some(old)) => {
                self.delete(&old);
                self.writes.push((method.into(), old.clone()));
                return Ok(old);
            }
            ("PATCH", Some(old)) if differs(&body["metadata"], &old) => return Err(409),
            // inspan is the only manager here, so an apply leaves only what it says.
            ("PATCH", Some(old)) if is_apply => patched(body, &json!({ "status": old["status"] })),
            ("PATCH", Some(old)) => patched(old, &body),
            (_, None) if method == "POST" || is_apply => {
                let has_place =
                    !is_namespaced || self.objects.contains_key(&Reference::new("v1", "Namespace", "", namespace));
                has_place.then_some(body).ok_or(404_u16)?
            }
            (_, None) => return Err(404),
            _ => return Err(405),
        };
        if !query("dryRun").is_empty() {
            return Ok(new);
        }
        let stored = self.store(new);
        self.writes.push((method.into(), stored.clone()));
        Ok(stored)
    }

    /// With what it owns or holds.
    fn delete(&mut self, gone: &Value) {
        let uid = &gone["metadata"]["uid"];
        self.objects.retain(|reference, object| {
            let is_inside = gone["kind"] == "Namespace" && gone["metadata"]["name"] == reference.namespace;
            let is_owned = list(&object["metadata"]["ownerReferences"]).iter().any(|owner| owner["uid"] == *uid);
            object["metadata"]["uid"] != *uid && !is_inside && !is_owned
        });
    }

    fn page(&self, of: &Reference, query: impl Fn(&str) -> String) -> Value {
        let matches = |(reference, object): &(&Reference, &Value)| {
            reference.kind == of.kind
                && (of.namespace.is_empty() || reference.namespace == of.namespace)
                && selects(&query("labelSelector"), |key| object["metadata"]["labels"][key].clone())
                && selects(&query("fieldSelector"), |key| {
                    key.split('.').fold(*object, |value, key| &value[key]).clone()
                })
        };
        let (start, limit) = (query("continue").parse().unwrap_or(0), query("limit").parse().unwrap_or(usize::MAX));
        let rest: Vec<_> = self.objects.iter().filter(matches).skip(start).collect();
        let untyped =
            |(_, object): &(_, &Value)| patched((*object).clone(), &json!({ "apiVersion": null, "kind": null }));
        let next = (rest.len() > limit).then(|| (start + limit).to_string());
        json!({ "metadata": { "continue": next }, "items": rest.iter().take(limit).map(untyped).collect::<Vec<_>>() })
    }
}

fn selects(selector: &str, value: impl Fn(&str) -> Value) -> bool {
    let is =
        |key: &str, wanted: &str| value(key) == wanted || wanted.parse::<bool>().is_ok_and(|flag| value(key) == flag);
    selector.split_terminator(',').all(|term| match (term.split_once("!="), term.split_once('=')) {
        (Some((key, unwanted)), _) => !is(key, unwanted),
        (None, Some((key, wanted))) => is(key, wanted),
        (None, None) => !value(term).is_null(),
    })
}

/// A JSON merge patch.
fn patched(base: Value, patch: &Value) -> Value {
    if !patch.is_object() {
        return patch.clone();
    }
    let mut fields = base.as_object().cloned().unwrap_or_default();
    for (key, value) in entries(patch) {
        let old = fields.remove(key).unwrap_or_default();
        fields.extend((!value.is_null()).then(|| (key.clone(), patched(old, value))));
    }
    fields.into()
}
