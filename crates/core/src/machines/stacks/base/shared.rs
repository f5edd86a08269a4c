//! `/shared`: NFSv4 from the head to the cluster's nodes alone, an outside server, or a mount that is already there.

use serde_json::json;

use super::launch::{self, HOSTFILE};
use super::unit_file;
use crate::machines::{File, Fleet, Node, PACKAGES, Ref, Resource, Shared, Unit, command_id, file_id, unit_id};
use crate::template::render;
use crate::{Problem, Script};

const SERVER: (&str, &str) = ("exportfs", "nfs-kernel-server");
const CLIENT: (&str, &str) = ("mount.nfs", "nfs-common");
const SERVER_UNIT: &str = "nfs-server.service";
pub(super) const MOUNT_UNIT: &str = "shared.mount";
const EXPORTS: &str = "/etc/exports.d/inspan.exports";
const FOLDER: &str = "shared-folder";

fn uses_nfs(fleet: &Fleet) -> bool {
    fleet.shared == Shared::Nfs && !fleet.workers().is_empty()
}

pub(super) fn program(fleet: &Fleet, node: &Node) -> Option<(&'static str, &'static str)> {
    match fleet.shared {
        Shared::Outside(_) => Some(CLIENT),
        _ => uses_nfs(fleet).then(|| if node.is_head() { SERVER } else { CLIENT }),
    }
}

pub(super) fn resources(fleet: &Fleet) -> Result<Vec<Resource>, Problem> {
    if !fleet.shared.exists() {
        return Ok(Vec::new());
    }
    let head = fleet.head();
    let owner = head.facts.login.name.clone();
    let hostfile = File { owner: owner.clone(), ..File::public("/shared/hostfile", launch::hostfile(fleet)) };
    let hostfile = Resource::file(head.name, hostfile).after_own([command_id(FOLDER), unit_id(MOUNT_UNIT)]);
    let published = hostfile.reference();
    let mut resources = match &fleet.shared {
        // An outside server may speak only NFSv3, which needs rpcbind.
        Shared::Outside(export) => {
            let mounts = fleet.nodes().iter().map(|node| client(node, export, "nfs", &[]));
            mounts.collect::<Result<Vec<_>, _>>()?.concat()
        }
        _ => vec![folder(head, &owner)],
    };
    resources.push(hostfile);
    if uses_nfs(fleet) {
        resources.extend(server(fleet)?);
        let served = [file_id(EXPORTS), unit_id(SERVER_UNIT)].map(|id| Ref { node: head.name, id });
        for node in fleet.workers() {
            resources.extend(client(node, &format!("{}:/shared", head.address), "nfs4", &served)?);
        }
        resources.extend(fleet.nodes().iter().filter_map(no_rpcbind));
    }
    for node in fleet.nodes() {
        let script = Script::new(include_str!("scripts/prove-shared.sh")).arg(&node.facts.login.name);
        let proof = Resource::proof(node.name, "shared", script).after([published.clone()]);
        resources.push(proof.after_own([unit_id(MOUNT_UNIT), file_id(HOSTFILE)]));
    }
    Ok(resources)
}

fn folder(node: &Node, owner: &str) -> Resource {
    let script = Script::new(include_str!("scripts/shared-folder.sh")).arg(owner);
    Resource::command(node.name, FOLDER, format!("make /shared a folder that {owner} can write"), script)
}

fn server(fleet: &Fleet) -> Result<Vec<Resource>, Problem> {
    let head = fleet.head();
    let clients: Vec<_> = fleet.workers().iter().map(|node| node.address).collect();
    let exports = File::public(EXPORTS, render(include_str!("templates/exports.j2"), json!({ "clients": clients }))?);
    let exports =
        Resource::file(head.name, exports.reloaded_by(Script::new(include_str!("scripts/reload-exports.sh"))));
    let mut resources = vec![exports.after_own([PACKAGES.to_owned(), command_id(FOLDER)])];
    let mut inputs = Vec::new();
    // A server that was there before may have other clients, so its settings stay.
    if !head.facts.has_own(SERVER.0, SERVER.1) {
        let values = json!({ "address": head.address, "threads": (head.shape.cpus.logical * 2).clamp(8, 128) });
        let settings =
            File::public("/etc/nfs.conf.d/inspan.conf", render(include_str!("templates/nfs.conf.j2"), values)?);
        inputs.push(file_id(&settings.path));
        resources.push(Resource::file(head.name, settings));
    }
    let unit = Resource::unit(head.name, Unit::new(SERVER_UNIT, inputs));
    resources.push(unit.after_own([file_id(EXPORTS), command_id(NO_RPCBIND)]));
    Ok(resources)
}

fn client(node: &Node, export: &str, kind: &str, served: &[Ref]) -> Result<[Resource; 4], Problem> {
    let text = render(include_str!("templates/shared.mount.j2"), json!({ "export": export, "kind": kind }))?;
    let unit = Resource::unit(node.name, Unit::new(MOUNT_UNIT, [file_id(Shared::MOUNT_UNIT)]));
    // No input of the unit: a mount takes these while it is in use, and a restart would end jobs.
    let flags = unit_file("shared.mount.d/inspan.conf", include_str!("templates/shared-flags.conf"));
    let flags = flags.reloaded_by(Script::new(include_str!("scripts/remount-shared.sh")));
    let unit = unit.after_own([file_id(&flags.path)]);
    Ok([
        folder(node, "root"),
        Resource::file(node.name, unit_file(MOUNT_UNIT, text)),
        Resource::file(node.name, flags).after_own([file_id(Shared::MOUNT_UNIT)]),
        unit.after(served.to_vec()).after_own([PACKAGES.to_owned(), command_id(FOLDER), command_id(NO_RPCBIND)]),
    ])
}

const NO_RPCBIND: &str = "no-rpcbind";

/// The NFS packages bring rpcbind, which listens on every address and which NFSv4 does not need.
fn no_rpcbind(node: &Node) -> Option<Resource> {
    let script = Script::new(include_str!("scripts/no-rpcbind.sh"));
    let command = Resource::command(node.name, NO_RPCBIND, "keep rpcbind off", script).after_own([PACKAGES]);
    (!node.facts.has_own("rpcbind", "rpcbind")).then_some(command)
}
