//! A private network where there is none: WireGuard from every node to every other.

use serde_json::json;

use super::unit_file;
use crate::machines::fleet::network::MESH_INTERFACE;
use crate::machines::{File, Fleet, Kind, Node, PACKAGES, Ref, Resource, Unit, file_id, unit_id};
use crate::secret::{Secret, Shape};
use crate::template::render;
use crate::{NodeName, Problem, Script};

pub const SEED: Secret = Secret { name: "mesh_key", shape: Shape::Random(32) };
pub(super) const PORT: u16 = 51_871;
pub(super) const UNIT: &str = "inspan-mesh.service";
const PROOF: &str = "proof:mesh";

pub fn key_of(node: NodeName) -> Secret {
    Secret { shape: Shape::MeshKey(node), ..SEED }
}

pub(super) fn program(node: &Node) -> Option<(&'static str, &'static str)> {
    node.endpoint.as_ref().map(|_| ("wg", "wireguard-tools"))
}

/// The same in user space, for a kernel without it.
pub(super) fn fallback(node: &Node) -> Option<String> {
    (node.endpoint.is_some() && !node.facts.is("wireguard")).then(|| "wireguard-go".to_owned())
}

pub(super) fn resources(fleet: &Fleet) -> Result<Vec<Resource>, Problem> {
    let mut resources = Vec::new();
    for node in fleet.nodes().iter().filter(|node| node.endpoint.is_some()) {
        let peer = |peer: &Node| json!({ "key": fleet.secrets.mesh_public_keys.get(&peer.name), "address": peer.address, "endpoint": peer.endpoint });
        let peers: Vec<_> = fleet.nodes().iter().filter(|peer| peer.name != node.name).map(peer).collect();
        let peers = render(include_str!("templates/mesh.conf.j2"), json!({ "peers": peers, "port": PORT }))?;
        let values =
            json!({ "interface": MESH_INTERFACE, "address": node.address, "prefix": fleet.subnet.prefix_len() });
        let inputs = [
            File::secret("/etc/inspan/mesh/key", key_of(node.name), "root"),
            File::program("/etc/inspan/mesh/mesh.sh", include_str!("scripts/mesh.sh")),
            unit_file(UNIT, render(include_str!("templates/inspan-mesh.service.j2"), values)?),
        ];
        // No input of the unit's: nodes come and go without the others' connections being cut.
        let peers = File::public("/etc/inspan/mesh/peers.conf", peers);
        let peers = peers.reloaded_by(Script::new(include_str!("scripts/reload-mesh.sh")));
        let unit = Resource::unit(node.name, Unit::new(UNIT, inputs.iter().map(|file| file_id(&file.path))));
        let unit = unit.after_own([PACKAGES.to_owned(), file_id(&peers.path), unit_id(super::firewall::UNIT)]);
        let head = fleet.head();
        let proof =
            Script::new(include_str!("scripts/prove-mesh.sh")).arg(head.address).arg(head.facts.ssh_port).arg(PORT);
        let needs = [unit_id(UNIT), file_id(&peers.path)].map(|id| Ref { node: head.name, id });
        resources.extend(inputs.into_iter().chain([peers]).map(|file| Resource::file(node.name, file)));
        resources.extend([unit, Resource::proof(node.name, "mesh", proof).after_own([unit_id(UNIT)]).after(needs)]);
    }
    Ok(resources)
}

/// Whatever uses the private network waits until its node has one, and lets its peers through.
pub(crate) fn come_first(resources: &mut [Resource]) {
    let first = [unit_id(UNIT), unit_id(super::firewall::UNIT), PROOF.to_owned()];
    for resource in resources.iter_mut().filter(|resource| !first.contains(&resource.id)) {
        if matches!(resource.kind, Kind::Unit(_) | Kind::Proof(_)) {
            resource.after.extend(first.iter().map(|id| Ref { node: resource.node, id: id.clone() }));
        }
    }
}
