//! A project as gcloud's lists would show it.

use inspan_core::Work;
use inspan_core::gke::observation::{Listing, Observation};
use inspan_core::gke::plan::{Direction, Goal};
use inspan_core::gke::resource::{Kind, Resource, Spec};
use inspan_core::gke::{Plan, Problems};
use inspan_core::spec::gke::Settings;
use serde_json::{Value, json};

/// With only the default network.
pub fn empty() -> Observation {
    let mut project = Observation { lists: Listing::ALWAYS.map(|listing| (listing, json!([]))).into() };
    add(&mut project, Listing::Networks, json!({ "name": "default" }));
    let subnet = json!({ "name": "default", "network": "global/networks/default", "ipCidrRange": "10.128.0.0/20" });
    add(&mut project, Listing::Subnets, subnet);
    project
}

pub fn add(project: &mut Observation, listing: Listing, body: Value) {
    project.lists.entry(listing).or_insert(json!([])).as_array_mut().expect("a list").push(body);
}

pub fn cluster(project: &mut Observation) -> &mut Value {
    &mut project.lists.get_mut(&Listing::Clusters).expect("clusters")[0]
}

/// After `up` with these settings.
pub fn built(settings: &Settings) -> Observation {
    let mut project = empty();
    for Resource { id, spec, .. } in settings.resources() {
        let (mut body, listing) = match spec {
            Spec::Network { .. } => (json!({}), Listing::Networks),
            Spec::Subnet { range, .. } => (json!({ "ipCidrRange": range }), Listing::Subnets),
            Spec::Firewall { .. } => (json!({}), Listing::Firewalls),
            Spec::Policy { .. } => (json!({}), Listing::Policies),
            Spec::Filestore(own) => {
                let (shares, networks) = (json!([{ "capacityGb": own.size_gib }]), json!([{ "network": "default" }]));
                (json!({ "tier": "ZONAL", "fileShares": shares, "networks": networks }), Listing::Filestores)
            }
            Spec::Cluster => (json!({ "network": "default", "status": "RUNNING", "nodePools": [] }), Listing::Clusters),
            Spec::Pool(pool) => {
                let affinity = pool.has_gpus.then(|| json!({ "values": [settings.reservation.to_string()] }));
                let config = json!({ "machineType": pool.machine, "reservationAffinity": affinity });
                let group = json!({ "name": id.name, "targetSize": pool.nodes });
                let urls = [format!("instanceGroupManagers/{}", id.name)];
                add(&mut project, Listing::InstanceGroups, group);
                (json!({ "config": config, "instanceGroupUrls": urls, "initialNodeCount": 1 }), Listing::Clusters)
            }
        };
        body["name"] = json!(id.name);
        *id.kind.mark_field().iter().fold(&mut body, |value, key| &mut value[key]) = json!(settings.mark(id.kind));
        match id.kind {
            Kind::Pool => cluster(&mut project)["nodePools"].as_array_mut().expect("pools").push(body),
            _ => add(&mut project, listing, body),
        }
    }
    project
}

/// While one job runs.
pub fn plan(settings: &Settings, project: Observation, direction: Direction) -> Result<Plan, Problems> {
    Plan::new(settings, project, Goal { direction, work: Work::of(["job-1".to_owned()]) })
}

pub fn up(settings: &Settings, project: Observation) -> Plan {
    plan(settings, project, Direction::Up).expect("a plan")
}
