//! What Ray's dashboard says of its jobs and nodes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Job, JobState, default_name};
use crate::tail;

/// The most that Ray takes as a working folder.
pub const MAX_WORKDIR_BYTES: u64 = 100 << 20;

#[derive(Debug, Clone, Copy)]
pub struct Answer<'a> {
    pub status: u16,
    pub body: &'a str,
}

impl<'a> Answer<'a> {
    /// From what `ray_http` printed.
    pub fn parse(text: &'a str) -> Option<Self> {
        let status = text.strip_prefix("HTTP/")?.split(' ').nth(1)?.parse().ok()?;
        let body = text.split_once("\r\n\r\n").or(text.split_once("\n\n")).map_or("", |(_, body)| body);
        Some(Self { status, body })
    }

    pub fn json<T: DeserializeOwned>(self) -> Result<T, String> {
        serde_json::from_str(self.body).ok().filter(|_| self.status == 200).ok_or_else(|| self.complaint())
    }

    pub fn complaint(self) -> String {
        format!("Ray answered {}: {}", self.status, tail(self.body, 1))
    }
}

/// Only what is needed: the rest holds the job's secrets.
#[derive(Debug, Clone, Deserialize)]
pub struct RayJob {
    submission_id: Option<String>,
    pub(super) job_id: Option<String>,
    status: String,
    entrypoint: Option<String>,
    message: Option<String>,
    driver_exit_code: Option<i32>,
    metadata: Option<Value>,
    /// Milliseconds since 1970.
    pub start_time: Option<i64>,
    end_time: Option<i64>,
}

impl RayJob {
    /// False for a driver that connected by itself.
    pub fn is_submitted(&self) -> bool {
        self.submission_id.is_some()
    }

    pub fn job(&self) -> Job {
        let state = match self.status.as_str() {
            "PENDING" => JobState::Pending,
            "SUCCEEDED" => JobState::Succeeded,
            "FAILED" => JobState::Failed,
            "STOPPED" => JobState::Cancelled,
            _ => JobState::Running,
        };
        let exit_code = self.driver_exit_code.map(|code| if code < 0 { 128 - code.max(-127) } else { code });
        let is_unexplained = state == JobState::Failed && exit_code.is_none();
        let message = self.message.as_deref().filter(|_| is_unexplained).unwrap_or_default();
        let given = |key: &str| self.metadata.as_ref()?[key].as_str().map(|text| tail(text, 1));
        let submitted = self.start_time.map(|time| time / 1000);
        Job {
            id: self.submission_id.clone().or(self.job_id.clone()).unwrap_or_default(),
            name: given("job_name").unwrap_or_else(|| default_name(self.entrypoint.as_slice())),
            state,
            exit_code: exit_code.filter(|_| state != JobState::Cancelled),
            detail: tail(message, 1),
            user: given("user"),
            submitted,
            started: submitted.filter(|_| state != JobState::Pending),
            ended: self.end_time.filter(|_| state.is_over()).map(|time| time / 1000),
            ..Job::default()
        }
    }
}

/// The ids of the jobs and drivers that have not ended.
pub fn unfinished(jobs: &[RayJob]) -> Vec<String> {
    super::unfinished(jobs.iter().map(RayJob::job))
}

/// What is asked of Ray to learn who holds GPUs, in the order of [`Holdings::parse`].
pub const HOLDERS: [(&str, &str); 3] = [("actors", "ALIVE"), ("tasks", "RUNNING"), ("placement_groups", "CREATED")];

/// The GPUs that each job has now, by Ray's numbers for the job and for the node.
#[derive(Debug, Default)]
pub struct Holdings(BTreeMap<String, BTreeMap<String, f64>>);

impl Holdings {
    pub fn parse(answers: [Answer; 3]) -> Option<Self> {
        let rows = |answer: Answer| answer.json::<Value>().ok()?["data"]["result"]["result"].as_array().cloned();
        let [actors, tasks, groups] = answers.map(rows);
        let mut held = Self::default();
        let mut add = |job: &Value, node: &Value, resources: &Value| {
            let (job, node) = (job.as_str()?.to_owned(), node.as_str()?.to_owned());
            *held.0.entry(job).or_default().entry(node).or_default() += resources["GPU"].as_f64().unwrap_or_default();
            Some(())
        };
        // What runs in a placement group asks for the group's resources, and not for "GPU".
        for worker in actors?.iter().chain(tasks?.iter().filter(|task| task["type"] == "NORMAL_TASK")) {
            add(&worker["job_id"], &worker["node_id"], &worker["required_resources"]);
        }
        for group in groups? {
            for bundle in group["bundles"].as_array().into_iter().flatten() {
                add(&group["creator_job_id"], &bundle["node_id"], &bundle["unit_resources"]);
            }
        }
        Some(held)
    }

    /// How many nodes and GPUs. A driver that has nothing else still has its node.
    pub fn of(&self, number: Option<&str>) -> (u32, u32) {
        let nodes = number.and_then(|number| self.0.get(number));
        (
            nodes.map_or(1, |nodes| nodes.len() as u32),
            nodes.map_or(0.0, |nodes| nodes.values().sum::<f64>()).ceil() as u32,
        )
    }
}

/// Whether this is the class of an actor that Ray's libraries keep for their own books.
pub fn is_helper(class: &str) -> bool {
    let helpers = ["_StatsActor", "_Autoscaling", "AutoscalingRequester", "ActorLocationTracker", "TrainStateActor"];
    helpers.iter().any(|helper| class.starts_with(helper))
}

/// From the answer to `/api/v0/actors`: those that have outlived their jobs. `None` unless the list is whole.
pub fn detached_actors(answer: Answer, jobs: &[RayJob]) -> Option<Vec<String>> {
    let value: Value = answer.json().ok()?;
    let list = &value["data"]["result"];
    let unfinished: Vec<_> =
        jobs.iter().filter(|job| !job.job().state.is_over()).map(|job| job.job_id.as_deref()).collect();
    let name = |actor: &Value| {
        let class = actor["class_name"].as_str().unwrap_or_default();
        let name = actor["name"].as_str().filter(|name| !name.is_empty()).unwrap_or(class);
        let has_job = class == "JobSupervisor" || unfinished.contains(&actor["job_id"].as_str());
        (!has_job && !is_helper(class)).then(|| format!("actor {}", tail(name, 1)))
    };
    let actors: Vec<String> = list["result"].as_array()?.iter().filter_map(name).collect();
    (!actors.is_empty() || list["num_after_truncation"].as_u64() >= list["total"].as_u64()).then_some(actors)
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RayNode {
    pub address: String,
    pub gpus: u32,
}

/// From the answer to `/api/v0/nodes` with details, one for each address.
///
/// A killed raylet stays alive for Ray until it has missed its health checks, and its successor can join sooner.
pub fn living_nodes(answer: Answer) -> Result<Vec<RayNode>, String> {
    let value: Value = answer.json()?;
    let nodes = value["data"]["result"]["result"].as_array().ok_or_else(|| answer.complaint())?;
    let mut living: Vec<&Value> = nodes.iter().filter(|node| node["state"] == "ALIVE").collect();
    living.sort_by_key(|node| node["start_time_ms"].as_u64());
    let newest: BTreeMap<&str, &Value> =
        living.into_iter().map(|node| (node["node_ip"].as_str().unwrap_or_default(), node)).collect();
    let gpus = |node: &Value| node["resources_total"]["GPU"].as_f64().unwrap_or_default() as u32;
    let node = |(address, node): (&str, &Value)| RayNode { address: address.to_owned(), gpus: gpus(node) };
    Ok(newest.into_iter().map(node).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_restarted_node_counts_once_and_as_it_is_now() {
        fn node(ip: &str, state: &str, start: u64, gpus: u32) -> Value {
            json!({"node_ip": ip, "state": state, "start_time_ms": start, "resources_total": {"GPU": gpus}})
        }
        let mut nodes = [
            node("10.0.0.1", "ALIVE", 1, 8),
            node("10.0.0.2", "ALIVE", 2, 7),
            node("10.0.0.2", "ALIVE", 3, 8),
            node("10.0.0.3", "DEAD", 4, 8),
        ];
        let expected = ["10.0.0.1", "10.0.0.2"].map(|address| RayNode { address: address.into(), gpus: 8 });
        for _ in 0..2 {
            let body = json!({"data": {"result": {"result": nodes}}}).to_string();
            assert_eq!(living_nodes(Answer { status: 200, body: &body }).unwrap(), expected);
            nodes.reverse();
        }
    }
}
