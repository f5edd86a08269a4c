//! Whether a file means the cluster that is saved under its name. Nothing is contacted.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{backend, definition};
use crate::kubernetes::Source;
use crate::kubernetes::identity::remember;

fn write(folder: &Path, file: &str, context: &str, host: &str, authority: &str) {
    let pem =
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(authority));
    let cluster = json!({ "server": format!("https://{host}.invalid"), "certificate-authority-data": BASE64_STANDARD.encode(pem) });
    let config = json!({
        "clusters": [{ "name": "c", "cluster": cluster }],
        "users": [{ "name": "u", "user": {} }],
        "contexts": [{ "name": context, "context": { "cluster": "c", "user": "u" } }],
        "current-context": context,
    });
    std::fs::write(folder.join(file), config.to_string()).unwrap();
}

async fn is_same(folder: &Path, earlier: &str, now: &str) -> bool {
    let [earlier, now] = [earlier, now].map(|target| definition(folder, target, "stack: none"));
    backend(&now).way_to(&earlier, folder).await.unwrap().is_some()
}

#[tokio::test]
async fn the_server_tells_clusters_apart_and_not_the_file_or_the_context() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    write(folder, "first", "default", "one", "a");
    write(folder, "renamed", "prod", "one", "a");
    write(folder, "second", "default", "two", "a");
    write(folder, "tunnel", "default", "one", "b");
    let cases = [
        ("kubeconfig: first", true),
        ("kubeconfig: first, context: default", true),
        ("kubeconfig: renamed", true),
        ("kubeconfig: first, namespace: other", false),
        ("kubeconfig: second", false),
        ("kubeconfig: second, context: default", false),
        ("kubeconfig: tunnel", false),
    ];
    // State from before servers were saved has only the context.
    std::fs::write(folder.join("context"), "default").unwrap();
    for (now, expected) in cases {
        assert_eq!(is_same(folder, "kubeconfig: first", now).await, expected, "{now}");
    }
    assert!(is_same(folder, "kubeconfig: moved-away", "kubeconfig: first").await);

    remember(&Source { kubeconfig: Some(folder.join("first")), context: Some("default".into()) }, folder)
        .await
        .unwrap();
    for (now, expected) in cases {
        assert_eq!(is_same(folder, "kubeconfig: moved-away", now).await, expected, "{now}");
    }
    write(folder, "first", "default", "two", "a");
    assert!(!is_same(folder, "kubeconfig: first", "kubeconfig: first").await);
}
