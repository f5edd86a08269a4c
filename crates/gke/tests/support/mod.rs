//! Settings and assertions for the tests of the model and of the cloud.

use inspan_core::Choice;
use inspan_core::gke::Plan;
use inspan_core::spec::gke::{Section, Settings};
use serde_json::{Value, json};

/// 18 A4X nodes, with the keys in `changes` instead.
pub fn section(changes: Value) -> Section {
    let mut written = json!({
        "project": "my-project",
        "zone": "us-central1-b",
        "machine": "a4x-highgpu-4g",
        "nodes": 18,
        "reservation": "my-reservation",
    });
    for (key, value) in changes.as_object().expect("keys and values") {
        written[key] = value.clone();
    }
    serde_json::from_value(written).expect("a section")
}

/// Of the cluster `demo`.
pub fn settings(changes: Value) -> Settings {
    section(changes).validate("demo").expect("valid settings")
}

/// The versions of Google's guide.
pub fn guide() -> Value {
    json!({ "gke_version": "1.32.4-gke.1533000", "dra_version": "25.3.0-rc.3", "head_machine": "c4a-standard-72" })
}

/// As in `remove node-pool:gpu-1!`, where `!` marks harm.
pub fn outline(plan: &Plan) -> Vec<String> {
    let line = |change: &inspan_core::Change| {
        format!("{} {}{}", change.action.word(), change.resource, if change.harm.is_some() { "!" } else { "" })
    };
    plan.changes.iter().map(line).collect()
}

#[track_caller]
pub fn assert_says(text: impl ToString, phrases: &[&str]) {
    let text = text.to_string();
    for phrase in phrases {
        assert!(text.contains(phrase), "`{phrase}` is not in:\n{text}");
    }
}
