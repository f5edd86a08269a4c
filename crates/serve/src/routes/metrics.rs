//! The same readings as the page has, in Prometheus's text format.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use inspan_core::State::{Degraded, Failed, Installing, Provisioning, Ready, Terminated};
use inspan_core::{Choice, JobState};
use inspan_engine::check::kept;

use super::Shared;
use super::clusters::views;
use crate::cluster::Cluster;
use crate::failure::Result;
use crate::model;

/// Well within Prometheus's usual limit of ten seconds.
const TIMEOUT: Duration = Duration::from_secs(3);

type Gauge = (&'static str, &'static str);

const STATE: Gauge = ("cluster_state", "1 for the state that the cluster is in");
const SEEN: Gauge = ("cluster_seen_timestamp_seconds", "When the cluster last answered");
const NODE_READY: Gauge = ("node_ready", "1 for a node that is ready");
const GPUS: Gauge = ("node_gpus", "The GPUs that the node has");
const ALLOCATED: Gauge = ("node_gpus_allocated", "The GPUs that Slurm has given to jobs");
const UTILIZATION: Gauge = ("node_gpu_utilization_ratio", "The mean utilisation of the node's GPUs");
const QUEUE: Gauge = ("queue_jobs", "The jobs that wait or run");
const SUSPECTS: Gauge = ("check_suspects", "The nodes that the latest check blames");
const CLUSTERS: Gauge = ("clusters", "The clusters that have not been taken down");

/// The lines of each gauge, which the format wants together.
#[derive(Default)]
struct Samples(BTreeMap<Gauge, String>);

impl Samples {
    fn add(&mut self, gauge: Gauge, labels: &[(&str, &str)], value: impl Display) {
        let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        let labels: Vec<String> = labels.iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        self.0.entry(gauge).or_default().push_str(&format!("inspan_{}{labels} {value}\n", gauge.0));
    }

    fn add_cluster(&mut self, cluster: &Arc<Cluster>, view: &model::Cluster) {
        let name = ("cluster", view.name.as_str());
        for state in [Provisioning, Installing, Ready, Degraded, Failed, Terminated] {
            self.add(STATE, &[name, ("state", state.word())], u8::from(view.state == state));
        }
        view.seen.iter().for_each(|seen| self.add(SEEN, &[name], seen));
        for node in &view.nodes {
            let labels = [name, ("node", &node.name)];
            self.add(NODE_READY, &labels, u8::from(node.state == Ready));
            self.add(GPUS, &labels, node.gpus);
            node.gpus_allocated.iter().for_each(|gpus| self.add(ALLOCATED, &labels, gpus));
            node.gpu_percent.iter().for_each(|percent| self.add(UTILIZATION, &labels, f64::from(*percent) / 100.0));
        }
        if matches!(view.state, Ready | Degraded) {
            cluster.watch_usage();
            let latest = cluster.watch_jobs().peek();
            for (jobs, _) in latest.value.iter().filter(|_| latest.failure.is_none()) {
                for state in [JobState::Pending, JobState::Running] {
                    let count = jobs.iter().filter(|job| job.state == state).count();
                    self.add(QUEUE, &[name, ("state", state.word())], count);
                }
            }
        }
        let whole = kept::whole(&cluster.store).unwrap_or_default().into_iter().take(1);
        let checks: Vec<_> = whole.chain(kept::partial(&cluster.store).unwrap_or_default()).collect();
        if !checks.is_empty() {
            let suspects: BTreeSet<&str> = checks.iter().flat_map(|check| check.nodes("suspects")).collect();
            self.add(SUSPECTS, &[name], suspects.len());
        }
    }
}

/// Gauges for Prometheus
#[utoipa::path(get, path = "/metrics", responses((status = 200, description = "The text format", content_type = "text/plain", body = String)))]
pub async fn get_metrics(State(app): Shared) -> Result<impl IntoResponse> {
    let (mut samples, mut views) = (Samples::default(), views(&app, TIMEOUT).await?);
    views.retain(|(_, view)| view.state != Terminated);
    samples.add(CLUSTERS, &[], views.len());
    views.iter().for_each(|(cluster, view)| samples.add_cluster(cluster, view));
    let described = |((name, help), lines): (Gauge, String)| {
        format!("# HELP inspan_{name} {help}.\n# TYPE inspan_{name} gauge\n{lines}")
    };
    let text: String = samples.0.into_iter().map(described).collect();
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}
