//! How a resource that exists differs from the file, in ways that no update can fix.

use std::fmt::Display;

use serde_json::Value;

use super::super::command::BETA_APIS;
use super::super::observation::Found;
use super::super::resource::Spec;
use super::Nodes;
use crate::objects::{leaf, list, number, text};
use crate::spec::gke::Settings;

fn reservation(pool: &Value) -> Option<&str> {
    pool["config"]["reservationAffinity"]["values"][0].as_str()
}

pub fn nodes_of(pool: &Found, count: i64) -> Nodes {
    let machine = text(&pool.body["config"]["machineType"]).to_owned();
    Nodes { machine, count, reservation: reservation(pool.body).map(Into::into) }
}

/// Each reads as in "machine e2-standard-4 -> e2-standard-8".
pub fn differences(settings: &Settings, spec: &Spec, body: &Value) -> Vec<String> {
    let mut all = Vec::new();
    let mut compare = |what: &str, is: &dyn Display, should_be: &dyn Display| {
        let (is, should_be) = (is.to_string(), should_be.to_string());
        let or_none = |value: &str| if value.is_empty() { "none".to_owned() } else { value.to_owned() };
        if is != should_be {
            all.push(format!("{what} {} -> {}", or_none(&is), or_none(&should_be)));
        }
    };
    match spec {
        Spec::Network { .. } | Spec::Firewall { .. } | Spec::Policy { .. } => {}
        Spec::Subnet { range, .. } => compare("range", &text(&body["ipCidrRange"]), range),
        Spec::Filestore(filestore) => {
            compare("tier", &text(&body["tier"]).to_lowercase().replace('_', "-"), &filestore.tier);
            compare("network", &leaf(&body["networks"][0]["network"]), &settings.network);
            if let Some(size) = number(&body["fileShares"][0]["capacityGb"]).filter(|size| *size > filestore.size_gib) {
                compare("size_gib", &size, &filestore.size_gib);
            }
        }
        Spec::Cluster => {
            compare("network", &leaf(&body["network"]), &settings.network);
            if let Some(subnet) = &settings.subnet {
                compare("subnet", &leaf(&body["subnetwork"]), subnet);
            }
            let enabled = list(&body["enableK8sBetaApis"]["enabledApis"]);
            if settings.needs_beta_apis() && !BETA_APIS.iter().all(|api| enabled.iter().any(|found| found == api)) {
                compare("DRA's beta APIs", &"off", &"on");
            }
        }
        Spec::Pool(pool) => {
            let config = &body["config"];
            compare("machine", &text(&config["machineType"]), &pool.machine);
            compare("disk_gib", &number(&config["diskSizeGb"]).unwrap_or(pool.disk_gib), &pool.disk_gib);
            let account = config["serviceAccount"].as_str().unwrap_or("default");
            compare("service account", &account, &settings.service_account.as_deref().unwrap_or("default"));
            if pool.has_gpus {
                compare("reservation", &reservation(body).unwrap_or_default(), &settings.reservation);
            }
        }
    }
    all
}
