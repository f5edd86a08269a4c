//! The cluster that GKE supplies, as the Kubernetes target takes it.

use serde_json::json;

use super::inside::{Group, Inside, Part, Templates};
use crate::kubernetes::{SHARED, charts, images};
use crate::objects::{Chart, Item, Manifest, Object, Pod, literal, quantity};
use crate::spec::gke::machine::INSTALLERS_COMMIT;
use crate::spec::gke::{GkeTarget, INSTALLER, Share};
use crate::spec::kubernetes::names::ray_version;
use crate::spec::kubernetes::{self, Division, Volume};
use crate::{Choice, Cluster, StackName};

/// NFS enforces no size, but a claim must state one, and could not grow with Filestore.
const NOMINAL_SIZE: i64 = 1024 * quantity::GIB;

impl GkeTarget {
    /// What will not work on a cluster that comes up all the same.
    pub fn warnings(&self, cluster: &Cluster) -> Vec<String> {
        let is_stock = ray_version(&images::of_ray(cluster)).is_some();
        let warning = match cluster.stack {
            StackName::Ray if is_stock => {
                "Ray's own images lack libnl, without which NCCL cannot use RDMA; \
                 name your own in `ray.image`, and run `inspan image build --push`"
            }
            StackName::Slurm if self.cloud.storage.is_none() => {
                "with neither `filestore` nor `nfs` there is no /shared, which `run` needs under Slurm"
            }
            _ => return Vec::new(),
        };
        vec![warning.to_owned()]
    }

    pub fn kubernetes(&self, stack: StackName, share: Option<Share>) -> kubernetes::Settings {
        let (cloud, written) = (&self.cloud, &self.written);
        let templates = if stack == StackName::Ray { Templates::PerPool } else { Templates::One };
        let inside = Inside::new(cloud, &written.namespace, templates);
        let division = |Group { name, nodes, patch }| Division { name, nodes, patch: Pod::new(patch) };
        let divisions = inside.groups.into_iter().map(division);
        let (divisions, of_all) = match templates {
            Templates::PerPool => (divisions.collect(), Vec::new()),
            Templates::One => (Vec::new(), divisions.map(|division| division.patch).collect()),
        };
        let patches = [Pod::new(inside.worker_patch)].into_iter().chain(of_all);
        let patches = patches.chain(cloud.filestore().map(|_| opening_the_share(&written.helper_image)));
        kubernetes::Settings {
            workers: inside.workers,
            management: inside.management,
            gpus: Some(cloud.machine.gpus),
            architecture: Some(cloud.machine.architecture.word()),
            volume: share.map(volume),
            worker_patches: patches.chain(written.worker_patches.clone()).collect(),
            divisions,
            proves_cuda: true,
            extras: inside.parts.into_iter().filter_map(|part| item(part, written)).collect(),
            ..written.clone()
        }
    }
}

fn volume(Share { server, path, mount_options }: Share) -> Volume {
    let options = mount_options.iter().map(|option| (*option).to_owned()).collect();
    Volume::Nfs { server, path, size: NOMINAL_SIZE, options }
}

/// Only root can write to a new instance, and Ray's images have another user. `fsGroup` does nothing on NFS.
fn opening_the_share(image: &str) -> Pod {
    Pod::new(json!({ "spec": { "initContainers": [{
        "name": "open-shared",
        "image": image,
        "command": ["sh", "-c", literal(include_str!("open-share.sh")), "inspan", SHARED],
        "securityContext": { "runAsUser": 0 },
        "volumeMounts": [{ "name": "shared", "mountPath": SHARED }],
    }] } }))
}

/// With what `charts` says of it. `None` if the cluster has it.
fn item(part: Part, written: &kubernetes::Settings) -> Option<Item> {
    let wanted =
        |name: &str| Some(written.charts.get(name).cloned().unwrap_or_default()).filter(|chart| !chart.present);
    Some(match part {
        Part::Object(body) => Object::whole(body).into(),
        Part::Installer(installer) => {
            let chart = wanted(INSTALLER)?;
            let is_pinned = chart.location.is_none() && chart.version.is_none();
            let location =
                chart.location.unwrap_or(installer.url(chart.version.as_deref().unwrap_or(INSTALLERS_COMMIT)));
            let sha256 = is_pinned.then(|| installer.sha256.into());
            Item::Manifest(Manifest { name: INSTALLER.into(), location, sha256, edits: Vec::new(), addon: None })
        }
        Part::Release(release) => {
            wanted(release.name)?;
            let (name, repository) = (release.name.to_owned(), release.repository.map(Into::into));
            let chart = Chart { name, location: release.location, repository, version: release.version };
            Item::Release(charts::release(written, chart, release.namespace, release.values))
        }
    })
}
