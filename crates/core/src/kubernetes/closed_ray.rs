//! What KubeRay's pods need when their Ray has no token of its own: a token of ours, and certificates made from it.

use serde_json::json;

use super::kuberay::TOKEN_FILE;
use crate::machines::stacks::ray::closing::{self, CERTIFY, GUARD};
use crate::objects::{Object, Pod, Reference, SecretEntry, SecretSource, list, literal};

const FOLDER: &str = "/var/run/inspan-ray";

/// Not the cluster's own name, which KubeRay gives to the token that it makes.
fn secret_name(cluster: &str) -> String {
    format!("{cluster}-ray-token")
}

pub(super) fn token(cluster: &str, namespace: &str) -> Object {
    let reference = Reference::new("v1", "Secret", namespace, &secret_name(cluster));
    let secret = Some(SecretEntry { key: "auth_token", source: SecretSource::Random, login: None });
    Object { secret, ..Object::new(&reference, json!({ "type": "Opaque" })) }
}

/// A certificate names the pod's address, so it is made in the pod, ahead of KubeRay's own wait for the head.
pub(super) fn pod(pod: Pod, cluster: &str) -> Pod {
    let mounts = json!([
        { "name": "token", "mountPath": TOKEN_FILE.rsplit_once('/').map(|(folder, _)| folder), "readOnly": true },
        { "name": "certificates", "mountPath": FOLDER },
    ]);
    let script = literal(&format!("{CERTIFY}\n{}", include_str!("scripts/close-ray.sh")));
    let size = json!({ "cpu": "200m", "memory": "256Mi" });
    let address = json!({ "name": "POD_IP", "valueFrom": { "fieldRef": { "fieldPath": "status.podIP" } } });
    // Ours takes its place, and goes on to read it.
    let own_startup = pod.container.get("env").into_iter().flat_map(list).filter(|own| own["name"] == "BASH_ENV");
    let closer = json!({
        "name": "close-ray",
        "image": pod.container.get("image"),
        "imagePullPolicy": pod.container.get("imagePullPolicy"),
        "securityContext": pod.container.get("securityContext"),
        "command": ["bash", "-c", script, "inspan", TOKEN_FILE, FOLDER, "$(POD_IP)", literal(GUARD)],
        "env": own_startup.chain([&address]).collect::<Vec<_>>(),
        "resources": { "requests": size, "limits": size },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": mounts,
    });
    let volumes = json!([
        { "name": "token", "secret": { "secretName": secret_name(cluster) } },
        { "name": "certificates", "emptyDir": { "medium": "Memory" } },
    ]);
    pod.with(
        json!({ "spec": { "initContainers": [closer], "volumes": volumes }, "container": { "volumeMounts": mounts } }),
    )
    .with_env(closing::variables(FOLDER))
    .with_env([("RAY_AUTH_TOKEN_PATH", TOKEN_FILE.to_owned()), ("BASH_ENV", format!("{FOLDER}/environment"))])
}
