//! A job on plain Kubernetes: an indexed Job with one pod a node, and Services that name the pods.

pub mod admission;
pub mod output;
mod state;
pub mod workdir;

use serde_json::{Value, json};

use self::admission::Blockers;
pub use self::state::{
    CANCELLED, has_blockers, is_untidy, judge, obstacles, pods_of, stopped, submitted, with_live_pods,
};
use self::state::{INDEX, STOPPED, UNFINISHED};
use self::workdir::Workdir;
use super::pod::{socket_variables, worker_pool};
use super::preflight;
use super::shape::{Shape, open_to};
use crate::kubernetes::Node;
use crate::machines::stacks::k3s::{NODE_SETTINGS, RDMA};
use crate::objects::{Kind, Object, Pod, Reference, literal};
use crate::spec::kubernetes::Settings;
use crate::{Code, Problem, hostlist, jobs};

/// The label with a job's id, on all its parts.
pub const ID: &str = "inspan/job";
/// The annotation of a job that has parts which are of no use once it is over.
pub const UNTIDY: &str = "inspan/untidy";
const NAME: &str = "inspan/name";
const USER: &str = "inspan/user";
/// The annotation that names the jobs that one waits for.
const AFTER: &str = "inspan/after";
const QUEUE: &str = "kueue.x-k8s.io/queue-name";

#[derive(Clone)]
pub struct JobSpec<'a> {
    pub cluster: &'a str,
    pub settings: &'a Settings,
    pub id: &'a str,
    pub name: &'a str,
    /// The login on the machine that submits it, since Kubernetes does not say who made an object.
    pub user: Option<String>,
    pub image: &'a str,
    pub words: &'a [String],
    pub nodes: u32,
    /// Exactly these, unless it is empty.
    pub nodelist: &'a [String],
    pub gpus: u32,
    pub restarts: u32,
    /// Whether its watcher may end it.
    pub has_stall_timeout: bool,
    pub workdir: Option<Workdir>,
    /// Kueue's LocalQueue.
    pub queue: Option<String>,
    /// The image of the pod that keeps its output.
    pub keeper_image: Option<&'a str>,
}

pub fn kind() -> Kind {
    Kind::new("batch/v1", "Job")
}

fn queue_of(job: &Value) -> Option<&str> {
    job["metadata"]["labels"][QUEUE].as_str()
}

/// Of the namespace's LocalQueues, the one for jobs.
pub fn choose_queue(settings: &Settings, queues: &[&str]) -> Result<Option<String>, Problem> {
    let refusal = |cause: String| Err(Problem::preflight(cause, "name one of the namespace's LocalQueues in `queue`"));
    match (settings.queue.as_deref(), queues) {
        (Some(named), _) if !queues.contains(&named) => {
            refusal(format!("Kueue has no queue `{named}` in {}", settings.namespace))
        }
        (Some(only), _) | (None, &[only]) => Ok(Some(only.to_owned())),
        (None, []) => Ok(None),
        _ if queues.contains(&"default") => Ok(Some("default".to_owned())),
        _ => refusal(format!("Kueue has several queues in {}: {}", settings.namespace, queues.join(", "))),
    }
}

/// For a job on `count` of `nodes`, if as many have [`RDMA`]. RoCE works only where the adapters' addresses are.
pub fn with_rdma(settings: &Settings, nodes: &[&Node], count: u32, gpus: u32) -> Option<Settings> {
    let able = nodes.iter().filter(|node| node.labels[RDMA] == "true" && node.gpus() >= gpus).count();
    let patch = Pod::new(json!({
        "spec": {
            "nodeSelector": { RDMA: "true" },
            "volumes": [{ "name": "node-settings", "hostPath": { "path": NODE_SETTINGS, "type": "File" } }],
        },
        "container": {
            "env": [{ "name": "NVIDIA_MOFED", "value": "enabled" }],
            "securityContext": { "capabilities": { "add": ["IPC_LOCK"] } },
            "volumeMounts": [{ "name": "node-settings", "mountPath": NODE_SETTINGS, "readOnly": true }],
        },
    }));
    let worker_patches = settings.worker_patches.iter().cloned().chain([patch]).collect();
    (count > 1 && gpus > 0 && able >= count as usize).then(|| Settings {
        host_network: true,
        worker_patches,
        ..settings.clone()
    })
}

/// The nodes that jobs may have. Where some have GPUs, those are meant.
pub fn eligible<'a>(settings: &Settings, nodes: &'a [Node], gpus: Option<u32>) -> Vec<&'a Node> {
    let mut open = open_to(&worker_pool(settings), nodes);
    if gpus != Some(0) && open.iter().any(|node| node.gpus() > 0) {
        open.retain(|node| node.gpus() > 0);
    }
    open
}

/// "All that the nodes have" must not become none while their GPUs do not answer.
pub fn check_gpus_answer(eligible: &[&Node]) -> Result<(), Problem> {
    let silent = eligible.iter().filter(|node| node.gpus() == 0 && node.seems_to_have_gpus());
    let silent = hostlist::fold(silent.map(|node| &node.name));
    let fix = "see `inspan status`; to go without, add --gpus-per-node 0";
    let problem = Problem::new(Code::DoesNotFit, format!("{silent}: marked as having GPUs, but none is offered"), fix);
    if silent.is_empty() { Ok(()) } else { Err(problem) }
}

impl JobSpec<'_> {
    /// What the user's own variables may replace.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        // On the nodes' own network, two jobs may begin on one node.
        let of_id = self.id.bytes().fold(0, |sum, byte| (sum * 31 + u32::from(byte)) % 499);
        let offset = if self.settings.host_network { of_id } else { 0 };
        let mut variables = socket_variables(self.settings);
        variables.extend([
            ("WORLD_NODES", self.nodes.to_string()),
            ("GPUS_PER_NODE", self.gpus.to_string()),
            ("MASTER_ADDR", format!("{0}-0.{0}", self.id)),
            ("MASTER_PORT", (29500 + offset).to_string()),
        ]);
        variables.extend(self.restarts_after_stalls().then(|| ("INSPAN_RESTARTS", self.restarts.to_string())));
        variables
    }

    fn restarts_after_stalls(&self) -> bool {
        self.has_stall_timeout && self.restarts > 0
    }

    /// `nodes` are taken as empty, since a job may wait for another.
    pub fn check(&self, nodes: &[Node]) -> Result<(), Problem> {
        let spec = &self.pod_spec();
        let able = preflight::fit("the job's pods", spec, self.nodes, nodes, true)?;
        preflight::architecture(spec, &able).map_or(Ok(()), Err)
    }

    pub fn pod_spec(&self) -> Value {
        self.pod().template()["spec"].take()
    }

    fn part(&self, api_version: &str, kind: &str, suffix: &str, mut rest: Value) -> Object {
        rest["metadata"]["labels"][ID] = json!(self.id);
        let reference = Reference::new(api_version, kind, &self.settings.namespace, &format!("{}{suffix}", self.id));
        Object::new(&reference, rest).owned_by(self.cluster)
    }

    /// This Secret's data is to be the job's variables.
    pub fn environment(&self) -> Object {
        self.part("v1", "Secret", "", json!({}))
    }

    /// One names all its pods. The other names those that have started, for `peers.sh`.
    pub fn services(&self) -> Vec<Value> {
        let service = |(suffix, has_all): (&str, bool)| {
            let spec = json!({ "clusterIP": "None", "publishNotReadyAddresses": has_all, "selector": { ID: self.id } });
            self.part("v1", "Service", suffix, json!({ "spec": spec })).body
        };
        [("", true)].into_iter().chain((self.nodes > 1).then_some(("-started", false))).map(service).collect()
    }

    /// Stopped, until it is [`submitted`].
    pub fn job(&self, blockers: &Blockers) -> Object {
        let mut spec = json!({
            "suspend": true,
            "completionMode": "Indexed",
            "completions": self.nodes,
            "parallelism": self.nodes,
            // A pod that goes with its node is made again. One that fails by itself ends the job.
            "backoffLimit": self.restarts,
            "podFailurePolicy": { "rules": [
                { "action": "Count", "onPodConditions": [{ "type": "DisruptionTarget", "status": "True" }] },
                { "action": "FailJob", "onExitCodes": { "operator": "NotIn", "values": [0] } },
            ] },
            "template": self.pod().with(blockers.pod_fields(self.id)).template(),
        });
        if self.restarts_after_stalls() {
            // A stall ends every pod, and must count once.
            (spec["backoffLimit"], spec["backoffLimitPerIndex"]) = (json!(i32::MAX), json!(self.restarts));
            spec["maxFailedIndexes"] = json!(0);
            spec["podFailurePolicy"]["rules"][1]["onExitCodes"]["values"] = json!([0, 124]);
        }
        let annotations =
            json!({ NAME: self.name, USER: self.user, STOPPED: UNFINISHED, AFTER: blockers.names(), UNTIDY: "true" });
        let metadata = json!({ "annotations": annotations, "labels": { QUEUE: self.queue } });
        self.part("batch/v1", "Job", "", json!({ "metadata": metadata, "spec": spec }))
    }

    fn pod(&self) -> Pod {
        let Self { cluster, settings, id, .. } = *self;
        // Not every image has bash.
        let words =
            if let [line] = self.words { vec!["sh".into(), "-c".into(), line.clone()] } else { jobs::argv(self.words) };
        let copier = if self.keeper_image.is_some() {
            concat!(include_str!("answer-watcher.pl"), include_str!("copy-output.pl"))
        } else {
            ""
        };
        let command = ["sh", "-c", include_str!("task.sh"), "inspan", NODE_SETTINGS, copier];
        let command = command.into_iter().chain(words.iter().map(String::as_str));
        let rank = json!({ "fieldRef": { "fieldPath": format!("metadata.annotations['{INDEX}']") } });
        let is_listed =
            |node| json!({ "matchFields": [{ "key": "metadata.name", "operator": "In", "values": [node] }] });
        let terms: Vec<Value> = self.nodelist.iter().map(is_listed).collect();
        let listed = json!({ "nodeAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": terms } } });
        // Nobody may be following the job. Images of tens of gigabytes take much of the 45 minutes.
        let peers = json!({ "command": ["sh", "-c", include_str!("peers.sh"), "inspan", id, self.nodes.to_string(), "/dev/shm"] });
        let probe = json!({ "exec": peers, "periodSeconds": 60, "timeoutSeconds": 600, "failureThreshold": 45 });
        // Not an anti-affinity: the scheduler retries a pod at once only when a single term has held it back.
        let one_a_node = json!({
            "topologyKey": "kubernetes.io/hostname",
            "labelSelector": { "matchLabels": { ID: id } },
            "maxSkew": 1,
            "minDomains": self.nodes + 1,
            "whenUnsatisfiable": "DoNotSchedule",
        });
        Pod::worker(cluster, settings, &Shape { gpus: self.gpus, cpu: settings.cpu, memory: settings.memory })
            .with(json!({
                "metadata": { "labels": { ID: id } },
                "spec": { "restartPolicy": "Never", "subdomain": id, "affinity": (!terms.is_empty()).then_some(listed) },
                "container": {
                    "name": "task",
                    "image": self.image,
                    "command": command.map(literal).collect::<Vec<_>>(),
                    "env": [{ "name": "NODE_RANK", "valueFrom": rank }],
                    "livenessProbe": (self.nodes > 1).then_some(probe),
                    "envFrom": [{ "secretRef": { "name": id } }],
                },
            }))
            .with(self.workdir.as_ref().map_or(Value::Null, |workdir| workdir.pod_fields(id)))
            .with(self.copying_fields())
            .with(json!({ "spec": { "topologySpreadConstraints": [one_a_node] } }))
            .patched(settings)
    }
}
