//! The `monitoring` section.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::environment::{Written, setting};
use super::kubernetes::{Selector, labels};
use super::{At, Fault, Setting, Target, number};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "MonitoringSection")]
pub(super) struct Section {
    /// The address that gets each alert as Alertmanager's JSON: {env: NAME} or {file: PATH}.
    webhook: Option<At<Written>>,
    /// The address of a Slack incoming webhook: {env: NAME} or {file: PATH}.
    slack: Option<At<Written>>,
    /// An address that is called each minute while the head works, for a service that notices silence: {env: NAME} or {file: PATH}.
    heartbeat: Option<At<Written>>,
    /// Minutes for which a job may leave its GPUs idle before an alert. Default: 30.
    idle_minutes: Option<At<u32>>,
    /// The most that the history may take on the head's disk, in GiB. Default: 10.
    disk_gib: Option<At<u32>>,
    /// On Kubernetes: the labels by which Prometheus selects rules. Default: what its `ruleSelector` asks for.
    #[schemars(extend("additionalProperties" = { "type": ["string", "number", "boolean"] }))]
    rule_labels: Option<Selector>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Settings {
    /// These three are never plain values.
    pub webhook: Option<Setting>,
    pub slack: Option<Setting>,
    pub heartbeat: Option<Setting>,
    pub idle_minutes: u32,
    pub disk_gib: u32,
    pub rule_labels: BTreeMap<String, String>,
}

pub(super) fn validate(written: &At<Section>, target: &Target) -> Result<Settings, Fault> {
    let section = &written.value;
    if matches!(target, Target::Slurm(_)) {
        return Err(written.refuse("`monitoring` needs root, and on an existing Slurm inspan has none", "remove it"));
    }
    let of_our_own = [&section.webhook, &section.slack, &section.heartbeat].map(|key| key.as_ref().map(At::place));
    let of_our_own = of_our_own.into_iter().chain([section.disk_gib.as_ref().map(At::place)]).flatten().next();
    if let Some(place) = of_our_own.filter(|_| target.is_kubernetes()) {
        let cause = "on Kubernetes, the Prometheus and Alertmanager are the cluster's own";
        return Err(place.refuse(cause, "remove this key, and set it there; `monitoring: {}` gives them the rules"));
    }
    if let Some(label) =
        section.rule_labels.iter().flat_map(BTreeMap::values).next().filter(|_| !target.is_kubernetes())
    {
        return Err(label.refuse("`rule_labels` is for a Prometheus operator, and machines have none", "remove it"));
    }
    let address = |at: &At<Written>| match setting("address", at)? {
        Setting::Value(_) => {
            Err(at.refuse("such an address is a secret, and does not belong here", "write {env: NAME} or {file: PATH}"))
        }
        named => Ok(named),
    };
    Ok(Settings {
        webhook: section.webhook.as_ref().map(address).transpose()?,
        slack: section.slack.as_ref().map(address).transpose()?,
        heartbeat: section.heartbeat.as_ref().map(address).transpose()?,
        idle_minutes: number("idle_minutes", &section.idle_minutes, 1..=10_080)?.unwrap_or(30),
        disk_gib: number("disk_gib", &section.disk_gib, 1..=10_000)?.unwrap_or(10),
        rule_labels: labels(&section.rule_labels)?,
    })
}
