//! The pod that takes a node's GPUs, the same for Ray, Slurm and plain jobs.

use serde_json::{Value, json};

use super::{GPU, SHARED, fabric, storage};
use crate::digest;
use crate::kubernetes::Shape;
use crate::objects::{OWNER, Pod, literal, merge, quantity};
use crate::spec::kubernetes::{Pool, Pull, Settings};

/// The annotation that tells a pod of an earlier template from a current one.
pub const TEMPLATE: &str = "inspan/template";

impl Pod {
    pub fn template(&self) -> Value {
        let mut spec = json!({ "containers": [self.container] });
        merge(&mut spec, &json!(self.spec));
        json!({ "metadata": self.metadata, "spec": spec })
    }

    /// Marked with a digest of itself and of `more`, which is whatever else its processes are started from.
    pub(super) fn stamped(self, more: &Value) -> Self {
        let stamp = digest::of(format!("{}{more}", self.parts()));
        self.with(json!({ "metadata": { "annotations": { TEMPLATE: stamp[..16] } } }))
    }

    /// Ours, on `pool`, with the pull secret.
    pub fn placed(cluster: &str, settings: &Settings, pool: &Pool) -> Self {
        Self::new(json!({
            "metadata": { "labels": { OWNER: cluster } },
            "spec": {
                "nodeSelector": Some(&pool.selector).filter(|selector| !selector.is_empty()),
                "tolerations": pool.tolerations,
                "imagePullSecrets": pull_secret(cluster, settings).map(|name| [json!({ "name": name })]),
            },
        }))
    }

    pub fn with_volume(self, cluster: &str, settings: &Settings) -> Self {
        let Some(volume) = storage::mounted(cluster, settings) else { return self };
        let container = json!({ "volumeMounts": [{ "name": "shared", "mountPath": SHARED }] });
        self.with(json!({ "spec": { "volumes": [volume] }, "container": container }))
            .with_env([("HF_HOME", format!("{SHARED}/huggingface"))])
    }

    pub(super) fn with_env<'a>(self, variables: impl IntoIterator<Item = (&'a str, String)>) -> Self {
        let env: Vec<Value> =
            variables.into_iter().map(|(name, value)| json!({ "name": name, "value": literal(&value) })).collect();
        self.with(json!({ "container": { "env": env } }))
    }

    /// The pod's network, its memory for sharing, and what it asks of a node. CPUs have no limit, which would throttle it.
    pub(super) fn sized(self, settings: &Settings, shape: &Shape) -> Self {
        let limits = json!({
            "memory": shape.memory.map(quantity::bytes),
            GPU: (shape.gpus > 0).then(|| shape.gpus.to_string()),
        });
        let mut requests = limits.clone();
        requests["cpu"] = json!(shape.cpu.map(quantity::count));
        let wanted = settings.shared_memory.filter(|size| shape.memory.is_none_or(|memory| *size <= memory));
        let size = wanted.or(shape.memory.map(|memory| memory / 2)).map(quantity::bytes);
        self.with(json!({
            "spec": {
                "hostNetwork": settings.host_network.then_some(true),
                "dnsPolicy": settings.host_network.then_some("ClusterFirstWithHostNet"),
                "volumes": [{ "name": "shared-memory", "emptyDir": { "medium": "Memory", "sizeLimit": size } }],
            },
            "container": {
                "resources": { "requests": requests, "limits": limits },
                "volumeMounts": [{ "name": "shared-memory", "mountPath": "/dev/shm" }],
            },
        }))
    }

    /// No two pods with these labels share a node.
    pub(super) fn apart_from(self, labels: Value) -> Self {
        let term = json!({ "labelSelector": { "matchLabels": labels }, "topologyKey": "kubernetes.io/hostname" });
        let rule = json!({ "requiredDuringSchedulingIgnoredDuringExecution": [term] });
        self.with(json!({ "spec": { "affinity": { "podAntiAffinity": rule } } }))
    }

    /// Still to be [patched](Self::patched).
    pub(super) fn worker(cluster: &str, settings: &Settings, shape: &Shape) -> Self {
        let runtime_class = settings.runtime_class.as_ref().filter(|_| shape.gpus > 0);
        Self::placed(cluster, settings, &worker_pool(settings))
            .with_volume(cluster, settings)
            .sized(settings, shape)
            .with(json!({ "spec": { "runtimeClassName": runtime_class } }))
            .with(fabric::attachments(cluster, settings))
    }

    pub(super) fn patched(self, settings: &Settings) -> Self {
        settings.worker_patches.iter().fold(self, |pod, patch| pod.with(patch.parts()))
    }
}

/// The workers' pool with what the file leaves unsaid.
pub fn worker_pool(settings: &Settings) -> Pool {
    let mut pool = settings.workers.clone();
    pool.selector.extend(settings.architecture.map(|kind| ("kubernetes.io/arch".to_owned(), kind.to_owned())));
    pool.tolerations.push(json!({ "key": GPU, "operator": "Exists", "effect": "NoSchedule" }));
    pool
}

/// Left alone, NCCL may choose one of the fabric's interfaces, which has no address.
pub(super) fn socket_variables(settings: &Settings) -> Vec<(&'static str, String)> {
    let interface = settings.interface.as_deref().or((!settings.host_network).then_some("eth0"));
    let both = |name: &str| ["NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME"].map(|variable| (variable, name.to_owned()));
    interface.into_iter().flat_map(both).collect()
}

pub(super) fn pull_secret(cluster: &str, settings: &Settings) -> Option<String> {
    Some(match settings.pull.as_ref()? {
        Pull::Existing(name) => name.clone(),
        Pull::Login { .. } => format!("{cluster}-registry"),
    })
}
