//! The volume at `/shared`, and the pod that reaches it while nothing else runs.

use serde_json::{Value, json};

use super::SHARED;
use crate::objects::{Object, Pod, Reference, quantity};
use crate::spec::kubernetes::{Settings, Volume};

/// A helper that its maker could not remove ends by itself.
const HELPER_SECONDS: u32 = 12 * 3600;
/// The label with a helper's own name.
pub const HELPER: &str = "inspan/helper";

pub fn claim_name(cluster: &str, settings: &Settings) -> Option<String> {
    match settings.volume.as_ref()? {
        Volume::Host => None,
        Volume::Existing(name) => Some(name.clone()),
        Volume::Claim { .. } => Some(format!("{cluster}-shared")),
        // A claim's source cannot change, so each has its own name.
        Volume::Nfs { .. } => Some(format!("{cluster}-nfs")),
    }
}

pub(super) fn mounted(cluster: &str, settings: &Settings) -> Option<Value> {
    Some(match settings.volume.as_ref()? {
        Volume::Host => json!({ "name": "shared", "hostPath": { "path": SHARED, "type": "Directory" } }),
        _ => json!({ "name": "shared", "persistentVolumeClaim": { "claimName": claim_name(cluster, settings) } }),
    })
}

pub(super) fn claim(settings: &Settings, name: &str, mode: &str, size: i64, class: Option<&str>) -> Object {
    let resources = json!({ "requests": { "storage": quantity::bytes(size) } });
    let spec = json!({ "accessModes": [mode], "resources": resources, "storageClassName": class });
    Object::new(&Reference::new("v1", "PersistentVolumeClaim", &settings.namespace, name), json!({ "spec": spec }))
}

pub(super) fn objects(cluster: &str, settings: &Settings) -> Vec<Object> {
    let name = claim_name(cluster, settings).unwrap_or_default();
    match &settings.volume {
        Some(Volume::Claim { size, class }) => {
            let data = Some(format!("the files in {SHARED}"));
            vec![Object { data, ..claim(settings, &name, "ReadWriteMany", *size, class.as_deref()) }]
        }
        Some(Volume::Nfs { server, path, size, options }) => {
            let reference = Reference::new("v1", "PersistentVolume", "", &format!("{}-{name}", settings.namespace));
            // The file's own come last, where they win.
            let options: Vec<&str> =
                ["nosuid", "nodev"].into_iter().chain(options.iter().map(String::as_str)).collect();
            let spec = json!({
                "accessModes": ["ReadWriteMany"],
                "capacity": { "storage": quantity::bytes(*size) },
                "persistentVolumeReclaimPolicy": "Retain",
                "storageClassName": "",
                "mountOptions": options,
                "nfs": { "server": server, "path": path },
            });
            let mut claim = claim(settings, &name, "ReadWriteMany", *size, Some(""));
            claim.body["spec"]["volumeName"] = json!(reference.name);
            let data = Some(format!("the way to {server}:{path}, whose files stay"));
            let volume = Object::new(&reference, json!({ "spec": spec }));
            vec![Object { data: data.clone(), ..volume }, Object { data, ..claim }]
        }
        Some(Volume::Existing(_) | Volume::Host) | None => Vec::new(),
    }
}

/// The helper asks for so little that it fits beside the workers, and goes to any node that the cluster may use.
pub fn helper(cluster: &str, settings: &Settings, name: &str) -> Object {
    let pod = Pod::placed(cluster, settings, &settings.management).with_volume(cluster, settings).with(json!({
        "metadata": { "labels": { HELPER: name } },
        "spec": {
            "tolerations": super::pod::worker_pool(settings).tolerations,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": HELPER_SECONDS,
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": false,
        },
        "container": {
            "name": "helper",
            "image": settings.helper_image,
            "command": ["sleep", HELPER_SECONDS.to_string()],
            "workingDir": SHARED,
            "resources": { "requests": { "cpu": "10m", "memory": "16Mi" }, "limits": { "cpu": "2", "memory": "1Gi" } },
        },
    }));
    Object::new(&Reference::new("v1", "Pod", &settings.namespace, name), pod.template()).owned_by(cluster)
}
