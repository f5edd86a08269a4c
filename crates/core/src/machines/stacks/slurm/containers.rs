//! Containers in jobs: Apptainer from conda-forge, or enroot and Pyxis built on each node for its own Slurm.

use serde_json::json;

use super::build;
use super::installation::{built, release};
use crate::machines::stacks::base::{install, toolkit};
use crate::machines::{Artifact, Command, File, Fleet, Node, Resource, command_id, file_id};
use crate::spec::slurm::Containers;
use crate::template::render;
use crate::{Choice, Problem, Script, digest};

const WRAPPER: &str = "/usr/local/bin/apptainer";
const LIBRARY: &str = "nvidia-container-library";
const PLUGSTACK: &str = "/etc/slurm/plugstack.conf";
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

pub(super) fn packages(fleet: &Fleet, node: &Node) -> Vec<String> {
    // A Slurm that was there before, or that we built, has its own headers.
    let headers = (built(fleet).is_none() && !node.facts.has_own("slurmd", "slurmd")).then_some("libslurm-dev");
    let is_wanted = fleet.cluster.slurm.containers == Containers::Enroot;
    // Pyxis lists named containers through `column`.
    let column =
        Some("bsdextrautils").filter(|name| !fleet.cluster.not_bundled.contains(name) || node.facts.was_given(name));
    FOR_ENROOT.into_iter().chain(headers).chain(column).filter(|_| is_wanted).map(Into::into).collect()
}

/// What must be in place before a step runs.
pub(super) fn needed(fleet: &Fleet) -> [String; 4] {
    [file_id(PLUGSTACK), file_id(WRAPPER), command_id(LIBRARY), file_id(&profile_path(fleet.cluster.slurm.containers))]
}

fn profile_path(containers: Containers) -> String {
    format!("/etc/apparmor.d/inspan-{}", containers.word())
}

pub(super) fn resources(fleet: &Fleet, node: &Node) -> Result<Vec<Resource>, Problem> {
    let containers = fleet.cluster.slurm.containers;
    let (command, file, unsharer) = match containers {
        Containers::None => return Ok(Vec::new()),
        Containers::Apptainer => (
            apptainer(node),
            File::program(WRAPPER, include_str!("scripts/apptainer.sh")),
            "/opt/inspan/apptainer/libexec/apptainer/bin/starter",
        ),
        Containers::Enroot => (
            enroot(fleet),
            File::public(PLUGSTACK, include_str!("templates/plugstack.conf")),
            "/opt/inspan/enroot/bin/enroot-nsenter",
        ),
    };
    let runtime = containers.word();
    let configuration = Resource::file(node.name, file).after_own([command_id(runtime), file_id(super::TASK_PROLOG)]);
    let mut resources = vec![install(fleet, node, runtime, command).after_own([build::links_id()]), configuration];
    if node.facts.is("userns_restricted") {
        let text = render(include_str!("templates/apparmor.j2"), json!({ "runtime": runtime, "program": unsharer }))?;
        let reload = Script::new(include_str!("scripts/reload-apparmor.sh")).arg(format!("inspan-{runtime}"));
        resources.push(Resource::file(node.name, File::public(profile_path(containers), text).reloaded_by(reload)));
    }
    // Apptainer finds the driver's libraries by itself.
    if containers == Containers::Enroot && (node.facts.gpus.is_real || node.facts.owns(&command_id(LIBRARY))) {
        resources.push(install(fleet, node, LIBRARY, toolkit::library(&fleet.cluster.slurm.toolkit, node)));
    }
    Ok(resources)
}

fn apptainer(node: &Node) -> Command {
    let arch = node.facts.arch.clone();
    Command {
        summary: format!("install {APPTAINER} in /opt/inspan/apptainer"),
        script: Script::new(include_str!("scripts/install-apptainer.sh")).arg(APPTAINER),
        artifacts: vec![Artifact::Conda { package: APPTAINER.to_owned(), prefix: "/opt/inspan/apptainer", arch }],
    }
}

fn enroot(fleet: &Fleet) -> Command {
    let (release, prolog) = (release(fleet), include_str!("scripts/spank_prolog.c"));
    let stamp = format!("{ENROOT} {PYXIS} {release} {:.12}", digest::of(prolog));
    Command {
        summary: format!("build enroot, and Pyxis for Slurm {release}"),
        script: Script::new(include_str!("scripts/install-enroot.sh")).args([&stamp, prolog]),
        artifacts: vec![
            Artifact::Git { variable: "ENROOT", url: "https://github.com/NVIDIA/enroot", commit: ENROOT },
            Artifact::Git { variable: "PYXIS", url: "https://github.com/NVIDIA/pyxis", commit: PYXIS },
        ],
    }
}
