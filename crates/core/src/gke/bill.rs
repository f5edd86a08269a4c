//! What costs money. Prices depend on the contract, so inspan counts and does not price.

use serde_json::Value;

use crate::Billed;
use crate::gke::{Command, Found, Kind, Observation, Spec};
use crate::objects::{leaf, list, number, text};
use crate::spec::gke::Settings;

/// Networks, subnets, rules and policies are free.
pub fn of(settings: &Settings, spec: &Spec) -> Vec<Billed> {
    match spec {
        Spec::Cluster => vec![Billed::new(1, "GKE cluster fee")],
        Spec::Filestore(filestore) => {
            vec![Billed::new(1, format!("Filestore {} of {} GiB", filestore.tier, filestore.size_gib))]
        }
        Spec::Pool(pool) => {
            let gpus =
                pool.has_gpus.then(|| Billed::new(pool.nodes * settings.machine.gpus, settings.machine.accelerator));
            let disks = Billed::new(pool.nodes, format!("boot disk of {} GiB", pool.disk_gib));
            let rest = [disks, Billed::new(pool.nodes, "external address")];
            [Billed::new(pool.nodes, &pool.machine)].into_iter().chain(gpus).chain(rest).collect()
        }
        _ => Vec::new(),
    }
}

/// For the whole cluster, once it is up.
pub fn total(settings: &Settings) -> Vec<Billed> {
    let mut all: Vec<Billed> = Vec::new();
    for billed in settings.resources().iter().flat_map(|resource| of(settings, &resource.spec)) {
        match all.iter_mut().find(|line| line.what == billed.what) {
            Some(line) => line.count += billed.count,
            None => all.push(billed),
        }
    }
    all
}

/// What is billed for something that exists.
pub fn of_found(observation: &Observation, found: &Found) -> Option<Billed> {
    let Found { id, body } = found;
    match id.kind {
        Kind::Cluster => Some(Billed::new(1, format!("GKE cluster fee, for {id}"))),
        Kind::Pool => Some(Billed::new(
            observation.pool_size(found),
            format!("{}, in {id}", text(&body["config"]["machineType"])),
        )),
        Kind::Filestore => {
            let size = number(&body["fileShares"][0]["capacityGb"]).unwrap_or(0);
            Some(Billed::new(1, format!("{id} of {size} GiB, which `down --delete-data` removes")))
        }
        _ => None,
    }
}

pub fn of_reservation(settings: &Settings) -> Billed {
    Billed::new(1, format!("reservation {}, used or not, for as long as it lasts", settings.reservation.name))
}

/// GKE leaves the disks of persistent volumes behind when their cluster goes.
pub fn list_disks(settings: &Settings) -> Command {
    let filter = format!("labels.goog-k8s-cluster-name={}", settings.name);
    Command::new("compute disks list", &settings.project).flag("zones", &settings.zone).flag("filter", filter)
}

pub fn of_disks(settings: &Settings, disks: &Value) -> Vec<Billed> {
    let is_left =
        |disk: &&Value| disk["labels"]["goog-k8s-cluster-name"] == settings.name && list(&disk["users"]).is_empty();
    let billed = |disk: &Value| {
        let (name, size) = (leaf(&disk["name"]), number(&disk["sizeGb"]).unwrap_or(0));
        Billed::new(1, format!("disk {name} of {size} GiB, from a volume; `gcloud compute disks delete` removes it"))
    };
    list(disks).iter().filter(is_left).map(billed).collect()
}
