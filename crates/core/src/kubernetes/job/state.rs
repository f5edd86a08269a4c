//! What state a Job is in, what keeps it from starting, and how it is stopped.

use serde_json::{Value, json};

use super::{AFTER, ID, NAME, UNTIDY, USER, queue_of};
use crate::jobs::{Job, JobState};
use crate::kubernetes::health::{A_MOMENT, PodSnapshot, Trouble, gpus};
use crate::objects::{condition, has_finished, holds, list, name, text};
use crate::printable;

/// The annotation that says why inspan stopped a job: [`CANCELLED`], [`UNFINISHED`], or what kept it from starting.
pub(super) const STOPPED: &str = "inspan/stopped";
pub const CANCELLED: &str = "cancelled";
pub(super) const UNFINISHED: &str = "its submission did not finish";
pub(super) const INDEX: &str = "batch.kubernetes.io/job-completion-index";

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

/// The patch that stops a job. Suspending ends its pods and keeps the Job, which says why.
pub fn stopped(job: &Value, why: &str) -> Value {
    // Kueue would resume it, and frees its quota only when it has finished.
    let spec = match queue_of(job) {
        Some(_) => json!({ "parallelism": 0, "activeDeadlineSeconds": 1 }),
        None => json!({ "suspend": true }),
    };
    json!({ "metadata": { "annotations": { STOPPED: why } }, "spec": spec })
}

/// The patch that ends a job's submission.
pub fn submitted(job: &Value) -> Value {
    let spec = if queue_of(job).is_some() { json!({}) } else { json!({ "suspend": false }) };
    json!({ "metadata": { "annotations": { STOPPED: null } }, "spec": spec })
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
        let nodes = object["spec"]["completions"].as_u64().map(|nodes| nodes as u32);
        Job {
            id,
            name,
            state,
            exit_code,
            detail: printable(detail),
            user: annotations[USER].as_str().map(printable),
            nodes,
            nodelist: pods.iter().filter_map(|pod| pod["spec"]["nodeName"].as_str()).map(printable).collect(),
            gpus: nodes.map(|nodes| nodes.saturating_mul(gpus(&object["spec"]["template"]))),
            folder: None,
            submitted,
            started: pods
                .iter()
                .filter_map(|pod| seconds(&pod["status"]["startTime"]))
                .min()
                .filter(|_| state != JobState::Pending),
            ended,
        }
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
            let detail = turn(object, &pods).or(trouble).or_else(|| creation_failure(object, snapshot));
            job(JobState::Pending, None, &detail.unwrap_or_default())
        }
    }
}

/// Whose turn it waits for.
fn turn(object: &Value, pods: &[&Value]) -> Option<String> {
    if let Some(queue) = queue_of(object).filter(|_| object["spec"]["suspend"] == true) {
        return Some(format!("Kueue has not admitted it from the queue {queue}"));
    }
    let after = object["metadata"]["annotations"][AFTER].as_str()?;
    let is_unplaced = !pods.is_empty() && pods.iter().all(|pod| pod["spec"]["nodeName"].is_null());
    is_unplaced.then(|| format!("there is no room for all of it beside {after}"))
}

pub fn has_blockers(object: &Value) -> bool {
    object["metadata"]["annotations"][AFTER].is_string()
}

/// Whether it is over, and still has parts that served only its run. Another operator may be submitting it right now.
pub fn is_untidy(object: &Value, job: &Job) -> bool {
    job.state.is_over() && job.detail != UNFINISHED && object["metadata"]["annotations"][UNTIDY].is_string()
}
