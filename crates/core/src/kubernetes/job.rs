//! A job on plain Kubernetes: an indexed Job with one pod a node, and Services that name the pods.

use serde_json::{Value, json};

use super::health::{A_MOMENT, PodSnapshot, Trouble};
use super::pod::{socket_variables, worker_pool};
use super::preflight;
use super::shape::{Shape, open_to};
use crate::jobs::{self, Job, JobState};
use crate::kubernetes::Node;
use crate::objects::{Kind, Object, Pod, Reference, condition, has_finished, holds, list, literal, name, text};
use crate::spec::kubernetes::Settings;
use crate::{Code, Problem, hostlist, printable};

/// The label with a job's id, on all its parts.
pub const ID: &str = "inspan/job";
/// The annotation that says why inspan stopped a job: [`CANCELLED`], or what kept it from starting.
const STOPPED: &str = "inspan/stopped";
pub const CANCELLED: &str = "cancelled";
/// A Secret holds 1 MiB.
pub const MAX_WORKDIR_BYTES: u64 = 1000 << 10;
pub const WORKDIR_KEY: &str = "work.tar.gz";
const NAME: &str = "inspan/name";
const INDEX: &str = "batch.kubernetes.io/job-completion-index";

pub struct JobSpec<'a> {
    pub cluster: &'a str,
    pub settings: &'a Settings,
    pub id: &'a str,
    pub name: &'a str,
    pub image: &'a str,
    pub words: &'a [String],
    pub nodes: u32,
    /// Exactly these, unless it is empty.
    pub nodelist: &'a [String],
    pub gpus: u32,
    pub has_workdir: bool,
    pub restarts: u32,
}

pub fn kind() -> Kind {
    Kind::new("batch/v1", "Job")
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
        let mut variables = socket_variables(self.settings);
        variables.extend([
            ("WORLD_NODES", self.nodes.to_string()),
            ("GPUS_PER_NODE", self.gpus.to_string()),
            ("MASTER_ADDR", format!("{0}-0.{0}", self.id)),
            ("MASTER_PORT", "29500".to_owned()),
            ("PYTHONUNBUFFERED", "1".to_owned()),
        ]);
        variables
    }

    /// `nodes` are taken as empty, since a job may wait for another.
    pub fn check(&self, nodes: &[Node]) -> Result<(), Problem> {
        let spec = &self.pod().template()["spec"];
        let able = preflight::fit("the job's pods", spec, self.nodes, nodes, true)?;
        preflight::architecture(spec, &able).map_or(Ok(()), Err)
    }

    fn part(&self, api_version: &str, kind: &str, suffix: &str, mut rest: Value) -> Object {
        rest["metadata"]["labels"] = json!({ ID: self.id });
        let reference = Reference::new(api_version, kind, &self.settings.namespace, &format!("{}{suffix}", self.id));
        Object::new(&reference, rest).owned_by(self.cluster)
    }

    /// This Secret's data is to be the job's variables.
    pub fn environment(&self) -> Object {
        self.part("v1", "Secret", "", json!({}))
    }

    /// This Secret's data is to be the working folder, under [`WORKDIR_KEY`].
    pub fn archive(&self) -> Object {
        self.part("v1", "Secret", "-work", json!({}))
    }

    /// One names all its pods. The other names those that have started, for `peers.sh`.
    pub fn services(&self) -> Vec<Value> {
        let service = |(suffix, has_all): (&str, bool)| {
            let spec = json!({ "clusterIP": "None", "publishNotReadyAddresses": has_all, "selector": { ID: self.id } });
            self.part("v1", "Service", suffix, json!({ "spec": spec })).body
        };
        [("", true)].into_iter().chain((self.nodes > 1).then_some(("-started", false))).map(service).collect()
    }

    pub fn job(&self) -> Object {
        let spec = json!({
            "completionMode": "Indexed",
            "completions": self.nodes,
            "parallelism": self.nodes,
            // A pod that goes with its node is made again. One that fails by itself ends the job.
            "backoffLimit": self.restarts,
            "podFailurePolicy": { "rules": [
                { "action": "Count", "onPodConditions": [{ "type": "DisruptionTarget", "status": "True" }] },
                { "action": "FailJob", "onExitCodes": { "operator": "NotIn", "values": [0] } },
            ] },
            "template": self.pod().template(),
        });
        self.part("batch/v1", "Job", "", json!({ "metadata": { "annotations": { NAME: self.name } }, "spec": spec }))
    }

    fn pod(&self) -> Pod {
        let Self { cluster, settings, id, .. } = *self;
        // Not every image has bash.
        let words =
            if let [line] = self.words { vec!["sh".into(), "-c".into(), line.clone()] } else { jobs::argv(self.words) };
        let command =
            ["sh", "-c", include_str!("scripts/task.sh"), "inspan"].into_iter().chain(words.iter().map(String::as_str));
        let rank = json!({ "fieldRef": { "fieldPath": format!("metadata.annotations['{INDEX}']") } });
        let is_listed =
            |node| json!({ "matchFields": [{ "key": "metadata.name", "operator": "In", "values": [node] }] });
        let terms: Vec<Value> = self.nodelist.iter().map(is_listed).collect();
        let listed = json!({ "nodeAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": terms } } });
        let workdir = json!({
            "spec": { "volumes": [
                { "name": "parcel", "secret": { "secretName": format!("{id}-work") } },
                { "name": "work", "emptyDir": {} },
            ] },
            "container": { "volumeMounts": [
                { "name": "parcel", "mountPath": "/inspan/parcel" },
                { "name": "work", "mountPath": "/inspan/own" },
            ] },
        });
        // Nobody may be following the job. Images of tens of gigabytes take much of the 45 minutes.
        let peers = json!({ "command": ["sh", "-c", include_str!("scripts/peers.sh"), "inspan", id, self.nodes.to_string(), "/dev/shm"] });
        let probe = json!({ "exec": peers, "periodSeconds": 60, "timeoutSeconds": 600, "failureThreshold": 45 });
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
            .with(if self.has_workdir { workdir } else { Value::Null })
            .apart_from(json!({ ID: id }))
            .patched(settings)
    }
}

/// In the order of their ranks.
pub fn pods_of<'a>(id: &str, snapshot: &'a PodSnapshot) -> Vec<&'a Value> {
    let mut pods: Vec<&Value> = snapshot.pods.iter().filter(|pod| pod["metadata"]["labels"][ID] == id).collect();
    pods.sort_by_key(|pod| text(&pod["metadata"]["annotations"][INDEX]).parse::<u32>().ok());
    pods
}

/// The ids of the jobs that have a pod which has not finished.
pub fn with_live_pods(snapshot: &PodSnapshot) -> Vec<String> {
    let live = snapshot.pods.iter().filter(|pod| !has_finished(pod));
    live.filter_map(|pod| pod["metadata"]["labels"][ID].as_str()).map(Into::into).collect()
}

/// The patch that stops a job for a reason, or lets it go. Suspending ends its pods and keeps the Job, which says why.
pub fn stopped(why: Option<&str>) -> Value {
    json!({ "metadata": { "annotations": { STOPPED: why } }, "spec": { "suspend": why.is_some() } })
}

/// What keeps a pending job from starting. Having no room or quota is left out: that is how it waits its turn.
pub fn obstacles(object: &Value, snapshot: &PodSnapshot) -> Vec<Trouble> {
    let placed = pods_of(name(object), snapshot).into_iter().filter(|pod| pod["spec"]["nodeName"].is_string());
    let refusal = creation_failure(object, snapshot).filter(|said| !said.contains("exceeded quota"));
    let refusal = refusal.map(|reason| Trouble::new(name(object), reason, A_MOMENT));
    let is_pending = judge(object, snapshot).state == JobState::Pending;
    placed.filter_map(|pod| snapshot.trouble(pod)).chain(refusal).filter(|_| is_pending).collect()
}

fn creation_failure(object: &Value, snapshot: &PodSnapshot) -> Option<String> {
    let is_about_it = |event: &Value| event["involvedObject"]["uid"] == object["metadata"]["uid"];
    let is_short = (pods_of(name(object), snapshot).len() as u64) < object["spec"]["parallelism"].as_u64()?;
    snapshot.warning(|event| is_short && is_about_it(event) && event["reason"] == "FailedCreate")
}

pub fn judge(object: &Value, snapshot: &PodSnapshot) -> Job {
    let (annotations, pods) = (&object["metadata"]["annotations"], pods_of(name(object), snapshot));
    let endings = pods.iter().flat_map(|pod| list(&pod["status"]["containerStatuses"]).first());
    let failures = endings
        .map(|container| &container["state"]["terminated"])
        .filter(|ending| ending["exitCode"].as_i64().is_some_and(|code| code != 0));
    let first = failures.min_by_key(|ending| (text(&ending["finishedAt"]), ending["exitCode"].as_i64()));
    let started = pods.iter().filter(|pod| pod["status"]["phase"] != "Pending").count();
    let seconds = |time: &Value| text(time).parse().ok().map(jiff::Timestamp::as_second);
    let changes = list(&object["status"]["conditions"]).iter().map(|condition| &condition["lastTransitionTime"]);
    let (submitted, changed) = (seconds(&object["metadata"]["creationTimestamp"]), changes.filter_map(seconds).max());
    let job = |state: JobState, exit_code, detail: &str| {
        let (id, name) = (name(object).to_owned(), printable(text(&annotations[NAME])));
        let ended = changed.filter(|_| state.is_over());
        Job { id, name, state, exit_code, detail: printable(detail), submitted, ended }
    };
    match annotations[STOPPED].as_str() {
        _ if holds(object, "Complete") => job(JobState::Succeeded, Some(0), ""),
        Some(_) if pods.iter().any(|pod| pod["status"]["phase"] == "Running") => job(JobState::Running, None, ""),
        Some(CANCELLED) => job(JobState::Cancelled, None, ""),
        Some(why) => job(JobState::Failed, None, why),
        None if holds(object, "Failed") || holds(object, "FailureTarget") => {
            let detail = match first {
                Some(ending) if ending["reason"] == "OOMKilled" => "it ran out of memory",
                Some(ending) if ending["reason"] == "Error" => "",
                Some(ending) => text(&ending["message"]),
                None => text(&condition(object, "Failed")["message"]),
            };
            job(JobState::Failed, first.and_then(|ending| ending["exitCode"].as_i64()).map(|code| code as i32), detail)
        }
        None if Some(started as u64) >= object["spec"]["parallelism"].as_u64() => job(JobState::Running, None, ""),
        None => {
            let trouble = pods.iter().find_map(|pod| snapshot.trouble(pod)).map(|trouble| trouble.reason);
            job(JobState::Pending, None, &trouble.or_else(|| creation_failure(object, snapshot)).unwrap_or_default())
        }
    }
}

/// How far one pod's log has been read. Kubernetes resumes a log by the second, so lines come twice.
#[derive(Debug, Clone, Default)]
pub struct Cursor {
    /// The time of the last line, to the nanosecond.
    time: String,
    /// How many lines had that very time.
    lines: usize,
}

impl Cursor {
    pub fn second(&self) -> Option<String> {
        self.time.split_once('.').map(|(second, _)| format!("{second}Z"))
    }

    /// The new lines of a log with timestamps, each with its own. One that has no end yet waits, unless `is_whole`.
    pub fn advance<'a>(&mut self, log: &'a str, is_whole: bool) -> Vec<(&'a str, &'a str)> {
        let lines = log.split_inclusive('\n').filter(|line| is_whole || line.ends_with('\n'));
        let (mut new, mut repeats) = (Vec::new(), self.lines);
        for (time, line) in lines.filter_map(|line| line.split_once(' ')) {
            if time == self.time && repeats > 0 {
                repeats -= 1;
            } else if time >= self.time.as_str() && time.starts_with(|c: char| c.is_ascii_digit()) {
                (self.lines, repeats) = (if time == self.time { self.lines + 1 } else { 1 }, 0);
                time.clone_into(&mut self.time);
                new.push((time, line));
            }
        }
        new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_that_is_read_again_gives_each_line_once() {
        let mut cursor = Cursor::default();
        let mut read = |log, is_whole| cursor.advance(log, is_whole).iter().map(|(_, line)| *line).collect::<String>();
        assert_eq!(read("1.1Z a\n1.2Z b\n1.2Z c", false), "a\nb\n");
        assert_eq!(read("1.1Z a\n1.2Z b\n1.2Z c\n1.3Z d", true), "c\nd");
        assert_eq!(read("1.2Z b\n1.2Z c\n1.3Z d", true), "");
    }
}
