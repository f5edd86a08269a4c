//! `/opt/inspan/ray`: a Python environment that is the same on every node.

use super::closing;
use crate::machines::stacks::base::ssh_route;
use crate::machines::{
    Artifact, Command, File, Fleet, Node, PACKAGES, Resource, Wheels, command_id, file_id, own_python,
};
use crate::spec::ray::{Access, Python};
use crate::{Script, digest};

pub(super) const INSTALL: &str = "ray-environment";
pub(super) const GUARD: &str = "ray-guard";
pub(super) const REQUIREMENTS: &str = "/etc/inspan/ray/requirements.txt";
const OTHER_PYTHON: &str = "/opt/inspan/python";

pub(super) fn uses_own_python(fleet: &Fleet) -> bool {
    match &fleet.cluster.ray.python {
        Python::Own => true,
        Python::Version(version) => fleet.nodes().iter().all(|node| own_python(&node.facts) == version),
        Python::Path(_) => false,
    }
}

pub(super) fn resources(fleet: &Fleet, node: &Node) -> Vec<Resource> {
    let settings = &fleet.cluster.ray;
    let (python, interpreter, conda) = match &settings.python {
        Python::Path(path) => (path.clone(), path.clone(), None),
        Python::Version(version) if !uses_own_python(fleet) => {
            let (package, arch) = (format!("python={version}"), node.facts.arch.clone());
            let conda = Artifact::Conda { package, prefix: OTHER_PYTHON, arch };
            (version.clone(), format!("{OTHER_PYTHON}/bin/python{version}"), Some(conda))
        }
        _ => (own_python(&node.facts).to_owned(), "/usr/bin/python3".to_owned(), None),
    };
    // Ray's own runtime environments install with pip.
    let ours = [format!("ray[default]=={}", settings.version), "pip".to_owned()];
    let requirements: Vec<String> = ours.into_iter().chain(settings.packages.iter().cloned()).collect();
    let listing = format!("# Written by inspan, for {interpreter}.\n{}\n", requirements.join("\n"));
    let fingerprint = digest::of(format!("{listing}{python}"));
    let arguments = [&fingerprint, &node.facts.login.name, &interpreter, &settings.index];
    let script = Script::new(include_str!("scripts/install.sh")).args(arguments);
    let wheels = Artifact::Wheels(Wheels::new(&node.facts, requirements, python.clone(), &settings.index));
    let summary = format!("install Ray {} with Python {python} in /opt/inspan/ray", settings.version);
    let command = Command { summary, script, artifacts: conda.into_iter().chain([wheels]).collect() };
    let install = Resource::supplied(node.name, INSTALL, command);
    let mut resources = vec![
        Resource::file(node.name, File { ends_work: true, ..File::public(REQUIREMENTS, listing) }),
        install.after_own([PACKAGES.to_owned(), file_id(REQUIREMENTS)]).after(ssh_route(node, fleet.head())),
        Resource::file(node.name, File::program("/usr/local/bin/ray", include_str!("scripts/ray.sh")))
            .after_own([command_id(INSTALL)]),
    ];
    resources.extend(needs_guard(fleet, node).then(|| guard(node, &fingerprint)));
    resources
}

/// A Ray with a token needs it only for its metrics, where no nftables rule can cover them.
fn needs_guard(fleet: &Fleet, node: &Node) -> bool {
    match fleet.cluster.ray.access() {
        Access::Token => !(node.facts.is("systemd") && node.facts.is("net_admin")),
        Access::Certificates => true,
        Access::Open => false,
    }
}

/// The environment's `fingerprint` is in its stamp, since a new environment comes without it.
fn guard(node: &Node, fingerprint: &str) -> Resource {
    let stamp = digest::of(format!("{fingerprint}{}", closing::GUARD));
    let script = Script::new(include_str!("scripts/guard.sh")).args([&stamp, closing::GUARD]);
    Resource::command(node.name, GUARD, "make Ray's HTTP servers ask for the token", script)
        .after_own([command_id(INSTALL)])
}
