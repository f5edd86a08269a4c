//! What Ray's dashboard answers.

use serde_json::{Value, json};

use crate::world::{JOB, Load};

pub fn job(status: &str) -> Value {
    json!({ "submission_id": JOB, "job_id": "02000000", "status": status, "entrypoint": "python train.py" })
}

/// The body for a path without its query. An idle Ray still lists the job that has ended.
pub fn answer(path: &str, load: Load) -> Option<Value> {
    let list = |all: Vec<Value>| json!({ "data": { "result": { "total": all.len(), "num_after_truncation": all.len(), "result": all } } });
    let node =
        |host| json!({ "node_ip": format!("192.168.0.{host}"), "state": "ALIVE", "resources_total": { "GPU": 2 } });
    let job = job(if load == Load::Idle { "SUCCEEDED" } else { "RUNNING" });
    match path {
        "/api/jobs/" => Some(json!([job])),
        "/api/v0/actors" => Some(list(Vec::new())),
        "/api/v0/nodes" => Some(list(vec![node(1), node(2)])),
        _ if path == format!("/api/jobs/{JOB}") => Some(job),
        _ if path == format!("/api/jobs/{JOB}/logs") => Some(json!({ "logs": "first line\n" })),
        _ => None,
    }
}

/// As `ray_http` prints it.
pub fn printed(path: &str, load: Load) -> String {
    format!("HTTP/1.0 200 OK\r\n\r\n{}\n", answer(path, load).unwrap())
}
