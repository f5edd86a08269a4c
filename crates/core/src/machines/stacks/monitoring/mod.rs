//! The add-on `monitoring`, beside any stack: the distribution's Prometheus, Alertmanager and node exporter, and the
//! scripts that feed them.

mod collectors;
mod services;

use std::collections::BTreeSet;

use super::base::team;
use crate::machines::{File, Fleet, Node, Resource, file_id};
use crate::monitoring::TOKEN_PATH;
use crate::secret::{Secret, Shape};
use crate::spec::Setting;
use crate::spec::monitoring::Settings;
use crate::{Cluster, Problem};

const FOLDER: &str = "/etc/inspan/monitoring";
const TOKEN: Secret = Secret { name: "monitoring_token", shape: Shape::Random(32) };
/// For `users`. Only Prometheus takes it, where nothing can be changed.
const READER_TOKEN: Secret = Secret { name: "monitoring_reader", shape: Shape::Random(32) };
/// Each is also the name of its program and of its unit.
const PACKAGES: [&str; 3] = ["prometheus-node-exporter", "prometheus", "prometheus-alertmanager"];

/// Each address that alerts go to, as a secret of the head's, and where the operator's machine has it.
pub fn receivers(settings: &Settings) -> impl Iterator<Item = (Secret, &Setting)> {
    let named = [("webhook", &settings.webhook), ("slack", &settings.slack), ("heartbeat", &settings.heartbeat)];
    named.into_iter().filter_map(|(name, setting)| Some((Secret { name, shape: Shape::Address }, setting.as_ref()?)))
}

pub(super) fn secrets(cluster: &Cluster) -> impl Iterator<Item = Secret> {
    let own = [TOKEN].into_iter().chain((!cluster.users.is_empty()).then_some(READER_TOKEN));
    cluster.monitoring.iter().flat_map(move |settings| receivers(settings).map(|(secret, _)| secret).chain(own.clone()))
}

fn packages_of(node: &Node) -> &'static [&'static str] {
    if node.is_head() { &PACKAGES } else { &PACKAGES[..1] }
}

pub(super) fn packages(fleet: &Fleet, node: &Node) -> BTreeSet<String> {
    let names = packages_of(node).iter().chain(node.is_head().then_some(&"python3"));
    names.filter(|_| fleet.cluster.monitoring.is_some()).map(|name| (*name).to_owned()).collect()
}

fn muzzle(package: &str) -> File {
    super::base::unit_file(&format!("{package}.service.d/inspan.conf"), include_str!("templates/muzzle.conf"))
}

pub(super) fn before_packages(fleet: &Fleet) -> impl Iterator<Item = String> {
    PACKAGES.iter().filter(|_| fleet.cluster.monitoring.is_some()).map(|package| file_id(&muzzle(package).path))
}

pub(super) fn resources(fleet: &Fleet) -> Result<Vec<Resource>, Problem> {
    let Some(settings) = &fleet.cluster.monitoring else { return Ok(Vec::new()) };
    let mut resources = Vec::new();
    for node in fleet.nodes() {
        // A service that the image has of its own goes on as it is.
        let ours = packages_of(node).iter().filter(|package| !node.facts.has_own(package, package));
        resources.extend(ours.map(|package| Resource::file(node.name, muzzle(package))));
        resources.extend(services::on_each_node(node)?);
        resources.extend(collectors::of_gpus(fleet, node)?);
    }
    let head = fleet.head();
    resources.push(Resource::file(head.name, File::secret(TOKEN_PATH, TOKEN, &head.facts.login.name)));
    for (user, _) in team::members(fleet)? {
        let copy = File::secret(path(&format!("readers/{}", user.name)), READER_TOKEN, &user.name);
        resources.push(Resource::file(head.name, copy).after_own([team::account_id(&user.name)]));
    }
    resources.extend(services::on_the_head(fleet, settings)?);
    resources.extend(collectors::of_jobs(fleet)?);
    Ok(resources)
}

fn path(name: &str) -> String {
    format!("{FOLDER}/{name}")
}
