//! Containers in jobs: Apptainer from conda-forge, or enroot and Pyxis built on each node for its own Slurm.

use super::installation::Release;
use crate::machines::stacks::base::install;
use crate::machines::{Artifact, Command, File, Fleet, Node, Resource, command_id};
use crate::spec::slurm::Containers;
use crate::{Choice, Script};

pub(super) const PLUGSTACK: &str = "/etc/slurm/plugstack.conf";
const APPTAINER: &str = "apptainer=1.4.5";
/// v4.1.2
const ENROOT: &str = "bd51f53b6fa954805ae3e1985c5dc7594ff66d05";
/// v0.24.0
const PYXIS: &str = "107519944221822ea1dace4db8e7234b2eaa4cd5";
const FOR_ENROOT: [&str; 11] = [
    "gcc",
    "make",
    "libc6-dev",
    "libbsd-dev",
    "libcap2-bin",
    "curl",
    "gawk",
    "jq",
    "parallel",
    "squashfs-tools",
    "zstd",
];

pub(super) fn packages(containers: Containers, node: &Node) -> Vec<String> {
    // A Slurm that was there before brought its own headers.
    let headers = (!node.facts.has_own("slurmd", "slurmd")).then_some("libslurm-dev");
    FOR_ENROOT.into_iter().chain(headers).filter(|_| containers == Containers::Enroot).map(Into::into).collect()
}

pub(super) fn resources(fleet: &Fleet, node: &Node) -> Vec<Resource> {
    let containers = fleet.cluster.slurm.containers;
    let (command, file) = match containers {
        Containers::None => return Vec::new(),
        Containers::Apptainer => {
            (apptainer(node), File::program("/usr/local/bin/apptainer", include_str!("scripts/apptainer.sh")))
        }
        Containers::Enroot => (enroot(node), File::public(PLUGSTACK, include_str!("templates/plugstack.conf"))),
    };
    let configuration = Resource::file(node.name, file).after_own([command_id(containers.word())]);
    vec![install(fleet, node, containers.word(), command), configuration]
}

fn apptainer(node: &Node) -> Command {
    let arch = node.facts.arch.clone();
    Command {
        summary: format!("install {APPTAINER} in /opt/inspan/apptainer"),
        script: Script::new(include_str!("scripts/install-apptainer.sh")).arg(APPTAINER),
        artifacts: vec![Artifact::Conda { package: APPTAINER.to_owned(), prefix: "/opt/inspan/apptainer", arch }],
    }
}

fn enroot(node: &Node) -> Command {
    let release = Release::of(&node.facts);
    Command {
        summary: format!("build enroot, and Pyxis for Slurm {release}"),
        script: Script::new(include_str!("scripts/install-enroot.sh")).arg(format!("{ENROOT} {PYXIS} {release}")),
        artifacts: vec![
            Artifact::Git { variable: "ENROOT", url: "https://github.com/NVIDIA/enroot", commit: ENROOT },
            Artifact::Git { variable: "PYXIS", url: "https://github.com/NVIDIA/pyxis", commit: PYXIS },
        ],
    }
}
