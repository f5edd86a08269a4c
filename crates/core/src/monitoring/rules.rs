//! The alerts, as a rule file of Prometheus.

use serde_json::json;

use crate::spec::monitoring::Settings;
use crate::template::render;
use crate::{Problem, counted};

/// For a Prometheus of the cluster's own, whose external label `cluster` is the cluster's name.
pub fn rules(settings: &Settings) -> Result<String, Problem> {
    let (cluster, node) = ("[[ $externalLabels.cluster ]]", "[[ $labels.node ]]");
    let check = format!("inspan check {cluster} -w {node}");
    let fixes = json!({
        "drained": format!("{check} && inspan undrain {cluster} -w {node}"),
        "fault": check,
        "idle": null,
        "reach": format!("inspan exec {cluster} -w [[ or $labels.node $labels.seen_by ]] --"),
    });
    let values = json!({
        "cluster": cluster, "fixes": fixes, "own": "", "also": "", "copied": "", "labels": {}, "sources": null, "lacking": [],
        "idle_minutes": settings.idle_minutes, "idle_time": counted(settings.idle_minutes as usize, "minute"),
    });
    Ok(render(include_str!("templates/alerts.yaml.j2"), values)?.replace("[[", "{{").replace("]]", "}}"))
}
