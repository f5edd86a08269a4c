//! The alerts, as a rule file of Prometheus.

use serde_json::json;

use super::Scope;
use crate::spec::monitoring::Settings;
use crate::{Problem, counted};

/// For a Prometheus of the cluster's own, whose external label `cluster` is the cluster's name.
pub fn rules(settings: &Settings) -> Result<String, Problem> {
    Scope { cluster: "[[ $externalLabels.cluster ]]", namespace: None }.alerts(settings, false)
}

impl Scope<'_> {
    /// With `stack_holds_gpus`, Prometheus sees the stack's pods and none of the jobs inside them.
    pub fn alerts(&self, settings: &Settings, stack_holds_gpus: bool) -> Result<String, Problem> {
        let (minutes, time) = (settings.idle_minutes, counted(settings.idle_minutes as usize, "minute"));
        let values = json!({ "idle_minutes": minutes, "idle_time": time, "stack_holds_gpus": stack_holds_gpus });
        self.fill(include_str!("templates/alerts.yaml.j2"), values)
    }
}
